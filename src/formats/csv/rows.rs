//! Cuts CSV into rows and fields. A quote opens only at the start of a field and must close at the end of one,
//! so a stray quote costs one bad line and never swallows the rows after it.

use std::ops::Range;

use memchr::{memchr2, memrchr2};
use serde::{Deserialize, Serialize};

use super::{Csv, Quoting};
use crate::formats::lines::{ending_length, line_end};
use crate::formats::utf8;
use crate::runtime::platform::places_of;

/// All that decides where one file's rows and fields end.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Grammar {
    pub(super) delimiter: Sign,
    skips_spaces: bool,
    quote: Option<u8>,
    escape: Option<u8>,
    comment: Sign,
    doubts_quotes: bool,
    /// Files that were joined have a byte-order mark where each begins.
    drops_marks: bool,
    /// How many fields a row has, or 0 until that is known.
    pub(super) width: usize,
}

/// A few bytes, kept in place.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Sign {
    bytes: [u8; 8],
    length: usize,
}

impl Sign {
    fn new(text: &str) -> Self {
        Self {
            bytes: std::array::from_fn(|at| text.as_bytes().get(at).copied().unwrap_or(0)),
            length: text.len().min(8),
        }
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

#[derive(Clone)]
pub struct Field {
    /// Without the quotes around it.
    pub span: Range<usize>,
    pub is_quoted: bool,
    /// Whether the span holds doubled quotes or escapes.
    pub is_escaped: bool,
}

/// A row's place, without its line ending.
pub enum Row {
    Whole(Range<usize>),
    /// The line on which a quote opens that does not close as it should.
    Broken {
        line: Range<usize>,
        is_open: bool,
    },
}

/// Finds the bytes that can end a field 64 at a time, since a search for each would mispredict at every field.
pub struct Rows<'a> {
    grammar: Grammar,
    bytes: &'a [u8],
    /// Where the next row starts.
    pub at: usize,
    /// The fields of the last whole row.
    pub fields: Vec<Field>,
    /// A bit for each such byte still to come, of the 64 from `block` on.
    bits: u64,
    /// Those of them that surely are whole delimiters, with nothing to skip after them.
    delimiters: u64,
    block: usize,
}

impl Grammar {
    pub fn new(csv: &Csv, is_raw: bool) -> Self {
        Self {
            delimiter: Sign::new(csv.delimiter.unwrap_or(',').encode_utf8(&mut [0; 4])),
            skips_spaces: csv.skips_spaces,
            quote: match csv.quoting {
                Quoting::Default => Some(b'"'),
                Quoting::Never => None,
                Quoting::With(quote) => Some(quote),
            },
            escape: csv.escape,
            comment: Sign::new(csv.comment.as_deref().unwrap_or("")),
            doubts_quotes: csv.quoting == Quoting::Default,
            drops_marks: !is_raw,
            width: 0,
        }
    }

    /// Whether the file has no row at all.
    pub fn is_empty(self) -> bool {
        self.width == 0
    }

    /// How many bytes at the front are rows that more bytes cannot change.
    pub fn whole_rows(self, bytes: &[u8]) -> usize {
        let (mut rows, mut at) = (Rows::new(self, bytes), 0);
        loop {
            // Up to the next quote or escape, every line is a row.
            let special = self
                .quote
                .or(self.escape)
                .and_then(|one| memchr2(one, self.escape.unwrap_or(one), &bytes[at..]));
            let plain = &bytes[at..special.map_or(bytes.len(), |length| at + length)];
            at += memrchr2(b'\n', b'\r', plain).map_or(0, |end| end + 1);
            match special.and_then(|_| rows.starting_at(at)) {
                Some(Row::Whole(row) | Row::Broken { line: row, is_open: false })
                    if row.end < bytes.len() =>
                {
                    at = rows.at
                }
                _ => return at,
            }
        }
    }

    /// A field's text, less the quotes and escapes that only protect what follows them.
    pub fn unescape(&self, field: &Field, bytes: &[u8], mut push: impl FnMut(u8)) {
        let mut rest = bytes[field.span.clone()].iter().copied();
        while let Some(byte) = rest.next() {
            let protects = Some(byte) == self.escape || (field.is_quoted && Some(byte) == self.quote);
            push(if protects { rest.next().unwrap_or(byte) } else { byte });
        }
    }

