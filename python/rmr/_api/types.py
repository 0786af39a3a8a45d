"""`rmr.Input`. Only a type checker, or a program that names it, loads this."""

from collections.abc import Sequence
from typing import Any, Protocol

from rmr._base.keywords import Path
from rmr._host.arrays import Arrays
from rmr._inputs.readers import Reader, Records
from rmr._results.result import Result


class DataFrame(Protocol):
    def __arrow_c_stream__(self, *arguments: Any, **keywords: Any) -> Any: ...


_One = Path | Reader | Records | Arrays | Result[Any] | DataFrame
Input = _One | Sequence[_One]
