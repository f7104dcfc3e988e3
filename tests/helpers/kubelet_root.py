"""What a real Kubernetes node is made from: a root with containerd, and gpuvet's image."""

import hashlib
import shutil
import tempfile
from pathlib import Path

from helpers.harness import BUILD, ROOT, run
from helpers.roots import PRISTINE, make_package, new_root

# Both are made once.
NODE_ROOT = PRISTINE.with_name(f"{PRISTINE.name}-kubelet")
IMAGES = PRISTINE.with_name(f"{PRISTINE.name}-images")

CONTAINERFILE = ROOT / "conf/kubernetes/Containerfile"
IMAGE = "localhost/gpuvet:test"
SANDBOX_IMAGE = "localhost/sandbox:test"


def node_root():
    if not NODE_ROOT.exists():
        with new_root(13) as root:
            root.install("containerd", "runc", "containernetworking-plugins", "python3-grpcio")
            root.path.rename(NODE_ROOT)
            root.path.mkdir()
    return NODE_ROOT


def buildah(*arguments):
    return run("buildah", f"--root={IMAGES}/storage", f"--runroot={IMAGES}/run",
               "--storage-driver=overlay", "--storage-opt=overlay.skip_mount_home=true",
               *arguments, timeout=1800).stdout.strip()


def make_base_images():
    """Nothing is pulled. The base is Debian 12, for which the build under test was made."""
    if (IMAGES / "sandbox.tar").exists():
        return
    with new_root() as root:
        base = buildah("from", "scratch")
        buildah("add", base, root.path, "/")
    buildah("commit", base, "localhost/base")
    buildah("config", '--entrypoint=["/bin/sleep", "infinity"]', base)
    buildah("commit", "--rm", base, f"docker-archive:{IMAGES}/sandbox.draft:{SANDBOX_IMAGE}")
    (IMAGES / "sandbox.draft").rename(IMAGES / "sandbox.tar")


def image_archives():
    """Builds the Containerfile, with the build under test in place of its first stage."""
    make_base_images()
    digest = hashlib.sha256()
    for file in CONTAINERFILE, *sorted(BUILD.glob("bin/*")), *sorted(BUILD.glob("libexec/*/*")):
        digest.update(file.read_bytes())
    archive = IMAGES / f"gpuvet-{digest.hexdigest()[:12]}.tar"
    if not archive.exists():
        for old in IMAGES.glob("gpuvet*"):
            old.unlink()
        with tempfile.TemporaryDirectory() as stage:
            make_package("deb", Path(stage) / "src/dist")
            buildah("build", "--isolation=chroot", "--pull-never", f"--file={CONTAINERFILE}",
                    f"--build-context=build={stage}", "--build-arg=BASE_IMAGE=localhost/base",
                    "--build-arg=BUILD_IMAGE=localhost/base", f"--tag={IMAGE}", stage)
        buildah("push", IMAGE, f"docker-archive:{IMAGES}/gpuvet.draft:{IMAGE}")
        buildah("rmi", IMAGE)
        shutil.move(IMAGES / "gpuvet.draft", archive)
    return [IMAGES / "sandbox.tar", archive]
