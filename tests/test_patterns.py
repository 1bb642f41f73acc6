"""Regular expressions must match alike on every supported Python.

Before 3.11.5, and so on Debian 12, `(?:...)*+` keeps what its last, failed round had consumed. An envelope's
address then came out empty. `(?>...)*+` means the same, and is right everywhere.
"""

import pkgutil
import re
from importlib import import_module
from re import _constants, _parser

import pytest

import spamd

ONE_CHARACTER = (_constants.LITERAL, _constants.NOT_LITERAL, _constants.IN, _constants.ANY)


def is_fragile(node):
    if isinstance(node, tuple) and node and node[0] is _constants.POSSESSIVE_REPEAT:
        repeated = node[1][2]
        if len(repeated) > 1 or repeated[0][0] not in (*ONE_CHARACTER, _constants.ATOMIC_GROUP):
            return True
    return isinstance(node, tuple | list | _parser.SubPattern) and any(map(is_fragile, node))


@pytest.mark.parametrize(
    ("pattern", "fragile"), [("(?:ab?c)*+", True), ("x|((?>(?:a|bc)++))", True), ("(?>ab?c)*+[ab]++", False)]
)
def test_the_check_knows_one(pattern, fragile):
    assert is_fragile(_parser.parse(pattern)) == fragile


def test_each_group_that_repeats_possessively_is_atomic():
    names = [module.name for module in pkgutil.walk_packages(spamd.__path__, "spamd.")]
    names.remove("spamd.servers.libmilter")  # cannot be imported without its extra
    values = [value for name in names for value in vars(import_module(name)).values()]
    patterns = [value for value in values if isinstance(value, re.Pattern)]
    assert len(patterns) > 50
    assert [each.pattern for each in patterns if is_fragile(_parser.parse(each.pattern, each.flags))] == []
