"""All of the package's code that depends on the operating system."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import subprocess
    from collections.abc import Iterator

_CGROUP_FILES = [
    ("", "memory.max", "memory.current", "inactive_file"),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
]


def available_memory(root: str = "/") -> int:
    """Bytes that could be used without swapping or passing a container's limit."""
    try:
        return min(_fields(f"{root}proc/meminfo")["MemAvailable:"] * 1024, *_cgroup_room(root), 1 << 62)
    except (OSError, KeyError):
        pass
    if sys.platform == "win32":
        import ctypes

        status = (ctypes.c_uint64 * 8)(64)
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(status[2])
    else:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2


def _read(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.read())


def _fields(path: str) -> dict[str, int]:
    return {name: int(number) for name, number, *_ in map(str.split, _read(path).splitlines())}


def _cgroup_room(root: str) -> Iterator[int]:
    """What is left under the limit of this process's control group, and of each group above it."""
    membership = f"{root}proc/self/cgroup"
    groups = (
        dict(line.split(":", 2)[1:] for line in _read(membership).splitlines())
        if os.path.exists(membership)
        else {}
    )
    for controller, limit, usage, cache in _CGROUP_FILES:
        names = groups.get(controller, "").split("/")
        for depth in range(len(names)):
            folder = os.path.join(f"{root}sys/fs/cgroup", controller, *names[: depth + 1], "")
            try:
                ceiling = int(_read(folder + limit))
                yield ceiling - int(_read(folder + usage)) + _fields(folder + "memory.stat").get(cache, 0)
            except (OSError, ValueError):
                continue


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


def sync_directory(path: str) -> None:
    if sys.platform != "win32" and os.access(path, os.R_OK):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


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
    return subprocess.Popen(
        [*command, str(handle)], stdin=PIPE, stdout=PIPE, stderr=PIPE, env=environment, **apart
    )  # type: ignore[call-overload, no-any-return]


def inherited_pipe(name: str) -> int:
    """The descriptor of the pipe that `spawn` named."""
    if sys.platform == "win32":
        import msvcrt

        return msvcrt.open_osfhandle(int(name), 0)
    else:
        os.set_inheritable(int(name), False)
        return int(name)


def kill(process: subprocess.Popen[bytes]) -> None:
    """Ends a process from `spawn`, and the processes that it started."""
    if sys.platform == "win32":
        process.kill()
    else:
        try:
            os.killpg(process.pid, 9)
        except (ProcessLookupError, PermissionError):
            pass
