"""Runs our check under NHC, or under a stand-in for it, with stand-ins for Slurm's commands."""

import os
import shlex
import shutil
from pathlib import Path

from helpers.harness import ROOT, run
from helpers.peers import write_script

REAL = shutil.which("nhc")
STAND_IN = ROOT / "tests/mocks/nhc"


def beside_nhc(in_its_source, *installed):
    """One of NHC's folders, whether it runs from its source tree or is installed."""
    folders = [Path(REAL).resolve().parent / in_its_source, *map(Path, installed)]
    return next(folder for folder in folders if folder.is_dir())


def real_helpers():
    return beside_nhc("helpers", "/usr/libexec/nhc", "/usr/lib/nhc")


def real_library():
    return beside_nhc("scripts", "/etc/nhc/scripts") / "common.nhc"


class Nhc:
    def __init__(self, program, node):
        self.program, self.node, self.folder = program, node, node.folder / "nhc"
        (self.folder / "scripts").mkdir(parents=True)
        shutil.copy(ROOT / "conf/nhc/gpuvet.nhc", self.folder / "scripts")
        self.reason_file = self.folder / "reason"
        self.reason_file.write_text("")
        write_script(self.folder / "gpuvet", 'exec "$GPUVET" "$@" --config "$GPUVET_CONFIG"')
        write_script(self.folder / "sinfo", '[[ -s reason ]] && echo "drain $(<reason)" || '
                                            'echo idle none')
        write_script(self.folder / "scontrol", '[[ $2 == *=DRAIN ]] && echo "${4#*=}" >reason || '
                                               ': >reason')
        write_script(self.folder / "logger", "cat >/dev/null")
        if program == REAL:
            shutil.copy(real_library(), self.folder / "scripts")
            self.helpers = real_helpers()
        else:
            self.helpers = self.folder
            write_script(self.folder / "node-mark-offline", 'echo "NHC: ${*:2}" >reason')
            write_script(self.folder / "node-mark-online", ": >reason")

    def run(self, *arguments):
        """Returns why the node is drained, or "" if it is in service."""
        self.node.arguments()
        (self.folder / "nhc.conf").write_text(f"* || check_gpuvet_health {' '.join(arguments)}\n")
        variables = {
            # By another name, NHC reads none of this machine's own settings.
            "NAME": "gpuvet-test", "CONFDIR": self.folder, "CONFFILE": self.folder / "nhc.conf",
            "LOGFILE": "-", "NHC_RM": "slurm", "PATH": f"{self.folder}:{os.defpath}",
            "OFFLINE_NODE": self.helpers / "node-mark-offline",
            "ONLINE_NODE": self.helpers / "node-mark-online",
        }
        environment = {
            "PATH": os.defpath, "LANG": "C.UTF-8",
            "GPUVET": self.node.programs / "gpuvet", "GPUVET_CONFIG": self.node.config,
            "SLURM_SINFO": self.folder / "sinfo", "SLURM_SCONTROL": self.folder / "scontrol",
        }
        done = run(
            self.program, *(f"{key}={shlex.quote(str(text))}" for key, text in variables.items()),
            env=environment, cwd=self.folder, check=False, start_new_session=True,
        )
        reason = self.reason_file.read_text().removesuffix("\n")
        assert done.returncode == bool(reason), done.stdout + done.stderr
        return reason
