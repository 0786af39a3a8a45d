//! The plan's types as frozen classes. Their keywords are the fields of the types in `crate::plan`.

use std::sync::Arc;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes, PyDict, PyString};

use super::columns::{Field, RowType, wishes};
use super::{pack, unpack};
use crate::formats::saved::Saved;
use crate::input::Reader;
use crate::output::Style;
use crate::typed::Layout;
use crate::typed::frames::Marker;
use crate::{formats, plan};

#[pyclass(frozen, module = "rmr._core")]
pub struct Format(pub formats::Format);

#[pyclass(frozen, module = "rmr._core")]
pub struct Input(pub plan::Input);

#[pyclass(frozen, module = "rmr._core")]
pub struct Kernel(plan::Kernel);

#[pyclass(frozen, module = "rmr._core")]
pub struct Plan(pub plan::Plan);

/// As a manifest names them.
const LINES: [(&str, bool, Layout); 7] = [
    ("lines", false, Layout::Lines { raw: false }),
    ("lines", true, Layout::Lines { raw: true }),
    ("counts", false, Layout::Counts { raw: false }),
    ("counts", true, Layout::Counts { raw: true }),
    ("numbers", false, Layout::Numbers),
    ("ranks", false, Layout::Ranks),
    ("fields", false, Layout::Fields),
];

/// Any of the engine's types from plain data. A name that the type does not have is an error.
pub fn typed<T: serde::de::DeserializeOwned>(data: &Bound<PyAny>) -> PyResult<T> {
    pythonize::depythonize(data).map_err(|error| PyTypeError::new_err(error.to_string()))
}

fn variant<T: serde::de::DeserializeOwned>(
    name: &Bound<PyString>,
    fields: Option<&Bound<PyDict>>,
) -> PyResult<T> {
    match fields {
        Some(fields) => typed([(name, fields)].into_py_dict(name.py())?.as_any()),
        None => typed(name),
    }
}

pub type Reduced<'py> = (Bound<'py, PyAny>, (Bound<'py, PyBytes>,));

/// For pickle: the module's function of this name, and the bytes of which it makes the value again.
pub fn reduced<'py>(
    py: Python<'py>,
    unpacker: &str,
    value: &impl serde::Serialize,
) -> PyResult<Reduced<'py>> {
    Ok((py.import("rmr._core")?.getattr(unpacker)?, (pack(py, value),)))
}

#[pyfunction]
pub fn unpack_format(bytes: &[u8]) -> PyResult<Format> {
    Ok(Format(unpack(bytes)?))
}

#[pyfunction]
pub fn unpack_plan(bytes: &[u8]) -> PyResult<Plan> {
    Ok(Plan(unpack(bytes)?))
}

#[pymethods]
impl Format {
    #[new]
    #[pyo3(signature = (name, /, **fields))]
    fn new(name: &Bound<PyString>, fields: Option<&Bound<PyDict>>) -> PyResult<Self> {
        let format = variant(name, fields)?;
        if let formats::Format::Passages(passages) = &format {
            passages.compile().map_err(crate::Error::Usage)?;
        }
        Ok(Self(format))
    }

    /// Typed records, in frames that start with this marker.
    #[staticmethod]
    fn frames(marker: Marker) -> Self {
        Self(formats::Format::Stored(Layout::Typed(marker)))
    }

    /// For lines that stand for records, the name of their layout and whether they are bytes.
    #[getter]
    fn lines(&self) -> Option<(&'static str, bool)> {
        let formats::Format::Stored(layout) = self.0 else { return None };
        LINES.iter().find(|(_, _, own)| *own == layout).map(|&(name, is_raw, _)| (name, is_raw))
    }

    #[staticmethod]
    fn of_lines(name: &str, is_raw: bool) -> PyResult<Self> {
        let found = LINES.iter().find(|own| (own.0, own.1) == (name, is_raw));
        found
            .map(|own| Self(formats::Format::Stored(own.2)))
            .ok_or_else(|| PyTypeError::new_err("no such layout"))
    }

    /// The same, but that of saved rows only these columns are read.
    fn narrowed(&self, columns: Vec<String>) -> Option<Self> {
        let formats::Format::Saved(saved) = &self.0 else { return None };
        Some(Self(formats::Format::Saved(Saved { columns: Some(columns), ..saved.clone() })))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        reduced(py, "unpack_format", &self.0)
    }
}

#[pymethods]
impl Input {
    #[new]
    #[pyo3(signature = (index, format, *, encoding, replace, step))]
    fn new(
        index: u32,
        format: &Format,
        encoding: &Bound<PyAny>,
        replace: bool,
        step: &Bound<PyAny>,
    ) -> PyResult<Self> {
        let reader = Reader { input: index, format: format.0.clone(), encoding: typed(encoding)?, replace };
        Ok(Self(plan::Input {
            reader: Arc::new(reader),
            step: typed(step)?,
            columns: None,
            fields: Vec::new(),
        }))
    }

    #[pyo3(signature = (columns, fields=Vec::new()))]
    fn with_columns(&self, columns: Option<Vec<String>>, fields: Vec<Py<Field>>) -> Self {
        Self(plan::Input { columns, fields: wishes(&fields, &[]).kept, ..self.0.clone() })
    }
}

#[pymethods]
impl Kernel {
    #[new]
    #[pyo3(signature = (name, /, **fields))]
    fn new(name: &Bound<PyString>, fields: Option<&Bound<PyDict>>) -> PyResult<Self> {
        variant(name, fields).map(Self)
    }

    fn packed<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        pack(py, &self.0)
    }
}

#[pymethods]
impl Plan {
    #[new]
    #[pyo3(signature = (inputs, kernel, *, max_bad_records, row_type, **output))]
    fn new(
        py: Python,
        inputs: Vec<Py<Input>>,
        kernel: &Kernel,
        max_bad_records: u64,
        row_type: Option<&RowType>,
        output: Option<Bound<PyDict>>,
    ) -> PyResult<Self> {
        Ok(Self(plan::Plan {
            inputs: inputs.iter().map(|input| input.get().0.clone()).collect(),
            kernel: kernel.0.clone(),
            output: typed(output.unwrap_or_else(|| PyDict::new(py)).as_any())?,
            max_bad_records,
            row_type: row_type.map(|row_type| Arc::clone(&row_type.0)),
        }))
    }

    /// Whether records pass through sorted runs.
    #[getter]
    fn shuffles(&self) -> bool {
        !matches!(self.0.kernel, plan::Kernel::Map)
    }

    #[getter]
    fn partitions(&self) -> u32 {
        self.0.output.partitions
    }

    #[getter]
    fn max_bad_records(&self) -> u64 {
        self.0.max_bad_records
    }

    /// What follows a part's number in its name.
    #[getter]
    fn suffix(&self) -> String {
        self.0.output.format.suffix(self.0.output.compression)
    }

    /// `row_type` is that of Parquet or CSV.
    fn empty_part(&self, row_type: Option<&RowType>) -> PyResult<Vec<u8>> {
        Ok(Style { row_type: row_type.map(|row_type| Arc::clone(&row_type.0)), ..self.0.style() }
            .empty_part()?)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        reduced(py, "unpack_plan", &self.0)
    }
}
