//! Tries compiled code first, and leaves to the interpreter what that declines.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::RecordJob;
use crate::compile::{M, Obj, Place, Runner, Stop};
use crate::input::Source;
use crate::plan::Function;
use crate::runtime::{Context, Counters};
use crate::{Error, Result};

/// Each decline adds one to a function's misses, and each success takes one away. Past this many, most calls go
/// straight to the interpreter.
const MOST_MISSES: u32 = 256;
/// A thread's progress is seen only when it ends a split, which is at most about this large.
const SPLIT_BYTES: u64 = 256 << 10;
/// Starting workers takes about this long.
const WORKERS_SECONDS: f64 = 0.1;

/// One thread's calls of compiled functions.
pub struct Attempts<'a> {
    job: &'a RecordJob,
    context: &'a Context,
    runner: Option<Box<Runner>>,
    misses: u32,
    /// The callable and the site of the last decline, and how many calls have been redone for that since it was
    /// counted.
    place: (u32, u32),
    redone: u64,
    pub counters: Counters,
}

/// What a function is called on.
pub struct Given<'a, L: ?Sized> {
    /// Whatever its objects borrow from, and about how large that is.
    pub lent: &'a L,
    pub bytes: u64,
    pub place: Option<Place<'a>>,
}

impl<'a> Attempts<'a> {
    pub fn new(job: &'a RecordJob, context: &'a Context) -> Self {
        Self {
            job,
            context,
            runner: None,
            misses: 0,
            place: (0, 0),
            redone: 0,
            counters: Counters::default(),
        }
    }

    /// Says whether compiled code finished the call.
    #[inline(always)]
    pub fn attempt<L: ?Sized>(
        &mut self,
        function: Function,
        given: Given<L>,
        work: impl for<'m> FnOnce(M<'m>, Obj<'m>, &'m L) -> Option<()>,
    ) -> Result<bool> {
        if self.runner.is_none() {
            self.runner =
                self.job.program.as_ref().map(|program| Box::new(Runner::new(program, self.context)));
        }
        let Some(runner) = self.runner.as_mut().filter(|runner| runner.has(function.callable)) else {
            return Ok(false);
        };
        if self.misses > MOST_MISSES {
            (self.misses, self.redone) = (self.misses - 1, self.redone + 1);
            return Ok(false);
        }

        match runner.run(
            self.context,
            (function.callable, given.place, given.lent),
            &mut self.counters,
            work,
        )? {
            Ok(()) => {
                self.misses = self.misses.saturating_sub(1);
                Ok(true)
            }
            // Much made of little may be a loop with no end, which must not use up the caller's memory.
            Err((Stop::Exhausted, _))
                if self.context.settings.hands_over && given.bytes < runner.memory() as u64 / 256 =>
            {
                Err(Error::NeedsWorkers)
            }
            // A mapper's own values are known to be harmless. Other objects may do anything to the caller's process.
            Err((Stop::Foreign, _))
                if self.context.settings.hands_over
                    && (given.place.is_some() || self.job.passes_records()) =>
            {
                Err(Error::NeedsWorkers)
            }
            Err((_, site)) => {
                self.misses += if self.misses == MOST_MISSES { 64 } else { 1 };
                if self.place != (function.callable, site) {
                    self.count_redone();
                }
                (self.place, self.redone) = ((function.callable, site), self.redone + 1);
                Ok(false)
            }
        }
    }

    #[cold]
    fn count_redone(&mut self) {
        if self.redone > 0 {
            *self.counters.redone.entry(self.place).or_default() += std::mem::take(&mut self.redone);
        }
    }

    pub fn take_counters(&mut self) -> Counters {
        self.count_redone();
        std::mem::take(&mut self.counters)
    }

    /// Runs what calls the interpreter. Unless the job `hands_over`, that is held already, or takes itself.
    #[inline(always)]
    pub fn interpret<T>(
        &mut self,
        source: Option<&Arc<Source>>,
        mut work: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        if self.context.settings.hands_over { self.interpret_on_caller(source, &mut work) } else { work() }
    }

    fn interpret_on_caller<T>(
        &mut self,
        source: Option<&Arc<Source>>,
        work: &mut dyn FnMut() -> Result<T>,
    ) -> Result<T> {
        let (started, mut result) = (Instant::now(), None);
        let mut held = || self.job.interpreter.hold(source, &mut || work().map(|done| result = Some(done)));
        // After Ctrl-C, the caller must not begin another thread's errand.
        self.counters.add(self.context.caller.run(|| self.context.or_cancel(&mut held))?);
        self.job.waits.note(self.context, started);
        if self.job.waits.are_too_long(self.context) {
            Err(Error::NeedsWorkers)
        } else {
            result.ok_or(Error::Cancelled)
        }
    }
}

impl Drop for Attempts<'_> {
    fn drop(&mut self) {
        if self.runner.is_some() || self.context.settings.hands_over {
            self.context.add(self.take_counters());
        }
    }
}

/// How long a job's threads have waited for the interpreter.
pub struct Waits {
    started: Instant,
    /// When they first did, and how much of the phase was done by then.
    first: OnceLock<(Instant, u64)>,
    count: AtomicU64,
    nanoseconds: AtomicU64,
}

impl Waits {
    pub fn new() -> Self {
        let (first, count, nanoseconds) = Default::default();
        Self { started: Instant::now(), first, count, nanoseconds }
    }

    fn note(&self, context: &Context, since: Instant) {
        self.first.get_or_init(|| (since, context.done.load(Relaxed)));
        self.count.fetch_add(1, Relaxed);
        self.nanoseconds.fetch_add(since.elapsed().as_nanos() as u64, Relaxed);
    }

    /// Whether the job would be done sooner if it started again in workers, each with an interpreter of its own.
    fn are_too_long(&self, context: &Context) -> bool {
        let Some(&(first, done_before)) = self.first.get().filter(|_| self.count.load(Relaxed) > 16) else {
            return false;
        };
        let (seconds, waited) = (first.elapsed().as_secs_f64(), self.nanoseconds.load(Relaxed) as f64 / 1e9);
        let (done, total) = (context.done.load(Relaxed), context.total.load(Relaxed));
        // Where the input's size is unknown, a few times as much is expected.
        let since = done.saturating_sub(done_before) + SPLIT_BYTES.min(total / 16) * context.threads() as u64;
        let to_come =
            if total > done { seconds * (total - done) as f64 / since.max(1) as f64 } else { 4.0 * seconds };
        seconds > 0.005
            && waited > 0.4 * seconds * context.threads() as f64
            && to_come > 2.0 * WORKERS_SECONDS + self.started.elapsed().as_secs_f64() / 2.0
    }
}
