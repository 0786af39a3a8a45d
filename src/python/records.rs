//! A chunk's records as Python objects: one arm here for each reader.

use std::borrow::Cow;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict, PyList};

use super::codec::{Codec, string};
use super::errors::is_failure;
use super::field;
use crate::Result;
use crate::input::csv::{self, Dialect, Row};
use crate::input::{Chunk, Encoding, Format, decode, lines};
use crate::jobs::Field;
use crate::typed::text::excerpt;
use crate::typed::{Line, Value};

pub enum Parser {
    /// The source's format says all.
    Plain,
    JsonLines,
    Pairs {
        /// The first field of a line is its key.
        separator: Field,
    },
    /// For some columns, by name or by index, a function that converts their cells.
    Csv {
        types: Py<PyDict>,
    },
}

/// A record, or why it is a bad one.
pub type Parsed<'py> = Result<Bound<'py, PyAny>, String>;

/// Takes where a record starts in its chunk, its text if it has any, and the record.
pub trait Visit<'py>: FnMut(usize, Option<&[u8]>, Parsed<'py>) -> Result<()> {}
impl<'py, F: FnMut(usize, Option<&[u8]>, Parsed<'py>) -> Result<()>> Visit<'py> for F {}

impl Parser {
    pub fn new(spec: &Bound<PyAny>) -> PyResult<Self> {
        Ok(match field::<String>(spec, "format")?.as_str() {
            "jsonl" => Self::JsonLines,
            "pairs" => Self::Pairs { separator: Field::new(1, Some(&field::<PyBackedBytes>(spec, "sep")?)) },
            "csv" => Self::Csv { types: field(spec, "types")? },
            _ => Self::Plain,
        })
    }

    /// Whether the records are made as typed values, which takes no GIL, and not as objects.
    pub fn is_typed(&self, chunk: Chunk) -> bool {
        matches!(self, Self::Pairs { .. }) || matches!(chunk.source.reader.format, Format::Stored(_))
    }

    /// Gives `visit` where each record starts in its chunk, its text if it has any, and the record.
    #[inline(always)]
    pub fn for_each_typed(
        &self,
        chunk: Chunk,
        mut visit: impl FnMut(usize, Option<&[u8]>, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let separator = match (&chunk.source.reader.format, self) {
            (Format::Stored(layout), _) => {
                return layout.for_each(chunk.bytes, |at, record| visit(at, None, record));
            }
            (_, Self::Pairs { separator }) => separator,
            _ => unreachable!("this reader makes objects"),
        };
        let (is_raw, mut record) = (chunk.source.reader.encoding == Encoding::Raw, Vec::new());
        lines::for_each(chunk.bytes, |start, end| {
            let line = &chunk.bytes[start..end];
            if line.is_empty() {
                return Ok(());
            }
            let (key, rest) = separator.cut(&chunk.bytes[start..], line.len());
            let string = |bytes| if is_raw { Value::Bytes(bytes) } else { Value::Str(bytes) };
            record.clear();
            Line { start, key: Some(string(key)), value: string(rest) }.write(&mut record);
            visit(start, Some(line), &record)
        })
    }

    pub fn for_each<'py>(
        &self,
        codec: &Bound<'py, Codec>,
        chunk: Chunk,
        visit: &mut dyn Visit<'py>,
    ) -> Result<()> {
        let py = codec.py();
        match (&chunk.source.reader.format, self) {
            _ if self.is_typed(chunk) => self.for_each_typed(chunk, |at, text, mut record| {
                visit(at, text, Ok(codec.get().read(py, &mut record)?))
            }),
            (Format::Csv(dialect), Self::Csv { types }) => {
                for_each_row(chunk, *dialect, types.bind(py), visit)
            }
            (Format::Whole, _) => {
                let (at, record) = match decoded(chunk, chunk.bytes) {
                    Ok(bytes) => (
                        0,
                        Ok((chunk.source.location.name(), text(py, chunk, &bytes)?)
                            .into_pyobject(py)?
                            .into_any()),
                    ),
                    Err(cause) => (
                        simdutf8::compat::from_utf8(chunk.bytes).err().map_or(0, |error| error.valid_up_to()),
                        Err(cause),
                    ),
                };
                visit(at, Some(chunk.bytes), record)
            }
            _ => lines::for_each(chunk.bytes, |start, end| {
                let line = &chunk.bytes[start..end];
                let record = match self {
                    Self::JsonLines if line.trim_ascii().is_empty() => return Ok(()),
                    Self::JsonLines => json(py, line),
                    _ => Ok(text(py, chunk, line)?),
                };
                visit(start, Some(line), record)
            }),
        }
    }
}

#[inline(always)]
fn text<'py>(py: Python<'py>, chunk: Chunk, bytes: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    if matches!(chunk.source.reader.encoding, Encoding::Raw) {
        Ok(PyBytes::new(py, bytes).into_any())
    } else {
        string(py, bytes)
    }
}

