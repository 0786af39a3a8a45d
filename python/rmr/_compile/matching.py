"""Lowers a `case` to a condition."""

from __future__ import annotations

import ast
import functools

from rmr._compile import nodes
from rmr._compile.nodes import Node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr._compile.calls import Calls


# A pattern such as `int(n)` matches the subject itself.
_MATCHING_WHOLE = (bool, int, float, str, bytes, list, tuple, dict, set, frozenset)


def test(lowering: Calls, case: ast.match_case, subject: Node) -> Node:
    """Names are bound once the whole pattern has matched, and before its guard."""
    patterns = _Patterns(lowering, case.pattern)
    tests = [patterns.test(case.pattern, subject)]
    for name, value in patterns.captured:
        target = lowering.target(ast.copy_location(ast.Name(name), case.pattern))
        tests.append(Node("tuple", [Node("named", target, value)]))
    return _joined("and", [*tests, *([lowering.value(case.guard)] if case.guard else [])])


def _joined(kind: str, tests: list[Node]) -> Node:
    return functools.reduce(lambda later, earlier: Node(kind, [earlier, later]), tests[::-1])


class _Patterns:
    def __init__(self, lowering: Calls, whole: ast.pattern) -> None:
        self._lowering, self._whole, self._site = lowering, whole, lowering.site(whole)
        self.captured: list[tuple[str, Node]] = []

    def _constant(self, value: Any) -> Node:
        return self._lowering.constant(value, self._whole)

    def _compare(self, one: Node, comparison: str, other: Node) -> Node:
        return Node("compare", self._site, one, [(comparison, other)])

    def test(self, pattern: ast.pattern, subject: Node) -> Node:
        lowering, site = self._lowering, self._site
        if isinstance(pattern, ast.MatchValue):
            return self._compare(subject, "Eq", lowering.compared(pattern.value))
        if isinstance(pattern, ast.MatchSingleton):
            return self._compare(subject, "Is", self._constant(pattern.value))
        if isinstance(pattern, ast.MatchAs):
            self.captured += [(pattern.name, subject)] if pattern.name else []
            return self.test(pattern.pattern, subject) if pattern.pattern else self._constant(True)
        if isinstance(pattern, ast.MatchSequence):
            return self._sequence(pattern.patterns, subject)
        before = len(self.captured)
        if isinstance(pattern, ast.MatchOr):
            tests = [self.test(one, subject) for one in pattern.patterns]
            if len(self.captured) == before:
                return _joined("or", tests)
        if isinstance(pattern, ast.MatchMapping) and not pattern.rest:
            tests = [nodes.call(site, ".isinstance", subject, self._constant(("dict",)))]
            keys = lowering.values(pattern.keys)
            tests += [self._compare(key, "In", subject) for key in keys]
            tests += map(self.test, pattern.patterns, [Node("index", site, [subject, key]) for key in keys])
            return _joined("and", tests)
        if isinstance(pattern, ast.MatchClass) and (tested := self._instance(pattern, subject)):
            return tested
        raise lowering.refuse(pattern, "", "bind no names in `|`, and use no `**` in a pattern")

    def _instance(self, pattern: ast.MatchClass, subject: Node) -> Node | None:
        lowering, site = self._lowering, self._site
        is_one = lowering.is_instance(lambda: subject, pattern.cls, site)
        kinds = lowering.classes(pattern.cls)
        if not is_one or not kinds or len(kinds) > 1:
            return None
        by_position = len(pattern.patterns)
        if kinds[0] in _MATCHING_WHOLE and by_position == 1 and not pattern.kwd_attrs:
            return _joined("and", [is_one, self.test(pattern.patterns[0], subject)])
        names = [*getattr(kinds[0], "__match_args__", ())[:by_position], *pattern.kwd_attrs]
        patterns = [*pattern.patterns, *pattern.kwd_patterns]
        fields = getattr(kinds[0], "_fields", None) or getattr(kinds[0], "__dataclass_fields__", ())
        if len({*names}) < len(patterns) or not all(name in fields for name in names):
            return None
        parts = [Node("attribute", site, subject, name) for name in names]
        return _joined("and", [is_one, *map(self.test, patterns, parts)])

    def _sequence(self, patterns: list[ast.pattern], subject: Node) -> Node:
        site, count = self._site, len(patterns)
        star = next((at for at, one in enumerate(patterns) if isinstance(one, ast.MatchStar)), count)
        length = nodes.call(site, "len", subject)
        tests = [
            nodes.call(site, ".is_sequence", subject),
            self._compare(length, "GtE" if star < count else "Eq", self._constant(count - (star < count))),
        ]
        for at, one in enumerate(patterns):
            if not isinstance(one, ast.MatchStar):
                tests.append(
                    self.test(one, Node("index", site, [subject, self._constant(at - count * (at > star))]))
                )
            elif one.name:
                bounds = map(self._constant, (at, at + 1 - count or None, None))
                self.captured.append(
                    (one.name, nodes.call(site, "list", Node("slice", site, [subject, *bounds])))
                )
        return _joined("and", tests)
