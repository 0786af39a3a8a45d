"""Takes URLs apart. The user's own is parsed once, by `admit`, and a listed name never is."""

from __future__ import annotations

import functools
import inspect
import re
from typing import Any

from rmr._base.errors import require
from rmr._base.options import is_url
from rmr._storage import credentials

ALIASES = {"s3a": "s3", "gcs": "gs", "abfs": "az", "abfss": "az", "ssh": "sftp", "arrow_hdfs": "hdfs"}
_EXTRAS = {
    "s3": ("s3fs", "s3"),
    "az": ("adlfs", "azure"),
    "gs": ("gcsfs", "gcs"),
    "sftp": ("paramiko", "sftp"),
}
_EXTRAS["http"] = _EXTRAS["https"] = ("aiohttp", "remote")
# A cached copy may be of another version than the one that was listed.
_CACHES = re.compile(r"\A((simple|file|block)cache::|cached::)+")
# The name of an access point, which stands for a bucket, has slashes.
_AUTHORITY = re.compile(r"arn:[^/]*/([^/]+/(accesspoint|bucket)/)?[^/]+|[^/]*")
_OUTER = credentials.OWN + "in "


def protocol(url: str) -> str:
    scheme = _CACHES.sub("", url).partition(":")[0]
    return ALIASES.get(scheme, scheme)


def driver(url: str) -> Any:
    """fsspec's class for a URL."""
    fsspec, name = require("fsspec", "remote", "a URL"), protocol(url)
    if name in _EXTRAS:
        require(*_EXTRAS[name], f"a URL that starts with {url.partition('://')[0]}://")
    return fsspec.get_filesystem_class(name)


def uncached(url: str) -> str:
    return _CACHES.sub("", url)


@functools.cache
def _takes_a_file(kind: Any) -> bool:
    return "fo" in inspect.signature(kind.__init__).parameters


def is_container(url: str) -> bool:
    """Whether the URL leads into another file, as `zip://logs::s3://bucket/all.zip` does."""
    try:
        return protocol(url) not in _EXTRAS and _takes_a_file(driver(url))
    except ValueError:
        # The first request reports an unknown protocol.
        return False


def has_host(url: str) -> bool:
    """Whether what follows the protocol names a server or a bucket."""
    return protocol(url) in _EXTRAS or bool(driver(url)._get_kwargs_from_urls(f"{protocol(url)}://host/path"))


def links(url: str) -> list[str]:
    """Those of the user's own URL, from the file that it names to the store that holds it."""
    scheme, _, rest = url.partition("://")
    if not (is_url(url) and "::" in rest and is_container(url)):
        return [url]
    path, _, outer = rest.partition("::")
    return [f"{scheme}://{path}", *links(outer)]


def admit(url: str, options: dict[str, Any]) -> str:
    """The user's URL as it may be shown. `options` get its credentials, and where its path ends."""
    shown = [credentials.hide(link, options) for link in links(url)]
    options.update({_OUTER + "::".join(shown[at:]): None for at in range(1, len(shown))})
    return "::".join(shown)


def cut(url: str, options: dict[str, Any]) -> tuple[str, str, str]:
    """The store's URL, the path in it, and the URL of the file that holds the store, if one does."""
    scheme, _, rest = url.partition("://")
    if is_container(url):
        joints = (joint.start() for joint in re.finditer("(?=::)", rest))
        end = next((at for at in joints if _OUTER + rest[at + 2 :] in options), len(rest))
        path = rest[:end].lstrip("/")
        return f"{scheme}:/", f"/{path}" if path else "", rest[end + 2 :]
    authority = _AUTHORITY.match(rest)
    assert authority
    return f"{scheme}://{authority[0]}", rest[authority.end() :], ""
