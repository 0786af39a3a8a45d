//! The engine's `Host`, as calls to an `rmr._host.host.Host`.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use super::frames::Frame;
use crate::Result;
use crate::formats::code_page::CodePage;
use crate::runtime::{Decoder, Expected, Host, Sink};

pub struct PythonHost(pub Py<PyAny>);

/// Fails, where `Python::attach` would hang, on a thread that outlives the interpreter.
pub fn attach<T>(call: impl FnOnce(Python) -> Result<T>) -> Result<T> {
    Python::try_attach(call).unwrap_or(Err(crate::Error::Cancelled))
}

fn bytes(object: PyResult<Bound<PyAny>>) -> Result<Vec<u8>> {
    Ok(object?.extract::<PyBackedBytes>().map_err(PyErr::from)?.to_vec())
}

impl Host for PythonHost {
    fn read_at(&self, url: &str, version: &str, offset: u64, into: &mut [u8]) -> Result<usize> {
        let read: PyBackedBytes = attach(|py| {
            let read = self.0.bind(py).call_method1("read_at", (url, version, offset, into.len()))?;
            Ok(read.extract().map_err(PyErr::from)?)
        })?;
        let length = read.len().min(into.len());
        into[..length].copy_from_slice(&read[..length]);
        Ok(length)
    }

    fn expect(&self, url: &str, version: &str, range: std::ops::Range<u64>) -> Result<Expected> {
        let read = (url, version, range.start, range.end - range.start);
        attach(|py| Ok(Box::new(self.0.call_method1(py, "expect", read)?) as _))
    }

    fn create(&self, url: &str) -> Result<Box<dyn Sink>> {
        attach(|py| Ok(Box::new(RemoteFile(self.0.call_method1(py, "create", (url,))?)) as _))
    }

    fn decoder(
        &self,
        path: std::ffi::OsString,
        codec: &str,
        replace: bool,
        is_large: bool,
    ) -> Result<Decoder> {
        let decode = attach(|py| Ok(self.0.call_method1(py, "decoder", (path, codec, replace))?))?;
        let table = || attach(|py| bytes(self.0.bind(py).call_method1("code_page", (codec,))));
        let (mut page, mut held) = (if is_large { CodePage::new(&table()?) } else { None }, Vec::new());
        Ok(Box::new(move |encoded, is_last| {
            let mut decoded = Vec::new();
            held.extend_from_slice(encoded);
            let rest = page.as_ref().map_or(&held[..], |page| page.decode(&held, &mut decoded));
            // From the first bytes that the table lacks, the codec does all, since it may keep some of them back.
            if page.is_none() || rest.len() > 1 || is_last {
                page = None;
                decoded.extend(attach(|py| bytes(decode.bind(py).call1((PyBytes::new(py, rest), is_last))))?);
                held.clear();
            } else {
                held = rest.to_vec();
            }
            Ok(decoded)
        }))
    }

    fn next_frames(&self, input: u32) -> Result<Vec<u8>> {
        attach(|py| bytes(self.0.bind(py).call_method1("next_frames", (input,))))
    }

    fn frame_rows(&self, input: u32, rows: std::ops::Range<u64>) -> Result<arrow_array::StructArray> {
        let frame: Py<Frame> = attach(|py| {
            Ok(self.0.bind(py).call_method1("frame", (input,))?.extract().map_err(PyErr::from)?)
        })?;
        frame.get().rows(rows)
    }

    fn plain(&self, tokens: &[u8]) -> Result<Vec<u8>> {
        attach(|py| {
            bytes(self.0.bind(py).call_method1(pyo3::intern!(py, "plain"), (PyBytes::new(py, tokens),)))
        })
    }

    fn cell(&self, opaque: &[u8]) -> Result<Vec<u8>> {
        attach(|py| {
            bytes(self.0.bind(py).call_method1(pyo3::intern!(py, "cell"), (PyBytes::new(py, opaque),)))
        })
    }

    fn log(&self, lines: &[u8]) -> Result<()> {
        attach(|py| Ok(self.0.call_method1(py, "log", (String::from_utf8_lossy(lines),)).map(drop)?))
    }

    fn status(&self, text: &str) -> Result<()> {
        attach(|py| Ok(self.0.call_method1(py, "status", (text,)).map(drop)?))
    }

    fn poll(&self) -> Result<()> {
        attach(|py| {
            py.check_signals()?;
            Ok(self.0.call_method0(py, pyo3::intern!(py, "poll")).map(drop)?)
        })
    }
}

struct RemoteFile(Py<PyAny>);

impl Sink for RemoteFile {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        attach(|py| Ok(self.0.call_method1(py, "write", (PyBytes::new(py, bytes),)).map(drop)?))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        attach(|py| Ok(self.0.call_method0(py, "finish").map(drop)?))
    }
}
