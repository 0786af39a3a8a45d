"""Conversions, groups, sorts and joins of tables with timestamps and decimals. Every row writes Parquet."""

from dataclasses import replace
from decimal import Decimal
from functools import partial

from .. import compare
from ..datasets.tables import MEASUREMENTS
from ..engines import tables
from ..jobs import TableJob
from ..row import Row
from ..targets import Overall, Target, faster, within
from .memory import BUDGET

ORDERS = ["shop-parquet"]
SORT = ORDERS, TableJob(sort_by=("placed", "id"))
JOIN = [*ORDERS, "shop-customers"], TableJob(join_on="customer")
BY_ITEM = TableJob(
    group_by=("country", "item"),
    aggregates=(("quantity", "sum"), ("price", "max"), ("customer", "count_distinct")),
)
BY_CUSTOMER = TableJob(
    group_by=("customer",), aggregates=(("price", "sum"), ("day", "min"), ("quantity", "median"))
)
TOTALS = ("price", "sum"), ("quantity", "mean"), ("placed", "max")
EXTREMES = tuple((column, name) for column in MEASUREMENTS for name in ("sum", "max"))
OVERALL = (Overall("the faster peer", ("duckdb", "polars"), mean=1.5, worst=1),)


def _row(name: str, inputs: list[str], job: TableJob, *targets: Target) -> Row:
    peers = {"duckdb": partial(tables.with_duckdb, job), "polars": partial(tables.with_polars, job)}
    comparison = compare.FOLDERS if job.partition_by else compare.RECORDS
    return Row(name, inputs, partial(tables.with_rmr, job), peers, targets, comparison=comparison)


def _main(name: str, inputs: list[str], job: TableJob) -> Row:
    return replace(_row(name, inputs, job, faster(1)), overall=OVERALL)


def _beside_integers(name: str, job: TableJob) -> Row:
    row = _row(name, [*ORDERS, "shop-integers"], job, within(1.3, "seconds", "rmr-integers"))
    references = {"rmr-integers": partial(tables.on_second_input, row.rmr)}
    return replace(row, references=references, comparison=compare.AS_INTEGERS)


def _bounded(name: str, inputs: list[str], job: TableJob) -> Row:
    row = _row(name, inputs, job, within(2, "seconds", "rmr-in-memory"))
    bounded = partial(row.rmr, memory=f"{BUDGET}MB")
    return replace(row, rmr=bounded, peers={}, references={"rmr-in-memory": row.rmr})


ROWS = [
    _main("csv-to-parquet", ["shop-csv"], TableJob(csv_price=Decimal)),
    _main("partition", ORDERS, TableJob(partition_by="country")),
    _main("group-csv", ["shop-csv"], BY_ITEM._replace(csv_price=float)),
    _main("group-parquet", ORDERS, BY_CUSTOMER),
    _main("sort", *SORT),
    _main("join", *JOIN),
    _row("csv-to-parquet-floats", ["shop-csv"], TableJob(csv_price=float), faster(1)),
    _row("partition-by-day", ORDERS, TableJob(partition_by="day")),
    _row("group-few", ORDERS, TableJob(group_by=("country",), aggregates=TOTALS)),
    _row("group-distinct", ORDERS, TableJob(group_by=("id",), aggregates=TOTALS)),
    _row("group-wide", ["readings"], TableJob(group_by=("station",), aggregates=EXTREMES)),
    _row("group-jsonl", ["shop-jsonl"], BY_ITEM._replace(is_jsonl=True)),
    _row("copy", ORDERS, TableJob()),
    _beside_integers("sort-date-decimal", TableJob(sort_by=("day", "price"))),
    _bounded(f"sort-{BUDGET}MB", *SORT),
    _bounded(f"join-{BUDGET}MB", *JOIN),
]
