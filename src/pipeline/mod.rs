//! Runs any job: splits go through its mapper into runs, and ranges of those through its reducer into parts.
//! Threads, worker processes and cluster tasks all run these same steps, on everything or on a share.
//!
//! - Reducing is parallel even for one part. The runs' indexes are cut into ranges of equal weight, small enough to
//!   stay in cache.
//! - A sort may cut among equal keys. It gets its ranks from a count of each range.
//! - Each range is formatted and compressed on its own thread, and one thread puts the results in order. Another
//!   takes them to the disk, past the page cache once a file is large.
//! - `rmr.map` skips the shuffle. It stores each unbroken stretch of its input as one file, and writes those in
//!   order.
//! - `partition_by` shuffles by the folder's name, so one file is open at a time. Any job but `map` does that as a
//!   second step. Whole columns that go to a few folders of Parquet are encoded while they are mapped, and travel
//!   as row groups.

mod job;
mod journal;
mod mapping;
pub mod scan;
pub mod sorted;
mod state;
mod stretch;
mod task;
pub mod top;
mod writing;

pub use job::{Buffer, Job, Mapper, Needs, Reducer, ShuffleJob, Work};
pub use journal::{Checkpoint, Journal};
pub use state::State;
pub use stretch::{Stretch, StretchWriter};
pub use task::MapTask;
