"""rmr, DuckDB and Polars on the shop's tables. Each is told the columns' types, and writes Snappy Parquet."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

from ..jobs import TableJob
from ..task import Run, Setup, Task
from .with_duckdb import connect, quote

SQL_TYPES = {int: "BIGINT", datetime: "TIMESTAMP", str: "VARCHAR", Decimal: "DECIMAL(9, 2)", float: "DOUBLE"}
SQL_AGGREGATES = {"count_distinct": "count(DISTINCT {})", "mean": "avg({})"}
POLARS_AGGREGATES = {"count_distinct": "n_unique"}


def _csv_types(job: TableJob) -> dict[str, type]:
    if not job.csv_price:
        return {}
    strings = dict.fromkeys(("customer", "country", "item"), str)
    return {"id": int, "placed": datetime, **strings, "quantity": int, "price": job.csv_price, "note": str}


def _full_order(job: TableJob) -> Sequence[str]:
    """rmr keeps ties in input order, which is that of the ids."""
    if job.group_by:
        return job.group_by
    key = [job.join_on] if job.join_on else job.sort_by
    return [*dict.fromkeys([*key, "id"])] if key else []


def with_rmr(job: TableJob, task: Task, **options: object) -> Run:
    import rmr

    types = _csv_types(job)
    orders = rmr.jsonl(task.input) if job.is_jsonl else rmr.parquet(task.input)
    orders = rmr.csv(task.input, types=types) if types else orders
    options |= {"output": task.output, "output_format": "parquet"}
    if job.partition_by:
        options["partition_by"] = job.partition_by
    if job.group_by:
        aggregates = {"rows": "count"} | {"_".join(pair): pair for pair in job.aggregates}
        return lambda: rmr.group_by(orders, key=list(job.group_by), aggregates=aggregates, **options)
    if job.join_on:
        return lambda: rmr.join(orders, rmr.parquet(task.inputs[1]), on=job.join_on, merge=True, **options)
    if job.sort_by:
        return lambda: rmr.sort_by(orders, key=list(job.sort_by), **options)
    return lambda: rmr.map(orders, **options)


def on_second_input(setup: Setup, task: Task) -> Run:
    return setup(task._replace(inputs=task.inputs[1:]))


def with_duckdb(job: TableJob, task: Task) -> Run:
    database, files = connect(task), [quote(folder / "*") for folder in task.inputs]
    types = {name: SQL_TYPES[kind] for name, kind in _csv_types(job).items()}
    layout = f"columns={types}, header=true, auto_detect=false, quote='\"', escape='\"'"
    query = f"FROM read_csv({files[0]}, {layout})" if types else f"FROM read_parquet({files[0]})"
    if job.is_jsonl:
        query = f"FROM read_ndjson({files[0]})"
    if job.group_by:
        selected = [*job.group_by, 'count(*) AS "rows"']
        selected += [
            f"{SQL_AGGREGATES.get(name, name + '({})').format(column)} AS {column}_{name}"
            for column, name in job.aggregates
        ]
        query = f"SELECT {', '.join(selected)} {query} GROUP BY ALL"
    if job.join_on:
        query += f" JOIN read_parquet({files[1]}) customers USING ({job.join_on})"
    if order := _full_order(job):
        query += f" ORDER BY {', '.join(order)}"
    target = (
        f"{quote(task.output)} (PARTITION_BY {job.partition_by},"
        if job.partition_by
        else f"{quote(task.part())} ("
    )
    return lambda: database.execute(f"COPY ({query}) TO {target} FORMAT parquet)")


def with_polars(job: TableJob, task: Task) -> Run:
    import polars as pl

    own = {
        int: pl.Int64,
        datetime: pl.Datetime("us"),
        str: pl.String,
        Decimal: pl.Decimal(9, 2),
        float: pl.Float64,
    }
    schema = {name: own[kind] for name, kind in _csv_types(job).items()}

    def run() -> None:
        files = task.input / "*"
        scan = pl.scan_ndjson if job.is_jsonl else pl.scan_parquet
        rows = pl.scan_csv(files, schema=schema) if schema else scan(files)
        if job.partition_by:
            return rows.collect().write_parquet(
                task.output, partition_by=job.partition_by, compression="snappy"
            )
        if job.group_by:
            aggregates = {
                f"{column}_{name}": getattr(pl.col(column), POLARS_AGGREGATES.get(name, name))()
                for column, name in job.aggregates
            }
            rows = rows.group_by(job.group_by).agg(rows=pl.len(), **aggregates)
        if job.join_on:
            rows = rows.join(pl.scan_parquet(task.inputs[1] / "*"), on=job.join_on)
        if order := _full_order(job):
            rows = rows.sort(order)
        return rows.sink_parquet(task.part(), compression="snappy")

    return run
