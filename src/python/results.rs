//! Reads a finished job's records back.

use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};

use super::codec::{Codec, string};
use super::engine::Engine;
use crate::input::{Feed, Reading, Wants};
use crate::jobs::scan;
use crate::typed::arrow::{ArrowTable, Form};
use crate::typed::column::Collected;

/// An array and its unit of time, or `None` if no array type holds the values.
type Array<'py> = (Option<Bound<'py, PyAny>>, Option<u8>);

/// The sources of the engine's plan are the result's files.
#[pyclass(frozen, module = "rmr._core")]
pub struct Scan {
    engine: Py<Engine>,
    codec: Py<Codec>,
}

impl Scan {
    /// Gives `visit` each record of the next split, and says whether there was one.
    fn next(&self, visit: impl FnMut(&[u8]) -> crate::Result<()>) -> crate::Result<bool> {
        let state = self.engine.get().state();
        let Some(split) = state.plan().next(&state.context, 0)? else { return Ok(false) };
        scan::for_each_record(&mut Reading::new(&state.context, Wants::Records, false), split, visit)
            .map(|()| true)
    }
}

#[pymethods]
impl Scan {
    #[new]
    fn new(engine: Py<Engine>, codec: Py<Codec>) -> Self {
        Self { engine, codec }
    }

    fn next_records<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyList>>> {
        let records = PyList::empty(py);
        Ok(self
            .next(|mut record| Ok(records.append(self.codec.get().read(py, &mut record)?)?))?
            .then_some(records))
    }

    /// The next records as their count, their field names and Arrow's buffers; as a list if they are not flat.
    fn next_table<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (mut table, mut records) = (Some(ArrowTable::default()), Vec::new());
        let add = |record: &[u8]| {
            table.take_if(|table| table.push(record).is_none());
            records.extend_from_slice(record);
            Ok(())
        };
        if !py.detach(|| self.next(add))? {
            return Ok(None);
        }
        let Some(ArrowTable { form: Some(form), rows, columns }) = table else {
            let (list, mut rest) = (PyList::empty(py), &records[..]);
            while !rest.is_empty() {
                list.append(self.codec.get().read(py, &mut rest)?)?;
            }
            return Ok(Some(list.into_any()));
        };
        let names = if let Form::Fields(names) = form {
            Some(names.iter().map(|name| string(py, name)).collect::<PyResult<Vec<_>>>()?)
        } else {
            None
        };
        let columns = columns.into_iter().map(|mut column| {
            column.finish(rows);
            (
                column.kind,
                [column.validity, column.offsets, column.data].map(|bytes| PyBytes::new(py, &bytes)),
            )
        });
        Ok(Some((rows, names, columns.collect::<Vec<_>>()).into_pyobject(py)?.into_any()))
    }

    fn top<'py>(&self, py: Python<'py>, count: usize) -> PyResult<Option<Vec<Bound<'py, PyAny>>>> {
        let best = self.engine.get().run(py, move |state| scan::top(&state.context, state.plan(), count))?;
        best.map(|best| best.iter().map(|record| self.codec.get().read(py, &mut &record[..])).collect())
            .transpose()
    }

    /// The keys and the values of a result.
    fn columns<'py>(&self, py: Python<'py>) -> PyResult<Vec<Array<'py>>> {
        let columns = self.engine.get().run(py, |state| scan::columns(&state.context, state.plan()))?;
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
