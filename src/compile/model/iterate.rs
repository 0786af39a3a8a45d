//! Iteration. Items can be pushed out of anything, and pulled out of all but a generator function.

use std::cell::Cell;

use super::{Deque, Dict, Kind, List, Obj, Part, Set, Slot, Values, View};
use crate::compile::machine::Exception;
use crate::compile::{M, Machine, Out, need};

/// Takes items, and says each time whether it wants more.
pub trait Sink<'a> {
    fn item(&mut self, item: Obj<'a>) -> Option<bool>;

    /// Takes a tuple of two, which need not be built.
    fn pair(&mut self, m: M<'a>, key: Obj<'a>, value: Obj<'a>) -> Option<bool> {
        self.item(m.tuple([key, value])?)
    }
}

impl<'a, F: FnMut(Obj<'a>) -> Option<bool>> Sink<'a> for F {
    #[inline(always)]
    fn item(&mut self, item: Obj<'a>) -> Option<bool> {
        self(item)
    }
}

/// `next` and `push` are each written in terms of the other, so at least one must be given.
pub trait Iterate<'a> {
    /// Whether Python's type for it is `generator`.
    fn is_generator(&self) -> bool {
        false
    }

    /// The next item, which is absent at the end and from then on.
    fn next(&self, m: M<'a>) -> Out<'a> {
        let mut next = Obj::ABSENT;
        self.push(m, &mut |item| {
            next = item;
            Some(false)
        })?;
        Some(next)
    }

    fn push(&self, m: M<'a>, sink: &mut dyn Sink<'a>) -> Option<()> {
        loop {
            m.tick()?;
            let item = self.next(m)?;
            if item.is(Kind::Absent) || !sink.item(item)? {
                return Some(());
            }
        }
    }
}

impl<'a, F: Fn() -> Out<'a>> Iterate<'a> for F {
    #[inline(always)]
    fn next(&self, _: M<'a>) -> Out<'a> {
        self()
    }
}

#[derive(Clone, Copy)]
pub struct Iter<'a>(pub &'a dyn Iterate<'a>);

#[derive(Clone, Copy)]
pub struct Range {
    pub start: i64,
    pub step: i64,
    pub length: usize,
}

impl Range {
    #[inline(always)]
    pub fn at(self, index: usize) -> i64 {
        self.start.wrapping_add(self.step.wrapping_mul(index as i64))
    }
}

/// Gives `visit` each item, while it returns true.
#[inline(always)]
pub fn each<'a>(m: M<'a>, items: Obj<'a>, mut visit: impl FnMut(Obj<'a>) -> Option<bool>) -> Option<()> {
    let Some(list) = items.get::<List>() else { return m.push(items, &mut visit) };
    let mut at = 0;
    // The list may grow meanwhile.
    while let Some(item) = list.items().get(at) {
        m.tick()?;
        if !visit(item.get())? {
            break;
        }
        at += 1;
    }
    Some(())
}

impl<'a> Machine<'a> {
    #[inline(never)]
    pub fn push(&'a self, items: Obj<'a>, sink: &mut dyn Sink<'a>) -> Option<()> {
        let iterator = self.iterate(items)?;
        self.nested(|| iterator.0.push(self, sink))
    }

