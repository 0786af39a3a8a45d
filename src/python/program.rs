//! `compile::Program` as a class, and what the lowering asks about operations.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::host::attach;
use super::plan::{Reduced, reduced, typed};
use super::unpack;
use crate::Result;
use crate::compile::{self, Character, Offset, Oracle, Syntax};

#[pyclass(frozen, module = "rmr._core")]
pub struct Program(pub compile::Program);

#[pymethods]
impl Program {
    /// `module` is plain data with the fields of `ir::Module`.
    #[new]
    fn new(module: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self(compile::Program::new(typed(module)?, Arc::new(PythonOracle))))
    }

    /// The numbers of those that the engine cannot hold.
    #[getter]
    fn unfit_constants(&self) -> Vec<usize> {
        self.0.unfit_constants()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        reduced(py, "unpack_program", self.0.module())
    }
}

#[pyfunction]
pub fn unpack_program(bytes: &[u8]) -> PyResult<Program> {
    Ok(Program(compile::Program::new(unpack(bytes)?, Arc::new(PythonOracle))))
}

/// Whether a function, or else a method, of this name is compiled, and has a place for these arguments.
#[pyfunction]
pub fn accepts(name: &str, is_method: bool, count: usize, keywords: Vec<String>) -> bool {
    compile::accepts(name, is_method, count, &keywords)
}

#[pyfunction]
pub fn attribute_names() -> Vec<&'static str> {
    compile::attribute_names()
}

struct PythonOracle;

fn ask<T: serde::de::DeserializeOwned>(
    question: impl for<'py> FnOnce(&Bound<'py, PyModule>) -> PyResult<Bound<'py, PyAny>>,
) -> Result<T> {
    attach(|py| Ok(typed(&question(&py.import("rmr._compile.oracle")?)?)?))
}

impl Oracle for PythonOracle {
    fn characters(&self, first: u32) -> Result<Vec<Character>> {
        ask(|oracle| oracle.call_method1("characters", (first,)))
    }

    fn pattern(&self, pattern: &[u8], is_bytes: bool, flags: i64) -> Result<Option<Syntax>> {
        ask(|oracle| oracle.call_method1("pattern", (PyBytes::new(oracle.py(), pattern), is_bytes, flags)))
    }

    fn utc_offset(&self, day: i64) -> Result<Option<Offset>> {
        ask(|oracle| oracle.call_method1("utc_offset", (day,)))
    }
}