/// Checks or mends bytes that the reader could not, because their record spans lines.
fn decoded<'a>(chunk: Chunk, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>, String> {
    let reader = &chunk.source.reader;
    if reader.encoding == Encoding::Raw || simdutf8::basic::from_utf8(bytes).is_ok() {
        return Ok(Cow::Borrowed(bytes));
    }
    if reader.replace { Ok(decode::replace(bytes).into()) } else { Err(decode::explain(chunk.source, bytes)) }
}

fn json<'py>(py: Python<'py>, line: &[u8]) -> Parsed<'py> {
    let parser = jiter::PythonParse {
        allow_inf_nan: true,
        cache_mode: jiter::StringCacheMode::Keys,
        ..Default::default()
    };
    // jiter is stricter than `json`: it refuses half a surrogate pair, as in a text that was cut short.
    let leniently = |error| {
        py.import("json").and_then(|json| json.call_method1("loads", (string(py, line)?,))).map_err(|_| error)
    };
    parser.python_parse(py, line).or_else(leniently).map_err(|error| {
        let advice = "each line must be one whole JSON value; read a file that is one document with rmr.files and json.loads";
        format!("not valid JSON ({} at column {}); {advice}", error.error_type, error.index + 1)
    })
}

struct CsvColumn<'py> {
    /// Its name, or its index in a file with no header.
    label: Bound<'py, PyAny>,
    convert: Option<Bound<'py, PyAny>>,
}

fn columns<'py>(chunk: Chunk, types: &Bound<'py, PyDict>) -> Result<Vec<CsvColumn<'py>>> {
    let py = types.py();
    let column = |index: usize| {
        let label = match chunk.columns.names.get(index) {
            Some(name) => {
                text(py, chunk, &decoded(chunk, name).map_err(|cause| chunk.source.error(Some(1), cause))?)?
            }
            None => pyo3::types::PyInt::new(py, index).into_any(),
        };
        Ok(CsvColumn { convert: types.get_item(&label)?, label })
    };
    let columns = (0..chunk.columns.width).map(column).collect::<Result<Vec<_>>>()?;
    let labels = PyList::new(py, columns.iter().map(|column| &column.label))?;
    for wanted in types.keys() {
        if !columns.is_empty() && !labels.contains(&wanted)? {
            return Err(chunk
                .source
                .error(None, format!("types= names the column {wanted:?}, but the columns are {labels}")));
        }
    }
    Ok(columns)
}

fn for_each_row<'py>(
    chunk: Chunk,
    dialect: Dialect,
    types: &Bound<'py, PyDict>,
    visit: &mut dyn Visit<'py>,
) -> Result<()> {
    let (py, bytes, columns) = (types.py(), chunk.bytes, columns(chunk, types)?);
    // Copying a dict that has the keys is quicker than growing a new one.
    let template = PyDict::new(py);
    columns.iter().try_for_each(|column| template.set_item(&column.label, py.None()))?;
    let is_clean = matches!(decoded(chunk, bytes), Ok(Cow::Borrowed(_)));
    let (mut at, mut fields, mut unescaped, mut cells) = (0, Vec::new(), Vec::new(), Vec::new());
    let mut record = |fields: &[csv::Field]| -> Result<Parsed<'py>> {
        if fields.len() != columns.len() {
            let advice =
                "quote any field that holds the delimiter, or pass max_bad_records= to skip such rows";
            return Ok(Err(format!(
                "the row has {} fields where the first has {}; {advice}",
                fields.len(),
                columns.len()
            )));
        }
        cells.clear();
        for (field, column) in fields.iter().zip(&columns) {
            let cell = field.text(bytes, &mut unescaped);
            let object = match (!is_clean).then(|| decoded(chunk, cell)).transpose() {
                Ok(mended) => text(py, chunk, mended.as_deref().unwrap_or(cell))?,
                Err(cause) => return Ok(Err(cause)),
            };
            cells.push(match &column.convert {
                None => object,
                Some(_) if cell.is_empty() => py.None().into_bound(py),
                Some(convert) => match convert.call1((object,)) {
                    Ok(converted) => converted,
                    Err(error) if is_failure(py, &error) => {
                        return Ok(Err(format!(
                            "{} in column {:?} does not convert ({error}); mend it or change types=",
                            excerpt(cell),
                            column.label
                        )));
                    }
                    Err(error) => return Err(error.into()),
                },
            });
        }
        if !dialect.has_header {
            return Ok(Ok(PyList::new(py, cells.drain(..))?.into_any()));
        }
        let row = template.copy()?;
        columns
            .iter()
            .zip(cells.drain(..))
            .try_for_each(|(column, cell)| row.set_item(&column.label, cell))?;
        Ok(Ok(row.into_any()))
    };
    while at < bytes.len() {
        let ((end, next), parsed) = match dialect.parse(bytes, at, &mut fields) {
            Row::Whole { next, .. } if csv::is_blank(bytes, &fields) => {
                at = next;
                continue;
            }
            Row::Whole { end, next } => ((end, next), record(&fields)?),
            Row::Unclosed | Row::Stray => {
                let cause = "a quoted field is unclosed, or has text after its closing quote; close it, and double any quote inside it";
                (csv::line_end(bytes, at), Err(cause.into()))
            }
        };
        visit(at, Some(&bytes[at..end]), parsed)?;
        at = next;
    }
    Ok(())
}
