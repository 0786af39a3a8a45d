"""Named reducers, and how each is split between the engine and Python."""

from __future__ import annotations

import functools

from rmr._base.options import whole
from rmr._host import folds

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, Literal

    from rmr._execute.request import Callables

    Name = Literal[
        "sum",
        "count",
        "min",
        "max",
        "mean",
        "first",
        "last",
        "list",
        "set",
        "count_distinct",
        "median",
        "stdev",
    ]

# A named reducer that runs in Python combines early only where that removes a good many values.
_COMBINE_FROM = 32
_BUILTINS = [(sum, "sum"), (len, "count"), (min, "min"), (max, "max"), (list, "list"), (set, "set")]
COMBINERS = ("sum", "min", "max", "first", "last")


class Top:
    def __init__(self, k: int, key: Callable[[Any], Any] | None) -> None:
        self.k, self.key = k, key

    def __call__(self, _: Any, values: Sequence[Any]) -> list[Any]:
        import heapq

        key = self.key

        def rank(value: Any) -> Any:
            # A NaN compares with nothing, and would leave the heap in an order that depends on the splits.
            score = value if key is None else key(value)
            return (True, score) if score == score else (False, 0)

        return heapq.nlargest(self.k, values, key=rank)

    def __repr__(self) -> str:
        return f"rmr.top({self.k})"


def top(k: int, key: Callable[[Any], Any] | None = None) -> Top:
    """A reducer that keeps each key's `k` largest values, largest first; equal ones stay in input order.

    A NaN counts as the smallest.

    >>> rmr.mapreduce(rmr.records([("a", 1), ("a", 3), ("a", 2)]), reducer=rmr.top(2)).to_dict()
    {'a': [3, 2]}
    """
    if key is not None and not callable(key):
        raise TypeError(f"key must be a function of one value, not {key!r}")
    return Top(whole("k", k, 1), key)


class Quantile:
    def __init__(self, share: float) -> None:
        self.share = share

    def __repr__(self) -> str:
        return f"rmr.quantile({self.share})"


def quantile(q: float) -> Quantile:
    """A reducer that gives the value below which the share `q` of a key's values lie, as NumPy's does.

    It is exact, on groups larger than memory too. Between two values it interpolates.

    Integers give a float where one holds the result exactly, decimals give a `Decimal`, and any NaN gives
    NaN.

    >>> rmr.mapreduce(rmr.records([("a", 10), ("a", 20)]), reducer=rmr.quantile(0.25)).to_dict()
    {'a': 12.5}
    """
    if isinstance(q, bool) or not hasattr(q, "__float__"):
        raise TypeError(f"q must be a number from 0 to 1, such as 0.95, not {q!r}")
    if not 0 <= q <= 1:
        raise ValueError(f"q must be from 0 to 1, such as 0.95 for the 95th percentile, not {q!r}")
    return Quantile(float(q))


def is_maker(reducer: Any) -> bool:
    return reducer is top or reducer is quantile


def _set(_: Any, values: Sequence[Any]) -> set[Any]:
    members = set(values)
    # Decoding makes some NaNs one object and others not, depending on the splits.
    if any(one != one for one in members):
        return {one for one in members if not _is_nan(one)} | {*[one for one in values if _is_nan(one)][:1]}
    return members


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and value != value