    pub fn iterator(&'a self, iterator: impl Iterate<'a> + 'a) -> Out<'a> {
        self.hold(Iter(self.alloc(iterator)?))
    }

    /// An iterator whose function is given a place, from 0, to move on. It gives an absent item at the end.
    #[inline(always)]
    pub fn cursor(&'a self, step: impl Fn(&mut usize) -> Out<'a> + 'a) -> Option<Iter<'a>> {
        let place = Cell::new(Some(0));
        Some(Iter(self.alloc(
            #[inline(always)]
            move || {
                let Some(mut at) = place.get() else { return Some(Obj::ABSENT) };
                let item = step(&mut at)?;
                place.set((!item.is(Kind::Absent)).then_some(at));
                Some(item)
            },
        )?))
    }

    /// An iterator over what `item` gives for 0, 1 and so on, until that is `None`.
    #[inline(always)]
    pub fn counting(&'a self, item: impl Fn(usize) -> Option<Obj<'a>> + 'a) -> Option<Iter<'a>> {
        self.cursor(move |at| {
            *at += 1;
            Some(item(*at - 1).unwrap_or(Obj::ABSENT))
        })
    }

    /// `iter(items)`. A set of several members declines, since its order would show.
    pub fn iterate(&'a self, items: Obj<'a>) -> Option<Iter<'a>> {
        match items.kind() {
            Kind::Iterator => items.get::<Iter>().copied(),
            Kind::List | Kind::Tuple => self.counting(move |at| Some(items.items()?.get(at)?.get())),
            Kind::Deque => {
                // Any change ends the iteration, and all but a swap of items changes the slice.
                let (deque, first) = (items.get::<Deque>()?, items.sequence()?);
                self.cursor(move |at| {
                    need(std::ptr::eq(deque.items.items(), first))?;
                    *at += 1;
                    Some(first.get(*at - 1).map_or(Obj::ABSENT, Cell::get))
                })
            }
            Kind::Str | Kind::Bytes => {
                let text = items.text()?;
                self.cursor(move |at| {
                    let (item, size) = if *at < text.bytes.len() { text.item(*at) } else { (Obj::ABSENT, 0) };
                    *at += size;
                    Some(item)
                })
            }
            Kind::Range => {
                let range = *items.get::<Range>()?;
                self.counting(move |at| (at < range.length).then(|| Obj::int(range.at(at))))
            }
            Kind::Dict => self.entries(items.dict(self)?, Part::Keys),
            Kind::Set => self.entries(&items.get::<Set>().filter(|set| set.0.len() < 2)?.0, Part::Keys),
            Kind::View => items.get::<View>().and_then(|&View(dict, part)| self.entries(dict, part)),
            Kind::Values => items.get::<Values>()?.iterate(self),
            _ => items.refused(self),
        }
    }

    pub fn entries(&'a self, dict: &'a Dict<'a>, part: Part) -> Option<Iter<'a>> {
        let version = dict.version.get();
        self.cursor(move |place| {
            need(dict.version.get() == version)?;
            match (dict.next_entry(place), part) {
                (None, _) => Some(Obj::ABSENT),
                (Some((key, _)), Part::Keys) => Some(key),
                (Some((_, value)), Part::Values) => Some(value),
                (Some((key, value)), Part::Items) => self.tuple([key, value]),
            }
        })
    }

    /// `list(items)`.
    pub fn collect(&'a self, items: Obj<'a>) -> Option<&'a List<'a>> {
        if let Some(items) = items.sequence() {
            return self.alloc(List::over(self.slice(items.len(), |at| items[at].clone())?, items.len()));
        }
        let list = List::new(self, items.get::<Values>().map_or(8, Values::len))?;
        self.push(items, &mut |item| list.push(self, item).map(|()| true)).map(|()| list)
    }

    /// The items of any iterable, to read before other code runs.
    #[inline(always)]
    pub fn items(&'a self, items: Obj<'a>) -> Option<&'a [Slot<'a>]> {
        items.items().or_else(|| Some(self.collect(items)?.items()))
    }

    /// The items for `count` targets. As Python does, it takes at most one more.
    #[inline(always)]
    pub fn unpack(&'a self, items: Obj<'a>, count: usize) -> Option<&'a [Slot<'a>]> {
        let items = items.items().or_else(|| self.first_items(items, count + 1))?;
        if items.len() == count { Some(items) } else { self.raise(Exception::ValueError) }
    }

    fn first_items(&'a self, items: Obj<'a>, most: usize) -> Option<&'a [Slot<'a>]> {
        let list = List::new(self, most)?;
        self.push(items, &mut |item| list.push(self, item).map(|()| list.len() < most)).map(|()| list.items())
    }
}
