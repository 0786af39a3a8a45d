//! Questions about a finished job's records, answered in parallel.

use arrow_array::ArrayRef;

use crate::Result;
use crate::formats::Format;
use crate::formats::arrow::{BatchBuilder, Observation, Observer, RowType, Wishes};
use crate::input::{Piece, Position, Reading, Split, Splits, Supply, Wants, write_records};
use crate::runtime::Context;
use crate::typed::column::Collected;
use crate::typed::digest::Digest;
use crate::typed::{Layout, Lookup, Table, Token, Value, frames, token};

const SPLITS_PER_BATCH: usize = 32;

/// Calls `visit` with the tokens of each record.
#[inline]
pub fn for_each_record(
    reading: &mut Reading,
    pieces: impl IntoIterator<Item = Piece>,
    mut visit: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    for_each_stretch(reading, pieces, |mut records| {
        while !records.is_empty() {
            visit(token::take(&mut records))?;
        }
        Ok(())
    })
}

/// Calls `visit` with the tokens of a few whole records at a time.
#[inline]
pub fn for_each_stretch(
    reading: &mut Reading,
    pieces: impl IntoIterator<Item = Piece>,
    mut visit: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let mut records = Vec::new();
    for piece in pieces {
        let is_parquet = reading.read_batches(&piece, &mut |batch, rows| {
            rows.into_iter().try_for_each(|row| {
                records.clear();
                Value::row(&(&*batch as &dyn Table), row).write(&mut records);
                visit(&records)
            })
        })?;
        if is_parquet {
            continue;
        }
        reading.read(piece, &mut |chunk, _| match chunk.source.reader.format {
            Format::Stored(Layout::Typed(_)) => frames::contents(chunk.bytes).try_for_each(&mut visit),
            Format::Stored(layout) => {
                records.clear();
                layout.for_each_line(
                    chunk.bytes,
                    true,
                    #[inline(always)]
                    |line| {
                        line.write(&mut records);
                        Ok(())
                    },
                )?;
                visit(&records)
            }
            _ => {
                records.clear();
                write_records(chunk, &mut records)?;
                visit(&records)
            }
        })?;
    }
    Ok(())
}

/// Folds the splits of each unbroken stretch that a thread reads, and returns the folds in order.
pub(super) fn fold_splits<T: Send>(
    context: &Context,
    plan: &Splits,
    start: impl Fn() -> T + Sync,
    add: impl Fn(&mut T, &mut Reading, Split) -> Result<()> + Sync,
) -> Result<Vec<T>> {
    let stretches = context.map((0..context.threads()).collect(), |worker| {
        let (mut reading, mut expected) = (Reading::new(context, Wants::Records, false), None);
        let mut stretches = Vec::<(Position, T)>::new();
        while let Some(split) = plan.next(context, worker)? {
            context.check()?;
            context.advance(split.pieces.iter().map(Piece::size).sum());
            if expected.replace(split.next) != Some(split.position) {
                stretches.push((split.position, start()));
            }
            add(&mut stretches.last_mut().unwrap().1, &mut reading, split)?;
        }
        Ok(stretches)
    })?;
    let mut stretches: Vec<_> = stretches.into_iter().flatten().collect();
    stretches.sort_by_key(|(position, _)| *position);
    Ok(stretches.into_iter().map(|(_, state)| state).collect())
}

fn fold<T: Default + Send>(
    context: &Context,
    plan: &Splits,
    add: impl Fn(&mut T, &[u8]) + Sync,
) -> Result<Vec<T>> {
    fold_splits(context, plan, T::default, |state, reading, split| {
        for_each_record(reading, split.pieces, |record| {
            add(state, record);
            Ok(())
        })
    })
}

pub fn digest(context: &Context, plan: &Splits) -> Result<Digest> {
    let mut all = Digest::default();
    fold(context, plan, Digest::add)?.into_iter().for_each(|next| all.join(next));
    Ok(all)
}

/// What the records show of their columns.
pub fn observe(context: &Context, plan: &Splits, wishes: &Wishes) -> Result<Observation> {
    let observers = fold_splits(
        context,
        plan,
        || Observer::new(wishes),
        |observer, reading, split| {
            for_each_stretch(reading, split.pieces, |records| observer.extend(records, &*context.host))?;
            observer.tidy();
            Ok(())
        },
    )?;
    let mut all = Observation::default();
    observers.into_iter().for_each(|observer| all.absorb(observer.finish()));
    Ok(all)
}

/// The names of the records' fields as they first appear, or `None` unless all are dicts whose keys are text.
pub fn names(context: &Context, plan: &Splits) -> Result<Option<Vec<String>>> {
    let stretches = fold(context, plan, |(names, gave_up): &mut (Lookup, bool), mut record| {
        let Token::Dict(count) = Token::read(&mut record) else { return *gave_up = true };
        for place in 0..count {
            let Token::Str(name) = Token::read(&mut record) else { return *gave_up = true };
            names.place(name, place);
            token::take(&mut record);
        }
    })?;
    let mut all = Lookup::default();
    stretches.iter().flat_map(|(names, _)| names.iter()).for_each(|name| _ = all.place(name, 0));
    Ok(stretches.iter().all(|(_, gave_up)| !gave_up).then(|| all.texts().collect()))
}

/// A batch of columns for each group of neighbouring splits, and none once the splits are used up.
pub fn batches(context: &Context, plan: &Splits, row_type: &RowType) -> Result<Vec<Vec<ArrayRef>>> {
    let group = |_| {
        std::iter::from_fn(|| plan.next(context, 0).transpose())
            .take(SPLITS_PER_BATCH)
            .collect::<Result<Vec<_>>>()
    };
    let mut groups = (0..2 * context.threads()).map(group).collect::<Result<Vec<_>>>()?;
    groups.retain(|splits| !splits.is_empty());
    context.map(groups, |splits| {
        let (mut reading, mut builder) =
            (Reading::new(context, Wants::Records, false), BatchBuilder::new(row_type));
        let pieces = splits.into_iter().flat_map(|split| split.pieces);
        for_each_stretch(&mut reading, pieces, |records| builder.extend(records, &*context.host))?;
        builder.finish()
    })
}

/// The keys and the values as arrays. Records that are not pairs make both `Mixed`.
pub fn columns(context: &Context, plan: &Splits) -> Result<Vec<Collected>> {
    let stretches = fold(context, plan, |(keys, values): &mut (Collected, Collected), record| {
        match token::as_pair(record) {
            Some((key, value)) => {
                keys.push(Token::peek(key));
                values.push(Token::peek(value));
            }
            None => (*keys, *values) = (Collected::Mixed, Collected::Mixed),
        }
    })?;
    let (keys, values): (Vec<_>, Vec<_>) = stretches.into_iter().unzip();
    context.map(vec![keys, values], |stretches| {
        let mut all = Collected::Nothing;
        stretches.into_iter().for_each(|stretch| all.append(stretch));
        Ok(all)
    })
}
