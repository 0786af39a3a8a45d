"""Compares compiled functions with a plain loop. Needs only rmr and the standard library."""

import dataclasses
import datetime
import inspect
import itertools
import linecache
import pickle
import textwrap
import warnings
from collections import deque

import rmr

RAISED = "raised"
_serials = itertools.count()

# fmt: off
INTS = [
    0, 1, -1, 2, -2, 3, 7, -7, 10, 63, 64, 255, 256, -1000, 2**31 - 1, -(2**31), 2**32,
    2**53 - 1, 2**53, 2**53 + 1, -(2**53) - 1, 2**62, 2**63 - 1, -(2**63) + 1, -(2**63),
]
BIG_INTS = [2**63, -(2**63) - 1, 2**64 - 1, 2**64, 10**30, -(10**400)]
FLOATS = [
    0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, 2.5, -2.5, 0.1, 0.1 + 0.2, 1 / 3, 2.675, 123456.789, 1e-4, 1e-5,
    1e15, 1e16, 1e22, 1e23, 2.0**53, 2.0**53 + 2, 2.0**63, -(2.0**63), 5e-324, 1.7976931348623157e308,
    float("inf"), float("-inf"), float("nan"),
]
ASCII_TEXTS = [
    "", "a", "A", "abc", "aaa", "Hello, World!", "it's o'clock", 'say "hi"', "a,b,,c,", "a\\b", "x_1",
    "%s {}", "a\x00b", "\x7f", "ab" * 40,
]
UNICODE_TEXTS = [
    "é", "e\u0301", "café au lait", "Straße", "İstanbul", "ı", "ΟΔΟΣ", "ǅ", "ﬁn", "\u212a", "日本語", "a😀b",
    "\uffff", "\U00010400",
]
SPACED_TEXTS = [
    " ", "  a  b ", "\ta\tb\n", "a\r\nb\rc\n", "a\x0bb\x0c", "\x1ca\x1db\x1ec\x1f", "\x85a\x85b",
    "\xa0a\xa0b", "a\u2003b\u3000", "a\u2028b\u2029", "\u200ba", "\ufeffa",
]
NUMERALS = [
    "0", "-0", "+7", "007", "-12", " 42\n", "1_000", "1__0", "_1", "1.", ".5", "-1.50", "1e3", "1E-400",
    "1e999", "0x1f", "nan", "-Infinity", "-", "1,000", "- 1", "١٢", "１２", "²", "½", "9007199254740993",
    "9223372036854775807", "9223372036854775808", "-9223372036854775808",
]
TEXTS = ASCII_TEXTS + UNICODE_TEXTS + SPACED_TEXTS + NUMERALS
SURROGATES = ["\ud800", "a\udcffb"]
BYTES = [
    b"", b"a", b" a b\n", b"12", b"\x00", b"'\"\\", b"\x1c\x85\xa0", b"caf\xc3\xa9", b"\xff\xfe",
    b"\xed\xa0\x80",
]
SINGLETONS = [None, True, False]
CONTAINERS = [
    (), [], {}, set(), (1,), [None], [3, 1, 2], (1, "a"), [1, 1.0, True], [0.0, -0.0], [float("nan"), 1.0],
    ["b", "a", "é"], [[1, 2], [], [3]], ((1, 2), (1, (3,))), [("a", 1), ("b", 2), ("a", 3)], {"b": 1, "a": 2},
    {1: "x", None: [], (1, 2): {}}, {"a": {"b": [1, {"c": None}]}}, {1, 2, 3}, frozenset({"a"}),
]
# fmt: on
NUMBERS = [*INTS, *FLOATS, True, False]
VALUES = INTS + BIG_INTS + FLOATS + TEXTS + BYTES + SINGLETONS + CONTAINERS


def define(source, **names):
    """Runs `source` as a notebook runs a cell, so the compiler can find its text. Returns its globals."""
    code, namespace = _register(source, "exec"), {"__name__": "__main__", **names}
    exec(code, namespace)
    return namespace


def from_source(source, **names):
    """The value of a lambda's text, or the last function that `source` defines. `names` are its globals.

    pytest rewrites `assert` in test modules, so a function that asserts must be made this way.
    """
    if source.lstrip().startswith("lambda"):
        return eval(_register(source.strip(), "eval"), {"__name__": "__main__", **names})
    made = [one for name, one in define(source, **names).items() if name not in names]
    return [one for one in made if inspect.isfunction(one) and one.__module__ == "__main__"][-1]


def _register(source, mode):
    text, name = textwrap.dedent(source).strip("\n") + "\n", f"<generated-{next(_serials)}>"
    # With no modification time, `linecache.checkcache` leaves the entry alone.
    linecache.cache[name] = (len(text), None, [line + "\n" for line in text.split("\n")[:-1]], name)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SyntaxWarning)
        return compile(text, name, mode, dont_inherit=True)


def exact(value):
    """A snapshot that equals another only if types, signs, exponents, offsets and orders are all the same."""
    kind = type(value).__qualname__
    if isinstance(value, dict):
        return kind, [(exact(key), exact(item)) for key, item in value.items()]
    if isinstance(value, list | tuple | deque):
        return kind, [exact(item) for item in value]
    if isinstance(value, set | frozenset):
        return kind, sorted((exact(item) for item in value), key=repr)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return kind, [exact(getattr(value, field.name)) for field in dataclasses.fields(value)]
    if isinstance(value, datetime.datetime | datetime.time):
        return kind, value.isoformat(), value.fold, value.tzname()
    # `repr` refuses very long integers.
    return kind, hex(value) if type(value) is int else repr(value)


def fresh(value):
    """A copy that a function may change. As in a job's input, no NaN in it is identical to another."""
    return pickle.loads(pickle.dumps(value))


def map_compiled(mapper, records):
    """The result of a job that must compile, and that skips the records that raise."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return rmr.map(
            rmr.records(records), mapper=mapper, compile="require", max_bad_records=None, workers=1
        )


def _takes_several(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return False
    needed = [one for one in parameters if one.default is one.empty and one.kind <= one.POSITIONAL_OR_KEYWORD]
    return len(needed) > 1 or any(one.kind is one.VAR_POSITIONAL for one in parameters)


def _outcome(function, arguments):
    try:
        value = function(*map(fresh, arguments))
    except Exception:
        return RAISED
    return exact(value)


def agree(function, inputs, *, least=1.0):
    """Asserts that `function` gives the same in a job as in a plain loop, and raises on the same inputs.

    If it needs several arguments, each input is a tuple of them. Compiled code must finish the share `least`
    of the inputs that do not raise.
    """
    __tracebackhide__ = True
    several = _takes_several(function)
    cases = [(index, tuple(one) if several else (one,)) for index, one in enumerate(inputs)]
    expected = [_outcome(function, arguments) for _, arguments in cases]
    result = map_compiled(lambda case: [(case[0], function(*case[1]))], cases)
    pairs = list(result)
    found = {index: exact(value) for index, value in pairs}
    assert len(found) == len(pairs), "an input gave two results"
    wrong = [
        f"{arguments!r}: CPython {expected[index]}, rmr {found.get(index, RAISED)}"
        for index, arguments in cases
        if found.get(index, RAISED) != expected[index]
    ]
    assert not wrong, f"{len(wrong)} of {len(cases)} inputs differ:\n" + "\n".join(wrong[:10])
    assert found or not least, "every input raised, so nothing was compared"
    compiled = result.counters["compiled_map_records"]
    assert compiled >= least * len(found), f"{compiled} of {len(found)} compiled:\n{result.explain()}"
