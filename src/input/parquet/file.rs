//! A source as the `parquet` crate reads it, and that crate's failures as input errors.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetStatisticsPolicy;
use parquet::file::reader::{ChunkReader, Length};

use super::lanes::Lanes;
use super::{depth, schema};
use crate::error::{message, quietly};
use crate::input::Source;
use crate::runtime::{Expected, Host};
use crate::typed::varint;
use crate::{Error, Location, Result};

/// Holds nearly any page header, and the footer of most files.
const HEADER_BYTES: u64 = 8 << 10;
const TAIL_BYTES: u64 = 64 << 10;
/// Holds the sizes in a page's header.
const CHECKED_BYTES: usize = 64;
/// A remote file of this size comes in about the time that a second request for its columns would take.
const FETCHED_WHOLE: u64 = 1 << 20;

/// What is read first of a file whose rows are wanted.
pub fn first_read(source: &Source) -> Range<u64> {
    let size = source.size.unwrap_or(0);
    let is_whole = matches!(source.location, Location::Remote(_)) && size <= FETCHED_WHOLE;
    (if is_whole { 0 } else { size.saturating_sub(TAIL_BYTES) })..size
}

/// Bytes of the file, each with its offset, in order.
pub type Windows = Vec<(u64, Bytes)>;

#[derive(Clone)]
pub struct ParquetFile {
    source: Arc<Source>,
    host: Arc<dyn Host>,
    pub windows: Arc<Windows>,
    pub lanes: Arc<Lanes>,
    /// A page that claims more bytes than this is corrupt.
    pub largest_page: u64,
    /// Why a read failed. The crate keeps only an error's text.
    failure: Arc<Mutex<Option<Error>>>,
}

impl ParquetFile {
    pub fn new(source: &Arc<Source>, host: &Arc<dyn Host>) -> Self {
        let (windows, lanes, failure) = Default::default();
        Self {
            source: Arc::clone(source),
            host: Arc::clone(host),
            windows,
            lanes,
            largest_page: u64::MAX,
            failure,
        }
    }

    pub fn footer(&mut self) -> Result<ArrowReaderMetadata> {
        self.prefetch_from(self.len().saturating_sub(TAIL_BYTES))?;
        self.check_depth()?;
        self.guard(|| {
            let options =
                ArrowReaderOptions::new().with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
            let mut footer = ArrowReaderMetadata::load(self, options.clone())?;
            if let Some(plain) = schema::without_intervals(footer.parquet_schema())? {
                footer = ArrowReaderMetadata::load(self, options.with_parquet_schema(Arc::new(plain)))?;
            }
            schema::with_zones(footer)
        })
    }

    /// What is wrong with a file that does not end as Parquet does is left for the crate to say.
    fn check_depth(&mut self) -> Result<()> {
        let end = self.len().saturating_sub(8);
        let Some(&[a, b, c, d, b'P', b'A', b'R', b'1']) = self.window(end).as_deref() else { return Ok(()) };
        let Some(start) = end.checked_sub(u32::from_le_bytes([a, b, c, d]).into()) else { return Ok(()) };
        self.prefetch_from(start)?;
        match depth::is_too_deep(&self.window(start).unwrap_or_default()) {
            Some(false) => Ok(()),
            Some(true) => Err(self
                .source
                .error(None, message!("a column is nested over {} deep; flatten it", depth::DEEPEST))),
            None => Err(self.unreadable("its footer is corrupt")),
        }
    }

    pub fn prefetch_from(&mut self, start: u64) -> Result<()> {
        self.prefetch(self.reads_for(std::iter::once(start..self.len()).collect(), 0))
    }

