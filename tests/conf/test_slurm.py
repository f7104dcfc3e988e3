"""conf/slurm, as installed, under a real slurmctld and slurmd in a booted Debian root.

Debian 12 has the .deb and Slurm 22.05, with MUNGE and local files. Debian 13 has the tarball and
Slurm 24.11, with auth/slurm and a configless slurmd.
"""

import contextlib
import random
import re
import shutil

import pytest

from helpers import nhc
from helpers.harness import ROOT, gpu_id, small_gpu, wait_for
from helpers.roots import IN_A_ROOT, make_package, new_root

pytestmark = IN_A_ROOT

SLURM_CONF = """
ClusterName=test
SlurmctldHost=node(127.0.0.1)
SlurmUser=root
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=nohold_on_prolog_fail
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
GresTypes=gpu
NodeName=node NodeAddr=127.0.0.1 CPUs=3 Gres=gpu:3
PartitionName=all Nodes=node Default=YES
"""

TODAYS_CONF = """
AuthType=auth/slurm
CredType=cred/slurm
SlurmctldParameters=enable_configless
"""

# As if on another host, it keeps its files and its socket for commands' credentials to itself.
LONE_CONTROLLER = """[Unit]
ConditionPathExists=
[Service]
Environment=SLURM_CONF=/etc/controller/slurm.conf
ExecStart=
ExecStart=/usr/sbin/slurmctld -D
RuntimeDirectory=
TemporaryFileSystem=/run/slurmctld
Type=simple
User=root
Group=root
"""

# Slurm's GPU 0 is gpuvet's last, as on nodes whose device files are not in PCI order.
DEVICES = ["/dev/dri/renderD131", "/dev/dri/renderD130", "/dev/dri/renderD128"]
GRES_CONF = "Name=gpu File=/dev/dri/renderD128\nName=gpu File=/dev/dri/renderD[130-131]\n"


def simulate(root, faulty=None, fault="shuffle_bit"):
    root.simulate(*(
        small_gpu(fault if position == faulty else None, device=device)
        for position, device in enumerate(DEVICES)
    ))


def configure(root, folder, more=""):
    snippet = root.sh(f"cat {root.hooks}/slurm.conf").replace("Interval=60", "Interval=2")
    root.write(f"{folder}/slurm.conf", f"{SLURM_CONF}{more}{snippet}\n")
    root.write(f"{folder}/gres.conf", GRES_CONF)


def set_up_slurm_22(root, folder):
    root.fetch(make_package("deb", folder))
    root.install("/gpuvet.deb")
    root.hooks = "/usr/share/gpuvet/slurm"
    configure(root, "/etc/slurm")


def set_up_slurm_24(root, folder):
    root.unpack(make_package("tarball", folder))
    root.hooks = "/usr/local/share/gpuvet/slurm"
    configure(root, "/etc/controller", TODAYS_CONF)
    root.write("/etc/controller/cgroup.conf", "CgroupPlugin=disabled\n")
    root.write("/etc/systemd/system/slurmctld.service.d/alone.conf", LONE_CONTROLLER)
    root.write("/etc/default/slurmd", 'SLURMD_OPTIONS="--conf-server node"\n')
    root.sh("""systemd-sysusers; systemctl enable gpuvet; systemctl mask munge
        (umask 077; head -c 1024 /dev/urandom >/etc/slurm/slurm.key)
        cp -p /etc/slurm/slurm.key /etc/controller""")


