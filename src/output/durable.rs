//! Local files that are on the disk, and not just in its cache, when the job returns.
//!
//! A thread of its own keeps the disk busy with a queue of buffers, and syncs as it goes, so that the last
//! sync is short. A large file bypasses the page cache, which saves a copy and does not evict the input.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use crate::error::message;
use crate::runtime::{Context, Sink, platform};
use crate::{Error, Location, Result};

const ALIGNMENT: usize = 4096;
const BUFFER_BYTES: usize = 2 << 20;
/// Enough buffers to take what the job produces during one sync.
const LONGEST_QUEUE: usize = 16;
/// A file this small stays in the page cache, where its reader will find it.
const CACHED_BYTES: u64 = 16 << 20;
const SYNC_BYTES: u64 = 32 << 20;
/// Files that are synced at once share the disk's flushes, which is most of the time that small ones take.
const SYNCED_TOGETHER: usize = 8;

enum Request {
    Open(PathBuf),
    Write(Buffer),
    Close,
}

/// Bytes that begin at an aligned address.
struct Buffer {
    bytes: Vec<u8>,
    start: usize,
}

struct Shared {
    spares: Mutex<Vec<Buffer>>,
    thread: Mutex<Option<JoinHandle<Result<()>>>>,
}

impl Shared {
    fn join(&self) -> Result<()> {
        let thread = self.thread.lock().unwrap().take().ok_or(Error::Cancelled)?;
        thread.join().unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
    }
}

/// Writes one file after another in the background, from the first that it creates.
#[derive(Default)]
pub struct Disk(Option<Queue>);

#[derive(Clone)]
struct Queue {
    requests: SyncSender<Request>,
    shared: Arc<Shared>,
}

impl Queue {
    fn start(context: &Context) -> Self {
        let (requests, requested) =
            sync_channel((context.budget.merge / 2 / BUFFER_BYTES).clamp(1, LONGEST_QUEUE));
        let shared = Arc::new(Shared { spares: Mutex::default(), thread: Mutex::default() });
        let own = Arc::clone(&shared);
        *shared.thread.lock().unwrap() = Some(std::thread::spawn(move || serve(requested, &own.spares)));
        Self { requests, shared }
    }

    /// The thread stops listening only when it has failed.
    fn send(&self, request: Request) -> Result<()> {
        self.requests.send(request).or_else(|_| self.shared.join())
    }
}

impl Disk {
    pub fn create(&mut self, context: &Context, location: &Location) -> Result<Box<dyn Sink>> {
        let Location::Local(path) = location else { return location.create(&*context.host) };
        let queue = self.0.get_or_insert_with(|| Queue::start(context)).clone();
        queue.send(Request::Open(path.into()))?;
        Ok(Box::new(Durable { queue, buffer: Buffer { bytes: Vec::new(), start: 0 } }))
    }

    /// Waits until the files, which must all be finished, are synced.
    pub fn finish(mut self) -> Result<()> {
        self.stop()
    }

    fn stop(&mut self) -> Result<()> {
        let Some(Queue { requests, shared }) = self.0.take() else { return Ok(()) };
        drop(requests);
        shared.join()
    }
}

/// A failed job must not leave the thread creating files in a folder that is being removed.
impl Drop for Disk {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}

/// Its first buffer grows as needed, and is written through the cache, so it need not be aligned.
struct Durable {
    queue: Queue,
    buffer: Buffer,
}

impl Sink for Durable {
    fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        loop {
            let room = self.buffer.start + BUFFER_BYTES - self.buffer.bytes.len();
            self.buffer.bytes.extend_from_slice(bytes.split_off(..room.min(bytes.len())).unwrap());
            if bytes.is_empty() {
                return Ok(());
            }
            let spare = self.queue.shared.spares.lock().unwrap().pop();
            let mut next = spare.map(|spare| spare.bytes).unwrap_or_default();
            next.clear();
            next.reserve_exact(BUFFER_BYTES + ALIGNMENT);
            let start = next.as_ptr().align_offset(ALIGNMENT);
            next.resize(start, 0);
            self.queue
                .send(Request::Write(std::mem::replace(&mut self.buffer, Buffer { bytes: next, start })))?;
        }
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.queue.send(Request::Write(self.buffer))?;
        self.queue.send(Request::Close)
    }
}

fn serve(requests: Receiver<Request>, spares: &Mutex<Vec<Buffer>>) -> Result<()> {
    let mut unsynced = Vec::new();
    while let Ok(Request::Open(path)) = requests.recv() {
        let file = create(&path)?;
        write_file(&file, &path, &requests, spares).map_err(|error| failure(&path, error))?;
        unsynced.push((file, path));
        if unsynced.len() == SYNCED_TOGETHER {
            sync(std::mem::take(&mut unsynced))?;
        }
    }
    sync(unsynced)
}

fn failure(path: &Path, error: io::Error) -> Error {
    Error::writing(path.parent().unwrap_or(path), error)
}

fn create(path: &Path) -> Result<File> {
    // A folder for `partition_by` has `=` in its name. One that has none is the job's own, and is not made again.
    let is_own =
        |folder: &&Path| folder.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'='));
    let folders: Vec<_> = path.ancestors().skip(1).take_while(is_own).collect();
    let made = folders.into_iter().rev().try_for_each(|folder| {
        std::fs::create_dir(folder).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })
    });
    made.and_then(|()| File::create_new(path)).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => Error::Job(message!(
            "this disk takes two values of `partition_by` for the one folder {}; make their letter case agree",
            path.parent().unwrap_or(path).display()
        )),
        _ => failure(path, error),
    })
}

fn sync(files: Vec<(File, PathBuf)>) -> Result<()> {
    let sync = |(file, path): &(File, PathBuf)| file.sync_data().map_err(|error| failure(path, error));
    let Some((first, others)) = files.split_first() else { return Ok(()) };
    std::thread::scope(|scope| {
        let start = |one| std::thread::Builder::new().spawn_scoped(scope, move || sync(one)).map_err(|_| one);
        let started: Vec<_> = others.iter().map(start).collect();
        sync(first)?;
        started.into_iter().try_for_each(|thread| {
            thread.map_or_else(sync, |thread| thread.join().expect("a sync cannot panic"))
        })
    })
}

fn write_file(
    file: &File,
    path: &Path,
    requests: &Receiver<Request>,
    spares: &Mutex<Vec<Buffer>>,
) -> io::Result<()> {
    let (mut direct, mut written) = (None, 0);
    while let Ok(Request::Write(buffer)) = requests.recv() {
        if written == CACHED_BYTES {
            direct = platform::open_direct(path);
        }
        let bytes = &buffer.bytes[buffer.start..];
        // Some file systems open a direct handle and refuse its writes. A real fault shows again below.
        direct.take_if(|direct| bytes.len() < BUFFER_BYTES || write_at(direct, written, bytes).is_err());
        if direct.is_none() {
            write_at(file, written, bytes)?;
        }
        written += bytes.len() as u64;
        // A file's last buffer is not reused, or many small parts would pile theirs up.
        spares.lock().unwrap().extend((bytes.len() == BUFFER_BYTES).then_some(buffer));
        if written.is_multiple_of(SYNC_BYTES) {
            file.sync_data()?;
        }
    }
    Ok(())
}

fn write_at(mut file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(bytes)
}
