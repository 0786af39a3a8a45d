"""Refuses functions that cannot work, before any input is read, and names the fix."""

from __future__ import annotations

import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Flags of a function's code.
_GENERATOR, _ASYNC = 0x20, 0x80 | 0x200
_USAGE = {
    "mapper": (
        1,
        "one record, as in: lambda line: [(word, 1) for word in line.split()]. "
        "A pair is one record, and rmr.context.offset is Hadoop's key",
    ),
    "reducer": (2, "a key and its values, as in: lambda key, values: sum(values)"),
    "combiner": (2, "a key and some of its values, as in: lambda key, values: sum(values)"),
    "partitioner": (2, "a key and the number of parts, as in: lambda key, partitions: len(key) % partitions"),
    "sort_values function": (1, "one value"),
    "key function": (1, "one record"),
    "aggregate function": (1, "the values of its column, as in: lambda values: max(values) - min(values)"),
    "setup": (0, "no arguments"),
}


def check(role: str, function: Any) -> None:
    count, usage = _USAGE[role]
    if not callable(function):
        raise TypeError(f"the {role} must be a function, not {function!r}; it takes {usage}")
    if _surely_fits(role, function, count):
        return
    import inspect

    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"the {role} must not be async; call asyncio.run inside a plain function")
    if role in ("reducer", "combiner") and _adds_its_arguments(function):
        raise TypeError(
            f'the {role} combines two values, as in Spark, but it takes {usage}. Or pass {role}="sum"'
        )
    if role == "combiner" and inspect.isgeneratorfunction(function):
        raise TypeError(
            "the combiner must return one value, of the kind that the mapper emits, and not yield"
        )
    try:
        inspect.signature(function, follow_wrapped=False).bind(*range(count))
    except ValueError:
        # Many built-in functions do not say what they take.
        pass
    except TypeError as error:
        raise TypeError(f"the {role} has the wrong arguments ({error}); it takes {usage}") from None


def _surely_fits(role: str, function: Any, count: int) -> bool:
    """Most functions do, and importing `inspect` takes longer than a small job."""
    if type(function) is not types.FunctionType or vars(function):
        return False
    code = function.__code__
    is_plain = not code.co_flags & (_ASYNC | _GENERATOR * (role == "combiner")) and not code.co_kwonlyargcount
    # One operator on its two arguments has no names.
    return is_plain and code.co_argcount == count and bool(count != 2 or code.co_names)


def _adds_its_arguments(function: Any) -> bool:
    """Whether it is one operator on its two arguments, which a key and its values never support."""
    import dis
    import operator

    if any(function is known for known in (operator.add, operator.mul, operator.or_, operator.and_)):
        return True
    if not hasattr(function, "__code__"):
        return False
    loaded: set[str] = set()
    steps = []
    for step in dis.get_instructions(function):
        if step.opname.startswith("LOAD_FAST"):
            loaded.update(step.argval if isinstance(step.argval, tuple) else [step.argval])
        elif not step.opname.startswith(("RESUME", "RETURN")):
            steps.append(step)
    return (
        len(loaded) == 2
        and len(steps) == 1
        and steps[0].opname.startswith("BINARY")
        and "SUBSCR" not in steps[0].opname
        and steps[0].argrepr != "[]"
    )
