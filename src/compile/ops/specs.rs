//! Writes one value by a format specification, such as `>8,.2f`.

use std::io::Write;

use super::decimal::Rounding;
use super::numbers::to_float;
use super::prelude::*;
use super::{Decimal, big, time_text, write_str};

#[derive(Default)]
pub(super) struct Spec<'s> {
    pub fill: Option<&'s [u8]>,
    pub align: Option<u8>,
    pub sign: Option<u8>,
    pub is_alternate: bool,
    pub width: usize,
    pub grouping: Option<u8>,
    pub precision: Option<usize>,
    pub form: Option<u8>,
}

/// Takes the first byte, if it is one of these.
pub(super) fn take(text: &mut &[u8], wanted: &[u8]) -> Option<u8> {
    text.first().filter(|first| wanted.contains(first))?;
    text.split_off_first().copied()
}

/// Takes up to three digits. A longer number is left unread, and so declines.
pub(super) fn take_number(text: &mut &[u8]) -> Option<usize> {
    let digits = std::iter::from_fn(|| take(text, b"0123456789")).take(3);
    digits.map(|digit| usize::from(digit - b'0')).reduce(|number, digit| number * 10 + digit)
}

pub(super) fn write<'a>(m: M<'a>, value: Obj<'a>, text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    if text.is_empty() {
        return write_str(m, value, out);
    }
    if matches!(value.kind(), Kind::Date | Kind::Time | Kind::DateTime) {
        return time_text::strftime(m, value, text, out);
    }
    let mut spec = Spec::default();
    let (fill, mut rest) = text.split_at(text[0].leading_ones().max(1) as usize);
    spec.align = take(&mut rest, b"<>^=").inspect(|_| spec.fill = Some(fill)).or_else(|| {
        rest = text;
        take(&mut rest, b"<>^=")
    });
    (spec.sign, spec.is_alternate) = (take(&mut rest, b"+- "), take(&mut rest, b"#").is_some());
    if take(&mut rest, b"0").is_some() {
        // A decimal takes this zero neither after an alignment nor before another zero.
        need(
            spec.fill.is_none()
                && !(value.is(Kind::Decimal) && (spec.align.is_some() || rest.starts_with(b"0"))),
        )?;
        (spec.fill, spec.align) = (Some(&b"0"[..]), spec.align.or(value.is_number().then_some(b'=')));
    }
    (spec.width, spec.grouping) = (take_number(&mut rest).unwrap_or(0), take(&mut rest, b",_"));
    if take(&mut rest, b".").is_some() {
        spec.precision = Some(take_number(&mut rest)?);
    }
    spec.form = take(&mut rest, b"sdxXobfFeEgG%");
    need(rest.is_empty())?;
    match value.kind() {
        Kind::Str => {
            need(
                matches!(spec.form, None | Some(b's'))
                    && spec.sign.or(spec.grouping).is_none()
                    && !spec.is_alternate,
            )?;
            need(spec.align != Some(b'=')).and_then(|()| spec.write_text(m, value.text()?, out))
        }
        _ if value.is_number() => spec.write_number(m, value, out),
        _ => value.refused(m),
    }
}

