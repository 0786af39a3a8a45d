//! A record in a run: the lengths of its key and value, then both.

use crate::typed::{short, varint};

#[inline(always)]
pub fn write(out: &mut Vec<u8>, key: &[u8], value: &[u8]) {
    if key.len() | value.len() < 0x80 {
        short::put_all(out, [key.len() as u8, value.len() as u8]);
    } else {
        varint::write(out, key.len() as u64);
        varint::write(out, value.len() as u64);
    }
    short::extend(out, key);
    if !value.is_empty() {
        short::extend(out, value);
    }
}

/// Offsets into the bytes that hold a record.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub key: usize,
    pub value: usize,
    pub end: usize,
}

impl Span {
    #[inline(always)]
    pub fn at(bytes: &[u8], start: usize) -> Self {
        let mut rest = &bytes[start..];
        let (key_length, value_length) = match *rest {
            [key, value, ref tail @ ..] if key | value < 0x80 => {
                rest = tail;
                (key.into(), value.into())
            }
            _ => (varint::read(&mut rest) as usize, varint::read(&mut rest) as usize),
        };
        let key = bytes.len() - rest.len();
        Self { key, value: key + key_length, end: key + key_length + value_length }
    }

    #[inline(always)]
    pub fn key(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.key..self.value]
    }

    #[inline(always)]
    pub fn value(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.value..self.end]
    }
}
