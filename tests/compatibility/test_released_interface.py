"""A program written against a release keeps working."""

from helpers.harness import ROOT
from helpers.interface import build_interface

# Two releases called themselves 0.1.0, so their commits tell them apart.
# The numbers are the fewest lines of each record.
RELEASES = {"0.1.0-f62ea1a": 1000, "0.1.0-e857cc6": 2000, "0.2.0": 2000}


def test_all_that_a_release_offered_is_still_offered():
    records = {path.name.removeprefix("interface-"): set(path.read_text().splitlines())
               for path in (ROOT / "tests/samples").glob("interface-*")}
    assert all(len(records[release]) > lines for release, lines in RELEASES.items())
    offered = build_interface()
    assert [f"{release}: {line}"
            for release, promised in records.items() for line in sorted(promised - offered)] == []
