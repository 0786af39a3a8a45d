//! Comprehensions and generator expressions.

use std::cell::Cell;

use super::targets::Target;
use super::{Builder, Node};
use crate::compile::call::Frame;
use crate::compile::ir::{self, Site};
use crate::compile::model::{Dict, Flavor, Iter, Iterate, List, Obj, Sink, each};
use crate::compile::{M, need};

pub struct Comprehension {
    loops: Vec<Loop>,
    item: Node,
}

struct Loop {
    site: Site,
    target: Target,
    over: Node,
    conditions: Vec<Node>,
}

impl Loop {
    /// Takes an item, and says whether it meets the conditions.
    #[inline(always)]
    fn admits<'a>(&self, frame: &'a Frame<'a>, item: Obj<'a>) -> Option<bool> {
        self.target.set(frame, item)?;
        for condition in &self.conditions {
            if !condition.holds(frame)? {
                return Some(false);
            }
        }
        Some(true)
    }
}

impl Comprehension {
    fn fill<'a>(
        &self,
        frame: &'a Frame<'a>,
        level: usize,
        add: &impl Fn(Obj<'a>) -> Option<()>,
    ) -> Option<()> {
        let (own, is_last) = (&self.loops[level], level + 1 == self.loops.len());
        let filled = each(
            frame.m,
            own.over.get(frame)?,
            #[inline(always)]
            |item| {
                if own.admits(frame, item)? {
                    if is_last { add(self.item.get(frame)?)? } else { self.fill(frame, level + 1, add)? }
                }
                Some(true)
            },
        );
        frame.m.at(own.site, filled)
    }
}

struct Generator<'a> {
    code: &'a Comprehension,
    frame: &'a Frame<'a>,
    /// That of each loop which has begun.
    iterators: &'a [Cell<Option<Iter<'a>>>],
    /// While it runs, and for good once it has stopped on anything but its sink's word.
    is_busy: Cell<bool>,
}

impl<'a> Generator<'a> {
    /// Goes on from where the loops at and within a level stand. Says whether the sink wants more.
    fn resume(&self, level: usize, sink: &mut dyn Sink<'a>) -> Option<bool> {
        let Some(iterator) = self.iterators.get(level).and_then(Cell::get) else { return Some(true) };
        let (frame, own, mut wants_more) =
            (self.frame, &self.code.loops[level], self.resume(level + 1, sink)?);
        let m = frame.m;
        if wants_more {
            let pushed = iterator.0.push(m, &mut |item| {
                if own.admits(frame, item).or_else(|| m.leave_generator())? {
                    wants_more = match self.code.loops.get(level + 1) {
                        None => sink.item(self.code.item.get(frame).or_else(|| m.leave_generator())?)?,
                        Some(inner) => {
                            let over = inner.over.get(frame).or_else(|| m.leave_generator())?;
                            self.iterators[level + 1].set(Some(m.at(inner.site, m.iterate(over))?));
                            self.resume(level + 1, sink)?
                        }
                    };
                }
                Some(wants_more)
            });
            m.at(own.site, pushed)?;
        }
        if wants_more {
            self.iterators[level].set(None);
        }
        Some(wants_more)
    }
}

impl<'a> Iterate<'a> for Generator<'a> {
    fn is_generator(&self) -> bool {
        true
    }

    fn push(&self, m: M<'a>, sink: &mut dyn Sink<'a>) -> Option<()> {
        need(!self.is_busy.replace(true))?;
        m.nested(|| self.resume(0, sink)).map(|_| self.is_busy.set(false))
    }
}

impl Builder<'_> {
    fn comprehension(&self, comprehension: &ir::Comprehension) -> Comprehension {
        let build = |one: &ir::Loop| Loop {
            site: one.site,
            target: self.target(&one.target),
            over: self.expression(&one.over),
            conditions: one.conditions.iter().map(|condition| self.expression(condition)).collect(),
        };
        Comprehension {
            loops: comprehension.loops.iter().map(build).collect(),
            item: self.expression(&comprehension.item),
        }
    }

    pub(super) fn collect(&self, comprehension: &ir::Comprehension, is_dict: bool) -> Node {
        let code = self.comprehension(comprehension);
        if is_dict {
            return Node::new(move |frame| {
                let dict = Dict::new(frame.m, Flavor::Plain, 4)?;
                code.fill(frame, 0, &|pair| {
                    let [key, value] = pair.as_tuple()? else { return None };
                    dict.set(frame.m, key.get(), value.get())
                })?;
                Some(Obj::of(dict))
            });
        }
        Node::new(move |frame| {
            let list = List::new(frame.m, 8)?;
            code.fill(frame, 0, &|item| list.push(frame.m, item)).map(|()| Obj::of(list))
        })
    }

    pub(super) fn generator(&self, comprehension: &ir::Comprehension, slots: usize) -> Node {
        let code = self.comprehension(comprehension);
        let number = self.generators.borrow().len();
        self.generators.borrow_mut().push(code);
        Node::new(move |outer| {
            let (m, code) = (outer.m, outer.m.thread.code.generators.get(number)?);
            let first = m.at(code.loops[0].site, m.iterate(code.loops[0].over.get(outer)?))?;
            let iterators = m.slice(code.loops.len(), |level| Cell::new((level == 0).then_some(first)))?;
            let frame = Frame::new(m, slots, Some(outer))?;
            m.iterator(Generator { code, frame, iterators, is_busy: Cell::new(false) })
        })
    }
}
