//! `limit=`: finds where an input's first records end.

use std::sync::Arc;

use super::stream::Portion;
use super::{Reading, Rows, Source, Wants, for_each_record};
use crate::runtime::{Context, Counters};
use crate::{Error, Result};

/// The sources of one input, of which only the first `limit` records are to be read. A table is cut here. Anything
/// else becomes one stream, which counts as it is read.
pub fn limited(sources: Vec<Arc<Source>>, limit: u64) -> Vec<Arc<Source>> {
    let mut left = limit;
    let cut = |source: Arc<Source>| {
        let (own, mut source) = (Some(left).filter(|&left| left > 0)?, Arc::unwrap_or_clone(source));
        if let Some(Rows { count, weight, .. }) = &mut source.rows {
            left -= own.min(*count);
            *weight =
                (u128::from(*weight) * u128::from(own.min(*count))).div_ceil((*count).max(1).into()) as u64;
        }
        Some(Arc::new(Source { limit: Some(own), ..source }))
    };
    sources.into_iter().map_while(cut).collect()
}

/// Counts the portion's records against those that are `left`, and has it end where they do.
pub(super) fn count(
    context: &Context,
    source: &Arc<Source>,
    portion: &mut Portion,
    left: &mut u64,
) -> Result<()> {
    let mut until = None;
    let mut take = |spot| {
        until = Some(spot).filter(|_| *left == 0);
        *left = left.checked_sub(1).ok_or(Error::Cancelled)?;
        Ok(())
    };
    let mut reading = Reading::new(context, Wants::Records, false);
    // With a window, each frame is a chunk of its own, as it will be when it is mapped.
    reading.window = Some(source.spots());
    let counted = reading.deliver_portion(source, portion, &mut |chunk, undecodable| {
        let mut before = None;
        match undecodable {
            Some(_) => take(chunk.spot(0, None)),
            None => for_each_record(chunk, &mut Counters::default(), |record| {
                take(chunk.spot(record.start, before.replace(record.start)))
            }),
        }
    });
    portion.until = until;
    if until.is_some() { Ok(()) } else { counted }
}
