"""A bzip2 file that several threads share, against Python's own decoder."""

import bz2
import random

import pytest
import rmr


def text(seed, size, letters="abcdefgh  "):
    draw = random.Random(seed)
    lines = ["".join(draw.choices(letters, k=draw.randrange(90))) for _ in range(size // 45)]
    return "".join(f"{line}\n" for line in lines).encode()


def letters_that_spell(mark):
    """A block lists the bytes that it uses as bits, so these put a false mark in every block."""
    return [chr(0x20 + at) for at in range(48) if mark >> (47 - at) & 1]


ARCHIVES = {
    "many blocks": lambda: bz2.compress(text(1, 3_500_000), 1),
    "many streams": lambda: b"".join(bz2.compress(text(n, n % 4 * 70_000), n % 9 + 1) for n in range(14)),
    "one empty stream": lambda: bz2.compress(b""),
    "long runs": lambda: bz2.compress((b"a" * 250 + b"\n") * 30_000),
    "false block marks": lambda: bz2.compress(text(2, 350_000, letters_that_spell(0x314159265359)), 1),
    "false end marks": lambda: bz2.compress(text(3, 350_000, letters_that_spell(0x177245385090)), 1),
}


@pytest.fixture(autouse=True)
def as_a_stream(split_bytes):
    """An archive that is smaller than a split would be read whole by one thread."""
    split_bytes(40)


def lines(tmp_path, archive, workers):
    (tmp_path / "in.bz2").write_bytes(archive)
    # With no such field, every key is the same, and the lines keep their order.
    return list(rmr.sort_lines(tmp_path / "in.bz2", field=2, sep="\0", encoding=None, workers=workers))


@pytest.mark.parametrize("workers", [2, 7])
@pytest.mark.parametrize("name", ARCHIVES)
def test_lines_come_whole_and_in_order(tmp_path, name, workers):
    archive = ARCHIVES[name]()
    assert lines(tmp_path, archive, workers) == bz2.decompress(archive).splitlines()


def test_damage_anywhere_fails_the_job(tmp_path):
    draw, first = random.Random(4), bz2.compress(text(4, 220_000), 1)
    whole = first + bz2.compress(text(5, 2000))
    ends = [*range(11, 30), *range(len(first) - 12, len(first) + 16), *range(len(whole) - 12, len(whole))]
    damaged = [whole[:end] for end in ends if end != len(first)] + [whole + b"junk", b"junk" + whole]
    for at in [
        0,
        2,
        5,
        11,
        len(first) - 8,
        len(first) - 2,
        len(first) + 5,
        *draw.sample(range(99, 50_000), 9),
    ]:
        damaged.append(whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :])
    for archive in damaged:
        with pytest.raises(rmr.InputError, match="in.bz2: the archive is truncated or corrupt"):
            lines(tmp_path, archive, 3)
