"""`gpuvet fleet` and `gpuvet report --from`, on real daemons and on what real commands saved."""

import contextlib
import copy
import itertools
import json
import os
import pty
import random
import resource
import subprocess

import pytest

from helpers.burns import FEW_PROBES, burn
from helpers.fake_daemon import document, reply, stand_in
from helpers.fleets import serving
from helpers.harness import GPUVET, TIMEOUT, Node, gpu_id, run, small_gpu, wait_for
from helpers.peers import free_port

# So that the burns are made only once.
pytestmark = pytest.mark.xdist_group("fleet")


def fleet(*arguments, **options):
    return run(GPUVET, "fleet", "--config", os.devnull, *arguments, check=False, **options)


def fleet_json(*arguments, **options):
    done = fleet("--json", *arguments, **options)
    return done.returncode, json.loads(done.stdout)


def flat(text):
    return " ".join(text.split())


def save(folder, name, status):
    path = folder / f"{name}.json"
    path.write_text(json.dumps({**status, "host": name}))
    return path


@pytest.fixture(scope="module")
def burns(tmp_path_factory):
    """The records of a good node, of one whose GPUs are all slow, and of one with a fault."""
    node = Node(tmp_path_factory.mktemp("burn"))
    node.only_probes(*FEW_PROBES)
    records = {}
    for name, fault in ("good", None), ("slow", "slow_gpu"), ("bad", "matrix_bit"):
        node.write(small_gpu(fault))
        records[name] = burn(node)[1]
        records[name]["gpus"][0]["serial"] = f"S-{name}"  # the simulator has none
    return records


