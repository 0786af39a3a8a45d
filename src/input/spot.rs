//! Places in a job's input that do not depend on how it is split, so that a later run can go on from them.

use std::ops::Range;

use super::boundary::Boundary;
use super::{Chunk, Piece, Position, Source, Wants};
use crate::formats::Format;

/// A source's number, an offset in it once it is decoded or else a row's number, and a place in the frame at that
/// offset. A record is in a range of spots if the cut before it is, or its frame and its place there.
pub type Spot = u128;

const SOURCE: Spot = 1 << 96;

pub fn position(spot: Spot) -> Position {
    ((spot >> 64) as u64, spot as u64)
}

fn offset_of(spot: Spot) -> u64 {
    (spot >> 32) as u64
}

impl Source {
    pub fn spot(&self, offset: u64, in_frame: usize) -> Spot {
        Spot::from(self.number) * SOURCE + (Spot::from(offset) << 32) + in_frame as Spot
    }

    pub fn spots(&self) -> Range<Spot> {
        self.spot(0, 0)..self.spot(0, 0) + SOURCE
    }

    /// The stretches that no earlier run has mapped, and that reach into `extent`.
    pub fn gaps(&self, extent: &Range<Spot>) -> Vec<Range<Spot>> {
        let (all, first) = (self.spots(), self.done.partition_point(|done| done.end <= extent.start));
        let mut start = first.checked_sub(1).map_or(all.start, |before| self.done[before].end);
        let gaps = self.done[first..]
            .iter()
            .cloned()
            .chain(std::iter::once(all.end..all.end))
            .map(|done| std::mem::replace(&mut start, done.end)..done.start);
        gaps.take_while(|gap| gap.start < extent.end)
            .filter(|gap| gap.start.max(extent.start) < gap.end.min(extent.end))
            .collect()
    }

    /// The ranges within these bytes in which a record that is still to be mapped may start.
    pub(super) fn remaining(&self, bytes: Range<u64>) -> Vec<Range<u64>> {
        if self.done.is_empty() || self.rows.is_some() {
            return vec![bytes];
        }
        let gaps = self.gaps(&(self.spot(bytes.start, 0)..self.spot(bytes.end, 0)));
        // A range of CSV must stay whole rows, and the rows of a frame come only with its start.
        if self.header.is_some() || gaps.is_empty() {
            return gaps.first().map(|_| bytes).into_iter().collect();
        }
        let end = |spot: Spot| {
            if spot == self.spots().end { u64::MAX } else { offset_of(spot) + u64::from(spot as u32 > 0) }
        };
        let mut ranges: Vec<_> = gaps
            .iter()
            .map(|gap| offset_of(gap.start).max(bytes.start)..end(gap.end).min(bytes.end))
            .collect();
        ranges.dedup_by(|next, last| (next.start < last.end).then(|| last.end = next.end).is_some());
        ranges
    }
}

impl Piece {
    /// The extents of a source's pieces follow each other, from its first spot to its last.
    pub fn extent(&self) -> Range<Spot> {
        let (source, all) = (self.source(), self.source().spots());
        let (own, is_first, is_last) = match self {
            Self::Whole(_) => return all,
            Self::Range(_, bytes) => (
                self.rows().unwrap_or(bytes.clone()),
                bytes.start <= source.first_row,
                Some(bytes.end) >= source.stored_bytes(),
            ),
            Self::Portion(_, own) => {
                (own.offset..own.offset + own.bytes.len() as u64, own.is_first, own.is_last)
            }
        };
        (if is_first { all.start } else { source.spot(own.start, 0) })..if is_last {
            all.end
        } else {
            source.spot(own.end, 0)
        }
    }
}

impl Chunk<'_> {
    /// The spot between the record at `start` and the one at `before`, if the chunk has one before it.
    pub fn spot(&self, start: usize, before: Option<usize>) -> Spot {
        match (&self.source.reader.format, before) {
            (format, _) if format.is_framed() => self.source.spot(self.offset, start),
            // A passage may start some way after its cut.
            (Format::Passages(_), _) => {
                self.source.spot(self.offset + before.map_or(0, |before| before as u64 + 1), 0)
            }
            _ => self.source.spot(self.offset + start as u64, 0),
        }
    }

    /// Only its records in `window`. If they come in frames, the chunk must be one.
    pub fn within(&self, window: &Range<Spot>, wants: Wants) -> Self {
        let (format, first) = (&self.source.reader.format, self.source.spot(self.offset, 0));
        if format.is_framed() {
            let place = |spot: Spot| spot.saturating_sub(first).min(u32::MAX.into()) as usize;
            return Self {
                starts: (self.starts.0.max(place(window.start)), self.starts.1.min(place(window.end))),
                ..*self
            };
        }
        let place =
            |spot: Spot| match (spot.saturating_sub(first) >> 32).min(self.bytes.len() as Spot) as usize {
                at if at == 0 || at == self.bytes.len() || matches!(format, Format::Csv(_)) => at,
                at => Boundary::of(format, wants).next(self.bytes, at).unwrap_or(self.bytes.len()),
            };
        let (start, end) = (place(window.start), place(window.end));
        let rest = self.with(&self.bytes[..end.max(start)]).from(start);
        let starts_mid_line =
            self.bytes[..start].last().map_or(self.starts_mid_line, |last| !matches!(last, b'\n' | b'\r'));
        Self { starts_mid_line: starts_mid_line && wants == Wants::Words, ..rest }
    }
}

/// Those of a table's rows that are in `window`.
pub(super) fn rows_within(source: &Source, rows: Range<u64>, window: &Range<Spot>) -> Range<u64> {
    let row = |spot: Spot| {
        (spot.saturating_sub(source.spot(0, 0)) >> 32).clamp(rows.start.into(), rows.end.into()) as u64
    };
    row(window.start)..row(window.end)
}
