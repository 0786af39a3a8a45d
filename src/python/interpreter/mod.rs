//! CPython as the engine's `Interpreter`: the calls to the user's functions, and nothing else.

mod batches;
mod items;
mod looking;
mod mapping;
mod records;
mod reducing;

use std::ops::Range;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;

use self::items::Object;
use super::arrays::PairArrays;
use super::codec::Codec;
use super::context;
use super::errors::shown;
use super::host::attach;
use crate::Result;
use crate::groups::Store;
use crate::input::{Content, Source};
use crate::jobs::records::{Batch, Failure, Interpreter, Item, Outlet, Pairs};
use crate::pipeline::MapTask;
use crate::plan::{Function, Step};
use crate::runtime::{Counters, Settings};
use crate::typed::column::Column;

pub struct CPython {
    host: Py<PyAny>,
    worker: Py<PyAny>,
    codec: Arc<Py<Codec>>,
    /// The labels of the job's picks.
    labels: PyOnceLock<Py<PyTuple>>,
    callables: Vec<Py<PyAny>>,
    record_limit: usize,
    template: records::Template,
}

impl CPython {
    pub fn new(host: &Bound<PyAny>, settings: &Settings) -> PyResult<Self> {
        Ok(Self {
            host: host.clone().unbind(),
            worker: host.getattr("worker")?.unbind(),
            labels: PyOnceLock::new(),
            codec: Arc::new(host.getattr("codec")?.extract()?),
            callables: host.getattr("callables")?.extract()?,
            record_limit: settings.record_limit(),
            template: records::Template::default(),
        })
    }

    #[inline(always)]
    fn callable<'py>(&self, py: Python<'py>, number: u32) -> &Bound<'py, PyAny> {
        self.callables[number as usize].bind(py)
    }
}

impl Interpreter for CPython {
    fn hold(&self, source: Option<&Arc<Source>>, work: &mut dyn FnMut() -> Result<()>) -> Result<Counters> {
        attach(|py| {
            let (result, counters) = context::within(self.worker.bind(py), source, work);
            result.map(|()| counters)
        })
    }

    fn release(&self, work: &mut (dyn FnMut() -> Result<()> + Send)) -> Result<()> {
        if context::is_within() { attach(|py| context::outside(|| py.detach(work))) } else { work() }
    }

    fn map(
        &self,
        step: &Step,
        record: Content,
        offset: u64,
        outlet: &mut Outlet,
        task: &mut MapTask,
    ) -> Result<(), Failure> {
        let outcome = context::at_record(
            offset,
            #[inline(always)]
            |py| self.map_record(py, step, record, outlet, task),
        );
        outcome.unwrap_or(Err(crate::Error::Cancelled.into()))
    }

    fn convert(&self, record: Content, out: &mut Vec<u8>) -> Result<(), Failure> {
        attach(|py| Ok(self.record(py, record).and_then(|record| Object(&record, &self.codec).write(out))))?
    }

    fn map_batch(
        &self,
        mapper: Function,
        batch: Batch,
        outlet: &mut Outlet,
        task: &mut MapTask,
    ) -> Result<(), Failure> {
        attach(|py| Ok(self.call_on_batch(py, mapper, batch, outlet, task)))?
    }

    fn show(&self, record: Content) -> String {
        Python::try_attach(|py| self.record(py, record).ok().map(|record| shown(&record)))
            .flatten()
            .unwrap_or_default()
    }

    fn fetch(
        &self,
        source: &Source,
        rows: Range<u64>,
        visit: &mut (dyn FnMut([Column; 2], usize) -> Result<()> + Send),
    ) -> Result<()> {
        attach(|py| {
            for slice in self
                .host
                .bind(py)
                .call_method1("arrays", (source.reader.input, rows.start, rows.end))?
                .try_iter()?
            {
                let arrays = PairArrays::new(&slice?)?;
                let (sides, rows) = (arrays.sides()?, arrays.rows);
                py.detach(|| visit(sides, rows))?;
            }
            Ok(())
        })
    }

    fn reduce(&self, reducer: Function, key: &[u8], values: Store, out: &mut dyn Pairs) -> Result<()> {
        attach(|py| self.group(py, key)?.reduce(reducer, values, out))
    }

    fn aggregate(&self, function: Function, key: &[u8], values: Store, out: &mut Vec<u8>) -> Result<()> {
        attach(|py| self.group(py, key)?.aggregate(function, values, out))
    }

    fn fold(&self, fold: Function, key: &[u8], values: Store, count: u64, out: &mut Vec<u8>) -> Result<()> {
        attach(|py| self.group(py, key)?.fold(fold, values, count, out))
    }

    fn combine(&self, combiner: Function, key: &[u8], values: Store, out: &mut Vec<u8>) -> Result<()> {
        attach(|py| self.group(py, key)?.combine(combiner, values, out))
    }

    fn partition(&self, partitioner: Function, key: &[u8], parts: u32) -> Result<u16> {
        attach(|py| self.group(py, key)?.partition(partitioner, parts))
    }

    fn sort_key(
        &self,
        function: Option<Function>,
        key: &[u8],
        value: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        attach(|py| self.sort_value(py, function, key, value, out))
    }
}
