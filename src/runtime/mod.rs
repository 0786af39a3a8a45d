//! What every stage of a job shares: threads, memory, storage, counters and cancellation.
//!
//! - Each thread's buffer gets a fixed share of the budget. Runs stay in memory while they can reserve what is
//!   left.
//! - Too many runs are merged in passes. A spill is open only while it is read or written, so the limit on open
//!   files does not bound a merge.
//! - Large buffers get their own mappings with huge pages. That saves page faults, and returns the memory when it
//!   is freed. A small run of records is filled only once, so it takes small pages, all in one call.

mod budget;
mod caller;
mod context;
mod counters;
mod host;
pub mod platform;
mod storage;

pub use budget::{Budget, Reservation};
pub use caller::{Call, Caller};
pub use context::{Context, EarlySums, Settings};
pub use counters::Counters;
pub use host::{Decoder, Expected, Host};
pub use storage::Sink;
