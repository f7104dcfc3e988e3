"""Each folder includes only what docs/architecture.md says that it may."""

import re

from harness import ROOT


def test_includes_follow_the_table():
    table = re.findall(r"^\| `(\w+)/` \|[^|]*\|([^|]*)\|$",
                       (ROOT / "docs/architecture.md").read_text(), re.M)
    assert len(table) == 10
    strays = [
        f"{source.relative_to(ROOT)} includes {used}/"
        for folder, allowed in table
        for source in (ROOT / folder).rglob("*.[ch]*")
        for used in re.findall(r'^#include "(\w+)/', source.read_text(), re.M)
        if used != folder and f"`{used}`" not in allowed
    ]
    assert strays == []
