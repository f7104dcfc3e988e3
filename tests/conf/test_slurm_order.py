"""conf/slurm/gpu-order on files as sites write them. test_slurm.py holds it to slurmd's answers."""

import os

import pytest

from helpers.harness import BUILD, ROOT, gpu_id, run, small_gpu
from helpers.peers import write_client, write_script

NODES = "NodeName=gpu[01-16] Gres=gpu:3\n"
FILES = "Name=gpu File=/dev/n[0-2]\n"


def gpu_order(folder, slurm, gres, **environment):
    """The GPUs' names without "/dev/", or the reason why they are unknown."""
    if not (folder / "gpuvet").exists():
        write_script(folder / "gpuvet", f'exec {BUILD}/bin/gpuvet "$@" --config /dev/null '
                                        f"--set daemon.socket={folder}/none")
    (folder / "slurm.conf").write_text(slurm)
    if gres is not None:
        (folder / "gres.conf").write_text(gres)
    done = run(ROOT / "conf/slurm/gpu-order", check=False, env={
        "PATH": f"{folder}:{os.defpath}", "SLURM_CONF": folder / "slurm.conf",
        "SLURMD_NODENAME": "gpu07", "ROCM_PATH": folder / "rocm", "GPUVET_SLURM_DIR": folder,
        **environment,
    })
    assert bool(done.returncode) == bool(done.stderr) != bool(done.stdout)
    return done.stdout.replace("/dev/", "").split() or done.stderr


@pytest.mark.parametrize("slurm, gres, order", [
    (NODES, FILES, "n0 n1 n2"),
    (NODES, "Name=gpu File=/dev/n[10,8-9]\nName=mps Count=300 File=/dev/n8\n", "n10 n8 n9"),
    (NODES, "Name=gpu File=/dev/n[0-7]\n", "n0 n1 n2"),
    (NODES, 'name = GPU \\\r\n  file="/dev/n[0-2]" # File=/dev/x\r\n#Name=gpu\r\n', "n0 n1 n2"),
    (NODES, "NodeName=gpu[1-9],gpu[10-16] Name=gpu File=/dev/x[0-2]\n"
            "NodeName=a,gpu[0-1][5-7] Name=gpu File=/dev/n[0-1]\nName=gpu File=/dev/n5",
     "n5 n0 n1"),
    (NODES, "AutoDetect=nvml\nNodeName=gpu07 AutoDetect=off " + FILES, "n0 n1 n2"),
    (NODES, "NodeName=gpu08 AutoDetect=nvml\n" + FILES, "n0 n1 n2"),
    ("NodeName=DEFAULT Gres=nic:1,gpu:T4:1,gpu:a100:2\nNodeName=DEFAULT CPUs=2\nNodeName=gpu07\n",
     "Name=gpu Type=a100 File=/dev/n[0-1]\nName=gpu Type=t4 File=/dev/n2\n", "n2 n0 n1"),
    ("ClusterName=Big\ninclude %c-nodes\n", "Include big-files\n", "n0 n1 n2"),
    ("Include parts/all\n", "Include parts/*.conf\n" + FILES, "n0 n1 n2"),
    ("# A dynamic node is not listed.\n", FILES, "n0 n1 n2"),
])
def test_the_order_of_named_files(tmp_path, slurm, gres, order):
    (tmp_path / "big-nodes").write_text(NODES)
    (tmp_path / "big-files").write_text(FILES)
    (tmp_path / "parts").mkdir()
    # Slurm looks beside slurm.conf, wherever the file that includes it is.
    (tmp_path / "parts/all").write_text("Include big-nodes\n")
    (tmp_path / "parts/big-nodes").write_text(NODES.replace("gpu:3", "gpu:2"))
    assert gpu_order(tmp_path, slurm, gres) == order.split()


@pytest.mark.parametrize("slurm, gres, why", [
    (NODES, None, "cannot read"),
    (NODES, "Include gres.conf\n", "includes itself"),
    (NODES + "Include nowhere\n", FILES, "nowhere"),
    (NODES, "Name=gpu Count=3\n", "3 GPUs, and gres.conf names 0"),
    (NODES, "Name=gpu File=/dev/n[0-1]\n", "3 GPUs, and gres.conf names 2"),
    (NODES, "Name=gpu File=/dev/n[0-99999999999]\n", "cannot expand"),
    (NODES, "Name=gpu MultipleFiles=/dev/n0,/dev/cap1\n", "MultipleFiles"),
    (NODES, "AutoDetect=oneapi\n", "AutoDetect=oneapi"),
    ("", "Name=gpu Type=a File=/dev/n0\nName=gpu Type=b File=/dev/n1\n", "their types"),
])
def test_a_doubt_is_named(tmp_path, slurm, gres, why):
    assert why in gpu_order(tmp_path, slurm, gres)


@pytest.mark.parametrize("text", [
    "{}\n{}\n", "\ufeff{}\n{}\n", "\ufeff# Ours\r\n\r\n {} # first\r\n\t{} ", "{}\r\n{}\r\n",
    "Our GPUs\n{}\n{}\n", "// order\n{}\n{}\n", "8 GPUs\n{}\n{}\n",
])
def test_an_order_written_by_hand(tmp_path, text):
    for names in ["/dev/n1", "0000:C1:00.0"], ["GPU-5f3a-77", "3"]:
        (tmp_path / "gpu-order").write_text(text.format(*names))
        assert gpu_order(tmp_path, NODES, FILES) == [name.removeprefix("/dev/") for name in names]


