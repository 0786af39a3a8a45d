//! Takes whole arrays of keys and values into a `Grouper`.

use super::Staged;
use super::batch::{BATCH_PAIRS, Spelling};
use super::few::MOST_KEYS;
use super::fold::{Fold, Group};
use super::grouper::{Grouper, Hooks};
use super::numbers::estimate_distinct;
use crate::Result;
use crate::pipeline::MapTask;
use crate::shuffle::Key;
use crate::typed::column::Column;
use crate::typed::{Token, key};

/// From this many distinct integer keys, sorting their terms beats a table.
const SORTED_FROM: usize = 2 << 20;

impl Grouper {
    /// Adds a pair for each row; without `values`, each value is 1. The batch must be empty.
    pub fn add_columns(
        &mut self,
        keys: Column,
        values: Option<Column>,
        rows: usize,
        task: &mut MapTask,
        hooks: &mut dyn Hooks,
    ) -> Result<()> {
        match (keys, values) {
            _ if self.fold == Fold::Distinct => {}
            (Column::Int(keys), None) => return self.add_numbers(keys, |_| Staged::int(1), task, hooks),
            (Column::Int(keys), Some(Column::Int(values))) => {
                return self.add_numbers(keys, |row| Staged::int(values[row]), task, hooks);
            }
            (Column::Int(keys), Some(Column::Float(values))) => {
                return self.add_numbers(keys, |row| Staged::float(values[row]), task, hooks);
            }
            _ => {}
        }
        let mut buffer = Vec::new();
        for row in 0..rows {
            let (start, token) = (self.batch.bytes.len(), keys.get(row, &mut buffer));
            let is_usual =
                key::write_scalar(&mut self.batch.bytes, token, false).expect("an array's cell is a key");
            let key = start..self.batch.bytes.len();
            let spelling = (!is_usual).then(|| {
                token.write(&mut self.batch.bytes);
                Spelling::Staged(key.end..self.batch.bytes.len())
            });
            let value = match values.map_or(Token::Int(1), |values| values.get(row, &mut buffer)) {
                value if self.fold == Fold::Distinct => {
                    let start = self.batch.bytes.len() as u32;
                    key::write_scalar(&mut self.batch.bytes, value, true).expect("an array's cell is a key");
                    Staged::bytes(start as usize, self.batch.bytes.len())
                }
                Token::Bool(flag) if self.fold.needs_numbers() => Staged::int(flag.into()),
                value => self.batch.stage(value),
            };
            self.batch.push(key, spelling, value);
            if self.batch.is_full() || row + 1 == rows {
                self.flush(task, hooks)?;
            }
        }
        Ok(())
    }

    /// Numbers need no batch: they index an array, or are sorted, or their keys are made in registers.
    fn add_numbers(
        &mut self,
        keys: &[i64],
        value: impl Fn(usize) -> Staged,
        task: &mut MapTask,
        hooks: &mut dyn Hooks,
    ) -> Result<()> {
        let (context, mut taken) = (task.context, 0);
        if context.settings.partitions == 1 && self.table.len() == 0 && !keys.is_empty() {
            let distinct = *self.distinct.get_or_insert_with(|| estimate_distinct(keys));
            // Draining reads the whole array, so it must not be much longer than its keys or pairs are many.
            let share = context.settings.expected_bytes as usize / (16 * context.threads());
            let pairs = (4 * keys.len()).max(if self.has_drained { 0 } else { share });
            let limit = pairs.min(8 * distinct).min(context.budget.buffer / 4 * 3 / size_of::<Group>());
            let Self { fold, dense, few, terms, log, .. } = self;
            taken = if terms.len() + few.len() == 0 && dense.cover(keys, limit) {
                match *fold {
                    Fold::Sum => {
                        dense.update_all(keys, |at, group| group.add(Fold::Sum, value(at), &[], log))
                    }
                    fold => dense.update_all(keys, |at, group| group.add(fold, value(at), &[], log)),
                }
                keys.len()
            } else if distinct < MOST_KEYS / 2 && dense.span() == 0 && context.budget.buffer > 1 << 20 {
                match *fold {
                    Fold::Sum => few.update_all(keys, |at, group| group.add(Fold::Sum, value(at), &[], log)),
                    fold => few.update_all(keys, |at, group| group.add(fold, value(at), &[], log)),
                }
            } else if distinct > SORTED_FROM && dense.span() == 0 && fold.adds() && terms.extend(keys, &value)
            {
                keys.len()
            } else {
                0
            };
            self.count(taken, task);
            let held = self.log_bytes() + self.dense.span() * size_of::<Group>() + self.terms.size();
            if taken > 0 && held > context.budget.buffer {
                self.drain(task, hooks, false)?;
            }
        }
        for (keys, first) in keys[taken..].chunks(4 * BATCH_PAIRS).zip((taken..).step_by(4 * BATCH_PAIRS)) {
            self.admit(keys.len(), task, hooks)?;
            let Self { fold, table, log, .. } = self;

            match *fold {
                Fold::Sum => table.update_all(
                    keys.len(),
                    #[inline(always)]
                    |at| Key::of_words(key::int_words(keys[at])),
                    |at, group| group.add(Fold::Sum, value(first + at), &[], log),
                ),
                fold => table.update_all(
                    keys.len(),
                    #[inline(always)]
                    |at| Key::of_words(key::int_words(keys[at])),
                    |at, group| group.add(fold, value(first + at), &[], log),
                ),
            }
        }
        Ok(())
    }
}
