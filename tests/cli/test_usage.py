"""What all commands share: options, settings, errors, the terminal and completion."""

import contextlib
import os
import pty
import re
import subprocess

import pytest

from helpers.harness import GPUVET, ROOT, TIMEOUT, all_probes, gpu_id
from helpers.fake_daemon import document, reply, stand_in

NEED_THE_DAEMON = [
    ["history"], ["report"], ["hold", "--owner", "a"], ["release", "--owner", "a"], ["pause"],
    ["resume"], ["clear", "--all"],
]


def gpuvet(*arguments, **run):
    run = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **run}
    return subprocess.run([GPUVET, *arguments], text=True, timeout=TIMEOUT, check=False, **run)


def on_terminal(node, *arguments, **env):
    reader, writer = pty.openpty()
    with subprocess.Popen([GPUVET, *arguments, *node.arguments()], stdout=writer, stderr=writer,
                          env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **env}):
        os.close(writer)
        output = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(reader, 4096):
                output += chunk
    os.close(reader)
    return output.decode()


@pytest.mark.parametrize("arguments, cause", [
    ([], "name a command"),
    (["stauts"], 'unknown command "stauts"'),
    (["list", "--fresh"], 'unknown option "--fresh"; see `gpuvet list --help`'),
    (["list", "-xy"], 'unknown option "-xy"'),
    (["list", "--json=yes"], "--json takes no value"),
    (["list", "--gpu", "0", "1"], '"1" belongs to no option'),
    (["list", "--", "more"], '"more" belongs to no option'),
    (["run", "--level", "deep"], '"deep" is not one of quick|full'),
    (["run", "--probe", "shufle"], '"shufle" is not a probe; use launch'),
    (["run", "--probe", ","], "--probe names no probe"),
    (["run", "--seed", "-1"], "not a whole number"),
    (["run", "--seed", str(2**53)], "not a whole number"),
    (["run", "--gpu", "7"], "7"),
    (["run", "--set", "probes.intervall=1"], "the nearest is probes.interval"),
    (["run", "--set", "probes.interval"], "write --set section.key=value"),
    (["run", "--set", "daemon.socket=/" + "a" * 107], "at most 107 bytes"),
    (["run", "--set", "daemon.tls_key=/key"], "set both"),
    (["run", "--set", "daemon.tls_client_ca=/ca"], "does nothing without TLS"),
    (["run", *["--set", "gpus.expected=1"] * 65], "at most 64"),
    (["check", "--for", "pbs"], "nagios|slurm|nhc|npd"),
    (["check", "--timeout", "0"], "too short"),
    (["check", "--set", "gpus.platform=intel"], "use auto, amd, nvidia or sim"),
    (["history", "--since", "last night"], '--since: "last night" is not a time'),
    (["history", "--since", "1h", "--until", "2h"], "before the start"),
    (["history", "--until", ""], "is empty"),
    (["history", "--owner", ""], "--owner names nobody"),
    (["hold"], "--owner"),
    (["hold", "--owner", "a" * 64], "at most 63 bytes"),
    (["hold", "--owner", "a", "--gpu", ""], "--gpu names no GPU"),
    (["release", "--owner", ""], "--owner"),
    (["clear"], "either --gpu A,B or --all"),
    (["clear", "--all", "--gpu", "0"], "either --gpu A,B or --all"),
], ids=lambda value: " ".join(value)[:40] if isinstance(value, list) else "")
def test_bad_usage_exits_64_and_names_the_cause(node, arguments, cause):
    result = gpuvet(*node.arguments(), *arguments)
    assert (result.returncode, result.stdout) == (64, "")
    assert cause in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.parametrize("content, cause", [
    (None, "No such file"),
    ("[gpus]\nplatform = sim\n".encode("utf-16"), "save it as UTF-8"),
    (b"#" * (256 * 1024 + 1), "over 256 KiB"),
    (b"[gpus]\r\n\r\nplatfrom = sim\r\n", ':3: unknown setting "gpus.platfrom"'),
], ids=["absent", "UTF-16", "huge", "misspelt"])
def test_a_bad_settings_file_is_named(node, content, cause):
    if content:
        node.config.write_bytes(content)
    result = gpuvet("list", "--config", node.config)
    assert result.returncode == 64 and str(node.config) in result.stderr and cause in result.stderr


