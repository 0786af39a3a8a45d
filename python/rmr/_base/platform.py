"""All of the package's code that depends on the operating system."""

from __future__ import annotations

import errno
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import subprocess
    from collections.abc import Iterator

# For each version of control groups: its controller, a limit, the usage, and the prefix of its statistics.
_CGROUP_FILES = [
    ("", "memory.max", "memory.current", ""),
    ("", "memory.high", "memory.current", ""),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
]


def available_memory(root: str = "/") -> int:
    """Bytes that could be used without swapping or passing a container's limit."""
    return max(min([_machine_room(root), *_cgroup_room(root)]), 0)


def _machine_room(root: str) -> int:
    if kilobytes := _fields(os.path.join(root, "proc/meminfo")).get("MemAvailable:"):
        return kilobytes * 1024
    if sys.platform == "win32":
        import ctypes

        status = (ctypes.c_uint64 * 8)(64)
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(status[2])
    else:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2


def _read(path: str) -> str:
    """Empty where the system has no such file."""
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read()).strip()
    except OSError:
        return ""


def _fields(path: str) -> dict[str, int]:
    rows = map(str.split, _read(path).splitlines())
    return {row[0]: int(row[1]) for row in rows if len(row) > 1 and row[1].isdigit()}


def _cgroup_room(root: str) -> Iterator[int]:
    """What is left under the limit of this process's control group, and of each group above it."""
    rows = [line.split(":", 2) for line in _read(os.path.join(root, "proc/self/cgroup")).splitlines()]
    groups = {row[1]: row[2] for row in rows if len(row) == 3}
    for controller, limit, usage, prefix in _CGROUP_FILES:
        names = groups.get(controller, "").rstrip("/").split("/")
        for depth in range(len(names)):
            folder = os.path.join(root, "sys/fs/cgroup", controller, *names[: depth + 1], "")
            if (ceiling := _read(folder + limit)).isdigit():
                # Cached files count as used, but give way when memory is wanted.
                fields = _fields(folder + "memory.stat")
                cache = fields.get(prefix + "inactive_file", 0) + fields.get(prefix + "active_file", 0)
                yield int(ceiling) - max(int(_read(folder + usage) or 0) - cache, 0)


def try_lock(descriptor: int) -> bool:
    """Takes a lock that ends with the descriptor, and so with the process however it dies."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def is_own(status: os.stat_result) -> bool:
    return sys.platform == "win32" or status.st_uid == os.geteuid()


def host_name() -> str:
    return os.environ.get("COMPUTERNAME", "") if sys.platform == "win32" else os.uname().nodename


def is_mount(path: str) -> bool:
    """Unlike `os.path.ismount`, also true of a directory bound from the same disk."""
    # Linux refuses to rename between mounts before it looks for the file, which here does not exist.
    absent = f".rmr-{os.urandom(8).hex()}"
    try:
        os.rename(os.path.join(path, absent), os.path.join(os.path.dirname(path), absent))
    except OSError as error:
        if error.errno == errno.EXDEV:
            return True
    return os.path.ismount(path)


def sync_directory(path: str) -> None:
    if sys.platform != "win32" and os.access(path, os.R_OK):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            # Some network file systems cannot sync a directory.
            if error.errno != errno.EINVAL:
                raise OSError(error.errno, f"{error.strerror}; check the disk", path) from None
        finally:
            os.close(descriptor)


def pipe() -> tuple[int, int]:
    """Its writing end is not in the place of a standard stream, even if the caller has closed those."""
    reading, writing = os.pipe()
    taken = []
    while writing <= 2:
        taken.append(writing)
        writing = os.dup(writing)
    for descriptor in taken:
        os.close(descriptor)
    return reading, writing


def spawn(command: list[str], environment: dict[str, str], pipe: int) -> subprocess.Popen[bytes]:
    """Starts a process out of Ctrl-C's reach, with its standard streams piped and `pipe` named last."""
    import subprocess
    from subprocess import PIPE

    if sys.platform == "win32":
        import msvcrt

        handle = msvcrt.get_osfhandle(pipe)
        os.set_handle_inheritable(handle, True)
        startup = subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]})
        apart = {"startupinfo": startup, "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    else:
        handle, apart = pipe, {"pass_fds": [pipe], "start_new_session": True}
    process: subprocess.Popen[bytes] = subprocess.Popen(
        [*command, str(handle)], stdin=PIPE, stdout=PIPE, stderr=PIPE, env=environment, **apart
    )  # type: ignore[call-overload]
    return process


def inherited_pipe(name: str) -> int:
    """The descriptor of the pipe that `spawn` named."""
    if sys.platform == "win32":
        import msvcrt

        return msvcrt.open_osfhandle(int(name), 0)
    else:
        os.set_inheritable(int(name), False)
        return int(name)


def keep_from_forks(*descriptors: int) -> None:
    """A forked child that held a worker's pipes would hide the worker's death from the driver."""

    def disconnect() -> None:
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in descriptors:
            os.dup2(nothing, descriptor, inheritable=False)
        os.close(nothing)

    if sys.platform != "win32":
        os.register_at_fork(after_in_child=disconnect)


def kill(process: subprocess.Popen[bytes]) -> None:
    """Ends a process from `spawn`, and the processes that it started."""
    if sys.platform == "win32":
        process.kill()
    else:
        try:
            os.killpg(process.pid, 9)
        except (ProcessLookupError, PermissionError):
            pass
