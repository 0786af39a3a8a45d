"""Compiled code reads a copy of what a function captured, which must never show."""

import sys
import threading
import types

import pytest
import rmr
from rmr._compile import unit

from compiling.support import define

HEAD = """
import bisect, collections, dataclasses, functools, heapq, operator, random
L, D, S, N = [1], {"k": 1}, {1}, {"k": [1]}
def put(items, x):
    items.append(x)
"""

# Each is the body of a mapper, after what else it needs.
WRITES = [
    ("", "L.append(x)"),
    ("", "D[x] = 1"),
    ("", "del D['k']"),
    ("", "D['k'] += 1"),
    ("", "L[:] = [x]"),
    ("", "a = L; a += [x]"),
    ("", "a = L; a *= 2"),
    ("", "a = S; a |= {x}"),
    ("", "a, b = L, 1; a.clear()"),
    ("", "(L if x else []).append(x)"),
    ("", "(a := L).append(x)"),
    ("", "N['k'].append(x)"),
    ("", "N.get('k', []).append(x)"),
    ("", "dict(N)['k'].append(x)"),
    ("", "[v.append(x) for _, v in N.items()]"),
    ("", "(N | {})['k'].append(x)"),
    ("", "get = N.get; get('k').append(x)"),
    ("", "x and print(N['k'].pop())"),
    ("R = [[1], [2]]", "_, *rest = R; rest[0].append(x)"),
    ("R = [[[1]]]", "R[0][0].append(x)"),
    ("class E(Exception):\n def __init__(self): L.append(1)", "if x: raise E"),
    ("", "[v.append(x) for v in N.values()]"),
    ("", "box = []; box.append(L); box[0].append(x)"),
    ("", "max(L, [], key=len).append(x)"),
    ("", "put(L, x)"),
    ("", "put(x=x, items=L)"),
    ("", "put(*[L, x])"),
    ("", "list(map(put, [L], [x]))"),
    ("", "list(map(functools.partial(put, x=x), N.values()))"),
    ("", "(lambda: L)().append(x)"),
    ("", "add = L.append; add(x)"),
    ("", "list.append(L, x)"),
    ("", "getattr(L, 'append')(x)"),
    ("", "heapq.heappush(L, x)"),
    ("", "push = heapq.heappush; push(L, x)"),
    ("", "bisect.insort(L, x)"),
    ("", "x and random.shuffle(L)"),
    ("", "x and operator.setitem(D, x, 1)"),
    ("", "x and D.__setitem__(x, 1)"),
    ("", "global L; L = [x]"),
    ("", "x and globals().update(L=[])"),
    ("add = L.append", "add(x)"),
    ("add = functools.partial(put, L)", "add(x)"),
    ("add = functools.partial(heapq.heappush, L)", "add(x)"),
    ("def g(x, seen=[]): seen.append(x)", "g(x)"),
    ("def g(x, seen=[]): seen.append(x)\nG = {1: g}", "G[1](x)"),
    ("def g(): yield L", "next(g()).append(x)"),
    ("g = functools.singledispatch(lambda x: L.append(x))", "x and g(x)"),
    ("@functools.cache\ndef g(n): L.append(n); return n and g(n - 1)", "x and g(x)"),
    ("class C:\n n = 0\n def m(self): self.n += 1\nc = C()", "c.m()"),
    ("class C: seen = []", "C.seen.append(x)"),
    ("class P(collections.namedtuple('P', 'a')):\n t = property(lambda self: L)", "P(x).t.append(x)"),
    ("P = collections.namedtuple('P', 'a', defaults=[L])", "P().a.append(x)"),
    ("T = collections.defaultdict(list)", "T[x].append(x)"),
]


def require(mapper, **options):
    return rmr.map(rmr.records([1, 2]), mapper=mapper, compile="require", **options)


@pytest.mark.parametrize(("before", "body"), WRITES)
def test_function_that_writes_is_interpreted(before, body):
    mapper = define(f"{HEAD}{before}\ndef f(x):\n    {body}\n    return [(x, len(L))]")["f"]
    with pytest.raises(ValueError, match="would be interpreted") as raised:
        require(mapper)
    assert "a fault" not in str(raised.value)


def test_mapper_with_a_changing_default_is_interpreted():
    def mapper(x, seen=[]):  # noqa: B006
        seen.append(x)
        return [(x, len(seen))]

    with pytest.raises(ValueError, match="seen.append"):
        require(mapper)


@pytest.mark.parametrize(
    "body",
    [
        "a = list(L); a.append(x)",
        "a = D.copy(); a[x] = 1",
        "a = L + [x]; a.sort()",
        "a = 0; a += D['k']",
        "a = []; put(a, L[0])",
        "a = []; put(x=L[0], items=a)",
        "a = functools.reduce(operator.add, [L, L])",
        "a = set(); a.update(S)",
    ],
)
def test_function_that_changes_a_copy_compiles(body):
    mapper = define(f"{HEAD}def f(x):\n    {body}\n    return [(x, a)]")["f"]
    assert list(require(mapper)) == mapper(1) + mapper(2)


