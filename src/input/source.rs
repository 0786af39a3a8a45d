//! A file or stream to be read, and how.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ahead::{self, Blocks};
use super::archive::Archive;
use super::hadoop_splits::HadoopSplit;
use super::stamp::{Change, Stamp};
use crate::error::{BadRecord, Blame, Message, message};
use crate::formats::csv::Header;
use crate::formats::head::{self, HEAD_BYTES};
use crate::formats::{Format, utf8};
use crate::runtime::{Context, Expected, Host, platform};
use crate::{Error, Location, Result};

#[derive(Debug, Serialize, Deserialize)]
pub struct Reader {
    /// Which of the job's inputs this is.
    pub input: u32,
    pub format: Format,
    pub encoding: Encoding,
    /// Whether bytes that do not decode become U+FFFD.
    pub replace: bool,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    Utf8,
    Codec(String),
    /// Bytes, untouched.
    Raw,
    /// Hadoop's `Text`: bytes, less a UTF-8 byte-order mark.
    Unchecked,
}

/// The rows of a table that a source stands for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rows {
    pub count: u64,
    /// About how many bytes they take as values. The source's ranges are ranges of this.
    pub weight: u64,
    /// The tokens of a dict of the columns that the names of its folders give, if there are any.
    pub folders: Vec<u8>,
}

