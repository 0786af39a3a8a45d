//! Reads a source from its start, through decompression and decoding, and cuts it between records.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

use super::boundary::Boundary;
use super::source::{ReadFn, Refilled, STREAM_READ};
use super::{Encoding, Source, Wants};
use crate::error::message;
use crate::formats::csv::Header;
use crate::formats::head::{self, HEAD_BYTES};
use crate::formats::{Format, lines, utf8};
use crate::runtime::Context;
use crate::{Error, Result};

/// Enough for the usual settings of xz and zstd.
const LEAST_WINDOW: usize = 10 << 20;

/// Whole records from a stream, and where they were in it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Portion {
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    pub offset: u64,
    pub lines_before: u64,
    pub starts_mid_line: bool,
    /// How much of the source, as stored, was read to get it.
    pub stored_bytes: u64,
    pub header: Arc<Header>,
    pub is_first: bool,
    pub is_last: bool,
    /// Where its input's `limit` falls, if that is in it.
    pub until: Option<super::Spot>,
}

pub struct Stream {
    source: Arc<Source>,
    boundary: Boundary,
    reader: Box<dyn Read + Send>,
    stored_bytes: Arc<AtomicU64>,
    /// Bytes read but not yet handed out.
    ahead: Portion,
    at_end: bool,
    is_finished: bool,
    is_decoded: bool,
}

impl Stream {
    /// `threads` are for decompressing. `buffer` is only storage to reuse.
    pub fn open(
        context: &Context,
        source: &Arc<Source>,
        wants: Wants,
        threads: Option<&Arc<usize>>,
        mut buffer: Vec<u8>,
    ) -> Result<Self> {
        let (mut stored, stored_bytes) = (source.open(context)?, Arc::new(AtomicU64::new(0)));
        let counter = Arc::clone(&stored_bytes);
        let mut reader: Box<dyn Read + Send> = Box::new(ReadFn(move |into: &mut [u8]| {
            let count = stored.read(into).map_err(|error| Error::reading("", error))?;
            counter.fetch_add(count as u64, Relaxed);
            Ok(count)
        }));
        // An empty file is an empty input, whatever its name.
        if let Some(archive) = source.archive().filter(|_| source.size != Some(0)) {
            let window = (context.settings.job_memory / 2).max(LEAST_WINDOW) as u64;
            reader = archive.decode(reader, threads, window).map_err(|error| failure(source, error))?;
        }
        buffer.clear();
        let (boundary, ahead) = (
            Boundary::of(&source.reader.format, wants),
            Portion { bytes: buffer, is_first: true, ..Portion::default() },
        );
        let mut stream = Self {
            source: Arc::clone(source),
            boundary,
            reader,
            stored_bytes,
            ahead,
            at_end: false,
            is_finished: false,
            is_decoded: false,
        };
        stream.choose_encoding(context)?;
        stream.check_head()?;
        stream.read_header(context)?;
        Ok(stream)
    }

    fn choose_encoding(&mut self, context: &Context) -> Result<()> {
        let source = Arc::clone(&self.source);
        if source.reader.encoding == Encoding::Raw {
            return Ok(());
        }
        // A small file is read whole at once, which saves calls to the system.
        self.fill(source.size.map_or(0, |size| size.min(STREAM_READ as u64) as usize + 1).max(4))?;
        let codec = match (utf8::marked_codec(&self.ahead.bytes), &source.reader.encoding) {
            _ if self.ahead.bytes.starts_with(utf8::MARK) => None,
            (_, Encoding::Unchecked) | (None, Encoding::Utf8 | Encoding::Raw) => None,
            // The mark of UTF-32 is also that of UTF-16, followed by a NUL.
            (Some(_), Encoding::Codec(named)) if named.starts_with("utf-16") => Some("utf-16"),
            (Some(codec), _) => Some(codec),
            (None, Encoding::Codec(codec)) => Some(codec.as_str()),
        };
        if let Some(codec) = codec {
            // Once decoded, an archive's first bytes would no longer show what it is.
            if let Some(cause) = head::archive(&self.ahead.bytes) {
                return Err(source.error(None, cause));
            }
            let is_large =
                context.settings.expected_bytes > 2 << 20 && source.size.is_none_or(|size| size > 64 << 10);
            let mut decoder =
                context.host.decoder(source.location.name(), codec, source.reader.replace, is_large)?;
            let rest = std::mem::replace(&mut self.reader, Box::new(io::empty()));
            let (mut encoded, mut at_end) =
                (io::Cursor::new(std::mem::take(&mut self.ahead.bytes)).chain(rest), false);
            (self.at_end, self.is_decoded) = (false, true);
            self.reader = Box::new(Refilled::new(move |decoded: &mut Vec<u8>| {
                decoded.clear();
                while decoded.is_empty() && !at_end {
                    encoded
                        .by_ref()
                        .take(256 << 10)
                        .read_to_end(decoded)
                        .map_err(|error| failure(&source, error))?;
                    at_end = decoded.is_empty();
                    *decoded = decoder(decoded, at_end)?;
                }
                Ok(())
            }));
        } else if self.ahead.bytes.starts_with(utf8::MARK) {
            self.pass_over(utf8::MARK.len());
        }
        Ok(())
    }

