//! Calls a mapper or a key function on one record, and passes what it returns to the outlet.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyIterator, PyList, PyTuple};

use super::CPython;
use super::items::{Object, Stop, blamed, next_item, pair};
use crate::error::{Blame, Role};
use crate::input::Content;
use crate::jobs::records::{Failure, Outlet, Picks};
use crate::pipeline::MapTask;
use crate::plan::{Function, Step};
use crate::python::arrays::PairArrays;
use crate::python::codec::conversions;
use crate::python::context;
use crate::python::errors::is_kind;
use crate::python::scalars::{self, scalar, short_string, small_integer};
use crate::typed::{Token, View};

/// An iterator written in C never looks at signals itself, so that is done after this many of its items.
const UNCHECKED_ITEMS: usize = 1024;

#[cold]
pub(super) fn raised(py: Python, role: Role, error: PyErr) -> Failure {
    blamed(py, if is_kind(py, &error, "UnfitRecord") { Blame::Unfit } else { Blame::Raised(role) }, error)
}

impl CPython {
    #[inline(always)]
    pub(super) fn map_record(
        &self,
        py: Python,
        step: &Step,
        record: Content,
        outlet: &mut Outlet,
        task: &mut MapTask,
    ) -> Result<(), Failure> {
        // A line skips `record`, whose large result would pass through memory.
        let record = match record {
            Content::Value(value) if let View::Scalar(Token::Str(line)) = value.view() => {
                scalars::string(py, line)?
            }
            _ => self.record(py, record)?,
        };
        if task.counters.map_input_records.is_multiple_of(16) {
            py.check_signals()?;
        }
        let call = |function: &Function| {
            self.callable(py, function.callable)
                .call1((&record,))
                .map_err(|error| raised(py, function.role, error))
        };
        let key = match step {
            Step::Map(mapper) => return self.emit_all(&call(mapper)?, outlet, task),
            Step::Batch(_) => unreachable!("a batch is mapped whole"),
            Step::Whole => return self.emit(&record, None, outlet, task),
            Step::Key(function) => vec![call(function)?],
            Step::Columns(labels) => {
                let column = |label| {
                    conversions(py)?
                        .call_method1(intern!(py, "column"), (&record, scalars::object(py, label)?))
                };
                labels
                    .iter()
                    .map(|label| column(label.token()).map_err(|error| raised(py, Role::Key, error)))
                    .collect::<Result<_, _>>()?
            }
        };
        let record = if outlet.takes_rows() && !record.is_exact_instance_of::<PyDict>() {
            conversions(py)?.call_method1(intern!(py, "row"), (record,))?
        } else {
            record
        };
        let key: Vec<_> = key.iter().map(|part| Object(part, &self.codec)).collect();
        outlet.keyed(&key, &Object(&record, &self.codec), task.context)
    }

    #[inline(always)]
    pub(super) fn emit_all(
        &self,
        items: &Bound<PyAny>,
        outlet: &mut Outlet,
        task: &mut MapTask,
    ) -> Result<(), Failure> {
        if let Ok(list) = items.cast_exact::<PyList>() {
            list.iter().try_for_each(|item| self.emit_mapped(&item, outlet, task))
        } else if items.is_none() {
            Ok(())
        } else {
            self.emit_other(items, outlet, task)
        }
    }

    fn emit_other(
        &self,
        items: &Bound<PyAny>,
        outlet: &mut Outlet,
        task: &mut MapTask,
    ) -> Result<(), Failure> {
        let py = items.py();
        if items.is_instance_of::<PyTuple>() || scalar(items).is_some() || items.is_instance_of::<PyDict>() {
            return self.emit_mapped(items, outlet, task);
        }
        let in_mapper = |error| raised(py, Role::Mapper, error);
        let items = match items.cast::<PyIterator>() {
            Ok(items) => items.clone(),
            Err(_) => {
                let many =
                    conversions(py)?.call_method1(intern!(py, "items_of"), (items,)).map_err(in_mapper)?;
                if self.emit_arrays(&many, outlet, task)? {
                    return Ok(());
                }
                many.try_iter().map_err(in_mapper)?
            }
        };
        for count in 1_usize.. {
            match next_item(&items, Role::Mapper) {
                Ok(Some(item)) => self.emit_mapped(&item, outlet, task)?,
                Ok(None) => break,
                Err(Stop::Raised(error)) => return Err(in_mapper(error)),
                Err(Stop::Returned(error)) => return Err(blamed(py, Blame::Emitted, error)),
            }
            if count.is_multiple_of(UNCHECKED_ITEMS) {
                py.check_signals()?;
            }
        }
        Ok(())
    }

