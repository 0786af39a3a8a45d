//! What every stage of a job shares: threads, memory, storage, counters and cancellation.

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
