"""The jobs that run wholly in Rust, on threads."""

from __future__ import annotations

from . import _driver
from ._arrays import Arrays
from ._inputs import as_list
from ._job import Job
from ._options import Options, flag, whole
from ._readers import Reader, Records, separator

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from typing_extensions import Unpack

    from ._inputs import Input
    from ._options import Keywords, Path
    from ._result import Result

MAX_NGRAM = 1000


def wordcount(
    input: Input,
    output: Path | None = None,
    *,
    pattern: str | None = None,
    lowercase: bool = False,
    stopwords: Iterable[str] = (),
    ngram: int = 1,
    **options: Unpack[Keywords],
) -> Result:
    """Counts words, giving `(word, count)` in byte order. Memory grows with the distinct words, then spills.

    Words end at space, tab, LF, CR and FF; with `pattern`, a Rust regex, they are its matches in each line.
    Then come `lowercase`, `stopwords`, and `ngram` neighbours within a line, joined by a space.

    >>> rmr.wordcount(rmr.records(["The cat, the hat"]), pattern=r"\\w+", lowercase=True).to_dict()
    {'cat': 1, 'hat': 1, 'the': 2}
    """
    if isinstance(stopwords, str | bytes):
        raise TypeError(
            f"stopwords must be a collection of words, such as {stopwords.split()[:3]!r}, not one string"
        )
    if not isinstance(pattern, str | None):
        raise TypeError(f"pattern must be a str, such as r'\\w+', not {type(pattern).__name__}")
    words = [word.encode() if isinstance(word, str) else word for word in stopwords]
    spec = {"pattern": pattern, "lowercase": flag("lowercase", lowercase), "stopwords": words}
    spec["ngram"] = whole("ngram", ngram, 1, MAX_NGRAM)
    return run_on_lines(wordcount, {"kind": "wordcount", **spec}, input, output, options)


def sort(
    input: Input,
    output: Path | None = None,
    *,
    rank: bool = True,
    reverse: bool = False,
    unique: bool = False,
    **options: Unpack[Keywords],
) -> Result:
    """Sorts one number a line by exact value, giving `(rank, number)`, or bare numbers without `rank`.

    64-bit integers are fastest. Decimals and larger integers print as typed, and iterate as `Decimal` and `int`.

    >>> list(rmr.sort(rmr.records(["33", "+007", "-1.50"])))
    [(1, Decimal('-1.50')), (2, 7), (3, 33)]
    """
    spec = {"rank": flag("rank", rank), "reverse": flag("reverse", reverse), "unique": flag("unique", unique)}
    return run_on_lines(sort, {"kind": "sort", **spec}, input, output, options)


def sort_lines(
    input: Input,
    output: Path | None = None,
    *,
    field: int | None = None,
    sep: str | None = None,
    numeric: bool = False,
    reverse: bool = False,
    unique: bool = False,
    **options: Unpack[Keywords],
) -> Result:
    """Sorts lines in byte order, stably.

    `field`, from 1, sorts by one field, split on `sep` or on runs of blanks. `numeric` reads it as `sort`
    does. `unique` keeps each key's first line.

    >>> list(rmr.sort_lines(rmr.records(["a,10", "b,9"]), field=2, sep=",", numeric=True))
    ['b,9', 'a,10']
    """
    if sep is not None and field is None:
        raise ValueError("sep has no effect without field; pass field=1 to sort by the first field")
    spec = {
        "kind": "sort_lines",
        "field": None if field is None else whole("field", field, 1),
        "sep": None if sep is None else separator(sep),
        "numeric": flag("numeric", numeric),
        "reverse": flag("reverse", reverse),
        "unique": flag("unique", unique),
    }
    return run_on_lines(sort_lines, spec, input, output, options)


def distinct(input: Input, output: Path | None = None, **options: Unpack[Keywords]) -> Result:
    """Merges files and drops repeated lines, in byte order.

    >>> list(rmr.distinct(rmr.records(["b", "a", "b"])))
    ['a', 'b']
    """
    spec = {
        "kind": "sort_lines",
        "field": None,
        "sep": None,
        "numeric": False,
        "reverse": False,
        "unique": True,
    }
    return run_on_lines(distinct, spec, input, output, options)


def run_on_lines(function: Any, spec: dict[str, Any], input: Any, output: Any, keywords: Any) -> Result:
    options = Options(function, keywords)
    inputs = [_as_lines(one, function.__name__, keywords) for one in as_list(input)]
    return _driver.run(
        Job(function.__name__, {**spec, "raw": options.encoding is None}), inputs, output, options
    )


def _as_lines(one: Any, job: str, keywords: dict[str, Any]) -> Any:
    """Records that are not lines are stored first; the engine then reads their text form."""
    from ._functions import map

    if not isinstance(one, Records | Arrays | Reader) or (
        isinstance(one, Reader) and one.spec["format"] == "lines"
    ):
        return one
    kept = {
        name: value
        for name, value in keywords.items()
        if name not in ("partitions", "output_format", "output_compression")
    }
    if not isinstance(one, Reader):
        return map(one, mapper=_listed, **{**kept, "workers": 0} if kept.get("cluster") is None else kept)
    if one.spec["format"] not in ("pairs", "jsonl"):
        raise TypeError(
            f"{job} reads lines, not the records of rmr.{one.spec['format']}; pass the path itself, or pick the "
            f'text out first: rmr.{job}(rmr.map(reader, mapper=lambda row: row["text"]))'
        )
    return map(one, mapper=_listed, **kept)


def _listed(record: Any) -> list[Any]:
    """Text is cut into its lines, so whole texts and lines that kept their endings can be passed as they are."""
    if isinstance(record, dict | list):
        raise TypeError("this job reads lines, not dicts or lists; pick the text out with rmr.map first")
    if isinstance(record, str):
        return record.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")
    return record.splitlines() or [b""] if isinstance(record, bytes) else [record]
