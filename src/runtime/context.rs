//! One job's state in one process.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use super::{Budget, Caller, Counters, Host};
use crate::error::message;
use crate::{Error, Location, Result};

pub struct Settings {
    /// With none, all work is done on the calling thread.
    pub threads: usize,
    pub memory: usize,
    /// The memory of the whole job, of which `memory` may be one process's share.
    pub job_memory: usize,
    /// A guess at the size of the input, after decompression.
    pub expected_bytes: u64,
    pub partitions: u32,
    pub max_bad_records: u64,
    /// A folder that no other `Context` writes to.
    pub scratch: PathBuf,
    /// Starts each frame of the records that the job stores.
    pub marker: [u8; 16],
    /// A sum of decimals is exact up to this many digits. With 0, only the host adds decimals.
    pub decimal_digits: u32,
    pub early_sums: EarlySums,
    /// Whether the job's functions are compiled, in the caller's process, and the job can start again in workers.
    pub hands_over: bool,
}

/// Which terms of a sum may be added before the shuffle. A sum of decimals that rounds depends on their order.
#[derive(Clone, Copy, PartialEq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EarlySums {
    /// The job fails with `Error::NeedsEveryTerm` if that could have changed a sum.
    All,
    /// For a job that cannot be run again.
    AllButDecimals,
    None,
}

impl Settings {
    /// A record is held by the reader, the map buffer and a run writer at once. Lengths are 32-bit.
    pub fn record_limit(&self) -> usize {
        (self.job_memory / 4).clamp(1 << 20, 1 << 30)
    }
}

pub struct Context {
    pub settings: Settings,
    pub budget: Budget,
    pub host: Arc<dyn Host>,
    pub caller: Caller,
    pub counters: Mutex<Counters>,
    pub bad_records: AtomicU64,
    /// Work finished in the current phase, and its whole.
    pub done: AtomicU64,
    pub total: AtomicU64,
    /// Held while a thread has a record larger than its share of memory.
    pub oversize: Mutex<()>,
    /// Never rayon's global pool, whose threads would be missing in a forked child.
    pool: Option<rayon::ThreadPool>,
    cancelled: AtomicBool,
    scratch_files: AtomicU64,
}

impl Context {
    pub fn new(settings: Settings, wanted_buffer: usize, host: Arc<dyn Host>) -> Result<Self> {
        let threads = Budget::affordable_threads(settings.memory, settings.threads);
        let builder =
            rayon::ThreadPoolBuilder::new().num_threads(threads).thread_name(|i| format!("rmr-{i}"));
        let pool = (settings.threads > 0).then(|| builder.build()).transpose();
        Ok(Self {
            budget: Budget::new(settings.memory, threads, wanted_buffer, settings.expected_bytes),
            pool: pool.map_err(Self::no_threads)?,
            settings,
            host,
            caller: Caller::default(),
            counters: Mutex::default(),
            bad_records: AtomicU64::new(0),
            done: AtomicU64::new(0),
            total: AtomicU64::new(0),
            oversize: Mutex::default(),
            cancelled: AtomicBool::new(false),
            scratch_files: AtomicU64::new(0),
        })
    }

    pub fn no_threads(error: impl std::fmt::Display) -> Error {
        Error::Job(message!("{}; pass a smaller `workers=`", error))
    }

    pub fn record_limit(&self) -> usize {
        self.settings.record_limit()
    }

    pub fn pool(&self) -> Option<&rayon::ThreadPool> {
        self.pool.as_ref()
    }

    pub fn threads(&self) -> usize {
        self.pool().map_or(1, rayon::ThreadPool::current_num_threads)
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Only once every thread has stopped.
    pub fn take_back_cancel(&self) {
        self.cancelled.store(false, Relaxed);
    }

    /// Every loop calls this at least a few times a second.
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) {
            return Err(Error::Cancelled);
        }
        if self.pool.is_none() { self.host.poll() } else { Ok(()) }
    }

    pub fn begin_phase(&self, total: u64) {
        self.done.store(0, Relaxed);
        self.total.store(total, Relaxed);
    }

    pub fn advance(&self, work: u64) {
        self.done.fetch_add(work, Relaxed);
    }

    pub fn add(&self, counters: Counters) {
        self.counters.lock().unwrap().add(counters);
    }

    pub fn scratch_file(&self) -> Location {
        let name = format!("spill-{}", self.scratch_files.fetch_add(1, Relaxed));
        Location::Local(self.settings.scratch.join(name).into())
    }

    /// Runs `work`, and stops the job's other threads if it fails or panics.
    pub fn or_cancel<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        struct Armed<'a>(&'a Context);
        impl Drop for Armed<'_> {
            fn drop(&mut self) {
                self.0.cancel();
            }
        }
        let armed = Armed(self);
        work().inspect(|_| std::mem::forget(armed))
    }

    /// Applies `work` to the items in parallel, and returns the results in order.
    pub fn map<I: Send, T: Send>(
        &self,
        items: Vec<I>,
        work: impl Fn(I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let Some(pool) = self.pool() else { return items.into_iter().map(work).collect() };
        let guarded = |item| self.or_cancel(|| work(item));
        Self::first_cause(pool.install(|| items.into_par_iter().with_max_len(1).map(guarded).collect()))
    }

    /// The values, or the first error that is not just the echo of another thread's.
    pub fn first_cause<T>(mut results: Vec<Result<T>>) -> Result<Vec<T>> {
        results.sort_by_key(|result| matches!(result, Err(Error::Cancelled)));
        results.into_iter().collect()
    }
}
