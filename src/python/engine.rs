//! `pipeline::State` as a class. Each step runs without the GIL.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use super::columns::{Field, Observation, RowType, wishes};
use super::errors::describe;
use super::host::{PythonHost, attach};
use super::interpreter::CPython;
use super::journal::journal;
use super::plan::{Format, Plan, typed};
use super::program::Program;
use super::sources::{Footers, Sources};
use super::{location, pack, unpack};
use crate::input::{
    BadRecords, CsvColumns, Piece, Position, Split, Supply, ahead, csv_columns, divide, parquet,
};
use crate::output::{Numbering, Part, PartFiles, Style, Target, concatenate, create_segment};
use crate::pipeline::{State, Stretch, scan};
use crate::plan::Kernel;
use crate::runtime::{Context, Counters, EarlySums, Expected, Settings};
use crate::shuffle::Together;
use crate::shuffle::shared::Outline;
use crate::typed::Layout;
use crate::typed::frames::Marker;
use crate::{Error, Result, formats, jobs};

/// A split, its stored bytes, and the names of its sources.
type PackedSplit<'py> = (Bound<'py, PyBytes>, u64, Vec<OsString>);
/// Counters, what was seen, and what was redone.
type Counted = (Vec<(String, i64)>, Vec<(&'static str, String)>, Vec<((u32, u32), u64)>);
/// A part's folder and number, and its serial, records, stored bytes, output bytes and digest.
type Written = ((String, u32), u32, u64, u64, u64, u64);
/// A run's position, outline and size.
type Exported<'py> = (Position, Bound<'py, PyBytes>, u64);
/// A stretch's position, name, bytes and records.
type Stored = (Position, OsString, u64, u64);
/// A program, with the pickle of each of its classes.
type Compiled<'py> = (PyRef<'py, Program>, Vec<Option<Vec<u8>>>);

#[pyclass(frozen, module = "rmr._core")]
pub struct Engine {
    pub(super) state: Arc<State>,
    style: Option<Style>,
    is_postponed: AtomicBool,
}

pub fn counted(mut counters: Counters) -> Counted {
    let (seen, redone) = (std::mem::take(&mut counters.seen), std::mem::take(&mut counters.redone));
    (counters.into_pairs().collect(), seen.into_iter().collect(), redone.into_iter().collect())
}

pub fn described(py: Python<'_>, bad_records: BadRecords) -> PyResult<Vec<(Position, Bound<'_, PyAny>)>> {
    bad_records.kept.into_iter().map(|((position, _), bad)| Ok((position, describe(py, bad)?))).collect()
}

pub fn exported<'py>(py: Python<'py>, runs: &[(Position, Outline)]) -> Vec<Exported<'py>> {
    runs.iter().map(|(start, outline)| (*start, pack(py, outline), outline.bytes())).collect()
}

pub fn stored(stretches: &[Stretch]) -> Vec<Stored> {
    stretches.iter().map(|one| (one.position, one.location.name(), one.bytes, one.records)).collect()
}

impl Engine {
    pub fn run<T: Send + 'static>(
        &self,
        py: Python,
        step: impl FnOnce(&State) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        // A function of another job may have started this one.
        Ok(super::context::outside(|| py.detach(|| self.state.run(step)))?)
    }

    fn layout(&self) -> Layout {
        self.state.needs().map_or(Layout::Typed(self.state.context.settings.marker), |needs| needs.layout)
    }
}

/// Splits that the driver sends, one for each call, and the reads that were started for the last.
struct Sent(Py<PyAny>, Mutex<Vec<Expected>>);

impl Supply for Sent {
    fn next(&self, context: &Context, _: usize) -> Result<Option<Split>> {
        let split: Option<Split> = attach(|py| {
            self.0
                .call0(py)?
                .extract::<Option<PyBackedBytes>>(py)
                .map_err(PyErr::from)?
                .map(|bytes| unpack(&bytes))
                .transpose()
        })?;
        *self.1.lock().unwrap() =
            ahead::expect_pieces(context, split.as_ref().map_or(&[], |split| &split.pieces))?;
        Ok(split)
    }
}

