//! `rmr.context`: what a user's function may ask about the record it was given, on the thread that runs it.

use std::cell::{Cell, RefCell};
use std::ffi::OsString;
use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::input::Source;
use crate::runtime::Counters;

thread_local! {
    static SOURCE: RefCell<Option<Arc<Source>>> = const { RefCell::new(None) };
    static OFFSET: Cell<u64> = const { Cell::new(0) };
    /// `None` outside a job.
    static COUNTERS: RefCell<Option<Counters>> = const { RefCell::new(None) };
}

/// Calls functions with `source` as the current one, and returns what they counted. A job that runs inside
/// one of them leaves this one's state as it found it.
pub fn within<T>(source: Option<&Arc<Source>>, call: impl FnOnce() -> T) -> (T, Counters) {
    let outer = (SOURCE.replace(source.cloned()), OFFSET.get(), COUNTERS.replace(Some(Counters::default())));
    let result = call();
    SOURCE.set(outer.0);
    OFFSET.set(outer.1);
    (result, COUNTERS.replace(outer.2).unwrap_or_default())
}

#[inline(always)]
pub fn set_offset(offset: u64) {
    OFFSET.set(offset);
}

/// Locates the record that a mapper is working on, and adds to counters.
#[pyclass(frozen, module = "rmr._core", name = "Context")]
pub struct TaskContext;

#[pymethods]
impl TaskContext {
    #[new]
    fn new() -> Self {
        Self
    }

    /// The file that the record came from. None outside a mapper, and for records from memory or a `Result`.
    #[getter]
    fn path(&self) -> Option<OsString> {
        SOURCE.with_borrow(|source| source.as_ref()?.path())
    }

    /// Where the record starts in its file, in bytes once decompressed; for Parquet, its row.
    #[getter]
    fn offset(&self) -> Option<u64> {
        SOURCE.with_borrow(|source| source.as_ref()?.path().map(|_| OFFSET.get()))
    }

    /// The index of the record's input in the job's list of inputs.
    #[getter]
    fn input(&self) -> Option<u32> {
        SOURCE.with_borrow(|source| source.as_ref().map(|source| source.reader.input))
    }

    /// Adds `n` to a counter in `Result.counters`. Outside a job it does nothing.
    #[pyo3(signature = (name, n=1))]
    fn count(&self, name: &str, n: i64) -> PyResult<()> {
        if Counters::NAMES.contains(&name) {
            return Err(PyValueError::new_err(format!(
                "rmr keeps the counter {name:?} itself; choose another name"
            )));
        }
        COUNTERS.with_borrow_mut(|counters| counters.iter_mut().for_each(|counters| counters.count(name, n)));
        Ok(())
    }

    /// A function that captured the context gets the worker's own.
    fn __reduce__<'py>(slf: &Bound<'py, Self>) -> (Bound<'py, PyAny>, Bound<'py, pyo3::types::PyTuple>) {
        (slf.get_type().into_any(), pyo3::types::PyTuple::empty(slf.py()))
    }
}
