//! Records as rows of RFC 4180's CSV.

use crate::error::{excerpt, message};
use crate::formats::arrow::RowType;
use crate::formats::json::{Syntax, write_json};
use crate::formats::text::{plain, write_scalar, write_special};
use crate::formats::utf8;
use crate::runtime::Host;
use crate::typed::{Lookup, Token, frames, short, token};
use crate::{Error, Result};

/// What makes a spreadsheet take text for a formula. The last four are the wide forms of the first.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// The bytes that need quotes. Readers which guess the delimiter could take any of the last three for it.
static NEEDS_QUOTES: [bool; 256] = {
    let (mut needs, bytes, mut at) = ([false; 256], *b"\",\r\n;\t|", 0);
    while at < bytes.len() {
        needs[bytes[at] as usize] = true;
        at += 1;
    }
    needs
};

pub struct Writer<'a> {
    names: Lookup,
    width: usize,
    is_whole: bool,
    /// Whether people will open it in a spreadsheet.
    is_excel: bool,
    host: &'a dyn Host,
    header: Vec<u8>,
}

/// What a file starts with.
pub fn header(row_type: &RowType, is_excel: bool) -> Vec<u8> {
    let mut out = Vec::new();
    for field in &row_type.fields {
        write_text(field.name().as_bytes(), is_excel, &mut out);
        out.push(b',');
    }
    out.pop();
    [if is_excel { utf8::MARK } else { &[] }, &out, b"\r\n"].concat()
}

impl<'a> Writer<'a> {
    pub fn new(row_type: &RowType, is_excel: bool, host: &'a dyn Host) -> Self {
        let (names, header) =
            (row_type.fields.iter().map(|field| field.name()).collect(), header(row_type, false));
        Self { names, width: row_type.fields.len(), is_whole: row_type.is_whole, is_excel, host, header }
    }

    /// Appends a row for each record in these frames.
    pub fn write(&self, frames: &[u8], out: &mut Vec<u8>) -> Result<()> {
        for mut records in frames::contents(frames) {
            while !records.is_empty() {
                let start = out.len();
                self.write_cells(&mut records, out)?;
                out.pop();
                let is_blank = out.len() - start < self.width;
                short::put_all(out, *b"\r\n");
                // Quotes keep a reader from passing over the row, as blank or as the header again.
                if is_blank || (out[start..] == self.header && out[start] != b'"') {
                    let end = start + memchr::memchr2(b',', b'\r', &out[start..]).unwrap_or(0);
                    out.insert(end, b'"');
                    out.insert(start, b'"');
                }
            }
        }
        Ok(())
    }

    /// Takes a record, and writes each of its cells with a comma after it.
    #[inline(always)]
    fn write_cells(&self, records: &mut &[u8], out: &mut Vec<u8>) -> Result<()> {
        if self.is_whole {
            return self.write_cell(records, out);
        }
        let (start, whole) = (out.len(), *records);
        match Token::read(records) {
            Token::Tuple(count) => (0..count).try_for_each(|_| self.write_cell(records, out)),
            Token::Dict(count) | Token::Fields(count) => {
                for place in 0..self.width {
                    if count != self.width || self.place_of(records, place)? != place {
                        out.truncate(start);
                        *records = whole;
                        return self.write_by_name(token::take(records), out);
                    }
                    self.write_cell(records, out)?;
                }
                Ok(())
            }
            other => self.write_opaque(other, out),
        }
    }

    #[inline(never)]
    fn write_opaque(&self, record: Token, out: &mut Vec<u8>) -> Result<()> {
        self.write_cells(&mut &plain(record, self.host)?[..], out)
    }

    /// Takes a name.
    #[inline(always)]
    fn place_of(&self, tokens: &mut &[u8], guess: usize) -> Result<usize> {
        let place =
            if let Token::Str(name) = Token::read(tokens) { self.names.find(name, guess) } else { None };
        place.ok_or_else(|| {
            Error::Job(message!("a record's columns must have strings as names, to be written as CSV"))
        })
    }

    fn write_by_name(&self, mut record: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let mut cells = vec![None; self.width];
        for guess in 0..Token::read(&mut record).items().unwrap_or(0) / 2 {
            let place = self.place_of(&mut record, guess)?;
            cells[place] = Some(token::take(&mut record));
        }
        cells.into_iter().try_for_each(|cell| self.write_cell(&mut cell.unwrap_or(&[0]), out))
    }

    #[inline(always)]
    fn write_cell(&self, tokens: &mut &[u8], out: &mut Vec<u8>) -> Result<()> {
        let whole = *tokens;
        match Token::read(tokens) {
            Token::None => {}
            Token::Str(text) => write_text(text, self.is_excel, out),
            Token::Int(number) => short::extend(out, itoa::Buffer::new().format(number).as_bytes()),
            Token::Float(number) if number.is_finite() => write_scalar(Token::Float(number), out),
            plain @ (Token::Decimal(_) | Token::BigInt(_) | Token::Date(_) | Token::DateTime(_)) => {
                write_scalar(plain, out)
            }
            _ => {
                *tokens = whole;
                return self.write_rarer(token::take(tokens), out);
            }
        }
        out.push(b',');
        Ok(())
    }

    #[inline(never)]
    fn write_rarer(&self, mut cell: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let (mut text, mut is_excel) = (Vec::new(), self.is_excel);
        match Token::peek(cell) {
            Token::Special(content) if write_special(content, &mut text).is_some() => {}
            token @ (Token::Opaque(_) | Token::Special(_)) => {
                return self.write_cell(&mut &plain(token, self.host)?[..], out);
            }
            Token::Bytes(bytes) if simdutf8::basic::from_utf8(bytes).is_ok() => text.extend_from_slice(bytes),
            Token::Bytes(bytes) | Token::Surrogates(bytes) => {
                let template = "the cell {} is not UTF-8, as CSV must be; convert it, or pass `output_format=\"parquet\"`";
                return Err(Error::Job(message!(template, excerpt(bytes))));
            }
            Token::DecimalText(number) => {
                is_excel &= !number.last().is_some_and(u8::is_ascii_digit);
                text.extend_from_slice(number);
            }
            container if container.items().is_some() => {
                write_json(&mut cell, Syntax::Strict, self.host, &mut text)?
            }
            scalar => write_scalar(scalar, &mut text),
        }
        write_text(&text, is_excel, out);
        out.push(b',');
        Ok(())
    }
}

/// An empty string has quotes, which tell it from `None`.
#[inline(always)]
fn write_text(text: &[u8], is_excel: bool, out: &mut Vec<u8>) {
    let is_formula = is_excel && is_formula(text);
    // The last is how a byte-order mark starts.
    let has_plain_ends = !matches!(text, [] | [b' ' | b'\x0c' | b'#' | 0xef, ..] | [.., b' ']);
    if has_plain_ends
        && !is_formula
        && !text.iter().fold(false, |any, &byte| any | NEEDS_QUOTES[usize::from(byte)])
    {
        return short::extend(out, text);
    }
    out.push(b'"');
    out.extend(is_formula.then_some(b'\''));
    for piece in text.split_inclusive(|&byte| byte == b'"') {
        out.extend_from_slice(piece);
        out.extend(piece.ends_with(b"\"").then_some(b'"'));
    }
    out.push(b'"');
}

fn is_formula(text: &[u8]) -> bool {
    !text.first().is_some_and(u8::is_ascii_alphanumeric)
        && (matches!(text, [b'\t' | b'\r' | b'\n', ..])
            || String::from_utf8_lossy(text).trim_start().starts_with(FORMULA_STARTS))
}
