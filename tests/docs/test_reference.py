"""The manual names every setting, command, option, metric and reason that the code has, no more."""

import re
import subprocess

from helpers.harness import GPUVET, GPUVETD, ROOT


def text_of(path):
    return (ROOT / path).read_text()


def found(pattern, text):
    matches = set(re.findall(pattern, text, re.M))
    assert matches, f"nothing matches {pattern}"
    return matches


def help_of(*command):
    return subprocess.check_output([*command, "--help"], text=True)


def words_of(names, path):
    return found(r'"(\w+)"', re.search(rf"DEFINE_NAMES\({names},[^)]*", text_of(path))[0])


def settings_and_defaults():
    return found(r'SETTING\("([\w.]+)", \w+, \w+, "([^"]*)"', text_of("monitor/settings/table.c"))


def commands():
    return found(r"^  ([a-z]+) ", help_of(GPUVET))


def reasons():
    return found(r'^ +X\(\w+, "(\w+)"', text_of("monitor/verdict.h"))


def test_settings_and_their_defaults():
    documented = found(r"^\| `(\w+\.\w+)` \| `?([^`|]*?)`? ?\|", text_of("docs/settings.md"))
    assert documented == settings_and_defaults()


def test_the_sample_file_shows_every_setting_with_its_default():
    sections = re.findall(r"^\[(\w+)\]$((?:\n(?!\[).*)*)", text_of("conf/gpuvet.conf"), re.M)
    shown = {(f"{section}.{key}", value)
             for section, lines in sections for key, value in found(r"^#(\w+) = ?(.*)", lines)}
    assert shown == settings_and_defaults()


def test_no_page_names_a_setting_that_is_not_there():
    known = {key for key, _ in settings_and_defaults()}
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        named = re.findall(r"[` ]((?:daemon|gpus|health|probes|sim)\.[a-z_]{3,})[`= ]",
                           page.read_text())
        assert set(named) <= known, page


def test_commands_and_their_options():
    page = text_of("docs/commands.md")
    assert found(r"^## ([a-z]+)$", page) == commands()
    common = found(r"^\| `(--\w+)", re.search(r"^## Options$(.*?)^## ", page, re.M | re.S)[1])
    for command in commands():
        synopsis = re.search(rf"^## {command}\n\n((?:    .*\n)+)", page, re.M)[1]
        lacking = {"--json"} if command == "kubernetes" else set()
        assert set(re.findall(r"--[\w-]+", synopsis)) | common - lacking == found(
            r"^  (--[\w-]+)", help_of(GPUVET, command)), command


def test_no_page_names_a_command_that_is_not_there():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        assert set(re.findall(r"`(?:sudo )?gpuvet ([a-z]+)", page.read_text())) <= commands(), page


def test_the_daemons_options():
    assert found(r"^\| `(--[\w-]+)", text_of("docs/man/gpuvetd.8.md")) == found(
        r"^  (--[\w-]+)", help_of(GPUVETD))


def test_metrics(node):
    source = text_of("http/metrics.c")
    tables = "".join(re.findall(r"_families\[\] = \{\n.*?\n\};", source, re.S))
    counters = words_of("counted_readings", "http/metrics.c")
    readings = {f"gpu_{name}" for name in found(r"^ +X\((\w+),", text_of("common/telemetry.h"))}
    names = found(r'^ +\{"(\w+)",', tables) | (readings - counters)
    metrics = {f"gpuvet_{name}" for name in names | {f"{name}_total" for name in counters}}
    assert found(r"^\| `(gpuvet_\w+)`", text_of("docs/metrics.md")) == metrics

    # A metric without a value is not served, so a scrape only confirms that reading.
    node.only_probes("launch")
    node.start().wait_for_state("healthy")
    assert found(r"^# TYPE (\w+)", node.get("/metrics").text) <= metrics


def test_reasons():
    assert found(r"^### (\w+)$", text_of("docs/runbook.md")) == reasons()

    table = re.search(r"^\| State \| Reason .*\n((?:\|.*\n)+)", text_of("docs/states.md"), re.M)[1]
    column = " ".join(row.split("|")[2] for row in table.splitlines())
    assert found(r"`(\w+)`", column) == reasons()


def test_the_reasons_of_check_alone():
    source = text_of("cli/commands/check.c") + text_of("cli/summary.c")
    own = found(r'(?:unknown\(|summary_set_unknown\(&\w+, )"(\w+)"', source)
    sentence = re.search(r"reasons of its own[^.]*", text_of("docs/commands.md"))[0]
    assert found(r"`(\w+)`", sentence) == own - reasons()
