//! Reads from a store ahead of need. A request takes far longer than a thread takes to use what it brings.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::{Piece, Source, parquet, read};
use crate::runtime::{Context, Expected, Host};
use crate::{Location, Result};

/// Large enough that a request costs little beside its transfer.
const LARGEST_BLOCK: u64 = 16 << 20;
const LEAST_BLOCK: u64 = 256 << 10;
/// How many blocks of a file are on their way.
const BLOCKS_AHEAD: u64 = 4;

/// The bytes that one thread may have on their way. A budget that merging cannot use up has more to spare.
pub fn room(context: &Context) -> u64 {
    let spare = (context.budget.total / context.threads() / 16) as u64;
    (context.budget.merge as u64 / 4).max(spare.min(BLOCKS_AHEAD * LARGEST_BLOCK))
}

/// How much of a file one request asks for.
pub fn block_bytes(context: &Context) -> u64 {
    (room(context) / BLOCKS_AHEAD).clamp(LEAST_BLOCK, LARGEST_BLOCK)
}

/// The first bytes that reading a remote piece will ask for.
pub fn first_read(context: &Context, piece: &Piece) -> Option<Range<u64>> {
    let source = piece.source();
    let (Location::Remote(_), Some(size)) = (&source.location, source.size) else { return None };
    match piece {
        Piece::Range(_, range) if source.rows.is_some() => {
            (range.start == 0).then(|| parquet::first_read(source))
        }
        Piece::Range(_, range) => Some(read::first_read(source, range)),
        Piece::Whole(_) if source.split.is_none() && !source.version.is_inexact => {
            Some(0..size.min(block_bytes(context)))
        }
        _ => None,
    }
}

/// Starts the first reads of these pieces, as far as there is room.
pub fn expect_pieces(context: &Context, pieces: &[Piece]) -> Result<Vec<Expected>> {
    let (mut expected, mut bytes) = (Vec::new(), 0);
    for piece in pieces {
        if let Some(range) = first_read(context, piece).filter(|_| bytes < room(context)) {
            bytes += range.end - range.start;
            expected.extend(piece.source().expect(&*context.host, range)?);
        }
    }
    Ok(expected)
}

/// Reads a stretch of a remote file a block at a time.
pub struct Blocks {
    source: Arc<Source>,
    host: Arc<dyn Host>,
    pub rest: Range<u64>,
    step: u64,
    /// Whoever wants only a header reads one block, so none is asked ahead until the second.
    has_begun: bool,
    /// Those that follow each other from the start of `rest`.
    expected: VecDeque<Option<Expected>>,
}

impl Blocks {
    pub fn new(source: &Arc<Source>, host: &Arc<dyn Host>, rest: Range<u64>, step: u64) -> Self {
        let (source, host) = (Arc::clone(source), Arc::clone(host));
        Self { source, host, rest, step, has_begun: false, expected: VecDeque::new() }
    }

    fn block(&self, number: u64) -> Range<u64> {
        let edge = |number: u64| self.rest.end.min(self.rest.start.saturating_add(number * self.step));
        edge(number)..edge(number + 1)
    }

    /// Has this many blocks on their way.
    pub fn expect(&mut self, count: u64) -> Result<()> {
        for number in self.expected.len() as u64..if self.source.version.in_order { 0 } else { count } {
            let expected = self.source.expect(&*self.host, self.block(number))?;
            self.expected.push_back(expected);
        }
        Ok(())
    }

    /// Goes on from another offset.
    pub fn skip_to(&mut self, offset: u64) {
        self.rest.start = offset.min(self.rest.end);
        self.expected.clear();
    }

    /// Adds the next block to `buffer`, or nothing at the end.
    pub fn append_to(&mut self, buffer: &mut Vec<u8>) -> Result<()> {
        if std::mem::replace(&mut self.has_begun, true) {
            self.expect(BLOCKS_AHEAD)?;
        }
        let (block, filled) = (self.block(0), buffer.len());
        buffer.resize(filled + (block.end - block.start) as usize, 0);
        match &self.source.location {
            _ if block.is_empty() => {}
            Location::Remote(url) if self.source.version.is_inexact => {
                let count =
                    self.host.read_at(url, &self.source.version.tag, block.start, &mut buffer[filled..])?;
                if filled + count < buffer.len() {
                    buffer.truncate(filled + count);
                    self.rest.end = block.end;
                }
            }
            _ => self.source.read_exact_at(&*self.host, block.start, &mut buffer[filled..])?,
        }
        self.rest.start = block.end;
        self.expected.pop_front();
        Ok(())
    }
}
