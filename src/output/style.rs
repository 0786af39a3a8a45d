//! The formats of part files.

use std::io::Write;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::PARCEL_BYTES;
use super::parquet::{Encoder, ParquetPart, group_bytes};
use crate::Result;
use crate::formats::arrow::RowType;
use crate::formats::text::{self, Allowed};
use crate::formats::{csv, json, saved};
use crate::runtime::{Context, Host};
use crate::typed::Layout;
use crate::typed::frames::{self, Marker};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutputFormat {
    Text,
    Jsonl,
    Csv,
    #[serde(rename = "excel-csv")]
    ExcelCsv,
    Parquet,
    Rmr,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Compression {
    Gzip,
    Zstd,
}

#[derive(Clone)]
pub struct Style {
    pub format: OutputFormat,
    pub compression: Option<Compression>,
    pub in_text: Allowed,
    /// Parquet and CSV have this, and no other format does.
    pub row_type: Option<Arc<RowType>>,
    pub part_bytes: Option<u64>,
    /// Whether parts of plain lines get a digest, as those of rmr's own format always do.
    pub digests: bool,
}

impl OutputFormat {
    pub const ALL: [Self; 6] = [Self::Text, Self::Jsonl, Self::Csv, Self::ExcelCsv, Self::Parquet, Self::Rmr];

    /// What follows a part's number in its name.
    pub fn suffix(self, compression: Option<Compression>) -> String {
        let archive = compression.map_or("", |compression| [".gz", ".zst"][compression as usize]);
        match self {
            Self::Text => archive.into(),
            Self::Jsonl => format!(".jsonl{archive}"),
            Self::Csv | Self::ExcelCsv => format!(".csv{archive}"),
            Self::Parquet => ".parquet".into(),
            Self::Rmr => ".rmr".into(),
        }
    }
}

impl Style {
    /// The columns, if it is Parquet.
    pub fn parquet(&self) -> Option<&Arc<RowType>> {
        self.row_type.as_ref().filter(|_| self.format == OutputFormat::Parquet)
    }

    /// What each part file of text starts with.
    pub fn header(&self) -> Option<Vec<u8>> {
        let row_type = self.row_type.as_ref().filter(|_| self.format != OutputFormat::Parquet)?;
        let header = csv::writer::header(row_type, self.format == OutputFormat::ExcelCsv);
        Some(self.compression.map(|compression| compression.member(&header)).unwrap_or(header))
    }

    /// What a part file with no records holds: an empty file is no valid archive, and no valid Parquet.
    pub fn empty_part(&self) -> Result<Vec<u8>> {
        match self.parquet() {
            Some(row_type) => ParquetPart::empty(row_type),
            None if self.format == OutputFormat::Rmr => Ok(Vec::new()),
            None => Ok(self
                .header()
                .or(self.compression.map(|compression| compression.member(&[])))
                .unwrap_or_default()),
        }
    }

    /// The bytes of records that are written together. A part ends only between those.
    pub fn parcel_bytes(&self) -> usize {
        self.part_bytes.map_or(PARCEL_BYTES, |bytes| PARCEL_BYTES.min(bytes as usize / 8))
    }

    /// The bytes of records that make a row group. Once encoded, they are seldom more than half as many.
    pub fn group_bytes(&self, context: &Context) -> usize {
        group_bytes(context).min(self.part_bytes.map_or(usize::MAX, |bytes| bytes as usize / 2))
    }

    /// Whether a file of this size is to end. A segment ends sooner, so that several make up a part.
    pub fn is_full(&self, bytes: u64, is_segment: bool) -> bool {
        self.part_bytes.is_some_and(|limit| bytes >= if is_segment { limit / 8 } else { limit - limit / 16 })
    }

    pub fn encoder<'a>(&self, context: &'a Context) -> Option<Encoder<'a>> {
        self.parquet().map(|row_type| Encoder::new(context, row_type, self.compression))
    }

    /// The records as a block of rmr's own format.
    pub fn block(&self, layout: Layout, records: &[u8], marker: &Marker) -> Result<saved::Written> {
        let member = self
            .compression
            .map(|own| (matches!(own, Compression::Gzip), move |bytes: &[u8]| own.member(bytes)));
        let compress = member.as_ref().map(|(is_gzip, member)| (*is_gzip, member as _));
        if let Layout::Typed(_) = layout {
            return Ok(saved::write_block(frames::contents(records), marker, compress));
        }
        let mut tokens = Vec::with_capacity(2 * records.len());
        layout.for_each_line(records, true, |line| {
            line.write(&mut tokens);
            Ok(())
        })?;
        Ok(saved::write_block(std::iter::once(&tokens[..]), marker, compress))
    }

    /// The records as a part file of text holds them, or `None` if that is how they are already.
    pub fn render(&self, layout: Layout, records: &[u8], host: &dyn Host) -> Result<Option<Vec<u8>>> {
        let mut lines = None;
        if self.format != OutputFormat::Text || matches!(layout, Layout::Typed(_)) {
            let lines = lines.insert(Vec::with_capacity(2 * records.len()));
            match (self.format, layout) {
                (OutputFormat::Text, _) => text::write_lines(records, self.in_text, host, lines),
                (format, _) if let Some(row_type) = &self.row_type => {
                    csv::writer::Writer::new(row_type, format == OutputFormat::ExcelCsv, host)
                        .write(records, lines)
                }
                (_, Layout::Typed(_)) => {
                    layout.for_each(records, |_, record| json::write_line(record, host, lines))
                }
                _ => layout.for_each_line(
                    records,
                    false,
                    #[inline(always)]
                    |line| json::write_text_line(&line, host, lines),
                ),
            }?;
        }
        Ok(self
            .compression
            .map(|compression| compression.member(lines.as_deref().unwrap_or(records)))
            .or(lines))
    }
}

impl Compression {
    pub const ALL: [Self; 2] = [Self::Gzip, Self::Zstd];

    /// Members are compressed apart, in parallel; readers of both formats take them as one stream.
    pub fn member(self, bytes: &[u8]) -> Vec<u8> {
        const IN_MEMORY: &str = "compressing into memory cannot fail";
        match self {
            Self::Gzip => {
                // Within a few percent of the default level's size, at twice its speed.
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(3));
                encoder.write_all(bytes).and_then(|()| encoder.finish()).expect(IN_MEMORY)
            }
            Self::Zstd => {
                let mut compressor =
                    zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL).expect(IN_MEMORY);
                compressor.include_checksum(true).and_then(|()| compressor.compress(bytes)).expect(IN_MEMORY)
            }
        }
    }
}
