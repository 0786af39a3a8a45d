//! Local files that are on the disk, and not just in its cache, when the job returns.
//!
//! A large file bypasses the page cache, which saves a copy and does not evict the input. Another thread
//! syncs it while it grows, so that the last sync is short.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use crate::runtime::{Context, Location, Sink, platform};
use crate::{Error, Result};

const ALIGNMENT: usize = 4096;
const WRITE_BYTES: usize = 4 << 20;
/// A file this small stays in the page cache, where its reader will find it.
const CACHED_BYTES: u64 = 4 * WRITE_BYTES as u64;
const SYNC_BYTES: u64 = 8 * WRITE_BYTES as u64;

struct Shared {
    file: File,
    path: PathBuf,
}

impl Shared {
    fn failure(&self, error: io::Error) -> Error {
        failure(&self.path, error)
    }
}

fn failure(path: &Path, error: io::Error) -> Error {
    Error::writing(path.parent().unwrap_or(path), error)
}

/// Syncs files in the background, from the first that it creates.
#[derive(Default)]
pub struct Syncer(Option<(Requests, JoinHandle<Result<()>>)>);

type Requests = SyncSender<Arc<Shared>>;

impl Syncer {
    pub fn create(&mut self, context: &Context, location: &Location) -> Result<Box<dyn Sink>> {
        let Location::Local(path) = location else {
            return location.create(&*context.host);
        };
        let path = PathBuf::from(path);
        let file = File::create(&path).map_err(|error| failure(&path, error))?;
        let (requests, _) = self.0.get_or_insert_with(|| {
            let (requests, requested) = sync_channel::<Arc<Shared>>(0);
            let sync = move || {
                requested
                    .iter()
                    .try_for_each(|shared| shared.file.sync_data().map_err(|error| shared.failure(error)))
            };
            (requests, std::thread::spawn(sync))
        });
        let (shared, requests) = (Arc::new(Shared { file, path }), requests.clone());
        Ok(Box::new(Durable {
            shared,
            requests,
            direct: None,
            buffer: Vec::new(),
            start: 0,
            written: 0,
            synced: 0,
        }))
    }

    /// Waits for the files, which must all be finished, and reports the first sync that failed.
    pub fn finish(self) -> Result<()> {
        let Some((requests, thread)) = self.0 else { return Ok(()) };
        drop(requests);
        thread.join().unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
    }
}

struct Durable {
    shared: Arc<Shared>,
    requests: Requests,
    direct: Option<File>,
    /// Bytes wait here, from the aligned `start` on, while `direct` is in use.
    buffer: Vec<u8>,
    start: usize,
    written: u64,
    synced: u64,
}

impl Durable {
    fn write_out(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            if self.direct.is_some() {
                let room = self.start + WRITE_BYTES - self.buffer.len();
                self.buffer.extend_from_slice(bytes.split_off(..room.min(bytes.len())).unwrap());
                if self.buffer.len() == self.start + WRITE_BYTES {
                    self.write_direct()?;
                }
                continue;
            }
            let room =
                if self.written < CACHED_BYTES { (CACHED_BYTES - self.written) as usize } else { usize::MAX };
            self.write_cached(bytes.split_off(..room.min(bytes.len())).unwrap())?;
            if self.written == CACHED_BYTES {
                self.direct = platform::open_direct(&self.shared.path);
                self.buffer = Vec::with_capacity(WRITE_BYTES + ALIGNMENT);
                self.start = self.buffer.as_ptr().align_offset(ALIGNMENT);
                self.buffer.resize(self.start, 0);
            }
        }
        Ok(())
    }

    fn write_cached(&mut self, bytes: &[u8]) -> io::Result<()> {
        write_at(&self.shared.file, self.written, bytes)?;
        self.written += bytes.len() as u64;
        Ok(())
    }

    fn write_direct(&mut self) -> io::Result<()> {
        // Some file systems open such a handle and refuse its writes. A real fault shows again in the retry.
        if write_at(self.direct.as_ref().unwrap(), self.written, &self.buffer[self.start..]).is_err() {
            return self.end_direct();
        }
        self.written += WRITE_BYTES as u64;
        self.buffer.truncate(self.start);
        Ok(())
    }

    fn end_direct(&mut self) -> io::Result<()> {
        self.direct = None;
        let buffer = std::mem::take(&mut self.buffer);
        self.write_cached(buffer.get(self.start..).unwrap_or_default())
    }
}

fn write_at(mut file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(bytes)
}

impl Sink for Durable {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.write_out(bytes).map_err(|error| self.shared.failure(error))?;
        if self.written - self.synced >= SYNC_BYTES
            && self.requests.try_send(Arc::clone(&self.shared)).is_ok()
        {
            self.synced = self.written;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.end_direct().map_err(|error| self.shared.failure(error))?;
        // The syncer refuses only after a failure, which its own `finish` reports.
        let _ = self.requests.send(self.shared);
        Ok(())
    }
}
