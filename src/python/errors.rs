//! Engine errors as Python exceptions, and back. `rmr._base.errors` words them.

use pyo3::call::PyCallArgs;
use pyo3::exceptions::{PyException, PyKeyboardInterrupt, PySystemExit};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};

use crate::Error;
use crate::error::{BadRecord, Blame, Message, Role, message};
use crate::runtime::platform;

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self::Host(Box::new(error))
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        Python::attach(|py| match error {
            Error::Host(error) => *error.downcast().expect("only Python raises host errors"),
            Error::Usage(message) => build(py, "usage_error", (message,)),
            Error::Cancelled => PyKeyboardInterrupt::new_err(()),
            Error::NeedsEveryTerm => build(py, "NeedsAnotherRun", ()),
            Error::NeedsWorkers => build(py, "NeedsWorkers", ()),
            Error::Misfit(message) => build(py, "Misfit", (message,)),
            Error::Internal(detail) => build(py, "internal_error", (detail,)),
            Error::Job(message) => build(py, "JobError", (message,)),
            Error::Input { path, line, cause } => build(py, "input_error", (path, line, cause)),
            Error::Group { key, cause } => build(py, "group_error", (PyBytes::new(py, &key), cause)),
            Error::Record(mut bad) => {
                let raised = bad.raised.take().map(|raised| PyErr::from(Error::Host(raised)).into_value(py));
                describe(py, *bad).map_or_else(|error| error, |bad| build(py, "record_error", (bad, raised)))
            }
            Error::Io { advice, path, source } => {
                // Python has its own words for the C library's errors.
                let cause = (source.raw_os_error().is_none() || !cfg!(unix)).then(|| source.to_string());
                build(py, "os_error", (platform::errno(&source), cause, message!(advice), path))
            }
        })
    }
}

fn errors(py: Python<'_>) -> PyResult<Bound<'_, PyModule>> {
    py.import("rmr._base.errors")
}

impl<'py> IntoPyObject<'py> for Message {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let parts: Vec<_> = std::iter::once(self.template.into_owned()).chain(self.data).collect();
        errors(py)?.call_method1("Message", PyTuple::new(py, parts)?)
    }
}

pub fn role_name(py: Python<'_>, role: Option<Role>) -> PyResult<Bound<'_, PyAny>> {
    Ok(pythonize::pythonize(py, &role)?)
}

pub fn describe(py: Python<'_>, bad: BadRecord) -> PyResult<Bound<'_, PyAny>> {
    let role = if let Blame::Raised(role) = bad.blame { Some(role) } else { None };
    let fields = (
        bad.path,
        bad.line,
        PyBytes::new(py, &bad.record),
        bad.cause,
        bad.blame == Blame::Input,
        role_name(py, role)?,
    );
    errors(py)?.call_method1("Described", fields)
}

/// Calls a class or function of `rmr._base.errors` that makes an exception.
pub fn build<'py>(py: Python<'py>, name: &str, arguments: impl PyCallArgs<'py>) -> PyErr {
    errors(py)
        .and_then(|errors| errors.call_method1(name, arguments))
        .map_or_else(|error| error, PyErr::from_value)
}

/// Whether the error is of this class of `rmr._base.errors`.
pub fn is_kind(py: Python, error: &PyErr, class: &str) -> bool {
    errors(py).and_then(|errors| errors.getattr(class)).is_ok_and(|class| error.is_instance(py, &class))
}

/// Ctrl-C and its like pass through a job as they are. `sys.exit` in a function is that function's failure.
pub fn is_failure(py: Python, error: &PyErr) -> bool {
    error.is_instance_of::<PyException>(py) || error.is_instance_of::<PySystemExit>(py)
}

/// The start of an object's `repr`, for a message.
pub fn shown(object: &Bound<PyAny>) -> String {
    let text = errors(object.py()).and_then(|errors| errors.call_method1("shown", (object,))?.extract());
    text.unwrap_or_else(|_| "an object".into())
}
