//! A key as a slot holds it.

pub const INLINE: usize = 15;

/// For each length, the mask that keeps a key's bytes and the mark of that length.
static SHAPES: [[u64; 4]; INLINE + 1] = {
    let mut shapes = [[0; 4]; INLINE + 1];
    let mut length = 0;
    while length <= INLINE {
        let mask = (1_u128 << (8 * length)) - 1;
        shapes[length] = [mask as u64, (mask >> 64) as u64, (length as u64 + 1) << 56, 0];
        length += 1;
    }
    shapes
};

#[derive(Clone, Copy)]
pub enum Key<'a> {
    /// Up to 15 bytes, as the two words of a slot.
    Short(u64, u64),
    Long(&'a [u8]),
}

impl<'a> Key<'a> {
    /// The first `length` little-endian bytes of `words`, which are at most 15.
    #[inline(always)]
    pub fn of_words((words, length): (u128, usize)) -> Self {
        let [low_mask, high_mask, mark, _] = SHAPES[length];
        Self::Short(words as u64 & low_mask, (words >> 64) as u64 & high_mask | mark)
    }

    /// `bytes[start..end]`. Bytes after `end` make it quicker.
    #[inline(always)]
    pub fn within(bytes: &'a [u8], [start, end]: [u32; 2]) -> Self {
        let (start, end) = (start as usize, end as usize);
        match (end.wrapping_sub(start), bytes.get(start..start + 16)) {
            (length @ ..=INLINE, Some(words)) => {
                Self::of_words((u128::from_le_bytes(words.try_into().unwrap()), length))
            }
            (length @ ..=INLINE, None) => Self::of_words((pad(&bytes[start..end]), length)),
            _ => Self::Long(&bytes[start..end]),
        }
    }
}

#[cold]
fn pad(key: &[u8]) -> u128 {
    let mut padded = [0; 16];
    padded[..key.len()].copy_from_slice(key);
    u128::from_le_bytes(padded)
}
