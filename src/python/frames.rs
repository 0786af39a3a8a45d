//! Data frames as input, through Arrow's C stream interface.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::sync::{Arc, Mutex, OnceLock};

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{Array, ArrayRef, StructArray, make_array};

use arrow_data::transform::MutableArrayData;
use arrow_schema::{DataType, FieldRef};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCapsule};

use super::columns::Field;
use crate::error::{message, quietly};
use crate::formats::arrow::{Cells, weight};
use crate::typed::frames::{Marker, Pull};
use crate::{Error, Location, Result};

/// A frame may be one huge batch, of which only this many rows are converted at once.
const SLICE_ROWS: usize = 4096;

/// One pass over a frame. A table's records are dicts, and a single column's are its values.
#[pyclass(frozen, module = "rmr._core")]
pub struct Frame {
    field: FieldRef,
    /// The places of a table's columns, less a pandas index that has no name.
    kept: Option<Vec<usize>>,
    reading: Mutex<Reading>,
    /// After `hold`: all batches, each with the count of rows up to its end.
    held: OnceLock<Vec<(u64, ArrayRef)>>,
}

struct Reading {
    stream: FFI_ArrowArrayStream,
    /// The batch, and how many of its rows are in slices so far.
    batch: Option<(ArrayRef, usize)>,
    /// The slice, and its rows that are still to come.
    slice: Option<(Cells, std::ops::Range<usize>)>,
}

fn unreadable(cause: impl ToString) -> Error {
    Error::Input {
        path: Location::Memory.name(),
        line: None,
        cause: message!("the data frame cannot be read: {}", cause),
    }
}

/// Turns the code that one of the stream's functions returned into its error.
fn check(stream: &mut FFI_ArrowArrayStream, code: Option<i32>) -> Result<()> {
    if code == Some(0) {
        return Ok(());
    }
    // SAFETY: the stream is live, and its text, if it has one, ends in NUL and lasts until its next call.
    let text = stream
        .get_last_error()
        .and_then(|last| unsafe { last(stream).as_ref().map(|text| CStr::from_ptr(text)) });
    Err(unreadable(text.unwrap_or(c"its stream is closed").to_string_lossy()))
}

/// The first fields of the C interface's array, which the crate keeps private.
#[repr(C)]
struct ArrayHead {
    length_nulls_and_offset: [i64; 3],
    buffer_count: i64,
    child_count: i64,
    buffers: *const c_void,
    children: *const *mut ArrayHead,
}

/// Polars gives an array of the type `Null` one buffer, which the crate refuses.
///
/// # Safety
/// The array must be live, and of this type.
unsafe fn mend_nulls(array: &mut ArrayHead, kind: &DataType) {
    use DataType::*;
    let fields: &[FieldRef] = match kind {
        Struct(fields) => fields,
        List(items) | LargeList(items) | FixedSizeList(items, _) | Map(items, _) => {
            std::slice::from_ref(items)
        }
        _ => &[],
    };
    if *kind == Null {
        array.buffer_count = 0;
    }
    for (at, field) in fields.iter().enumerate().take(array.child_count as usize) {
        // SAFETY: a live array points to this many live children.
        unsafe { mend_nulls(&mut **array.children.add(at), field.data_type()) };
    }
}

impl Frame {
    /// The next batch that has rows, with only the columns that are kept.
    fn next_batch(&self, stream: &mut FFI_ArrowArrayStream) -> Result<Option<ArrayRef>> {
        loop {
            let mut array = FFI_ArrowArray::empty();
            // SAFETY: the stream is live, and is given an empty array to fill.
            let code = stream.get_next().map(|next| unsafe { next(stream, &mut array) });
            check(stream, code)?;
            if array.is_released() {
                return Ok(None);
            }
            // SAFETY: the array is live, and `ArrayHead` is how the C interface lays out its start.
            unsafe { mend_nulls(&mut *(&raw mut array).cast(), self.field.data_type()) };
            // SAFETY: each of a stream's arrays has the type of its schema.
            let batch = make_array(
                unsafe { from_ffi_and_data_type(array, self.field.data_type().clone()) }
                    .map_err(unreadable)?,
            );
            match (&self.kept, batch.as_struct_opt()) {
                _ if batch.is_empty() => {}
                (Some(kept), Some(table)) => {
                    let columns =
                        kept.iter().map(|&at| (&table.fields()[at], Ok(Arc::clone(table.column(at)))));
                    return Ok(Some(Arc::new(with_columns(table, columns)?)));
                }
                _ => return Ok(Some(batch)),
            }
        }
    }

    fn next_slice(&self, reading: &mut Reading) -> Result<Option<(Cells, usize)>> {
        if reading.batch.as_ref().is_none_or(|(batch, taken)| *taken == batch.len()) {
            reading.batch = self.next_batch(&mut reading.stream)?.map(|batch| (batch, 0));
        }
        let Some((batch, taken)) = &mut reading.batch else { return Ok(None) };
        let rows = SLICE_ROWS.min(batch.len() - *taken);
        *taken += rows;
        let cells = Cells::new(&self.field, &compacted(&batch.slice(*taken - rows, rows))?, None);
        Ok(Some((
            cells.map_err(|cause| Error::Input { path: Location::Memory.name(), line: None, cause })?,
            rows,
        )))
    }

    /// The next records, and their count.
    pub fn slice(&self) -> Result<Option<(Cells, usize)>> {
        quietly(|| self.next_slice(&mut self.reading.lock().unwrap())).map_err(unreadable).flatten()
    }

