"""The jobs that run wholly in Rust, on threads."""

from __future__ import annotations

from rmr import _core
from rmr._api.functions import sort_request, stored
from rmr._base.errors import JobError, UnfitRecord, shown
from rmr._base.messages import Message
from rmr._base.options import Options, flag, whole, with_options
from rmr._base.tally import Tally
from rmr._execute import driver
from rmr._execute.request import Request, Staged
from rmr._host.arrays import Arrays
from rmr._inputs.listing import as_list
from rmr._inputs.readers import Reader, Records, separator

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any, TypeVar

    from typing_extensions import Unpack

    from rmr._api.functions import Key
    from rmr._api.types import Input
    from rmr._base.keywords import Keywords, Path
    from rmr._inputs.listing import One
    from rmr._results.result import Result

    Function = TypeVar("Function", bound=Callable[..., Result])

MAX_NGRAM = 1000
# By its name on the command line: each job, its summary, and the help for each of its keywords.
COMMANDS: dict[str, tuple[Callable[..., Result], str, dict[str, str]]] = {}


def _command(summary: str, **help: str) -> Callable[[Function], Function]:
    """Makes a job a command too. Its keywords become flags, according to their annotations."""

    def register(job: Function) -> Function:
        COMMANDS[job.__name__.replace("_", "-")] = job, summary, help
        return with_options(job)

    return register


@_command(
    "count words",
    pattern="words are this regex's matches, not what white space separates",
    lowercase="count words in lower case",
    stopwords="words to leave out",
    ngram="count runs of N words within a line",
)
def wordcount(
    input: Input,
    output: Path | None = None,
    *,
    pattern: str | None = None,
    lowercase: bool = False,
    stopwords: Iterable[str] = (),
    ngram: int = 1,
    **options: Unpack[Keywords],
) -> Result[tuple[str, int]]:
    """Counts words, giving `(word, count)` in byte order. Memory grows with the distinct words, then spills.

    Words end at space, tab, LF, CR and FF; with `pattern`, a Rust regex, they are its matches in each line.
    Then come `lowercase`, `stopwords`, and `ngram` neighbours within a line, joined by a space.

    Stop words lose their line endings, and also their spaces unless there is a `pattern`.

    >>> rmr.wordcount(rmr.records(["The cat, the hat"]), pattern=r"\\w+", lowercase=True).to_dict()
    {'cat': 1, 'hat': 1, 'the': 2}
    """
    if not isinstance(pattern, str | None):
        raise TypeError(f"pattern must be a str, such as r'\\w+', not {type(pattern).__name__}")
    checked = Options(wordcount, options)
    kernel = _core.Kernel(
        "word_count",
        pattern=pattern,
        lowercase=flag("lowercase", lowercase),
        stopwords=_words(stopwords, None if pattern is None else b"\r\n"),
        ngram=whole("ngram", ngram, 1, MAX_NGRAM),
        raw=checked.encoding is None,
    )
    return _run_on_lines(wordcount, kernel, input, output, options)


def _words(stopwords: Any, spaces: bytes | None) -> list[bytes]:
    usage = "stopwords must be a collection of words, such as ['a', 'the']"
    if isinstance(stopwords, str | bytes):
        raise TypeError(f"{usage}, not one string; split it first")
    words = list(stopwords) if hasattr(stopwords, "__iter__") else [stopwords]
    for word in words:
        if not isinstance(word, str | bytes):
            raise TypeError(f"{usage}; {shown(word)} is no word")
    # Words from an open file have their line ends, and perhaps its byte-order mark.
    encoded = (word.encode() if isinstance(word, str) else word for word in words)
    return sorted(word.removeprefix(b"\xef\xbb\xbf").strip(spaces) for word in encoded)