@pytest.fixture(scope="module", params=["22.05", "24.11"])
def cluster(request, tmp_path_factory):
    debian, set_up = (12, set_up_slurm_22) if request.param == "22.05" else (13, set_up_slurm_24)
    with new_root(debian) as root:
        root.install("systemd", "systemd-sysv", "dbus", "iproute2", "slurmctld", "slurmd")
        assert request.param in root.sh("slurmd -V")
        root.write("/etc/hostname", "node\n")
        root.write("/etc/hosts", "127.0.0.1 localhost node\n")
        root.sh("systemctl disable slurmctld slurmd")
        set_up(root, tmp_path_factory.mktemp("package"))
        simulate(root)
        root.use_the_simulator()
        with root.booted():
            root.sh(f"mkdir /dev/dri; for file in {' '.join(DEVICES)}; do mknod $file c 1 3; done")
            # Slurm's look-ups find no address on a machine that has only 127.0.0.1.
            root.sh("ip address add 127.0.0.2/8 dev lo")
            root.sh("systemctl start slurmctld slurmd")
            wait_for(lambda: root.succeeds("sinfo"), "Slurm to start")
            yield root


@pytest.fixture
def root(cluster):
    """An idle, healthy node."""
    simulate(cluster)
    cluster.sh("systemctl start gpuvet; gpuvet clear --all")
    cluster.wait_for_state("healthy")
    cluster.sh("scontrol update NodeName=node State=RESUME", check=False)
    wait_for_node(cluster, "idle")
    wait_for_health_checks(cluster)
    return cluster


def node_state(root):
    """Fails the test if Slurm's commands have stopped working."""
    return root.sh("sinfo --noheader --Node --format '%T %E'")


def wait_for_node(root, beginning):
    return wait_for(lambda: (state := node_state(root)).startswith(beginning) and state, beginning)


def wait_for_health_checks(root):
    """As its last step, each check finds the GPUs' order and so ends that trouble."""
    mark = "/run/gpuvet-slurm/trouble/order"
    for _ in range(2):
        root.sh(f"mkdir -p $(dirname {mark}); touch {mark}")
        wait_for(lambda: not root.succeeds(f"test -e {mark}"), "a health check")


@contextlib.contextmanager
def no_health_check(root):
    root.sh(f"chmod -x {root.hooks}/healthcheck")
    try:
        yield
    finally:
        root.sh(f"chmod +x {root.hooks}/healthcheck")


def start_job(root):
    job = root.sh("sbatch --parsable --gres=gpu:1 --output=/root/%j --wrap 'echo; sleep 600'")
    wait_for(lambda: root.succeeds(f"test -s /root/{job}"), "the job to start")
    return job


def end_job(root, job):
    root.sh(f"scancel {job}")
    wait_for(lambda: job not in root.sh("squeue --noheader --format %i").split(), "the Epilog")


def of_each_gpu(root, field):
    return [gpu[field] for gpu in root.status()["gpus"]]


def passes(root):
    return [rounds["pass"] for rounds in of_each_gpu(root, "rounds_total")]


def fail_a_gpu(root):
    simulate(root, faulty=1)
    root.sh("gpuvet check --fresh", check=False)
    root.wait_for_state("failed")


def mend(root):
    simulate(root)
    root.sh("gpuvet clear --all")
    root.wait_for_state("healthy")


def test_a_fault_drains_the_node_until_it_is_cleared(root):
    fail_a_gpu(root)
    state = wait_for_node(root, "drained gpuvet: failed")
    assert gpu_id(1) in state and "wrong_result" in state

    root.sh("systemctl stop gpuvet.socket gpuvet")
    wait_for_health_checks(root)
    assert node_state(root).startswith("drained gpuvet: failed")

    root.sh("systemctl start gpuvet")
    mend(root)
    wait_for_node(root, "idle")


@pytest.mark.parametrize("reason", ["new fans", "Epilog error"])
def test_someone_elses_drain_is_left_alone(root, reason):
    root.sh("rm -f /run/gpuvet-slurm/failed-at")
    root.sh(f"scontrol update NodeName=node State=DRAIN Reason='{reason}'")
    for change in fail_a_gpu, mend:
        change(root)
        wait_for_health_checks(root)
        assert node_state(root) == f"drained {reason}"


