//! A chunk's records as values: one arm here for each format.

use std::ops::Range;

use bumpalo::Bump;

use super::{Chunk, Encoding};
use crate::error::{Message, message};
use crate::formats::csv::{Columns, Csv, Row, Rows};
use crate::formats::passages::{Passages, write_with_line_feeds};
use crate::formats::saved::{Block, Saved, Unreadable};
use crate::formats::{Field, Format, lines, utf8};
use crate::runtime::Counters;
use crate::typed::{Table, Token, Value};
use crate::{Error, Result};

pub struct Record<'a> {
    /// Where it starts in its chunk.
    pub start: usize,
    /// As it stands in the file, if that is text.
    pub text: Option<&'a [u8]>,
    pub content: Content<'a>,
}

#[derive(Clone, Copy)]
pub enum Content<'a> {
    Value(Value<'a>),
    /// A row with cells that only the host can convert. A list's names are its indexes.
    Unconverted {
        row: Value<'a>,
        is_list: bool,
    },
    /// Not yet parsed, since the host makes its own objects of it sooner than it would of a value.
    Json(&'a [u8]),
    /// The file's path, and this text.
    File(Token<'a>),
    Bad(&'a Message),
}

/// What is not a record is counted in `passed`.
#[inline(always)]
pub fn for_each_record(
    chunk: Chunk,
    passed: &mut Counters,
    mut visit: impl FnMut(Record) -> Result<()>,
) -> Result<()> {
    let (bytes, reader) = (chunk.bytes, &chunk.source.reader);
    let is_raw = reader.encoding == Encoding::Raw;
    let string = |text| if is_raw { Token::Bytes(text) } else { Token::Str(text) };
    // One call of `visit` for all kinds of line keeps the loop small enough to be inlined.
    let separator = match &reader.format {
        Format::Csv(csv) => return for_each_row(chunk, csv, passed, visit),
        Format::Passages(passages) => return for_each_passage(chunk, passages, visit),
        Format::Stored(layout) => {
            return layout.for_each(bytes, |start, tokens| {
                if !(chunk.starts.0..chunk.starts.1).contains(&start) {
                    return Ok(());
                }
                visit(Record { start, text: None, content: Content::Value(Value::encoded(tokens)) })
            });
        }
        Format::Saved(saved) => return for_each_saved(chunk, saved, visit),
        Format::Whole => {
            let arena = Bump::new();
            let start = if is_raw {
                0
            } else {
                simdutf8::compat::from_utf8(bytes).err().map_or(0, |error| error.valid_up_to())
            };
            let text = decoded(chunk, bytes, &arena);
            let content = text.as_ref().map_or_else(Content::Bad, |text| Content::File(string(text)));
            return visit(Record { start, text: Some(bytes), content });
        }
        Format::Pairs { separator } => Some(Field::new(1, Some(separator))),
        Format::Lines | Format::JsonLines | Format::Parquet { .. } | Format::Frame | Format::Arrays => None,
    };
    lines::for_each(bytes, |start, end| {
        let (line, pair);
        line = &bytes[start..end];
        let content = match (&reader.format, &separator) {
            (Format::JsonLines, _) if line.trim_ascii().is_empty() => return Ok(()),
            (Format::JsonLines, _) => Content::Json(line),
            (_, None) => Content::Value(Value::scalar(string(line))),
            _ if line.is_empty() => return Ok(()),
            (_, Some(separator)) => {
                pair = <[_; 2]>::from(separator.cut(&bytes[start..], line.len()))
                    .map(|half| Value::scalar(string(half)));
                Content::Value(Value::new(Token::Tuple(2), &pair))
            }
        };
        visit(Record { start, text: Some(line), content })
    })
}

/// Appends the tokens of each stored or saved record.
pub fn write_records(chunk: Chunk, out: &mut Vec<u8>) -> Result<()> {
    for_each_record(chunk, &mut Counters::default(), |record| {
        if let Content::Value(value) = record.content {
            value.write(out);
        }
        Ok(())
    })
}

/// The chunk's one block, and those of its rows that are the chunk's. A row's start is one more than its number.
pub fn saved_block(chunk: Chunk, saved: &Saved) -> Result<(Block, Range<u32>)> {
    let block = Block::read(chunk.bytes, saved, chunk.limit).map_err(|why| unreadable(chunk, why))?;
    let row = |start: usize| start.saturating_sub(1).min(block.count as usize) as u32;
    let rows = row(chunk.starts.0)..row(chunk.starts.1);
    Ok((block, rows))
}

pub(super) fn unreadable(chunk: Chunk, why: Unreadable) -> Error {
    chunk.source.error(
        None,
        match why {
            Unreadable::Damaged => message!(
                "the block at byte {} is damaged; restore the output from a copy, or run its job again",
                chunk.offset
            ),
            Unreadable::HasPickle => message!(
                "it holds a pickle, which can run any code; if you trust its writer, pass `allow_pickle=True`"
            ),
            Unreadable::TooLarge => message!("a block is too large for the memory budget; raise `memory=`"),
        },
    )
}

fn for_each_saved(chunk: Chunk, saved: &Saved, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
    let (block, rows) = saved_block(chunk, saved)?;
    block.try_for_each(
        rows,
        #[inline(always)]
        |row, value| visit(Record { start: row as usize + 1, text: None, content: Content::Value(value) }),
    )
}

fn for_each_passage(
    chunk: Chunk,
    passages: &Passages,
    mut visit: impl FnMut(Record) -> Result<()>,
) -> Result<()> {
    let (mut arena, mut joined, is_raw) =
        (Bump::new(), Vec::new(), chunk.source.reader.encoding == Encoding::Raw);
    let too_hard = |at| {
        let cause = message!("the pattern in `start=` has too many ways to match this line; simplify it");
        Error::Record(Box::new(chunk.bad_record(at, &[], cause)))
    };
    passages.cutter().for_each(chunk.bytes, too_hard, |start, end| {
        let (text, mut own) = (&chunk.bytes[start..end], &chunk.bytes[start..end]);
        if memchr::memchr(b'\r', text).is_some() {
            joined.clear();
            write_with_line_feeds(text, &mut joined);
            own = &joined;
        }
        arena.reset();
        let own = decoded(chunk, own, &arena)
            .map(|own| Value::scalar(if is_raw { Token::Bytes(own) } else { Token::Str(own) }));
        visit(Record {
            start,
            text: Some(text),
            content: own.as_ref().map_or_else(Content::Bad, |own| Content::Value(*own)),
        })
    })
}

fn for_each_row(
    chunk: Chunk,
    csv: &Csv,
    passed: &mut Counters,
    mut visit: impl FnMut(Record) -> Result<()>,
) -> Result<()> {
    let (bytes, header, mut arena) = (chunk.bytes, &**chunk.header, Bump::new());
    let is_raw = chunk.source.reader.encoding == Encoding::Raw;
    let in_names = header.names.iter().flatten().try_for_each(|name| decoded(chunk, name, &arena).map(drop));
    in_names.map_err(|cause| chunk.source.error(Some(1), cause))?;
    let columns = Columns::new(csv, header, is_raw).map_err(|cause| chunk.source.error(None, cause))?;
    let (is_list, is_clean) = (header.names.is_empty(), is_raw || simdutf8::basic::from_utf8(bytes).is_ok());
    let mut rows = Rows::new(header.grammar, bytes);
    let mut has_used_arena = true;
    while let Some(row) = rows.next() {
        if std::mem::take(&mut has_used_arena) {
            arena.reset();
        }
        let (span, cells) = match row {
            Row::Whole(_) if rows.is_blank() => {
                if rows.fields.len() > 1 {
                    passed.count("CSV.Blank rows", 1);
                }
                continue;
            }
            Row::Whole(_) if columns.is_header(bytes, &rows.fields) => {
                passed.count("CSV.Repeated headers", 1);
                continue;
            }
            Row::Whole(span) => {
                let mend = (!is_clean).then_some(|text| decoded(chunk, text, &arena));
                (span, columns.cells(bytes, &rows.fields, &arena, mend))
            }
            Row::Broken { line, .. } => (
                line,
                Err(message!(
                    "a quoted field is unclosed, has text after its closing quote, or runs on over other rows. Close it, and \
                     double any quote inside it; or pass `escape=` if a backslash protects them, `quote=None` if they are plain text, or `quote='\"'` if a cell does hold such lines"
                )),
            ),
        };
        has_used_arena = !cells.as_ref().is_ok_and(|cells| cells.values.is_empty());
        let table: &dyn Table;
        let content = match &cells {
            Err(cause) => Content::Bad(cause),
            Ok(cells) if is_list && cells.are_converted => {
                Content::Value(Value::new(Token::List(0), cells.values))
            }
            Ok(cells) => {
                table = cells;
                let row = Value::row(&table, 0);
                if cells.are_converted { Content::Value(row) } else { Content::Unconverted { row, is_list } }
            }
        };
        visit(Record { start: span.start, text: Some(&bytes[span]), content })?;
    }
    Ok(())
}

/// Checks or mends bytes that were not checked with their chunk, because their record may span lines.
fn decoded<'a>(chunk: Chunk, bytes: &'a [u8], arena: &'a Bump) -> Result<&'a [u8], Message> {
    let reader = &chunk.source.reader;
    if reader.encoding == Encoding::Raw || simdutf8::basic::from_utf8(bytes).is_ok() {
        return Ok(bytes);
    }
    if reader.replace {
        Ok(arena.alloc_slice_copy(&utf8::replace(bytes)))
    } else {
        Err(chunk.source.explain(bytes))
    }
}
