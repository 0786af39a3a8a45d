//! Frames, and calls of whatever is callable.

use std::cell::Cell;

use super::build::{Flow, Function};
use super::machine::{Exception, Stop};
use super::model::{Iterate, Kind, Obj, Sink, Slot};
use super::signature::Keywords;
use super::{M, Machine, Out, need, ops};

pub struct Frame<'a> {
    pub m: M<'a>,
    pub slots: &'a [Slot<'a>],
    /// That of the enclosing function.
    pub parent: Cell<Option<&'a Frame<'a>>>,
    pub returned: Slot<'a>,
}

pub struct Closure<'a> {
    pub function: usize,
    pub parent: Option<&'a Frame<'a>>,
    pub defaults: &'a [Slot<'a>],
}

/// A callable with its first arguments.
pub struct Partial<'a> {
    pub function: Obj<'a>,
    pub arguments: &'a [Slot<'a>],
    pub keywords: Keywords<'a, 'a>,
}

impl<'a> Partial<'a> {
    pub fn parts(&self) -> impl Iterator<Item = Obj<'a>> {
        self.arguments
            .iter()
            .map(Cell::get)
            .chain(self.keywords.as_flattened().iter().copied())
            .chain([self.function])
    }

    fn call(&self, m: M<'a>, arguments: &[Obj<'a>], keywords: Keywords<'a, '_>) -> Out<'a> {
        // A keyword that is given again declines, as it is then bound twice.
        let keywords = if keywords.is_empty() { self.keywords } else { &[self.keywords, keywords].concat() };
        m.nested(|| match (self.arguments, arguments) {
            ([first], &[second]) => m.call_with(self.function, &[first.get(), second], keywords),
            (first, _) => {
                let all: Vec<_> = first.iter().map(Cell::get).chain(arguments.iter().copied()).collect();
                m.call_with(self.function, &all, keywords)
            }
        })
    }
}

impl<'a> Frame<'a> {
    #[inline(always)]
    pub fn new(m: M<'a>, slots: usize, parent: Option<&'a Self>) -> Option<&'a Self> {
        m.alloc(Self { m, slots: m.slots(slots)?, parent: Cell::new(parent), returned: Cell::new(Obj::NONE) })
    }

    #[inline(always)]
    pub fn slot(&self, frames_out: u32, index: u32) -> Option<&'a Slot<'a>> {
        (0..frames_out).try_fold(self, |frame, _| frame.parent.get())?.slots.get(index as usize)
    }
}

/// A call of a generator function. It runs once, pushing its items: there is no way to set it aside.
struct Generator<'a> {
    function: &'a Function,
    frame: &'a Frame<'a>,
    /// `None` while it runs, and if it was left early.
    is_done: Cell<Option<bool>>,
}

impl<'a> Iterate<'a> for Generator<'a> {
    fn is_generator(&self) -> bool {
        true
    }

    fn next(&self, _: M<'a>) -> Out<'a> {
        self.is_done.get()?.then_some(Obj::ABSENT)
    }

    fn push(&self, m: M<'a>, sink: &mut dyn Sink<'a>) -> Option<()> {
        // Each side of a `yield` has its own exception in hand.
        let theirs = m.handled.get();
        let sink = &mut |item| {
            let own = m.handled.replace(theirs);
            sink.item(item).inspect(|_| m.handled.set(own))
        };
        if self.is_done.take()? || self.function.generate(m, self.frame, sink)? {
            self.is_done.set(Some(true));
        }
        Some(())
    }
}

impl Function {
    /// Runs a generator, and says whether it came to its end. One that returns a value declines.
    #[inline(always)]
    fn generate<'a>(&self, m: M<'a>, frame: &'a Frame<'a>, sink: &mut dyn Sink<'a>) -> Option<bool> {
        match self.body.run(frame, sink) {
            Some(Flow::SinkFull) => Some(false),
            Some(Flow::SinkStopped) => None,
            Some(_) => frame.returned.get().is(Kind::None).then_some(true),
            None => m.leave_generator(),
        }
    }
}

impl<'a> Machine<'a> {
    /// Python makes another error of a `StopIteration` that leaves a generator.
    pub(super) fn leave_generator<T>(&self) -> Option<T> {
        if self.stop.get() == Stop::Raised(Exception::StopIteration as u32) { self.decline() } else { None }
    }

    #[inline(always)]
    pub fn call(&'a self, function: Obj<'a>, arguments: &[Obj<'a>]) -> Out<'a> {
        self.call_with(function, arguments, &[])
    }

    /// For an iterator's function, whose `StopIteration` would quietly end the iterator.
    #[inline(always)]
    pub(super) fn call_lazily(&'a self, function: Obj<'a>, arguments: &[Obj<'a>]) -> Out<'a> {
        self.call(function, arguments).or_else(|| self.leave_generator())
    }

    pub(super) fn partial(&'a self, function: Obj<'a>, first: Obj<'a>) -> Out<'a> {
        self.hold(Partial { function, arguments: self.alloc([Cell::new(first)])?, keywords: &[] })
    }

    pub(super) fn call_with(
        &'a self,
        function: Obj<'a>,
        arguments: &[Obj<'a>],
        keywords: Keywords<'a, '_>,
    ) -> Out<'a> {
        match function.kind() {
            Kind::Closure => {
                let (function, frame) = self.enter(function.get()?, arguments, keywords)?;
                if function.is_generator {
                    return self.iterator(Generator { function, frame, is_done: Cell::new(Some(false)) });
                }
                self.nested(|| function.body.run(frame, &mut |_| None))?;
                if !function.encloses {
                    frame.parent.set(self.spare.replace(Some(frame)));
                }
                Some(frame.returned.get())
            }
            Kind::Operation => ops::call(self, function.as_operation()?, arguments, keywords),
            _ => function.get::<Partial>()?.call(self, arguments, keywords),
        }
    }

    /// Calls one of the job's own functions. The sink takes what it yields. A generator's result is absent.
    #[inline(always)]
    pub fn call_into(&'a self, function: Obj<'a>, arguments: &[Obj<'a>], sink: &mut dyn Sink<'a>) -> Out<'a> {
        let Some(closure) = function.get::<Closure>() else { return self.call(function, arguments) };
        let (function, frame) = self.enter(closure, arguments, &[])?;
        need(matches!(function.body.run(frame, sink)?, Flow::Next | Flow::Return))?;
        match frame.returned.get() {
            returned if function.is_generator => returned.is(Kind::None).then_some(Obj::ABSENT),
            returned => Some(returned),
        }
    }

    #[inline(always)]
    fn enter(
        &'a self,
        closure: &Closure<'a>,
        arguments: &[Obj<'a>],
        keywords: Keywords<'a, '_>,
    ) -> Option<(&'a Function, &'a Frame<'a>)> {
        let function = self.thread.code.functions.get(closure.function)?;
        let frame = match self.spare.get().filter(|frame| frame.slots.len() >= function.slots) {
            Some(frame) => {
                self.spare.set(frame.parent.replace(closure.parent));
                frame.slots.iter().for_each(|slot| slot.set(Obj::ABSENT));
                frame.returned.set(Obj::NONE);
                frame
            }
            None => Frame::new(self, function.slots, closure.parent)?,
        };
        if keywords.is_empty() && function.signature.takes_plainly(arguments.len()) {
            frame.slots.iter().zip(arguments).for_each(|(slot, &argument)| slot.set(argument));
        } else {
            function.signature.bind(self, arguments, keywords, frame.slots)?;
        }
        if !closure.defaults.is_empty() {
            function.signature.default(closure.defaults, frame.slots);
        }
        Some((function, frame))
    }
}
