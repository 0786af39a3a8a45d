//! Strings and bytes. A string is UTF-8, while Python counts its characters.

use std::cell::{Cell, RefCell};

use super::Obj;
use super::object::Buffer;
use crate::compile::{M, Out, need};
use crate::typed::short;

/// Shorter texts are copied to be extended, and walked to be indexed.
const LONG: usize = 128;

#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub bytes: &'a [u8],
    /// Whether each character is one byte: it is ASCII, or `bytes`.
    pub is_narrow: bool,
    pub is_bytes: bool,
}

#[inline(always)]
pub fn is_ascii(bytes: &[u8]) -> bool {
    let words = |sixteen: &[u8; 16]| u128::from_le_bytes(*sixteen);
    let all = match bytes.last_chunk().filter(|_| bytes.len() > 16) {
        Some(last) => bytes.as_chunks().0.iter().fold(words(last), |all, sixteen| all | words(sixteen)),
        None => short::words(bytes),
    };
    all & u128::from_ne_bytes([0x80; 16]) == 0
}

#[inline(always)]
fn starts_character(byte: u8) -> bool {
    byte as i8 >= -0x40
}

impl<'a> Text<'a> {
    /// Text of the same type from these bytes, which are ASCII if all of this text is.
    #[inline(always)]
    pub fn like(self, bytes: &'a [u8]) -> Obj<'a> {
        Self { bytes, is_narrow: self.is_narrow || is_ascii(bytes), ..self }.into()
    }

    /// Text of the same type from any bytes.
    #[inline(always)]
    pub fn typed(self, bytes: &'a [u8]) -> Obj<'a> {
        if self.is_bytes { Obj::bytes(bytes) } else { Obj::str(bytes) }
    }

    /// The bytes of an argument, which must be of the same type.
    #[inline(always)]
    pub fn other(self, other: Obj<'a>) -> Option<&'a [u8]> {
        other.text().filter(|other| other.is_bytes == self.is_bytes).map(|other| other.bytes)
    }

    #[inline(always)]
    pub fn len(self, m: M<'a>) -> Option<usize> {
        self.index_of(m, self.bytes.len())
    }

    /// How many characters come before this byte.
    #[inline(always)]
    pub fn index_of(self, m: M<'a>, offset: usize) -> Option<usize> {
        Some(match self.bytes.len() {
            _ if self.is_narrow => offset,
            ..LONG => self.bytes[..offset].iter().filter(|&&byte| starts_character(byte)).count(),
            _ => self.offsets(m)?.partition_point(|&start| (start as usize) < offset),
        })
    }

    /// Where this character starts, or else the text's end.
    #[inline(always)]
    pub fn offset_of(self, m: M<'a>, index: usize) -> Option<usize> {
        let offset = match self.bytes.len() {
            length if self.is_narrow => Some(index.min(length)),
            ..LONG => self.starts().nth(index),
            _ => self.offsets(m)?.get(index).map(|&start| start as usize),
        };
        Some(offset.unwrap_or(self.bytes.len()))
    }

    fn starts(self) -> impl Iterator<Item = usize> {
        self.bytes.iter().enumerate().filter(|&(_, &byte)| starts_character(byte)).map(|(at, _)| at)
    }

    /// The last long text's are kept, so that a loop over its indexes is not quadratic.
    fn offsets(self, m: M<'a>) -> Option<&'a [u32]> {
        if let Some((_, offsets)) =
            m.growing()?.indexed.get().filter(|(text, _)| std::ptr::eq(*text, self.bytes))
        {
            return Some(offsets);
        }
        let mut starts = self.starts();
        let offsets = m.slice(self.starts().count(), |_| starts.next().unwrap_or(0) as u32)?;
        m.growing()?.indexed.set(Some((self.bytes, offsets)));
        Some(offsets)
    }

    /// The character that starts at this byte, and its size. That of `bytes` is the byte.
    #[inline(always)]
    pub fn at(self, offset: usize) -> (u32, usize) {
        let lead = self.bytes[offset];
        if lead < 0x80 || self.is_bytes {
            return (lead.into(), 1);
        }
        let size = lead.leading_ones() as usize;
        let rest = &self.bytes[offset + 1..offset + size];
        (
            rest.iter()
                .fold(u32::from(lead & (0x7f >> size)), |code, byte| code << 6 | u32::from(byte & 0x3f)),
            size,
        )
    }

    /// Where the character that ends at this byte starts.
    #[inline(always)]
    pub fn before(self, mut offset: usize) -> usize {
        offset -= 1;
        while !self.is_narrow && !starts_character(self.bytes[offset]) {
            offset -= 1;
        }
        offset
    }

    /// Each character's code and bytes.
    #[inline(always)]
    pub fn characters(self) -> impl Iterator<Item = (u32, &'a [u8])> {
        let mut offset = 0;
        std::iter::from_fn(move || {
            need(offset < self.bytes.len())?;
            let (code, size) = self.at(offset);
            offset += size;
            Some((code, &self.bytes[offset - size..offset]))
        })
    }

    /// What indexing or iterating gives for the character at this byte.
    #[inline(always)]
    pub fn item(self, offset: usize) -> (Obj<'a>, usize) {
        let (code, size) = self.at(offset);
        let character = Self { bytes: &self.bytes[offset..offset + size], is_narrow: size == 1, ..self };
        (if self.is_bytes { Obj::int(code.into()) } else { character.into() }, size)
    }

    /// A long result has room after it, so that `text += piece` in a loop is not quadratic.
    pub fn joined(self, m: M<'a>, other: Self) -> Out<'a> {
        need(self.is_bytes == other.is_bytes)?;
        let size = self.bytes.len() + other.bytes.len();
        let typed = |bytes| Some(Self { bytes, is_narrow: self.is_narrow && other.is_narrow, ..self }.into());
        if size < LONG {
            return typed(m.joined([self.bytes, other.bytes], 2)?);
        }
        let mut buffers = m.growing()?.buffers.borrow_mut();
        let own = buffers.iter().position(|buffer| std::ptr::eq(buffer.filled(), self.bytes));
        buffers[..=own.unwrap_or(BUFFERS - 1)].rotate_right(1);
        if own.is_none() || buffers[0].push(other.bytes).is_none() {
            buffers[0] = Buffer::new(m.slice(if own.is_some() { 2 * size } else { size }, |_| 0)?);
            buffers[0].push(self.bytes).and(buffers[0].push(other.bytes))?;
        }
        typed(buffers[0].filled())
    }
}

const BUFFERS: usize = 4;

/// What one call remembers of long texts.
pub struct Growing<'a> {
    /// The most recently extended first.
    buffers: RefCell<[Buffer<'a>; BUFFERS]>,
    indexed: Cell<Option<(&'a [u8], &'a [u32])>>,
}

impl Default for Growing<'_> {
    fn default() -> Self {
        Self {
            buffers: RefCell::new(std::array::from_fn(|_| Buffer::new(&mut []))),
            indexed: Cell::new(None),
        }
    }
}
