"""A shell script as a node's daemon.on_change, and what it has received."""

import json

from helpers.harness import wait_for


def set_hook(node, script="cat >> received"):
    hook = node.settings["daemon.on_change"] = node.folder / "a hook"
    hook.write_text(f"#!/bin/sh\ncd {node.folder}\n{script}\n")
    hook.chmod(0o755)


def received(node, count=0):
    """The changes in the file `received`, once it has `count` whole lines."""
    def lines():
        file = node.folder / "received"
        return file.read_text().split("\n")[:-1] if file.exists() else []

    wait_for(lambda: len(lines()) >= count, f"{count} changes")
    return [json.loads(line) for line in lines()]
