"""Compiled JSON, CSV, URLs, paths and digests."""

import json

import pytest

from .support import BYTES, TEXTS
from .tables import check, joined, mutated, rows

SCALARS = [
    None,
    True,
    False,
    0,
    -1,
    10**20,
    -(2**63),
    0.1,
    -0.0,
    1e22,
    -1e999,
    1.5e-7,
    "",
    "a",
    'é"\\\n\x7f\x1f',
    "😀",
]
NOISE = [*'{}[]",:\\ \t\n\x0c\0-+.eE019uI\ufeff', "NaN", "Infinity", "\\ud800", "\\u00e9", "1e999", '"a":1,']


def document(chance, depth=2):
    kind = chance.randrange(3) if depth else 0
    if not kind:
        return chance.choice([*SCALARS, chance.random() * 10.0 ** chance.randint(-30, 30)])
    items = [document(chance, depth - 1) for _ in range(chance.randrange(4))]
    return items if kind == 1 else {chance.choice(["a", "b", "é", "", "a", 1, None]): item for item in items}


POOLS = {
    "value": document,
    "text": lambda chance: mutated(
        chance, json.dumps(document(chance), ensure_ascii=chance.random() < 0.5), NOISE
    ),
    "line": lambda chance: joined([*'aé,,,"" ;\t', '""'], 9)(chance) + chance.choice(["", "", "\n", "\r\n"]),
    "mark": [",", ";", "\t", " "],
    "url": lambda chance: (
        chance.choice(["http://", "HTTPS://u:p@", "//", "", "a+b:"])
        + joined([*"aB.//?#:;=&@é ", "x.org", ":80", "%41"], 7)(chance)
    ),
    "query": joined([*"aab==&&+;é%", "%20", "%C3%A9", "%e9", "%2", "%26"], 8),
    "path": joined([*"//..aé", "b.txt"], 6),
    "s": TEXTS,
    "b": BYTES,
}
TABLE = r"""
    json.loads(text)
    json.loads(text.encode())
    json.dumps(value), json.dumps(value, ensure_ascii=False, separators=(",", ":")), json.dumps(s)
    json.dumps(value, sort_keys=True)
    next(csv.reader([line]))
    list(csv.reader([line], delimiter=mark, skipinitialspace=mark != " "))
    list(csv.reader([line, "a"], quotechar="'"))
    tuple(parse.urlparse(url)), parse.urlparse(url).netloc
    parse.urlparse(url).hostname, parse.urlparse(url).port
    parse.unquote(query), parse.unquote_plus(query), parse.quote(s), parse.quote(url, safe=":é")
    parse.parse_qs(query), parse.parse_qsl(query), parse.parse_qsl(query, keep_blank_values=True)
    os.path.basename(path), os.path.dirname(path), os.path.split(path), os.path.splitext(path)
    tuple(parse.urlsplit(url)), next(csv.reader(io.StringIO(line + "\n")))
    os.path.join(path, s, path)
    base64.b64encode(b), base64.b64decode(base64.b64encode(b).decode()), sys.intern(s)
    html.unescape(html.escape(s)), html.unescape("a & b&nbsp;&#39;")
    hashlib.md5(b).hexdigest(), hashlib.sha1(b).digest(), hashlib.sha256(b).hexdigest()
    zlib.crc32(b), binascii.crc32(b), int(hashlib.md5(s.encode()).hexdigest(), 16) % 100
"""


@pytest.mark.parametrize("row", rows(TABLE))
def test_agrees_with_cpython(row):
    check(row, POOLS)
