"""Python's constructs, lowered, against a plain loop."""

import warnings

import pytest
import rmr

from compiling.support import agree, define, exact, from_source

LINES = ["b a c a", "1 2 3", "", "x", "7", "to be or not to be"]
HEAD = """
import calendar, collections, dataclasses, enum, functools, operator, re, types, typing
from collections import Counter, defaultdict, namedtuple
"""

# In each, `f` takes a line.
COMPILED = {
    "late binding": "f = lambda s: [g() for g in [lambda: w for w in s.split()]]",
    "early binding": "f = lambda s: [g() for g in [lambda w=w: w for w in s.split()]]",
    "comprehension scope": "w = 5\nf = lambda s: ([w for w in s.split()], w)",
    "walrus": "f = lambda s: ([last := w for w in s.split()], last)",
    "nonlocal": """
def f(s):
    n = 0
    def bump(by=1):
        nonlocal n
        n += by
    for w in s.split():
        bump(by=len(w))
    return n
""",
    "global in an inner function": """
x = "global"
def make(x):
    def f(s):
        def inner():
            global x
            return x
        return inner(), x
    return f
f = make("cell")
""",
    "unbound local": "n = 1\ndef f(s):\n    if s:\n        n = 2\n    return n",
    "stars": """
def g(a, /, b=2, *rest, c, d=4, **more):
    return a, b, rest, c, d, more
f = lambda s: g(*s.split(), c=1, **{"a": s, "d": 0})
""",
    "shadowed builtin": "def len(s):\n    return -1\nsum = max\nf = lambda s: (len(s), sum(s))",
    "two lambdas on a line": "g, f = lambda s: s + '1', lambda s: s + '2'",
    "lambdas that differ in a type": "g, f = lambda s: 1, lambda s: 1.0",
    "decorator": """
def safely(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        try:
            return function(*args, **kwargs)
        except ValueError:
            return None
    return wrapper
@safely
def f(s):
    return int(s)
""",
    "lru_cache": "@functools.lru_cache(None)\ndef g(w):\n    return w * 2\nf = lambda s: g(s)",
    "partial": "g = functools.partial(lambda a, s, b: a + s + b, '<', b='>')\nf = lambda s: g(s)",
    "callable object": """
class Base:
    __slots__ = ("n",)
    SEP = "-"
    @property
    def twice(self):
        return self.n * 2
    @staticmethod
    def cut(s):
        return s.split()
    @classmethod
    def glue(cls, ws):
        return cls.SEP.join(ws)
class First(Base):
    SEP = "+"
    def __init__(self, n):
        self.n = n
    def __call__(self, s):
        return self.glue(self.cut(s)[: limit(self)])
limit = lambda owner: owner.twice
f = First(1)
""",
    "enum values": """
class Kind(str, enum.Enum):
    X = "x"
class Level(enum.IntEnum):
    HIGH = 3
f = lambda s: (Kind.X.value, Kind.X.name, s == Kind.X, len(s) >= Level.HIGH)
""",
    "helper lowered before its class": """
P = namedtuple("P", "word size")
def size(p):
    return p.size
f = lambda s: size(P(s, len(s)))
""",
    "method that hides a tuple's": """
class P(typing.NamedTuple):
    word: str
    def count(self, what):
        return 99
def counted(p):
    return p.count("x")
f = lambda s: counted(P(s))
""",
    "dataclass": """
@dataclasses.dataclass
class Bag:
    name: str
    items: list = dataclasses.field(default_factory=list)
    def put(self, item):
        self.items.append(item)
    @property
    def size(self):
        return len(self.items)
def f(s):
    bag = Bag(s)
    for w in s.split():
        bag.put(w)
    return bag.size, bag.items
""",
    "match": """
P = namedtuple("P", "a b")
def f(s):
    match s.split():
        case []:
            return 0
        case ["x" | "y" as w]:
            return w
        case [a, *rest, "be"] if a:
            return rest
    match P(s, len(s)):
        case P(str(a), b=1):
            return a
        case P(_, int() as n):
            return n
""",
    "local imports": """
def f(s):
    import os.path
    from urllib import parse
    if s:
        import json
        try:
            return json.loads(s)
        except json.JSONDecodeError:
            return parse.quote(os.path.basename(s))
    import json
    return json.dumps(s)
""",
    "indexed defaultdict": "T = defaultdict(lambda: -1, x=5)\nf = lambda s: T[s]",
    "searched defaultdict": "T = defaultdict(list, x=[5])\nf = lambda s: (s in T, T.get(s))",
    "defaultdict of counters": "def f(s):\n d = defaultdict(Counter)\n d[1][s] += 1\n return d[1]",
    "calendar": """
f = lambda s: (calendar.day_name[len(s)], calendar.month_abbr[1:3], list(calendar.month_abbr).index("May"))
""",
    "private names": """
__n = 2
class C:
    __n = 1
    def m(self, s):
        return self.__n
c = C()
f = lambda s: (c.m(s), __n)
""",
    "typed dict": "class R(typing.TypedDict):\n    a: str\nf = lambda s: R(a=s)",
    "exception with its own __init__": """
class Bad(Exception):
    def __init__(self, line):
        super().__init__(f"bad: {line}")
def f(s):
    if not s:
        raise Bad(s)
    return s
""",
    "reports of rare records": """
import logging, sys
log, STOP = logging.getLogger("job"), {"x": [1]}
def f(s):
    if s == "rare":
        print(s, STOP, file=sys.stderr)
    if s != "rarer":
        return s
    log.warning("%s is not in %s", s, STOP)
""",
    "rows of a captured table": """
T = {"a": ["p", "q"], "x": ["r"]}
def f(s):
    found, text, by_tag = [], T.get(s, [""])[0], defaultdict(list)
    text += "!"
    for w in s.split():
        found += T.get(w, [])
    for tag in found:
        by_tag[tag].append(text)
    return dict(by_tag)
""",
    "named slice": "HEAD = slice(0, 3)\nf = lambda s: s[HEAD]",
    "switch": "DEBUG = False\ndef f(s):\n    if DEBUG:\n        open(s).read(eval(s))\n    return s",
    "cast": "f = lambda s: typing.cast(str, s)",
    "union": "f = lambda s: [isinstance(x, int | float | None) for x in (s, 1, None)]",
    "namespace": """
args = types.SimpleNamespace(n=2, flags=re.I)
f = lambda s: re.findall("A", s, args.flags | re.M if args.n else 0)
""",
    "own table beside a captured one": """
T = {"a": [1]}
def look(word, table, missing=()):
    return table.get(word, missing)
def f(s):
    words = s.split()
    words.sort(key=lambda w: len(look(w, table=T)))
    return words
""",
}

