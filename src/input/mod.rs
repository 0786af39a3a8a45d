//! From paths to records.
//!
//! `listing` finds the sources. `Splits` hands their pieces to workers: byte ranges of seekable files, batches
//! of small files, or the next portion of a stream. `read` turns a piece into `Chunk`s, and `records` a chunk
//! into values.

pub mod ahead;
mod archive;
mod bad_records;
mod boundary;
mod bzip2_blocks;
mod chunk;
mod csv_columns;
mod csv_ranges;
mod divide;
pub mod hadoop_splits;
mod limit;
pub mod listing;
pub mod parquet;
mod read;
mod records;
mod source;
mod splits;
pub mod spot;
mod stamp;
mod stream;

pub use bad_records::{BadRecords, count_lines};
pub use chunk::Chunk;
pub use csv_columns::{CsvColumns, csv_columns};
pub use divide::divide;
pub use limit::limited;
pub use read::{Reading, Wants};
pub use records::{Content, Record, for_each_record, saved_block, write_records};
pub use source::{Encoding, Piece, Reader, Rows, Source, Version};
pub use splits::{Position, Split, SplitSizes, Splits, Supply};
pub use spot::Spot;
