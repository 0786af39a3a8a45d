//! How a job stores its records. Built-in jobs store the text that they would write anyway, from which
//! the types follow; the rest store typed frames.

use serde::{Deserialize, Serialize};

use super::Value;
use super::frames::{self, Marker};
use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Layout {
    Typed(Marker),
    /// `raw` lines are bytes and not strings.
    Lines {
        raw: bool,
    },
    /// Word, tab, count.
    Counts {
        raw: bool,
    },
    Numbers,
    /// Rank, tab, number.
    Ranks,
    /// Key, tab, the rest. Each is a string if it is UTF-8.
    Fields,
}

impl Layout {
    /// Calls `visit` with where each record in `bytes` starts, and with the record as a typed value.
    #[inline]
    pub fn for_each(self, bytes: &[u8], mut visit: impl FnMut(usize, &[u8]) -> Result<()>) -> Result<()> {
        if let Self::Typed(_) = self {
            return frames::records(bytes)
                .try_for_each(|record| visit(record.as_ptr().addr() - bytes.as_ptr().addr(), record));
        }
        let (mut start, mut record) = (0, Vec::new());
        for end in memchr::memchr_iter(b'\n', bytes) {
            record.clear();
            self.parse(&bytes[start..end], &mut record);
            visit(std::mem::replace(&mut start, end + 1), &record)?;
        }
        Ok(())
    }

    #[inline]
    fn parse(self, line: &[u8], out: &mut Vec<u8>) {
        let string = |raw, bytes| if raw { Value::Bytes(bytes) } else { Value::Str(bytes) };
        match self {
            Self::Counts { .. } | Self::Ranks => {
                let tab = line.iter().rposition(|&byte| byte == b'\t').unwrap_or(0);
                Value::Tuple(2).write(out);
                if let Self::Counts { raw } = self {
                    string(raw, &line[..tab])
                } else {
                    number(&line[..tab])
                }
                .write(out);
                number(line.get(tab + 1..).unwrap_or_default()).write(out);
            }
            Self::Lines { raw } => string(raw, line).write(out),
            Self::Fields => {
                let tab = memchr::memchr(b'\t', line).unwrap_or(line.len());
                Value::Tuple(2).write(out);
                for field in [&line[..tab], line.get(tab + 1..).unwrap_or_default()] {
                    string(simdutf8::basic::from_utf8(field).is_err(), field).write(out);
                }
            }
            Self::Numbers => number(line).write(out),
            Self::Typed(_) => unreachable!("frames are not lines"),
        }
    }
}

#[inline]
fn number(text: &[u8]) -> Value<'_> {
    let (sign, digits) = text.strip_prefix(b"-").map_or((1, text), |digits| (-1, digits));
    let add = |number: i64, &digit: &u8| {
        number.checked_mul(10)?.checked_add(sign * i64::from(digit.is_ascii_digit().then(|| digit - b'0')?))
    };
    digits.iter().try_fold(0, add).map_or(Value::Number(text), Value::Int)
}
