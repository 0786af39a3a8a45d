//! Reads and writes bytes at any kind of location.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use super::{Host, platform};
use crate::{Error, Location, Result};

/// A file being written. It is complete only once `finish` succeeds.
pub trait Sink: Send {
    fn write(&mut self, bytes: &[u8]) -> Result<()>;
    fn finish(self: Box<Self>) -> Result<()>;
}

impl Location {
    /// Returns less than asked only at the end of the file. The file is open just for this call, so a job
    /// holds at most one descriptor a thread however many runs it merges.
    pub fn read_at(&self, host: &dyn Host, offset: u64, into: &mut [u8]) -> Result<usize> {
        match self {
            Self::Local(path) => File::open(path)
                .and_then(|file| platform::read_at(&file, offset, into))
                .map_err(|error| Error::reading(path, error)),
            Self::Remote(url) => host.read_at(url, "", offset, into),
            Self::Standard | Self::Memory => unreachable!("streams are never read by range"),
        }
    }

    pub fn create(&self, host: &dyn Host) -> Result<Box<dyn Sink>> {
        match self {
            Self::Local(path) => {
                let folder = Path::new(path).parent().unwrap_or(Path::new(path)).as_os_str().to_owned();
                let file = File::create(path).map_err(|error| Error::writing(&folder, error))?;
                Ok(Box::new(Plain { writer: file, name: folder }))
            }
            Self::Remote(url) => host.create(url),
            Self::Standard => Ok(Box::new(Plain { writer: io::stdout(), name: "<stdout>".into() })),
            Self::Memory => unreachable!("memory is only an input"),
        }
    }
}

struct Plain<W> {
    writer: W,
    name: OsString,
}

impl<W: Write + Send> Sink for Plain<W> {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.writer.write_all(bytes).map_err(|error| Error::writing(&self.name, error))
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.writer.flush().map_err(|error| Error::writing(&self.name, error))
    }
}
