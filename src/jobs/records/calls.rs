//! Calls the functions that take a key: compiled if it can, and else through the interpreter.

use super::attempts::{Attempts, Given};
use super::interpreter::Pairs;
use super::{Interpreter, RecordJob};
use crate::Result;
use crate::compile::{Emitted, Iter, Kind, M, Obj, Out, Sink, Values};
use crate::error::Role;
use crate::groups::{Store, item};
use crate::output::Emitter;
use crate::plan::Function;
use crate::runtime::Context;
use crate::typed::key::Purpose;
use crate::typed::{Token, short};

pub struct Calls<'a> {
    interpreter: &'a dyn Interpreter,
    context: &'a Context,
    attempts: Attempts<'a>,
    record: Vec<u8>,
    /// How many calls of `aggregate` the interpreter has made.
    pub redone_groups: u64,
}

fn given<L: ?Sized>(lent: &L, bytes: u64) -> Given<'_, L> {
    Given { lent, bytes, place: None }
}

/// The arguments of a reducer or a combiner.
#[inline(always)]
fn group<'a>(m: M<'a>, &(mut key, values): &(&'a [u8], &'a Store)) -> Option<[Obj<'a>; 2]> {
    Some([m.read(&mut key)?, m.hold(Values::new(values))?])
}

impl<'a> Calls<'a> {
    pub fn new(job: &'a RecordJob, context: &'a Context) -> Self {
        Self {
            interpreter: &*job.interpreter,
            context,
            attempts: Attempts::new(job, context),
            record: Vec::new(),
            redone_groups: 0,
        }
    }

    /// Pairs are not held back, as there may be more than memory holds. If compiled code declines after some, the
    /// interpreter gives the same ones first, and those are passed over.
    pub fn reduce(
        &mut self,
        reducer: Function,
        key: &[u8],
        values: &mut Store,
        out: &mut Emitter,
    ) -> Result<()> {
        let (mut emitted, record) = (0, &mut self.record);
        let is_done =
            self.attempts.attempt(reducer, given(&(key, &*values), values.size()), |m, reducer, lent| {
                let mut sink = Reduced { m, out, record, emitted: &mut emitted };
                let returned = m.call_into(reducer, &group(m, lent)?, &mut sink)?;
                match returned.get::<Iter>() {
                    Some(items) if items.0.is_generator() => m.push(returned, &mut sink),
                    _ if returned.is(Kind::Absent) => Some(()),
                    _ => sink.emit(key, [stored(m, returned)?]).map(drop),
                }
            })?;
        if is_done {
            self.attempts.counters.compiled_reduce_groups += 1;
            return Ok(());
        }
        if emitted == 0 && self.context.pool().is_none() {
            return self
                .attempts
                .interpret(None, || self.interpreter.reduce(reducer, key, std::mem::take(values), out));
        }
        // An emitter may wait for other threads, which the interpreter must not.
        let mut redone =
            Redone { context: self.context, skipped: emitted, record: Vec::new(), pairs: Store::default() };
        self.attempts
            .interpret(None, || self.interpreter.reduce(reducer, key, std::mem::take(values), &mut redone))?;
        redone.keep()?;
        redone.pairs.for_each_value(|pair| out.record().map(|record| record.extend_from_slice(pair)))
    }

    /// Appends the one value that a function gives for these values.
    pub fn aggregate(
        &mut self,
        function: Function,
        key: &[u8],
        values: &mut Store,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let (start, first) = (out.len(), usize::from(function.role == Role::Aggregate));
        let is_done = self.attempts.attempt(
            function,
            given(&(key, &*values), values.size()),
            |m, function, lent| {
                Emitted(m, stored(m, m.call(function, &group(m, lent)?[first..])?)?).write(out)
            },
        )?;
        if is_done {
            return Ok(());
        }
        out.truncate(start);
        self.redone_groups += 1;
        self.attempts
            .interpret(None, || self.interpreter.aggregate(function, key, std::mem::take(values), out))
    }

    /// Appends the items that a combiner gives for these values.
    pub fn combine(
        &mut self,
        combiner: Function,
        key: &[u8],
        mut values: Store,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let (start, tokens) = (out.len(), &mut self.record);
        let is_done =
            self.attempts.attempt(combiner, given(&(key, &values), values.size()), |m, combiner, lent| {
                m.call(combiner, &group(m, lent)?)?.items()?.iter().try_for_each(|value| {
                    tokens.clear();
                    Emitted(m, value.get()).write(tokens).map(|()| item::write(out, 1, tokens))
                })
            })?;
        if is_done {
            return Ok(());
        }
        out.truncate(start);
        self.attempts
            .interpret(None, || self.interpreter.combine(combiner, key, std::mem::take(&mut values), out))
    }

