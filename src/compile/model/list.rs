//! Lists and deques. Room that they outgrow stays in the arena, so a slice of their items is never left dangling.

use std::cell::Cell;

use super::{Obj, Slot};
use crate::compile::{M, need};

pub struct List<'a> {
    room: Cell<&'a [Slot<'a>]>,
    length: Cell<usize>,
    is_frozen: Cell<bool>,
}

pub struct Deque<'a> {
    pub items: List<'a>,
    pub most: Option<usize>,
}

impl<'a> List<'a> {
    /// The list takes the slots for its own. The first `length` are its items.
    #[inline(always)]
    pub fn over(room: &'a [Slot<'a>], length: usize) -> Self {
        Self { room: Cell::new(room), length: Cell::new(length), is_frozen: Cell::new(false) }
    }

    #[inline(always)]
    pub fn new(m: M<'a>, room: usize) -> Option<&'a Self> {
        m.alloc(Self::over(m.slots(room)?, 0))
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.length.get()
    }

    /// To read.
    #[inline(always)]
    pub fn items(&self) -> &'a [Slot<'a>] {
        &self.room.get()[..self.len()]
    }

    /// To write.
    #[inline(always)]
    pub fn items_to_change(&self) -> Option<&'a [Slot<'a>]> {
        (!self.is_frozen.get()).then(|| self.items())
    }

    /// With no spare room, `push` need not ask whether it is frozen.
    pub(super) fn freeze(&self) -> &'a [Slot<'a>] {
        if !self.is_frozen.get() {
            self.is_frozen.set(true);
            self.room.set(self.items());
        }
        self.items()
    }

    #[inline(always)]
    pub fn push(&self, m: M<'a>, item: Obj<'a>) -> Option<()> {
        let length = self.len();
        match self.room.get().get(length) {
            Some(slot) => slot.set(item),
            None => self.grow(m)?.set(item),
        }
        self.length.set(length + 1);
        Some(())
    }

    /// Returns the first spare slot.
    #[inline(never)]
    fn grow(&self, m: M<'a>) -> Option<&'a Slot<'a>> {
        let items = self.items_to_change()?;
        let room =
            m.slice((2 * items.len()).max(8), |at| items.get(at).cloned().unwrap_or(Cell::new(Obj::ABSENT)))?;
        self.room.set(room);
        self.room.get().get(items.len())
    }

    pub fn truncate(&self, length: usize) -> Option<()> {
        self.length.set(length.min(self.items_to_change()?.len()));
        Some(())
    }

    pub fn insert(&self, m: M<'a>, index: usize, item: Obj<'a>) -> Option<()> {
        self.push(m, item)?;
        let moved = self.items().get(index..)?;
        moved.iter().fold(item, |carried, slot| slot.replace(carried));
        Some(())
    }

    pub fn remove(&self, index: usize) -> Option<Obj<'a>> {
        let items = self.items_to_change()?;
        need(index < items.len())?;
        self.length.set(items.len() - 1);
        if index == 0 {
            self.room.set(&self.room.get()[1..]);
            return Some(items[0].get());
        }
        Some(items[index..].iter().rfold(Obj::ABSENT, |carried, slot| slot.replace(carried)))
    }
}

impl<'a> Obj<'a> {
    /// Those of a list or a tuple, to read.
    #[inline(always)]
    pub fn items(self) -> Option<&'a [Slot<'a>]> {
        self.get::<List>().map(List::items).or_else(|| self.as_tuple())
    }

    /// Those of a deque too.
    #[inline(always)]
    pub fn sequence(self) -> Option<&'a [Slot<'a>]> {
        self.items().or_else(|| Some(self.get::<Deque>()?.items.items()))
    }
}
