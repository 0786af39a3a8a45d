//! The types of columns, as values that Python holds and passes between processes.

use std::sync::Arc;

use arrow_schema::ffi::FFI_ArrowSchema;
use arrow_schema::{DataType, FieldRef, TimeUnit};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCapsule};

use super::host::PythonHost;
use super::plan::{Reduced, reduced, typed};
use super::{pack, unpack};
use crate::Error;
use crate::error::message;
use crate::formats::arrow::{self, Wishes};
use crate::formats::csv::Conversion;
use crate::formats::hive;
use crate::groups::Fold;

/// A column's name and type.
#[pyclass(frozen, eq, module = "rmr._core")]
#[derive(PartialEq)]
pub struct Field(pub FieldRef);

#[pyclass(frozen, module = "rmr._core")]
pub struct RowType(pub Arc<arrow::RowType>);

#[pyclass(module = "rmr._core")]
pub struct Observation(pub arrow::Observation);

pub fn wishes(kept: &[Py<Field>], set: &[Py<Field>]) -> Wishes {
    let [kept, set] =
        [kept, set].map(|fields| fields.iter().map(|field| Arc::clone(&field.get().0)).collect());
    Wishes { kept, set }
}

#[pyfunction]
pub fn unpack_field(bytes: &[u8]) -> PyResult<Field> {
    Ok(Field(unpack(bytes)?))
}

#[pyfunction]
pub fn unpack_row_type(bytes: &[u8]) -> PyResult<RowType> {
    Ok(RowType(unpack(bytes)?))
}

impl Field {
    pub fn kept(field: &FieldRef) -> Self {
        Self(arrow::as_kept(field))
    }
}

#[pymethods]
impl Field {
    /// The column that a conversion of CSV gives. A decimal has none unless its `places` are known.
    #[staticmethod]
    #[pyo3(signature = (name, conversion, places=None))]
    fn converted(name: &str, conversion: &Bound<PyAny>, places: Option<i8>) -> PyResult<Option<Self>> {
        let kind = match typed(conversion)? {
            Conversion::Str => DataType::Utf8,
            Conversion::Int => DataType::Int64,
            Conversion::Float => DataType::Float64,
            Conversion::Bool => DataType::Boolean,
            Conversion::Date => DataType::Date32,
            Conversion::Datetime => DataType::Timestamp(TimeUnit::Microsecond, None),
            Conversion::Decimal if let Some(places) = places => DataType::Decimal128(18, places),
            Conversion::Decimal => return Ok(None),
        };
        Ok(Some(Self(Arc::new(arrow_schema::Field::new(name, kind, true)))))
    }

    /// The fields of an object with `__arrow_c_schema__`.
    #[staticmethod]
    #[allow(unsafe_code)]
    fn of_schema(schema: &Bound<PyAny>) -> PyResult<Vec<Self>> {
        let capsule = schema.call_method0("__arrow_c_schema__")?;
        let pointer = capsule.cast::<PyCapsule>()?.pointer_checked(Some(c"arrow_schema"))?;
        // SAFETY: a capsule of this name holds a schema, and it outlives the reference.
        let schema = arrow_schema::Schema::try_from(unsafe { pointer.cast::<FFI_ArrowSchema>().as_ref() });
        let schema = schema.map_err(|error| {
            PyTypeError::new_err(format!("schema must describe a table's columns ({error})"))
        })?;
        let without_runs = &mut |kind| match kind {
            DataType::RunEndEncoded(_, values) => values.data_type().clone(),
            other => other,
        };
        Ok(schema.fields().iter().map(|field| Self(arrow::replace_types(field, without_runs))).collect())
    }

    /// As Arrow's own encoding of a schema, in Base64.
    #[staticmethod]
    fn encode(fields: Vec<Py<Field>>) -> String {
        parquet::arrow::encode_arrow_schema(&arrow_schema::Schema::new(wishes(&fields, &[]).kept))
    }