@pytest.mark.parametrize(
    ("before", "write", "read"),
    [
        ("", "L.append(x)", "len(L)"),
        ("", "global n; n = x", "n"),
        ("", "globals()['n'] = x", "n"),
        ("", "global abs; abs = str", "abs(1)"),
        ("BOTH = {'l': L}", "L.append(x)", "len(BOTH['l'])"),
        ("BOTH = (L, 1)", "L.append(x)", "len(BOTH[0])"),
        ("get = D.get", "D[x] = 1", "get(1)"),
        ("def g(items=L): return len(items)", "L.append(x)", "g()"),
        ("class C: n = 0\nc = C()", "C.n += 1", "c.n"),
        ("class B:\n def m(self): L.append(1)\nclass C(B): pass", "C().m()", "len(L)"),
        ("@functools.cache\ndef g(x): L.append(x)", "g(x)", "len(L)"),
    ],
)
def test_reducer_that_reads_what_the_mapper_changes_is_interpreted(before, write, read):
    names = define(
        f"{HEAD}n = 0\n{before}\ndef f(x):\n    {write}\n    return [(x, x)]\nr = lambda k, _: [(k, {read})]"
    )
    result = rmr.mapreduce(rmr.records([1, 2]), mapper=names["f"], reducer=names["r"], workers=1)
    assert result.counters["compiled_reduce_groups"] == 0
    assert "an interpreted function may change" in result.explain()


def test_reducer_compiles_beside_a_mapper_that_changes_something_else():
    names = define(
        f"{HEAD}f = lambda x: [(x, L.append(rmr.context.path))]\n"
        "r = lambda k, _: [(k, rmr.context.count('groups') or D['k'])]",
        rmr=rmr,
    )
    result = rmr.mapreduce(rmr.records([1, 2]), mapper=names["f"], reducer=names["r"], workers=1)
    assert result.counters["compiled_reduce_groups"] == 2


@pytest.mark.parametrize(
    ("before", "read", "change"),
    [
        ("n = 1", "n", "global n; n += 1"),
        ("", "D['k']", "D['k'] += 1"),
        ("", "N['k'][0]", "N['k'][0] += 1"),
        ("get = D.get", "get('k')", "D['k'] += 1"),
        ("g = lambda d=D: d['k']", "g()", "D['k'] += 1"),
        ("T = collections.defaultdict(int, k=1)", "T['k']", "T['k'] += 1"),
        ("class C: n = 1", "C.n", "C.n += 1"),
        ("class C: __slots__ = ['n']\nc = C(); c.n = 1", "c.n", "c.n += 1"),
        ("class C: n = property(lambda self: D['k'])\nc = C()", "c.n", "D['k'] += 1"),
        ("class C:\n def __call__(self): return D['k']\nc = C()", "c()", "D['k'] += 1"),
        ("@functools.lru_cache(0)\ndef g(x): return D['k']", "g(x)", "D['k'] += 1"),
        ("p = collections.namedtuple('P', 'a')(L)", "p.a[0]", "L[0] += 1"),
    ],
)
def test_redone_records_see_the_captures_of_the_call(before, read, change, monkeypatch):
    monkeypatch.setattr(unit, "DECLINES_EVERY", 3)
    names = define(f"{HEAD}{before}\nf = lambda x: [(x, {read})]\ndef change():\n    {change}")

    def records():
        # The job has been compiled by the time that it asks for a record.
        thread = threading.Thread(target=names["change"])
        thread.start()
        thread.join()
        yield from range(9)

    result = rmr.map(rmr.records(records()), mapper=names["f"], compile="require")
    assert result.counters["compiled_map_records"] < 9
    assert list(result) == [(x, 1) for x in range(9)]


@pytest.mark.parametrize(
    ("before", "read"),
    [
        ("class C: n = property(lambda self: ran.append(1))\nc = C()", "c.n"),
        ("class C:\n __slots__ = ()\n def __getattr__(self, name): ran.append(name)\nc = C()", "c.n"),
        ("class C:\n def __getattribute__(self, name): ran.append(name)\nc = C()", "c.n"),
        ("class C: n = functools.cached_property(lambda self: ran.append(1))\nc = C()", "c.n"),
        ("import enum\nclass K(enum.Enum):\n A = 1\n value = property(lambda k: ran.append(1))", "K.A.value"),
        ("class C(int):\n def __or__(self, other): ran.append(1)\nc = C()", "c | 1"),
        ("g = (ran.append(n) for n in range(3))", "list(g)"),
        ("T = collections.defaultdict(lambda seen=ran.append: seen(1))", "T[x]"),
    ],
)
def test_lowering_runs_none_of_the_users_code(before, read):
    names = define(f"{HEAD}ran = []\n{before}\nf = lambda x: [(x, {read})]")
    names["ran"].clear()
    with pytest.raises(ValueError, match="would be interpreted") as raised:
        require(names["f"])
    assert not names["ran"]
    assert "a fault" not in str(raised.value)


def test_each_job_reads_a_module_afresh(monkeypatch):
    settings = types.ModuleType("settings")
    monkeypatch.setitem(sys.modules, "settings", settings)
    mapper = define("def f(x):\n    import settings\n    return [(x, settings.RATE)]")["f"]
    for settings.RATE in (1, 2.5):
        assert list(require(mapper)) == [(1, settings.RATE), (2, settings.RATE)]


def test_function_is_compiled_after_setup():
    names = define("T = {}\ndef setup():\n    T[1] = 'one'\nf = lambda x: [(x, T.get(x))]")
    result = require(names["f"], setup=names["setup"], workers=1)
    assert list(result) == [(1, "one"), (2, None)]
    assert result.counters["compiled_map_records"] == 2
