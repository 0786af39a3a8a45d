//! Walks the records of one run that lie in a key range.

use std::borrow::Cow;

use super::blocks::Blocks;
use super::range::{Edge, Extent, is_left};
use super::record::Span;
use super::run::Run;
use crate::Result;
use crate::runtime::Context;

pub struct Cursor<'a> {
    /// Whole records; those from `record.end` up to `end` are still to come.
    pub bytes: Cow<'a, [u8]>,
    pub record: Span,
    end: usize,
    blocks: Blocks<'a>,
    from: Edge<'a>,
    to: Edge<'a>,
}

impl<'a> Cursor<'a> {
    /// The cursor starts before its first record.
    pub fn new(context: &'a Context, run: &'a Run, extent: Extent<'a>, window_bytes: usize) -> Self {
        let blocks = Blocks::new(context, run, extent.blocks, window_bytes);
        Self {
            bytes: Cow::default(),
            record: Span::default(),
            end: 0,
            blocks,
            from: extent.from,
            to: extent.to,
        }
    }

    #[inline(always)]
    pub fn advance(&mut self) -> Result<bool> {
        if !self.has_next_loaded() && !self.next_window()? {
            return Ok(false);
        }
        self.record = Span::at(&self.bytes, self.record.end);
        // A merge follows more runs at once than the processor's own prefetcher does.
        crate::runtime::platform::prefetch(self.bytes.as_ptr().wrapping_add(self.record.end + 128));
        Ok(true)
    }

    #[inline(always)]
    pub fn key(&self) -> &[u8] {
        self.record.key(&self.bytes)
    }

    /// Whether `advance` will leave `bytes` as they are.
    #[inline(always)]
    pub fn has_next_loaded(&self) -> bool {
        self.record.end < self.end
    }

    #[cold]
    fn next_window(&mut self) -> Result<bool> {
        while self.record.end >= self.end {
            // The reader gets its buffer back, to reuse.
            if self.blocks.run.packing.is_none() {
                self.blocks.bytes = std::mem::take(&mut self.bytes);
            }
            if !self.blocks.advance()? {
                return Ok(false);
            }
            let last_block = match self.blocks.run.packing {
                Some(packing) => packing.to_records(&self.blocks, self.bytes.to_mut()),
                None => {
                    self.bytes = std::mem::take(&mut self.blocks.bytes);
                    self.blocks.start_of(self.blocks.loaded.end - 1)
                }
            };
            self.record.end =
                pass(&self.bytes, 0, std::mem::replace(&mut self.from, Edge::Exact)).unwrap_or(0);
            let to = if self.blocks.is_last_window() { self.to } else { Edge::Exact };
            self.end = pass(&self.bytes, last_block, to).unwrap_or(self.bytes.len());
        }
        Ok(true)
    }
}

/// The offset of the first record from `start` on that is right of an edge inside these bytes.
fn pass(bytes: &[u8], mut start: usize, edge: Edge) -> Option<usize> {
    let Edge::Key { key, after_equal } = edge else { return None };
    while start < bytes.len() {
        let record = Span::at(bytes, start);
        if !is_left(after_equal, record.key(bytes).cmp(key)) {
            break;
        }
        start = record.end;
    }
    Some(start)
}
