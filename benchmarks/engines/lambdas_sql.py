"""The questions of the lambdas suite in DuckDB's SQL, with no Python function."""

from ..lambdas import LOG_LINE, PUNCTUATION, STOPWORDS
from ..task import Run, Task
from .with_duckdb import FORMATS, connect, quote


def _delimited(delimiter: str, columns: str, mark: str = "", header: bool = False) -> str:
    """`columns` are names, each with `:TYPE` unless it is text. Declaring them saves DuckDB a sample."""
    types = {name: kind or "VARCHAR" for name, _, kind in (one.partition(":") for one in columns.split())}
    dialect = f"delim='{delimiter}', quote='{mark}', escape='{mark}', header={header}"
    return f"read_csv($files, auto_detect=false, columns={types}, {dialect})"


LINES = _delimited("\x01", "line")
EVENTS = _delimited("\t", "who moment:BIGINT page size:BIGINT")
LOG = _delimited(" ", "host ident who stamp offs request status:INTEGER sent referrer client", '"')
ORDERS = _delimited(",", "id placed customer country item quantity:INTEGER price:DOUBLE note", '"', True)
POSTS = """read_ndjson($files,
    columns={'author': 'STRUCT(verified BOOLEAN)', 'score': 'BIGINT', 'tags': 'VARCHAR[]'})"""
IN_ORDER = "GROUP BY ALL ORDER BY ALL"
HOURS = "SELECT isodow(moment) - 1, hour(moment), count(*)"
STAMP = "%d/%b/%Y:%H:%M:%S"

QUERIES = {
    "words": f"SELECT word, count(*) FROM (SELECT unnest(split(line, ' ')) AS word FROM {LINES}) {IN_ORDER}",
    "cleaned": f"""
        WITH tokens AS (SELECT trim(unnest(split(lower(line), ' ')), '{PUNCTUATION}') AS word FROM {LINES})
        SELECT word, count(*) FROM tokens
        WHERE length(word) > 1 AND word NOT IN {tuple(sorted(word for word in STOPWORDS if len(word) > 1))}
        {IN_ORDER}""",
    "visits": f"""
        WITH steps AS (
            SELECT who, moment - lag(moment) OVER (PARTITION BY who ORDER BY moment) AS pause FROM {EVENTS})
        SELECT who, 1 + count(*) FILTER (pause > 1800) FROM steps {IN_ORDER}""",
    "large": f"SELECT upper(page), size // 1024 FROM {EVENTS} WHERE size > 20000 AND NOT ends_with(who, '7')",
    "errors": f"""
        WITH log AS (SELECT split(line, ' ') AS parts FROM {LINES})
        SELECT parts[4][2:15], parts[9], count(*) FROM log WHERE parts[9]::INTEGER >= 400 {IN_ORDER}""",
    "regex": f"""
        WITH log AS (
            SELECT regexp_extract(line, {quote("^" + LOG_LINE.pattern)},
                ['host', 'stamp', 'verb', 'url', 'status', 'sent']) AS hit FROM {LINES})
        SELECT split_part(hit.url, '?', 1), sum(ifnull(try_cast(hit.sent AS BIGINT), 0)) FROM log
        WHERE hit.verb = 'GET' {IN_ORDER}""",
    "dates": f"""
        WITH log AS (
            SELECT strptime(split_part(split_part(line, '[', 2), ' ', 1), '{STAMP}') AS moment FROM {LINES})
        {HOURS} FROM log {IN_ORDER}""",
    "revenue": f"""
        SELECT country, left(placed, 7), sum(quantity * price) FROM {ORDERS}
        WHERE note IS DISTINCT FROM 'urgent' {IN_ORDER}""",
    "tags": f"""
        WITH tagged AS (
            SELECT unnest(tags) AS tag, score FROM {POSTS} WHERE score IS NOT NULL AND NOT author.verified)
        SELECT tag, max(score) FROM tagged {IN_ORDER}""",
}

# The log is also valid CSV with spaces between its fields, so DuckDB's reader can do the parsing.
BY_COLUMNS = {
    "errors": f"SELECT stamp[2:15], status, count(*) FROM {LOG} WHERE status >= 400 {IN_ORDER}",
    "regex": f"""
        SELECT split_part(split_part(request, ' ', 2), '?', 1), sum(ifnull(try_cast(sent AS BIGINT), 0))
        FROM {LOG} WHERE starts_with(request, 'GET ') {IN_ORDER}""",
    "dates": f"{HOURS} FROM (SELECT strptime(stamp, '[{STAMP}') AS moment FROM {LOG}) {IN_ORDER}",
}


def answer(query: str, task: Task) -> Run:
    database, query = connect(task), query.replace("$files", quote(task.input / "*"))
    return lambda: database.execute(f"COPY ({query}) TO {quote(task.part())} ({FORMATS['text']})")