    pub(super) fn text(&self, field: &Field, bytes: &[u8]) -> Vec<u8> {
        let mut text = Vec::new();
        self.unescape(field, bytes, |byte| text.push(byte));
        text
    }
}

impl<'a> Rows<'a> {
    pub fn new(grammar: Grammar, bytes: &'a [u8]) -> Self {
        let mut rows = Self { grammar, bytes, at: 0, fields: Vec::new(), bits: 0, delimiters: 0, block: 0 };
        rows.seek(0);
        rows
    }

    fn starting_at(&mut self, at: usize) -> Option<Row> {
        if std::mem::replace(&mut self.at, at) != at {
            self.seek(at);
        }
        self.next()
    }

    #[inline(always)]
    fn seek(&mut self, at: usize) {
        let rest = self.bytes.get(at..).unwrap_or_default();
        let padded;
        let block = match rest.first_chunk() {
            Some(block) => block,
            None => {
                padded = std::array::from_fn(|at| rest.get(at).copied().unwrap_or(b'\n'));
                &padded
            }
        };
        let of = |byte: Option<u8>| byte.map_or(0, |byte| places_of(byte, block));
        self.block = at;
        let Grammar { delimiter, skips_spaces, .. } = &self.grammar;
        let firsts = of(Some(delimiter.bytes[0]));
        self.delimiters = if delimiter.length == 1 && !skips_spaces { firsts } else { 0 };
        self.bits =
            firsts | of(Some(b'\n')) | of(Some(b'\r')) | of(self.grammar.quote) | of(self.grammar.escape);
    }

    /// The place of the next byte that may matter, and that byte. At the end it is an LF.
    #[inline(always)]
    fn next_mark(&mut self) -> (usize, u8) {
        while self.bits == 0 {
            self.seek(self.block + 64);
        }
        let place = self.block + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        self.bytes.get(place).map_or((self.bytes.len(), b'\n'), |&byte| (place, byte))
    }

    #[inline(always)]
    fn is_delimiter(&self, (place, byte): (usize, u8)) -> bool {
        let delimiter = &self.grammar.delimiter;
        byte == delimiter.bytes[0]
            && (delimiter.length == 1 || self.bytes[place..].starts_with(delimiter.bytes()))
    }

    #[inline(always)]
    fn ends_field(&self, mark: (usize, u8)) -> bool {
        self.is_delimiter(mark) || matches!(mark.1, b'\n' | b'\r')
    }

    /// Moves on to the line after the one that holds `at`, and returns where that one ends.
    #[cold]
    fn pass_line(&mut self, at: usize) -> usize {
        let (end, next) = line_end(self.bytes, at);
        self.at = next;
        self.seek(next);
        end
    }

