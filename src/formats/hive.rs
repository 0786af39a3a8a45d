//! Hive's folders, such as `day=2024-05-01/country=DE`: the name for some cells, and the cell for a name.

use std::fmt::Write;
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Fields};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::arrow::{BatchBuilder, Cells, Fit, RowType};
use super::text::{plain, write_scalar, write_special};
use super::{Label, show_label, show_value};
use crate::Result;
use crate::error::{Message, message, quietly};
use crate::runtime::Host;
use crate::typed::special::{Meaning, NANOS, Special, moment};
use crate::typed::time::{Clock, parse_date};
use crate::typed::{Token, token};

/// In the footer of a Parquet file in such a folder: all of the table's columns, those of its folders too, encoded as
/// under `ARROW:schema`. Users keep these files, so that may never change.
pub const SCHEMA_KEY: &str = "rmr:schema";
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
/// What most file systems allow.
const LONGEST_NAME: usize = 255;

/// `cells` are the tokens of one for each label. The inner error says why one cannot name a folder.
pub fn folder(labels: &[Label], mut cells: &[u8], host: &dyn Host) -> Result<Result<String, Message>> {
    let mut folder = String::new();
    for label in labels {
        let (cell, start, mut name) = (token::take(&mut cells), folder.len(), Vec::new());
        let refused = |why: &str| {
            let template =
                "the value {} of the column {} {}; convert it, or choose another column for `partition_by=`";
            Ok(Err(message!(template, show_value(cell), show_label(label.token()), why)))
        };
        write_scalar(label.token(), &mut name);
        // Readers pass over a folder whose name starts so.
        escape(&name, name.starts_with(b"_") || name.starts_with(b"."), &mut folder);
        folder.push('=');
        match text_of(Token::peek(cell), host)? {
            None => return refused("cannot name a folder"),
            Some(None) => folder.push_str(NULL),
            // DuckDB takes the word for a null too.
            Some(Some(text)) => {
                escape(&text, text == NULL.as_bytes() || text.eq_ignore_ascii_case(b"null"), &mut folder)
            }
        }
        if folder.len() - start > LONGEST_NAME {
            return refused("makes a folder's name of over 255 bytes");
        }
        folder.push('/');
    }
    Ok(Ok(folder))
}

fn text_of(cell: Token, host: &dyn Host) -> Result<Option<Option<Vec<u8>>>> {
    let mut text = Vec::new();
    match cell {
        Token::None => return Ok(Some(None)),
        Token::Bool(flag) => text.extend(flag.to_string().bytes()),
        Token::Special(content) if write_special(content, &mut text).is_some() => {}
        Token::Opaque(_) | Token::Special(_) => match text_of(Token::peek(&plain(cell, host)?), host)? {
            Some(Some(own)) => text = own,
            other => return Ok(other),
        },
        Token::Bytes(_) | Token::Surrogates(_) => return Ok(None),
        Token::Instant { ticks: i64::MIN, .. } => return Ok(Some(None)),
        // Hours and minutes get the seconds that every reader expects.
        Token::Instant { unit: unit @ (1 | 2), ticks } => {
            let ticks = ticks.saturating_mul(if unit == 1 { 3600 } else { 60 });
            write_scalar(Token::Instant { unit: 3, ticks }, &mut text)
        }
        _ if cell.items().is_some() => return Ok(None),
        _ => write_scalar(cell, &mut text),
    }
    // Spark knows a timestamp only by its space.
    if let (Some((Meaning::Timestamp, ..)), Some(letter @ b'T')) = (moment(cell), text.get_mut(10)) {
        *letter = b' ';
    }
    Ok(Some(Some(text)))
}

/// Letters past ASCII stay as they are, since Spark would decode each of their bytes by itself.
fn escape(text: &[u8], hides_first: bool, out: &mut String) {
    for (at, letter) in String::from_utf8_lossy(text).char_indices() {
        // Windows drops a dot from the end of a name.
        let is_safe = !letter.is_ascii()
            || letter.is_ascii_alphanumeric()
            || matches!(letter, '-' | '_')
            || (letter == '.' && at + 1 < text.len());
        if is_safe && !(hides_first && at == 0) {
            out.push(letter);
        } else {
            write!(out, "%{:02X}", letter as u32).unwrap();
        }
    }
}

/// The columns in what stands under `SCHEMA_KEY`.
pub fn recorded_columns(encoded: &str) -> Option<Fields> {
    let message = BASE64_STANDARD.decode(encoded).ok()?;
    Some(quietly(|| arrow_ipc::convert::try_schema_from_ipc_buffer(&message)).ok()?.ok()?.fields)
}

/// Whether `cell` can give back the values of such a column.
pub fn is_readable(field: &FieldRef) -> bool {
    use DataType::*;
    let kind = values_of(field.data_type());
    kind.is_numeric()
        || kind.is_string()
        || matches!(kind, Null | Boolean | Date32 | Date64 | Timestamp(..))
        || field.extension_type_name() == Some(super::arrow::UUID)
}

fn values_of(kind: &DataType) -> &DataType {
    if let DataType::Dictionary(_, values) = kind { values } else { kind }
}

/// The tokens of the cell that a folder's text, once unescaped, stands for in this column. `None` if there is none.
pub fn cell(field: &FieldRef, text: &str, host: &dyn Host) -> Option<Vec<u8>> {
    let (mut tokens, bytes) = (Vec::new(), text.as_bytes());
    match values_of(field.data_type()) {
        kind if kind.is_string() => Token::Str(bytes).write(&mut tokens),
        kind if kind.is_integer() => text.parse().map_or(Token::BigInt(bytes), Token::Int).write(&mut tokens),
        kind if kind.is_floating() => Token::Float(text.parse().ok()?).write(&mut tokens),
        kind if kind.is_numeric() => {
            Token::DecimalText(text.parse::<f64>().ok().map(|_| bytes)?).write(&mut tokens)
        }
        DataType::Boolean => Token::Bool(text.parse().ok()?).write(&mut tokens),
        DataType::Date32 | DataType::Date64 => Token::Date(parse_date(bytes)?).write(&mut tokens),
        DataType::Timestamp(..) => write_timestamp(bytes, &mut tokens)?,
        _ => {
            let rest = &u128::from_str_radix(&text.replace('-', ""), 16).ok()?.to_be_bytes();
            Special { meaning: Meaning::Uuid, unit: 0, ticks: 0, rest }.write(&mut tokens)
        }
    }
    // Through an array, it becomes just what reading the column would give.
    let row_type = RowType { is_whole: true, ..RowType::of([Arc::clone(field)].into(), Fit::Equal) };
    let mut builder = BatchBuilder::new(&row_type);
    builder.extend(&std::mem::take(&mut tokens), host).ok()?;
    Cells::new(field, &builder.finish().ok()?[0], None).ok()?.write(0, &mut tokens);
    Some(tokens)
}

fn write_timestamp(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    if let Some(clock) = Clock::parse(text) {
        Token::DateTime(clock).write(out);
        return Some(());
    }
    // It has nanoseconds, which follow the 26 bytes that a clock can take.
    let nanoseconds: i64 = str::from_utf8(text.get(26..29)?).ok()?.parse().ok()?;
    let clock = Clock::parse(&[&text[..26], &text[29..]].concat())?;
    let (ticks, rest) =
        (clock.utc().checked_mul(1000)?.checked_add(nanoseconds)?, clock.offset.map_or("", |_| "UTC"));
    Special { meaning: Meaning::Timestamp, unit: NANOS, ticks, rest: rest.as_bytes() }.write(out);
    Some(())
}
