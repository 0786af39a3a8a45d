"""Decides the columns of a job's Parquet or CSV, and whether Parquet can be written as its records come.

It can if footers or headers tell the types, and the job only moves rows. Rows then travel without their
names, and the parts serve as the `Result`'s records. If a value does not fit after all, the job starts again
the other way: it stores its records, finds their types in one pass, and encodes them in another.
"""

from __future__ import annotations

from rmr import _core
from rmr._base.errors import JobError, shown
from rmr._base.messages import Message
from rmr._inputs.columns import distinct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rmr._base.options import Options
    from rmr._execute.request import Request
    from rmr._inputs.listing import Listing


class OutputColumns:
    """`kept` are the types that the columns came with. If the records are known to be rows of just those,
    `names` and `row_type` say so.
    """

    def __init__(self, request: Request, listing: Listing, options: Options, may_foresee: bool) -> None:
        known = request.output_columns(listing, options.has_columns)
        self._is_typed, self._in_folders = options.output_format == "parquet", options.partition_by
        self.kept = distinct(field for one in known for field in one.fields)
        self._set = options.schema
        # What an output with no records gets.
        self.expected = [*dict.fromkeys(name for one in known for name in one.names or ())]
        for name in options.partition_by if all(one.names for one in known) else ():
            if name not in self.expected:
                cause = "`partition_by=` names {}, but the columns are {}; choose among those"
                raise JobError(Message(cause, repr(name), shown(self.expected)))
        self.names: list[str] | None = None
        self.row_type: _core.RowType | None = None
        are_alike = all(one.is_exact and one.fields == self.kept for one in known)
        # A value that does not fit after all runs the job again, which no function must notice.
        if may_foresee and are_alike and not (self._set or request.callables.are_busy or request.setup):
            self.kept = self.kept_in_parquet()
            self.names, self.row_type = known[0].names, self._placed(_core.RowType(self.kept))

    def kept_in_parquet(self) -> list[_core.Field]:
        return [field.for_parquet() for field in self.kept]

    def tried(self) -> list[_core.Field]:
        """The types to try on the records. CSV has none."""
        return self.kept_in_parquet() if self._is_typed else []

    def found(self, observations: list[bytes]) -> _core.RowType:
        """The columns, from observations of all records that were made with `tried`."""
        set_fields = [field.for_parquet() for field in self._set]
        found = _core.Observation(observations).row_type(
            self.tried(), set_fields, self.expected, self._is_typed
        )
        return self._placed(found) if observations else found

    def _placed(self, row_type: _core.RowType) -> _core.RowType:
        return row_type.in_folders(self._in_folders) if self._is_typed and self._in_folders else row_type