    /// A comment is a row with no fields.
    #[inline(always)]
    pub fn next(&mut self) -> Option<Row> {
        let Grammar { quote, escape, comment, .. } = self.grammar;
        if self.bytes.get(self.at) == Some(&utf8::MARK[0])
            && self.grammar.drops_marks
            && self.bytes[self.at..].starts_with(utf8::MARK)
        {
            self.at += utf8::MARK.len();
            self.seek(self.at);
        }
        let (first, mut spans_lines) = (Some(self.at).filter(|&at| at < self.bytes.len())?, false);
        self.fields.clear();
        if comment.length > 0 && self.bytes[first..].starts_with(comment.bytes()) {
            return Some(Row::Whole(first..self.pass_line(first)));
        }
        let mut start = first;
        loop {
            // Most fields hold no mark but the delimiter at their end.
            let mut bits = self.bits;
            while bits & bits.wrapping_neg() & self.delimiters != 0 {
                let end = self.block + bits.trailing_zeros() as usize;
                self.fields.push(Field { span: start..end, is_quoted: false, is_escaped: false });
                (start, bits) = (end + 1, bits & (bits - 1));
            }
            self.bits = bits;
            let (mut mark, mut is_escaped) = (self.next_mark(), false);
            let is_quoted = Some(mark.1) == quote && mark.0 == start;
            if is_quoted {
                let close = loop {
                    let (place, byte) = self.next_mark();
                    if place == self.bytes.len() {
                        return Some(Row::Broken { line: first..self.pass_line(first), is_open: true });
                    }
                    if Some(byte) == quote && self.bytes.get(place + 1) != Some(&byte) {
                        break place;
                    }
                    if Some(byte) == quote || Some(byte) == escape {
                        is_escaped = true;
                        self.seek(place + 2);
                    }
                    spans_lines |= matches!(byte, b'\n' | b'\r');
                };
                mark = self.next_mark();
                if mark.0 != close + 1 || !self.ends_field(mark) {
                    // A delimiter of several bytes may be cut short where the bytes end.
                    let is_open = self.grammar.delimiter.bytes().starts_with(&self.bytes[close + 1..]);
                    return Some(Row::Broken { line: first..self.pass_line(first), is_open });
                }
            }
            while !self.ends_field(mark) {
                if Some(mark.1) == escape {
                    is_escaped = true;
                    self.seek(mark.0 + 2);
                }
                mark = self.next_mark();
            }
            let span = start + usize::from(is_quoted)..mark.0 - usize::from(is_quoted);
            self.fields.push(Field { span, is_quoted, is_escaped });
            if self.is_delimiter(mark) {
                start = mark.0 + self.grammar.delimiter.length;
                while self.grammar.skips_spaces && self.bytes.get(start) == Some(&b' ') {
                    start += 1;
                }
                continue;
            }
            if spans_lines && self.swallows_rows(first..mark.0) {
                return Some(Row::Broken {
                    line: first..self.pass_line(first),
                    is_open: mark.0 == self.bytes.len(),
                });
            }
            self.at = mark.0 + ending_length(&self.bytes[mark.0..]);
            if self.at > mark.0 + 1 {
                self.next_mark();
            }
            return Some(Row::Whole(first..mark.0));
        }
    }

    /// Whether the later lines of this row are rows themselves, between two quotes that do not belong together.
    #[cold]
    fn swallows_rows(&self, row: Range<usize>) -> bool {
        let Grammar { width, delimiter, .. } = self.grammar;
        let lines = self.bytes[row]
            .split(|byte| matches!(byte, b'\n' | b'\r'))
            .skip(1)
            .filter(|line| !line.is_empty());
        let is_row = |line: &[u8]| {
            let mut rows = Rows::new(Grammar { width: 0, ..self.grammar }, line);
            matches!(rows.next(), Some(Row::Whole(_))) && rows.fields.len() == width
        };
        if width < 2 || !lines.clone().all(is_row) {
            return false;
        }
        // A row of the right width is valid as it stands, so doubting it takes more: its field holds just the
        // delimiters of so many rows, is too long to do that by chance, and does not read as prose.
        let looks_swallowed = |field: &Field| {
            let text = &self.bytes[field.span.clone()];
            let delimiters = memchr::memmem::find_iter(text, delimiter.bytes());
            let (count, bare) = delimiters.fold((0, 0), |(count, bare), at| {
                (count + 1, bare + usize::from(text.get(at + delimiter.length) != Some(&b' ')))
            });
            let is_enough = if delimiter.bytes() == b"\t" { count > 0 } else { bare > 1 };
            let letters = text.iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
            count == lines.clone().count() * (width - 1) && is_enough && letters > 6 && !field.is_escaped
        };
        let spans_lines = |field: &Field| memchr2(b'\n', b'\r', &self.bytes[field.span.clone()]).is_some();
        // Another field in quotes shows that the file's writer uses them.
        let is_stray = |field: &Field| spans_lines(field) && looks_swallowed(field);
        self.fields.len() != width
            || (self.grammar.doubts_quotes
                && self.fields.iter().filter(|field| field.is_quoted).all(is_stray))
    }

    /// Whether the last whole row is a comment, an empty line, or bare delimiters as spreadsheets save one.
    #[inline(always)]
    pub fn is_blank(&self) -> bool {
        self.fields
            .iter()
            .all(|field| !field.is_quoted && self.bytes[field.span.clone()].trim_ascii().is_empty())
    }
}
