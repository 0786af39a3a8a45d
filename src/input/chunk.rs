//! What a mapper is given.

use std::sync::Arc;

use super::Source;
use crate::error::{BadRecord, Message};
use crate::formats::csv::Header;
use crate::formats::{lines, utf8};

/// Whole records of one source. Text is valid UTF-8 unless the source is read as bytes, or is CSV.
#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    pub bytes: &'a [u8],
    pub source: &'a Arc<Source>,
    /// Where the bytes are in the source, once decompressed and decoded.
    pub offset: u64,
    /// The lines before these bytes are those in the source's first `uncounted` bytes, and `lines_before` more.
    pub uncounted: u64,
    pub lines_before: u64,
    /// Possible only for a mapper that wants words.
    pub starts_mid_line: bool,
    pub header: &'a Arc<Header>,
    /// In a frame, only the records whose starts are from the first of these and before the second.
    pub starts: (usize, usize),
    /// That on the bytes of a record.
    pub limit: usize,
}

impl<'a> Chunk<'a> {
    pub const ALL: (usize, usize) = (0, usize::MAX);

    /// How many lines start in the chunk.
    pub fn count_lines(&self) -> u64 {
        let is_open = !matches!(self.bytes.last(), None | Some(b'\n' | b'\r'));
        (lines::count_endings(self.bytes) + u64::from(is_open)).saturating_sub(self.starts_mid_line.into())
    }

    /// The chunk from `at` on, where a line starts.
    pub fn from(&self, at: usize) -> Self {
        Self {
            bytes: &self.bytes[at..],
            offset: self.offset + at as u64,
            lines_before: self.lines_before + lines::count_endings(&self.bytes[..at]),
            starts_mid_line: self.starts_mid_line && at == 0,
            ..*self
        }
    }

    /// The chunk from the start of its first line on, less the mark that is there.
    pub fn after_mark(&self) -> Self {
        Self {
            bytes: &self.bytes[utf8::MARK.len()..],
            offset: self.offset + utf8::MARK.len() as u64,
            ..*self
        }
    }

    pub fn with(&self, bytes: &'a [u8]) -> Self {
        Self { bytes, ..*self }
    }

    /// Describes the record that starts at `at`.
    pub fn bad_record(&self, at: usize, record: &[u8], cause: Message) -> BadRecord {
        self.source.bad_record(
            self.uncounted,
            self.lines_before + lines::count_endings(&self.bytes[..at]),
            record,
            cause,
        )
    }
}
