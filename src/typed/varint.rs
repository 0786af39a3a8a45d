//! Unsigned integers, seven bits a byte.

#[inline(always)]
pub fn write(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline(always)]
pub fn read(bytes: &mut &[u8]) -> u64 {
    let (mut number, mut shift) = (0, 0);
    loop {
        let byte = bytes[0];
        *bytes = &bytes[1..];
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return number;
        }
        shift += 7;
    }
}

/// A number of up to eight bytes with its length, if there are eight to read. It takes no branch on that length.
#[inline(always)]
pub fn peek(bytes: &[u8]) -> Option<(u64, usize)> {
    let word = u64::from_le_bytes(*bytes.first_chunk()?);
    let ends = std::num::NonZero::new(!word & 0x8080_8080_8080_8080)?;
    let mut number = word & (ends.get() ^ (ends.get() - 1)) & 0x7f7f_7f7f_7f7f_7f7f;
    number = number & 0x007f_007f_007f_007f | (number & 0x7f00_7f00_7f00_7f00) >> 1;
    number = number & 0x0000_3fff_0000_3fff | (number & 0x3fff_0000_3fff_0000) >> 2;
    Some((number & 0x0fff_ffff | (number >> 32) << 28, ends.trailing_zeros() as usize / 8 + 1))
}

/// Maps numbers near zero, of either sign, to small ones.
#[inline(always)]
pub fn fold(number: i64) -> u64 {
    (number << 1 ^ number >> 63) as u64
}

#[inline(always)]
pub fn unfold(folded: u64) -> i64 {
    (folded >> 1) as i64 ^ -((folded & 1) as i64)
}

#[inline(always)]
pub fn read_signed(bytes: &mut &[u8]) -> i64 {
    unfold(read(bytes))
}

#[inline(always)]
pub fn write_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    write(out, bytes.len() as u64);
    super::short::extend(out, bytes);
}

#[inline(always)]
pub fn read_bytes<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let length = read(bytes) as usize;
    take(bytes, length)
}

#[inline(always)]
pub fn take<'a>(bytes: &mut &'a [u8], length: usize) -> &'a [u8] {
    let (taken, rest) = bytes.split_at(length);
    *bytes = rest;
    taken
}

#[inline(always)]
pub fn take_array<const N: usize>(bytes: &mut &[u8]) -> [u8; N] {
    take(bytes, N).try_into().unwrap()
}
