//! What the engine asks of the program that embeds it.

use std::ffi::OsString;
use std::ops::Range;

use super::Sink;
use crate::Result;

/// Turns the next bytes of a file into UTF-8; the flag marks the file's end. What does not decode comes
/// back as invalid UTF-8, so that it is reported or skipped like any other undecodable line.
pub type Decoder = Box<dyn FnMut(&[u8], bool) -> Result<Vec<u8>> + Send>;

/// A read that is under way. Dropping this gives it up.
pub type Expected = Box<dyn Send + Sync>;

pub trait Host: Send + Sync {
    /// Reads a range of a remote file, and returns less than asked only at its end. It fails unless the file is
    /// still the `version` that was listed, which is empty for a job's own files.
    fn read_at(&self, url: &str, version: &str, offset: u64, into: &mut [u8]) -> Result<usize>;

    /// Starts a read, so that a `read_at` of just this range waits less.
    fn expect(&self, url: &str, version: &str, range: Range<u64>) -> Result<Expected>;

    fn create(&self, url: &str) -> Result<Box<dyn Sink>>;

    /// If the input `is_large`, it is worth some milliseconds to make a quicker one.
    fn decoder(&self, path: OsString, codec: &str, replace: bool, is_large: bool) -> Result<Decoder>;

    /// The next frames of an input that lives in the host's memory; empty at its end.
    fn next_frames(&self, input: u32) -> Result<Vec<u8>>;

    /// The first of these rows of a data frame, and perhaps more of them.
    fn frame_rows(&self, input: u32, rows: Range<u64>) -> Result<arrow_array::StructArray>;

    /// The value that stands for an opaque or special one in text and JSON, and holds neither. Both are tokens.
    fn plain(&self, tokens: &[u8]) -> Result<Vec<u8>>;

    /// The tokens that stand for the content of an opaque value in a table. They hold nothing opaque.
    fn cell(&self, opaque: &[u8]) -> Result<Vec<u8>>;

    /// Passes on what a command wrote to its stderr.
    fn log(&self, lines: &[u8]) -> Result<()>;

    /// Shows what a command says that it is doing.
    fn status(&self, text: &str) -> Result<()>;

    /// Called often while the engine runs on the host's own thread, which may have signals to handle.
    fn poll(&self) -> Result<()>;
}
