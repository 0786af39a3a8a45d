//! Hands a map phase's checkpoints to `rmr._execute.keeping`.

use std::ffi::OsString;
use std::time::Duration;

use pyo3::prelude::*;

use super::engine::{counted, described, exported, stored};
use super::host::attach;
use crate::pipeline::{Checkpoint, Journal};

/// `keeper` has an `interval` in seconds, says whether it `keeps_all`, and is called with each checkpoint.
pub fn journal(keeper: Bound<PyAny>) -> PyResult<Journal> {
    let interval = Duration::from_secs_f64(keeper.getattr("interval")?.extract()?);
    let (keeps_all, keeper) = (keeper.getattr("keeps_all")?.extract()?, keeper.unbind());
    let keep = move |Checkpoint { covered, runs, stretches, counters, bad_records }| {
        let covered: Vec<_> = covered.iter().map(|range| (range.start, range.end)).collect();
        let locations =
            runs.iter().map(|(_, run)| run.location()).chain(stretches.iter().map(|one| &one.location));
        let files: Vec<OsString> = locations.map(|location| location.name()).collect();
        attach(|py| {
            let made = (exported(py, &runs), stored(&stretches));
            keeper.call1(py, (covered, files, made, counted(counters), described(py, bad_records)?))?;
            Ok(())
        })
    };
    Ok(Journal { keep: Box::new(keep), interval, keeps_all, ticks: Default::default() })
}
