//! A reader's records as objects, for a loop of the user's own.

use pyo3::prelude::*;
use pyo3::types::PyList;

use super::CPython;
use crate::error::{BadRecord, Message};
use crate::input::{Content, Piece, Reading, for_each_record};
use crate::jobs::records::{Failure, Interpreter};
use crate::python::host::attach;
use crate::typed::{Table, Value};
use crate::{Error, Result};

impl CPython {
    /// Appends the piece's records, up to the first that is bad.
    pub fn look(&self, piece: Piece, reading: &mut Reading, records: &Py<PyList>) -> Result<()> {
        let source = std::sync::Arc::clone(piece.source());
        let append = |record: Content, describe: &dyn Fn(Message) -> BadRecord| {
            attach(|py| match self.record(py, record) {
                Ok(record) => Ok(records.bind(py).append(record)?),
                Err(Failure::Bad { blame, cause, raised }) => {
                    Err(Error::Record(Box::new(BadRecord { blame, raised, ..describe(cause) })))
                }
                Err(Failure::Engine(error)) => Err(error),
                Err(Failure::Declined) => unreachable!("an interpreter never declines"),
            })
        };
        let mut read = || {
            let is_table = reading.read_batches(&piece, &mut |batch, mut rows| {
                let table: &dyn Table = batch;
                rows.try_for_each(|row| {
                    append(Content::Value(Value::row(&table, row)), &|cause| {
                        source.bad_record(0, 0, &[], cause)
                    })
                })
            })?;
            if is_table {
                return Ok(());
            }
            reading.read(piece.clone(), &mut |chunk, undecodable| match undecodable {
                Some(explain) => Err(Error::Record(Box::new(chunk.bad_record(0, chunk.bytes, explain())))),
                None => for_each_record(chunk, &mut Default::default(), |record| {
                    let start = record.text.map_or(0, |_| record.start);
                    append(record.content, &|cause| {
                        chunk.bad_record(start, record.text.unwrap_or_default(), cause)
                    })
                }),
            })
        };
        self.hold(Some(&source), &mut read).map(drop)
    }
}
