//! `rmr.context`: what a user's function may ask about the record it was given.

use std::cell::RefCell;
use std::ffi::OsString;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::input::Source;
use crate::runtime::Counters;

/// One stretch of calls to the user's functions.
struct Scope {
    /// The process that it is in, since a fork copies the list of those that are open.
    process: u32,
    source: Option<Arc<Source>>,
    /// The host's `Worker`.
    worker: Py<PyAny>,
    offset: AtomicU64,
    counters: Mutex<Counters>,
}

thread_local! {
    static CURRENT: RefCell<Option<Arc<Scope>>> = const { RefCell::new(None) };
}

/// The outermost scope of each thread, for threads that a function starts.
static OPEN: Mutex<Vec<Arc<Scope>>> = Mutex::new(Vec::new());

/// Calls functions with `source` as the current one, and returns what they counted. A job that runs inside
/// one of them leaves this one's state as it found it. The caller holds the GIL, so no fork finds `OPEN` locked.
pub fn within<T>(
    worker: &Bound<PyAny>,
    source: Option<&Arc<Source>>,
    call: impl FnOnce() -> T,
) -> (T, Counters) {
    struct Restore(Arc<Scope>, Option<Arc<Scope>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            OPEN.lock().unwrap().retain(|open| !Arc::ptr_eq(open, &self.0));
            CURRENT.set(self.1.take());
        }
    }
    let (offset, counters) = Default::default();
    let worker = worker.clone().unbind();
    let scope =
        Arc::new(Scope { process: std::process::id(), source: source.cloned(), worker, offset, counters });
    let restore = Restore(Arc::clone(&scope), CURRENT.replace(Some(Arc::clone(&scope))));
    OPEN.lock().unwrap().extend(restore.1.is_none().then(|| Arc::clone(&scope)));
    let result = call();
    (result, std::mem::take(&mut scope.counters.lock().unwrap()))
}

/// Whether this thread is running the user's functions, and so holds the GIL.
pub fn is_within() -> bool {
    CURRENT.with_borrow(Option::is_some)
}

/// Runs `call` as if this thread were not.
pub fn outside<T>(call: impl FnOnce() -> T) -> T {
    let scope = CURRENT.take();
    let result = call();
    CURRENT.set(scope);
    result
}

/// Calls `call` with the GIL, which is already held within a scope. `offset` is then that of the record.
#[inline(always)]
#[allow(unsafe_code)]
pub fn at_record<T>(offset: u64, call: impl FnOnce(Python) -> T) -> Option<T> {
    let is_within = CURRENT
        .with_borrow(|scope| scope.as_ref().map(|scope| scope.offset.store(offset, Relaxed)).is_some());
    // SAFETY: a scope is made with the GIL, and is set aside by `outside` wherever that is released.
    if is_within { Some(call(unsafe { Python::assume_attached() })) } else { Python::try_attach(call) }
}

/// Calls `setup`, or what ends it, and returns what it counted.
#[pyfunction]
pub fn counted(call: &Bound<PyAny>, worker: &Bound<PyAny>) -> PyResult<Vec<(String, i64)>> {
    let (result, counters) = within(worker, None, || call.call0());
    result.map(|_| counters.named.into_iter().collect())
}

/// `None` outside a job.
fn with_scope<T>(read: impl FnOnce(&Scope) -> Option<T>) -> PyResult<Option<T>> {
    if is_within() {
        return Ok(CURRENT.with_borrow(|scope| read(scope.as_ref()?)));
    }
    let open: Vec<_> =
        OPEN.lock().unwrap().iter().filter(|scope| scope.process == std::process::id()).cloned().collect();
    match &open[..] {
        [] => Ok(None),
        [only] => Ok(read(only)),
        _ => Err(PyRuntimeError::new_err(
            "several tasks are running in this process, so rmr.context cannot tell which one this thread works for; \
             use it on the thread that rmr called",
        )),
    }
}

fn of_worker(name: &Bound<PyString>) -> PyResult<Option<Py<PyAny>>> {
    let py = name.py();
    with_scope(|scope| Some(scope.worker.clone_ref(py)))?.map(|worker| worker.getattr(py, name)).transpose()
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
    pub fn path(&self) -> PyResult<Option<OsString>> {
        with_scope(|scope| scope.source.as_ref()?.path())
    }

    /// Where the record starts in its file, in bytes once decompressed; for Parquet, its row.
    #[getter]
    fn offset(&self) -> PyResult<Option<u64>> {
        with_scope(|scope| scope.source.as_ref()?.path().map(|_| scope.offset.load(Relaxed)))
    }

    /// The index of the record's input in the job's list of inputs.
    #[getter]
    fn input(&self) -> PyResult<Option<u32>> {
        with_scope(|scope| scope.source.as_ref().map(|source| source.reader.input))
    }

    /// What the job's `setup` returned or yielded in this worker. None without one.
    #[getter]
    fn state(&self, py: Python) -> PyResult<Option<Py<PyAny>>> {
        of_worker(intern!(py, "state"))
    }

    /// The number of this worker on its machine, from 0. None outside a job.
    #[getter]
    fn worker(&self, py: Python) -> PyResult<Option<Py<PyAny>>> {
        of_worker(intern!(py, "number"))
    }

    /// Adds `n` to a counter in `Result.counters`. Outside a job it does nothing.
    #[pyo3(signature = (name, n=1))]
    fn count(&self, name: &str, n: i64) -> PyResult<()> {
        if Counters::NAMES.contains(&name) {
            return Err(PyValueError::new_err(format!(
                "rmr keeps the counter {name:?} itself; choose another name"
            )));
        }
        with_scope(|scope| scope.counters.lock().ok().map(|mut counters| counters.count(name, n))).map(drop)
    }

    /// A function that captured the context gets the worker's own.
    fn __reduce__<'py>(slf: &Bound<'py, Self>) -> (Bound<'py, PyAny>, Bound<'py, pyo3::types::PyTuple>) {
        (slf.get_type().into_any(), pyo3::types::PyTuple::empty(slf.py()))
    }
}
