//! Sums by integer key without a table. With millions of scattered keys nearly every lookup would miss the
//! cache, and the keys must be sorted in the end anyway.

use super::Hooks;
use super::drain::{GroupWriter, Logged};
use super::fold::{Fold, Group, Log};
use super::staged::{Held, Staged};
use crate::Result;
use crate::shuffle::radix::{self, Keyed};
use crate::typed::key;

const SAMPLE: usize = 16 << 10;

/// Roughly how many distinct keys there are in data like this, from how often a sample's keys meet.
pub fn estimate_distinct(keys: &[i64]) -> usize {
    let mut sample: Vec<_> = keys.iter().step_by(keys.len().div_ceil(SAMPLE).max(1)).copied().collect();
    let taken = sample.len();
    sample.sort_unstable();
    sample.dedup();
    (taken * taken / (2 * (taken - sample.len()) + 1)).max(sample.len())
}

#[derive(Clone, Copy, Default)]
struct Term {
    key: i64,
    bits: u64,
}

impl Keyed for Term {
    fn key(&self) -> u64 {
        self.key as u64 ^ 1 << 63
    }
}

/// The sort is not stable, so this serves only folds whose order cannot matter.
#[derive(Default)]
pub struct Terms {
    terms: Vec<Term>,
    are_floats: bool,
}

impl Terms {
    pub fn len(&self) -> usize {
        self.terms.len()
    }

    /// With the room that sorting takes.
    pub fn size(&self) -> usize {
        2 * self.len() * size_of::<Term>()
    }

    /// Adds numbers that are all of one type, unless the terms so far are of the other.
    #[inline(always)]
    pub fn extend(&mut self, keys: &[i64], value: impl Fn(usize) -> Staged) -> bool {
        let are_floats = value(0).held() == Held::FLOAT;
        if self.len() > 0 && self.are_floats != are_floats {
            return false;
        }

        self.are_floats = are_floats;
        self.terms
            .extend(keys.iter().enumerate().map(|(at, &key)| Term { key, bits: value(at).bits as u64 }));
        true
    }

    pub fn drain(mut self, fold: Fold, writer: &mut GroupWriter, hooks: &mut dyn Hooks) -> Result<()> {
        radix::sort(&mut self.terms, &mut Vec::new());
        let nothing = Logged::new(&Log::default());
        self.terms.chunk_by(|one, next| one.key == next.key).try_for_each(|terms| {
            let (mut group, mut log) = (Group::default(), Log::default());
            for term in terms {
                let value = if self.are_floats {
                    Staged::float(f64::from_bits(term.bits))
                } else {
                    Staged::int(term.bits as i64)
                };
                group.add(fold, value, &[], &mut log);
            }
            let (words, length) = key::int_words(terms[0].key);
            let logged = (group.id != 0).then(|| Logged::new(&log));
            writer.write(&words.to_le_bytes()[..length], &group, logged.as_ref().unwrap_or(&nothing), hooks)
        })
    }
}