    #[staticmethod]
    fn decode(text: &str) -> PyResult<Vec<Self>> {
        let fields = hive::recorded_columns(text).ok_or_else(|| PyTypeError::new_err("no schema"))?;
        Ok(fields.iter().cloned().map(Self).collect())
    }

    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// The same type under this name, which also takes `None` if it `has_gaps`.
    fn placed(&self, name: &str, has_gaps: bool) -> Self {
        Self(Arc::new(
            arrow_schema::Field::clone(&self.0)
                .with_name(name)
                .with_nullable(has_gaps || self.0.is_nullable()),
        ))
    }

    /// The column, under this name, that a fold of this one nearly always gives.
    fn folded(&self, name: &str, fold: &Bound<PyAny>) -> PyResult<Option<Self>> {
        let kind = match (typed(fold)?, self.0.data_type()) {
            (Fold::Min | Fold::Max | Fold::First | Fold::Last, _) => {
                return Ok(Some(self.placed(name, true)));
            }
            (Fold::Sum, kind) if kind.is_integer() => DataType::Int64,
            (
                Fold::Sum,
                &(DataType::Decimal32(_, scale)
                | DataType::Decimal64(_, scale)
                | DataType::Decimal128(_, scale)),
            ) => DataType::Decimal128(38, scale),
            (Fold::Sum | Fold::Mean | Fold::Ranked, kind) if kind.is_integer() || kind.is_floating() => {
                DataType::Float64
            }
            (Fold::Stdev, _) => DataType::Float64,
            _ => return Ok(None),
        };
        Ok(Some(Self(Arc::new(arrow_schema::Field::new(name, kind, true)))))
    }

    /// The tokens of the cell that a folder's text stands for in this column, if any.
    fn folder_cell(&self, text: &str, host: Py<PyAny>) -> Option<Vec<u8>> {
        hive::is_readable(&self.0).then(|| hive::cell(&self.0, text, &PythonHost(host))).flatten()
    }

    fn for_parquet(&self) -> Self {
        Self(arrow::for_parquet(&self.0))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        reduced(py, "unpack_field", &self.0)
    }
}

#[pymethods]
impl RowType {
    /// For records that are rows of these columns.
    #[new]
    fn new(fields: Vec<Py<Field>>) -> Self {
        Self(Arc::new(arrow::RowType::of(wishes(&fields, &[]).kept.into(), arrow::Fit::Same)))
    }

    /// The same, for Parquet that leaves these columns to its folders.
    fn in_folders(&self, names: Vec<String>) -> PyResult<Self> {
        let row_type = arrow::RowType { in_folders: names, ..arrow::RowType::clone(&self.0) };
        if let Some(field) =
            row_type.fields.iter().find(|field| !row_type.is_in_files(field) && !hive::is_readable(field))
        {
            let template = "the column '{}' is of the type {}, which could not be read back from a folder's name; convert it \
                with str(), or choose another for `partition_by=`";
            return Err(Error::Job(message!(template, field.name(), field.data_type())).into());
        }
        if row_type.fields_in_files().is_empty() {
            return Err(Error::Job(message!(
                "`partition_by=` names every column, which leaves none for Parquet's files; name fewer, or write CSV"
            ))
            .into());
        }
        Ok(Self(Arc::new(row_type)))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        reduced(py, "unpack_row_type", &self.0)
    }
}

#[pymethods]
impl Observation {
    /// Of the records of several packed observations, in order.
    #[new]
    fn new(packed: Vec<Vec<u8>>) -> PyResult<Self> {
        let mut all = arrow::Observation::default();
        packed.iter().try_for_each(|one| unpack(one).map(|one| all.absorb(one)))?;
        Ok(Self(all))
    }

    fn packed<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        pack(py, &self.0)
    }

    /// Uses the observation up. `kept` are the fields that it was made with.
    fn row_type(
        &mut self,
        kept: Vec<Py<Field>>,
        set: Vec<Py<Field>>,
        expected: Vec<String>,
        is_typed: bool,
    ) -> PyResult<RowType> {
        Ok(RowType(Arc::new(std::mem::take(&mut self.0).row_type(
            &wishes(&kept, &set),
            expected,
            is_typed,
        )?)))
    }
}