#[pymethods]
impl Engine {
    /// An engine that `copies`, or has no plan, takes stored records as they are. `memory` is the whole job's,
    /// which `share` processes divide.
    #[new]
    #[pyo3(signature = (plan, host, *, threads, memory, share=1, expected_bytes=0, scratch=PathBuf::new(), marker=[0; 16], decimal_digits=0, early_sums=None, copies=false, compiled=None, hands_over=false))]
    #[allow(clippy::too_many_arguments)]
    fn new(
        plan: Option<&Plan>,
        host: &Bound<PyAny>,
        threads: usize,
        memory: usize,
        share: usize,
        expected_bytes: u64,
        scratch: PathBuf,
        marker: Marker,
        decimal_digits: u32,
        early_sums: Option<&Bound<PyAny>>,
        copies: bool,
        compiled: Option<Compiled>,
        hands_over: bool,
    ) -> PyResult<Self> {
        let plan = plan.map(|plan| &plan.0);
        let settings = Settings {
            threads,
            memory: (memory / share).max(16 << 10),
            // A reducer may have made a record of any size, and it must still be copied.
            job_memory: if copies { usize::MAX } else { memory },
            expected_bytes,
            // The copy of a shuffle's records keeps them in their parts.
            partitions: plan
                .filter(|plan| !copies || matches!(plan.kernel, Kernel::Map))
                .map_or(1, |plan| plan.output.partitions.max(1)),
            max_bad_records: plan.map_or(0, |plan| plan.max_bad_records),
            scratch,
            marker,
            decimal_digits,
            early_sums: early_sums.map_or(Ok(EarlySums::AllButDecimals), typed)?,
            hands_over,
        };
        let program = compiled.map(|(program, pickles)| Arc::new(program.0.naming(&pickles)));
        let work = match plan.filter(|_| !copies) {
            Some(plan) => Some(jobs::build(plan, Box::new(CPython::new(host, &settings)?), program)?),
            None => None,
        };
        let state = State::new(work, settings, Arc::new(PythonHost(host.clone().unbind())))?;
        Ok(Self {
            state: Arc::new(state),
            style: plan.map(|plan| plan.style()),
            is_postponed: AtomicBool::new(false),
        })
    }

    /// That of the records which this engine stores.
    #[getter]
    fn format(&self) -> Format {
        Format(formats::Format::Stored(self.layout()))
    }

