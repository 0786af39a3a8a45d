//! All that is done to a key's values: combining and partitioning while mapping, then finishing each group.

use super::calls::Calls;
use super::finishing::{Finishing, with_functions};
use super::{Pairs, RecordJob};
use crate::Result;
use crate::groups::join::{Pairing, join};
use crate::groups::{Fold, Gathered, Hooks, Merging, Store, gather, item};
use crate::output::Emitter;
use crate::pipeline::Reducer;
use crate::plan::{Combiner, Function, Grouping, ValueOrder};
use crate::runtime::Context;
use crate::shuffle::{KeyRange, Run};

/// The functions that are called when a table is drained.
pub struct Early {
    pub partitioner: Option<Function>,
    /// For each aggregate.
    pub combiners: Vec<Option<Combiner>>,
}

pub struct GroupHooks<'a> {
    early: &'a Early,
    calls: Calls<'a>,
    context: &'a Context,
    key: Vec<u8>,
}

impl<'a> GroupHooks<'a> {
    pub fn new(early: &'a Early, job: &'a RecordJob, context: &'a Context) -> Self {
        Self { early, calls: Calls::new(job, context), context, key: Vec::new() }
    }
}

impl Hooks for GroupHooks<'_> {
    fn part(&mut self, key: &[u8], spelling: Option<&[u8]>) -> Result<Option<u16>> {
        let Some(partitioner) = self.early.partitioner else { return Ok(None) };
        item::spell(key, spelling, &mut self.key);
        self.calls.partition(partitioner, &self.key).map(Some)
    }

    fn combine(
        &mut self,
        aggregate: usize,
        key: &[u8],
        spelling: Option<&[u8]>,
        items: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<bool> {
        let is_worthwhile =
            |combiner: &Combiner| item::all(items).map(|(count, _)| count).sum::<u64>() >= combiner.least;
        let Some(combiner) = self.early.combiners[aggregate].filter(is_worthwhile) else { return Ok(false) };
        let mut values = Store::default();
        item::all(items).try_for_each(|(count, value)| values.push(self.context, count, value))?;
        item::spell(key, spelling, &mut self.key);
        self.calls.combine(combiner.function, &self.key, values, out).map(|()| true)
    }
}

pub struct Joining<'a> {
    pub pairing: Pairing,
    pub merging: Option<Merging>,
    pub context: &'a Context,
}

impl Reducer for Joining<'_> {
    fn reduce(&mut self, runs: &[Run], range: &KeyRange, out: &mut Emitter) -> Result<()> {
        join(self.context, (runs, range), self.pairing, self.merging.as_mut(), out)
    }
}

pub struct Reducing<'a> {
    grouping: &'a Grouping,
    job: &'a RecordJob,
    context: &'a Context,
    finishing: Finishing<'a>,
}

impl Reducer for Reducing<'_> {
    fn reduce(&mut self, runs: &[Run], range: &KeyRange, out: &mut Emitter) -> Result<()> {
        let Self { grouping: Grouping { aggregate, order, .. }, job, context, .. } = *self;
        let has_function = aggregate.reducer.is_some() || matches!(order, ValueOrder::Sorted(Some(_)));
        with_functions(job, context, has_function, out, |out| {
            gather(context, (runs, range), aggregate.fold, out, |key, group, out| {
                self.finish(key, group, out)
            })
        })
    }
}

impl<'a> Reducing<'a> {
    pub fn new(grouping: &'a Grouping, job: &'a RecordJob, context: &'a Context) -> Self {
        Self { grouping, job, context, finishing: Finishing::new(job, context) }
    }

    #[inline(always)]
    fn finish(&mut self, key: &[u8], group: &mut Gathered, out: &mut Emitter) -> Result<()> {
        let (Grouping { aggregate, order, .. }, finishing) = (self.grouping, &mut self.finishing);
        if let (&ValueOrder::Sorted(function), Fold::Collect, 2..) = (order, aggregate.fold, group.rest.len())
        {
            finishing.sort(function, key, &mut group.rest)?;
        }
        let Some(reducer) = aggregate.reducer else {
            return finishing.write_value(aggregate, key, group, out.start(key)?);
        };
        if aggregate.fold != Fold::Collect {
            finishing.fold_rest(aggregate, key, group)?;
            group.rest.push(self.context, 1, &group.folded)?;
        }
        finishing.calls.reduce(reducer, key, &mut group.rest, out)
    }
}
