//! Python objects as tokens, and back. Only what is not a plain built-in type is pickled.

use pyo3::exceptions::{PyRecursionError, PyTypeError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyFrozenSet, PyList, PySet, PyTuple};

use super::arrays::PairArrays;
use super::errors::{is_failure, shown};
use super::scalars::{self, scalar, write_scalar};
use super::values::Values;
use crate::compile::CLASS_MARK;
use crate::typed::frames::{Framer, Marker, Pull};
use crate::typed::key::{self, Purpose};
use crate::typed::token::MAX_DEPTH;
use crate::typed::{Token, varint};

/// Containers that share their items can unfold without bound. Past this size pickle, which keeps the sharing, takes
/// over.
const UNFOLDED_BYTES: usize = 64 << 20;

/// A function that captures more than this is interpreted.
const LARGEST_CONSTANT: usize = 256 << 20;

#[pyclass(frozen, module = "rmr._core")]
pub struct Codec {
    dumps: Py<PyAny>,
    loads: Py<PyAny>,
    /// Whether equal objects must give equal bytes in any process, and stay as they are.
    is_canonical: bool,
}

/// The module with the conversions that are too rare to be worth writing in Rust.
pub fn conversions(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    Ok(MODULE.get_or_try_init(py, || py.import("rmr._host.conversions").map(Bound::unbind))?.bind(py))
}

#[inline(always)]
#[allow(unsafe_code)]
pub fn tuple<'py>(
    py: Python<'py>,
    length: usize,
    mut item: impl FnMut() -> PyResult<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: each slot of the new tuple is set once, and a tuple that is freed early skips its empty slots.
    unsafe {
        let tuple = Bound::from_owned_ptr_or_err(py, ffi::PyTuple_New(length as isize))?;
        for at in 0..length as isize {
            ffi::PyTuple_SET_ITEM(tuple.as_ptr(), at, item()?.into_ptr());
        }
        Ok(tuple)
    }
}

impl Codec {
    /// Appends a copy of the object as it is now.
    #[inline]
    pub fn write(&self, object: &Bound<PyAny>, out: &mut Vec<u8>) -> PyResult<()> {
        let start = out.len();
        // A tuple of scalars is the commonest item by far.
        if let Ok(tuple) = object.cast_exact::<PyTuple>() {
            Token::Tuple(tuple.len()).write(out);
            if tuple.as_slice().iter().all(
                #[inline(always)]
                |item| {
                    scalar(item).map(|token| token.write(out)).is_some() && out.len() < start + UNFOLDED_BYTES
                },
            ) {
                return Ok(());
            }
            out.truncate(start);
        }
        if self.write_nested(object, out, 0, start + UNFOLDED_BYTES)? {
            return Ok(());
        }
        out.truncate(start);
        self.pickle(object, out)
    }

    /// False if the object is too deep or too large, as one that contains itself is.
    #[inline(always)]
    fn write_nested(
        &self,
        object: &Bound<PyAny>,
        out: &mut Vec<u8>,
        depth: usize,
        limit: usize,
    ) -> PyResult<bool> {
        match scalar(object) {
            Some(value) => value.write(out),
            None => return self.write_other(object, out, depth, limit),
        }
        Ok(true)
    }

    fn write_other(
        &self,
        object: &Bound<PyAny>,
        out: &mut Vec<u8>,
        depth: usize,
        limit: usize,
    ) -> PyResult<bool> {
        if depth >= MAX_DEPTH {
            return Ok(false);
        }
        let mut written = 0;
        macro_rules! item {
            ($item:expr) => {{
                if out.len() > limit || !self.write_nested(&$item, out, depth + 1, limit)? {
                    return Ok(false);
                }
                written += 1;
            }};
        }
        let expected = if let Ok(tuple) = object.cast_exact::<PyTuple>() {
            Token::Tuple(tuple.len()).write(out);
            for item in tuple.as_slice() {
                item!(item);
            }
            tuple.len()
        } else if let Ok(list) = object.cast_exact::<PyList>() {
            let length = list.len();
            Token::List(length).write(out);
            for item in list {
                item!(item);
            }
            length
        } else if let Ok(dict) = object.cast_exact::<PyDict>() {
            let length = dict.len();
            Token::Dict(length).write(out);
            for (key, value) in dict {
                item!(key);
                item!(value);
                if dict.len() != length {
                    return Ok(false);
                }
            }
            2 * length
        } else {
            if let Ok(values) = object.cast_exact::<Values>() {
                values.get().write_as_list(object.py(), out)?;
            } else if !(write_scalar(object, out)? || self.write_set(object, out, depth, limit)?) {
                self.pickle(object, out)?;
            }
            0
        };
        // Pickling an item runs its code, which may have changed the container.
        Ok(written == expected)
    }

