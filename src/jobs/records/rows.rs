//! `group_by`: stages the cells of each row for their aggregates, and makes a row of each group.

use std::ops::Range;
use std::sync::Arc;

use super::finishing::{Finishing, with_functions};
use super::staging::{Stager, stage_key};
use super::{Failure, Item, Picks, RecordJob};
use crate::error::{Message, message};
use crate::formats::arrow::Cells;
use crate::formats::{Label, show_label};
use crate::groups::{Batch, Fold, Gathered, Lane, SHORT_STRING, Staged, gather_rows};
use crate::output::Emitter;
use crate::pipeline::Reducer;
use crate::plan::{Aggregate, Aggregation};
use crate::runtime::Context;
use crate::shuffle::{KeyRange, Run};
use crate::typed::{Names, Token, Value, key, short, token};
use crate::{Error, Result};

/// The aggregates that the table keeps, each with its column; and for each of the plan's, which of those it reads.
/// The quantiles of one column share their values, and a count of rows needs none.
pub fn kept(aggregation: &Aggregation) -> (Vec<(&Label, &Aggregate)>, Vec<Option<usize>>) {
    let mut kept = Vec::<(&Label, &Aggregate)>::new();
    let places = aggregation.aggregates.iter().map(|(label, aggregate)| {
        let label = label.as_ref()?;
        let is_shared = |other: &(&Label, &Aggregate)| {
            (other.0, other.1.fold, aggregate.fold) == (label, Fold::Ranked, Fold::Ranked)
        };
        kept.iter().position(is_shared).or_else(|| {
            kept.push((label, aggregate));
            Some(kept.len() - 1)
        })
    });
    let places = places.collect();
    (kept, places)
}

fn in_column(label: &Label, cause: Message) -> Message {
    message!("in the column {}, ", show_label(label.token())).followed_by(cause)
}

pub struct RowStager<'a> {
    picks: &'a Picks,
    /// Each with the index of its cell.
    stagers: Vec<(usize, Stager)>,
}

impl<'a> RowStager<'a> {
    pub fn new(kept: &[(&Label, &Aggregate)], picks: &'a Picks, context: &Context) -> Self {
        let cell = |label| picks.labels.iter().position(|own| own == label).expect("every column is picked");
        let stagers = kept.iter().map(|&(label, aggregate)| (cell(label), Stager::new(aggregate, context)));
        Self { picks, stagers: stagers.collect() }
    }

    #[inline(always)]
    pub fn push(&mut self, batch: &mut Batch, cells: &[impl Item]) -> Result<(), Failure> {
        let (key, spelling) = stage_key(batch, &cells[..self.picks.required])?;
        for (column, (at, stager)) in self.stagers.iter_mut().enumerate() {
            let staged = match cells[*at].scalar() {
                Some(Token::None) => Staged::NOTHING,
                token => match stager.stage(batch, token, &cells[*at]) {
                    Ok(staged) => staged,
                    Err(Failure::Bad { blame, cause, raised }) => {
                        return Err(Failure::Bad {
                            blame,
                            cause: in_column(&self.picks.labels[*at], cause),
                            raised,
                        });
                    }
                    Err(other) => return Err(other),
                },
            };
            batch.columns[column].push(staged);
        }
        batch.push(key, spelling, Staged::int(1));
        Ok(())
    }

    /// As `push` for each of these rows, a column at a time. There is one of `columns` for each pick. If a cell is at
    /// all unusual it gives `None`, and may have staged some. Plain numbers stay in their columns, as `lanes`.
    pub fn push_columns<'c>(
        &mut self,
        batch: &mut Batch,
        columns: &[&'c Cells],
        rows: Range<usize>,
        lanes: &mut Vec<Lane<'c>>,
    ) -> Option<()> {
        lanes.clear();
        push_keys(batch, &columns[..self.picks.required], rows.clone())?;
        for (column, (at, stager)) in self.stagers.iter_mut().enumerate() {
            let numbers = columns[*at].numbers(rows.clone()).filter(|_| !stager.counts);
            lanes.push(numbers.and_then(|numbers| Some((numbers, stager.number(numbers.like)?))));
            if lanes[column].is_some() {
                continue;
            }
            let mut staged = std::mem::take(&mut batch.columns[column]);
            let outcome = columns[*at].try_for_each(
                rows.clone(),
                #[inline(always)]
                |token| {
                    staged.push(match token {
                        Token::None => Staged::NOTHING,
                        _ if let Some(number) = stager.number(token) => number,
                        _ => stage_cell(stager, batch, Value::scalar(token))?,
                    });
                    Some(())
                },
            );
            batch.columns[column] = staged;
            outcome?;
        }
        Some(())
    }
}

