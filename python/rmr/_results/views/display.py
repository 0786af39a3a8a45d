"""A result's first records and its figures, as plain text and as HTML."""

from __future__ import annotations

import html
import itertools
import numbers
import reprlib
import unicodedata
from typing import TYPE_CHECKING, Any, NamedTuple

from rmr._base.errors import Error
from rmr._results.views.frames import table

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from rmr._results.stored import Stored

_ROWS = 10
_COLUMNS = 20
_CELL_WIDTH = 80
_LINE_WIDTH = 110
# Controls and line breaks, and surrogates, which no front end can encode. Joiners, which scripts need, stay.
_ESCAPED_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")
_DIRECTION_OVERRIDES = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
# Jupyter and Colab typeset `$x$` in any element that lacks these classes.
_NO_MATH = "tex2jax_ignore mathjax_ignore"


def label(thing: object, width: int = _CELL_WIDTH) -> str:
    """One short line that a reader can see all of. A string stands for itself, unless it is blank."""
    text = thing[: width + 1] if isinstance(thing, str) and thing.strip() else _brief(thing, width)
    text = "".join(ascii(letter)[1:-1] if _is_unseen(letter) else letter for letter in text)
    return text if len(text) <= width else text[: width - 1] + "…"


def _is_unseen(letter: str) -> bool:
    return unicodedata.category(letter) in _ESCAPED_CATEGORIES or letter in _DIRECTION_OVERRIDES


def _brief(thing: object, width: int) -> str:
    if isinstance(thing, numbers.Real) and not isinstance(thing, int) or hasattr(thing, "isoformat"):
        return str(thing)
    brief = reprlib.Repr()
    brief.maxstring = brief.maxother = brief.maxlong = width
    brief.maxdict = brief.maxlist = brief.maxtuple = 10
    brief.maxlevel = 3
    try:
        return " ".join(line.strip() for line in brief.repr(thing).splitlines())
    except ValueError:  # Python refuses to print an integer of thousands of digits.
        return f"<{type(thing).__name__}>"


class Display(NamedTuple):
    job: str
    stored: Stored
    length: int
    counters: dict[str, int]
    seconds: dict[str, float]
    functions: str
    is_reused: bool

    def _summary(self) -> str:
        count, skipped = self.length, self.counters["bad_records"]
        return (
            f"{count:,} record{'' if count == 1 else 's'} from {self.job} in {self.seconds['total']:.2f} s"
            + (f", {skipped:,} bad skipped" if skipped else "")
            + (
                f", {'reused from' if self.is_reused else 'written to'} {label(self.stored.output, 200)}"
                if self.stored.output
                else ""
            )
        )

    def _preview(self) -> tuple[list[Any], str]:
        """The first records, and a note on the rest. A result that cannot be read can still be shown."""
        try:
            records = [*itertools.islice(self.stored, _ROWS)]
        except (ValueError, Error, OSError) as error:
            return [], label(str(error), 400)
        rest = self.length - len(records)
        return records, f"... and {rest:,} more" if rest else ""

    def as_text(self) -> str:
        records, note = self._preview()
        lines = [label(_brief(record, _LINE_WIDTH), _LINE_WIDTH) for record in records]
        return "\n  ".join([f"<rmr.Result: {self._summary()}>", *lines, *filter(None, [note])])

    def as_html(self) -> str:
        """It sets no colour, so it suits any theme."""
        records, note = self._preview()
        rows, note = _rows(records, note)
        counters = [(name, f"{count:,}") for name, count in self.counters.items()]
        phases = [(phase, f"{seconds:.3f}") for phase, seconds in self.seconds.items()]
        return "".join(
            [
                f'<div class="{_NO_MATH}"><p><b>rmr.Result</b>: {_escaped(self._summary())}</p>',
                rows,
                *(f"<p>{_escaped(text)}</p>" for text in (note, self.functions) if text),
                (
                    '<details><summary style="cursor:pointer;display:list-item">Counters and phase '
                    "times</summary>"
                ),
                '<div style="display:flex;gap:2em;align-items:flex-start">',
                _table(["counter", "count"], [False, True], counters),
                _table(["phase", "seconds"], [False, True], phases),
                "</div></details></div>",
            ]
        )


def input_html(name: str, head: Callable[[int], list[Any]]) -> str:
    """The first records of a reader. One that cannot be read can still be shown."""
    try:
        records = head(_ROWS + 1)
        note = "... and more" * (len(records) > _ROWS)
    except (ValueError, TypeError, Error, OSError) as error:
        records, note = [], label(str(error), 400)
    rows, note = _rows(records[:_ROWS], note)
    return f'<div class="{_NO_MATH}"><p><b>{_escaped(name)}</b></p>{rows}<p>{_escaped(note)}</p></div>'


def _rows(records: list[Any], note: str) -> tuple[str, str]:
    """Their table, and the note to go under it."""
    columns = table(records)
    shown = dict(list(columns.items())[:_COLUMNS])
    if len(shown) < len(columns):
        note += f" ({_COLUMNS} of {len(columns)} columns shown)"
    to_right = [_are_numbers(cells) for cells in shown.values()]
    return _table(shown, to_right, zip(*shown.values(), strict=True)) if records else "", note


def _are_numbers(cells: list[Any]) -> bool:
    return all(cell is None or isinstance(cell, numbers.Number) for cell in cells)


def _escaped(text: str) -> str:
    # A formula cannot span elements, so this also stops front ends that ignore the classes.
    return html.escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def _table(names: Iterable[Any], to_right: list[bool], rows: Iterable[Iterable[Any]]) -> str:
    def row(tag: str, cells: Iterable[Any]) -> str:
        return "".join(
            f'<{tag} style="text-align:{"right" if is_right else "left"};white-space:pre-wrap">'
            f"{_escaped(label(cell))}</{tag}>"
            for cell, is_right in zip(cells, to_right, strict=True)
        )

    body = "".join(f"<tr>{row('td', cells)}</tr>" for cells in rows)
    head = f"<tr>{row('th', names)}</tr>"
    return f'<table style="margin-left:0;margin-right:0"><thead>{head}</thead><tbody>{body}</tbody></table>'