@pytest.mark.parametrize("text, why", [
    ("", "no GPU"), ("# Ours\n", "no GPU"), ("/dev/n0\nthe next\n/dev/n1\n", "line 2"),
    ("/dev/n0 /dev/n1\n/dev/n2\n", "line 1"), ("c1:00.0,c2:00.0\nc3:00.0\n", "line 1"),
    ("/dev/n0\n/dev/n1\n/dev/n0\n", "/dev/n0 twice"),
])
def test_a_written_order_that_could_be_misread_is_refused(tmp_path, text, why):
    (tmp_path / "gpu-order").write_text(text)
    assert why in gpu_order(tmp_path, NODES, FILES)


def test_slurm_conf_is_found_under_slurms_own_prefix(tmp_path):
    for name in "bin", "etc":
        (tmp_path / name).mkdir()
    write_script(tmp_path / "bin/scontrol", "exit 1")
    assert gpu_order(tmp_path / "etc", NODES, FILES, SLURM_CONF="",
                     PATH=f"{tmp_path}/bin:{tmp_path}/etc:{os.defpath}") == ["n0", "n1", "n2"]


def plugins(folder, *names):
    """Makes Slurm's folder of plugins, and returns the line of slurm.conf that names it."""
    folder /= "-".join(["plugins", *names])
    folder.mkdir(exist_ok=True)
    for name in "generic", *names:
        (folder / f"gpu_{name}.so").touch()
    return f"PluginDir=/nowhere:{folder}\n"


def test_the_order_of_detected_gpus(node):
    def order(gres, slurm=NODES):
        answer = gpu_order(node.folder, slurm, gres)
        return answer if isinstance(answer, str) else [ids.index(name) for name in answer]

    ids = [gpu_id(position) for position in range(3)]
    node.only_probes("shuffle")
    write_client(node)
    assert "the daemon knows 0" in order("AutoDetect=nvml\n")
    node.write(*(small_gpu(device=f"/dev/n{number}") for number in (10, 2, 9)))
    node.start().wait_for_state("healthy")

    assert order("AutoDetect=nvml\n") == [0, 1, 2]
    assert order("AutoDetect=nvidia\n") == [1, 2, 0]
    two = NODES.replace("3", "2") + plugins(node.folder, "nvml")
    assert order("AutoDetect=nvml\nName=gpu File=/dev/n[9-10]\n", two) == [0, 2]
    # As with MIG, where Slurm counts the parts.
    assert "7 GPUs, and the daemon knows 3" in order("AutoDetect=nvml\n", NODES.replace("3", "7"))

    (node.folder / "rocm/.info").mkdir(parents=True)
    (node.folder / "rocm/.info/version").write_text("5.7.1-98\n")
    assert "ROCm 6" in order("AutoDetect=rsmi\n")
    (node.folder / "rocm/.info/version").write_text("6.4.0-47\n")
    assert order("AutoDetect=rsmi\n") == [0, 1, 2]


def test_the_order_follows_what_slurm_was_built_with(fast_node):
    def order(gres, slurm):
        answer = gpu_order(node.folder, NODES + slurm, gres)
        return answer if isinstance(answer, str) else [ids.index(name) for name in answer]

    node, ids = fast_node, [gpu_id(position) for position in range(3)]
    write_client(node)
    node.write(*(small_gpu(device=f"/dev/n{number}") for number in (10, 2, 9)))
    node.start().wait_for_state("healthy")
    files = "Name=gpu File=/dev/n[9,2,10]\n"
    with_nvml, without = plugins(node.folder, "nvml"), plugins(node.folder)

    assert order("AutoDetect=nvml\n" + files, with_nvml) == [0, 1, 2]
    assert order("AutoDetect=nvml\n" + files, without) == [2, 1, 0]
    assert order("AutoDetect=rsmi\n" + files, without) == [2, 1, 0]
    assert order("AutoDetect=full\n", with_nvml) == [0, 1, 2]
    assert order("AutoDetect=full\n" + files, without) == [1, 2, 0]

    # Where the plugins cannot be found, only an order that holds either way will do.
    for gres in "AutoDetect=nvml\n" + files, "AutoDetect=full\n":
        assert "whether slurmd can use NVML" in order(gres, "PluginDir=/nowhere\n")
    assert order("AutoDetect=nvml\nName=gpu File=/dev/n[10,2,9]\n",
                 "PluginDir=/nowhere\n") == [0, 1, 2]


def test_any_name_of_a_device_is_resolved(fast_node):
    def order(*names):
        answer = gpu_order(node.folder, NODES.replace("3", str(len(names))),
                           "".join(f"Name=gpu File={dri / name}\n" for name in names))
        return answer if isinstance(answer, str) else [os.path.basename(path) for path in answer]

    node, dri = fast_node, fast_node.folder / "dri"
    node.settings["gpus.sysfs"] = node.folder / "sys"
    write_client(node)
    dri.mkdir()
    for card, render in (1, "renderD129"), (2, "renderD128"):
        (node.folder / f"sys/class/drm/card{card}/device/drm/{render}").mkdir(parents=True)
        (dri / render).touch()
        (dri / f"card{card}").touch()
    (dri / "by-path-card").symlink_to("card2")
    (dri / "by-path-render").symlink_to("renderD129")
    node.write(*(small_gpu(device=str(dri / f"renderD{number}")) for number in (128, 129)))
    node.start().wait_for_state("healthy")

    for names in ("card1", "card2"), ("by-path-render", "by-path-card"):
        assert order(*names) == ["renderD129", "renderD128"]
    assert "card7, which is none of the GPUs" in order("card1", "card7")
    # As when gpus.exclude hides one from the daemon: the numbers of the others are still known.
    assert order("card7", "card1", "card2") == ["card7", "renderD129", "renderD128"]
