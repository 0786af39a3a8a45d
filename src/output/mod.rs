//! From reduced records to part files.
//!
//! Each key range fills `Parcel`es through an `Emitter`, which also formats and compresses them, in
//! parallel. `ordered` hands the parcels to `Parts` in the order of their ranges.

mod durable;
mod emitter;
mod ordered;
pub mod parquet;
mod parts;
mod segments;
mod style;
mod target;

pub use emitter::{Emitter, Numbering, PARCEL_BYTES};
pub use ordered::write_ranges;
pub use parts::{MOST_PARTS, Part};
pub use segments::{concatenate, create_segment};
pub use style::{Compression, OutputFormat, Style};
pub use target::{PartFiles, Target};
