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
const BUCKETS: usize = 128;

/// Roughly how many distinct keys there are in data like this, from how often a sample's keys meet.
pub fn estimate_distinct(keys: &[i64]) -> usize {
    let mut sample: Vec<_> = keys.iter().step_by(keys.len().div_ceil(SAMPLE).max(1)).copied().collect();
    let taken = sample.len();
    sample.sort_unstable();
    sample.dedup();
    if 4 * sample.len() < taken {
        return sample.len();
    }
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
    /// For equal ranges of keys, so that each is sorted in cache, and with little room to spare.
    buckets: Vec<Vec<Term>>,
    /// Where the first range starts, and the bits that a range spans. The outer two also take what lies beyond.
    least: i64,
    shift: u32,
    len: usize,
    are_floats: bool,
}

impl Terms {
    pub fn len(&self) -> usize {
        self.len
    }

    /// With the room that sorting takes.
    pub fn size(&self) -> usize {
        (self.len() + self.len() / 8 + self.buckets.iter().map(Vec::len).max().unwrap_or(0))
            * size_of::<Term>()
    }

    /// Adds numbers that are all of one type, unless the terms so far are of the other.
    #[inline(always)]
    pub fn extend(&mut self, keys: &[i64], value: impl Fn(usize) -> Staged) -> bool {
        let are_floats = value(0).held() == Held::FLOAT;
        if self.len() > 0 && self.are_floats != are_floats {
            return false;
        }

        if self.len() == 0 {
            let (least, most) =
                keys.iter().fold((i64::MAX, i64::MIN), |(least, most), &key| (least.min(key), most.max(key)));
            let shift = (most.abs_diff(least) / BUCKETS as u64).checked_ilog2().map_or(0, |bits| bits + 1);
            *self = Self { buckets: vec![Vec::new(); BUCKETS], least, shift, len: 0, are_floats };
        }
        let (buckets, least, shift): (&mut [_; BUCKETS], _, _) =
            (self.buckets.first_chunk_mut().unwrap(), self.least, self.shift);
        for (at, &key) in keys.iter().enumerate() {
            buckets[(key.max(least).abs_diff(least) >> shift).min(BUCKETS as u64 - 1) as usize]
                .push(Term { key, bits: value(at).bits as u64 });
        }
        self.len += keys.len();
        true
    }

    pub fn drain(mut self, fold: Fold, writer: &mut GroupWriter, hooks: &mut dyn Hooks) -> Result<()> {
        let mut scratch = Vec::new();
        std::mem::take(&mut self.buckets).into_iter().try_for_each(|mut terms| {
            radix::sort(&mut terms, &mut scratch);
            self.write(&terms, fold, writer, hooks)
        })
    }

    fn write(
        &self,
        sorted: &[Term],
        fold: Fold,
        writer: &mut GroupWriter,
        hooks: &mut dyn Hooks,
    ) -> Result<()> {
        let nothing = Logged::new(&Log::default());
        sorted.chunk_by(|one, next| one.key == next.key).try_for_each(|terms| {
            let (mut group, mut log) = (Group::default(), Log::default());
            let sum = || terms.iter().try_fold(0_i64, |sum, term| sum.checked_add(term.bits as i64));
            let sum = (fold == Fold::Sum && !self.are_floats).then(sum).flatten();
            sum.inspect(|&sum| group.add(Fold::Sum, Staged::int(sum), &[], &mut log));
            for term in terms.iter().filter(|_| sum.is_none()) {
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