impl Spec<'_> {
    pub fn write_text<'a>(&self, m: M<'a>, text: Text<'a>, out: &mut Vec<u8>) -> Option<()> {
        let length = text.len(m)?.min(self.precision.unwrap_or(usize::MAX));
        self.pad(b'<', "", (&text.bytes[..text.offset_of(m, length)?], length), out);
        m.afford(out.len())
    }

    /// The body comes with its length in characters.
    fn pad(&self, usual: u8, prefix: &str, (body, length): (&[u8], usize), out: &mut Vec<u8>) {
        let spare = self.width.saturating_sub(prefix.len() + length);
        let [before, between] = match self.align.unwrap_or(usual) {
            b'>' => [spare, 0],
            b'^' => [spare / 2, 0],
            b'=' => [0, spare],
            _ => [0, 0],
        };
        for (fills, text) in [(before, prefix.as_bytes()), (between, body), (spare - before - between, &[])] {
            (0..fills).for_each(|_| out.extend(self.fill.unwrap_or(b" ")));
            out.extend_from_slice(text);
        }
    }

    pub fn write_number<'a>(&self, m: M<'a>, number: Obj<'a>, out: &mut Vec<u8>) -> Option<()> {
        m.with_scratch(|digits| {
            let marker = match (number.kind(), self.form) {
                (Kind::Decimal, _) => self.decimal_digits(m, *number.get()?, digits).map(|()| "")?,
                (Kind::Float, _) | (_, Some(b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'%')) => {
                    self.float_digits(to_float(m, number)?, digits).map(|()| "")?
                }
                _ => self.whole_digits(number, digits)?,
            };
            let sign = match (digits.first() == Some(&b'-'), self.sign) {
                (true, _) => Some(digits.remove(0)).map(|_| "-")?,
                (_, Some(b'+')) => "+",
                (_, Some(b' ')) => " ",
                _ => "",
            };
            if let Some(mark) = self.grouping {
                // Zeros that pad a number are grouped too.
                need(!(self.fill == Some(b"0") && self.align == Some(b'=')))?;
                let whole = digits.iter().take_while(|byte| byte.is_ascii_digit()).count();
                (1..whole.div_ceil(3)).for_each(|group| digits.insert(whole - 3 * group, mark));
            }
            self.pad(b'>', &[sign, marker].concat(), (digits, digits.len()), out);
            Some(())
        })
    }

    /// Returns what goes between the sign and the digits.
    fn whole_digits(&self, number: Obj, out: &mut Vec<u8>) -> Option<&'static str> {
        need(self.precision.is_none())?;
        let (base, marker) = match self.form {
            None | Some(b'd') => (10, ""),
            Some(b'x') => (16, "0x"),
            Some(b'X') => (16, "0X"),
            Some(b'o') => (8, "0o"),
            Some(b'b') => (2, "0b"),
            _ => return None,
        };
        match number.whole() {
            Some(small) if base == 10 => out.extend(itoa::Buffer::new().format(small).bytes()),
            _ => out.extend(
                big::of(number).filter(|_| base == 10 || self.grouping.is_none())?.to_str_radix(base).bytes(),
            ),
        }
        if self.form == Some(b'X') {
            out.make_ascii_uppercase();
        }
        Some(if self.is_alternate { marker } else { "" })
    }

    fn float_digits(&self, number: f64, out: &mut Vec<u8>) -> Option<()> {
        need(!self.is_alternate && (number * 100.0).is_finite())?;
        let precision = self.precision.unwrap_or(6);
        let scientific = |places: usize| {
            let text = format!("{number:.places$e}");
            text.split_once('e')
                .and_then(|(digits, exponent)| Some((digits.to_owned(), exponent.parse::<i32>().ok()?)))
        };
        match self.form.map(|form| form.to_ascii_lowercase()) {
            Some(b'f') => write!(out, "{number:.precision$}").ok()?,
            Some(b'%') => write!(out, "{:.precision$}%", number * 100.0).ok()?,
            Some(b'e') => scientific(precision)
                .and_then(|(digits, exponent)| write!(out, "{digits}e{exponent:+03}").ok())?,
            None if self.precision.is_none() => {
                crate::formats::text::write_scalar(crate::typed::Token::Float(number), out)
            }
            form @ (None | Some(b'g')) => {
                let shown = precision.max(1) as i32;
                let (digits, exponent) = scientific(shown as usize - 1)?;
                let trimmed = |digits: &str| {
                    if digits.contains('.') {
                        digits.trim_end_matches('0').trim_end_matches('.')
                    } else {
                        digits
                    }
                    .to_owned()
                };
                // With no letter, a number without an exponent keeps a place for its ".0".
                if (-4..shown - i32::from(form.is_none())).contains(&exponent) {
                    let plain = trimmed(&format!("{number:.*}", (shown - 1 - exponent) as usize));
                    write!(out, "{plain}{}", if form.is_none() && !plain.contains('.') { ".0" } else { "" })
                        .ok()?;
                } else {
                    write!(out, "{}e{exponent:+03}", trimmed(&digits)).ok()?;
                }
            }
            _ => return None,
        }
        if self.form.is_some_and(|form| form.is_ascii_uppercase()) {
            out.make_ascii_uppercase();
        }
        Some(())
    }

    fn decimal_digits(&self, m: M, number: Decimal, out: &mut Vec<u8>) -> Option<()> {
        need(!self.is_alternate && self.grouping != Some(b'_'))?;
        let places = match (self.form, self.precision) {
            (None, None) => {
                number.write(out);
                return Some(());
            }
            (Some(b'f'), places) => places.unwrap_or(number.exponent.min(0).unsigned_abs() as usize),
            _ => return None,
        };
        let units = number.at(-(places as i32), Rounding::of_context(m)?)?.units;
        let digits = format!("{:01$}", units.unsigned_abs(), places + 1);
        let (whole, fraction) = digits.split_at(digits.len() - places);
        write!(
            out,
            "{}{whole}{}{fraction}",
            if units < 0 { "-" } else { "" },
            if places > 0 { "." } else { "" }
        )
        .ok()
    }
}
