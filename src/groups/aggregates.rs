//! Several aggregates of each key. The table's slot counts the key's rows, and leads to a `Group` for each.
//!
//! In a run, such a key's items are its count of rows, and then items that each hold some of one aggregate's own.

use arrow_buffer::bit_iterator::BitIndexIterator;

use super::batch::Batch;
use super::fold::{Fold, Group, Log};
use super::staged::{Held, Staged};
use crate::runtime::platform::prefetch;
use crate::typed::column::Numbers;

/// In the place of an item's count. An aggregate's tag is its number after `FIRST_AGGREGATE`.
pub const ROWS: u64 = 1;
pub const FIRST_AGGREGATE: u64 = 2;

/// An aggregate's cells for all of a batch, where they lie in their column, and how any of them is staged.
pub type Lane<'a> = Option<(Numbers<'a>, Staged)>;

pub struct Aggregates {
    pub folds: Vec<Fold>,
    /// One for each fold, for one key after another.
    groups: Vec<Group>,
    keys: usize,
    /// For each pair of the batch, where its key's groups start.
    starts: Vec<usize>,
}

impl Aggregates {
    pub fn new(folds: Vec<Fold>) -> Self {
        Self { folds, groups: Vec::new(), keys: 0, starts: Vec::new() }
    }

    /// With room to grow.
    pub fn size(&self) -> usize {
        self.groups.len() * size_of::<Group>() / 2 * 3
    }

    /// Takes the slot of the batch's next pair.
    #[inline(always)]
    pub fn count(&mut self, slot: &mut Group) {
        self.starts.push(slot.count_row(&mut self.keys) * self.folds.len());
        self.prefetch(slot);
    }

    #[inline(always)]
    pub fn prefetch(&self, slot: &Group) {
        let first = self.groups.as_ptr().wrapping_add(slot.rows().1 * self.folds.len());
        prefetch(first);
        prefetch(first.wrapping_add(self.folds.len()).wrapping_byte_sub(1));
    }

    /// Folds in the cells of the pairs that were counted, an aggregate at a time.
    pub fn add(&mut self, batch: &Batch, lanes: &[Lane], log: &mut Log) {
        self.groups.resize(self.keys * self.folds.len(), Group::default());
        for column in 0..self.folds.len() {
            if let Some(&Some((numbers, like))) = lanes.get(column) {
                self.add_lane(column, numbers, like, log);
                continue;
            }
            // With a constant, each loop is compiled for its own fold.
            match self.folds[column] {
                Fold::Sum => self.add_column(Fold::Sum, column, batch, log),
                Fold::Mean => self.add_column(Fold::Mean, column, batch, log),
                Fold::Min => self.add_column(Fold::Min, column, batch, log),
                Fold::Max => self.add_column(Fold::Max, column, batch, log),
                fold if fold.collects() => self.add_column(Fold::Collect, column, batch, log),
                fold => self.add_column(fold, column, batch, log),
            }
        }
        self.starts.clear();
    }

    fn add_lane(&mut self, column: usize, numbers: Numbers, like: Staged, log: &mut Log) {
        macro_rules! with_constants {
  ($(($fold:ident, $held:ident)),*) => { match (self.folds[column], like.held()) {
    $((Fold::$fold, Held::$held) => self.add_numbers(Fold::$fold, (Held::$held, like.detail()), column, numbers, log),)*
    (Fold::Min, held) => self.add_numbers(Fold::Min, (held, like.detail()), column, numbers, log),
    (Fold::Max, held) => self.add_numbers(Fold::Max, (held, like.detail()), column, numbers, log),
    (fold, held) if fold.collects() => self.add_numbers(Fold::Collect, (held, like.detail()), column, numbers, log),
    (fold, held) => self.add_numbers(fold, (held, like.detail()), column, numbers, log),
  } };
 }
        with_constants!(
            (Sum, INT),
            (Sum, FLOAT),
            (Sum, TERM),
            (Mean, INT),
            (Mean, FLOAT),
            (Min, FLOAT),
            (Max, FLOAT)
        );
    }

    #[inline(always)]
    fn add_numbers(
        &mut self,
        fold: Fold,
        (held, detail): (Held, u8),
        column: usize,
        Numbers { bits, present, .. }: Numbers,
        log: &mut Log,
    ) {
        let (groups, starts) =
            (self.groups.get_mut(column..).unwrap_or_default(), &self.starts[..bits.len()]);
        let Some((bitmap, first)) = present else {
            for (&start, &bits) in starts.iter().zip(bits) {
                groups[start].add(fold, Staged::new(held, detail, bits), &[], log);
            }
            return;
        };
        for row in BitIndexIterator::new(bitmap, first, bits.len()) {
            groups[starts[row]].add(fold, Staged::new(held, detail, bits[row]), &[], log);
        }
    }

    #[inline(always)]
    fn add_column(&mut self, fold: Fold, column: usize, batch: &Batch, log: &mut Log) {
        for (start, &value) in self.starts.iter().zip(&batch.columns[column]) {
            if value.held() != Held::NOTHING {
                self.groups[start + column].add(fold, value, &batch.bytes, log);
            }
        }
    }

    #[inline(always)]
    pub fn of(&self, slot: &Group) -> &[Group] {
        &self.groups[slot.rows().1 * self.folds.len()..][..self.folds.len()]
    }

    pub fn reset(&mut self, keep_room: bool) {
        self.keys = 0;
        if keep_room { self.groups.clear() } else { self.groups = Vec::new() }
    }
}
