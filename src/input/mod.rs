//! From paths to records.
//!
//! `listing` finds the sources. `Splits` hands their pieces to workers: byte ranges of seekable files, batches
//! of small files, or the next portion of a stream. `read` turns a piece into `Chunk`s, and `records` a chunk
//! into values.
//!
//! - A seekable file is cut by byte ranges and read into a reused buffer. It is not mapped into memory, because
//!   truncating a mapped file would kill the interpreter.
//! - Each worker owns a span of neighbouring splits, and an idle worker takes the back half of another's span.
//! - A line break in CSV may be inside quotes. So threads scan blocks of a large local file from guessed starts of
//!   rows, and a block's cuts count only from where they meet those of the block before. The file is then read by
//!   range.
//! - Parquet is cut by ranges of rows, once the footers have told each file's rows and columns.
//! - A stream (an archive, a pipe, remote CSV, another encoding) has one reader at a time, and workers take turns
//!   to cut a chunk from it. Only bzip2 has blocks that other threads can decode ahead.
//! - Line numbers are counted only after an error.
//! - `ahead` decides what to ask a store for before it is needed, within the budget.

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