/// It is large, and there is a loop for each type of column.
#[inline(never)]
fn stage_cell(stager: &mut Stager, batch: &mut Batch, cell: Value) -> Option<Staged> {
    stager.stage(batch, cell.token(), &cell).ok()
}

fn push_keys(batch: &mut Batch, columns: &[&Cells], rows: Range<usize>) -> Option<()> {
    #[inline(never)]
    fn push(batch: &mut Batch, parts: &[Value]) -> Option<()> {
        let (key, spelling) = stage_key(batch, parts).ok()?;
        batch.push(key, spelling, Staged::int(1));
        Some(())
    }
    if let [column] = columns {
        return column.try_for_each(
            rows,
            #[inline(always)]
            |token| match token {
                Token::Str(text) if text.len() <= SHORT_STRING => {
                    batch.push_string((short::words(text), text.len()), Staged::int(1));
                    Some(())
                }
                Token::Int(number) => {
                    batch.push_words(key::int_words(number), Staged::int(1));
                    Some(())
                }
                _ => push(batch, &[Value::scalar(token)]),
            },
        );
    }
    let mut parts = vec![Value::scalar(Token::None); columns.len()];
    for row in rows {
        for (part, column) in parts.iter_mut().zip(columns) {
            *part = Value::scalar(column.token(row)?);
        }
        push(batch, &parts)?;
    }
    Some(())
}

pub struct Aggregating<'a> {
    aggregation: &'a Aggregation,
    job: &'a RecordJob,
    context: &'a Context,
    finishing: Finishing<'a>,
    folds: Vec<Fold>,
    places: Vec<Option<usize>>,
    /// Without them, a row is a tuple of its cells.
    names: Option<Arc<Names>>,
}

impl<'a> Aggregating<'a> {
    pub fn new(aggregation: &'a Aggregation, job: &'a RecordJob, context: &'a Context) -> Self {
        let (kept, places) = kept(aggregation);
        Self {
            aggregation,
            job,
            context,
            finishing: Finishing::new(job, context),
            folds: kept.iter().map(|(_, aggregate)| aggregate.fold).collect(),
            places,
            names: job
                .plan
                .row_type
                .is_none()
                .then(|| Names::new(aggregation.names.iter().map(Label::token))),
        }
    }

    #[inline(always)]
    fn write(&mut self, key: &[u8], rows: u64, groups: &mut [Gathered], out: &mut Vec<u8>) -> Result<()> {
        let Self {
            aggregation: Aggregation { key: labels, aggregates, names: all }, names, finishing, ..
        } = self;
        let (name, mut parts) = (|at, out: &mut _| names.iter().for_each(|names| names.write(at, out)), key);
        if names.is_some() { Token::Dict(all.len()) } else { Token::Tuple(all.len()) }.write(out);
        if labels.len() != 1 {
            Token::read(&mut parts);
        }
        for at in 0..labels.len() {
            name(at, out);
            short::extend(out, token::take(&mut parts));
        }
        for (at, ((label, aggregate), place)) in aggregates.iter().zip(&self.places).enumerate() {
            name(labels.len() + at, out);
            let (Some(label), Some(place)) = (label, *place) else {
                Token::Int(rows as i64).write(out);
                continue;
            };
            if groups[place].is_empty() {
                if aggregate.counts || aggregate.fold == Fold::Distinct {
                    Token::Int(0)
                } else {
                    Token::None
                }
                .write(out);
                continue;
            }
            finishing.write_value(aggregate, key, &mut groups[place], out).map_err(|error| match error {
                Error::Group { key, cause } => Error::Group { key, cause: in_column(label, cause) },
                other => other,
            })?;
        }
        Ok(())
    }
}

impl Reducer for Aggregating<'_> {
    fn reduce(&mut self, runs: &[Run], range: &KeyRange, out: &mut Emitter) -> Result<()> {
        let (job, context, folds) = (self.job, self.context, self.folds.clone());
        let has_function =
            self.aggregation.aggregates.iter().any(|(_, aggregate)| aggregate.reducer.is_some());
        with_functions(job, context, has_function, out, |out| {
            gather_rows(context, (runs, range), &folds, out, |key, rows, groups, out| {
                let redone = self.finishing.calls.redone_groups;
                self.write(key, rows, groups, out.record()?)?;
                out.counters.compiled_reduce_groups +=
                    u64::from(has_function && redone == self.finishing.calls.redone_groups);
                Ok(())
            })
        })
    }
}
