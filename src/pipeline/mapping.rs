//! The map phase: each thread takes splits, and gives runs or stored stretches.

use super::{Job, Journal, MapTask, Needs, Stretch};
use crate::input::{BadRecords, Position, Reading, Supply, count_lines};
use crate::runtime::Context;
use crate::shuffle::Run;
use crate::typed::Layout;
use crate::{Location, Result};

/// Each of these is in input order.
#[derive(Default)]
pub struct Mapped {
    /// With the start of its stretch.
    pub runs: Vec<(Position, Run)>,
    pub stretches: Vec<Stretch>,
    pub bad_records: BadRecords,
}

pub fn map(
    context: &Context,
    job: &dyn Job,
    supply: &dyn Supply,
    store: &Location,
    journal: Option<&Journal>,
) -> Result<Mapped> {
    let map = || {
        context.map((0..context.threads()).collect(), |worker| {
            let mut task = MapTask::new(context, store, journal);
            map_splits(job, supply, worker, &mut task).map(|()| task)
        })
    };
    let tasks = journal.map_or_else(map, |journal| journal.ticking(map))?;
    let tasks = context.map(tasks, |mut task| job.seal_shared(&mut task).map(|()| task))?;
    let mut mapped = Mapped::default();
    for task in tasks {
        context.add(task.counters);
        mapped.runs.extend(task.runs);
        mapped.stretches.extend(task.stretches);
        mapped.bad_records.absorb(task.bad_records);
    }
    mapped.runs.sort_by_key(|(stretch, _)| *stretch);
    mapped.stretches.sort_by_key(|stretch| stretch.position);
    count_lines(&*context.host, mapped.bad_records.kept.values_mut())?;
    Ok(mapped)
}

fn map_splits(job: &dyn Job, supply: &dyn Supply, worker: usize, task: &mut MapTask) -> Result<()> {
    let context = task.context;
    let Needs { wants, layout, is_ordered, .. } = job.needs(&context.settings);
    let is_text = !matches!(layout, Layout::Lines { raw: true } | Layout::Counts { raw: true });
    let (mut mapper, mut reading, mut expected) =
        (job.mapper(context), Reading::new(context, wants, is_text), None);
    while let Some(split) = supply.next(context, worker)? {
        if task.journal.is_some() {
            split
                .pieces
                .into_iter()
                .try_for_each(|piece| task.map_rest(&mut *mapper, piece, &mut reading, is_ordered))?;
        } else {
            if expected.is_none() || (is_ordered && expected != Some(split.position)) {
                mapper.seal(task)?;
                task.stretch = split.position;
            }
            (task.position, expected) = (split.position, Some(split.next));
            split.pieces.into_iter().try_for_each(|piece| mapper.map(piece, &mut reading, task))?;
        }
        context.check()?;
    }
    mapper.seal(task)?;
    match (task.journal, task.covered.last()) {
        (Some(journal), Some(last)) if journal.keeps_all || task.is_due() => task.checkpoint(last.end),
        _ => Ok(()),
    }
}