# These need not compile, and must not differ.
EXACT = {
    "import that may not have run": "def f(s):\n    if s:\n        import json\n    return json.dumps(s)",
    "subclass of str": "class S(str):\n lower = lambda self: 'S'\nT = S('A')\nf = lambda s: T.lower()",
    "subclass of dict": "class D(dict):\n __missing__ = lambda self, k: 1\nT = D()\nf = lambda s: T[s]",
    "enum with its own equality": """
class K(str, enum.Enum):
    X = "x"
    __hash__ = str.__hash__
    def __eq__(self, other):
        return True
f = lambda s: K.X == s
""",
    "named tuple with its own text": """
class P(namedtuple("P", "a")):
    def __repr__(self):
        return "mine"
f = lambda s: (str(P(s)), f"{P(s)}", repr([P(s)]), "%s" % (P(s),))
""",
    "decorated __post_init__": """
@dataclasses.dataclass
class P:
    a: str
    @functools.singledispatch
    def __post_init__(self):
        self.a += "!"
f = lambda s: P(s).a
""",
    "own _make": """
class P(namedtuple("P", "a")):
    @classmethod
    def _make(cls, items):
        return cls("mine")
f = lambda s: P._make([s]).a
""",
    "list that holds itself": "T = [len]\nT += [T, T]\nf = lambda s: T[0](s)",
    "type with no argument": "f = lambda s: s and isinstance(s, type())",
    "bar between a number and a class": "f = lambda s: s and isinstance(s, 1 | int)",
    "defaultdict indexed and searched": "T = defaultdict(int)\nf = lambda s: (T[s], s in T)",
    "one list under two names": "A = [1]\nT = {'a': A}\nf = lambda s: T['a'] is A",
    "flags as a value": "f = lambda s: (str(re.I), re.I | re.M)",
    "exception after its handler": """
def f(s):
    try:
        int(s)
    except ValueError as e:
        pass
    try:
        raise e
    except NameError:
        return 1
""",
}