    #[getter]
    fn together<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        pack(py, &self.state.needs().map_or(Together::Nothing, |needs| needs.together))
    }

    #[getter]
    fn is_numbered(&self) -> bool {
        self.state.is_numbered()
    }

    #[getter]
    fn progress(&self) -> (u64, u64) {
        (self.state.context.done.load(Relaxed), self.state.context.total.load(Relaxed))
    }

    /// For the engine's own threads: what `call` gives on the thread that is waiting for the step.
    fn on_calling_thread(&self, py: Python, call: Py<PyAny>) -> PyResult<Py<PyAny>> {
        let context = &self.state.context;
        Ok(py.detach(|| context.caller.run(|| context.or_cancel(|| attach(|py| Ok(call.call0(py)?)))))?)
    }

    fn cancel(&self) {
        self.state.context.cancel();
    }

    /// Stops `write`, which then keeps the runs and gives `None`. It must have begun to show progress.
    fn postpone(&self) {
        self.is_postponed.store(true, Relaxed);
        self.cancel();
    }

    /// `input` is all sources, or one list from `Sources.divide`. Returns the workers that are needed.
    #[pyo3(signature = (input, sizes, workers=None))]
    fn plan(&self, input: &Bound<PyAny>, sizes: (u64, u64), workers: Option<usize>) -> PyResult<Vec<usize>> {
        let pieces: Vec<Piece> = match input.cast::<Sources>() {
            Ok(sources) => sources.borrow().0.iter().cloned().map(Piece::Whole).collect(),
            Err(_) => unpack(input.cast::<PyBytes>()?.as_bytes())?,
        };
        self.run(input.py(), move |state| {
            state.plan(pieces, sizes.0, sizes.1, workers.unwrap_or(state.context.threads()))
        })
    }

    fn next_split<'py>(&self, py: Python<'py>, worker: usize) -> PyResult<Option<PackedSplit<'py>>> {
        let split = self.run(py, move |state| state.splits().hand_out(&state.context, worker))?;
        Ok(split.map(|split| {
            let names = split.pieces.iter().map(|piece| piece.source().location.name()).collect();
            (pack(py, &split), split.pieces.iter().map(Piece::size).sum(), names)
        }))
    }

    /// Returns the stretches that a job with no shuffle stored, less those that it gave to `keeper`.
    #[pyo3(signature = (store, next_split=None, keeper=None))]
    fn map(
        &self,
        py: Python,
        store: PathBuf,
        next_split: Option<Py<PyAny>>,
        keeper: Option<Bound<PyAny>>,
    ) -> PyResult<Vec<Stored>> {
        let journal = keeper.map(journal).transpose()?;
        self.run(py, move |state| match next_split {
            Some(next_split) => {
                state.map(&Sent(next_split, Default::default()), &location(store), journal.as_ref())
            }
            None => state.map(state.splits(), &location(store), journal.as_ref()),
        })?;
        Ok(stored(&self.state.mapped().stretches))
    }

    /// Each run is in the file that is named by `prefix` and its number.
    fn export<'py>(&self, py: Python<'py>, prefix: PathBuf, as_one: bool) -> PyResult<Vec<Exported<'py>>> {
        Ok(exported(py, &self.run(py, move |state| state.export(&location(prefix), as_one))?))
    }

    fn open(&self, py: Python, share: &[u8]) -> PyResult<()> {
        let share = unpack(share)?;
        self.run(py, |state| state.open(share))
    }

    fn count(&self, py: Python) -> PyResult<u64> {
        self.run(py, State::count)
    }

    /// `parts` has the `prefix` and the `stem` of their names, as in `PartFiles`.
    #[pyo3(signature = (store, parts, place=None, row_type=None))]
    fn write(
        &self,
        py: Python,
        store: Option<PathBuf>,
        parts: Option<(PathBuf, Option<String>)>,
        place: Option<(u64, u64)>,
        row_type: Option<&RowType>,
    ) -> PyResult<Option<Vec<Written>>> {
        let output = parts.zip(self.style.clone()).map(|((prefix, stem), style)| PartFiles {
            prefix: location(prefix),
            style: Style { row_type: row_type.map(|row_type| Arc::clone(&row_type.0)), ..style },
            stem,
        });
        let target = Target { layout: self.layout(), store: store.map(location), output };
        let place = place.map(|(before, total)| Numbering { before, total });
        self.state.context.begin_phase(1);
        let parts = self.run(py, move |state| Ok(state.write(&target, place)))?;
        if matches!(parts, Err(Error::Cancelled)) && self.is_postponed.load(Relaxed) {
            self.state.context.take_back_cancel();
            self.counters();
            return Ok(None);
        }
        let written = |part: Part| {
            (
                (part.folder.to_string(), part.number),
                part.serial,
                part.records,
                part.stored_bytes,
                part.output_bytes,
                part.digest.sum,
            )
        };
        Ok(Some(parts?.into_iter().map(written).collect()))
    }

    /// Writes a segment of these bytes.
    fn write_segment(&self, py: Python, name: PathBuf, bytes: Vec<u8>) -> PyResult<()> {
        self.run(py, move |state| {
            let mut segment = create_segment(&state.context, &location(name))?;
            segment.write(&bytes).and_then(|()| segment.finish())
        })
    }

    /// Writes each file from its segments, which are given with their sizes, and returns the files' own.
    #[pyo3(signature = (files, is_durable=true))]
    fn concatenate(
        &self,
        py: Python,
        files: Vec<(Vec<(PathBuf, u64)>, PathBuf)>,
        is_durable: bool,
    ) -> PyResult<Vec<u64>> {
        let format = self.style.as_ref().expect("an engine that writes has a plan").format;
        self.run(py, move |state| {
            let write = |(segments, into): (Vec<_>, _)| {
                let segments: Vec<_> =
                    segments.into_iter().map(|(name, size)| (location(name), size)).collect();
                concatenate(&state.context, format, &segments, &location(into), is_durable)
            };
            state.context.map(files, write)
        })
    }

    /// Reads the stored records that were planned, and tries the `kept` types on them.
    fn observe(&self, py: Python, kept: Vec<Py<Field>>) -> PyResult<Observation> {
        let wishes = wishes(&kept, &[]);
        self.run(py, move |state| scan::observe(&state.context, state.splits(), &wishes)).map(Observation)
    }

    fn divide<'py>(
        &self,
        py: Python<'py>,
        sources: &Sources,
        count: u64,
    ) -> PyResult<Vec<Bound<'py, PyBytes>>> {
        let sources = sources.0.clone();
        let lists = self.run(py, move |state| divide(&state.context, &sources, count))?;
        Ok(lists.iter().map(|pieces| pack(py, pieces)).collect())
    }

    /// Reads the footers of Parquet files, for all of their columns or those that are `wanted`.
    fn footers(&self, py: Python, sources: &Sources, wanted: Option<Vec<String>>) -> PyResult<Footers> {
        let sources = sources.0.clone();
        self.run(py, move |state| {
            Ok(Footers(parquet::survey(&state.context, &sources, wanted.as_deref())?, sources))
        })
    }

    /// Reads the headers of the first `count` of some CSV files.
    fn csv_columns(&self, py: Python, sources: &Sources, count: usize) -> PyResult<Vec<Option<CsvColumns>>> {
        let sources = sources.0.iter().take(count).cloned().collect();
        self.run(py, |state| state.context.map(sources, |source| csv_columns(&state.context, &source)))
    }

    /// Takes all that has been counted since the last call.
    fn counters(&self) -> Counted {
        counted(std::mem::take(&mut *self.state.context.counters.lock().unwrap()))
    }

    /// Takes the records that were skipped.
    fn bad_records<'py>(&self, py: Python<'py>) -> PyResult<Vec<(Position, Bound<'py, PyAny>)>> {
        let bad_records = std::mem::take(&mut self.state.mapped().bad_records);
        described(py, bad_records)
    }
}