@pytest.fixture
def eight_nodes(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        nodes = [Node(tmp_path_factory.mktemp("n")) for _ in range(8)]
        for number, node in enumerate(nodes):
            node.only_probes("shuffle")
            node.settings.update({"daemon.node_name": f"node{number}", "probes.interval": "1d"})
            node.write(*gpus_of(number))
            node.start()
            stack.callback(node.stop)
        for node in nodes:
            node.wait_for_state("healthy")
        yield nodes


def gpus_of(number, fault=None, corrected=0):
    return (small_gpu(uuid=f"S{number}a"),
            small_gpu(fault, uuid=f"S{number}b", telemetry={"ecc_corrected": corrected}))


def test_the_guilty_gpu_of_a_job_comes_first(eight_nodes):
    # The job runs on all nodes but the first, which fails meanwhile for a reason of its own.
    for node in eight_nodes[1:]:
        node.control("hold", owner="slurm-7")
    eight_nodes[0].write(*gpus_of(0, "shuffle_bit"))
    eight_nodes[2].write(*gpus_of(2, corrected=3))
    eight_nodes[3].control("fail", gpus=[gpu_id(0)], reason="a loose cable")
    eight_nodes[6].write(*gpus_of(6, "shuffle_bit"))
    for node in eight_nodes[:7]:
        node.control("release", owner="slurm-7")
        node.control("run")
    sources = [node.url.removeprefix("http://") for node in eight_nodes]

    def suspects():
        return [(each["host"], each["uuid"], each["sign"])
                for each in fleet_json("--owner", "7", *sources)[1]["suspects"]]

    expected = [("node6", "S6b", "wrong_result"), ("node3", "S3a", "failure"),
                ("node2", "S2b", "errors"), ("node7", "S7a", "unchecked"),
                ("node7", "S7b", "unchecked")]
    wait_for(lambda: suspects() == expected, "the histories to be written")
    text = flat(fleet("--owner", "7", *sources).stdout)
    assert f"7 had 14 GPUs on 7 nodes. Suspects, most likely first: 1. node6 {gpu_id(1)}" in text
    assert "has a hold by 8." in flat(fleet("--owner", "8", *sources).stdout)

    status, answer = fleet_json(*sources)
    assert status == 2 and answer["unreachable"] == [] and "suspects" not in answer
    assert [node["host"] for node in answer["nodes"][:4]] == ["node0", "node3", "node6", "node1"]
    text = flat(fleet(*sources).stdout)
    assert "16 GPUs on 8 nodes: 3 nodes failed, 5 nodes healthy" in text and "uuid S0b" in text

    # What was mended since still shows in its time.
    eight_nodes[0].write(*gpus_of(0))
    eight_nodes[0].control("clear", all=True)
    eight_nodes[0].wait_for_state("healthy")
    status, answer = fleet_json("--since", "1h", sources[0], sources[1])
    assert status == 0 and [each["uuid"] for each in answer["suspects"]] == ["S0b"]


def test_a_daemon_is_found_by_any_address_of_it(fast_node):
    url = fast_node.start().url
    fast_node.wait_for_state("healthy")
    sources = [url + path for path in ("", "/", "/api/v1/status", "/metrics", "/#gpu")]
    # As `$(cat hosts)` gives them, from a file that was saved on Windows.
    sources += [f"\ufeff{url}\r", url.removeprefix("http://") + "\r"]
    for named in *([source] for source in sources), [*sources, "\r"]:
        status, answer = fleet_json(*named, env={"http_proxy": f"127.0.0.1:{free_port()}"})
        assert status == 0 and len(answer["nodes"]) == 1


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_a_whole_list_in_one_argument_does_not_pass_for_its_first_line(tmp_path, ending):
    listed = "".join(f"{save(tmp_path, state, document(state))}{ending}"
                     for state in ("healthy", "failed"))
    status, answer = fleet_json(listed)
    assert status == 3 and answer["nodes"] == []


def test_a_gpu_that_many_pods_held_counts_once(fast_node):
    fast_node.start().wait_for_state("healthy")
    for owner in "x1", "x2":
        fast_node.control("hold", owner=owner)
    wait_for(lambda: len(fast_node.get("/api/v1/history?owner=x*").json()["holds"]) == 2)
    assert "x* had 1 GPU on 1 node" in flat(fleet("--owner", "x*", fast_node.url).stdout)


def test_a_daemon_that_is_too_old_for_the_question_is_named(node):
    # Each stands for a status and a history at once. These are the lists of e857cc6.
    old = {**document("healthy"), "rounds": [], "events": [], "findings": [], "holds": []}
    first = iter([reply(old), reply({"error": 'history takes gpu, not "owner"'}, 400)])
    with serving(lambda name: [next(first) if name == "first" else reply(old)]) as url:
        nodes = fleet_json("--owner", "x*", f"{url}/first", f"{url}/second")[1]["nodes"]
        assert all("too old" in each["history_error"] for each in nodes) and len(nodes) == 2
        assert not fleet_json("--owner", "x", f"{url}/second")[1]["nodes"][0]["history_error"]
    with stand_in(node, reply(old)):
        done = node.cli("history", "--owner", "x*")
    assert done.returncode == 64 and "too old" in done.stderr and "no hold" not in done.stdout


def test_a_failed_gpu_hides_no_unknown_one_beside_it(tmp_path):
    gpus = [{"id": gpu_id(0), "state": "failed", "reason": "wrong_result"},
            {"id": gpu_id(1), "state": "unknown", "reason": "stale"}]
    text = flat(fleet(save(tmp_path, "one", {"state": "failed", "gpus": gpus})).stdout)
    assert f"Unknown one {gpu_id(1)} unknown (stale)" in text


def test_the_slow_node_is_found_among_saved_burns(burns, tmp_path):
    assert burns["slow"]["state"] == "healthy"
    files = [save(tmp_path, f"node{number}", burns["slow" if number == 5 else "good"])
             for number in range(8)]
    status, answer = fleet_json(*files)
    outlier, = answer["outliers"]
    assert (status, outlier["host"], outlier["serial"]) == (1, "node5", "S-slow")
    assert outlier["ratio"] == pytest.approx(0.5, abs=0.05)
    assert "50% of the median among 8 GPUs" in flat(fleet(*files).stdout)
    assert fleet(*files[:5]).returncode == 0
    done = fleet(*files, save(tmp_path, "node8", burns["bad"]))
    assert done.returncode == 2 and "serial S-bad" in flat(done.stdout)


def test_a_file_that_is_named_again_counts_once(burns, tmp_path):
    good, slow = (save(tmp_path, name, burns[name]) for name in ("good", "slow"))
    (tmp_path / "latest").symlink_to(slow)
    answer = fleet_json(good, slow, slow, "./slow.json", "latest", cwd=tmp_path)[1]
    assert len(answer["nodes"]) == 2 and [each["host"] for each in answer["outliers"]] == ["slow"]


def test_log_lines_around_a_saved_burn_change_nothing(burns, node):
    chance = random.Random(7)
    logs = ["gpuvet: the failure of 0000:01:00.0 is not recorded: {no daemon}", "",
            'Defaulted container "burn" out of: burn, wait (init)', "[WARN] 2026-12-29 caf\xe9",
            "  an indented line", "12:00:01 srun: error: gpu07: task 0: Exited with exit code 2"]
    clean = json.dumps(burns["good"], indent=2).splitlines()
    expected = json.loads(node.cli("report", "--json", "--from", "/dev/stdin",
                                   input="\n".join(clean)).stdout)
    saved = node.folder / "saved"
    for _ in range(20):
        lines = clean[:]
        lines.insert(chance.randrange(len(lines)), logs[0])
        lines = chance.sample(logs, chance.randint(0, 3)) + lines + chance.sample(logs, 2)
        saved.write_bytes(chance.choice([b"", b"\xef\xbb\xbf"]) +
                          chance.choice(["\n", "\r\n"]).join(lines).encode("latin-1"))
        assert json.loads(node.cli("report", "--json", "--from", saved).stdout) == expected
    assert fleet(saved).returncode == 0
    node.only_probes(*FEW_PROBES)
    assert burn(node, "--expect", saved)[0] == 0


def test_no_text_of_a_saved_file_reaches_the_terminal_as_a_control(burns, node):
    def poisoned(value):
        if isinstance(value, dict):
            return {key: poisoned(each) for key, each in value.items()}
        if isinstance(value, list):
            return [poisoned(each) for each in value]
        return value + "\033[2J\x9b\r\a%n" if isinstance(value, str) else value

    status = copy.deepcopy(burns["bad"])
    status["gpus"][0]["history"] = {"timeline": [{"event": "e", "message": "m"}],
                                    "failed_rounds": [{"outcome": "o"}]}
    saved = save(node.folder, "a\033[2J", poisoned(status))
    for done in fleet(saved), node.cli("report", "--from", saved):
        assert "a [2J" in done.stdout and done.stdout.replace("\n", "").isprintable()


def test_only_like_is_compared_with_like(burns, tmp_path):
    def outliers(**changes):
        records = copy.deepcopy([burns["good"], burns["good"], burns["slow"]])
        for record in records:
            record["gpus"][0]["telemetry"]["power_limit_watts"] = 700
        for key, value in changes.items():
            gpu = records[2]["gpus"][0]
            next(part for part in (gpu["burn"], gpu["telemetry"], gpu) if key in part)[key] = value
        files = [save(tmp_path, f"n{at}", record) for at, record in enumerate(records)]
        return [each["measurement"] for each in fleet_json(*files)[1]["outliers"]]

    assert len(outliers()) == 1
    assert outliers(model="Another") == outliers(units=2) == outliers(complete=False) == []
    assert outliers(power_limit_watts=650) == []
    assert outliers(power_limit_watts=350) == ["power_limit_watts"]


def test_random_fleets_have_exactly_their_slow_gpus_for_outliers(tmp_path):
    chance = random.Random(24)
    for _ in range(10):
        slow = set(chance.sample(list(itertools.product(range(6), range(4))), chance.randint(0, 2)))
        files = [save(tmp_path, str(host), document(*(
            {"state": "healthy", "model": f"M{at % 2}", "full_round": {"rates": {
                "fp32": (1 + at % 2) * chance.uniform(0.85, 1) * (0.6 if (host, at) in slow else 1),
                "to_host": chance.uniform(0.1, 1),
            }}} for at in range(4)
        ))) for host in range(6)]
        found = {(each["host"], each["gpu"]) for each in fleet_json(*files)[1]["outliers"]}
        assert found == {(str(host), gpu_id(at)) for host, at in slow}


@pytest.mark.parametrize("states, status", [
    (["healthy"], 0), (["healthy", "degraded"], 1), (["degraded", "untested"], 1),
    (["untested", "healthy"], 3), (["degraded", "unknown"], 3), (["unknown", "failed"], 2),
    (["healthy", "of a later release"], 3),
])
def test_it_exits_for_the_worst_node(tmp_path, states, status):
    files = [save(tmp_path, f"n{at}", {**document(state), "state": state})
             for at, state in enumerate(states)]
    done = fleet(*files)
    assert done.returncode == status
    assert all((f"n{at}" in flat(done.stdout).split()) == (state != "healthy")
               for at, state in enumerate(states))


def test_bad_files_are_named_and_passed_over(tmp_path):
    good = json.dumps(document("healthy"), indent=1)
    (tmp_path / "saved on windows").write_text("\ufeff" + good.replace("\n", "\r\n"))
    causes = {"empty": "did not finish", "cut": "not JSON", "list": "not the --json",
              "later": "later gpuvet", "huge": "over 48 MiB", "folder": "Is a directory",
              "pipe": "empty", "node17": "HOST:PORT", "log": "gpuvet: no GPU was found",
              "two": "second document", "joined": "second document", "wide": "UTF-16",
              "tail": "line 2", "/dev/zero": "over 48 MiB"}
    for name, text in {"empty": "", "cut": good[:-9], "list": "[]", "huge": good,
                       "log": "starting\ngpuvet: no GPU was found\n", "joined": good + good,
                       "two": f"{good}\nagain\n{good}", "tail": f"  ]\n}}\n{good}",
                       "later": good.replace('"schema": 1', '"schema": 2')}.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "wide").write_text(good, "utf-16")
    os.truncate(tmp_path / "huge", 1 << 34)
    (tmp_path / "folder").mkdir()
    os.mkfifo(tmp_path / "pipe")
    status, answer = fleet_json("saved on windows", *causes, cwd=tmp_path)
    assert status == 3 and len(answer["nodes"]) == 1
    errors = {each["source"]: each["error"] for each in answer["unreachable"]}
    assert all(cause in errors[name] for name, cause in causes.items()), errors