    pub fn partition(&mut self, partitioner: Function, key: &[u8]) -> Result<u16> {
        let (parts, mut part) = (self.context.settings.partitions, 0);
        let is_done =
            self.attempts.attempt(partitioner, given(key, key.len() as u64), |m, partitioner, mut key| {
                let chosen = m.call(partitioner, &[m.read(&mut key)?, Obj::int(parts.into())])?;
                u16::try_from(chosen.whole()?)
                    .ok()
                    .filter(|&chosen| u32::from(chosen) < parts)
                    .map(|chosen| part = chosen)
            })?;
        if is_done {
            Ok(part)
        } else {
            self.attempts.interpret(None, || self.interpreter.partition(partitioner, key, parts))
        }
    }

    /// Writes the bytes by which one of a key's values is sorted.
    pub fn sort_key(
        &mut self,
        function: Option<Function>,
        key: &[u8],
        value: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let is_done = match function {
            None => crate::typed::key::write_tokens(out, &mut { value }, 0, Purpose::Sort).is_some(),
            Some(function) => self.attempts.attempt(
                function,
                given(value, value.len() as u64),
                |m, function, mut value| {
                    Emitted(m, m.call(function, &[m.read(&mut value)?])?)
                        .write_key(out, 0, Purpose::Sort)
                        .map(drop)
                },
            )?,
        };
        if is_done {
            return Ok(());
        }
        out.clear();
        self.attempts.interpret(None, || self.interpreter.sort_key(function, key, value, out))
    }
}

/// An iterator that a reducer returns is stored as a list.
fn stored<'a>(m: M<'a>, returned: Obj<'a>) -> Out<'a> {
    if returned.is(Kind::Iterator) { m.collect(returned).map(Obj::of) } else { Some(returned) }
}

/// Where a compiled reducer's pairs go.
struct Reduced<'a, 'o, 'e> {
    m: M<'a>,
    out: &'o mut Emitter<'e>,
    record: &'o mut Vec<u8>,
    emitted: &'o mut u64,
}

impl<'a> Reduced<'a, '_, '_> {
    /// Emits the pair of which `start` are the first tokens and `rest` the other objects.
    fn emit<const N: usize>(&mut self, start: &[u8], rest: [Obj<'a>; N]) -> Option<bool> {
        self.record.clear();
        rest.into_iter().try_for_each(|half| Emitted(self.m, half).write(self.record))?;
        short::extend(self.m.or_fail(self.out.start(start))?, self.record);
        *self.emitted += 1;
        Some(true)
    }
}

impl<'a> Sink<'a> for Reduced<'a, '_, '_> {
    fn item(&mut self, item: Obj<'a>) -> Option<bool> {
        let [key, value] = item.items()? else { return None };
        self.pair(self.m, key.get(), value.get())
    }

    fn pair(&mut self, _: M<'a>, key: Obj<'a>, value: Obj<'a>) -> Option<bool> {
        self.emit(&[], [key, value])
    }
}

impl Pairs for Emitter<'_> {
    #[inline(always)]
    fn start(&mut self, key: &[u8]) -> Result<&mut Vec<u8>> {
        Ok(start_pair(self.record()?, key))
    }
}

#[inline(always)]
fn start_pair<'a>(record: &'a mut Vec<u8>, key: &[u8]) -> &'a mut Vec<u8> {
    Token::Tuple(2).write(record);
    short::extend(record, key);
    record
}

/// The pairs of a group that the interpreter does over.
struct Redone<'a> {
    context: &'a Context,
    /// How many more of them were emitted already.
    skipped: u64,
    record: Vec<u8>,
    pairs: Store,
}

impl Redone<'_> {
    /// Keeps the pair that was started last, if there is one.
    fn keep(&mut self) -> Result<()> {
        match (self.record.len(), self.skipped) {
            (0, _) => {}
            (_, 0) => self.pairs.push(self.context, 1, &self.record)?,
            _ => self.skipped -= 1,
        }
        self.record.clear();
        Ok(())
    }
}

impl Pairs for Redone<'_> {
    fn start(&mut self, key: &[u8]) -> Result<&mut Vec<u8>> {
        self.keep().map(|()| start_pair(&mut self.record, key))
    }
}