/// A remote file as it was listed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Version {
    /// Each read names this, and fails if the file is another by then. Only the host knows what it means.
    pub tag: String,
    /// Whether reaching a byte takes reading all before it.
    pub in_order: bool,
    /// Whether the size is only a guess, so that the file ends where a read comes back short.
    pub is_inexact: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Source {
    pub location: Location,
    /// Unknown for a pipe.
    pub size: Option<u64>,
    pub stamp: Option<Stamp>,
    pub version: Version,
    /// What its name says that it is.
    pub named_archive: Option<Archive>,
    pub rows: Option<Rows>,
    /// Set once a CSV file has been cut: each of its ranges is then exactly some whole rows.
    pub header: Option<Arc<Header>>,
    /// Where the rows after that header start.
    pub first_row: u64,
    /// The folder and the number of the part that stored records belong to, if they must stay in it.
    pub part: Option<(String, u32)>,
    /// If set, the source is just this split of its file, and goes whole to one command.
    pub split: Option<HadoopSplit>,
    pub reader: Arc<Reader>,
    /// For a table, how many of its first rows are read. For anything else, how many records of its whole input are.
    pub limit: Option<u64>,
    /// In a job that can be resumed: its place among the sources, and what earlier runs have mapped of it, in order.
    pub number: u32,
    pub done: Vec<Range<super::Spot>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Piece {
    /// The records that start in these bytes of a seekable source.
    Range(Arc<Source>, Range<u64>),
    /// A source to be read from its start, as a stream.
    Whole(Arc<Source>),
    /// Records already cut from a stream.
    Portion(Arc<Source>, super::stream::Portion),
}

impl Piece {
    pub fn source(&self) -> &Arc<Source> {
        match self {
            Self::Range(source, _) | Self::Whole(source) | Self::Portion(source, _) => source,
        }
    }

    /// Its rows, if its source is a table.
    pub fn rows(&self) -> Option<Range<u64>> {
        let Self::Range(source, bytes) = self else { return None };
        source.rows_in(bytes)
    }

    /// Its bytes as stored.
    pub fn size(&self) -> u64 {
        match self {
            Self::Range(source, range) if range.start == source.first_row => range.end,
            Self::Range(_, range) => range.end - range.start,
            Self::Whole(source) => source.stored_bytes().unwrap_or(0),
            Self::Portion(_, portion) => portion.stored_bytes,
        }
    }
}

impl Source {
    pub fn new(location: Location, size: Option<u64>, reader: &Arc<Reader>) -> Self {
        let named_archive = match &location {
            Location::Local(path) => Archive::of(path.as_encoded_bytes()),
            _ => None,
        };
        Self {
            location,
            size,
            stamp: None,
            version: Version::default(),
            named_archive,
            rows: None,
            header: None,
            first_row: 0,
            part: None,
            split: None,
            limit: None,
            number: 0,
            done: Vec::new(),
            reader: Arc::clone(reader),
        }
    }

    pub fn local(path: impl Into<std::ffi::OsString>, metadata: &Metadata, reader: &Arc<Reader>) -> Self {
        let source =
            Self::new(Location::Local(path.into()), metadata.is_file().then_some(metadata.len()), reader);
        Self { stamp: Stamp::of(metadata), ..source }
    }

    pub fn remote(url: String, path: &str, size: u64, version: Version, reader: &Arc<Reader>) -> Self {
        let named_archive = Archive::of(path.as_bytes());
        Self { version, named_archive, ..Self::new(Location::Remote(url), Some(size), reader) }
    }

    /// The file as its user knows it. Stored records and those in memory have none.
    pub fn path(&self) -> Option<std::ffi::OsString> {
        let is_known = self.location != Location::Memory
            && !matches!(self.reader.format, Format::Stored(_) | Format::Saved(_));
        is_known.then(|| self.location.name())
    }

    pub fn archive(&self) -> Option<Archive> {
        self.named_archive.filter(|_| self.rows.is_none())
    }

    pub fn stored_bytes(&self) -> Option<u64> {
        if let Some(rows) = &self.rows {
            return Some(rows.weight);
        }
        self.size
            .filter(|_| self.limit.is_none())
            .map(|size| self.split.as_ref().map_or(size, |split| split.range.end - split.range.start))
    }

    /// Whether earlier runs have mapped all of it.
    pub fn is_done(&self) -> bool {
        self.done.first() == Some(&self.spots())
    }

    /// A guess at the size once decompressed.
    pub fn expected_bytes(&self) -> Option<u64> {
        self.stored_bytes().map(|size| if self.archive().is_some() { size * 4 } else { size })
    }

    fn rows_in(&self, bytes: &Range<u64>) -> Option<Range<u64>> {
        let row = |rows: &Rows, byte: u64| {
            (u128::from(byte) * u128::from(rows.count.min(self.limit.unwrap_or(u64::MAX)))
                / u128::from(rows.weight.max(1))) as u64
        };
        self.rows.as_ref().map(|rows| row(rows, bytes.start)..row(rows, bytes.end))
    }

    /// Whether a reader can start in the middle. A file that would be misread is left to a stream, which says why.
    pub fn is_seekable(&self, host: &dyn Host) -> Result<bool> {
        if self.stored_bytes().is_none() || self.archive().is_some() || self.version.is_inexact {
            return Ok(false);
        }
        let Reader { format, encoding, .. } = &*self.reader;
        if !format.starts_anywhere() || matches!(encoding, Encoding::Codec(_)) {
            return Ok(!format.is_text());
        }
        self.take_sample()?;
        let Some(range) = self.head() else { return Ok(true) };
        let head = &mut [0; HEAD_BYTES][..range.end as usize];
        self.read_exact_at(host, 0, head)?;
        Ok(utf8::marked_codec(head).is_none() && head::misfit(format, head).is_none())
    }

    /// The bytes that `is_seekable` reads.
    pub(super) fn head(&self) -> Option<Range<u64>> {
        let is_text = self.reader.format.is_lines() && self.reader.encoding == Encoding::Utf8;
        self.size.filter(|_| is_text && self.archive().is_none()).map(|size| 0..size.min(HEAD_BYTES as u64))
    }

    pub(super) fn take_sample(&self) -> Result<()> {
        let (Some(stamp), Location::Local(path)) = (&self.stamp, &self.location) else { return Ok(()) };
        File::open(path)
            .and_then(|file| stamp.take_sample(&file))
            .map_err(|error| Error::reading(path, error))
    }

    /// Reads bytes that were there when the source was listed.
    pub fn read_exact_at(&self, host: &dyn Host, offset: u64, into: &mut [u8]) -> Result<()> {
        let read = match &self.location {
            Location::Local(path) => {
                let file = File::open(path).map_err(|error| Error::reading(path, error))?;
                let read =
                    platform::read_at(&file, offset, into).map_err(|error| Error::reading(path, error))?;
                // Only lines can be added to a file without changing what it held.
                if self.has_grown(&file)? && self.rows.is_some() {
                    return Err(self.changed());
                }
                read
            }
            Location::Remote(url) => host.read_at(url, &self.version.tag, offset, into)?,
            location => location.read_at(host, offset, into)?,
        };
        if read == into.len() { Ok(()) } else { Err(self.changed()) }
    }

    /// Starts to read just these bytes, if they are remote.
    pub fn expect(&self, host: &dyn Host, range: Range<u64>) -> Result<Option<Expected>> {
        match &self.location {
            Location::Remote(url) if !range.is_empty() => {
                host.expect(url, &self.version.tag, range).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Fails if the file has changed in any other way.
    fn has_grown(&self, file: &File) -> Result<bool> {
        let change = self.stamp.as_ref().map_or(Ok(Change::None), |stamp| stamp.change(file));
        match change.map_err(|error| Error::reading(self.location.name(), error))? {
            Change::Other => Err(self.changed()),
            change => Ok(change == Change::Grown),
        }
    }

    /// Where a file of lines ends: where it did when it was listed or, if it has grown, with the line that was
    /// being written then.
    pub fn end(&self) -> Result<u64> {
        match &self.location {
            Location::Local(path) => {
                self.end_in(&File::open(path).map_err(|error| Error::reading(path, error))?)
            }
            _ => Ok(self.size.unwrap_or(0)),
        }
    }

    fn end_in(&self, file: &File) -> Result<u64> {
        let (Some(stamp), true) = (&self.stamp, self.has_grown(file)?) else {
            return Ok(self.size.unwrap_or(0));
        };
        let end = stamp.line_end(file).map_err(|error| Error::reading(self.location.name(), error))?;
        end.ok_or_else(|| self.error(None, message!("the file is growing, and its last line is half written; run the job again once that is complete")))
    }

    pub(super) fn changed(&self) -> Error {
        self.error(None, message!("the file was truncated, rewritten or replaced while it was being read; run the job again once it is complete"))
    }

    pub fn error(&self, line: Option<u64>, cause: Message) -> Error {
        Error::Input { path: self.location.name(), line, cause }
    }

    /// Why a record does not decode.
    pub fn explain(&self, record: &[u8]) -> Message {
        let is_parquet = self.location.name().as_encoded_bytes().ends_with(b".parquet");
        let codec = if let Encoding::Codec(codec) = &self.reader.encoding { Some(&**codec) } else { None };
        utf8::explain(codec, if is_parquet { b"PAR1" } else { record })
    }

    /// The lines before the record are those in the first `uncounted` bytes, and `lines_before` more.
    pub fn bad_record(&self, uncounted: u64, lines_before: u64, record: &[u8], cause: Message) -> BadRecord {
        BadRecord {
            path: self.path().unwrap_or_else(|| Location::Memory.name()),
            line: self.reader.format.is_text().then_some(lines_before + 1),
            uncounted: (uncounted > 0).then(|| (self.location.clone(), uncounted)),
            record: record[..record.len().min(BadRecord::KEPT_BYTES)].to_vec(),
            cause,
            blame: Blame::Input,
            raised: None,
        }
    }

    /// Reads a local file from its start. Plain lines stop at `end`, since a growing file's own end is often
    /// mid-line.
    fn open_local(self: Arc<Self>, path: &OsStr, host: Arc<dyn Host>) -> Result<impl Read + Send + use<>> {
        let mut file = File::open(path).map_err(|error| Error::reading(path, error))?;
        if self.size >= Some(STREAM_READ as u64) {
            self.take_sample()?;
        }
        let is_plain = self.archive().is_none() && !matches!(self.reader.encoding, Encoding::Codec(_));
        let has_lines = is_plain && self.stamp.is_some() && !matches!(self.reader.format, Format::Whole);
        let (mut offset, mut end) = (0, self.size.filter(|_| has_lines));
        Ok(ReadFn(move |into: &mut [u8]| {
            if end == Some(offset) {
                end = Some(self.end_in(&file)?);
            }
            let room = end.map_or(into.len(), |end| into.len().min(end.saturating_sub(offset) as usize));
            let count = if room == 0 { 0 } else { read_some(&mut file, &mut into[..room], &self, &*host)? };
            offset += count as u64;
            if count == 0 && room > 0 { self.has_grown(&file).map(|_| 0) } else { Ok(count) }
        }))
    }

    /// The bytes as stored. Its errors are engine errors, which tells them from those of a decompressor.
    pub fn open(self: &Arc<Self>, context: &Context) -> Result<Box<dyn Read + Send>> {
        let (source, host) = (Arc::clone(self), Arc::clone(&context.host));
        Ok(match &self.location {
            Location::Local(path) => Box::new(source.open_local(path, host)?),
            Location::Standard => {
                Box::new(ReadFn(move |into: &mut [u8]| read_some(&mut io::stdin(), into, &source, &*host)))
            }
            Location::Remote(_) => {
                let end = if self.version.is_inexact { u64::MAX } else { self.size.unwrap_or(0) };
                let mut blocks = Blocks::new(self, &host, 0..end, ahead::block_bytes(context));
                Box::new(Refilled::new(move |buffer: &mut Vec<u8>| {
                    buffer.clear();
                    blocks.append_to(buffer)
                }))
            }
            Location::Memory => Box::new(Refilled::new(move |buffer: &mut Vec<u8>| {
                *buffer = host.next_frames(source.reader.input)?;
                Ok(())
            })),
        })
    }
}

/// A stream asks for this much at once, so a smaller file is read in one go.
pub const STREAM_READ: usize = 64 << 10;

fn read_some(from: &mut impl Read, into: &mut [u8], source: &Source, host: &dyn Host) -> Result<usize> {
    loop {
        match from.read(into) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => host.poll()?,
            read => return read.map_err(|error| Error::reading(source.location.name(), error)),
        }
    }
}

pub struct ReadFn<F>(pub F);

impl<F: FnMut(&mut [u8]) -> Result<usize>> Read for ReadFn<F> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        Ok(self.0(into)?)
    }
}

/// Reads from a function that replaces a buffer with the next bytes, or leaves it empty at the end.
pub struct Refilled<F> {
    refill: F,
    buffer: io::Cursor<Vec<u8>>,
}

impl<F: FnMut(&mut Vec<u8>) -> Result<()>> Refilled<F> {
    pub fn new(refill: F) -> Self {
        Self { refill, buffer: io::Cursor::default() }
    }
}

impl<F: FnMut(&mut Vec<u8>) -> Result<()>> Read for Refilled<F> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.buffer.position() == self.buffer.get_ref().len() as u64 {
            (self.refill)(self.buffer.get_mut())?;
            self.buffer.set_position(0);
        }
        self.buffer.read(into)
    }
}