def test_bad_daemons_are_named_and_passed_over():
    answers = {
        "good": [reply(document("healthy", host="a\033[2Jb"))], "silent": [],
        "page": [reply(b"<html>")], "proxy": [reply(b"", 502)],
        "endless": itertools.chain([b"HTTP/1.0 200 OK\r\n\r\n"], itertools.repeat(b" " * 65536)),
    }
    causes = {"silent": "in time", "page": "not JSON", "proxy": "502", "endless": "over 8 MiB"}
    with serving(answers.get) as url:
        closed = f"127.0.0.1:{free_port()}"
        status, answer = fleet_json("--timeout", "5", "--owner", "7", closed,
                                    *(f"{url}/{name}" for name in answers))
    errors = {each["source"].split("/")[-1]: each["error"] for each in answer["unreachable"]}
    assert status == 3 and "connect" in errors[closed]
    assert all(cause in errors[name] for name, cause in causes.items()), errors
    node, = answer["nodes"]
    assert node["host"] == "a [2Jb" and "not a history" in node["history_error"]


def test_few_descriptors_only_make_sources_take_turns():
    with serving(lambda _: [reply(document("healthy"))]) as url:
        status, answer = fleet_json(
            "--timeout", str(TIMEOUT), *(f"{url}/{number}" for number in range(100)),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48)))
    assert status == 0 and len(answer["nodes"]) == 100


