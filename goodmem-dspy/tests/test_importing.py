"""Importing the package leaves the garbage collector as the program set it."""

import pytest

from testkit import python


@pytest.mark.parametrize(
    ("before", "expected"),
    [("pass", "True False"), ("gc.disable()", "False False"), ("gc.freeze()", "True True")],
)
def test_the_collector_is_left_as_it_was(before, expected):
    code = f"""
import gc
held = [[]]
{before}
import goodmem_dspy
print(gc.isenabled(), not any(item is held for item in gc.get_objects()))
"""
    assert python(code).strip() == expected
