"""Compiled containers, iterators and `itertools`."""

import pytest

from .support import VALUES
from .tables import check, lists, rows

KEYS = [0, 1, 2, 3, 1.0, True, "a", "b", "é", None, (1, 2), 2.5]
POOLS = {
    "v": VALUES,
    "k": KEYS,
    "i": [0, 1, 1, 2, 2, 3, -1, -2, 5, -7],
    "j": [None, 0, 1, 2, 3, -1, -3, 9],
    "ns": lists(range(-2, 6), 8),
    "ks": lists(KEYS),
    "ws": lists(["a", "b", "B", "ab", "é", ""]),
    "pairs": lists([(name, number) for name in "abc" for number in (-1, 0, 1, 1.0, 2)]),
    "d": lambda chance: {key: chance.randint(-2, 3) for key in lists(KEYS)(chance)},
}
TABLE = r"""
    v == v2, v != v2, [v] == [v2], bool(v), v is None, isinstance(v, (int, str)), isinstance(v, dict)
    v < v2
    v + v2
    v[k]
    k in v
    len(v), v[j:j2]
    v.get(k)
    ks[i], tuple(ks)[i]
    ks[j:j2], ks[j:j2:i], tuple(ks)[j::i], ks + ns, ks * i, k in ks, ks.count(k), ks.copy(), ns < ns2
    ks.index(k)
    ks.append(k), ks.extend(ns), ks.insert(i, k2), ks.reverse(), ks.extend(ks), ks
    ks.pop(i), ks.pop(), ks
    ks.remove(k), ks
    ks[i] = k;; del ks[i2];; ks
    ks[j:j2] = ns;; ks += ws;; ks, ns.clear(), ns
    sorted(ns), sorted(ws, key=str.lower, reverse=True), sorted(pairs), sorted(pairs, key=lambda p: -p[1])
    pairs.sort(key=operator.itemgetter(1), reverse=True), pairs, sorted(ns, reverse=True)
    min(ns), max(pairs), max(ws, key=len), min(pairs, key=lambda p: p[1]), max(i, i2, 1.0)
    min(ns, default=k), heapq.nlargest(abs(i) + 1, pairs, key=lambda p: p[1]), heapq.nsmallest(2, ns)
    heapq.nlargest(2, (6 // n for n in ns), key=lambda n: ws[n % 2])
    heapq.heapify(pairs), heapq.heappush(pairs, ("b", i)), heapq.heappop(pairs), pairs
    heapq.heappushpop(ns, i), heapq.heapreplace(ns, i2), ns
    bisect.bisect_left(ns, i), bisect.bisect(ns, i, 1), bisect.insort(ns, i), ns
    q = deque(ns, j);; q.append(i), q.appendleft(k), q.extend(ws), list(q), q.maxlen, len(q), k in q
    q = deque(ns);; q.pop(), q.popleft(), q[i], list(q)
    d.get(k), d.get(k, i), k in d, list(d.items()), list(d.values()), d.setdefault(k, i), d.copy(), d == d2
    d[k]
    d.pop(k2, None), d.pop(k), d.popitem(), d
    d[k] = i;; del d[k2];; d
    d.update(pairs, z=i), d | d2, dict(pairs), dict(d, a=1), dict.fromkeys(ks, i), d, d2.clear(), d2
    d |= d2;; d
    c = Counter(ks);; c.update(d), c.subtract(ws), c[k], c.total(), c.most_common(), c.most_common(j), c
    Counter(d) + Counter(d2), Counter(d) - Counter(d2)
    c = Counter(ks);; c += d if not isinstance(d, dict) else Counter(d);; del c[k];; c
    g = defaultdict(list);; for a, b in pairs: g[a].append(b);; g[k], g.get(k2), dict(g)
    o = OrderedDict(pairs);; o.popitem(last=False), list(o.items())
    s = set(ns);; s.add(i), s.discard(i2), s.update(ns2), s.copy(), i in s, s.clear(), len(s)
    s = set(ns);; s.remove(i), sorted(s)
    a, b = set(ns), frozenset(ns2);; a | b, b & a, a - b, b ^ a, a <= b, a > b, a == b
    a = set(ns);; a.union(ns2), a.intersection(ns2), a.difference(ns2), a.symmetric_difference(ns2)
    a = set(ns);; a.issubset(ns2), a.issuperset(ns2), a.isdisjoint(ns2), a.difference_update(ns2), a
    it = iter(ns);; {1}.intersection(it if i == 5 else ns), {1}.issubset(it if i == 3 else ns), list(it)
    set(ks) | set(ks2), set(ks) - set(ks2), d.keys() - set(ks), len(d.keys() & d2.keys())
    r = range(i, i2 * 3, i3);; list(r), len(r), 2 in r, list(reversed(r)), r[-1]
    list(enumerate(ws, i)), list(zip(ns, ws, ks)), list(reversed(ks))
    any(ks), all(ks), list(filter(None, ks))
    list(zip(ns, ws, strict=True))
    it = iter(ns);; next(it), list(zip(it, ws)), next(it, k), i in it, list(it)
    list(map(operator.add, ns, ns2)), list(map(str, ks)), functools.reduce(operator.sub, ns, i), sum([ns], [])
    list(itertools.chain(ns, ws)), list(itertools.chain.from_iterable(ws)), list(itertools.pairwise(ns))
    it = iter(ns);; list(itertools.islice(it, j, j2, i)), list(it)
    it = itertools.takewhile(lambda n: n < i, ns);; list(it), list(it), list(itertools.dropwhile(bool, ns))
    list(itertools.accumulate(ns)), list(itertools.accumulate(ns, max, initial=i))
    list(itertools.starmap(operator.mul, zip(ns, itertools.count(i, i2)))), list(itertools.repeat(k, i))
    list(itertools.zip_longest(ns, ws, fillvalue=k)), list(itertools.filterfalse(None, ks))
    [(key, list(group)) for key, group in itertools.groupby(ks)]
    [key for key, _ in itertools.groupby(ws, len)]
    list(itertools.product(ns, ws)), list(itertools.product(ws[:2], repeat=i))
    list(itertools.product(ws, repeat=len(ns) % 2))
    list(itertools.compress(ws, ns))
    list(itertools.combinations(ns, i)), list(itertools.combinations_with_replacement(ws, i))
    list(itertools.permutations(ns[:4], j))
"""


@pytest.mark.parametrize("row", rows(TABLE))
def test_agrees_with_cpython(row):
    check(row, POOLS)