def test_progress_is_shown_on_a_terminal_only(tmp_path):
    files = [save(tmp_path, name, document("healthy")) for name in "abc"]
    reader, writer = pty.openpty()
    subprocess.run([GPUVET, "fleet", "--config", os.devnull, *files], stdout=subprocess.DEVNULL,
                   stderr=writer, env={"TERM": "xterm"}, check=True, timeout=TIMEOUT)
    os.close(writer)
    with open(reader, "rb", buffering=0) as terminal:
        assert b"2 of 3 sources read" in terminal.read(4096)
    assert fleet(*files).stderr == ""


def test_a_saved_burn_gives_the_vendors_report(burns, node):
    saved = save(node.folder, "elsewhere", burns["bad"])
    done = node.cli("report", "--from", saved)
    text = flat(done.stdout)
    assert done.returncode == 0 and "gpuvet report on elsewhere" in text
    for words in "Serial S-bad", "failed (wrong_result)", "Replay", "Burn Length":
        assert words in text
    # Nothing of the machine that prints it.
    assert "Kernel" not in text and "History" not in text
    report = json.loads(node.cli("report", "--from", saved, "--json").stdout)
    assert report["gpus"][0]["evidence"] == burns["bad"]["gpus"][0]["evidence"]

    for arguments, cause in ([node.file], "not the --json"), ([saved, "--gpu", "5"], '"5"'):
        done = node.cli("report", "--from", *arguments)
        assert done.returncode == 64 and cause in done.stderr
