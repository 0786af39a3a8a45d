//! A group's values. As for the interpreter, each is decoded afresh whenever it is read.

use std::borrow::Cow;
use std::cell::Cell;

use super::{Iter, Iterate, Obj, Sink};
use crate::compile::{M, Out};
use crate::groups::{Store, item};
use crate::typed::Token;

pub struct Values<'a> {
    store: &'a Store,
    /// Where the last index led, so that a loop over indexes does not start again for each.
    last: Cell<Place<'a>>,
}

#[derive(Clone, Copy, Default)]
struct Place<'a> {
    next_page: usize,
    /// The rest of the page, and the index of its first value.
    items: &'a [u8],
    index: u64,
}

impl<'a> Values<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, last: Cell::default() }
    }

    pub fn len(&self) -> usize {
        self.store.len() as usize
    }

    /// A page from disk is copied to the arena, where its strings can outlast it.
    fn page(&self, m: M<'a>, number: usize) -> Option<&'a [u8]> {
        match m.or_fail(self.store.page(number))? {
            Cow::Borrowed(page) => Some(page),
            Cow::Owned(page) => m.keep(&page),
        }
    }

    /// The tokens of the value at an index, which is in range.
    #[inline(always)]
    fn seek(&self, m: M<'a>, place: &Cell<Place<'a>>, index: u64) -> Option<&'a [u8]> {
        let mut at = place.get();
        if index < at.index || index > at.index + 64 {
            let (page, first) = self.store.locate(index);
            if index < at.index || page >= at.next_page {
                at = Place { next_page: page, items: &[], index: first };
            }
        }
        loop {
            while at.items.is_empty() {
                (at.items, at.next_page) = (self.page(m, at.next_page)?, at.next_page + 1);
            }
            let mut rest = at.items;
            let (count, value) = item::read(&mut rest);
            if index < at.index + count {
                place.set(at);
                return Some(value);
            }
            (at.items, at.index) = (rest, at.index + count);
        }
    }

    pub fn get(&self, m: M<'a>, index: usize) -> Out<'a> {
        m.read(&mut self.seek(m, &self.last, index as u64)?)
    }

    pub(super) fn iterate(&'a self, m: M<'a>) -> Option<Iter<'a>> {
        Some(Iter(m.alloc(Walk { values: self, place: Cell::default(), next: Cell::new(0) })?))
    }

    /// The sum, if all are integers and it fits.
    pub fn whole_sum(&self) -> Option<i64> {
        (0..self.store.pages()).try_fold(0_i64, |sum, page| {
            item::all(&self.store.page(page).ok()?).try_fold(sum, |sum, (count, value)| {
                let Token::Int(term) = Token::peek(value) else { return None };
                sum.checked_add(term.checked_mul(count as i64)?)
            })
        })
    }
}

struct Walk<'a> {
    values: &'a Values<'a>,
    place: Cell<Place<'a>>,
    next: Cell<u64>,
}

impl<'a> Iterate<'a> for Walk<'a> {
    fn next(&self, m: M<'a>) -> Out<'a> {
        if self.next.get() >= self.values.store.len() {
            return Some(Obj::ABSENT);
        }
        m.read(&mut self.values.seek(m, &self.place, self.next.replace(self.next.get() + 1))?)
    }

    /// Numbers stream from disk with nothing kept of them.
    fn push(&self, m: M<'a>, sink: &mut dyn Sink<'a>) -> Option<()> {
        let store = self.values.store;
        while self.next.get() < store.len() {
            let (number, mut index) = store.locate(self.next.get());
            let page = m.or_fail(store.page(number))?;
            let (mut rest, lasting) = (&page[..], if let Cow::Borrowed(page) = page { page } else { &[] });
            while !rest.is_empty() {
                let (count, value) = item::read(&mut rest);
                index += count;
                // The sink may take values from this iterator too.
                while self.next.get() < index {
                    self.next.update(|next| next + 1);
                    m.tick()?;
                    let object = match lasting.get(page.len() - rest.len() - value.len()..) {
                        Some(mut tokens @ [_, ..]) => m.read(&mut tokens)?,
                        _ => copied(m, value)?,
                    };
                    if !sink.item(object)? {
                        return Some(());
                    }
                }
            }
        }
        Some(())
    }
}

fn copied<'a>(m: M<'a>, value: &[u8]) -> Out<'a> {
    match Token::peek(value) {
        Token::Int(number) => Some(Obj::int(number)),
        Token::Float(number) => Some(Obj::float(number)),
        _ => m.read(&mut m.keep(value)?),
    }
}
