"""The mutation tests find their code whatever its layout, and say so when it has gone."""
import pytest

from helpers.mutation import mutate

SOURCE = """
#define TWICE(x) \\
    (x + x)
namespace {
static const int table[] = {1, 2};
int first(int second) { return second + 1; } // second + 1
int second(int n) {
    if (first(n)) { return n /* } */
        + 1; }
    return puts("n + 1") + an + 1;
}
}
KERNEL(third) { n + 1; }
"""


@pytest.mark.parametrize("old, within, replaced", [
    ("n+1", "second", "n /* } */\n        + 1"),
    ("second + 1", "first", "second + 1"),
    ("1,2", "table", "1, 2"),
    ("x+x", "TWICE", "x + x"),
    ("{n+1;}", "third", "{ n + 1; }"),
])
def test_only_the_named_definition_changes(old, within, replaced):
    assert mutate(SOURCE, old, "X", within) == SOURCE.replace(replaced, "X", 1)


@pytest.mark.parametrize("old, within", [("n + 1", None), ("n + 1", "first"), ("1", "fourth")])
def test_code_that_is_ambiguous_or_gone_is_an_error(old, within):
    with pytest.raises(LookupError):
        mutate(SOURCE, old, "X", within)
