"""Many files, archives and structured records."""

from ..targets import faster
from .common import WORDCOUNT, builtin_row, page_sizes_row

ROWS = [
    builtin_row("small-files", "small-files", WORDCOUNT, faster(2)),
    builtin_row("gzip-files", "text-gz", WORDCOUNT, faster(2)),
    page_sizes_row("csv", "csv", faster(2)),
    page_sizes_row("jsonl", "jsonl", faster(2)),
]
