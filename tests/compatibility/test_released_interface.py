"""A program written against a release keeps working."""

from helpers.harness import ROOT
from helpers.interface import offered


def test_all_that_a_release_offered_is_still_offered(node):
    promised = {line for record in (ROOT / "tests/samples").glob("interface-*")
                for line in record.read_text().splitlines()}
    assert len(promised) > 500
    assert sorted(promised - offered(node)) == []
