//! Parquet input. `footers` learns each file's rows and columns before the job starts, and a `Cursor` then decodes
//! ranges of rows. Both read through a `ParquetFile`.

mod categories;
mod cursor;
mod deltas;
mod depth;
mod fetcher;
mod file;
mod footers;
mod lanes;
mod schema;

pub use cursor::Cursor;
pub use file::first_read;
pub use footers::{Footers, survey};
