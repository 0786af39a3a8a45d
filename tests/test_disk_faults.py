"""Writes that fail, inputs that change, and scratch files that are damaged."""

import contextlib
import errno
import gzip
import os
import shutil
import signal
import stat
import threading

import pytest
import rmr
from faults import contents, first_time, names, own_mounts, run, wait_until
from support import write_files

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX limits and permissions")

LINES = [f"{number * 7919 % 100_003:09}" for number in range(60_000)]
TEXT = "".join(f"{line}\n" for line in LINES)
OLD = {"_SUCCESS": b"", "part-r-00000": b"old\n"}

FAILING = """
import resource
os.makedirs("tmp", exist_ok=True)
os.makedirs("disk/out", exist_ok=True)
{before}
for name, content in {old}.items():
    with open("disk/out/" + name, "wb") as file:
        file.write(content)
options = dict(overwrite=True, tmp_dir="tmp")
mapper = lambda line: (line, 1)
try:
    {job}
except OSError as error:
    print(error.errno, os.path.relpath(error.filename).split("/")[0], "space" in str(error))
print(*os.listdir("tmp"), *os.listdir("disk"), *sorted(os.listdir("disk/out")))
print(open("disk/out/part-r-00000").read(), end="")
"""
WRITES_OUTPUT = {
    "threads": "rmr.sort_lines('in', 'disk/out', **options)",
    "in-process": "rmr.wordcount('in', 'disk/out', workers=0, **options)",
}
WRITES_SCRATCH = {
    "spill": "rmr.sort_lines('in', 'disk/out', memory='512KB', workers=1, **options)",
    "run": "rmr.mapreduce('in', 'disk/out', mapper=mapper, reducer=sum, workers=1, **options)",
    "result": "rmr.sort_lines('in', **options)",
    "splits": "rmr.map(rmr.records(open('in')), 'disk/out', mapper=lambda _: None, workers=1, **options)",
}
JOINS_SEGMENTS = {"segments": "rmr.map('in', 'disk/out', mapper=mapper, workers=2, **options)"}
WRITERS = {**WRITES_OUTPUT, **WRITES_SCRATCH, **JOINS_SEGMENTS}


def check_failed_write(folder, before, job, number, place, **options):
    write_files(folder, {"in": TEXT})
    printed = run(FAILING.format(before=before, old=OLD, job=WRITERS[job]), folder, **options)
    assert printed == [f"{number} {place} True", "out _SUCCESS part-r-00000", "old"]


@pytest.mark.parametrize("job", [*WRITES_OUTPUT, *WRITES_SCRATCH])
def test_a_write_past_the_file_size_limit(job, tmp_path):
    before = "resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))"
    check_failed_write(tmp_path, before, job, errno.EFBIG, "tmp" if job in WRITES_SCRATCH else "disk")


@pytest.mark.parametrize("job", WRITERS)
def test_a_full_disk(job, tmp_path):
    place = "tmp" if job in WRITES_SCRATCH else "disk"
    before = f"assert os.system('mount -t tmpfs -o size=100k none {place} && mkdir -p disk/out') == 0"
    check_failed_write(tmp_path, before, job, errno.ENOSPC, place, prefix=own_mounts())


@pytest.mark.parametrize("portable", [{}, {"RMR_PORTABLE": "1"}], ids=["direct", "portable"])
def test_a_large_part_is_whole_or_an_error(portable, tmp_path):
    """Past 16 MB a part is written another way."""
    write_files(tmp_path, {"in": "".join(f"{number:0999}\n" for number in range(26_000))})
    script = """
        import filecmp, resource
        rmr.sort_lines("in", "out")
        resource.setrlimit(resource.RLIMIT_FSIZE, (22_000_000, 22_000_000))
        try:
            rmr.sort_lines("in", "out", reverse=True, overwrite=True)
        except OSError as error:
            print(error.errno, filecmp.cmp("in", "out/part-r-00000", shallow=False))
    """
    assert run(script, tmp_path, **portable) == [f"{errno.EFBIG} True"]


def test_unreadable_inputs_and_unwritable_folders(tmp_path):
    write_files(tmp_path, {"a/fine": "x", "a/file": "x", "b/fine": "x", "b/folder/file": "x"})
    (tmp_path / "shut").mkdir()
    for name, mode in {"a/file": 0, "b/folder": 0, "shut": 0o555}.items():
        (tmp_path / name).chmod(mode)
    script = """
        for input, output, tmp_dir in [("a", "out", None), ("b", "out", None),
                                       ("a/fine", "shut/out", None), ("a/fine", "out", "shut")]:
            for job in (rmr.wordcount, lambda *paths, **options: rmr.map(*paths, mapper=str, **options)):
                try:
                    job(input, output, tmp_dir=tmp_dir)
                except PermissionError as error:
                    print(os.path.relpath(error.filename))
    """
    # Root reads anything, unless it gives up that power.
    prefix = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    if prefix and os.system(" ".join([*prefix, "true"])):
        pytest.skip("root cannot give up its powers here")
    printed = run(script, tmp_path, prefix=prefix)
    (tmp_path / "b/folder").chmod(0o700)
    assert printed == ["a/file"] * 2 + ["b/folder"] * 2 + ["shut"] * 4
    assert names(tmp_path) == ["a", "b", "shut"]


def replace(path):
    shutil.copy(path, path.with_name("other"))
    path.with_name("other").replace(path)


def piped(path, chunks):
    """A named pipe whose thread starts on `chunks` once the job has listed its input and opened the pipe."""

    def write():
        with contextlib.suppress(BrokenPipeError), open(path, "wb") as pipe:
            for chunk in chunks:
                pipe.write(chunk)
                pipe.flush()

    os.mkfifo(path)
    threading.Thread(target=write, daemon=True).start()
    return path