def test_each_job_holds_and_then_checks_its_own_gpu(root):
    first, second = start_job(root), start_job(root)
    assert of_each_gpu(root, "holds") == [[], [f"slurm-{second}"], [f"slurm-{first}"]]
    before = passes(root)
    end_job(root, first)
    assert of_each_gpu(root, "holds") == [[], [f"slurm-{second}"], []]
    assert passes(root) == [before[0], before[1], before[2] + 1]
    end_job(root, second)
    assert node_state(root).startswith("idle")


def test_a_gpu_that_breaks_in_a_job_is_caught_by_the_epilog(root):
    job = start_job(root)
    simulate(root, faulty=2)
    # The health check must find Slurm's own drain in place, and take it over.
    with no_health_check(root):
        end_job(root, job)
        wait_for_node(root, "drained Epilog error")
    wait_for_node(root, "drained gpuvet: failed")
    mend(root)
    wait_for_node(root, "idle")


def test_a_gpu_that_hangs_gets_no_second_job(root):
    first = start_job(root)
    second = root.sh("sbatch --parsable --gres=gpu:3 --output=/root/%j --wrap echo")
    simulate(root, faulty=2, fault="hang")
    end_job(root, first)
    assert "hung" in wait_for_node(root, "drained gpuvet: failed")
    assert not root.succeeds(f"test -e /root/{second}")

    mend(root)
    root.sh(f"scontrol update JobId={second} StartTime=now")
    wait_for(lambda: root.succeeds(f"test -e /root/{second}"), "the second job to run", 300)
    wait_for_node(root, "idle")


def test_jobs_run_while_the_daemon_is_down(root):
    job = start_job(root)
    root.sh("systemctl stop gpuvet.socket gpuvet")
    end_job(root, job)
    assert root.sh("srun --gres=gpu:1 echo ran") == "ran"
    wait_for_node(root, "idle")
    wait_for_health_checks(root)
    assert node_state(root).startswith("idle")

    root.sh("systemctl start gpuvet")
    wait_for(lambda: of_each_gpu(root, "holds") == [[], [], []], "the first job's hold to go")


@pytest.mark.skipif(not nhc.REAL, reason="needs nhc on PATH")
def test_nhc_in_place_of_the_health_check(root):
    shutil.copy(nhc.REAL, root.path / "usr/sbin")
    shutil.copytree(nhc.real_helpers(), root.path / "usr/lib/nhc")
    root.write("/etc/nhc/scripts/common.nhc", nhc.real_library().read_text())
    root.write("/etc/nhc/nhc.conf", "* || check_gpuvet_health\n")
    root.sh(f"cp {root.hooks}/../nhc/gpuvet.nhc /etc/nhc/scripts/")
    with no_health_check(root):
        root.sh("rm -r /run/gpuvet-slurm; nhc")
        before = passes(root)
        end_job(root, start_job(root))
        assert passes(root) == [before[0], before[1], before[2] + 1]

        fail_a_gpu(root)
        assert not root.succeeds("nhc")
        assert node_state(root).startswith("drained NHC: check_gpuvet_health:  failed")
        mend(root)
        root.sh("nhc")
        wait_for_node(root, "idle")


def test_the_manuals_burn_of_a_cluster_works_as_typed(root):
    recipe = (ROOT / "docs/burn.md").read_text().split("## A whole cluster")[1].split("\n\n")[2]
    for theirs, ours in ("-N64", "-N1"), ("gpu:8", "gpu:3"), ("--json", "--for 1s --json"):
        recipe = recipe.replace(theirs, ours)
    assert "3 GPUs on 1 node: 1 node healthy" in root.sh(
        f"mkdir /srv/burn; cd /srv/burn\n{recipe}")


