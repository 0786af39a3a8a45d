//! Parquet output. Each thread's `Encoder` makes whole row groups, and a `ParquetPart` only appends them.
//!
//! Each thread encodes whole row groups, whose sizes follow the threads and the budget, and a part only appends
//! them. Pages have no checksums. Delta encodings are not used, because some readers lack them.

mod encoder;
mod part;
mod repeats;
mod strings;

pub use encoder::{Encoder, RowGroup, group_bytes};
pub use part::{ParquetPart, join, packed, unpacked};

use std::sync::Arc;

use arrow_schema::{Fields, Schema};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowRowGroupWriterFactory;
use parquet::basic::Compression as Codec;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::SerializedFileWriter;

use super::Compression;
use crate::Error;
use crate::error::message;
use crate::formats::arrow::published;

/// Each takes 40 KB, and a wider table's row groups are too short to gain from them.
const MOST_DICTIONARIES: usize = 1000;
/// Larger buffers would each be mapped afresh.
const PAGE_BYTES: usize = 512 << 10;

fn codec(compression: Option<Compression>) -> Codec {
    match compression {
        None => Codec::SNAPPY,
        Some(Compression::Gzip) => Codec::GZIP(Default::default()),
        Some(Compression::Zstd) => Codec::ZSTD(Default::default()),
    }
}

/// These use no delta encodings, which are quicker but which some readers lack.
fn properties(compression: Option<Compression>) -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_compression(codec(compression))
        .set_coerce_types(true)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
        .set_write_batch_size(4096)
        .set_data_page_size_limit(PAGE_BYTES)
        .set_dictionary_page_size_limit(PAGE_BYTES)
}

fn file_writer<W: std::io::Write + Send>(
    into: W,
    fields: &Fields,
    properties: WriterPropertiesBuilder,
) -> Result<(SerializedFileWriter<W>, ArrowRowGroupWriterFactory), Error> {
    let schema = Arc::new(Schema::new(published(fields)));
    ArrowWriter::try_new(into, schema, Some(properties.build()))
        .and_then(ArrowWriter::into_serialized_writer)
        .map_err(failure)
}

/// The engine's own errors come back out of the crate as they went in.
fn failure(error: ParquetError) -> Error {
    let text = error.to_string();
    if let ParquetError::External(error) = error
        && let Ok(error) = error.downcast::<std::io::Error>()
        && let Ok(error) = error.downcast()
    {
        return error;
    }
    Error::Job(message!(
        "the records cannot be written as Parquet ({}); choose other types with `schema=`",
        text
    ))
}
