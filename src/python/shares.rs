//! The driver's view of the runs that its tasks wrote.

use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use super::{pack, unpack};
use crate::shuffle::KeyRange;
use crate::shuffle::shared::{Outline, cut, share};

/// A sequence of reduce tasks' inputs, each made when it is asked for.
#[pyclass(frozen, sequence, module = "rmr._core")]
pub struct Shares {
    outlines: Vec<Outline>,
    ranges: Vec<KeyRange>,
}

#[pymethods]
impl Shares {
    #[new]
    fn new(outlines: Vec<PyBackedBytes>, count: u64, together: &[u8], parts: u32) -> PyResult<Self> {
        let outlines = outlines.iter().map(|bytes| unpack(bytes)).collect::<Result<Vec<_>, _>>()?;
        Ok(Self { ranges: cut(&outlines, count, unpack(together)?, parts), outlines })
    }

    fn __len__(&self) -> usize {
        self.ranges.len()
    }

    fn __getitem__<'py>(&self, py: Python<'py>, index: usize) -> PyResult<Bound<'py, PyBytes>> {
        let range = self.ranges.get(index).ok_or_else(|| PyIndexError::new_err(index))?;
        Ok(pack(py, &share(&self.outlines, range)))
    }
}