def test_the_manuals_scheduled_burn_gives_way_to_a_job_and_drains_a_bad_node(root):
    section = (ROOT / "docs/slurm.md").read_text().split("## Burning idle nodes")[1]
    settings, script = re.findall(r"```\w+\n(.*?)```", section, re.S)[:2]
    script = script.replace("gpu:8", "gpu:3")
    conf = next(path for path in ("/etc/controller/slurm.conf", "/etc/slurm/slurm.conf")
                if root.succeeds(f"test -e {path}"))
    root.write(conf, root.sh(f"cat {conf}") + "\n" + settings)
    root.sh("systemctl restart slurmctld; systemctl restart slurmd")
    wait_for(lambda: "idle" in root.sh("sinfo -p burn", check=False), "the new partition")

    root.sh(script)
    wait_for(lambda: root.succeeds("grep -qs gpuvet-worker /proc/[0-9]*/comm"), "the burn")
    job = start_job(root)
    assert "gpuvet-burn" not in root.sh("squeue --noheader --states running --format %j")
    end_job(root, job)
    wait_for_node(root, "idle")

    simulate(root, faulty=1, fault="shuffle_bit")
    root.sh(script.replace("--for 10min", "--for 1s"))
    assert gpu_id(1) in wait_for_node(root, "drained gpuvet: failed")

    # Only another burn returns it to service.
    simulate(root)
    root.sh("gpuvet clear --all; gpuvet burn --for 1s --record")
    wait_for_node(root, "idle")


def random_files(chance):
    """Returns a Gres= value and a gres.conf that has enough GPUs for it, among other lines."""
    numbers = chance.sample(range(0, 40, 2), 8)
    lines, counts = ["NodeName=other[1-3],node1 Name=gpu File=/dev/g[0-3]"], {}
    for _ in range(chance.randint(1, 4)):
        first, second, kind = numbers.pop(), numbers.pop(), chance.choice(["a100", "t4", "l40"])
        files, count = chance.choice([
            (first, 1), (f"[{first}-{first + 1}]", 2), (f"[{first},{second}]", 2),
            (f"{first},/dev/g{second}", 2),
        ])
        counts[kind] = counts.get(kind, 0) + count
        scope = chance.choice(["", "NodeName=node ", "nodename=n[01-99],node "])
        lines.insert(chance.randint(0, len(lines)),
                     f"{scope}Name=gpu Type={kind} File=/dev/g{files} # File=/dev/g1")
    typed = [f"gpu:{kind}:{chance.randint(max(count - 1, 1), count)}"
             for kind, count in chance.sample(sorted(counts.items()), len(counts))]
    return chance.choice([",".join(typed)] * 3 + [f"gpu:{sum(counts.values())}"]), "\n".join(lines)


def assert_order_is_slurmds(root, gres, lines):
    more = TODAYS_CONF if "local" in root.hooks else ""
    root.write("/trial/slurm.conf", SLURM_CONF.replace("gpu:3", gres) + more)
    root.write("/trial/gres.conf", lines + "\n")
    listing = root.sh("slurmd -G -N node -f /trial/slurm.conf 2>&1")
    files = ",".join(re.findall(r"Gres Name=gpu .* File=(\S+)", listing))
    theirs = root.sh(f"SLURM_CONF=/trial/slurm.conf scontrol show hostnames '{files}'")
    ours = root.sh(f"SLURM_CONF=/trial/slurm.conf {root.hooks}/gpu-order")
    for position, device in enumerate(DEVICES):
        ours = ours.replace(gpu_id(position), device)
    assert ours == theirs, f"{gres}\n{lines}"


def test_the_order_is_slurmds_own(root):
    """Last of all, since `slurmd -G` may break the running Slurm."""
    if root.succeeds("test -e /etc/controller"):
        root.sh("cp -a /etc/controller /trial")
    # Debian builds Slurm without NVML.
    assert_order_is_slurmds(root, "gpu:3", "AutoDetect=nvml\n" + GRES_CONF)

    root.sh("for number in {0..40}; do mknod /dev/g$number c 1 3; done")
    # The daemon has none of these devices, and so would cast doubt on every order.
    root.sh("systemctl stop gpuvet.socket gpuvet")
    chance = random.Random(15)
    for _ in range(40):
        assert_order_is_slurmds(root, *random_files(chance))
