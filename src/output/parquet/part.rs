//! A Parquet file being written: from row groups, or from the files that are its segments.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_schema::Schema;
use bytes::Bytes;
use parquet::arrow::encode_arrow_schema;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, KeyValue, ParquetMetaDataOptions, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::ColumnDescPtr;

use super::encoder::Encoded;
use super::{RowGroup, failure, file_writer, properties};
use crate::formats::arrow::{RowType, published};
use crate::formats::hive;
use crate::runtime::{Context, Host, Sink};
use crate::{Error, Location, Result};

pub struct ParquetPart(SerializedFileWriter<Counted>);

struct Counted {
    sink: Box<dyn Sink>,
    bytes: u64,
}

impl Write for Counted {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.sink.write(bytes)?;
        self.bytes += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl ParquetPart {
    pub fn new(sink: Box<dyn Sink>, row_type: &RowType) -> Result<Self> {
        let all = || encode_arrow_schema(&Schema::new(published(&row_type.fields)));
        let record =
            (!row_type.in_folders.is_empty()).then(|| vec![KeyValue::new(hive::SCHEMA_KEY.into(), all())]);
        let properties = properties(None).set_key_value_metadata(record);
        Ok(Self(file_writer(Counted { sink, bytes: 0 }, &row_type.fields_in_files(), properties)?.0))
    }

    /// A whole file with no rows.
    pub fn empty(row_type: &RowType) -> Result<Vec<u8>> {
        file_writer(Vec::new(), &row_type.fields, properties(None))?.0.into_inner().map_err(failure)
    }

    /// Returns the file's size so far.
    pub fn append(&mut self, columns: RowGroup) -> Result<u64> {
        append(&mut self.0, columns).map(|()| self.0.bytes_written() as u64)
    }

    /// Returns the file's size.
    pub fn finish(self) -> Result<u64> {
        let Counted { sink, bytes } = self.0.into_inner().map_err(failure)?;
        sink.finish().map(|()| bytes)
    }
}

fn append<W: Write + Send>(file: &mut SerializedFileWriter<W>, columns: RowGroup) -> Result<()> {
    let leaves = file.schema_descr().columns().to_vec();
    let mut group = file.next_row_group().map_err(failure)?;
    for (column, leaf) in columns.into_iter().zip(leaves) {
        match column {
            Encoded::ByCrate(mut chunk) => {
                chunk.close_mut().metadata = lean(&chunk.close().metadata, leaf)?;
                chunk.append_to_row_group(&mut group)
            }
            Encoded::Pages(bytes, mut closed) => {
                closed.metadata = lean(&closed.metadata, leaf)?;
                group.append_column(&bytes, closed)
            }
        }
        .map_err(failure)?;
    }
    group.close().map(drop).map_err(failure)
}

/// Appends a row group to `bytes`, as a file of its own, so that it can travel in a run.
pub fn packed(bytes: Vec<u8>, group: RowGroup, row_type: &RowType) -> Result<Vec<u8>> {
    let mut file = file_writer(bytes, &row_type.fields_in_files(), properties(None))?.0;
    append(&mut file, group)?;
    file.into_inner().map_err(failure)
}

/// The row group that `packed` appended, and its count of rows.
pub fn unpacked(bytes: &[u8]) -> Result<(RowGroup, u64)> {
    let bytes = Bytes::copy_from_slice(bytes);
    let footer = ParquetMetaDataReader::new()
        .with_metadata_options(Some(ParquetMetaDataOptions::new().with_encoding_stats_as_mask(false)))
        .parse_and_finish(&bytes)
        .map_err(failure)?;
    let (columns, rows) = (footer.row_group(0).columns(), footer.row_group(0).num_rows() as u64);
    Ok((
        columns.iter().map(|column| Encoded::Pages(bytes.clone(), closed(column.clone(), rows))).collect(),
        rows,
    ))
}

pub(super) fn closed(metadata: ColumnChunkMetaData, rows: u64) -> ColumnCloseResult {
    ColumnCloseResult {
        bytes_written: metadata.compressed_size() as u64,
        rows_written: rows,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    }
}

/// A part holds this for every column of every row group. So it shares the part's own `leaf`, and drops histograms.
fn lean(column: &ColumnChunkMetaData, leaf: ColumnDescPtr) -> Result<ColumnChunkMetaData> {
    let mut lean = ColumnChunkMetaData::builder(leaf)
        .set_compression_codec(column.compression_codec())
        .set_encodings_mask(*column.encodings_mask())
        .set_total_compressed_size(column.compressed_size())
        .set_total_uncompressed_size(column.uncompressed_size())
        .set_num_values(column.num_values())
        .set_data_page_offset(column.data_page_offset())
        .set_dictionary_page_offset(column.dictionary_page_offset())
        .set_unencoded_byte_array_data_bytes(column.unencoded_byte_array_data_bytes());
    if let Some(statistics) = column.statistics() {
        lean = lean.set_statistics(statistics.clone());
    }
    // Readers filter by a dictionary only if these show that no page is plain.
    if let Some(pages) = column.page_encoding_stats().filter(|_| column.dictionary_page_offset().is_some()) {
        lean = lean.set_page_encoding_stats(pages.clone());
    }
    lean.build().map_err(failure)
}

/// Writes the row groups of several files of one schema as one file, without decoding them. Returns its size.
pub fn join(context: &Context, segments: &[(Location, u64)], sink: Box<dyn Sink>) -> Result<u64> {
    let (mut part, mut sink) = (None, Some(sink));
    for (location, size) in segments {
        let segment =
            Segment { location: location.clone(), size: *size, host: Arc::clone(&context.host), offset: 0 };
        let footer = ParquetMetaDataReader::new().parse_and_finish(&segment).map_err(failure)?;
        if let Some(sink) = sink.take() {
            let file = footer.file_metadata();
            let properties =
                properties(None).set_key_value_metadata(file.key_value_metadata().cloned()).build();
            let writer = SerializedFileWriter::new(
                Counted { sink, bytes: 0 },
                file.schema_descr().root_schema_ptr(),
                Arc::new(properties),
            );
            part = Some(ParquetPart(writer.map_err(failure)?));
        }
        for stored in footer.row_groups() {
            context.check()?;
            let writer = &mut part.as_mut().unwrap().0;
            let leaves = writer.schema_descr().columns().to_vec();
            let mut group = writer.next_row_group().map_err(failure)?;
            for (column, leaf) in stored.columns().iter().zip(leaves) {
                let closed = closed(lean(column, leaf)?, stored.num_rows() as u64);
                let chunk = Chunk { segment: &segment, length: column.compressed_size() as usize };
                group.append_column(&chunk, closed).map_err(failure)?;
            }
            group.close().map_err(failure)?;
        }
    }
    part.expect("a part has a segment").finish()
}

#[derive(Clone)]
struct Segment {
    location: Location,
    size: u64,
    host: Arc<dyn Host>,
    offset: u64,
}

impl Length for Segment {
    fn len(&self) -> u64 {
        self.size
    }
}

impl io::Read for Segment {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let length = into.len().min(self.size.saturating_sub(self.offset) as usize);
        if length > 0 && self.location.read_at(&*self.host, self.offset, &mut into[..length])? < length {
            return Err(Error::damaged(self.location.name()).into());
        }
        self.offset += length as u64;
        Ok(length)
    }
}

impl ChunkReader for Segment {
    type T = Self;

    fn get_read(&self, offset: u64) -> Result<Self, ParquetError> {
        Ok(Self { offset, ..self.clone() })
    }

    fn get_bytes(&self, offset: u64, length: usize) -> Result<Bytes, ParquetError> {
        let mut bytes = vec![0; length];
        io::Read::read_exact(&mut self.get_read(offset)?, &mut bytes)?;
        Ok(bytes.into())
    }
}

/// One column of a row group, which is read in one request.
struct Chunk<'a> {
    segment: &'a Segment,
    length: usize,
}

impl Length for Chunk<'_> {
    fn len(&self) -> u64 {
        self.segment.size
    }
}

impl ChunkReader for Chunk<'_> {
    type T = io::Cursor<Bytes>;

    fn get_read(&self, offset: u64) -> Result<Self::T, ParquetError> {
        self.get_bytes(offset, self.length).map(io::Cursor::new)
    }

    fn get_bytes(&self, offset: u64, length: usize) -> Result<Bytes, ParquetError> {
        self.segment.get_bytes(offset, length)
    }
}
