"""The built-in jobs as lazy Polars queries."""

from pathlib import Path
from types import ModuleType
from typing import Any

from ..jobs import Builtin
from ..task import Run, Task

LazyFrame = Any


def _csv(pl: ModuleType, folder: Path, schema: dict[str, Any], separator: str = "\x01") -> LazyFrame:
    files = folder / "**/*.*"
    return pl.scan_csv(files, has_header=False, separator=separator, quote_char=None, schema=schema)


def _wordcount(pl: ModuleType, job: Builtin, task: Task) -> LazyFrame:
    option, key = job.options.get, pl.col("key")
    line = key.str.to_lowercase() if option("lowercase") else key
    if pattern := option("pattern"):
        words = line.str.extract_all(pattern)
    else:
        for blank in "\t\f":
            line = line.str.replace_all(blank, " ", literal=True)
        words = line.str.split(" ")
    rows = _csv(pl, task.input, {"key": pl.String}).select(words)
    n = option("ngram", 1)
    keys = (rows.with_row_index("line") if n > 1 else rows).explode("key").filter(key != "")
    if stopwords := option("stopwords"):
        keys = keys.filter(~key.is_in(list(stopwords)))
    if n > 1:
        gram = pl.concat_str([key.shift(-i) for i in range(n)], separator=" ")
        keys = keys.select(gram, whole=pl.col("line") == pl.col("line").shift(1 - n)).filter("whole")
    return keys.group_by("key").len("value").sort("key")


def _ordered(job: Builtin, rows: LazyFrame) -> LazyFrame:
    unique = job.name == "distinct" or job.options.get("unique")
    reverse = job.options.get("reverse", False)
    return (rows.unique() if unique else rows).sort("value", descending=reverse, nulls_last=reverse)


def _sort(pl: ModuleType, job: Builtin, task: Task) -> LazyFrame:
    numbers = _csv(pl, task.input, {"value": pl.Int64 if job.decimals == 0 else pl.Float64})
    return _ordered(job, numbers).with_row_index("key", offset=1)


def _sort_lines(pl: ModuleType, job: Builtin, task: Task) -> LazyFrame:
    option, lines = job.options.get, _csv(pl, task.input, {"value": pl.String})
    if not (field := option("field")):
        return _ordered(job, lines)
    key = pl.col("value").str.split(option("sep", " ")).list.get(field - 1)
    return lines.sort(key.cast(pl.Int64) if option("numeric") else key, maintain_order=True)


def _sort_by(pl: ModuleType, job: Builtin, task: Task) -> LazyFrame:
    return pl.scan_parquet(task.input / "*").sort(job.options["key"], maintain_order=True)


def _join(pl: ModuleType, job: Builtin, task: Task) -> LazyFrame:
    left, right = (_csv(pl, folder, {"key": pl.String, "value": pl.String}, "\t") for folder in task.inputs)
    return left.join(right, on="key").sort("key")


QUERIES = {
    "wordcount": _wordcount,
    "sort": _sort,
    "sort_lines": _sort_lines,
    "distinct": _sort_lines,
    "sort_by": _sort_by,
    "join": _join,
}


def _sink(frame: LazyFrame, job: Builtin, path: Path) -> None:
    match job.options.get("output_format"):
        case "jsonl":
            frame.sink_ndjson(path)
        case "parquet":
            frame.sink_parquet(path)
        case _:
            frame.sink_csv(
                path,
                separator="\t",
                include_header=False,
                quote_style="never",
                float_precision=job.decimals or None,
                compression=job.options.get("output_compression", "uncompressed"),
            )


def builtin(job: Builtin, task: Task) -> Run:
    import polars

    return lambda: _sink(QUERIES[job.name](polars, job, task), job, task.part(job.suffix))