    /// The reads that bring these ranges: one wherever less than `slack` lies between them. None if they are here.
    pub fn reads_for(&self, mut ranges: Vec<Range<u64>>, slack: u64) -> Vec<Range<u64>> {
        if ranges.iter().all(|range| {
            self.window(range.start).is_some_and(|rest| rest.len() as u64 >= range.end - range.start)
        }) {
            return Vec::new();
        }
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, range| {
            let is_near = next.start <= range.end + slack;
            range.end = if is_near { range.end.max(next.end) } else { range.end };
            is_near
        });
        ranges
    }

    pub fn expect(&self, reads: &[Range<u64>]) -> Result<Vec<Option<Expected>>> {
        reads.iter().map(|read| self.source.expect(&*self.host, read.clone())).collect()
    }

    /// Makes these reads, in place of the last.
    pub fn prefetch(&mut self, reads: Vec<Range<u64>>) -> Result<()> {
        if !reads.is_empty() {
            self.windows = Arc::default();
            let _others =
                self.expect(&reads[if self.source.version.in_order { reads.len() } else { 1 }..])?;
            let window = |read: Range<u64>| Ok((read.start, self.fetch(read)?));
            self.windows = Arc::new(reads.into_iter().map(window).collect::<Result<_>>()?);
        }
        Ok(())
    }

    /// What is already read from this offset on.
    fn window(&self, offset: u64) -> Option<Bytes> {
        let (start, bytes) =
            &self.windows[self.windows.partition_point(|(start, _)| *start <= offset).checked_sub(1)?];
        (offset - start < bytes.len() as u64).then(|| bytes.slice((offset - start) as usize..))
    }

    fn fetch(&self, range: Range<u64>) -> Result<Bytes> {
        if range.end > self.len() || range.start > range.end {
            return Err(self.unreadable("an offset lies past the end of the file"));
        }
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.source.read_exact_at(&*self.host, range.start, &mut bytes)?;
        Ok(bytes.into())
    }

    /// Bytes from this offset on that need no read of their own, if possible at least `length` of them.
    fn held(&self, offset: u64, length: u64) -> parquet::errors::Result<Option<Bytes>> {
        self.window(offset)
            .map_or_else(|| self.noting(self.lanes.read(offset, length)), |rest| Ok(Some(rest)))
    }

    /// Some bytes from this offset on, or none at the end.
    fn some(&self, offset: u64) -> parquet::errors::Result<Bytes> {
        self.held(offset, CHECKED_BYTES as u64)?.map_or_else(
            || self.noting(self.fetch(offset..self.len().min(offset.saturating_add(HEADER_BYTES)))),
            Ok,
        )
    }

    fn noting<T>(&self, read: Result<T>) -> parquet::errors::Result<T> {
        read.map_err(|error| {
            *self.failure.lock().unwrap() = Some(error);
            ParquetError::General("a read failed".into())
        })
    }

    /// Runs a call into the crate, which may panic on a corrupt file.
    pub fn guard<T, E: ToString>(&self, call: impl FnOnce() -> Result<T, E>) -> Result<T> {
        quietly(|| call().map_err(|error| error.to_string())).flatten().map_err(|cause| {
            self.failure
                .lock()
                .unwrap()
                .take()
                .unwrap_or_else(|| self.unreadable(cause.rsplit("Parquet error: ").next().unwrap_or("")))
        })
    }

    pub fn unreadable(&self, cause: &str) -> Error {
        let template = "not readable as Parquet ({}); check that it is a whole Parquet file, or leave columns out with columns=";
        self.source.error(None, message!(template, cause))
    }

    /// The crate allocates whatever a page's header asks for. In Thrift's encoding that starts with its type, its
    /// two sizes and perhaps a checksum, and a dictionary's goes on with its count of values.
    fn is_plausible(&self, header: &[u8]) -> bool {
        const NEXT_INTEGER: u8 = 0x15;
        const DICTIONARY: i64 = 2;
        let Some(mut rest) = header.first_chunk::<CHECKED_BYTES>().map(|start| &start[..]) else {
            return true;
        };
        let integer = |rest: &mut &[u8]| {
            *rest = rest
                .strip_prefix(&[NEXT_INTEGER])
                .filter(|digits| digits[..5].iter().any(|&digit| digit < 0x80))?;
            Some(varint::read_signed(rest))
        };
        let [Some(kind), Some(size), _, _] = [(); 4].map(|()| integer(&mut rest)) else { return true };
        let values = (kind == DICTIONARY).then(|| integer(&mut &rest[1..])).flatten();
        size as u64 <= self.largest_page && values.is_none_or(|values| values <= size.max(8))
    }
}

impl Length for ParquetFile {
    fn len(&self) -> u64 {
        self.source.size.unwrap_or(0)
    }
}

impl ChunkReader for ParquetFile {
    type T = Onwards;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Onwards> {
        let ahead = self.some(start)?;
        if !self.is_plausible(&ahead) {
            return Err(ParquetError::General("a page's header is corrupt".into()));
        }
        Ok(Onwards { file: self.clone(), end: start + ahead.len() as u64, ahead })
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        match self.held(start, length as u64)?.filter(|rest| rest.len() >= length) {
            Some(rest) => Ok(rest.slice(..length)),
            None => self.noting(self.fetch(start..start.saturating_add(length as u64))),
        }
    }
}

pub struct Onwards {
    file: ParquetFile,
    ahead: Bytes,
    /// The offset after `ahead`.
    end: u64,
}

impl Read for Onwards {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.ahead.is_empty() {
            self.ahead = self.file.some(self.end)?;
            self.end += self.ahead.len() as u64;
        }
        let count = (&self.ahead[..]).read(into)?;
        bytes::Buf::advance(&mut self.ahead, count);
        Ok(count)
    }
}
