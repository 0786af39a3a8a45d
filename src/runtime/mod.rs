//! What every stage of a job shares: threads, memory, storage, counters and cancellation.

mod budget;
mod context;
mod counters;
mod host;
mod location;
pub mod platform;

pub use budget::{Budget, Reservation};
pub use context::{Context, Settings};
pub use counters::Counters;
pub use host::{Decoder, Host};
pub use location::{Location, Sink};
