//! Reduces key ranges on all threads, and writes their parcels in order on the calling one.
//!
//! Each range has a bounded channel of its own. The writer drains them one after another, so a range that
//! runs far ahead waits, and memory stays within the budget.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, sync_channel};

use super::emitter::{PARCEL_BYTES, Parcel};
use super::parts::{Part, Parts};
use super::{Emitter, Numbering, Target};
use crate::runtime::Context;
use crate::{Error, Location, Result};

/// `start` makes one thread's function, which fills an emitter with the records of a numbered range.
/// Ranges that are cut by part share no file, so each writes for itself.
pub fn write_ranges<F: FnMut(usize, &mut Emitter) -> Result<()>>(
    context: &Context,
    target: &Target,
    numberings: &[Option<Numbering>],
    is_by_part: bool,
    start: impl Fn() -> F + Sync,
) -> Result<Vec<Part>> {
    let fill = |reduce: &mut F, range: usize, buffer, mut send: &mut dyn FnMut(Parcel) -> Result<Vec<u8>>| {
        let mut emitter = Emitter::new(context, target, numberings[range], buffer, &mut send);
        reduce(range, &mut emitter)?;
        emitter.finish()
    };
    let write_alone = |mut ranges: Range<usize>| {
        let (mut reduce, mut parts) = (start(), Parts::new(context, target));
        ranges.try_fold(Vec::new(), |buffer, range| {
            fill(&mut reduce, range, buffer, &mut |parcel| parts.write(parcel))
        })?;
        parts.finish()
    };
    if is_by_part
        && target
            .output
            .as_ref()
            .is_none_or(|output| output.prefix != Location::Standard && output.style.part_bytes.is_none())
    {
        let written = context.map((0..numberings.len()).collect(), |range| write_alone(range..range + 1))?;
        return Ok(written.into_iter().flatten().collect());
    }
    let Some(pool) = context.pool() else { return write_alone(0..numberings.len()) };
    let mut parts = Parts::new(context, target);

    let (announce, announced) = sync_channel::<Receiver<Parcel>>(context.threads());
    // The last range takes `announce` with it, which ends the writer's loop; so does a failure.
    let ranges = Mutex::new((0..numberings.len(), Some(announce)));
    let claim = |is_stopping: bool| {
        let (ranges, announce) = &mut *ranges.lock().unwrap();
        let (sender, receiver) = sync_channel(match target.style().and_then(|style| style.parquet()) {
            None => (context.budget.merge / 8 / PARCEL_BYTES).max(1),
            Some(row_type) if row_type.in_folders.is_empty() => 1,
            // All the folders of a range are about one row group together.
            Some(_) => 256,
        });
        let range = ranges.next().filter(|_| {
            !is_stopping && announce.as_ref().is_some_and(|announce| announce.send(receiver).is_ok())
        });
        announce.take_if(|_| range.is_none());
        range.map(|range| (range, sender))
    };
    let (spares, results) = (Mutex::new(Vec::new()), Mutex::new(Vec::new()));
    let spare = || {
        spares.lock().unwrap().pop().unwrap_or_else(|| Vec::with_capacity(PARCEL_BYTES + PARCEL_BYTES / 4))
    };
    let produce = || {
        let (mut reduce, mut buffer) = (start(), Vec::new());
        while let Some((range, sender)) = claim(false) {
            buffer = fill(&mut reduce, range, buffer, &mut |parcel| {
                sender.send(parcel).map(|()| spare()).map_err(|_| Error::Cancelled)
            })?;
        }
        Ok(())
    };
    pool.in_place_scope(|scope| {
        scope.spawn_broadcast(|_, _| {
            let result =
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| context.or_cancel(produce)));
            claim(true);
            results.lock().unwrap().push(result.unwrap_or_else(|panic| Err(Error::from_panic(&*panic))));
        });
        let written = context.or_cancel(|| {
            announced.into_iter().flatten().try_for_each(|parcel| {
                context.check()?;
                let buffer = parts.write(parcel)?;
                spares.lock().unwrap().extend((buffer.capacity() <= 2 * PARCEL_BYTES).then_some(buffer));
                Ok(())
            })
        });
        results.lock().unwrap().push(written);
    });
    Context::first_cause(results.into_inner().unwrap())?;
    parts.finish()
}
