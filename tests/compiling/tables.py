"""Compares a table of expressions with CPython. Each variable's name says which pool its values come from."""

import ast
import importlib
import random
from collections import Counter, OrderedDict, defaultdict, deque
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

from .support import agree, fresh, from_source

MODULES = """
    base64 binascii bisect calendar csv decimal functools hashlib heapq html io itertools json math
    operator os re statistics string sys unicodedata urllib.parse zlib
"""
CLASSES = (Counter, OrderedDict, defaultdict, deque, date, datetime, time, timedelta, timezone, Decimal)
NAMES = {name.rpartition(".")[2]: importlib.import_module(name) for name in MODULES.split()}
NAMES |= {one.__name__: one for one in CLASSES} | {"clock": importlib.import_module("time")}
# A class comes before its bases.
EXCEPTIONS = """
    UnicodeDecodeError UnicodeEncodeError json.JSONDecodeError statistics.StatisticsError ValueError
    IndexError KeyError ZeroDivisionError decimal.InvalidOperation TypeError AttributeError StopIteration
"""
HANDLERS = "".join(f"    except {name}:\n        return 'raised {name}'\n" for name in EXCEPTIONS.split())
# fmt: off
STRAYS = [
    None, None, None, True, 0, -1, 2, 1.5, float("nan"), "", "a", "é", b"", b"a", (), (1, 2), [], [None],
    ["a"], {}, {"a": 1}, {1}, Decimal("1.5"), date(2020, 1, 2), timedelta(1),
]
# fmt: on


def rows(table):
    return [line.strip() for line in table.strip().splitlines()]


def check(row, pools, *, least=0.6, cases=120, seed=0, names=None):
    """A row is an expression, perhaps after statements that each end in `;;`.

    A pool is a list, or a function of a `Random`. Of the inputs that do not raise, the share `least` must
    compile. Values of the wrong type are mixed in too, and each exception's class must be CPython's.
    """
    __tracebackhide__ = True
    *statements, result = [part.strip() for part in row.split(";;")]
    lines = [*statements, f"return {result}"]
    used = {node.id for line in lines for node in ast.walk(ast.parse(line)) if isinstance(node, ast.Name)}
    variables, chance = sorted(name for name in used if name.rstrip("23") in pools), random.Random(seed)

    def draw(name):
        pool = pools[name.rstrip("23")]
        return pool(chance) if callable(pool) else fresh(chance.choice(pool))

    usual = [[draw(name) for name in variables] for _ in range(cases)]
    odd = [[fresh(chance.choice(STRAYS)) if chance.random() < 0.5 else one for one in case] for case in usual]
    known = NAMES | (names or {})
    head = f"def function(case):\n    [{', '.join(variables)}] = case\n"
    body = "".join(f"        {line}\n" for line in lines)
    agree(from_source(f"{head}    try:\n{body}{HANDLERS}", **known), usual + odd, least=0)
    plain = from_source(head + body.replace("        ", "    "), **known)
    # CPython also redoes the records that follow a failure, which would lower the share.
    agree(plain, [case for case in usual if _returns(plain, case)], least=least)


def _returns(function, case):
    try:
        function(fresh(case))
    except Exception:
        return False
    return True


def joined(pieces, most):
    """A pool of texts that are made of up to `most` pieces."""
    return lambda chance: pieces[0][:0].join(chance.choices(pieces, k=chance.randint(0, most)))


def lists(items, most=6):
    return lambda chance: chance.choices(items, k=chance.randint(0, most))


def mutated(chance, text, pieces):
    """Half of the time it is the text itself."""
    for _ in range(chance.choice([0, 0, 0, 1, 1, 2])):
        at = chance.randint(0, len(text))
        text = text[:at] + chance.choice(["", chance.choice(pieces)]) + text[at + chance.randint(0, 1) :]
    return text