CHANGES = {
    "halved": lambda path: os.truncate(path, path.stat().st_size // 20 * 10),
    "emptied": lambda path: os.truncate(path, 0),
    "removed": os.remove,
    "replaced": replace,
}


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize(
    ("change", "name"),
    [*((change, "in.txt") for change in CHANGES), ("halved", "in.gz"), ("emptied", "in.gz")],
)
def test_an_input_that_changes_mid_job(change, name, workers, tmp_path):

    text = TEXT.encode() * 5
    path = write_files(tmp_path, {name: gzip.compress(text, 0) if name == "in.gz" else text}) / name
    spoil, seen = CHANGES[change], []

    def mapper(line):
        if not seen:
            seen.append(spoil(path))

    with pytest.raises((OSError, rmr.InputError), match=name):
        rmr.map(path, tmp_path / "out", mapper=mapper, workers=workers)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("change", CHANGES)
def test_an_input_that_changes_under_a_built_in_job(change, workers, tmp_path):
    path = write_files(tmp_path, {"in.txt": TEXT}) / "in.txt"

    def first():
        CHANGES[change](path)
        yield b"a\n"

    with pytest.raises((OSError, rmr.InputError), match="in.txt"):
        rmr.wordcount([piped(tmp_path / "pipe", first()), path], workers=workers)


def damage(how):
    def damage_file(path):
        content = bytearray(path.read_bytes())
        if how == "flip":
            content[::50] = bytes(byte ^ 1 for byte in content[::50])
        elif how == "flip one" and content:
            content[len(content) // 2] ^= 1
        path.write_bytes(content[: len(content) // 2] if how == "truncate" else content)
        if how == "remove":
            path.unlink()

    return damage_file


@pytest.mark.parametrize("how", ["flip one", "truncate", "remove"])
@pytest.mark.parametrize("job", [rmr.wordcount, rmr.sort, rmr.sort_lines, rmr.distinct])
def test_a_damaged_spill(job, how, tmp_path, scratch):
    def chunks():
        yield TEXT.encode()
        wait_until(lambda: any(scratch.glob("*/work/spill-1")))
        damage(how)(next(scratch.glob("*/work/spill-0")))

    with pytest.raises(OSError, match="spill-0" if how == "remove" else "damaged.*spill-0"):
        job(piped(tmp_path / "pipe", chunks()), tmp_path / "out", memory="128KB", workers=1)
    assert (names(tmp_path), names(scratch)) == (["pipe"], [])


@pytest.mark.parametrize("how", ["flip", "truncate", "remove"])
@pytest.mark.parametrize(("pattern", "at"), [("*-0", 0), ("*-00000", -1)], ids=["run", "segment"])
def test_a_damaged_file_between_workers(pattern, at, how, tmp_path, scratch):
    text = write_files(tmp_path, {"in": TEXT}) / "in"
    trigger, damage_file = sorted(LINES)[at], damage(how)

    def reducer(key, values):
        if key == trigger:
            for path in scratch.glob(f"*/work/{pattern}"):
                damage_file(path)

    with pytest.raises(OSError, match="No such file" if how == "remove" else "damaged"):
        rmr.mapreduce(text, tmp_path / "out", mapper=lambda line: (line, 1), reducer=reducer, workers=1)
    assert (names(tmp_path), names(scratch)) == (["in"], [])


def test_damaged_splits_are_not_replayed(tmp_path, scratch):
    damage_file = damage("flip one")

    def mapper(line):
        if first_time(tmp_path / "flag"):
            damage_file(next(scratch.glob("*/work/*-splits")))
            os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(OSError, match="damaged"):
        rmr.map(rmr.records(LINES), mapper=mapper, workers=1)


def test_a_result_whose_file_was_cut_short(scratch):
    result = rmr.sort_lines(rmr.records(LINES))
    damage("truncate")(next(scratch.glob("*/store*")))
    with pytest.raises(rmr.Error, match="changed"):
        list(result)


def test_a_result_whose_file_is_damaged(scratch):
    result = rmr.map(rmr.records(LINES), mapper=int, workers=0)
    damage("flip one")(next(scratch.glob("*/store*")))
    with pytest.raises((OSError, rmr.InputError), match="damaged"):
        list(result)


def test_working_folders_are_private_whatever_the_umask(tmp_path, scratch):
    def modes(_):
        return [stat.S_IMODE(path.stat().st_mode) for path in (*scratch.iterdir(), *tmp_path.iterdir())]

    umask = os.umask(0)
    try:
        assert list(rmr.map(rmr.records([1]), tmp_path / "out", mapper=modes, workers=0)) == [0o700, 0o700]
    finally:
        os.umask(umask)
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o777


def test_a_sweep_takes_only_dead_jobs_folders(tmp_path, scratch):
    living = rmr.wordcount(rmr.records(["a"]))
    write_files(scratch, {"_rmr-scratch-notes/x": "mine"})
    (scratch / f"_rmr-scratch-{'1' * 16}").symlink_to(write_files(tmp_path, {"x": "mine"}))
    before = names(scratch)
    write_files(scratch, {f"_rmr-scratch-{'0' * 16}/work/spill-0": "dead"})
    rmr.wordcount(rmr.records(["b"])).close()
    assert (names(scratch), list(living)) == (before, [("a", 1)])
    assert contents(tmp_path) == contents(scratch / "_rmr-scratch-notes") == {"x": b"mine"}


def test_scratch_inside_the_input_is_not_read(tmp_path):
    write_files(tmp_path, {"in": "a"})
    results = [rmr.wordcount(tmp_path, tmp_dir=tmp_path) for _ in range(2)]
    assert [list(result) for result in results] == [[("a", 1)]] * 2
