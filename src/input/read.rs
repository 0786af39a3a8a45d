//! Turns pieces into chunks that a mapper can trust: whole records, decoded and checked.

use std::ops::Range;
use std::sync::{Arc, MutexGuard};

use arrow_array::Array;

use super::boundary::Boundary;
use super::parquet::Cursor;
use super::records::unreadable;
use super::stream::{Portion, Stream};
use super::{Chunk, Encoding, Piece, Source, Spot, spot, write_records};
use crate::error::{Message, message};
use crate::formats::arrow::BatchRows;
use crate::formats::csv::Header;
use crate::formats::text::{self, Allowed};
use crate::formats::{Format, lines, saved, utf8};
use crate::runtime::Context;
use crate::typed::Layout;
use crate::typed::frames::{self, Framer};
use crate::{Error, Result};

/// Read past a range's end at first, in the hope that its last record ends there.
const OVERSHOOT: u64 = 4096;
/// Chunks of this size stay in the second-level cache while they are checked, scanned and parsed.
pub const CHUNK_BYTES: usize = 256 << 10;

/// What a mapper needs whole.
#[derive(Clone, Copy, PartialEq)]
pub enum Wants {
    Words,
    /// Stored records arrive as their lines of text.
    Lines,
    /// Stored records arrive as they are.
    Records,
}

/// One worker's buffers.
pub struct Reading<'a> {
    context: &'a Context,
    wants: Wants,
    /// Whether stored records that are turned into lines must be text.
    is_text: bool,
    buffer: Vec<u8>,
    no_header: Arc<Header>,
    oversize: Option<MutexGuard<'a, ()>>,
    /// Whoever makes a `Reading` for each split may pass this on from one to the next.
    pub cursor: Cursor,
    /// If set, records outside it are passed over.
    pub window: Option<Range<Spot>>,
}

/// Receives each chunk, or a line that does not decode with the reason why.
pub type Visit<'a> = dyn FnMut(Chunk, Option<&dyn Fn() -> Message>) -> Result<()> + 'a;

impl<'a> Reading<'a> {
    pub fn new(context: &'a Context, wants: Wants, is_text: bool) -> Self {
        Self {
            context,
            wants,
            is_text,
            buffer: Vec::new(),
            no_header: Arc::default(),
            oversize: None,
            cursor: Cursor::default(),
            window: None,
        }
    }

    /// The rows to read, if the piece is of a table.
    pub fn rows(&self, piece: &Piece) -> Option<Range<u64>> {
        let rows = piece.rows()?;
        Some(
            self.window
                .as_ref()
                .map_or(rows.clone(), |window| spot::rows_within(piece.source(), rows, window)),
        )
    }

