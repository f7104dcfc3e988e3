"""Each folder includes only what docs/architecture.md says that it may."""

import graphlib
import re

from helpers.harness import ROOT


def test_includes_follow_the_table():
    tree = (ROOT / "docs/architecture.md").read_text().partition("| In `monitor/`")[0]
    table = re.findall(r"^\| `(\w+)/` \|[^|]*\|([^|]*)\|$", tree, re.M)
    assert len(table) == 15
    strays = [
        f"{source.relative_to(ROOT)} includes {used}/"
        for folder, allowed in table
        for source in (ROOT / folder).rglob("*.[ch]*")
        for used in re.findall(r'^#include "(\w+)/', source.read_text(), re.M)
        if used != folder and f"`{used}`" not in allowed
    ]
    assert strays == []


def test_no_modules_include_one_another():
    uses = {}
    folders = "burn cli cluster common daemon history http library monitor probes worker"
    for folder in folders.split():
        for source in (ROOT / folder).rglob("*.[ch]"):
            module = str(source.relative_to(ROOT).with_suffix(""))
            used = set(re.findall(r'^#include "(.*)\.h"', source.read_text(), re.M))
            uses.setdefault(module, set()).update(used - {module})
    assert len(uses) > 50
    graphlib.TopologicalSorter(uses).prepare()