    /// Takes `rmr.arrays` without the GIL, and says whether it could.
    fn emit_arrays(
        &self,
        items: &Bound<PyAny>,
        outlet: &mut Outlet,
        task: &mut MapTask,
    ) -> Result<bool, Failure> {
        let py = items.py();
        if !outlet.takes_arrays() || items.is_instance_of::<PyIterator>() {
            return Ok(false);
        }
        let slices = items.call_method0(intern!(py, "_native_slices"))?;
        if slices.is_none() {
            return Ok(false);
        }
        for slice in slices.try_iter()? {
            let arrays = PairArrays::new(&slice?)?;
            let (sides, rows) = (arrays.sides()?, arrays.rows);
            context::outside(|| py.detach(|| outlet.arrays(sides, rows, task)))?;
        }
        Ok(true)
    }

    #[inline(always)]
    fn emit_mapped(
        &self,
        item: &Bound<PyAny>,
        outlet: &mut Outlet,
        task: &mut MapTask,
    ) -> Result<(), Failure> {
        if let Ok([key, value]) = item.cast_exact::<PyTuple>().map(|tuple| tuple.as_slice())
            && outlet.word(|| short_string(key), || small_integer(value.cast_exact().ok()?)).is_some()
        {
            return Ok(());
        }
        self.emit(item, Some(Role::Mapper), outlet, task)
    }

    #[inline(never)]
    pub(super) fn emit(
        &self,
        item: &Bound<PyAny>,
        role: Option<Role>,
        outlet: &mut Outlet,
        task: &mut MapTask,
    ) -> Result<(), Failure> {
        let unpacked;
        match item.cast::<PyTuple>().map(|tuple| tuple.as_slice()) {
            _ if let Some(picks) = outlet.picks() => self.emit_row(item, picks, outlet)?,
            _ if !outlet.takes_pairs() => outlet.item(&Object(item, &self.codec), task.context)?,
            halves => {
                let [key, value] = match halves {
                    Ok([key, value]) => [key, value],
                    _ => {
                        unpacked =
                            pair(item, role).map_err(|error| blamed(item.py(), Blame::Emitted, error))?;
                        unpacked.each_ref()
                    }
                };
                outlet.keyed(&[Object(key, &self.codec)], &Object(value, &self.codec), task.context)?
            }
        }
        outlet.make_room(task)
    }

    fn emit_row(&self, item: &Bound<PyAny>, picks: &Picks, outlet: &mut Outlet) -> Result<(), Failure> {
        let py = item.py();
        let labels = self.labels.get_or_try_init(py, || {
            let labels = picks.labels.iter().map(|label| scalars::object(py, label.token()));
            PyTuple::new(py, labels.collect::<PyResult<Vec<_>>>()?).map(Bound::unbind)
        })?;
        let of = |row: &Bound<'_, PyDict>| {
            labels.bind(py).iter().map(|label| Ok(row.get_item(label)?.map(Bound::unbind))).collect()
        };
        let found: PyResult<Vec<_>> = item.cast_exact().map_or(Ok(vec![None]), of);
        let found = match found {
            Ok(found)
                if item.is_exact_instance_of::<PyDict>()
                    && found[..picks.required].iter().all(Option::is_some) =>
            {
                found
            }
            _ => {
                let row = conversions(py)?.call_method1(intern!(py, "cells"), (item, labels, picks.required));
                of(row.map_err(|error| blamed(py, Blame::Unfit, error))?.cast().map_err(PyErr::from)?)?
            }
        };
        outlet.has.iter_mut().zip(&found).for_each(|(has, cell)| *has |= cell.is_some());
        let none = py.None();
        let cells: Vec<_> =
            found.iter().map(|cell| Object(cell.as_ref().unwrap_or(&none).bind(py), &self.codec)).collect();
        outlet.row(&cells, &Object(item, &self.codec))
    }
}
