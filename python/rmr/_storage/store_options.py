"""Gives each store its own `storage_options`, and no other's.

A key that is a protocol, such as "s3", or a store, such as "s3://bucket", holds options for that alone. Any
other option is for the job's one kind of store.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from rmr._base.errors import require
from rmr._base.messages import Message
from rmr._base.options import is_url
from rmr._storage import credentials, urls

_NEED_NONE = ("memory", "local", "file")


def _store(url: str) -> str:
    """As a key spells it: with no credentials or path."""
    rest = re.sub(r"\A\*\*\*\d*@", "", url.partition("://")[2])
    return f"{urls.protocol(url)}://{rest.partition('/')[0]}"


def _sort(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options that say what they are for, by that, and the others. rmr's own are in neither."""
    fsspec = require("fsspec", "remote", "a URL")
    scoped, flat = dict[str, Any](), dict[str, Any]()
    for name, value in options.items():
        if not isinstance(name, str):
            raise TypeError(
                Message("the keys of `storage_options` must be strings, not {}", type(name).__name__)
            )
        if name.startswith(credentials.OWN):
            continue
        if is_url(name):
            if not isinstance(value, Mapping) or name.partition("://")[2].strip("/").count("/"):
                advice = (
                    'name a store with no path, and give it a dict, as in {"s3://bucket": {"anon": True}}'
                )
                raise ValueError(
                    Message("`storage_options` has a wrong entry for {}; {}", _store(name), advice)
                )
            scoped[_store(name)] = value
        elif isinstance(value, Mapping) and (name in fsspec.registry or name in fsspec.available_protocols()):
            scoped[urls.ALIASES.get(name, name)] = value
        else:
            flat[name] = value
    return scoped, flat


def of(url: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those for the store that a URL's first link is in."""
    scoped, flat = _sort(options)
    protocol = urls.protocol(url)
    # What is meant for plain HTTP may go over TLS, but not the reverse.
    general = scoped.get(protocol, scoped.get("http", {}) if protocol == "https" else {})
    return dict(scoped.get(_store(url), {**flat, **general}))


def for_job(
    given: Mapping[str, Any], named: list[str], results: list[tuple[list[str], dict[str, Any]]]
) -> dict[str, Any]:
    """A job's options, each under what it is for. `named` are the URLs that it was given.

    `results` has the URLs and the options of each earlier job's result that it reads.
    """
    scoped, flat = _sort(given)
    stores = [link for url in named for link in urls.links(url)[-1:] if is_url(link)]
    protocols = {*map(urls.protocol, stores)}.difference(_NEED_NONE) or {*map(urls.protocol, named)}
    if flat and len(kinds := sorted({name.replace("https", "http") for name in protocols})) > 1:
        example = ", ".join(f'"{kind}": {{...}}' for kind in kinds)
        cause = "this job has several kinds of store, so `storage_options` must say which each is for: {}"
        raise ValueError(Message(cause, f"{{{example}}}"))
    options = {**scoped, **{protocol: {**flat, **of(f"{protocol}://", scoped)} for protocol in protocols}}
    own = {*map(_store, stores)}
    for files, earlier in results:
        options |= {name: value for name, value in earlier.items() if name.startswith(credentials.OWN)}
        for store in {*map(_store, files)} - scoped.keys():
            is_replaced = store in own or not named
            options[store] = (is_replaced and of(store, given)) or of(store, earlier) or of(store, options)
    return options | {name: value for name, value in given.items() if name.startswith(credentials.OWN)}
