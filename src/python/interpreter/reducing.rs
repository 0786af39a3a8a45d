//! Calls the functions that take a key: the reducer, the combiner and the partitioner.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyList;

use super::CPython;
use super::items::{Stop, next_item, pair};
use crate::error::Role;
use crate::groups::{Store, item};
use crate::jobs::records::Pairs;
use crate::plan::Function;
use crate::python::errors::{build, is_failure, role_name};
use crate::python::keys::write_key;
use crate::python::values::Values;
use crate::typed::key::Purpose;
use crate::{Error, Result};

/// Turns a failure on the group of `key` into a `JobError`. With no role, rmr itself objects to a result.
pub fn blame<'a>(role: Option<Role>, key: &'a Bound<PyAny>) -> impl Fn(PyErr) -> Error + 'a {
    move |error| {
        let py = key.py();
        match role_name(py, role) {
            Ok(role) if is_failure(py, &error) => {
                build(py, "key_error", (role, key, error.into_value(py))).into()
            }
            _ => error.into(),
        }
    }
}

/// One key, on its way to a function.
pub struct Group<'a, 'py> {
    python: &'a CPython,
    tokens: &'a [u8],
    key: Bound<'py, PyAny>,
}

impl CPython {
    #[inline(always)]
    pub(super) fn group<'a, 'py>(&'a self, py: Python<'py>, tokens: &'a [u8]) -> Result<Group<'a, 'py>> {
        Ok(Group { python: self, tokens, key: self.codec.get().read(py, &mut { tokens })? })
    }

    pub(super) fn sort_value(
        &self,
        py: Python,
        function: Option<Function>,
        key: &[u8],
        mut value: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let blamed = |role, error| {
            self.group(py, key).map_or_else(|error| error, |group| blame(role, &group.key)(error))
        };
        let mut value = self.codec.get().read(py, &mut value)?;
        if let Some(Function { callable, role }) = function {
            value = self.callable(py, callable).call1((value,)).map_err(|error| blamed(Some(role), error))?;
        }
        write_key(&value, out, 0, Purpose::Sort).map(drop).map_err(|error| blamed(None, error))
    }
}

impl<'py> Group<'_, 'py> {
    #[inline(always)]
    fn call(
        &self,
        function: Function,
        arguments: impl pyo3::call::PyCallArgs<'py>,
    ) -> Result<Bound<'py, PyAny>> {
        self.python
            .callable(self.key.py(), function.callable)
            .call1(arguments)
            .map_err(blame(Some(function.role), &self.key))
    }

    #[inline(always)]
    fn values(&self, store: Store) -> Values {
        Values::new(store, self.python.codec.clone_ref(self.key.py()), self.python.record_limit)
    }

    #[inline(always)]
    fn write(&self, object: &Bound<PyAny>, out: &mut Vec<u8>) -> Result<()> {
        self.python.codec.get().write(object, out).map_err(blame(None, &self.key))
    }

    #[inline(always)]
    pub fn reduce(&self, reducer: Function, values: Store, out: &mut dyn Pairs) -> Result<()> {
        let result = self.call(reducer, (&self.key, self.values(values)))?;
        if !is_generator(&result) {
            return self.write(&result, out.start(self.tokens)?);
        }
        let stopped = |stop| match stop {
            Stop::Raised(error) => blame(Some(Role::Reducer), &self.key)(error),
            Stop::Returned(error) => blame(None, &self.key)(error),
        };
        let items = result.try_iter()?;
        while let Some(item) = next_item(&items, Role::Reducer).map_err(stopped)? {
            let (halves, record) =
                (pair(&item, Some(Role::Reducer)).map_err(blame(None, &self.key))?, out.start(&[])?);
            halves.iter().try_for_each(|half| self.write(half, record))?;
        }
        Ok(())
    }

    pub fn aggregate(&self, function: Function, values: Store, out: &mut Vec<u8>) -> Result<()> {
        let mut result = match function.role {
            Role::Aggregate => self.call(function, (self.values(values),))?,
            _ => self.call(function, (&self.key, self.values(values)))?,
        };
        if is_generator(&result) {
            let list = self.key.py().get_type::<PyList>();
            result = list.call1((result,)).map_err(blame(Some(function.role), &self.key))?;
        }
        self.write(&result, out)
    }

    pub fn fold(&self, fold: Function, values: Store, count: u64, out: &mut Vec<u8>) -> Result<()> {
        self.write(&self.call(fold, (self.values(values), count))?, out)
    }

    pub fn combine(&self, combiner: Function, values: Store, out: &mut Vec<u8>) -> Result<()> {
        let mut tokens = Vec::new();
        for value in self.call(combiner, (&self.key, self.values(values)))?.try_iter()? {
            tokens.clear();
            self.write(&value?, &mut tokens)?;
            item::write(out, 1, &tokens);
        }
        Ok(())
    }

    pub fn partition(&self, partitioner: Function, parts: u32) -> Result<u16> {
        let part = self.call(partitioner, (&self.key, parts))?;
        part.extract::<u16>().ok().filter(|&part| u32::from(part) < parts).ok_or_else(|| {
            let message = format!(
                "the partitioner returned {part:?}; it must return an integer from 0 to {}",
                parts - 1
            );
            blame(None, &self.key)(PyValueError::new_err(message))
        })
    }
}

#[inline(always)]
#[allow(unsafe_code)]
fn is_generator(object: &Bound<PyAny>) -> bool {
    // SAFETY: the object is live, and only its type is read.
    unsafe { pyo3::ffi::PyGen_Check(object.as_ptr()) != 0 }
}
