//! Calls a mapper on several records, and passes what it returns to the outlet.

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchIterator};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};

use super::CPython;
use super::items::blamed;
use super::mapping::raised;
use crate::error::{Blame, Role};
use crate::jobs::records::{Batch, Failure, Outlet};
use crate::pipeline::MapTask;
use crate::plan::Function;
use crate::python::frames::Frame;
use crate::typed::{Token, Value, token};

/// One batch, for PyArrow to take.
#[pyclass(frozen, module = "rmr._core")]
struct Stream(RecordBatch);

#[pymethods]
impl Stream {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        let batches = RecordBatchIterator::new([Ok(self.0.clone())], self.0.schema());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), c"arrow_array_stream")
    }
}

impl CPython {
    pub(super) fn call_on_batch(
        &self,
        py: Python,
        mapper: Function,
        batch: Batch,
        outlet: &mut Outlet,
        task: &mut MapTask,
    ) -> Result<(), Failure> {
        let frames = py.import(intern!(py, "rmr._host.frames"))?;
        let records = match batch {
            Batch::Arrow(table) => frames.call_method1(intern!(py, "record_batch"), (Stream(table),))?,
            Batch::List(mut tokens) => {
                let records = PyList::empty(py);
                while !tokens.is_empty() {
                    records.append(
                        self.codec
                            .get()
                            .read(py, &mut tokens)
                            .map_err(|error| blamed(py, Blame::Input, error))?,
                    )?;
                }
                records.into_any()
            }
        };
        py.check_signals()?;
        let returned = self
            .callable(py, mapper.callable)
            .call1((records,))
            .map_err(|error| raised(py, mapper.role, error))?;
        let items = frames
            .call_method1(intern!(py, "batch_items"), (returned,))
            .map_err(|error| blamed(py, Blame::Emitted, error))?;
        match items.cast::<Frame>() {
            Ok(frame) => self.emit_frame(py, frame.get(), outlet, task),
            Err(_) => self.emit_all(&items, outlet, task),
        }
    }

    fn emit_frame(
        &self,
        py: Python,
        frame: &Frame,
        outlet: &mut Outlet,
        task: &mut MapTask,
    ) -> Result<(), Failure> {
        let (mut row, mut pair) = (Vec::new(), Vec::new());
        while let Some((cells, rows)) = crate::python::context::outside(|| py.detach(|| frame.slice()))? {
            for number in 0..rows {
                row.clear();
                cells.write(number, &mut row);
                let item = if outlet.takes_pairs() && write_as_pair(&row, &mut pair) { &pair } else { &row };
                match outlet.value(Value::encoded(item), task.context) {
                    Err(Failure::Declined) => self.emit(
                        &self.codec.get().read(py, &mut &item[..])?,
                        Some(Role::Mapper),
                        outlet,
                        task,
                    )?,
                    taken => taken.and_then(|()| outlet.make_room(task))?,
                }
            }
        }
        Ok(())
    }
}

/// A row of two columns stands for a key and a value.
fn write_as_pair(mut row: &[u8], out: &mut Vec<u8>) -> bool {
    if Token::read(&mut row) != Token::Dict(2) {
        return false;
    }
    out.clear();
    Token::Tuple(2).write(out);
    for _ in 0..2 {
        token::take(&mut row);
        out.extend_from_slice(token::take(&mut row));
    }
    true
}
