"""rmr's exceptions, and the wording of those that the engine raises."""

from __future__ import annotations

import os

from rmr import _core
from rmr._base.messages import Message

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SHOWN = 200
# What messages call each of the engine's roles.
ROLES = {
    "mapper": "mapper",
    "reducer": "reducer",
    "combiner": "combiner",
    "partitioner": "partitioner",
    "key": "key function",
    "sort_values": "sort_values function",
    "aggregate": "aggregate function",
}


class Error(Exception):
    """The base of rmr's own exceptions. Attributes that do not apply are None."""

    __module__ = "rmr"
    path: str | None = None
    line: int | None = None
    record: str | bytes | None = None


class InputError(Error):
    """An input could not be read. Has `path`, `line` and `record`."""

    __module__ = "rmr"


class JobError(Error):
    """A function failed, or emitted what it may not, or a worker kept dying.

    Has `path`, `line` and `record`, or `key`. The function's own exception is the `__cause__`.
    """

    __module__ = "rmr"
    key: object = None


class UnfitRecord(TypeError):
    """Raised by a mapper of rmr's own, so that no function of the user's is blamed."""


class UnfitKey(TypeError):
    """An object cannot be a key."""


class Misfit(JobError):
    """A value does not fit the type of its column."""


class NeedsAnotherRun(Exception):
    """A shortcut failed: a sum of decimals must round, or a value does not fit its foreseen type."""


class NeedsWorkers(Exception):
    """Compiled functions leave too much to CPython for one process to do."""


class Described:
    """A bad record. It does not parse if it `is_input`'s fault; `role` is that of a function that raised."""

    def __init__(
        self, path: str, line: int | None, text: bytes, cause: str, is_input: bool, role: str | None
    ) -> None:
        self.path, self.line, self.is_input, self.role = path, line, is_input, role
        self.record = _as_text(text)
        self.cause = Message("the {} raised {}", ROLES[role], cause) if role else cause


def shown(thing: object) -> str:
    """The start of a `repr`, made without building all of a large one."""
    import reprlib

    brief = reprlib.Repr()
    brief.maxstring = brief.maxother = _SHOWN
    brief.maxdict = brief.maxlist = brief.maxtuple = 12
    brief.maxlevel = 4
    return brief.repr(thing)


def _as_text(record: bytes) -> str | bytes:
    try:
        return record.decode()
    except UnicodeDecodeError:
        return record


def _place(path: str, line: int | None) -> str:
    path = os.fsencode(path).decode(errors="backslashreplace")
    return path if line is None else f"{path}, line {line}"


def usage_error(message: str) -> ValueError:
    return ValueError(message)


def internal_error(detail: str) -> Error:
    return Error(
        f"rmr's engine failed ({detail}); no output was written. This is a bug in rmr, so please report it"
    )


def os_error(number: int, cause: str | None, advice: str, path: str) -> OSError:
    return OSError(number, Message("{}; {}", cause or os.strerror(number), advice), path)


def input_error(path: str, line: int | None, cause: str) -> InputError:
    error = InputError(Message("{}: {}", _place(path, line), cause))
    error.path, error.line = path, line
    return error


def record_error(bad: Described, raised: BaseException | None, remark: str = "") -> Error:
    cause = Message("{}{}", bad.cause, remark)
    error: Error
    if bad.is_input:
        error = input_error(bad.path, bad.line, cause)
    else:
        # Without a line, the engine holds no text of the record, only its repr.
        lines = [
            Message("{}: {}", _place(bad.path, bad.line), cause),
            f"record: {shown(bad.record) if bad.line else bad.record!s}",
        ]
        if bad.role:
            lines += [
                *_raised_at(raised),
                Message("Fix the function, or pass `max_bad_records=` to skip such records."),
            ]
        error = JobError(_indented(lines))
        error.path, error.line, error.__cause__ = bad.path, bad.line, raised
    error.record = bad.record
    return error


def group_error(key_tokens: bytes, cause: str) -> JobError:
    import pickle

    return key_error(None, _core.Codec(pickle.dumps, pickle.loads).decode(key_tokens), ValueError(cause))


def key_error(role: str | None, key: object, raised: BaseException) -> JobError:
    """With no `role`, the exception is rmr's own objection to what a function returned."""
    name = role and ROLES[role]
    cause = f"the {name} raised {type(raised).__name__}: {raised}" if role else message_of(raised)
    lines = [Message("key {}: {}", shown(key), cause), *_raised_at(raised)]
    misused = isinstance(raised, TypeError) or isinstance(getattr(raised, "obj", None), _core.Values)
    if role and len(lines) == 1:
        lines.append(f"Emit values that this {name} can work on, or pass a function of your own.")
    elif role in ("reducer", "combiner") and misused:
        lines.append(
            f"A {name} gets a key and all of its values, as in: lambda key, values: sum(values). They "
            "are a read-only sequence; list(values) makes a list of them."
        )
    elif role == "aggregate" and misused:
        lines.append(
            "It gets the values of its column as a read-only sequence; list(values) makes a list of them."
        )
    elif isinstance(raised, UnfitKey):
        # By now the group's own key was accepted, so this one is a value to sort by.
        lines.append("Pick out what to sort by, as in: sort_values=lambda value: value[0]")
    error = JobError(_indented(lines))
    error.key, error.__cause__ = key, raised
    return error


def message_of(error: BaseException) -> str:
    """As `str`, but a `Message` stays one."""
    return error.args[0] if len(error.args) == 1 and isinstance(error.args[0], Message) else str(error)


def _indented(lines: list[str]) -> Message:
    return Message("\n  ".join(["{}"] * len(lines)), *lines)


def _raised_at(raised: BaseException | None) -> list[str]:
    """Names the first frame of the user's own code."""
    frames = raised.__traceback__ if raised else None
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith("rmr."):
        frames = frames.tb_next
    if frames is None:
        return []
    code = frames.tb_frame.f_code
    return [f"raised in {code.co_name} ({code.co_filename}, line {frames.tb_lineno})"]


def require(module: str, extra: str, purpose: str) -> Any:
    """Imports an optional dependency, or says how to install it."""
    import importlib

    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"{purpose} needs {package}: run `pip install {package}`, "
            f"or `pip install '.[{extra}]'` in rmr's checkout"
        ) from error
