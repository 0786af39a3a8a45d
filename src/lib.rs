//! MapReduce with one shuffle under every job.
//!
//! `input` cuts sources into chunks, a job from `jobs` maps them into the sorted runs of `shuffle`, and
//! reduces key ranges of those runs into `output`. `docs/architecture.md` says what each folder may touch.

mod compile;
mod error;
mod formats;
mod groups;
mod input;
mod jobs;
mod location;
mod output;
mod pipeline;
mod plan;
mod python;
mod runtime;
mod shuffle;
mod typed;

pub(crate) use error::{Error, Result};
use location::Location;