# Whole mappers, whose items are collected in a list before CPython hands any on.
MAPPERS = {
    "generator that reuses a list": """
def prefixes(words):
    seen = []
    for w in words:
        seen.append(w)
        yield seen
f = lambda s: [(1, p) for p in prefixes(s.split())]
""",
    "function in a variable": """
def f(s):
    seen = []
    def note(w):
        seen.append(w)
    notes = map(note, s.split())
    return [(1, seen) for _ in notes]
""",
    "list changed by a later item": "def f(s):\n    ws = [s, s]\n    return [(1, ws), (2, ws.pop())]",
}


def function(source):
    return define(HEAD + source)["f"]


@pytest.mark.parametrize("name", COMPILED)
def test_construct_compiles(name):
    agree(function(COMPILED[name]), LINES)


def both_ways(job, records, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found, expected = (
            job(rmr.records(records), max_bad_records=None, workers=workers, **options) for workers in (1, 0)
        )
    assert exact(list(found)) == exact(list(expected))
    assert "a fault" not in found.explain()
    return found


@pytest.mark.parametrize("name", EXACT)
def test_construct_does_not_differ(name):
    f = function(EXACT[name])
    both_ways(rmr.map, LINES, mapper=lambda s: [(s, f(s))])


@pytest.mark.parametrize("name", MAPPERS)
def test_returned_list_is_whole_before_it_is_emitted(name):
    both_ways(rmr.map, LINES, mapper=function(MAPPERS[name]), compile="auto")


def test_value_changed_after_its_yield():
    f = function(
        "def f(s):\n    seen = []\n    for w in s.split():\n        seen.append(w)\n        yield 1, seen"
    )
    both_ways(rmr.map, LINES, mapper=f)


def test_patched_library_function(monkeypatch):
    import json

    monkeypatch.setattr(json, "dumps", lambda value: "patched")
    agree(from_source("lambda s: json.dumps(s)", json=json), LINES)


@pytest.mark.parametrize("base", ["typing.NamedTuple", "object"])
def test_instances_as_keys_and_values(base):
    names = define(
        HEAD
        + ("@dataclasses.dataclass(frozen=True)" if base == "object" else "")
        + f"""
class Word({base}):
    text: str
    size: int = 0
    def shout(self):
        return self.text.upper()
mapper = lambda s: [(Word(w) if {base != "object"} else w, Word(w, len(s))) for w in s.split()]
reducer = lambda key, words: [(key, [(w.shout(), w.size) for w in words])]
"""
    )
    found = both_ways(rmr.mapreduce, LINES, mapper=names["mapper"], reducer=names["reducer"])
    assert found.counters["compiled_reduce_groups"] == found.counters["reduce_input_groups"], found.explain()


# Small integers have the same order in a set in every process.
NUMBERS = [[9, 1, 17, 4, 3], [8, 0, 16, 2], [5, 3, 0], [7]]


@pytest.mark.parametrize(
    ("body", "compiles"),
    [
        ("for n in set(ns):\n        yield n, len(ns)", True),
        ("yield 0, sorted(n * 2 for n in set(ns))", True),
        ("for n in set(ns):\n        yield 0, n", False),
        ("for n in set(ns):\n        m = n\n        n = n % 2\n        yield n, m", False),
        ("yield 0, list(set(ns))", False),
        ("yield 0, [*set(ns)]", None),
        ("yield 0, max(set(ns), key=lambda n: n % 2)", None),
        ("yield 0, any(15 // n for n in set(ns))", None),
        ("yield 0, sum(1 / (n + 3) for n in set(ns))", None),
        (
            "seen = []; note = seen.append; sorted(set(ns), key=lambda n: note(n) or n); yield 0, seen",
            None,
        ),
        ("c = iter(range(9))\n    key = lambda n: next(c)\n    yield 0, sorted(set(ns), key=key)", None),
    ],
)
def test_order_of_a_set_never_shows(body, compiles):
    mapper = function(f"def f(ns):\n    {body}")
    found = both_ways(
        rmr.mapreduce, NUMBERS, mapper=mapper, reducer=lambda key, values: [(key, list(values))]
    )
    if compiles is not None:
        assert found.counters["compiled_map_records"] == len(NUMBERS) * compiles, found.explain()