    /// Reads a piece of Parquet or of a frame, and says whether it is one. `visit` gets each batch, and the piece's
    /// rows in it.
    pub fn read_batches(
        &mut self,
        piece: &Piece,
        visit: &mut dyn FnMut(&mut BatchRows, Range<u32>) -> Result<()>,
    ) -> Result<bool> {
        let source = piece.source();
        match (&source.reader.format, self.rows(piece)) {
            (Format::Parquet { columns }, Some(rows)) => {
                self.cursor.read(self.context, source, columns, rows, visit)?
            }
            (Format::Frame, Some(mut rows)) => {
                while !rows.is_empty() {
                    let slice = self.context.host.frame_rows(source.reader.input, rows.clone())?;
                    rows.start += slice.len() as u64;
                    visit(
                        &mut BatchRows::of(&slice).map_err(|cause| source.error(None, cause))?,
                        0..slice.len() as u32,
                    )?;
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn read(&mut self, piece: Piece, visit: &mut Visit) -> Result<()> {
        match piece {
            Piece::Portion(source, portion) => self.deliver_portion(&source, &portion, visit)?,
            Piece::Whole(source) => {
                let mut stream =
                    Stream::open(self.context, &source, self.wants, None, std::mem::take(&mut self.buffer))?;
                while !stream.is_finished() {
                    let portion = stream.next(self.context, CHUNK_BYTES, std::mem::take(&mut self.buffer))?;
                    self.deliver_portion(&source, &portion, visit)?;
                    self.buffer = portion.bytes;
                }
            }
            Piece::Range(source, range) => {
                let (base, records) = match source.header {
                    Some(_) => {
                        // A growing file's last row may have been finished since the file was cut.
                        let end = if Some(range.end) == source.size { source.end()? } else { range.end };
                        (range.start, 0..self.read_to(&source, range.start, 0, end)?)
                    }
                    None => self.load(&source, range)?,
                };
                let (offset, before) = (base + records.start as u64, &self.buffer[..records.start]);
                let chunk = Chunk {
                    bytes: &self.buffer[records],
                    source: &source,
                    offset,
                    uncounted: offset,
                    lines_before: 0,
                    starts_mid_line: matches!(before.last(), Some(b' ' | b'\t' | b'\x0c')),
                    header: source.header.as_ref().unwrap_or(&self.no_header),
                    starts: Chunk::ALL,
                    limit: self.context.record_limit(),
                };
                self.deliver(chunk, self.window.as_ref(), visit)?;
            }
        }
        if self.oversize.take().is_some() {
            self.buffer = Vec::new();
        }
        Ok(())
    }

    /// Reads the records that start in `range`. Returns the buffer's offset, and where they are in it.
    fn load(&mut self, source: &Arc<Source>, range: Range<u64>) -> Result<(u64, Range<usize>)> {
        let (boundary, mut size) =
            (Boundary::of(&source.reader.format, self.wants), source.size.unwrap_or(0));
        let (Range { start: base, end }, limit) = (first_read(source, &range), self.context.record_limit());
        let mut filled = self.read_to(source, base, 0, end)?;
        let mut nominal_end = (range.end - base) as usize;
        while base + (filled as u64) < size
            && filled <= limit
            && boundary.is_undecided(&self.buffer[..filled], nominal_end)
        {
            filled = self.read_to(source, base, filled, size.min(base + 2 * filled as u64))?;
        }
        let start = match range.start {
            0 if source.reader.encoding != Encoding::Raw && self.buffer[..filled].starts_with(utf8::MARK) => {
                utf8::MARK.len()
            }
            0 => 0,
            _ => match boundary.next(&self.buffer[..filled], (range.start - base) as usize) {
                Some(start) if start < nominal_end => start,
                _ => return Ok((base, 0..0)),
            },
        };
        loop {
            if base + filled as u64 == size
                && Some(size) == source.size
                && source.reader.format.starts_anywhere()
            {
                size = source.end()?;
                // What finishes a growing file's last line belongs to the range in which that line ends.
                if Some(range.end) == source.size {
                    nominal_end = (size - base) as usize;
                }
                filled = self.read_to(source, base, filled, size)?;
            }
            let at_end = base + filled as u64 == size;
            let end =
                boundary.next(&self.buffer[..filled], nominal_end.max(start)).or(at_end.then_some(filled));
            if end.unwrap_or(filled) - nominal_end > limit {
                let record = boundary.last(&self.buffer[..nominal_end]).unwrap_or(start);
                let cause = too_large(self.context, source);
                let bad = source.bad_record(base + record as u64, 0, &self.buffer[record..filled], cause);
                return Err(Error::Record(Box::new(bad)));
            }
            if let Some(end) = end {
                return Ok((base, start..end));
            }
            let past = (4 * (filled - nominal_end)).min(limit + 32);
            if past > self.context.budget.merge / 8 && self.oversize.is_none() {
                self.oversize = self.context.oversize.lock().ok();
            }
            filled = self.read_to(source, base, filled, size.min(range.end + past as u64))?;
        }
    }

    /// Extends the `filled` bytes in the buffer, which starts at `base` in the source, up to `end`.
    fn read_to(&mut self, source: &Source, base: u64, filled: usize, end: u64) -> Result<usize> {
        let length = (end - base) as usize;
        if self.buffer.len() < length {
            self.buffer.resize(length, 0);
        }
        source.read_exact_at(&*self.context.host, base + filled as u64, &mut self.buffer[filled..length])?;
        Ok(length)
    }

    pub(super) fn deliver_portion(
        &self,
        source: &Arc<Source>,
        portion: &Portion,
        visit: &mut Visit,
    ) -> Result<()> {
        let &Portion { ref bytes, offset, lines_before, starts_mid_line, ref header, until, .. } = portion;
        let (starts, limit) = (Chunk::ALL, self.context.record_limit());
        let chunk = Chunk {
            bytes,
            source,
            offset,
            uncounted: 0,
            lines_before,
            starts_mid_line,
            header,
            starts,
            limit,
        };
        self.deliver(chunk, until.map(|until| 0..until).as_ref().or(self.window.as_ref()), visit)
    }

    fn deliver(&self, chunk: Chunk, window: Option<&Range<Spot>>, visit: &mut Visit) -> Result<()> {
        let (format, mut rest) = (&chunk.source.reader.format, chunk.bytes);
        if let Format::Stored(Layout::Typed(marker)) = format
            && !frames::are_intact(rest, marker)
        {
            return Err(Error::damaged(chunk.source.location.name()));
        }
        let is_read_by_frame = matches!(format, Format::Saved(_)) || (format.is_framed() && window.is_some());
        if !is_read_by_frame {
            return self.decode(window.map_or(chunk, |window| chunk.within(window, self.wants)), visit);
        }
        while !rest.is_empty() {
            let offset = chunk.offset + (chunk.bytes.len() - rest.len()) as u64;
            let bytes = match format {
                Format::Saved(saved) => saved::take_block(&mut rest, saved),
                _ => frames::take_frame(&mut rest),
            };
            let frame = Chunk { offset, ..chunk };
            let frame = frame.with(bytes.ok_or_else(|| unreadable(frame, saved::Unreadable::Damaged))?);
            let frame = window.map_or(frame, |window| frame.within(window, self.wants));
            if frame.starts.0 < frame.starts.1 {
                self.decode(frame, visit)?;
            }
        }
        Ok(())
    }

    fn decode(&self, chunk: Chunk, visit: &mut Visit) -> Result<()> {
        let reader = &chunk.source.reader;
        match reader.format {
            Format::Stored(_) | Format::Saved(_) if self.wants == Wants::Records => visit(chunk, None),
            Format::Stored(_) | Format::Saved(_) => {
                let (mut lines, mut frame) = (Vec::new(), Vec::new());
                let chunk = if reader.format.is_framed() {
                    let mut frames = chunk.bytes;
                    if chunk.starts != Chunk::ALL || matches!(reader.format, Format::Saved(_)) {
                        let mut framer = Framer::new(Default::default());
                        framer.before_record(&mut frame);
                        write_records(chunk, &mut frame)?;
                        framer.close(&mut frame);
                        frames = &frame;
                    }
                    text::write_lines(frames, Allowed::Anything, &*self.context.host, &mut lines)?;
                    chunk.with(&lines)
                } else {
                    chunk
                };
                if self.is_text { deliver_text(chunk, visit) } else { visit(chunk, None) }
            }
            _ if reader.format.is_lines()
                && matches!(reader.encoding, Encoding::Utf8 | Encoding::Codec(_)) =>
            {
                deliver_unmarked(chunk, visit)
            }
            // A record that may span lines is decoded by the mapper that parses it.
            _ => visit(chunk, None),
        }
    }
}

/// The bytes that most likely hold all records which start in `range`, and show where the first does.
pub(super) fn first_read(source: &Source, range: &Range<u64>) -> Range<u64> {
    let lookback = Boundary::of(&source.reader.format, Wants::Records).lookback() as u64;
    range.start.saturating_sub(lookback)..source.size.unwrap_or(0).min(range.end + OVERSHOOT)
}

/// Leaves out a byte-order mark at the start of any line, where files that were joined each have one.
fn deliver_unmarked(mut chunk: Chunk, visit: &mut Visit) -> Result<()> {
    let (bytes, starts_mid_line) = (chunk.bytes, chunk.starts_mid_line);
    let starts_line = |&at: &usize| {
        at.checked_sub(1).map_or(!starts_mid_line, |before| matches!(bytes[before], b'\n' | b'\r'))
    };
    for at in memchr::memmem::find_iter(bytes, utf8::MARK).filter(starts_line) {
        let length = at - (bytes.len() - chunk.bytes.len());
        deliver_text(chunk.with(&chunk.bytes[..length]), visit)?;
        chunk = chunk.from(length).after_mark();
    }
    deliver_text(chunk, visit)
}

/// Delivers the stretches that are UTF-8 as they are, and each line between them by itself.
fn deliver_text(mut chunk: Chunk, visit: &mut Visit) -> Result<()> {
    if simdutf8::basic::from_utf8(chunk.bytes).is_ok() {
        return visit(chunk, None);
    }
    while let Err(error) = simdutf8::compat::from_utf8(chunk.bytes) {
        let start =
            memchr::memrchr2(b'\n', b'\r', &chunk.bytes[..error.valid_up_to()]).map_or(0, |end| end + 1);
        visit(chunk.with(&chunk.bytes[..start]), None)?;
        chunk = chunk.from(start);
        let (end, next) = lines::line_end(chunk.bytes, 0);
        if chunk.source.reader.replace {
            visit(chunk.with(&utf8::replace(&chunk.bytes[..next])), None)?;
        } else {
            visit(chunk.with(&chunk.bytes[..end]), Some(&|| chunk.source.explain(&chunk.bytes[..end])))?;
        }
        chunk = chunk.from(next);
    }
    visit(chunk, None)
}

pub fn too_large(context: &Context, source: &Source) -> Message {
    let or_mend = if matches!(source.reader.format, Format::Csv(_)) { "close its quote, or " } else { "" };
    let megabytes = context.record_limit() >> 20;
    message!(
        "the record is over {} MB; one record may take a quarter of the memory budget, up to 1 GB, so {}raise `memory=`",
        megabytes,
        or_mend
    )
}