    /// False unless the object is a set whose members the engine can put in order by itself.
    fn write_set(
        &self,
        object: &Bound<PyAny>,
        out: &mut Vec<u8>,
        depth: usize,
        limit: usize,
    ) -> PyResult<bool> {
        let is_frozen = object.is_exact_instance_of::<PyFrozenSet>();
        if !is_frozen && !object.is_exact_instance_of::<PySet>() {
            return Ok(false);
        }
        let (start, members) = (out.len(), object.try_iter()?.collect::<PyResult<Vec<_>>>()?);
        if is_frozen { Token::FrozenSet(members.len()) } else { Token::Set(members.len()) }.write(out);
        if self.is_canonical {
            let mut written = vec![Vec::new(); members.len()];
            members.iter().zip(&mut written).try_for_each(|(member, out)| self.write(member, out))?;
            written.sort_unstable();
            out.extend(written.concat());
            return Ok(true);
        }
        let mut key = Vec::new();
        for member in members {
            let first = out.len();
            key.clear();
            let is_written = out.len() <= limit && self.write_nested(&member, out, depth + 1, limit)?;
            if !is_written || key::write_tokens(&mut key, &mut &out[first..], 0, Purpose::Sort).is_none() {
                out.truncate(start);
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn pickle(&self, object: &Bound<PyAny>, out: &mut Vec<u8>) -> PyResult<()> {
        let py = object.py();
        if self.dumps.is_none(py) {
            return Err(PyTypeError::new_err("it is not plain data"));
        }
        // What an iterator pickles as depends on what lies under it, such as how large a group is.
        if !self.is_canonical
            && object.is_instance_of::<pyo3::types::PyIterator>()
            && let Ok(items) = conversions(py)?.call_method1("drained", (object,))?.cast_exact::<PyList>()
        {
            return self.write(items, out);
        }
        let pickled = self.dumps.bind(py).call1((object,)).map_err(|error| {
            let explained = PyTypeError::new_err(if error.is_instance_of::<PyRecursionError>(py) {
                format!("a value is nested too deeply; flatten it to {MAX_DEPTH} levels or fewer")
            } else {
                format!(
                    "the value {} cannot be pickled ({error}); emit plain data in its place",
                    shown(object)
                )
            });
            if is_failure(py, &error) { explained } else { error }
        })?;
        Token::Opaque(pickled.cast::<PyBytes>()?.as_bytes()).write(out);
        Ok(())
    }

    #[inline(always)]
    pub fn read<'py>(&self, py: Python<'py>, bytes: &mut &[u8]) -> PyResult<Bound<'py, PyAny>> {
        match Token::read(bytes) {
            token @ (Token::Int(_) | Token::Str(_) | Token::Float(_)) => scalars::object(py, token),
            other => self.read_other(py, other, bytes),
        }
    }

    fn read_other<'py>(
        &self,
        py: Python<'py>,
        value: Token,
        bytes: &mut &[u8],
    ) -> PyResult<Bound<'py, PyAny>> {
        Ok(match value {
            Token::Tuple(items) => tuple(py, items, || self.read(py, bytes))?,
            Token::List(items) => PyList::new(py, self.read_all(py, items, bytes)?)?.into_any(),
            Token::Set(items) => PySet::new(py, self.read_all(py, items, bytes)?)?.into_any(),
            Token::FrozenSet(items) => PyFrozenSet::new(py, self.read_all(py, items, bytes)?)?.into_any(),
            Token::Dict(items) => {
                let dict = PyDict::new(py);
                for _ in 0..items {
                    // The same few names recur in every record, and the cache also keeps their hashes.
                    let key = match Token::peek(bytes) {
                        Token::Str(name) if let Ok(name) = simdutf8::basic::from_utf8(name) => {
                            Token::read(bytes);
                            jiter::cached_py_string(py, name).into_any()
                        }
                        _ => self.read(py, bytes)?,
                    };
                    dict.set_item(key, self.read(py, bytes)?)?;
                }
                dict.into_any()
            }
            Token::Opaque(content) => self.load(py, content)?,
            scalar => scalars::object(py, scalar)?,
        })
    }

    fn read_all<'py>(
        &self,
        py: Python<'py>,
        count: usize,
        bytes: &mut &[u8],
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        (0..count).map(|_| self.read(py, bytes)).collect()
    }

    /// Writes a value that `rmr._host` has made plain. In it a `bytearray` is the text of a number, a subclass of
    /// `dict` holds named fields, and a subclass of `bytes` is the content of a special token.
    fn write_plain(object: &Bound<PyAny>, out: &mut Vec<u8>) -> PyResult<()> {
        if write_scalar(object, out)? {
            return Ok(());
        }
        if let Ok(dict) = object.cast::<PyDict>() {
            if object.is_exact_instance_of::<PyDict>() {
                Token::Dict(dict.len())
            } else {
                Token::Fields(dict.len())
            }
            .write(out);
            dict.iter().flat_map(<[_; 2]>::from).try_for_each(|item| Self::write_plain(&item, out))?;
        } else if let Ok(content) = object.cast::<PyBytes>() {
            Token::Special(content.as_bytes()).write(out);
        } else if let Ok(text) = object.cast::<pyo3::types::PyByteArray>() {
            Token::DecimalText(&text.to_vec()).write(out);
        } else {
            if object.is_instance_of::<PyTuple>() {
                Token::Tuple(object.len()?)
            } else {
                Token::List(object.len()?)
            }
            .write(out);
            object.try_iter()?.try_for_each(|item| Self::write_plain(&item?, out))?;
        }
        Ok(())
    }
}

