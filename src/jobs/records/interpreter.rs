//! What the jobs on records ask of whatever runs the user's functions. Keys and values pass as tokens.

use std::ops::Range;
use std::sync::Arc;

use super::Outlet;
use crate::error::{Blame, HostError, Message};
use crate::groups::Store;
use crate::input::{Content, Source};
use crate::pipeline::MapTask;
use crate::plan::{Function, Step};
use crate::runtime::Counters;

use crate::typed::column::Column;
use crate::{Error, Result};

/// Why a record gave no items, or not all of them.
pub enum Failure {
    /// The engine cannot be sure of the result, so the interpreter must do the record over.
    Declined,
    Bad {
        blame: Blame,
        cause: Message,
        raised: Option<HostError>,
    },
    /// Nothing is wrong with the record itself.
    Engine(Error),
}

impl Failure {
    pub fn emitted(cause: Message) -> Self {
        Self::Bad { blame: Blame::Emitted, cause, raised: None }
    }
}

pub trait OrDecline<T> {
    fn or_decline(self) -> Result<T, Failure>;
}

impl<T> OrDecline<T> for Option<T> {
    /// `ok_or` would make a failure for every record, and then drop it.
    #[inline(always)]
    fn or_decline(self) -> Result<T, Failure> {
        let Some(value) = self else { return Err(Failure::Declined) };
        Ok(value)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Engine(error)
    }
}

/// The records that a mapper is given at once.
pub enum Batch<'a> {
    /// The tokens of one after another.
    List(&'a [u8]),
    Arrow(arrow_array::RecordBatch),
}

/// Takes a reducer's pairs.
pub trait Pairs {
    /// Starts a record that is a pair, with its key's tokens or none, and returns the buffer for the rest of it.
    fn start(&mut self, key: &[u8]) -> Result<&mut Vec<u8>>;
}

/// It may have one lock for all threads. Each method takes that for itself, and a thread must never wait for
/// another while it holds it: so a job with a thread pool calls neither `hold` nor `reduce` on an emitter.
pub trait Interpreter: Send + Sync {
    /// Runs `work` with the lock kept, and with `source` as the file that functions are told of. Returns what
    /// they counted.
    fn hold(&self, source: Option<&Arc<Source>>, work: &mut dyn FnMut() -> Result<()>) -> Result<Counters>;

    /// Runs `work` without the lock, whether or not the caller has it.
    fn release(&self, work: &mut (dyn FnMut() -> Result<()> + Send)) -> Result<()>;

    /// Takes a record, which is at `offset` in its source, through `step` and into the outlet. Never declines.
    fn map(
        &self,
        step: &Step,
        record: Content,
        offset: u64,
        outlet: &mut Outlet,
        task: &mut MapTask,
    ) -> Result<(), Failure>;

    /// Appends the tokens of a record that the engine cannot convert. Never declines.
    fn convert(&self, record: Content, out: &mut Vec<u8>) -> Result<(), Failure>;

    /// Takes several records through a mapper and into the outlet. Never declines.
    fn map_batch(
        &self,
        mapper: Function,
        batch: Batch,
        outlet: &mut Outlet,
        task: &mut MapTask,
    ) -> Result<(), Failure>;

    /// A record that has no text of its own, for a message.
    fn show(&self, record: Content) -> String;

    /// Gives `visit` these rows of two arrays, and their count, a slice at a time and, without the lock.
    fn fetch(
        &self,
        source: &Source,
        rows: Range<u64>,
        visit: &mut (dyn FnMut([Column; 2], usize) -> Result<()> + Send),
    ) -> Result<()>;

    /// Emits the pairs that a reducer gives for one group.
    fn reduce(&self, reducer: Function, key: &[u8], values: Store, out: &mut dyn Pairs) -> Result<()>;

    /// Appends the one value that a function gives for one group.
    fn aggregate(&self, function: Function, key: &[u8], values: Store, out: &mut Vec<u8>) -> Result<()>;

    /// Appends the one value that `values`, which stand for `count` that were emitted, fold into.
    fn fold(&self, fold: Function, key: &[u8], values: Store, count: u64, out: &mut Vec<u8>) -> Result<()>;

    /// Appends the items that a combiner gives for these values.
    fn combine(&self, combiner: Function, key: &[u8], values: Store, out: &mut Vec<u8>) -> Result<()>;

    /// A number below `parts`.
    fn partition(&self, partitioner: Function, key: &[u8], parts: u32) -> Result<u16>;

    /// Appends the bytes by which one of a key's values is sorted.
    fn sort_key(&self, function: Option<Function>, key: &[u8], value: &[u8], out: &mut Vec<u8>)
    -> Result<()>;
}
