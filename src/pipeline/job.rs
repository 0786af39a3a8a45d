//! What the pipeline asks of a job.

use super::MapTask;
use crate::Result;
use crate::input::{Piece, Reading, Wants};
use crate::output::Emitter;
use crate::runtime::{Context, Settings};
use crate::shuffle::{KeyRange, Run, Together, count_records};
use crate::typed::Layout;

/// What the pipeline must know of a job.
#[derive(Clone, Copy)]
pub struct Needs {
    pub wants: Wants,
    pub layout: Layout,
    pub buffer: Buffer,
    /// Whether the result depends on the order of the input.
    pub is_ordered: bool,
    pub together: Together,
    /// Whether a record's place in the whole output, as its rank or its part, must be known to write it.
    pub is_numbered: bool,
}

#[derive(Clone, Copy)]
pub enum Buffer {
    Table,
    Sort,
    Fixed(usize),
}

impl Buffer {
    /// The size beyond which more memory does not make a thread's buffer faster.
    pub fn wanted_bytes(self, settings: &Settings) -> usize {
        match self {
            // Larger tables take over a second to sort, and so to cancel.
            Self::Table => 640 << 20,
            // Small buffers are sorted in cache, but should not leave more than a few hundred runs to merge.
            // Those of many threads together should not hold much of the input.
            Self::Sort => {
                let share = (settings.expected_bytes / 5 * 2).max(32 << 20) / settings.threads.max(1) as u64;
                (settings.expected_bytes / 96).clamp(4 << 20, 256 << 20).min(share.max(1 << 20)) as usize
            }
            Self::Fixed(bytes) => bytes,
        }
    }
}

pub trait Job: Send + Sync {
    fn needs(&self, settings: &Settings) -> Needs;

    /// One thread's state while it maps.
    fn mapper<'a>(&'a self, context: &'a Context) -> Box<dyn Mapper + 'a>;

    /// Each thread calls this once all have sealed their mappers, for what those keep together.
    fn seal_shared(&self, _: &mut MapTask) -> Result<()> {
        Ok(())
    }
}

/// A job whose mapper gives runs.
pub trait ShuffleJob: Job {
    /// One thread's state while it reduces.
    fn reducer<'a>(&'a self, context: &'a Context) -> Box<dyn Reducer + 'a>;
}

pub enum Work {
    Shuffled(Box<dyn ShuffleJob>),
    /// Its mapper stores finished records, in stretches.
    MapOnly(Box<dyn Job>),
}

impl Work {
    pub fn job(&self) -> &dyn Job {
        match self {
            Self::Shuffled(job) => &**job,
            Self::MapOnly(job) => &**job,
        }
    }
}

pub trait Mapper {
    /// Takes every record of the piece. Between two calls of `seal`, an ordered job's pieces are neighbours.
    fn map(&mut self, piece: Piece, reading: &mut Reading, task: &mut MapTask) -> Result<()>;

    /// Gives the task all that is buffered.
    fn seal(&mut self, task: &mut MapTask) -> Result<()>;
}

pub trait Reducer {
    /// Emits the records of one range, in order.
    fn reduce(&mut self, runs: &[Run], range: &KeyRange, out: &mut Emitter) -> Result<()>;

    /// How many records `reduce` would emit. It is asked only of numbered jobs, most of which emit each record.
    fn count(&mut self, context: &Context, runs: &[Run], range: &KeyRange) -> Result<u64> {
        count_records(context, runs, range)
    }
}
