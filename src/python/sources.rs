//! A job's list of sources, built by `rmr._inputs.listing`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::columns::Field;
use super::host::PythonHost;
use super::plan::Input;
use super::{location, pack};
use crate::Location;
use crate::input::hadoop_splits::{self, Size};
use crate::input::{Rows, Source, Spot, Version, limited, listing, parquet};
use crate::typed::Token;

#[pyclass(module = "rmr._core")]
#[derive(Default)]
pub struct Sources(pub Vec<Arc<Source>>);

#[pymethods]
impl Sources {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn add_local(
        &mut self,
        py: Python,
        input: &Input,
        paths: Vec<PathBuf>,
        threads: usize,
    ) -> PyResult<Vec<OsString>> {
        let (sources, linked) = py.detach(|| listing::list(paths, &input.0.reader, threads))?;
        self.0.extend(sources.into_iter().map(Arc::new));
        Ok(linked.into_iter().map(Into::into).collect())
    }

    /// Adds one local file, and returns its size if it is there.
    fn add_listed(&mut self, input: &Input, path: PathBuf) -> Option<u64> {
        let metadata = path.metadata().ok()?;
        self.0.push(Arc::new(Source::local(path, &metadata, &input.0.reader)));
        Some(metadata.len())
    }

    #[pyo3(signature = (input, name, size, rows=None))]
    fn add(&mut self, input: &Input, name: Option<PathBuf>, size: Option<u64>, rows: Option<u64>) {
        let source = Source::new(name.map_or(Location::Memory, location), size, &input.0.reader);
        self.0.push(Arc::new(Source {
            rows: rows.map(|count| Rows { count, weight: size.unwrap_or(0), ..Rows::default() }),
            ..source
        }));
    }

    /// Adds a file in a store. Its `path` there tells whether it is an archive.
    #[pyo3(signature = (input, url, path, size, version, in_order=false, has_exact_size=true))]
    #[allow(clippy::too_many_arguments)]
    fn add_remote(
        &mut self,
        input: &Input,
        url: String,
        path: &str,
        size: u64,
        version: String,
        in_order: bool,
        has_exact_size: bool,
    ) {
        let version = Version { tag: version, in_order, is_inexact: !has_exact_size };
        self.0.push(Arc::new(Source::remote(url, path, size, version, &input.0.reader)));
    }

    /// Says which part each source's records stay in.
    fn assign(&mut self, parts: Vec<(String, u32)>) {
        self.0.iter_mut().zip(parts).for_each(|(source, part)| Arc::make_mut(source).part = Some(part));
    }

    /// Keeps only the first `count` records of the input that was added last.
    fn limit(&mut self, input: u32, count: u64) {
        let own = self.0.split_off(self.0.partition_point(|source| source.reader.input < input));
        self.0.extend(limited(own, count));
    }

    /// Readies them for a job that can be resumed. `done` are the spots that earlier runs covered, in order and
    /// apart.
    fn resume(&mut self, done: Vec<(Spot, Spot)>) {
        for (number, source) in self.0.iter_mut().map(Arc::make_mut).enumerate() {
            source.number = number as u32;
            let (all, first) =
                (source.spots(), done.partition_point(|(_, end)| *end <= source.spots().start));
            let own = done[first..].iter().take_while(|(start, _)| *start < all.end);
            source.done = own.map(|&(start, end)| start.max(all.start)..end.min(all.end)).collect();
        }
    }

