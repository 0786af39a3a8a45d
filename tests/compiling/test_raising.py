"""The failures that dirty data brings are caught in compiled code, with no help from CPython."""

import pytest

from .support import agree, from_source
from .tables import HANDLERS, NAMES, rows

TABLE = r"""
    int(text)
    int(nothing)
    float(text)
    text.split(",")[3]
    text.index("?")
    {"a": 1}[text]
    1 / (len(text) - 3)
    1.5 % (len(text) - 3)
    text + 1
    nothing + 1
    nothing < 1
    nothing["a"]
    nothing.lower()
    len(nothing)
    text.get("a")
    re.match(r"\d", text).group()
    re.match(r"n", text).group(2)
    (text + "é").encode("ascii")
    (text.encode() + b"\xff").decode()
    json.loads(text)
    Decimal(text)
    statistics.mean(text.split()[1:])
    statistics.median(text.split()[1:])
    max(text.split()[1:])
    next(iter(text[3:]))
    math.log(len(text) - 3)
    math.sqrt(-len(text))
    date(2023, 2, 26 + len(text))
    datetime.strptime(text, "%Y-%m-%d")
    datetime.strptime("2023-02-29" + text[3:], "%Y-%m-%d")
    datetime.fromisoformat(text)
"""


@pytest.mark.parametrize("row", rows(TABLE))
def test_is_raised_in_compiled_code(row):
    function = from_source(f"def function(text, nothing):\n    try:\n        {row}\n{HANDLERS}", **NAMES)
    assert function("n/a", None).startswith("raised")
    agree(function, [("n/a", None)])