def test_set_replaces_a_list_from_the_file(node):
    node.settings["gpus.exclude"] = "01:00.0"
    assert gpu_id(0) not in node.cli("list").stdout
    assert gpu_id(0) in node.cli("list", "--set", "gpus.exclude=02:00.0").stdout


def test_help_and_version_need_no_settings():
    assert re.fullmatch(r"gpuvet \d+\.\d+\.\d+\n", gpuvet("run", "--version").stdout)
    overview = gpuvet("--help").stdout
    for command in re.findall(r"^  ([a-z]+) ", overview, re.M):
        result = gpuvet(command, "--help", "--config", "/absent")
        assert result.returncode == 0 and result.stdout == gpuvet("help", command).stdout
        assert max(map(len, (overview + result.stdout).splitlines())) <= 80


@pytest.mark.parametrize("arguments", [["status"], *NEED_THE_DAEMON], ids=lambda a: a[0])
def test_no_daemon_says_how_to_start_it(node, arguments):
    result = node.cli(*arguments)
    assert result.returncode == (3 if arguments == ["status"] else 69)
    assert str(node.socket) in result.stderr and "systemctl start gpuvet" in result.stderr


@pytest.mark.parametrize("answer, code, cause", [
    (reply({"error": "only root"}, 403), 77, "only root"),
    (reply({"error": "process 7 will not end"}, 409), 1, "process 7 will not end"),
    (reply(b"<html>", 502), 69, "no usable answer"),
    (None, 69, "did not answer in time"),
], ids=["forbidden", "conflict", "not ours", "silent"])
def test_a_refusal_is_passed_on(node, answer, code, cause):
    with stand_in(node, None, answer):
        result = node.cli("pause", "--timeout", 60 if answer else 0.2)
    assert (result.returncode, result.stdout) == (code, "") and cause in result.stderr


def test_output_that_cannot_be_written_is_an_error(node):
    with open("/dev/full", "w") as full:
        result = gpuvet("list", *node.arguments(), stdout=full)
    assert result.returncode == 74 and "No space left" in result.stderr


def test_outside_text_stays_text_within_80_columns(node):
    text = "é\x1b[2J\r\n%s%n " * 30
    gpu = {"state": "failed", "model": text, "message": text, "holds": [text],
           "evidence": {"case": text, "actual": "0x1", "expected": "0x2"}}
    with stand_in(node, reply(document(gpu, problems=[text], paused={"reason": text}))):
        output = node.cli("status").stdout
    assert "%s%n" in output and "\x1b" not in output
    assert max(map(len, output.splitlines())) <= 80


def test_colour_and_progress_appear_only_on_a_terminal(node):
    node.only_probes("launch")
    shown = on_terminal(node, "run")
    assert "\x1b[32mHEALTHY" in shown and f"Probing {gpu_id(0)}: launch" in shown
    assert "\x1b[32m" not in on_terminal(node, "run", NO_COLOR="1")
    assert "\x1b" not in on_terminal(node, "run", TERM="dumb")
    piped = node.cli("run", env={**os.environ, "TERM": "xterm"})
    assert "\x1b" not in piped.stdout and piped.stderr == ""


@pytest.mark.parametrize("line, expected", [
    ("h", ["history", "hold"]),
    ("--set a=b check --f", ["--for", "--fresh"]),
    ("check --fresh --st", ["--strict"]),
    ("check --for n", ["nagios", "nhc", "npd"]),
    ("pause --for ", []),
    ("run --probe launch,", [f"launch,{probe}" for probe in [*all_probes(), "all"]]),
], ids=lambda value: value if isinstance(value, str) else "")
def test_completion(line, expected):
    script = """
        source /usr/share/bash-completion/bash_completion; source cli/gpuvet.bash
        COMP_LINE=$1 COMP_POINT=${#1}; read -ra COMP_WORDS <<<"$1"
        [[ $1 != *' ' ]] || COMP_WORDS+=('')
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _gpuvet; echo "${COMPREPLY[@]}"
    """
    words = subprocess.check_output(["bash", "-c", script, "-", f"{GPUVET} {line}"], cwd=ROOT,
                                    text=True, timeout=TIMEOUT)
    assert words.split() == expected