@_command(
    "sort and rank one number a line",
    rank="put each number's rank before it (the default)",
    reverse="largest first",
    unique="drop repeated numbers",
)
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

    Integers print plainly. Decimals print as typed, and iterate as `Decimal`.

    The fastest are 64-bit integers, decimals of up to 18 digits with a fixed number of places, and floats as
    Python prints them, if all numbers are of one such kind.

    >>> list(rmr.sort(rmr.records(["33", "+007", "-1.50"])))
    [(1, Decimal('-1.50')), (2, 7), (3, 33)]
    """
    kernel = _core.Kernel(
        "sort_numbers",
        rank=flag("rank", rank),
        reverse=flag("reverse", reverse),
        unique=flag("unique", unique),
    )
    return _run_on_lines(sort, kernel, input, output, options)


@_command(
    "sort lines",
    field="sort by this field, from 1",
    sep="what separates fields (default: blanks)",
    numeric="compare as numbers",
    reverse="largest first",
    unique="keep each key's first line",
)
def sort_lines(
    input: Input,
    output: Path | None = None,
    *,
    field: int | None = None,
    sep: str | bytes | None = None,
    numeric: bool = False,
    reverse: bool = False,
    unique: bool = False,
    **options: Unpack[Keywords],
) -> Result[str]:
    """Sorts lines in byte order, stably.

    `field`, from 1, sorts by one field, split on `sep` or on runs of blanks. `numeric` reads it as `sort`
    does. `unique` keeps each key's first line.

    If `field` is empty in every line, and the lines hold another common separator, the job fails.

    >>> list(rmr.sort_lines(rmr.records(["a,10", "b,9"]), field=2, sep=",", numeric=True))
    ['b,9', 'a,10']
    """
    if sep is not None and field is None:
        raise ValueError(
            Message("`sep` has no effect without `field`; pass `field=1` to sort by the first field")
        )
    kernel = _core.Kernel(
        "sort_lines",
        field=None if field is None else whole("field", field, 1),
        separator=None if sep is None else separator(sep),
        numeric=flag("numeric", numeric),
        reverse=flag("reverse", reverse),
        unique=flag("unique", unique),
        raw=Options(sort_lines, options).encoding is None,
    )

    def check_field(tally: Tally) -> None:
        others = sorted(other for kind, other in tally.seen if kind == "separator")
        if others and tally.counters["map_output_records"] > 1 and ("field", "") not in tally.seen:
            cause = (
                "no line has anything in field {}, so none would be sorted; check `field=`, or pass `sep={}`"
            )
            raise JobError(Message(cause, field, repr(others[0])))

    return _run_on_lines(sort_lines, kernel, input, output, options, check=check_field)


@_command("merge files and drop repeated lines")
def distinct(
    input: Input, output: Path | None = None, *, key: Key | None = None, **options: Unpack[Keywords]
) -> Result:
    """Keeps the first of equal records, in key order. Lines are in byte order.

    With `key`, a function or columns, it keeps each key's first record.

    >>> list(rmr.distinct(rmr.records(["b", "a", "b"])))
    ['a', 'b']
    """
    checked, inputs = Options(distinct, options), as_list(input)
    if key is not None or not all(isinstance(one, Reader) and one.name == "lines" for one in inputs):
        return driver.run(sort_request("distinct", inputs, key, [False], unique=True), output, checked)
    raw = checked.encoding is None
    kernel = _core.Kernel(
        "sort_lines", field=None, separator=None, numeric=False, reverse=False, unique=True, raw=raw
    )
    return _run_on_lines(distinct, kernel, inputs, output, options)


def _run_on_lines(
    function: Any, kernel: _core.Kernel, input: Any, output: Any, keywords: Any, **more: Any
) -> Result:
    options, skipped = Options(function, keywords), Tally()
    inputs = [as_lines(one, function, keywords, skipped) for one in as_list(input)]
    return driver.run(Request(function.__name__, kernel, inputs, earlier=skipped, **more), output, options)


def as_lines(
    one: One, function: Any, keywords: dict[str, Any], skipped: Tally, output: Callable[[], str] | None = None
) -> One | Staged:
    """Records that are not lines are stored first; the engine then reads their text form. With `output`, any
    are, there.
    """
    format = one.name if isinstance(one, Reader) else None
    if not output and (format == "lines" or not isinstance(one, Records | Arrays | Reader)):
        return one
    if format not in (None, "lines", "pairs", "jsonl", "text"):
        job, column = function.__name__, "1" if format == "files" else '"text"'
        raise TypeError(
            f"{job} reads lines, not the records of rmr.{format}; pass the path itself, or pick the "
            f"text out first: rmr.{job}(rmr.map(reader, mapper=lambda row: row[{column}]))"
        )
    return Staged(one, lambda: stored(one, _listed, function, keywords, skipped, output and output()))


def _listed(record: Any) -> list[Any]:
    """Cuts text into lines, so that whole texts, and lines that kept their endings, can be passed."""
    if isinstance(record, dict | list):
        raise UnfitRecord("this job reads lines, not dicts or lists; pick the text out with rmr.map first")
    if isinstance(record, str):
        return record.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")
    return record.splitlines() or [b""] if isinstance(record, bytes) else [record]
