"""Every input by name. Counts are at scale 1, where an input with no size beside it is near 500 MB."""

import bz2
import gzip
import lzma
from functools import partial

from . import arrays, derived, lines, numbers, real, tables, web, words
from .recipe import Recipe, fixed, generated

M = 1_000_000
TEXT_LINES = 8_400_000
URL = "https://example.com/archive/2024/03/collections/photographs/originals/large/"
gzipped = partial(gzip.compress, compresslevel=6, mtime=0)

CATALOG: dict[str, Recipe] = {
    "four-lines": fixed("this is hadoop test string\nhadoop hadoop\ntest test\nstring string string\n"),
    # Words
    "text": generated(TEXT_LINES, words.prose(words.english)),
    "text-small": generated(TEXT_LINES // 5, words.prose(words.english)),  # 100 MB
    "words-distinct": generated(3_470_000, words.all_distinct),
    "words-few": generated(7_500_000, words.prose(words.few)),
    "words-long": generated(410_000, words.prose(words.long)),
    "words-chinese": generated(5_600_000, words.prose(words.chinese)),
    "words-mixed-case": generated(TEXT_LINES * 9 // 10, words.prose(words.mixed_case)),
    # Numbers
    "ints": generated(50 * M, numbers.uniform),
    "ints-sorted": generated(50 * M, numbers.ascending),
    "ints-reversed": generated(50 * M, numbers.descending),
    "ints-equal": generated(50 * M, numbers.equal),
    "ints-repeated": generated(50 * M, numbers.repeated),
    "ints-clustered": generated(38 * M, numbers.clustered),
    "ints-heavy-tailed": generated(90 * M, numbers.heavy_tailed),
    "ints-64-bit": generated(25 * M, numbers.full_width),
    "decimals": generated(42 * M, numbers.decimal),
    "floats": generated(27 * M, numbers.floats),
    # Lines
    "lines": generated(5 * M, lines.random(99)),
    "lines-short": generated(100 * M, lines.random(4)),
    "lines-repeated": generated(10 * M, lines.repeated),
    "lines-prefixed": generated(5 * M, lines.random(99 - len(URL), URL)),
    "access-log": generated(4_500_000, lines.access_log),
    # Records
    "events": generated(5 * M, lines.events),  # 155 MB
    "events-csv": derived.events_csv,  # 155 MB
    "events-jsonl": derived.events_jsonl,  # 360 MB
    "events-parquet": derived.events_parquet,  # the same events
    "requests": generated(2 * M, web.requests),  # 235 MB
    "posts": generated(M, web.posts),  # 190 MB
    "customers": generated(M, lines.customers),  # 18 MB
    "orders": lambda order: generated(5 * M, lines.orders(order.count(M)))(order),  # 78 MB
    "edges": lambda order: generated(M, lines.edges(order.count(M // 10)))(order),  # 12 MB
    "pairs-few-keys": arrays.pairs(50 * M, 1000, scale_keys=False),  # 800 MB
    "pairs-many-keys": arrays.pairs(50 * M, 10 * M),  # 800 MB
    "pairs-distinct": arrays.pairs(10 * M, 10 * M),  # 160 MB
    # Tables
    "shop-csv": tables.orders_csv,  # 3 million orders
    "shop-parquet": tables.orders_parquet,  # the same orders
    "shop-integers": tables.orders_as_integers,  # the same orders
    "shop-jsonl": tables.orders_jsonl,  # the same orders
    "readings": tables.readings,  # 500,000 rows of 61 columns
    "shop-customers": tables.customers,  # 250,000 customers
    # Layouts and encodings; sizes are of the UTF-8 text
    "small-files": derived.small_files("text-small", 50_000),  # 100 MB
    "text-gz": derived.archives("text", 16, ".gz", gzipped),
    "text-one-gz": derived.archives("text", 1, ".gz", gzipped),
    "text-zst": derived.archives("text", 1, ".zst", derived.zstd),
    "text-bz2": derived.archives("text", 1, ".bz2", bz2.compress),
    "text-xz": derived.archives("text", 1, ".xz", partial(lzma.compress, preset=1)),
    "text-utf-16": derived.encoded("text", "utf-16"),
    "words-gbk": derived.encoded("words-chinese", "gbk"),
    # Real text
    "kernel-archive": real.kernel_archive,
    "code": real.code,  # 618 MB
    "source-tree": real.source_tree,
    "system-logs": real.system_logs,
}
