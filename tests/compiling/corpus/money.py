"""Amounts of money, as decimals, cents and floats."""

import functools
import itertools
from decimal import ROUND_HALF_UP, Decimal, InvalidOperation

from .job import map_only, mapreduce

CENT = Decimal("0.01")
RATES = {"USD": Decimal(1), "EUR": Decimal("1.0845"), "GBP": Decimal("1.27")}
BRACKETS = ((2000, 0.4), (500, 0.2), (0, 0.0))


def amount(text):
    text = text.strip().lstrip("$").replace(",", "")
    if text[:1] == "(" and text[-1:] == ")":
        return -Decimal(text[1:-1])
    return Decimal(text)


def convert(rates, line):
    account, _, raw, currency = line.split("|")
    try:
        value = amount(raw) * rates[currency.upper()]
    except InvalidOperation:
        return []
    return [(account, value.quantize(CENT, rounding=ROUND_HALF_UP))]


def balance(account, values):
    running = list(itertools.accumulate(values))
    return {"closing": running[-1], "lowest": min(running), "overdrawn": any(b < 0 for b in running)}


def cents(row):
    whole, _, frac = row["price"].partition(".")
    return row["city"], (int(whole) * 100 + int(frac.ljust(2, "0"))) * int(row["qty"] or "1")


def dollars(city, values):
    d, c = divmod(sum(values), 100)
    return f"{city:<12}${d:>10,}.{c:02}"


class Invoice:
    def __init__(self, vat, discounts):
        self.vat, self.discounts = Decimal(vat), discounts

    def __call__(self, row):
        if not row["qty"]:
            return None
        qty = int(row["qty"])
        net = Decimal(row["price"]) * qty
        for least, off in self.discounts:
            if qty >= least:
                net -= net * off / 100
                break
        return {
            "id": int(row["id"]),
            "net": str(round(net, 2)),
            "gross": format(net * (1 + self.vat), ",.2f"),
        }


def tax(line):
    raw = "".join(ch for ch in line.split("|")[2] if ch in "0123456789.")
    if raw == "":
        return
    left, due = float(raw), 0
    for floor, rate in BRACKETS:
        if left > floor:
            due += (left - floor) * rate
            left = floor
    yield line[-3:].upper(), round(due, 2)


@functools.lru_cache(maxsize=None)
def category(product):
    return "food" if product.lower().startswith(("tea", "crêpe")) else "home"


def average_price(key, prices):
    return (sum(prices, Decimal("0")) / len(prices)).quantize(Decimal("0.0001"))


in_dollars = functools.partial(convert, RATES)
JOBS = {
    "totals": mapreduce("payments", in_dollars, sum),
    "balances": mapreduce("payments", in_dollars, balance),
    "cents": mapreduce("orders.csv", cents, dollars, combiner=lambda k, vs: sum(vs)),
    "invoices": map_only("orders.csv", Invoice("0.2", [(10, 15), (3, 5)])),
    "tax": mapreduce("payments", tax, lambda cur, dues: "%s %.2f" % (cur, sum(dues))),
    "average-price": mapreduce(
        "orders.csv", lambda r: (category(r["product"]), Decimal(r["price"])), average_price
    ),
}
