//! Typed records as lines of text.

use std::io::Write;

use super::json::write_json;
use super::value::{self, Value};
use crate::runtime::Host;
use crate::{Error, Result};

/// Appends a record's fields, separated by tabs, and a line end.
pub fn write_line(record: &[u8], host: &dyn Host, out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    let mut fields = match value::as_pair(record) {
        Some((key, value)) if Value::peek(value) == Value::None => key,
        _ => record,
    };
    write_fields(&mut fields, host, out)?;
    // Each field was written with a tab after it.
    out.truncate(out.len().saturating_sub(1).max(start));
    out.push(b'\n');
    Ok(())
}

fn write_fields(bytes: &mut &[u8], host: &dyn Host, out: &mut Vec<u8>) -> Result<()> {
    let mut rest = *bytes;
    match Value::read(&mut rest) {
        Value::Tuple(items) => {
            *bytes = rest;
            return (0..items).try_for_each(|_| write_fields(bytes, host, out));
        }
        Value::Opaque(opaque) => {
            *bytes = rest;
            return write_fields(&mut &host.plain(opaque)?[..], host, out);
        }
        Value::List(_) | Value::Dict(_) => {
            rest = bytes;
            write_json(&mut rest, host, out)?;
        }
        Value::Str(text) | Value::Bytes(text)
            if text.iter().fold(false, |any, &b| any | (b == b'\n') | (b == b'\r')) =>
        {
            return Err(Error::Job(format!(
                "the field {} holds a line break, which would split its line of text; remove the break, or pass \
                 output_format=\"jsonl\"",
                excerpt(text)
            )));
        }
        Value::None => {}
        Value::Bool(flag) => out.extend_from_slice(if flag { b"True" } else { b"False" }),
        Value::Int(number) => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
        Value::Float(number) => write_float(number, out),
        Value::Str(text) | Value::Bytes(text) | Value::Number(text) => out.extend_from_slice(text),
        Value::Instant { unit, ticks } => write_instant(unit, ticks, out),
    }
    *bytes = rest;
    out.push(b'\t');
    Ok(())
}

/// Writes what Python's `repr` does.
pub(super) fn write_float(number: f64, out: &mut Vec<u8>) {
    if number == 0.0 || (1e-4..1e16).contains(&number.abs()) {
        return out.extend_from_slice(ryu::Buffer::new().format_finite(number).as_bytes());
    }
    let text = format!("{number:e}");
    match text.split_once('e') {
        Some((digits, exponent)) => write!(out, "{digits}e{:+03}", exponent.parse::<i32>().unwrap()).unwrap(),
        None => out.extend(text.to_lowercase().bytes()),
    }
}

/// Writes ISO 8601 down to the value's own unit, as NumPy does.
pub(super) fn write_instant(unit: u8, ticks: i64, out: &mut Vec<u8>) {
    let nanoseconds = i128::from(ticks) * i128::from(value::UNITS[usize::from(unit)].1);
    let seconds = i64::try_from(nanoseconds.div_euclid(1_000_000_000)).ok();
    match seconds.and_then(|seconds| {
        chrono::DateTime::from_timestamp(seconds, nanoseconds.rem_euclid(1_000_000_000) as u32)
    }) {
        Some(time) if ticks != i64::MIN => {
            let pattern =
                ["%F", "%FT%H", "%FT%R", "%FT%T", "%FT%T%.3f", "%FT%T%.6f", "%FT%T%.9f"][usize::from(unit)];
            write!(out, "{}", time.format(pattern)).unwrap();
        }
        _ => out.extend_from_slice(b"NaT"),
    }
}

/// The start of `bytes`, quoted, for a message.
pub fn excerpt(bytes: &[u8]) -> String {
    const SHOWN: usize = 120;
    let more = if bytes.len() > SHOWN { "..." } else { "" };
    format!("{:?}{more}", String::from_utf8_lossy(&bytes[..bytes.len().min(SHOWN)]))
}
