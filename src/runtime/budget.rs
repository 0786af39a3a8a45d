//! Divides a job's memory. While mapping it holds map buffers and resident runs; while reducing, the same
//! runs and the room for merging. A run that finds no room goes to disk.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

const KB: usize = 1 << 10;
const MB: usize = 1 << 20;

/// Merging gains nothing from more room than this on one thread.
const MERGE_BYTES: usize = 64 * MB;

pub struct Budget {
    pub total: usize,
    /// What each thread's table or sort buffer may hold.
    pub buffer: usize,
    /// What each thread may hold while it merges, reduces and formats.
    pub merge: usize,
    /// What each copy of one key's values may take before it goes to disk.
    pub group: usize,
    room_for_runs: Arc<AtomicUsize>,
    /// A range of keys spans a few blocks of each run, and each thread holds a range.
    least_block: usize,
    expected_bytes: u64,
    run_bytes: AtomicU64,
}

/// Room for a resident run, given back on drop.
pub struct Reservation {
    bytes: usize,
    pool: Arc<AtomicUsize>,
}

impl Budget {
    pub fn new(total: usize, threads: usize, wanted_buffer: usize, expected_bytes: u64) -> Self {
        let buffer = wanted_buffer.min(total / 4 * 3 / threads);
        let merge = MERGE_BYTES.min(total / 4 * 3 / threads);
        let room_for_runs = Arc::new(AtomicUsize::new(total - buffer.max(merge) * threads));
        Self {
            total,
            buffer,
            merge,
            group: total / 12 / threads,
            room_for_runs,
            least_block: (64 * KB / threads).clamp(KB, 4 * KB),
            expected_bytes,
            run_bytes: AtomicU64::new(0),
        }
    }

    /// A thread needs about 2 MB to do useful work, so a small budget runs fewer of them.
    pub fn affordable_threads(total: usize, wanted: usize) -> usize {
        wanted.clamp(1, (total / (2 * MB)).max(4))
    }

    pub fn reserve(&self, bytes: usize) -> Option<Reservation> {
        self.room_for_runs.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(bytes)).ok()?;
        Some(Reservation { bytes, pool: Arc::clone(&self.room_for_runs) })
    }

    pub fn count_run(&self, bytes: usize) {
        self.run_bytes.fetch_add(bytes as u64, Relaxed);
    }

    /// The size for a block whose index entry takes `entry_bytes`. Small blocks make key ranges cheap to
    /// cut; they grow with the data so that the indexes, which stay in memory, do not.
    pub fn block_bytes(&self, entry_bytes: usize) -> usize {
        let data = self.run_bytes.load(Relaxed).max(self.expected_bytes);
        let blocks = ((self.total / 16).max(2 * MB) / entry_bytes) as u64;
        ((data / blocks) as usize).max(self.least_block).min(self.merge / 64).max(64)
    }
}

impl Reservation {
    pub fn shrink_to(&mut self, bytes: usize) {
        let freed = self.bytes.saturating_sub(bytes);
        self.bytes -= freed;
        self.pool.fetch_add(freed, Relaxed);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}
