"""A shop's orders and customers, with the column types that real tables have."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .recipe import BATCH, SEED, Order, zipf

ORDERS, CUSTOMERS = 3_000_000, 250_000
COUNTRIES = np.array(["Canada", "India", "Kenya", "Norway", "Peru", "Türkiye", "Japan", "São Tomé"])
NOTES = np.array(["", "urgent", '"fragile, keep upright"', '"ask for ""Sam"""'])
NOTE_SHARES = (0.6, 0.2, 0.15, 0.05)
TWO_YEARS = 2 * 365 * 86_400
READINGS, MEASUREMENTS = 500_000, [f"m{number}" for number in range(60)]
GROUP_ROWS = 1 << 17


def _order_lines(order: Order) -> Iterator[str]:
    rng, total = np.random.default_rng(SEED), order.count(ORDERS)
    for start in range(0, total, BATCH):
        n = min(BATCH, total - start)
        columns = (
            np.arange(start, start + n),
            (np.datetime64("2023-01-01T00:00:00") + rng.integers(0, TWO_YEARS, n)).astype(str),
            # A few orders are from people whom the table of customers lacks.
            zipf(rng, order.count(CUSTOMERS * 6 // 5), n),
            COUNTRIES[zipf(rng, len(COUNTRIES), n)],
            zipf(rng, 5000, n),
            rng.integers(1, 10, n),
            rng.integers(4, 4000, n) / 4,
            rng.choice(NOTES, n, p=NOTE_SHARES),
        )
        yield from map("{},{},c{},{},sku-{},{},{:.2f},{}\n".format, *(each.tolist() for each in columns))


def _write(table: Any, order: Order) -> None:
    from pyarrow import parquet

    parquet.write_table(table, order.folder / "data.parquet", row_group_size=GROUP_ROWS)


def orders_csv(order: Order) -> None:
    with (order.folder / "data.csv").open("w", encoding="utf-8") as file:
        file.write("id,placed,customer,country,item,quantity,price,note\n")
        file.writelines(_order_lines(order))


def orders_parquet(order: Order) -> None:
    """The same orders, with the day of each as a further column."""
    import pyarrow.csv

    types = {"placed": pyarrow.timestamp("us"), "price": pyarrow.decimal128(9, 2)}
    cells = pyarrow.csv.ConvertOptions(column_types=types, strings_can_be_null=True)
    table = pyarrow.csv.read_csv(order.get("shop-csv", order.scale) / "data.csv", convert_options=cells)
    _write(table.append_column("day", table["placed"].cast(pyarrow.date32())), order)


def orders_jsonl(order: Order) -> None:
    import polars

    orders = polars.read_parquet(order.get("shop-parquet", order.scale) / "*")
    orders.cast({"price": polars.Float64}).write_ndjson(order.folder / "data.jsonl")


def readings(order: Order) -> None:
    """Wide rows: a station, and many measurements, of which one in ten is missing."""
    import pyarrow

    rng, total = np.random.default_rng(SEED), order.count(READINGS)
    columns = {"station": zipf(rng, 2000, total)}
    for name in MEASUREMENTS:
        columns[name] = pyarrow.array(rng.integers(-4000, 4000, total) / 8, mask=rng.random(total) < 0.1)
    _write(pyarrow.table(columns), order)


def as_integers(table: Any) -> Any:
    """The table with dates as counts of days, and decimals as hundredths."""
    import pyarrow.compute

    def integers(column: Any) -> Any:
        if pyarrow.types.is_decimal(column.type):
            return pyarrow.compute.multiply(column.cast(pyarrow.decimal128(12, 2)), 100).cast("int32")
        return column.cast("int32") if pyarrow.types.is_date32(column.type) else column

    return pyarrow.table([*map(integers, table.columns)], table.column_names)


def orders_as_integers(order: Order) -> None:
    from pyarrow import parquet

    _write(as_integers(parquet.read_table(order.get("shop-parquet", order.scale))), order)


def customers(order: Order) -> None:
    import pyarrow

    rng, total = np.random.default_rng(SEED), order.count(CUSTOMERS)
    columns = {
        "customer": [f"c{number}" for number in range(total)],
        "level": rng.integers(0, 5, total),
        "city": [f"city {number}" for number in rng.integers(0, 1000, total).tolist()],
    }
    _write(pyarrow.table(columns), order)
