//! The part files of `output_format="rmr"`, which docs/format.md describes.
//!
//! Every later release must read these files whole. So their numbers are fixed here, whatever becomes of the engine's
//! own tokens and frames, and `tests/fixtures/saved` has files that must keep opening.

mod reader;
mod values;
mod writer;

pub use reader::{Block, Unreadable, take_block};
pub use writer::{Written, write_block};

use serde::{Deserialize, Serialize};

use crate::typed::frames::Marker;

/// A marker, a length and a checksum.
const HEADER: usize = 16 + 4 + 4;
/// Records with more cells than this are stored whole.
const MOST_COLUMNS: usize = 1 << 16;

/// How an output's files are to be read.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Saved {
    pub marker: Marker,
    pub allows_pickle: bool,
    /// If the job needs only these of its rows' columns.
    pub columns: Option<Vec<String>>,
}

/// What a block's columns make up.
mod shape {
    pub const VALUE: u8 = 0;
    pub const TUPLE: u8 = 1;
    pub const DICT: u8 = 2;
}

/// What a column holds, beside `None`.
mod kind {
    pub const ANY: u8 = 0;
    pub const INT: u8 = 1;
    pub const FLOAT: u8 = 2;
    pub const STR: u8 = 3;
    pub const DATE: u8 = 4;
    pub const DATE_TIME: u8 = 5;
    pub const UTC_DATE_TIME: u8 = 6;
    pub const DECIMAL: u8 = 7;
}

mod codec {
    pub const NONE: u8 = 0;
    pub const GZIP: u8 = 1;
    pub const ZSTD: u8 = 2;
}