    /// What differs once any of them has been edited, added or removed.
    fn identity<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        let identity = |source: &'_ Arc<Source>| {
            let (rows, split) = (
                source.rows.as_ref().map(|rows| rows.count),
                source.split.as_ref().map(|own| own.range.clone()),
            );
            (
                source.location.clone(),
                source.size,
                source.stamp.as_ref().map(|stamp| stamp.identity()),
                source.version.tag.clone(),
                rows,
                split,
            )
        };
        pack(py, &self.0.iter().map(identity).collect::<Vec<_>>())
    }

    /// The latest time at which a local file changed, in nanoseconds since 1970.
    #[getter]
    fn changed(&self) -> u128 {
        self.0.iter().filter_map(|source| source.stamp.as_ref()?.changed).max().unwrap_or_default().as_nanos()
    }

    /// The names of the files whose `identity` may stay the same when they change.
    fn unstamped(&self) -> Vec<OsString> {
        let is_stamped = |source: &Source| {
            source.stamp.as_ref().is_some_and(|stamp| stamp.changed.is_some())
                || !source.version.tag.is_empty()
        };
        self.0.iter().filter(|source| !is_stamped(source)).map(|source| source.location.name()).collect()
    }

    /// The names of those that can be read only once.
    fn pipes(&self) -> Vec<OsString> {
        let is_pipe = |source: &&Arc<Source>| source.size.is_none() && source.location != Location::Memory;
        self.0.iter().filter(is_pipe).map(|source| source.location.name()).collect()
    }

    /// Those of one of a job's inputs.
    fn of_input(&self, input: u32) -> Self {
        Self(self.0.iter().filter(|source| source.reader.input == input).cloned().collect())
    }

    /// Replaces the sources with Hadoop's splits of `size` bytes or lines, and returns how many there are.
    fn split_as_hadoop(&mut self, py: Python, host: Py<PyAny>, size: u64, in_lines: bool) -> PyResult<usize> {
        let size = if in_lines { Size::Lines(size) } else { Size::Bytes(size) };
        self.0 = py.detach(|| hadoop_splits::split(&PythonHost(host), &self.0, size))?;
        Ok(self.0.len())
    }

    /// Neighbouring sources that all have a size, or that all lack one.
    fn stretches(&self) -> Vec<Self> {
        self.0
            .chunk_by(|one, next| one.stored_bytes().is_some() == next.stored_bytes().is_some())
            .map(|same| Self(same.to_vec()))
            .collect()
    }

    #[pyo3(signature = (first=0))]
    fn names(&self, first: usize) -> Vec<OsString> {
        self.0[first..].iter().map(|source| source.location.name()).collect()
    }

    #[getter]
    fn stored_bytes(&self) -> Option<u64> {
        self.0.iter().map(|source| source.stored_bytes()).sum()
    }

    #[getter]
    fn expected_bytes(&self) -> Option<u64> {
        self.0.iter().map(|source| source.expected_bytes()).sum()
    }

    /// The sum of the guesses that there are.
    #[getter]
    fn known_bytes(&self) -> u64 {
        self.0.iter().filter_map(|source| source.expected_bytes()).sum()
    }
}

/// What some Parquet files hold.
#[pyclass(frozen, module = "rmr._core")]
pub struct Footers(pub parquet::Footers, pub Vec<Arc<Source>>);

#[pymethods]
impl Footers {
    #[getter]
    fn fields(&self) -> Vec<Field> {
        self.0.fields.iter().map(Field::kept).collect()
    }

    #[getter]
    fn recorded(&self) -> Vec<Vec<Field>> {
        self.0.recorded.iter().map(|fields| fields.iter().map(Field::kept).collect()).collect()
    }

    #[getter]
    fn partial(&self) -> Vec<String> {
        self.0.partial.clone()
    }

    #[getter]
    fn rows(&self) -> Vec<u64> {
        self.0.rows.iter().map(|rows| rows.count).collect()
    }

    /// Adds the files that have rows. `folders` has the name and the tokens of each cell in `Rows::folders`, for each
    /// file or for none.
    fn add_to(&self, sources: &mut Sources, input: &Input, folders: Vec<Vec<(String, Vec<u8>)>>) {
        let dict = |cells: Vec<(String, Vec<u8>)>| {
            let mut tokens = Vec::new();
            Token::Dict(cells.len()).write(&mut tokens);
            for (name, cell) in cells {
                Token::Str(name.as_bytes()).write(&mut tokens);
                tokens.extend(cell);
            }
            tokens
        };
        let folders = folders.into_iter().map(dict).chain(std::iter::repeat_with(Vec::new));
        for ((source, rows), folders) in
            self.1.iter().zip(&self.0.rows).zip(folders).filter(|((_, rows), _)| rows.count > 0)
        {
            let (rows, reader) = (Some(Rows { folders, ..*rows }), Arc::clone(&input.0.reader));
            sources.0.push(Arc::new(Source { rows, reader, ..Source::clone(source) }));
        }
    }
}