def _distinct(_: Any, values: Sequence[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


class _Named:
    """How a named reducer is split between the engine and Python: see `Aggregate` in src/plan.

    `when_sorted` takes the place of a fold whose result depends on the order of the values.
    """

    def __init__(
        self,
        fold: str = "collect",
        fold_rest: Callable[..., Any] | None = None,
        *,
        counts: bool = False,
        quantile: Any = None,
        reducer: Any = None,
        combiner: tuple[Callable[..., Any], int] | None = None,
        when_sorted: Callable[[Any, Sequence[Any]], Any] | None = None,
    ) -> None:
        self.fold, self.fold_rest, self.counts, self.quantile = fold, fold_rest, counts, quantile
        self.reducer, self.combiner, self.when_sorted = reducer, combiner, when_sorted


_NAMED = {
    "sum": _Named("sum", folds.total),
    "count": _Named("sum", counts=True),
    "min": _Named("min", folds.least, when_sorted=lambda key, values: folds.least(values, key)),
    "max": _Named("max", folds.most, when_sorted=lambda key, values: folds.most(values, key)),
    "mean": _Named("mean", folds.mean),
    "first": _Named("first", when_sorted=lambda _, values: values[0]),
    "last": _Named("last", when_sorted=lambda _, values: values[-1]),
    "list": _Named(),
    "set": _Named(reducer=_set, combiner=(_distinct, _COMBINE_FROM)),
    "count_distinct": _Named("distinct"),
    "median": _Named("ranked", functools.partial(folds.between, None), quantile="median"),
    "stdev": _Named("stdev"),
}


def name_of(reducer: Any) -> Any:
    """The name that a built-in function stands for; anything else as it is."""
    return next((name for builtin, name in _BUILTINS if reducer is builtin), reducer)


def is_named(reducer: Any) -> bool:
    return isinstance(reducer, str | Top | Quantile)


def _plan_of(reducer: Any, combiner: Any, sorts_values: bool) -> _Named:
    if isinstance(reducer, str) and reducer not in _NAMED:
        raise ValueError(
            f"there is no reducer named {reducer!r}; pass a function, or one of {', '.join(_NAMED)}"
        )
    if is_maker(reducer):
        example = "rmr.top(10)" if reducer is top else "rmr.quantile(0.95)"
        raise TypeError(
            f"rmr.{reducer.__name__} makes a reducer; call it with a "
            f"{'count' if reducer is top else 'share'}, as in: reducer={example}"
        )
    if isinstance(reducer, Quantile):
        return _Named(
            "ranked", functools.partial(folds.between, reducer.share), quantile={"at": reducer.share}
        )
    if is_named(combiner):
        if combiner not in COMBINERS:
            raise ValueError(
                f"{combiner!r} cannot be a combiner; pass a function, or one of {', '.join(COMBINERS)}"
            )
        return _Named(_NAMED[combiner].fold, _NAMED[combiner].fold_rest, reducer=reducer)
    if combiner is not None:
        return _Named(reducer=reducer, combiner=(lambda key, values: [combiner(key, values)], 2))
    if isinstance(reducer, Top):
        named = _Named(reducer=reducer, combiner=(reducer, max(2 * reducer.k, _COMBINE_FROM)))
    else:
        named = _NAMED[reducer] if isinstance(reducer, str) else _Named(reducer=reducer)
    # Combining early would see the values before they are sorted.
    if sorts_values and (named.when_sorted or named.combiner):
        return _Named(reducer=named.when_sorted or named.reducer)
    return named


def aggregate(
    reducer: Any, callables: Callables, combiner: Any = None, sorts_values: bool = False, column: Any = None
) -> dict[str, Any]:
    """The plan's `Aggregate`. Both are names, where they have any. That of a `column` is for `group_by`."""
    named = _plan_of(reducer, combiner, sorts_values)
    fold_rest = named.fold_rest
    if fold_rest and column is not None:
        fold_rest = functools.partial(folds.in_column, column, fold_rest)
    role = "reducer" if column is None or is_named(reducer) else "aggregate"
    return {
        "quantile": named.quantile,
        "fold": named.fold,
        "counts": named.counts,
        "fold_rest": callables.function("reducer", fold_rest, is_busy=False),
        "reducer": callables.function(role, named.reducer, given=reducer),
        "combiner": named.combiner
        and {
            "function": callables.function("combiner", named.combiner[0], given=combiner or reducer),
            "least": named.combiner[1],
        },
    }
