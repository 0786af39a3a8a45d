//! Reads a finished job's records back.

use std::sync::{Arc, Mutex};

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, Schema, SchemaRef};
use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};

use super::codec::Codec;
use super::columns::RowType;
use super::engine::Engine;
use super::host::attach;
use super::interpreter::CPython;
use super::plan::typed;
use super::unpack;
use crate::Error;
use crate::error::quietly;
use crate::formats::arrow::published;
use crate::formats::{Label, arrow};
use crate::input::parquet::Cursor;
use crate::input::{Reading, Split, Wants};
use crate::pipeline::top::top;
use crate::pipeline::{State, scan};
use crate::typed::Token;
use crate::typed::column::Collected;

/// An array and its unit of time, or `None` if no array type holds the values.
type Array<'py> = (Option<Bound<'py, PyAny>>, Option<u8>);

/// The sources of the engine's plan are the result's files. Any thread may read any of its splits.
#[pyclass(frozen, module = "rmr._core")]
pub struct Scan {
    #[pyo3(get)]
    engine: Py<Engine>,
    codec: Py<Codec>,
    cursor: Mutex<Cursor>,
}

impl Scan {
    fn for_each_record(
        &self,
        split: &[u8],
        visit: impl FnMut(&[u8]) -> crate::Result<()>,
    ) -> crate::Result<()> {
        let mut reading = Reading::new(&self.engine.get().state.context, Wants::Records, false);
        reading.cursor = std::mem::take(&mut self.cursor.lock().unwrap());
        scan::for_each_record(&mut reading, unpack::<Split>(split)?.pieces, visit)?;
        *self.cursor.lock().unwrap() = reading.cursor;
        Ok(())
    }
}

/// A result's batches, made a few at a time as their reader asks.
struct Batches {
    state: Arc<State>,
    row_type: Arc<arrow::RowType>,
    ready: std::vec::IntoIter<Vec<ArrayRef>>,
    /// Keeps the result's files.
    _owner: Py<PyAny>,
}

impl Iterator for Batches {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ready.len() == 0 {
            let Self { state, row_type, .. } = self;
            let build = || {
                quietly(|| scan::batches(&state.context, state.splits(), row_type))
                    .map_err(Error::Internal)
                    .flatten()
            };
            // The reader may hold the GIL, which the engine's threads need for pickled values.
            let built = attach(|py| py.detach(build));
            match built {
                Ok(batches) => self.ready = batches.into_iter(),
                Err(error) => {
                    let error = if let Error::Misfit(cause) = error { Error::Job(cause) } else { error };
                    return Some(Err(ArrowError::ExternalError(
                        PyErr::from(error).to_string().replace('\0', " ").into(),
                    )));
                }
            }
        }
        Some(RecordBatch::try_new(self.schema(), self.ready.next()?))
    }
}

impl RecordBatchReader for Batches {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(published(&self.row_type.fields)))
    }
}

#[pymethods]
impl Scan {
    #[new]
    fn new(engine: Py<Engine>, codec: Py<Codec>) -> Self {
        Self { engine, codec, cursor: Mutex::default() }
    }

    fn records<'py>(&self, py: Python<'py>, split: &[u8]) -> PyResult<Bound<'py, PyList>> {
        let records = PyList::empty(py);
        self.for_each_record(split, |mut record| {
            Ok(records.append(self.codec.get().read(py, &mut record)?)?)
        })?;
        Ok(records)
    }

    /// Appends a split's `records`, in whatever format. `host` has the functions that convert them.
    fn look(&self, py: Python, split: &[u8], host: &Bound<PyAny>, records: Py<PyList>) -> PyResult<()> {
        let (engine, split) = (self.engine.get(), unpack::<Split>(split)?);
        let (python, cursor) = (
            CPython::new(host, &engine.state.context.settings)?,
            std::mem::take(&mut *self.cursor.lock().unwrap()),
        );
        *self.cursor.lock().unwrap() = engine.run(py, move |state| {
            let mut reading = Reading::new(&state.context, Wants::Records, true);
            reading.cursor = cursor;
            split.pieces.into_iter().try_for_each(|piece| python.look(piece, &mut reading, &records))?;
            Ok(reading.cursor)
        })?;
        Ok(())
    }

    fn digest(&self, py: Python) -> PyResult<u64> {
        self.engine.get().run(py, |state| Ok(scan::digest(&state.context, state.splits())?.sum))
    }

    /// Whether the engine can read all of every record without Python.
    fn is_plain(&self, split: &[u8]) -> PyResult<bool> {
        let mut is_plain = true;
        self.for_each_record(split, |mut record| {
            while !record.is_empty() {
                is_plain &= !matches!(Token::read(&mut record), Token::Opaque(_));
            }
            Ok(())
        })?;
        Ok(is_plain)
    }

    /// The records as a capsule of Arrow's C stream interface. The splits must be planned for one worker.
    fn stream<'py>(
        &self,
        py: Python<'py>,
        row_type: &RowType,
        owner: Py<PyAny>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let (state, row_type) = (Arc::clone(&self.engine.get().state), Arc::clone(&row_type.0));
        let batches = Batches { state, row_type, ready: Vec::new().into_iter(), _owner: owner };
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), c"arrow_array_stream")
    }

    fn names(&self, py: Python) -> PyResult<Option<Vec<String>>> {
        self.engine.get().run(py, |state| scan::names(&state.context, state.splits()))
    }

    fn top<'py>(
        &self,
        py: Python<'py>,
        count: usize,
        label: &Bound<PyAny>,
    ) -> PyResult<Option<Vec<Bound<'py, PyAny>>>> {
        let label = typed::<Option<Label>>(label)?.as_ref().map(Label::tokens);
        let best = self
            .engine
            .get()
            .run(py, move |state| top(&state.context, state.splits(), count, label.as_deref()))?;
        best.map(|best| best.iter().map(|record| self.codec.get().read(py, &mut &record[..])).collect())
            .transpose()
    }

    /// The keys and the values of a result.
    fn columns<'py>(&self, py: Python<'py>) -> PyResult<Vec<Array<'py>>> {
        let columns = self.engine.get().run(py, |state| scan::columns(&state.context, state.splits()))?;
        let convert = |column| match column {
            Collected::Int(numbers) => (Some(numbers.into_pyarray(py).into_any()), None),
            Collected::Float(numbers) => (Some(numbers.into_pyarray(py).into_any()), None),
            Collected::Bool(flags) => (Some(flags.into_pyarray(py).into_any()), None),
            Collected::Instant(ticks, unit) => (Some(ticks.into_pyarray(py).into_any()), Some(unit)),
            Collected::Nothing | Collected::Mixed => (None, None),
        };
        Ok(columns.into_iter().map(convert).collect())
    }
}
