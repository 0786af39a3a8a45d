"""Helpers that several test modules share."""

from pathlib import Path


def write_files(folder, files):
    """Writes `{relative name: str or bytes}` under `folder`, and returns it."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(folder)


def read_parts(output):
    """The bytes of each part file of a complete output, in order."""
    assert Path(output, "_SUCCESS").exists()
    return [path.read_bytes() for path in sorted(Path(output).rglob("part-*"))]


def hadoop_part(key, partitions):
    """Where Hadoop's HashPartitioner puts a Text with these bytes."""
    hashed = 1
    for byte in key:
        hashed = (31 * hashed + (byte - 256 if byte > 127 else byte)) % 2**32
    return (hashed & 0x7FFFFFFF) % partitions
