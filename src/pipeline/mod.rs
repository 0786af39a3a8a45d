//! Runs any job: splits go through its mapper into runs, and ranges of those through its reducer into parts.
//! Threads, worker processes and cluster tasks all run these same steps, on everything or on a share.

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
