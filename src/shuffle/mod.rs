//! From unordered records to sorted key ranges.
//!
//! A `Sorter` or a `Table` fills up and is drained through a `RunWriter` into a `Run`, in memory or on
//! disk. The runs' indexes are cut into `KeyRange`s, and a `Merge` reads one range of all runs in order.
//! Equal keys come out in the order of their runs, which is the order of the input.
//!
//! - A run is sorted blocks with a sparse index. The same form serves in memory, in a spill and between processes.
//!   Blocks in a file have checksums.
//! - Runs are ordered by their place in the input, and only neighbours are merged. That keeps a key's values in
//!   input order, whatever the schedule was.
//! - Runs of 64-bit integers are packed. A range of them is sorted again in cache, and needs no merge. Decimals in
//!   a common notation are coded as such integers.
//! - While lines repeat, one record stands for several. Spills are not compressed otherwise.

mod blocks;
pub mod compact;
mod cursor;
mod index;
mod merge;
mod order;
pub mod packed;
pub mod partition;
pub mod radix;
mod range;
mod record;
mod run;
pub mod shared;
mod sorter;
mod table;
pub mod tally;
mod writer;

pub use merge::{Merge, count_records, starts_mid_group};
pub use range::{KeyRange, Together, divide};
pub use run::Run;
pub use sorter::Sorter;
pub use table::{Key, Table};
pub use writer::RunWriter;
