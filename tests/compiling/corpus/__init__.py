"""Whole jobs, written as people write them. Do not tidy one to make it compile."""

from . import dates, hadoop, indexes, joins, logs, money, numeric, rows, sessions, text

JOBS = {
    f"{theme.__name__.rpartition('.')[2]}/{name}": job
    for theme in (logs, sessions, text, indexes, joins, numeric, hadoop, rows, dates, money)
    for name, job in theme.JOBS.items()
}
