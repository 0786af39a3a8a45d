//! Typed records as lines of text or of JSON.

use std::io::Write;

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

/// Appends a dict as it is, a pair as `key` and `value`, anything else as `value`, and a line end.
pub fn write_json_line(record: &[u8], host: &dyn Host, out: &mut Vec<u8>) -> Result<()> {
    match (Value::peek(record), value::as_pair(record)) {
        (Value::Opaque(opaque), _) => return write_json_line(&host.plain(opaque)?, host, out),
        (Value::Dict(_), _) => write_json(&mut { record }, host, out)?,
        (_, pair) => {
            out.push(b'{');
            if let Some((mut key, _)) = pair {
                out.extend_from_slice(b"\"key\": ");
                write_json(&mut key, host, out)?;
                out.extend_from_slice(b", ");
            }
            out.extend_from_slice(b"\"value\": ");
            write_json(&mut pair.map_or(record, |(_, value)| value), host, out)?;
            out.push(b'}');
        }
    }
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

/// Writes what Python's `json.dumps(value, ensure_ascii=False)` does.
fn write_json(bytes: &mut &[u8], host: &dyn Host, out: &mut Vec<u8>) -> Result<()> {
    match Value::read(bytes) {
        Value::None => out.extend_from_slice(b"null"),
        Value::Bool(flag) => out.extend_from_slice(if flag { b"true" } else { b"false" }),
        Value::Int(number) => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
        Value::Float(number) if number.is_nan() => out.extend_from_slice(b"NaN"),
        Value::Float(f64::INFINITY) => out.extend_from_slice(b"Infinity"),
        Value::Float(f64::NEG_INFINITY) => out.extend_from_slice(b"-Infinity"),
        Value::Float(number) => write_float(number, out),
        Value::Number(text) => write_json_number(text, out),
        Value::Str(text) => write_json_string(text, out),
        Value::Instant { unit, ticks } => {
            out.push(b'"');
            write_instant(unit, ticks, out);
            out.push(b'"');
        }
        Value::Opaque(opaque) => write_json(&mut &host.plain(opaque)?[..], host, out)?,
        Value::Bytes(text) => {
            return Err(Error::Job(format!(
                "the bytes {} have no JSON form; decode them first, or pass output_format=\"parquet\"",
                excerpt(text)
            )));
        }
        container @ (Value::Tuple(items) | Value::List(items) | Value::Dict(items)) => {
            let is_dict = matches!(container, Value::Dict(_));
            out.push(if is_dict { b'{' } else { b'[' });
            for item in 0..items {
                if item > 0 {
                    out.extend_from_slice(b", ");
                }
                if is_dict {
                    write_json_name(bytes, host, out)?;
                }
                write_json(bytes, host, out)?;
            }
            out.push(if is_dict { b'}' } else { b']' });
        }
    }
    Ok(())
}

fn write_json_name(bytes: &mut &[u8], host: &dyn Host, out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    write_json(bytes, host, out)?;
    match out[start] {
        b'"' => {}
        b'[' | b'{' => {
            return Err(Error::Job(format!(
                "the dict key {} has no JSON form; use strings as keys, or emit list(d.items())",
                excerpt(&out[start..])
            )));
        }
        _ => {
            out.insert(start, b'"');
            out.push(b'"');
        }
    }
    out.extend_from_slice(b": ");
    Ok(())
}

fn write_json_string(text: &[u8], out: &mut Vec<u8>) {
    let needs_escape = |byte: u8| (byte < 0x20) | (byte == b'"') | (byte == b'\\');
    out.push(b'"');
    if text.iter().fold(false, |any, &byte| any | needs_escape(byte)) {
        for &byte in text {
            match b"\"\\\n\r\t\x08\x0c".iter().position(|&special| special == byte) {
                Some(at) => out.extend([b'\\', b"\"\\nrtbf"[at]]),
                None if needs_escape(byte) => write!(out, "\\u{byte:04x}").unwrap(),
                None => out.push(byte),
            }
        }
    } else {
        out.extend_from_slice(text);
    }
    out.push(b'"');
}

/// JSON has no `+5`, `007`, `.5` or `5.`.
fn write_json_number(text: &[u8], out: &mut Vec<u8>) {
    out.extend(text.first().filter(|&&sign| sign == b'-'));
    let rest = &text[text.iter().take_while(|byte| b"+-0".contains(byte)).count()..];
    if !rest.first().is_some_and(u8::is_ascii_digit) {
        out.push(b'0');
    }
    let is_bare_point = |at: usize| rest[at] == b'.' && !rest.get(at + 1).is_some_and(u8::is_ascii_digit);
    out.extend((0..rest.len()).filter(|&at| !is_bare_point(at)).map(|at| rest[at]));
}

/// Writes what Python's `repr` does.
fn write_float(number: f64, out: &mut Vec<u8>) {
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
fn write_instant(unit: u8, ticks: i64, out: &mut Vec<u8>) {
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
