//! Pairs on their way to the table, which takes many at once.

use std::ops::Range;

use super::Staged;
use crate::Result;
use crate::shuffle::Key;
use crate::typed::{Token, key};

/// Enough pairs to hide the delay of their prefetches, and few enough to stay in the first-level cache.
pub(super) const BATCH_PAIRS: usize = 512;
/// With the byte for its kind, such a string fits in a slot.
pub const SHORT_STRING: usize = 14;
const BATCH_BYTES: usize = 32 << 10;

/// A key as a slot's two words, or its start and end in the batch's bytes, and then zero.
pub(super) struct Pair {
    key: (u64, u64),
    pub value: Staged,
}

impl Pair {
    #[inline(always)]
    pub fn key<'a>(&self, bytes: &'a [u8]) -> Key<'a> {
        match self.key {
            (span, 0) => Key::within(bytes, [span as u32, (span >> 32) as u32]),
            (low, high) => Key::Short(low, high),
        }
    }
}

/// How a key is spelled, where that is not the usual way.
pub enum Spelling {
    /// Its tokens lie here in the batch's bytes.
    Staged(Range<usize>),
    /// Appends its tokens. That may be slow, so it is done only if the key proves to be new.
    Later(Box<SpellLater>),
}

pub type SpellLater = dyn Fn(&mut Vec<u8>) -> Result<()> + Send;

/// Pairs waiting for the table. Their keys and values are appended to `bytes` first.
#[derive(Default)]
pub struct Batch {
    pub bytes: Vec<u8>,
    pub(super) pairs: Vec<Pair>,
    /// With the index of its pair.
    pub(super) spelled: Vec<(usize, Spelling)>,
    /// With several aggregates, each has a cell here for each pair, in place of the pair's value.
    pub columns: Vec<Vec<Staged>>,
}

impl Batch {
    #[inline(always)]
    pub fn push(&mut self, key: Range<usize>, spelling: Option<Spelling>, value: Staged) {
        if let Some(spelling) = spelling {
            self.spelled.push((self.pairs.len(), spelling));
        }
        self.pairs.push(Pair { key: (key.start as u64 | (key.end as u64) << 32, 0), value });
    }

    /// Adds a pair whose key is a string of `length` bytes, at most `SHORT_STRING`, at the low end of `words`.
    #[inline(always)]
    pub fn push_string(&mut self, (words, length): (u128, usize), value: Staged) {
        self.push_words((words << 8 | key::Kind::Str as u128, length + 1), value);
    }

    /// Adds a pair whose key is so many bytes, at most 15, at the low end of these words.
    #[inline(always)]
    pub fn push_words(&mut self, key: (u128, usize), value: Staged) {
        if let Key::Short(low, high) = Key::of_words(key) {
            self.pairs.push(Pair { key: (low, high), value });
        }
    }

    /// Stages a value that has no items.
    #[inline(always)]
    pub fn stage(&mut self, value: Token) -> Staged {
        match value {
            Token::Int(number) => Staged::int(number),
            Token::Float(number) => Staged::float(number),
            _ => {
                let start = self.bytes.len();
                value.write(&mut self.bytes);
                Staged::bytes(start, self.bytes.len())
            }
        }
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.room() == 0 || self.bytes.len() >= BATCH_BYTES
    }

    /// For how many more pairs.
    #[inline(always)]
    pub fn room(&self) -> usize {
        let most = if self.columns.len() > 32 { BATCH_PAIRS / 8 } else { BATCH_PAIRS };
        most.saturating_sub(self.pairs.len())
    }

    pub fn len(&self) -> usize {
        self.pairs.len()
    }

    pub fn size(&self) -> usize {
        self.bytes.len() + self.pairs.len() * (size_of::<Pair>() + self.columns.len() * size_of::<Staged>())
    }

    /// Forgets all but the first `length` pairs.
    pub fn truncate(&mut self, length: usize) {
        self.pairs.truncate(length);
        self.columns.iter_mut().for_each(|column| column.truncate(length));
        self.spelled.retain(|(index, _)| *index < length);
    }
}
