"""Text that was not generated: the Linux source and this machine's logs."""

import subprocess
import tarfile
from collections.abc import Iterator
from pathlib import Path

from ..task import UnavailableError
from .recipe import FILE, Order

PACKAGE = "linux-source-6.1"
NOMINAL_BYTES = 500_000_000


def _write_repeated(text: bytes, size: int, order: Order) -> None:
    """Repeats or cuts `text` to the end of the line that holds byte number `size`."""
    copies, rest = divmod(size, len(text))
    with (order.folder / FILE).open("wb") as file:
        file.writelines([text] * copies)
        file.write(text[: text.find(b"\n", rest) + 1] if rest else b"")


def kernel_archive(order: Order) -> None:
    try:
        for command in (f"apt-get download {PACKAGE}", f"dpkg-deb --extract {PACKAGE}_*.deb .", "rm *.deb"):
            subprocess.run(command, shell=True, cwd=order.folder, check=True, capture_output=True, text=True)
    except subprocess.CalledProcessError as error:
        reason = error.stderr.strip().rpartition("\n")[2]
        raise UnavailableError(f"needs Debian's {PACKAGE}, and `{error.cmd}` failed: {reason}") from None


def _c_files(order: Order) -> Iterator[tuple[str, bytes]]:
    (archive,) = order.get("kernel-archive", 1).rglob(f"{PACKAGE}.tar.xz")
    with tarfile.open(archive, "r|xz") as members:
        for member in members:
            if member.isfile() and member.name.endswith(".c"):
                yield member.name, members.extractfile(member).read()


def code(order: Order) -> None:
    """Every .c file, joined in sorted order."""
    if order.scale == 1:
        with (order.folder / FILE).open("wb") as file:
            file.writelines(text for _, text in sorted(_c_files(order)))
    else:
        text = (order.get("code", 1) / FILE).read_bytes()
        _write_repeated(text, order.count(len(text)), order)


def source_tree(order: Order) -> None:
    """The .c files in their folders, until the size is reached or they run out."""
    wanted = order.count(NOMINAL_BYTES)
    for name, text in _c_files(order):
        # Dots would let peers' globs match folders, and rmr passes over names that start with "_".
        path = order.folder / (name.removesuffix(".c").replace(".", "-").replace("/_", "/") + ".c")
        path.parent.mkdir(parents=True, exist_ok=True)
        wanted -= path.write_bytes(text[: text.find(b"\n", wanted) + 1 or None])
        if wanted <= 0:
            break


def system_logs(order: Order) -> None:
    """The readable logs, repeated to the size: real lines, but few distinct ones."""
    lines = []
    for path in sorted(Path("/var/log").rglob("*.log")):
        try:
            lines += path.read_text("utf-8", "replace").splitlines()
        except OSError:
            continue
    text = "".join(f"{line}\n" for line in lines if line and line.isprintable())
    if not text:
        raise UnavailableError("no log under /var/log is readable")
    _write_repeated(text.encode(), order.count(NOMINAL_BYTES), order)
