//! Reads consecutive blocks of a run, a window at a time, and checks those that come from a file.

use std::borrow::Cow;
use std::ops::Range;

use super::run::{Run, Spill, Storage};
use crate::runtime::Context;
use crate::{Error, Result};

pub struct Blocks<'a> {
    context: &'a Context,
    pub run: &'a Run,
    /// The blocks not yet loaded.
    ahead: Range<usize>,
    window_bytes: u64,
    /// The blocks in `bytes`.
    pub loaded: Range<usize>,
    pub bytes: Cow<'a, [u8]>,
}

impl<'a> Blocks<'a> {
    pub fn new(context: &'a Context, run: &'a Run, blocks: Range<usize>, window_bytes: usize) -> Self {
        Self {
            context,
            run,
            ahead: blocks,
            window_bytes: window_bytes as u64,
            loaded: 0..0,
            bytes: Cow::default(),
        }
    }

    pub fn is_last_window(&self) -> bool {
        self.ahead.is_empty()
    }

    /// Loads the next window, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        let (index, first) = (&self.run.index, self.ahead.start);
        if self.ahead.is_empty() {
            return Ok(false);
        }
        let end = match self.run.storage {
            Storage::Memory { .. } if self.run.packing.is_none() => self.ahead.end,
            _ => (first + 1..self.ahead.end)
                .find(|&end| index.weight(first..end + 1) > self.window_bytes)
                .unwrap_or(self.ahead.end),
        };
        (self.loaded, self.ahead.start) = (first..end, end);
        let (start, size) = (index.offset(first), index.size(first..end) as usize);
        let (location, base) = match &self.run.storage {
            Storage::Memory { bytes, .. } => {
                self.bytes = Cow::Borrowed(&bytes[start as usize..][..size]);
                return Ok(true);
            }
            Storage::Spilled(Spill(location)) => (location, 0),
            Storage::Shared { location, offset } => (location, *offset),
        };
        self.context.check()?;
        self.bytes.to_mut().resize(size, 0);
        let read = location.read_at(&*self.context.host, base + start, self.bytes.to_mut())?;
        let is_intact = |block| crc32fast::hash(self.block(block)) == index.checksum(block);
        if read == size && self.loaded.clone().all(is_intact) {
            Ok(true)
        } else {
            Err(Error::damaged(location.name()))
        }
    }

    /// Where a loaded block starts in `bytes`.
    pub fn start_of(&self, block: usize) -> usize {
        self.run.index.size(self.loaded.start..block) as usize
    }

    pub fn block(&self, block: usize) -> &[u8] {
        &self.bytes[self.start_of(block)..self.start_of(block + 1)]
    }
}
