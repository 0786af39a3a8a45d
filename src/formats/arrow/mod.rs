//! Arrow's columns, which are also Parquet's and those of data frames.
//!
//! `cells` reads them as values. Going out, `seen` finds the type that holds a column's values, `row_type` chooses
//! between that and the type that the column came with, and `builder` fills arrays of it.

mod builder;
mod categories;
mod cells;
mod fitting;
mod row_type;
mod seen;

pub use builder::{BatchBuilder, dictionary_limit};
pub use categories::{categories, published, with_agreed_categories, with_categories};
pub use cells::{BatchRows, Cells, padded_view, weight};
pub use fitting::Fit;
pub use row_type::{
    Observation, Observer, RowType, Wishes, are_stored_alike, as_kept, for_parquet, replace_types,
};

use arrow_schema::TimeUnit;

pub(super) const UUID: &str = "arrow.uuid";
const BOOL8: &str = "arrow.bool8";

/// The unit's index in `token::UNITS`.
fn unit_of(unit: TimeUnit) -> u8 {
    match unit {
        TimeUnit::Second => 3,
        TimeUnit::Millisecond => 4,
        TimeUnit::Microsecond => 5,
        TimeUnit::Nanosecond => 6,
    }
}