    /// The first of these rows of a table that is held, and as many more as make a slice.
    pub fn rows(&self, rows: std::ops::Range<u64>) -> Result<StructArray> {
        let held = self.held.get().expect("a frame is held before it is read by range");
        let (end, batch) = &held[held.partition_point(|(end, _)| *end <= rows.start)];
        let (first, count) =
            (batch.len() - (end - rows.start) as usize, (rows.end.min(*end) - rows.start) as usize);
        Ok(compacted(&batch.slice(first, count.min(SLICE_ROWS)))?.as_struct().clone())
    }
}

fn with_columns<'a>(
    table: &StructArray,
    columns: impl Iterator<Item = (&'a FieldRef, Result<ArrayRef>)>,
) -> Result<StructArray> {
    let typed = |field: &FieldRef, column: &ArrayRef| {
        arrow_schema::Field::clone(field).with_data_type(column.data_type().clone()).with_nullable(true)
    };
    let (fields, columns): (Vec<_>, _) = columns
        .map(|(field, column)| column.map(|column| (typed(field, &column), column)))
        .collect::<Result<_>>()?;
    StructArray::try_new_with_length(fields.into(), columns, table.nulls().cloned(), table.len())
        .map_err(unreadable)
}

/// A slice still holds its whole batch's dictionaries, and the items of all its lists.
fn compacted(slice: &ArrayRef) -> Result<ArrayRef> {
    if let Some(table) = slice.as_struct_opt() {
        return Ok(Arc::new(with_columns(
            table,
            table.fields().iter().zip(table.columns().iter().map(compacted)),
        )?));
    }
    if let Some(dictionary) = slice.as_any_dictionary_opt().filter(|all| all.values().len() > slice.len()) {
        return arrow_select::take::take(dictionary.values(), dictionary.keys(), None).map_err(unreadable);
    }
    if !slice.data_type().is_nested() {
        return Ok(Arc::clone(slice));
    }
    let data = slice.to_data();
    let mut copy = MutableArrayData::new(vec![&data], false, data.len());
    copy.try_extend(0, 0, data.len()).map_err(unreadable)?;
    Ok(make_array(copy.freeze()))
}

#[pymethods]
impl Frame {
    #[new]
    fn new(frame: &Bound<PyAny>) -> PyResult<Self> {
        let capsule = frame.call_method0("__arrow_c_stream__")?;
        let pointer = capsule.cast::<PyCapsule>()?.pointer_checked(Some(c"arrow_array_stream"))?;
        // SAFETY: a capsule of this name holds a stream, and its consumer is to move that out.
        let (mut stream, mut schema) =
            (unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) }, FFI_ArrowSchema::empty());
        // SAFETY: a stream that was not released is live, and it is given an empty schema to fill.
        let code =
            stream.release().and(stream.get_schema()).map(|get| unsafe { get(&mut stream, &mut schema) });
        check(&mut stream, code)?;
        let field = arrow_schema::Field::try_from(&schema).map_err(unreadable)?;
        let is_index =
            |name: &str| name.strip_prefix("__index_level_").is_some_and(|rest| rest.ends_with("__"));
        let kept = match field.data_type() {
            DataType::Struct(fields) => {
                Some((0..fields.len()).filter(|&at| !is_index(fields[at].name())).collect())
            }
            _ => None,
        };
        Ok(Self {
            field: Arc::new(field),
            kept,
            held: OnceLock::new(),
            reading: Mutex::new(Reading { stream, batch: None, slice: None }),
        })
    }

    /// A table's columns.
    #[getter]
    fn fields(&self) -> Option<Vec<Field>> {
        let DataType::Struct(fields) = self.field.data_type() else { return None };
        Some(self.kept.iter().flatten().map(|&at| Field::kept(&fields[at])).collect())
    }

    /// Takes all batches of a table that is in memory anyway, so that threads can share them. Returns the count of
    /// its rows and about their bytes, or `None` if it is no table.
    fn hold(&self, py: Python) -> PyResult<Option<(u64, u64)>> {
        let hold = || -> Result<_> {
            let (reading, mut held, mut rows, mut bytes) =
                (&mut *self.reading.lock().unwrap(), Vec::new(), 0, 0);
            while let Some(batch) = self.next_batch(&mut reading.stream)? {
                (rows, bytes) = (rows + batch.len() as u64, bytes + weight(&batch) as u64);
                held.push((rows, batch));
            }
            self.held.get_or_init(|| held);
            Ok((rows, bytes))
        };
        Ok(py.detach(|| {
            self.kept.is_some().then(|| quietly(hold).map_err(unreadable).flatten()).transpose()
        })?)
    }

    /// The next records, until they fill `size` bytes. Empty at the end.
    fn frames<'py>(
        &self,
        py: Python<'py>,
        marker: Marker,
        size: usize,
        batch: Option<(usize, usize)>,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let fill = || -> Result<_> {
            let (mut pull, reading) = (Pull::new(marker, size, batch), &mut *self.reading.lock().unwrap());
            while !pull.is_full() {
                if let Some((cells, rows)) = &mut reading.slice
                    && let Some(row) = rows.next()
                {
                    cells.write(row, pull.record());
                } else if let Some((cells, rows)) = self.next_slice(reading)? {
                    reading.slice = Some((cells, 0..rows));
                } else {
                    break;
                }
            }
            Ok(pull.finish())
        };
        Ok(PyBytes::new(py, &py.detach(|| quietly(fill).map_err(unreadable).flatten())?))
    }
}
