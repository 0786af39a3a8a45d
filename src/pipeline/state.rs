//! One job in one process, between the steps that its driver asks for: plan and map, then write; or, between
//! processes, map and export in one, and open and write in another.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use super::journal::by_stretch;
use super::mapping::{Mapped, map};
use super::writing::{self, Ranges, Reduction};
use super::{Journal, Needs, Work};
use crate::input::{Piece, Position, SplitSizes, Splits, Supply, Wants, count_lines};
use crate::output::{Numbering, Part, Target};
use crate::runtime::{Call, Context, Host, Settings};
use crate::shuffle::KeyRange;
use crate::shuffle::shared::{Outline, Share, export};
use crate::{Error, Location, Result};

/// How often the waiting thread handles signals and shows progress.
const POLL: Duration = Duration::from_millis(40);
/// How long an interrupted call waits for its threads. One that is stuck in a read is left behind.
const GRACE: Duration = Duration::from_millis(500);

pub struct State {
    pub context: Context,
    /// With none, the splits are those of stored records, to be read or written as they are.
    work: Option<Work>,
    splits: OnceLock<Splits>,
    mapped: Mutex<Mapped>,
    range: Mutex<KeyRange>,
}

impl State {
    pub fn new(work: Option<Work>, settings: Settings, host: Arc<dyn Host>) -> Result<Self> {
        let buffer =
            work.as_ref().map_or(0, |work| work.job().needs(&settings).buffer.wanted_bytes(&settings));
        let (splits, mapped, range) = Default::default();
        Ok(Self { context: Context::new(settings, buffer, host)?, work, splits, mapped, range })
    }

    pub fn needs(&self) -> Option<Needs> {
        self.work.as_ref().map(|work| work.job().needs(&self.context.settings))
    }

    pub fn is_numbered(&self) -> bool {
        self.needs().map_or(self.context.settings.partitions > 1, |needs| needs.is_numbered)
    }

    pub fn splits(&self) -> &Splits {
        self.splits.get().expect("the input is planned first")
    }

    pub fn mapped(&self) -> MutexGuard<'_, Mapped> {
        self.mapped.lock().unwrap()
    }

    /// Runs a step, and turns a panic into an error. If the step has threads, the caller meanwhile polls the host
    /// and runs their errands.
    pub fn run<T: Send + 'static>(
        self: &Arc<Self>,
        step: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let guarded = |state: &Self| {
            let mut result = catch_unwind(AssertUnwindSafe(|| step(state)))
                .unwrap_or_else(|panic| Err(Error::from_panic(&*panic)));
            if let Err(Error::Record(bad)) = &mut result {
                count_lines(&*state.context.host, [&mut **bad])?;
            }
            result
        };
        if self.context.pool().is_none() {
            return guarded(self);
        }
        let (state, (sender, receiver), (waker, calls)) =
            (Arc::clone(self), channel(), self.context.caller.listen());
        let work = move || sender.send(guarded(&state)).is_ok() && waker.send(Call::Finished).is_ok();
        std::thread::Builder::new().spawn(work).map_err(Context::no_threads)?;
        let mut next_poll = Instant::now() + POLL;
        loop {
            match calls.recv_timeout(next_poll.saturating_duration_since(Instant::now())) {
                Ok(Call::Finished) => {
                    return receiver.recv().map_err(|error| Error::Internal(error.to_string()))?;
                }
                Ok(Call::Errand(errand)) if self.context.check().is_ok() => errand.run(),
                _ => {}
            }
            if Instant::now() >= next_poll {
                if let Err(error) = self.context.host.poll() {
                    self.context.cancel();
                    drop(calls);
                    drop(receiver.recv_timeout(GRACE));
                    return Err(error);
                }
                next_poll = Instant::now() + POLL;
            }
        }
    }

    /// Readies the pieces for `workers` that take splits of these sizes, and returns those that have any.
    pub fn plan(&self, pieces: Vec<Piece>, usual: u64, first: u64, workers: usize) -> Result<Vec<usize>> {
        let (context, needs) = (&self.context, self.needs());
        let share = (context.budget.merge * context.threads() / workers / 8).min(8 << 20) as u64;
        let sizes = SplitSizes {
            usual,
            first,
            largest: if needs.is_some_and(|needs| needs.is_ordered) { share } else { 0 },
        };
        context.begin_phase(pieces.iter().map(Piece::size).sum());
        let splits =
            Splits::new(context, pieces, workers, needs.map_or(Wants::Records, |needs| needs.wants), sizes)?;
        Ok(self.splits.get_or_init(|| splits).busy_workers())
    }

    /// A job with no shuffle stores its records in files whose names start with `store`.
    pub fn map(&self, supply: &dyn Supply, store: &Location, journal: Option<&Journal>) -> Result<()> {
        let job = self.work.as_ref().expect("this engine has a job").job();
        *self.mapped() = map(&self.context, job, supply, store, journal)?;
        Ok(())
    }

    /// Writes one run for each unbroken stretch of input, or one in all, for other processes to read.
    pub fn export(&self, prefix: &Location, as_one: bool) -> Result<Vec<(Position, Outline)>> {
        let mut runs = std::mem::take(&mut self.mapped().runs);
        if let (true, Some(&(first, _))) = (as_one, runs.first()) {
            runs.iter_mut().for_each(|(start, _)| *start = first);
        }
        self.context.map(by_stretch(runs).into_iter().enumerate().collect(), |(number, (start, runs))| {
            Ok((
                start,
                export(&self.context, runs, KeyRange::default(), prefix.with_suffix(&number.to_string()))?,
            ))
        })
    }

    pub fn open(&self, share: Share) -> Result<()> {
        let (runs, range) = share.open(&self.context)?;
        self.mapped().runs = runs.into_iter().map(|run| ((0, 0), run)).collect();
        *self.range.lock().unwrap() = range;
        Ok(())
    }

    /// Uses the runs or the splits up, unless `work` is cancelled.
    fn with_ranges<T>(&self, work: impl FnOnce(&dyn Ranges) -> Result<T>) -> Result<T> {
        let Some(Work::Shuffled(job)) = &self.work else {
            let splits = std::iter::from_fn(|| self.splits().next(&self.context, 0).transpose());
            return work(&splits.collect::<Result<Vec<_>>>()?);
        };
        let runs = std::mem::take(&mut self.mapped().runs).into_iter().map(|(_, run)| run).collect();
        let reduction =
            Reduction::new(&self.context, &**job, runs, std::mem::take(&mut self.range.lock().unwrap()))?;
        let outcome = work(&reduction);
        if let Err(Error::Cancelled) = outcome {
            // As stretches, they can be exported by all threads.
            let together = reduction.runs.len().div_ceil(self.context.threads());
            self.mapped().runs = reduction
                .runs
                .into_iter()
                .enumerate()
                .map(|(at, run)| ((0, (at / together) as u64), run))
                .collect();
        }
        outcome
    }

    /// How many records `write` would give in its place.
    pub fn count(&self) -> Result<u64> {
        Ok(self.with_ranges(|ranges| writing::count(&self.context, ranges))?.iter().sum())
    }

    pub fn write(&self, target: &Target, place: Option<Numbering>) -> Result<Vec<Part>> {
        self.with_ranges(|ranges| writing::write(&self.context, ranges, target, self.is_numbered(), place))
    }
}
