"""The cache of inputs."""

import sys
import tempfile
from pathlib import Path

from .catalog import CATALOG
from .recipe import Order


class Store:
    """Keeps an input in `root/name` at scale 1, and in `root/name@scale` otherwise."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.root.mkdir(parents=True, exist_ok=True)

    def get(self, name: str, scale: float) -> Path:
        folder = self.root / (name if scale == 1 else f"{name}@{scale:g}")
        if not folder.exists():
            print(f"making {folder.name}", file=sys.stderr)
            with tempfile.TemporaryDirectory(prefix="making-", dir=self.root) as staging:
                staged = Path(staging, "input")
                staged.mkdir()
                CATALOG[name](Order(staged, scale, self.get))
                staged.rename(folder)
        return folder
