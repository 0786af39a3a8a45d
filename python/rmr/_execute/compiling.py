"""Decides what becomes of a job's functions: compiled here, compiled in each worker after `setup`, or
interpreted.
"""

from __future__ import annotations

import functools

from rmr._base.errors import ROLES
from rmr._base.explanation import Explanation, Verdict
from rmr._base.messages import Message

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from rmr import _core
    from rmr._base.options import Options
    from rmr._base.tally import Tally
    from rmr._compile.job import Compilation
    from rmr._compile.snapshot import Snapshot
    from rmr._execute.request import Callables, Request
    from rmr._host.host import Host

_UNITS = {"mapper": "record", "key": "record", "sort_values": "value", "partitioner": "key"}


class Compiled:
    """What each of the job's processes needs. `texts` are the sources, if it has yet to compile them."""

    def __init__(self, request: Request, options: Options) -> None:
        self.roles, self._keys_are_grouped = request.callables.roles, request.folds
        self._takes_batches = request.callables.batch is not None
        self._is_required = options.compile == "require"
        self.program: _core.Program | None = None
        self.verdicts: dict[int, Verdict] = {}
        self.texts: dict[str, str] | None = None
        self._classes: list[type] = []
        self._compilation: Compilation | None = None
        callables = request.callables.numbered
        if options.compile == "never" or options.workers == 0:
            option = "`workers=0`" if options.compile != "never" else '`compile="never"`'
            self._settle({number: Verdict(str(Message(option)), []) for number in self.roles})
        elif self.roles and request.setup:
            from rmr._compile import sharing

            self.texts = sharing.texts(callables)
        elif self.roles:
            self._compile(callables, {})

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_compilation": None}

    def _compile(self, callables: list[Callable[..., Any]], texts: dict[str, str]) -> None:
        from rmr._compile.job import Compilation

        self._compilation = compilation = Compilation(
            callables, self.roles, self._keys_are_grouped, texts, self._takes_batches
        )
        self.program, self._classes = (
            compilation.program,
            compilation.unit.classes if compilation.program else [],
        )
        self._settle(compilation.verdicts())

    def _settle(self, verdicts: dict[int, Verdict]) -> None:
        self.verdicts = verdicts
        for number, verdict in verdicts.items():
            if self._is_required and verdict.refusal:
                template = '`compile="require"`, but the {} would be interpreted because of {}'
                raise ValueError(Message(template, ROLES[self.roles[number]], verdict.refusal))

    def after_setup(self, callables: list[Callable[..., Any]]) -> None:
        if self.texts is not None:
            self._compile(callables, self.texts)

    @property
    def suits_threads(self) -> bool:
        """Whether every function is compiled, and CPython does no more than compute when it redoes a call."""
        compilation = self._compilation
        return bool(compilation and not compilation.refusals and not compilation.unit.effects)

    def impurity(self, callables: Callables, keys_are_grouped: bool) -> str | None:
        """What the functions do that may make their results depend on more than can be seen, if anything."""
        from rmr._compile.job import Compilation

        compilation = self._compilation
        if compilation is None or callables.roles is not self.roles or self._takes_batches:
            compilation = Compilation(callables.numbered, callables.roles, keys_are_grouped, {}, False)
        sites = [*compilation.refusals.values(), *compilation.unit.effects]
        return str(sites[0]._replace(advice="")) if sites else None

    @property
    def has_loops(self) -> bool:
        return bool(self._compilation and self._compilation.unit.has_loops)

    def columns(self, number: int) -> set[str] | None:
        """The only columns of its records that a mapper reads, if that is known."""
        return self._compilation.columns.get(number) if self._compilation else None

    def frozen(self, callables: list[Callable[..., Any]]) -> list[Callable[..., Any]]:
        """The callables, with those that are compiled bound to what they had captured when they were."""

        @functools.cache
        def snapshot() -> Snapshot:
            from rmr._compile.snapshot import Snapshot

            assert self._compilation
            return Snapshot(self._compilation.unit)

        def bound(function: Callable[..., Any]) -> Callable[..., Any]:
            return lambda *arguments: snapshot().of(function)(*arguments)

        return [bound(one) if number in self.roles else one for number, one in enumerate(callables)]

    def for_engine(self, host: Host) -> tuple[_core.Program, list[bytes | None]] | None:
        return self.program and (self.program, [*map(host.pickles.name, self._classes)])

    def report(self, tally: Tally) -> None:
        """Only the process that compiled the functions can say where their sites are."""
        if self._compilation:
            tally.verdicts = self.verdicts
            for (number, site), count in tally.redone_at.items():
                place = (number, self._compilation.cause(site))
                tally.redone[place] = tally.redone.get(place, 0) + count
            tally.redone_at = {}

    def explanation(self, request: Request, tally: Tally) -> Explanation:
        self.report(tally)
        explanation = Explanation()
        for number, role in self.roles.items():
            name = f"{ROLES[role]} {request.callables.labels[number]}"
            explanation.functions[number] = (name, _UNITS.get(role, "group"))
        explanation.verdicts, explanation.redone = self.verdicts or tally.verdicts, tally.redone
        return explanation
