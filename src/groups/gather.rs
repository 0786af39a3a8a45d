//! The reduce side of grouping: reads each group, and finishes its fold where that needs no host.

use super::aggregates::FIRST_AGGREGATE;
use super::moments::Moments;
use super::sums::Sums;
use super::{Fold, Store, item};
use crate::Result;
use crate::output::Emitter;
use crate::runtime::Context;
use crate::shuffle::{KeyRange, Merge, Run, partition};
use crate::typed::Token;

#[derive(Default)]
pub struct Gathered {
    /// How many values the mapper emitted, for a mean.
    pub count: u64,
    /// The group's value, if `rest` is empty.
    pub folded: Vec<u8>,
    /// The values that only the host can fold, or all values if they are collected.
    pub rest: Store,
    sums: Sums,
    moments: Option<Box<Moments>>,
}

/// Gives `add` each record of a group, which says how many values it held, then gives `finish` the key, as
/// bytes and as a typed value.
#[inline(always)]
pub(super) fn for_each_group<S>(
    context: &Context,
    (runs, range): (&[Run], &KeyRange),
    out: &mut Emitter,
    state: &mut S,
    mut add: impl FnMut(&mut S, &[u8]) -> Result<u64>,
    mut finish: impl FnMut(&mut S, &[u8], &mut Vec<u8>, &mut Emitter) -> Result<()>,
) -> Result<()> {
    let (mut merge, mut key, mut spelled) = (Merge::new(context, runs, range)?, Vec::new(), Vec::new());
    while let Some((first_key, mut items)) = merge.peek() {
        let (part, plain_key) = partition::split(context, first_key);
        item::spell(plain_key, item::take_spelling(&mut items), &mut spelled);
        merge.next_group(&mut key, |mut items| {
            item::take_spelling(&mut items);
            out.counters.reduce_input_records += add(state, items)?;
            Ok(())
        })?;
        out.counters.reduce_input_groups += 1;
        out.set_part(part)?;
        finish(state, partition::split(context, &key).1, &mut spelled, out)?;
    }
    Ok(())
}

/// Calls `finish` with each key in a range, as a typed value, and its group.
#[inline(always)]
pub fn gather(
    context: &Context,
    input: (&[Run], &KeyRange),
    fold: Fold,
    out: &mut Emitter,
    mut finish: impl FnMut(&[u8], &mut Gathered, &mut Emitter) -> Result<()>,
) -> Result<()> {
    let add = |group: &mut Gathered, items: &[u8]| group.extend(context, fold, items);
    for_each_group(context, input, out, &mut Gathered::default(), add, |group, _, key, out| {
        group.settle(context, fold)?;
        finish(key, group, out).map(|()| group.clear())
    })
}

/// As `gather`, for keys that have several aggregates. `finish` also gets the count of the key's rows.
pub fn gather_rows(
    context: &Context,
    input: (&[Run], &KeyRange),
    folds: &[Fold],
    out: &mut Emitter,
    mut finish: impl FnMut(&[u8], u64, &mut [Gathered], &mut Emitter) -> Result<()>,
) -> Result<()> {
    let rivals = folds.iter().filter(|fold| fold.collects()).count().saturating_sub(1);
    let mut state = (0, folds.iter().map(|_| Gathered::default()).collect::<Vec<_>>());
    let add = |(rows, groups): &mut (u64, Vec<Gathered>), items: &[u8]| {
        let mut records = 0;
        for (tag, own) in item::all(items) {
            if let Some(column) = tag.checked_sub(FIRST_AGGREGATE).map(|column| column as usize) {
                groups[column].rest.rivals = rivals;
                groups[column].extend(context, folds[column], own)?;
            } else if let Token::Int(more) = Token::peek(own) {
                (*rows, records) = (*rows + more as u64, 1);
            }
        }
        Ok(records)
    };
    for_each_group(context, input, out, &mut state, add, |(rows, groups), _, key, out| {
        groups.iter_mut().zip(folds).try_for_each(|(group, &fold)| group.settle(context, fold))?;
        finish(key, std::mem::take(rows), groups, out).map(|()| groups.iter_mut().for_each(Gathered::clear))
    })
}

impl Gathered {
    pub fn is_empty(&self) -> bool {
        self.count == 0 && self.rest.len() == 0
    }

    /// Returns how many records the items count as.
    #[inline(always)]
    fn extend(&mut self, context: &Context, fold: Fold, items: &[u8]) -> Result<u64> {
        match fold {
            Fold::Collect | Fold::Distinct | Fold::Ranked => self.rest.extend(context, items),
            _ => item::all(items)
                .try_fold(0, |seen, (count, value)| self.add(context, fold, count, value).map(|()| seen + 1)),
        }
    }

    #[inline(always)]
    fn settle(&mut self, context: &Context, fold: Fold) -> Result<()> {
        if fold.adds() {
            return self.sums.finish(context, fold, self.count, &mut self.folded, &mut self.rest);
        }
        if let Some(moments) = &mut self.moments {
            std::mem::take(&mut **moments).stdev().map_or(Token::None, Token::Float).write(&mut self.folded);
        }
        Ok(())
    }

    #[inline(always)]
    fn clear(&mut self) {
        self.count = 0;
        self.folded.clear();
        if self.rest.len() > 0 {
            self.rest.clear();
        }
    }

    #[inline(always)]
    fn add(&mut self, context: &Context, fold: Fold, count: u64, value: &[u8]) -> Result<()> {
        self.count += count;
        match fold {
            Fold::Sum | Fold::Mean => self.sums.add(context, value, &mut self.rest)?,
            Fold::Stdev => self.moments.get_or_insert_default().add(count, value),
            Fold::Min | Fold::Max if self.rest.len() > 0 => self.rest.push(context, 1, value)?,
            Fold::Last => value.clone_into(&mut self.folded),
            _ if self.folded.is_empty() => value.clone_into(&mut self.folded),
            Fold::Min | Fold::Max => match Token::peek(value).compare(Token::peek(&self.folded)) {
                Some(ordering) if fold.prefers(ordering) => value.clone_into(&mut self.folded),
                Some(_) => {}
                None => [&self.folded, value]
                    .into_iter()
                    .try_for_each(|value| self.rest.push(context, 1, value))?,
            },
            _ => {}
        }
        Ok(())
    }
}
