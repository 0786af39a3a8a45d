//! `csv.reader` over lines that each hold a whole row.

use super::itertools::pulled;
use super::prelude::*;

pub fn define(t: &mut Table) {
    t.function(
        "csv.reader(lines, /, *, delimiter=, quotechar=, skipinitialspace=)",
        |m, [lines, delimiter, quote, skips]| {
            let byte = |given: Obj, usual| {
                given
                    .given()
                    .map_or(Some(usual), |given| <[u8; 1]>::try_from(given.as_str()?).ok().map(|[byte]| byte))
            };
            let (delimiter, quote, skips) = (byte(delimiter, b',')?, byte(quote, b'"')?, skips.flag()?);
            need(
                delimiter != quote
                    && ![delimiter, quote]
                        .iter()
                        .any(|byte| b"\0\r\n".contains(byte) || (skips && *byte == b' ')),
            )?;
            let lines = m.iterate(lines)?;
            pulled(m, move |_| {
                let Some(line) = lines.0.next(m)?.given() else { return Some(Obj::ABSENT) };
                let (fields, is_open) =
                    row(m, line.text().filter(|text| !text.is_bytes)?, [delimiter, quote], skips)?;
                // A quote that is still open would run on into the next line.
                need(!is_open || lines.0.next(m)?.is(Kind::Absent)).map(|()| Obj::of(fields))
            })
        },
    );
    // It can only be iterated.
    t.function("io.StringIO(text, /)", |m, [text]| {
        let text = text.text().filter(|text| !text.is_bytes)?;
        m.hold(m.cursor(move |start| {
            let line = text.bytes[*start..].split_inclusive(|&byte| byte == b'\n').next();
            *start += line.map_or(0, <[u8]>::len);
            Some(line.map_or(Obj::ABSENT, |line| text.like(line)))
        })?)
    });
}

/// Also says whether the last field's quote was left open.
fn row<'a>(
    m: M<'a>,
    line: Text<'a>,
    [delimiter, quote]: [u8; 2],
    skips_spaces: bool,
) -> Option<(&'a List<'a>, bool)> {
    let (fields, mut is_open) = (List::new(m, 12)?, false);
    let mut rest = line.bytes.strip_suffix(b"\r\n").or(line.bytes.strip_suffix(b"\n")).unwrap_or(line.bytes);
    let has_ending = rest.len() < line.bytes.len();
    need(
        memchr::memchr3(0, b'\r', b'\n', rest).is_none() && (rest.len() as u64) < m.habits().csv_field_limit,
    )?;
    let plain = |rest: &mut &'a [u8], end: u8| {
        rest.split_off(..rest.iter().position(|&byte| byte == end).unwrap_or(rest.len()))
    };
    let mut has_more = !rest.is_empty();
    while has_more {
        while skips_spaces && rest.first() == Some(&b' ') {
            rest = &rest[1..];
        }
        let field = if rest.first() == Some(&quote) {
            m.written(|out| {
                // Each round starts at a quote: the first, or the second of a pair.
                loop {
                    rest = &rest[1..];
                    out.extend(plain(&mut rest, quote)?);
                    is_open = rest.split_off_first().is_none();
                    if rest.first() != Some(&quote) {
                        out.extend(plain(&mut rest, delimiter)?);
                        return Some(());
                    }
                    out.push(quote);
                }
            })?
        } else {
            plain(&mut rest, delimiter)?
        };
        fields.push(m, line.like(field))?;
        has_more = rest.split_off_first().is_some();
    }
    need(!(is_open && has_ending)).map(|()| (fields, is_open))
}
