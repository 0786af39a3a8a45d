//! Python objects as keys.

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyList, PyTuple};

use super::codec::{rare, scalar};
use crate::typed::key::{self, Kind, MAX_DEPTH};

/// Appends a key to group by. Returns whether it is spelled the usual way.
#[inline(always)]
pub fn write_key(object: &Bound<PyAny>, out: &mut Vec<u8>) -> PyResult<bool> {
    write(object, out, 0, false)
}

/// Appends a key only to sort by, which may hold lists. No such key is a prefix of another.
#[inline]
pub fn write_sort_key(object: &Bound<PyAny>, out: &mut Vec<u8>) -> PyResult<()> {
    match scalar(object) {
        Some(value) => drop(key::write_scalar(out, value, true)),
        None => drop(write_other(object, out, 0, true)?),
    }
    Ok(())
}

#[pyfunction]
pub fn sort_key(object: &Bound<PyAny>) -> PyResult<Vec<u8>> {
    let mut key = Vec::new();
    write_sort_key(object, &mut key).map(|()| key)
}

#[inline(always)]
fn write(object: &Bound<PyAny>, out: &mut Vec<u8>, depth: usize, only_to_sort: bool) -> PyResult<bool> {
    match scalar(object) {
        Some(value) => Ok(key::write_scalar(out, value, depth > 0)),
        None => write_other(object, out, depth, only_to_sort),
    }
}

fn write_other(object: &Bound<PyAny>, out: &mut Vec<u8>, depth: usize, only_to_sort: bool) -> PyResult<bool> {
    if let Ok(tuple) = object.cast::<PyTuple>() {
        if depth >= MAX_DEPTH || out.len() > 1 << 30 {
            return Err(PyTypeError::new_err(format!(
                "a key is nested too deeply; flatten it to {MAX_DEPTH} levels or fewer"
            )));
        }
        let mut is_usual = object.is_exact_instance_of::<PyTuple>();
        out.push(Kind::Tuple as u8);
        for item in tuple.as_slice() {
            is_usual &= write(item, out, depth + 1, only_to_sort)?;
        }
        out.push(key::END);
        return Ok(is_usual);
    }
    if let (Ok(list), true) = (object.cast::<PyList>(), only_to_sort) {
        return write_other(&list.to_tuple(), out, depth, true);
    }
    let (py, nested) = (object.py(), depth > 0 || only_to_sort);
    let (form, parts): (String, Bound<PyAny>) =
        rare(py)?.call_method1(intern!(py, "key_parts"), (object,))?.extract()?;
    match form.as_str() {
        "plain" => drop(key::write_scalar(out, scalar(&parts).expect("a plain key is a scalar"), nested)),
        "str" => key::write_string(out, Kind::Str, &parts.extract::<PyBackedBytes>()?, nested),
        "not a time" => out.push(Kind::NotATime as u8),
        "number" => {
            let (below, distance, digits): (f64, u16, Option<String>) = parts.extract()?;
            key::write_number(out, below, distance, digits.as_deref().map(str::as_bytes));
        }
        time => key::write_time(out, time_kind(time), parts.extract()?),
    }
    Ok(false)
}

fn time_kind(name: &str) -> Kind {
    match name {
        "date" => Kind::Date,
        "datetime" => Kind::DateTime,
        "zoned datetime" => Kind::ZonedDateTime,
        "time" => Kind::Time,
        "zoned time" => Kind::ZonedTime,
        _ => Kind::Duration,
    }
}
