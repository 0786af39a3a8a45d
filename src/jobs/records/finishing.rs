//! Makes one value of a key's values, once they have all been gathered.

use super::calls::Calls;
use super::{Interpreter, RecordJob};
use crate::error::{Message, message};
use crate::groups::quantile::{Quantile, Ranks, around_in_sorted};
use crate::groups::{Distinct, Fold, Gathered, Store};
use crate::output::Emitter;
use crate::plan::{Aggregate, Function};
use crate::runtime::Context;
use crate::shuffle::Sorter;
use crate::typed::key::{self, Kind};
use crate::typed::{Token, short};
use crate::{Error, Result};

pub struct Finishing<'a> {
    pub calls: Calls<'a>,
    interpreter: &'a dyn Interpreter,
    context: &'a Context,
    sorter: Sorter,
    ranks: Ranks,
    distinct: Distinct,
}

/// Runs the reduction of a range, with the interpreter held if each group may need it.
pub fn with_functions(
    job: &RecordJob,
    context: &Context,
    has_function: bool,
    out: &mut Emitter,
    mut work: impl FnMut(&mut Emitter) -> Result<()>,
) -> Result<()> {
    if !has_function || context.settings.hands_over {
        return work(out);
    }
    assert!(context.pool().is_none(), "threads that wait for the writer must not hold the interpreter");
    let counted = job.interpreter.hold(None, &mut || work(out))?;
    out.counters.add(counted);
    Ok(())
}

impl<'a> Finishing<'a> {
    pub fn new(job: &'a RecordJob, context: &'a Context) -> Self {
        let (sorter, ranks, distinct) = Default::default();
        Self {
            calls: Calls::new(job, context),
            interpreter: &*job.interpreter,
            context,
            sorter,
            ranks,
            distinct,
        }
    }

    /// Has the host fold what the engine could not.
    #[inline(always)]
    pub fn fold_rest(&mut self, aggregate: &Aggregate, key: &[u8], group: &mut Gathered) -> Result<()> {
        if let (Some(fold), 1..) = (aggregate.fold_rest, group.rest.len()) {
            group.folded.clear();
            self.interpreter.fold(
                fold,
                key,
                std::mem::take(&mut group.rest),
                group.count,
                &mut group.folded,
            )?;
        }
        Ok(())
    }

    pub fn sort(&mut self, function: Option<Function>, key: &[u8], values: &mut Store) -> Result<()> {
        *values = std::mem::take(values).sorted(self.context, &mut self.sorter, |value, out| {
            self.calls.sort_key(function, key, value, out)
        })?;
        Ok(())
    }

    #[inline(always)]
    pub fn write_value(
        &mut self,
        aggregate: &Aggregate,
        key: &[u8],
        group: &mut Gathered,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        match (aggregate.fold, aggregate.reducer, aggregate.quantile) {
            (_, Some(function), _) => self.calls.aggregate(function, key, &mut group.rest, out)?,
            (_, _, Some(quantile)) => {
                self.write_quantile((quantile, aggregate.fold_rest), key, &mut group.rest, out)?
            }
            (Fold::Distinct, ..) => {
                Token::Int(self.distinct.count(self.context, &mut group.rest, &mut self.sorter)? as i64)
                    .write(out)
            }
            (Fold::Collect, ..) => {
                if !group.rest.write_as_list(self.context.record_limit(), out)? {
                    return Err(Error::Group {
                        key: key.to_vec(),
                        cause: list_too_large(self.context.record_limit()),
                    });
                }
            }
            _ => self.fold_rest(aggregate, key, group).map(|()| short::extend(out, &group.folded))?,
        }
        Ok(())
    }

    /// `between` is the host's way to the point between two values.
    fn write_quantile(
        &mut self,
        (quantile, between): (Quantile, Option<Function>),
        key: &[u8],
        values: &mut Store,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let (count, found) = (values.len(), &mut Default::default());
        let around = match self.ranks.load(values) {
            true => self.ranks.around(quantile.place(count).0),
            false if self.sort_measures(key, values)? => {
                *found = around_in_sorted(values, quantile.place(count).0)?;
                [Token::peek(&found[0]), Token::peek(&found[1])]
            }
            false => [Token::Float(f64::NAN); 2],
        };
        if let Some(value) = quantile.between(around, count, self.context.settings.decimal_digits) {
            value.write(out);
            return Ok(());
        }
        let mut both = Store::default();
        for value in around {
            let mut tokens = Vec::new();
            value.write(&mut tokens);
            both.push(self.context, 1, &tokens)?;
        }
        self.interpreter.fold(between.expect("a quantile has a way for the host"), key, both, count, out)
    }

    /// False if a NaN is among them.
    fn sort_measures(&mut self, key: &[u8], values: &mut Store) -> Result<bool> {
        let (mut kinds, mut has_nan) = (Vec::new(), false);
        *values = std::mem::take(values).sorted(self.context, &mut self.sorter, |value, out| {
            self.calls.sort_key(None, key, value, out)?;
            has_nan |= out[0] == Kind::NaN as u8;
            kinds.extend(Some(out[0]).filter(|&kind| kind != Kind::NaN as u8 && !kinds.contains(&kind)));
            // Equal values that are spelled differently get an order that no split can change.
            out.extend_from_slice(value);
            Ok(())
        })?;
        if kinds.len() < 2 {
            return Ok(!has_nan);
        }
        let template = "the values are of several kinds ({}), which have no order; convert them to one";
        Err(Error::Group { key: key.to_vec(), cause: message!(template, key::name_kinds(&kinds)) })
    }
}

pub fn list_too_large(limit: usize) -> Message {
    message!(
        "the list of its values is over {} MB; one record may take a quarter of the memory budget, up to 1 GB, so raise \
         `memory=`, or pass a reducer that yields them a few at a time",
        limit >> 20
    )
}