#[pymethods]
impl Codec {
    #[new]
    #[pyo3(signature = (dumps, loads, is_canonical=false))]
    fn new(dumps: Py<PyAny>, loads: Py<PyAny>, is_canonical: bool) -> Self {
        Self { dumps, loads, is_canonical }
    }

    fn encode<'py>(&self, object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
        let mut out = Vec::new();
        self.write(object, &mut out).map(|()| PyBytes::new(object.py(), &out))
    }

    /// The object that an opaque value stands for.
    fn load<'py>(&self, py: Python<'py>, content: &[u8]) -> PyResult<Bound<'py, PyAny>> {
        let loads = |pickled| self.loads.bind(py).call1((PyBytes::new(py, pickled),));
        let Some(mut rest) = content.strip_prefix(&[CLASS_MARK]) else { return loads(content) };
        let arguments = (loads(varint::read_bytes(&mut rest))?, self.read(py, &mut rest)?);
        conversions(py)?.call_method1(pyo3::intern!(py, "instance"), arguments)
    }

    /// The tokens of plain data, and whether it holds a list, a dict or a set. `None` for anything else.
    #[staticmethod]
    fn encode_data<'py>(object: &Bound<'py, PyAny>) -> Option<(Bound<'py, PyBytes>, bool)> {
        let (py, mut out) = (object.py(), Vec::new());
        let codec = Self { dumps: py.None(), loads: py.None(), is_canonical: false };
        codec.write_nested(object, &mut out, 0, LARGEST_CONSTANT).ok().filter(|&is_whole| is_whole)?;
        let mut rest = &out[..];
        let mut inner = std::iter::from_fn(|| (!rest.is_empty()).then(|| Token::read(&mut rest))).skip(1);
        let is_nested = inner.any(|token| matches!(token, Token::List(_) | Token::Dict(_) | Token::Set(_)));
        Some((PyBytes::new(py, &out), is_nested))
    }

    fn decode<'py>(&self, py: Python<'py>, mut tokens: &[u8]) -> PyResult<Bound<'py, PyAny>> {
        self.read(py, &mut tokens)
    }

    #[staticmethod]
    fn encode_plain(object: &Bound<PyAny>) -> PyResult<Vec<u8>> {
        let mut out = Vec::new();
        Self::write_plain(object, &mut out).map(|()| out)
    }

    /// Takes records from an iterator until they fill `size` bytes, and returns them as frames.
    #[pyo3(signature = (records, marker, size, batch=None))]
    fn frames(
        &self,
        records: &Bound<PyAny>,
        marker: Marker,
        size: usize,
        batch: Option<(usize, usize)>,
    ) -> PyResult<Vec<u8>> {
        let mut pull = Pull::new(marker, size, batch);
        for record in records.try_iter()? {
            self.write(&record?, pull.record())?;
            if pull.is_full() {
                break;
            }
        }
        Ok(pull.finish())
    }

    #[staticmethod]
    fn array_frames(columns: &Bound<PyAny>, marker: Marker) -> PyResult<Vec<u8>> {
        let columns = PairArrays::new(columns)?;
        let (mut out, mut framer, mut buffer, sides) =
            (Vec::new(), Framer::new(marker), Vec::new(), columns.sides()?);
        for row in 0..columns.rows {
            framer.before_record(&mut out);
            Token::Tuple(2).write(&mut out);
            sides.iter().for_each(|column| column.get(row, &mut buffer).write(&mut out));
        }
        framer.close(&mut out);
        Ok(out)
    }
}
