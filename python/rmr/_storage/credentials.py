"""Keeps credentials out of everything that rmr shows.

A URL's user, password and query move into the job's storage options as soon as it is seen, and `***@` before
the host stands for them. Only that form reaches the engine, so no name that it reports can hold a secret.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

from rmr._storage import globs

# Storage options whose names start with this are rmr's own, and are not for fsspec.
OWN = "rmr:"
# The one that names the local directory in which pieces of files wait to be uploaded.
SPOOL = OWN + "spool"

# In these, what comes before the `@` is a container.
_AZURE = ("abfs", "abfss", "az", "wasb", "wasbs")
# A secret key may hold a slash, which is why a password runs on to the `@`.
_USER = re.compile(r"[^/?]*@|[^/:@]+:(?!\d*/)[^@]*@")
# Elsewhere than on the web, a question mark is more often a wildcard.
_QUERY = re.compile(r"\?(?=[A-Za-z][\w.-]*=[^/]*(&|$))")
_PUBLIC_OPTIONS = ("account_name", "endpoint_url", "host", "region_name", SPOOL)


def hide(url: str, options: dict[str, Any]) -> str:
    """One link of a URL as it may be shown. What was taken out of it is added to `options`."""
    scheme, found, rest = url.partition("://")
    protocol = scheme.rpartition("::")[2]
    named = None if protocol in _AZURE else _USER.match(rest)
    user = named[0] if named else ""
    rest = rest[len(user) :]
    mark = re.search(r"\?", rest) if protocol in ("http", "https") else _QUERY.search(rest)
    rest, query = (rest[: mark.start()], rest[mark.start() :]) if mark else (rest, "")
    if not found or not (user or query):
        return url
    # URLs that differ only in what is hidden may be different files, so each gets a number. The host is part
    # of the name, so that the options of two jobs can be merged.
    hosts, secret = globs.alternatives(rest.partition("/")[0]), (user, query)
    for number in itertools.count(1):
        stars = f"***{number if number > 1 else ''}@"
        names = [f"{OWN}{scheme}://{stars}{host}" for host in hosts]
        if all(options.get(name, secret) == secret for name in names):
            break
    options.update(dict.fromkeys(names, secret))
    return f"{scheme}://{stars}{rest}"


def reveal(store: str, options: Mapping[str, Any]) -> tuple[str, str]:
    """The URL of a store, with no path, as it was before `hide`, and the query that its paths had."""
    user, query = options.get(OWN + store, ("", ""))
    return re.sub(r"(?<=://)\*\*\*\d*@", lambda _: user, store, count=1), query


def scrub(message: str, options: Mapping[str, Any]) -> str:
    """Another library's message, less anything that may be a credential."""
    secrets = {form for secret in _secrets(options) for form in (secret, quote(secret, ""), unquote(secret))}
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        # A short one is also a piece of ordinary words.
        pattern = re.escape(secret) if len(secret) > 7 else rf"(?<!\w){re.escape(secret)}(?!\w)"
        message = re.sub(pattern, "***", message)
    message = re.sub(r"://[^/\s]*@", "://***@", message)
    return re.sub(r"\?[\w.-]+=[^\s'\"]*", "?***", message)


def _secrets(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            if name not in _PUBLIC_OPTIONS:
                yield from _secrets(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _secrets(item)
    elif isinstance(value, bytes):
        yield value.decode(errors="replace")
    elif isinstance(value, str):
        yield value
        # The pieces of `user:password@`, `Bearer token`, a query or a connection string.
        yield from value.removesuffix("@").split(":", 1) if value.endswith("@") else ()
        yield from (piece for piece in re.split(r"[ ;&?=]", value) if len(piece) > 7)
