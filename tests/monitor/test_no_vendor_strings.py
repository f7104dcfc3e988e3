"""What differs between vendors reaches the monitor as data from an inspector."""

import re

from helpers import mutation
from helpers.harness import ROOT

VENDOR_WORDS = re.compile(r"gfx|sm_\d|xid|nvlink|xgmi|nvidia|\bamd|hive reset", re.I)


def test_no_string_in_the_monitor_is_a_vendors():
    strings = [(path.name, token[0]) for path in ROOT.glob("monitor/**/*.[ch]")
               for token in mutation.tokens(path.read_text()) if token[0].startswith('"')]
    assert strings
    assert [(name, text) for name, text in strings if VENDOR_WORDS.search(text)] == []
