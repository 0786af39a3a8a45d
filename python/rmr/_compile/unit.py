"""The tables of one job's program, as its functions are lowered into them."""

from __future__ import annotations

import builtins
import sys

from rmr import _core
from rmr._compile import nodes, oracle
from rmr._compile.nodes import Node, Site

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A value may be a captured list, dict or set, and it may hold one.
IS_SHARED, HOLDS_SHARED = 1, 2
# Tests set this to have CPython redo one call in so many.
DECLINES_EVERY: int | None = None


class Function:
    """One function of the program, and what the analyses need of it."""

    def __init__(self, number: int, place: Site) -> None:
        self.number, self.place, self.signature, self.slots = number, place, "", 0
        self.parameters: list[Node] = []
        self.body: list[Node] = []
        self.is_generator = self.encloses = False
        self.is_lowered = False
        # Whether only the engine calls it.
        self.is_entry = False
        # The first thing that is not compiled and that every call may reach.
        self.obstacle: Site | None = None

    def _declared(self) -> list[tuple[str, Node]]:
        """Each parameter, after its text in the signature."""
        texts = [text for text in self.signature.split(", ") if text.strip("/*")]
        return [*zip(texts, self.parameters, strict=True)]

    def optional_parameters(self) -> list[Node]:
        return [parameter for text, parameter in self._declared() if text.endswith("=")]

    def bind(self, call: Node) -> list[tuple[Node, Node]] | None:
        """Each parameter with its argument in a call, unless a star on either side hides which is whose."""
        by_name = {text.rstrip("="): parameter for text, parameter in self._declared()}
        has_stars = any(name[0] == "*" for name in by_name) or any(
            argument.kind == "starred" for argument in call.positional
        )
        if has_stars or any(name not in by_name for name, _ in call.keywords):
            return None
        named = [(by_name[name], argument) for name, argument in call.keywords if name]
        return [*zip(self.parameters, call.positional, strict=False), *named]

    def as_data(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("signature", "slots", "body", "is_generator", "encloses")
        }


class Unit:
    def __init__(self, texts: dict[str, str]) -> None:
        self.texts = texts
        self.constants: list[Node] = []
        # For each constant, what it shares with the caller, and where it was first used.
        self.shares: list[int] = []
        self.constant_sites: list[Site] = []
        self.functions: list[Function] = []
        self.classes: list[type] = []
        self.class_data: list[dict[str, Any]] = []
        self.methods: dict[tuple[type, str], Any] = {}
        # For each attribute that the code names, the methods and properties that it may be.
        self.members: dict[str, list[Node]] = {}
        self.sites = [Site("", 0, "a record, or a result, of a kind that only CPython has", "")]
        # The parts that always decline, and those of them where CPython may do more than compute.
        self.gaps: list[Site] = []
        self.effects: list[Site] = []
        # The objects that are used there.
        self.left_to_cpython: list[Any] = []
        # Whether the time that a call takes may have little to do with the size of its record.
        self.has_loops = False
        # By the `id` of what they were made from, which is kept so that nothing else gets that.
        self.made: dict[Any, tuple[Any, Node]] = {}
        # All that was read from outside: by its owner's `id`, the owner and the values by name.
        self.reads: dict[int, tuple[Any, dict[str, Any]]] = {}
        # By `id`, what each captured container held: its tokens, or else its items.
        self.contents: dict[int, Any] = {}
        # By `id`, whether each captured defaultdict is indexed, which adds keys, or else searched.
        self.is_indexed: dict[int, bool] = {}
        # By its number, the object that a constant was made from.
        self.originals: dict[int, Any] = {}
        # The classes that the code raises. They are numbered after those that operations raise.
        self._raised: list[type] = []
        self._handlers: list[tuple[tuple[type, ...], list[int]]] = []

    def site(self, site: Site) -> int:
        self.sites.append(site)
        return len(self.sites) - 1

    def constant(self, node: Node, shares: int, site: Site) -> Node:
        self.constants.append(node)
        self.shares.append(shares)
        self.constant_sites.append(site)
        return Node("constant", len(self.constants) - 1)

    def scalar(self, value: int | None, site: Site) -> Node:
        """A constant that no source has."""
        encoded = _core.Codec.encode_data(value)
        assert encoded
        return self.constant(Node("data", encoded[0]), 0, site)

    def original(self, node: Node) -> Any:
        """The object that a node is known to be a copy of, or None."""
        return self.originals.get(node.parts[0]) if node.kind == "constant" else None

    def literal(self, node: Node) -> str | int | float | None:
        """The string or the number that a node is known to be."""
        value = self.original(node)
        return value if type(value) in (str, int, float) else None

    def has_method(self, name: str) -> bool:
        """Whether an attribute that the code names may be a method or a property of the user's."""
        return bool(self.members.get(name))

    def function(self, place: Site) -> Function:
        self.functions.append(Function(len(self.functions), place))
        return self.functions[-1]

    def function_of(self, node: Node) -> Function | None:
        """The function that a node is known to be."""
        node = self.constants[node.parts[0]] if node.kind == "constant" else node
        return self.functions[node.parts[0]] if node.kind == "function" else None

    def obstacle_in(self, node: Node) -> Site | None:
        """That of the first function which a constant is made of and which has one."""
        if node.kind == "constant":
            return self.obstacle_in(self.constants[node.parts[0]])
        own = self.functions[node.parts[0]].obstacle if node.kind == "function" else None
        return own or next(filter(None, map(self.obstacle_in, nodes.children(node.parts))), None)

    def read(self, owner: Any, name: str, value: Any) -> Any:
        """The value as it was when it was first read."""
        return self.reads.setdefault(id(owner), (owner, {}))[1].setdefault(name, value)

    def exception(self, kind: type) -> int:
        if kind in (known := _known_exceptions()):
            return known.index(kind)
        if kind not in self._raised:
            self._raised.append(kind)
        return len(known) + self._raised.index(kind)

    def handler(self, kinds: tuple[type, ...]) -> list[int]:
        """The numbers of the exceptions that it catches, which are filled in once all are known."""
        self._handlers.append((kinds, []))
        return self._handlers[-1][1]

    def program(self, entries: list[int | None]) -> _core.Program:
        # Only now, since a function's own imports may have brought in more of them.
        exceptions = [*_known_exceptions(), *self._raised]
        for kinds, caught in self._handlers:
            caught[:] = [at for at, kind in enumerate(exceptions) if issubclass(kind, kinds)]
        return _core.Program(
            {
                "constants": self.constants,
                "functions": [function.as_data() for function in self.functions],
                "classes": [
                    {**data, "methods": [method for method in data["methods"] if method[2] is not None]}
                    for data in self.class_data
                ],
                "entries": entries,
                "exceptions": [kind.__name__ for kind in exceptions],
                "habits": oracle.habits(),
                "declines_every": DECLINES_EVERY,
            }
        )


def _known_exceptions() -> list[type]:
    return [*map(_exception, _core.EXCEPTIONS)]


def _exception(name: str) -> type:
    """If its module has not been imported, nothing raises it, and nothing need catch it."""
    module, _, name = name.rpartition(".")
    return getattr(sys.modules.get(module) if module else builtins, name, object)
