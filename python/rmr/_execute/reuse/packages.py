"""What tells one version of an installed package from another."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import sys


def _plain(name: str) -> str:
    return name.lower().replace("-", "_").replace(".", "_")


def _read(path: str) -> bytes:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read()
    return b""


def version(package: str) -> list[object]:
    """What it says of itself, its first file, and what its installer recorded.

    `importlib.metadata` would take far longer than a skipped job may.
    """
    spec = getattr(sys.modules.get(package), "__spec__", None)
    with contextlib.suppress(ImportError, ValueError):
        spec = spec or importlib.util.find_spec(package)
    found: list[object] = [str(getattr(sys.modules.get(package), "__dict__", {}).get("__version__"))]
    if spec is None:
        return found
    if spec.origin and spec.origin.endswith(".py"):
        found.append(_read(spec.origin))
    for home in spec.submodule_search_locations or filter(None, [spec.origin]):
        site = os.path.dirname(home)
        infos = (
            sorted(name for name in os.listdir(site) if name.endswith("-info")) if os.path.isdir(site) else []
        )
        own = [info for info in infos if _plain(info.partition("-")[0]) == _plain(package)]
        # A distribution may have another name than its package, as scikit-learn has.
        starts = [f"\n{package}{end}".encode() for end in "/."]
        own = own or [
            info for info in infos if any(map((b"\n" + _read(f"{site}/{info}/RECORD")).__contains__, starts))
        ]
        found += [(info, _read(f"{site}/{info}/METADATA"), _read(f"{site}/{info}/PKG-INFO")) for info in own]
    return found
