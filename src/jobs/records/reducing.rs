//! All that is done to a key's values: combining and partitioning while mapping, then finishing each group.

use super::calls::Calls;
use super::{Interpreter, Pairs, RecordJob};
use crate::error::{Message, message};
use crate::groups::join::join;
use crate::groups::{Fold, Gathered, Hooks, Merging, Store, gather, item};
use crate::output::Emitter;
use crate::pipeline::Reducer;
use crate::plan::{Combiner, Grouping, ValueOrder};
use crate::runtime::Context;
use crate::shuffle::{KeyRange, Run, Sorter};
use crate::typed::short;
use crate::{Error, Result};

pub struct GroupHooks<'a> {
    grouping: &'a Grouping,
    calls: Calls<'a>,
    context: &'a Context,
    key: Vec<u8>,
}

impl<'a> GroupHooks<'a> {
    pub fn new(grouping: &'a Grouping, job: &'a RecordJob, context: &'a Context) -> Self {
        Self { grouping, calls: Calls::new(job, context), context, key: Vec::new() }
    }
}

impl Hooks for GroupHooks<'_> {
    fn part(&mut self, key: &[u8], spelling: Option<&[u8]>) -> Result<Option<u16>> {
        let Some(partitioner) = self.grouping.partitioner else { return Ok(None) };
        item::spell(key, spelling, &mut self.key);
        self.calls.partition(partitioner, &self.key).map(Some)
    }

    fn combine(
        &mut self,
        key: &[u8],
        spelling: Option<&[u8]>,
        items: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<bool> {
        let is_worthwhile =
            |combiner: &Combiner| item::all(items).map(|(count, _)| count).sum::<u64>() >= combiner.least;
        let Some(combiner) = self.grouping.combiner.filter(is_worthwhile) else { return Ok(false) };
        let mut values = Store::default();
        item::all(items).try_for_each(|(count, value)| values.push(self.context, count, value))?;
        item::spell(key, spelling, &mut self.key);
        self.calls.combine(combiner.function, &self.key, values, out).map(|()| true)
    }
}

pub struct Joining<'a> {
    pub keeps: [bool; 2],
    pub merging: Option<Merging>,
    pub context: &'a Context,
}

impl Reducer for Joining<'_> {
    fn reduce(&mut self, runs: &[Run], range: &KeyRange, out: &mut Emitter) -> Result<()> {
        join(self.context, (runs, range), self.keeps, self.merging.as_mut(), out)
    }
}

pub struct Reducing<'a> {
    grouping: &'a Grouping,
    interpreter: &'a dyn Interpreter,
    context: &'a Context,
    calls: Calls<'a>,
    sorter: Sorter,
}

impl Reducer for Reducing<'_> {
    fn reduce(&mut self, runs: &[Run], range: &KeyRange, out: &mut Emitter) -> Result<()> {
        let Self { grouping, interpreter, context, .. } = *self;
        let mut work =
            || gather(context, (runs, range), grouping.fold, out, |group, out| self.finish(group, out));
        let has_function =
            grouping.reducer.is_some() || matches!(grouping.order, ValueOrder::Sorted(Some(_)));
        if !has_function || context.settings.hands_over {
            return work();
        }
        assert!(context.pool().is_none(), "threads that wait for the writer must not hold the interpreter");
        let counted = interpreter.hold(None, &mut work)?;
        out.counters.add(counted);
        Ok(())
    }
}

impl<'a> Reducing<'a> {
    pub fn new(grouping: &'a Grouping, job: &'a RecordJob, context: &'a Context) -> Self {
        Self {
            grouping,
            interpreter: &*job.interpreter,
            context,
            calls: Calls::new(job, context),
            sorter: Sorter::default(),
        }
    }

    #[inline(always)]
    fn finish(&mut self, group: &mut Gathered, out: &mut Emitter) -> Result<()> {
        let Gathered { key, folded, rest, count, .. } = group;
        let (grouping, is_folded) = (self.grouping, self.grouping.fold != Fold::Collect);
        if let (Some(fold), 1..) = (grouping.fold_rest, rest.len()) {
            folded.clear();
            self.interpreter.fold(fold, key, std::mem::take(rest), *count, folded)?;
        }
        if let (ValueOrder::Sorted(function), 2..) = (grouping.order, rest.len()) {
            *rest = std::mem::take(rest).sorted(self.context, &mut self.sorter, |value, out| {
                self.calls.sort_key(function, key, value, out)
            })?;
        }
        if let Some(reducer) = grouping.reducer {
            if is_folded {
                rest.push(self.context, 1, folded)?;
            }
            return self.calls.reduce(reducer, key, rest, out);
        }
        let record = out.start(key)?;
        if is_folded {
            short::extend(record, folded);
        } else if !rest.write_as_list(self.context.record_limit(), record)? {
            return Err(Error::Group {
                key: key.clone(),
                cause: list_too_large(self.context.record_limit()),
            });
        }
        Ok(())
    }
}

pub fn list_too_large(limit: usize) -> Message {
    message!(
        "the list of its values is over {} MB; one record may take a quarter of the memory budget, up to 1 GB, so raise \
         `memory=`, or pass a reducer that yields them a few at a time",
        limit >> 20
    )
}
