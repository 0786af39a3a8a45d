//! Where input may be cut without changing the result.

use memchr::memmem;

use super::Wants;
use crate::formats::Format;
use crate::formats::csv::Grammar;
use crate::formats::passages::Cutter;
use crate::typed::Layout;
use crate::typed::frames::Marker;

pub enum Boundary {
    Line,
    /// After any white space, so that even one long line is shared among workers.
    Word,
    Frame(Marker),
    /// Can be told only by reading from the start of a row.
    Row(Grammar),
    Passage(Cutter),
    Never,
}

impl Boundary {
    /// CSV's depends on its header, and is set once that has been read.
    pub fn of(format: &Format, wants: Wants) -> Self {
        match format {
            Format::Lines if wants == Wants::Words => Self::Word,
            Format::Stored(Layout::Typed(marker)) => Self::Frame(*marker),
            Format::Saved(saved) => Self::Frame(saved.marker),
            Format::Stored(_) => Self::Line,
            Format::Passages(passages) => Self::Passage(passages.cutter()),
            _ if format.is_lines() => Self::Line,
            _ => Self::Never,
        }
    }

    /// How many bytes before a place decide whether it is a cut.
    pub fn lookback(&self) -> usize {
        if let Self::Passage(cutter) = self { cutter.lookback() } else { 1 }
    }

    /// Whether a line that starts before `end` must be read further to tell if it is a cut.
    pub fn is_undecided(&self, bytes: &[u8], end: usize) -> bool {
        let has_ending = |bytes| memchr::memchr2(b'\n', b'\r', bytes).is_some();
        matches!(self, Self::Passage(Cutter::Start(_)))
            && has_ending(&bytes[..end])
            && !has_ending(&bytes[end..])
    }

    /// The first cut at or after `from`, which is at least 1. A cut needs some of the bytes after it.
    pub fn next(&self, bytes: &[u8], from: usize) -> Option<usize> {
        let before = bytes.get(from - 1..)?;
        let ending = match self {
            Self::Frame(marker) => return Some(from + memmem::find(bytes.get(from..)?, marker)?),
            Self::Passage(cutter) => return cutter.next(bytes, from),
            Self::Word => before.iter().position(u8::is_ascii_whitespace),
            _ => memchr::memchr2(b'\n', b'\r', before),
        };
        let ending = from - 1 + ending?;
        (bytes[ending] != b'\r' || ending + 1 < bytes.len())
            .then(|| ending + crate::formats::lines::ending_length(&bytes[ending..]))
    }

    /// The last cut in bytes that start at one and are not the end of their file.
    pub fn last(&self, bytes: &[u8]) -> Option<usize> {
        // A final CR may be half of a CRLF.
        let settled = bytes.strip_suffix(b"\r").unwrap_or(bytes);
        let cut = match self {
            Self::Line => crate::formats::lines::last_cut(bytes)?,
            Self::Word => settled.iter().rposition(u8::is_ascii_whitespace)? + 1,
            Self::Frame(marker) => memmem::rfind(bytes, marker)?,
            Self::Passage(cutter) => cutter.last(bytes)?,
            Self::Row(grammar) => grammar.whole_rows(settled),
            Self::Never => 0,
        };
        (cut > 0).then_some(cut)
    }
}