    fn check_head(&mut self) -> Result<()> {
        if !self.source.reader.format.is_text()
            || matches!(self.source.reader.encoding, Encoding::Raw | Encoding::Unchecked)
        {
            return Ok(());
        }
        self.fill(HEAD_BYTES)?;
        let head = &self.ahead.bytes[..self.ahead.bytes.len().min(HEAD_BYTES)];
        head::misfit(&self.source.reader.format, head)
            .map_or(Ok(()), |cause| Err(self.source.error(None, cause)))
    }

    fn read_header(&mut self, context: &Context) -> Result<()> {
        let reader = Arc::clone(&self.source.reader);
        let Format::Csv(csv) = &reader.format else { return Ok(()) };
        let skip = csv.skip.unwrap_or(0);
        while self.ahead.lines_before < skip && !(self.at_end && self.ahead.bytes.is_empty()) {
            context.check()?;
            self.fill(self.ahead.bytes.len() + STREAM_READ)?;
            // A final CR may be half of a CRLF.
            let bytes =
                self.ahead.bytes.strip_suffix(b"\r").filter(|_| !self.at_end).unwrap_or(&self.ahead.bytes);
            let lines = (skip - self.ahead.lines_before).min(bytes.len() as u64);
            self.pass_over((0..lines).fold(0, |at, _| lines::line_end(bytes, at).1));
        }
        loop {
            let at_limit = self.ahead.bytes.len() > context.record_limit();
            match Header::read(
                csv,
                reader.encoding == Encoding::Raw,
                &self.ahead.bytes,
                self.at_end || at_limit,
            ) {
                None => self.fill(2 * self.ahead.bytes.len() + 4096)?,
                Some(Err((at, cause))) => {
                    return Err(self.source.error(
                        Some(self.ahead.lines_before + lines::count_endings(&self.ahead.bytes[..at]) + 1),
                        cause,
                    ));
                }
                Some(Ok((header, start))) => {
                    self.boundary = Boundary::Row(header.grammar);
                    self.ahead.header = Arc::new(header);
                    self.pass_over(start);
                    return Ok(());
                }
            }
        }
    }

    fn pass_over(&mut self, length: usize) {
        self.ahead.lines_before += lines::count_endings(self.ahead.bytes.drain(..length).as_slice());
        self.ahead.offset += length as u64;
    }

    /// Reads until `length` bytes are ahead, or the source ends.
    fn fill(&mut self, length: usize) -> Result<()> {
        let bytes = &mut self.ahead.bytes;
        while bytes.len() < length && !self.at_end {
            let filled = bytes.len();
            bytes.resize(length.min(filled + STREAM_READ), 0);
            let count =
                self.reader.read(&mut bytes[filled..]).map_err(|error| failure(&self.source, error))?;
            bytes.truncate(filled + count);
            self.at_end = count == 0;
        }
        Ok(())
    }

    /// The header of CSV that has just been opened, and where its first row is, unless it needs decoding.
    pub(super) fn first_row(self) -> Option<(Arc<Header>, u64)> {
        (!self.is_decoded).then_some((self.ahead.header, self.ahead.offset))
    }

    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    pub fn offset(&self) -> u64 {
        self.ahead.offset
    }

    /// The next records, about `length` bytes of them. `buffer` is only storage to reuse.
    pub fn next(&mut self, context: &Context, mut length: usize, mut buffer: Vec<u8>) -> Result<Portion> {
        let end = loop {
            context.check()?;
            self.fill(length)?;
            let bytes = &self.ahead.bytes;
            if self.at_end && bytes.len() <= length {
                self.is_finished = true;
                break bytes.len();
            }
            if let Some(end) = self.boundary.last(&bytes[..length.min(bytes.len())]) {
                break end;
            }
            if length > context.record_limit() {
                return Err(self.source.error(
                    Some(self.ahead.lines_before + 1),
                    super::read::too_large(context, &self.source),
                ));
            }
            length = (length * 2).min(context.record_limit() + 2);
        };
        buffer.clear();
        buffer.extend_from_slice(&self.ahead.bytes[end..]);
        self.ahead.bytes.truncate(end);
        let Portion { bytes, offset, lines_before, header, .. } = &self.ahead;
        let next = Portion {
            bytes: buffer,
            offset: offset + end as u64,
            lines_before: lines_before + if self.is_finished { 0 } else { lines::count_endings(bytes) },
            starts_mid_line: !matches!(bytes.last(), Some(b'\n' | b'\r')),
            header: Arc::clone(header),
            ..Portion::default()
        };
        Ok(Portion {
            stored_bytes: self.stored_bytes.swap(0, Relaxed),
            is_last: self.is_finished,
            ..std::mem::replace(&mut self.ahead, next)
        })
    }
}

/// Any error that the engine did not raise itself is a decompressor's.
fn failure(source: &Source, error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|error| {
let template = match error.kind() {
io::ErrorKind::OutOfMemory => "{}, and it may take half of the memory budget; raise `memory=`, or compress the file with a smaller window",
_ => "the archive is truncated or corrupt ({}); fetch it again, or rename it if it is not compressed",
};
source.error(None, message!(template, error))
})
}
