//! Shares the input out in advance, for tasks that cannot ask for more.

use std::ops::Range;
use std::sync::Arc;

use super::splits::{piece, seekable_ranges};
use super::{Piece, Source};
use crate::Result;
use crate::runtime::Context;

/// Divides sources into about `count` lists of neighbouring pieces.
pub fn divide(context: &Context, sources: &[Arc<Source>], count: u64) -> Result<Vec<Vec<Piece>>> {
    let weight = |source: &Source| source.expected_bytes().unwrap_or(0).max(1);
    let share = sources.iter().map(|source| weight(source)).sum::<u64>().div_ceil(count).max(1);
    let (mut lists, mut room) = (Vec::<Vec<Piece>>::new(), 0);
    let pieces = sources.iter().cloned().map(Piece::Whole).collect();
    let pieces = super::csv_ranges::cut(context, pieces, (share / 8).clamp(1, 8 << 20), context.threads())?;
    let ranges = seekable_ranges(&*context.host, &pieces, |source| weight(source) <= share / 4 + 1)?;
    for (whole, mut rest) in pieces.iter().zip(ranges) {
        let source = whole.source();
        loop {
            if room == 0 {
                lists.push(Vec::new());
                room = share;
            }
            let taken = rest.as_mut().map(|rest| {
                let start = rest.start;
                rest.start = if source.header.is_some() { rest.end } else { rest.end.min(start + room) };
                start..rest.start
            });
            room =
                room.saturating_sub(taken.as_ref().map_or(weight(source), |taken| taken.end - taken.start));
            lists.last_mut().unwrap().push(piece(Arc::clone(source), taken));
            if rest.as_ref().is_none_or(Range::is_empty) {
                break;
            }
        }
    }
    Ok(lists)
}
