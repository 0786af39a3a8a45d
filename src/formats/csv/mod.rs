//! CSV. `header` reads the top of a file, `rows` cuts the rest into fields, and `cells` makes values of those.

mod cells;
mod header;
mod rows;
pub mod writer;

pub use cells::Columns;
pub use header::Header;
pub use rows::{Grammar, Row, Rows};
use serde::{Deserialize, Serialize};

use super::Label;

/// What the user said of a file. An option that is `None` has its default, and the file may call that into doubt.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Csv {
    pub delimiter: Option<char>,
    /// Whether spaces after a delimiter are no part of the next field.
    pub skips_spaces: bool,
    pub quoting: Quoting,
    pub escape: Option<u8>,
    /// What a line that is a comment starts with: up to eight bytes.
    pub comment: Option<String>,
    pub has_header: bool,
    pub skip: Option<u64>,
    /// The columns of a file with no header.
    pub names: Option<Vec<String>>,
    pub null_values: Vec<String>,
    pub types: Vec<ColumnType>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quoting {
    Default,
    Never,
    With(u8),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ColumnType {
    pub label: Label,
    /// What `callable` does to a cell in its usual form, if the engine can do that too.
    pub conversion: Option<Conversion>,
    pub callable: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conversion {
    Str,
    Int,
    Float,
    Bool,
    Decimal,
    Date,
    Datetime,
}
