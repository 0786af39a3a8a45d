//! The binding, built as `rmr._core`. `python/rmr/_core.pyi` describes it from the other side.

mod arrays;
mod codec;
mod columns;
mod context;
mod engine;
mod errors;
mod frames;
mod host;
mod interpreter;
mod journal;
mod keys;
mod plan;
mod program;
mod results;
mod scalars;
mod shares;
mod sources;
mod values;

use std::path::PathBuf;

use pyo3::prelude::*;

use pyo3::types::PyBytes;

use crate::Location;
use crate::output::{Compression, OutputFormat};
use crate::runtime::{Counters, platform};

/// A local path is always absolute, which tells it from a URL.
fn location(name: PathBuf) -> Location {
    match name.to_str() {
        Some("-") => Location::Standard,
        Some(url) if !name.is_absolute() => Location::Remote(url.to_owned()),
        _ => Location::Local(name.into()),
    }
}

/// Engine values that Python only carries from one process to another.
fn pack<'py>(py: Python<'py>, value: &impl serde::Serialize) -> Bound<'py, PyBytes> {
    PyBytes::new(py, &postcard::to_stdvec(value).expect("serialising into memory cannot fail"))
}

fn unpack<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> crate::Result<T> {
    postcard::from_bytes(bytes).map_err(|error| crate::Error::Internal(format!("unreadable task: {error}")))
}

#[pyfunction]
fn exchange(one: PathBuf, other: PathBuf) -> bool {
    platform::exchange(&one, &other)
}

#[pyfunction]
fn remove_tree(py: Python, path: PathBuf) -> bool {
    py.detach(|| std::fs::remove_dir_all(path).is_ok())
}

#[pyfunction]
fn die_with(driver: u32, pipe: i32) {
    platform::die_with(driver, pipe);
}

#[pyfunction]
fn usable_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

#[pyfunction]
fn temp_dir() -> std::ffi::OsString {
    platform::temp_dir().into()
}

#[pymodule]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("COUNTERS", Counters::NAMES)?;
    module.add("OUTPUT_FORMATS", pythonize::pythonize(module.py(), &OutputFormat::ALL)?)?;
    module.add("COMPRESSIONS", pythonize::pythonize(module.py(), &Compression::ALL)?)?;
    let suffixes = |format: OutputFormat| {
        Compression::ALL
            .map(Some)
            .into_iter()
            .chain([None])
            .map(move |compression| format.suffix(compression))
    };
    module.add("SUFFIXES", OutputFormat::ALL.into_iter().flat_map(suffixes).collect::<Vec<_>>())?;
    module.add("MAX_PARTITIONS", crate::shuffle::partition::MAX_PARTITIONS)?;
    module.add("MOST_PARTS", crate::output::MOST_PARTS)?;
    module.add("DIGEST", (crate::typed::digest::BASE, crate::typed::digest::MODULUS))?;
    module.add("MAX_VALUE_DEPTH", crate::typed::token::MAX_DEPTH)?;
    module.add("INSTANT_UNITS", crate::typed::token::UNITS.map(|(name, _)| name))?;
    module.add_class::<codec::Codec>()?;
    module.add_class::<columns::Field>()?;
    module.add_class::<columns::RowType>()?;
    module.add_class::<columns::Observation>()?;
    module.add_class::<frames::Frame>()?;
    module.add_class::<sources::Footers>()?;
    module.add_class::<context::TaskContext>()?;
    module.add_class::<engine::Engine>()?;
    module.add_class::<plan::Format>()?;
    module.add_class::<plan::Input>()?;
    module.add_class::<plan::Kernel>()?;
    module.add_class::<plan::Plan>()?;
    module.add("EXCEPTIONS", crate::compile::EXCEPTIONS)?;
    module.add_class::<program::Program>()?;
    module.add_class::<results::Scan>()?;
    module.add_class::<shares::Shares>()?;
    module.add_class::<sources::Sources>()?;
    module.add_class::<values::Values>()?;
    module.add_function(wrap_pyfunction!(keys::sort_key, module)?)?;
    module.add_function(wrap_pyfunction!(plan::unpack_format, module)?)?;
    module.add_function(wrap_pyfunction!(plan::unpack_plan, module)?)?;
    module.add_function(wrap_pyfunction!(program::unpack_program, module)?)?;
    module.add_function(wrap_pyfunction!(program::accepts, module)?)?;
    module.add_function(wrap_pyfunction!(program::attribute_names, module)?)?;
    module.add_function(wrap_pyfunction!(context::counted, module)?)?;
    module.add_function(wrap_pyfunction!(columns::unpack_field, module)?)?;
    module.add_function(wrap_pyfunction!(columns::unpack_row_type, module)?)?;
    module.add_function(wrap_pyfunction!(exchange, module)?)?;
    module.add_function(wrap_pyfunction!(remove_tree, module)?)?;
    module.add_function(wrap_pyfunction!(usable_cores, module)?)?;
    module.add_function(wrap_pyfunction!(die_with, module)?)?;
    module.add_function(wrap_pyfunction!(temp_dir, module)?)
}
