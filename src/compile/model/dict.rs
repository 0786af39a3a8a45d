//! Dicts and sets: entries in the order of their insertion, with an index once there are more than a few.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::compare::{hash, same};
use super::{Kind, List, Obj, Slot};
use crate::compile::machine::Exception;
use crate::compile::{M, Out, need};
use crate::typed::{Names, Table, Token, short};

/// Up to so many entries are searched in order, with no hashing.
const FEW: usize = 8;

#[derive(Clone, Copy)]
pub enum Flavor<'a> {
    Plain,
    Counter,
    Ordered,
    /// With its factory.
    Default(Obj<'a>),
    FrozenSet,
}

pub struct Dict<'a> {
    /// Keys and values alternate. A removed key is absent.
    slots: List<'a>,
    /// Open addressing. Each holds the high half of a hash and the place of a value in `slots`, or else 0.
    index: Cell<&'a [Cell<u64>]>,
    length: Cell<usize>,
    /// Until there is an index, a bit for each string among the keys. Most that are not there are told by this.
    bits: Cell<u64>,
    /// Goes up whenever a key comes or goes, which ends any iteration.
    pub(super) version: Cell<u32>,
    /// A row whose cells have not been copied in. Only `find` leaves it so.
    row: Cell<Option<&'a Row<'a>>>,
    pub flavor: Flavor<'a>,
}

struct Row<'a> {
    table: &'a dyn Table,
    names: &'a Arc<Names>,
    number: u32,
}

/// Where a fixed key was in the last row that it was looked up in.
#[derive(Default)]
pub struct Hint(RefCell<Option<(Arc<Names>, Option<usize>)>>);

impl Hint {
    #[inline(always)]
    fn column(&self, names: &Arc<Names>, name: &[u8]) -> Option<usize> {
        match &mut *self.0.borrow_mut() {
            Some((known, column)) if Arc::ptr_eq(known, names) => *column,
            hint => hint.insert((Arc::clone(names), names.find_text(name))).1,
        }
    }
}

/// Its values are all `None`.
pub struct Set<'a>(pub Dict<'a>);

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Keys,
    Values,
    Items,
}

pub struct View<'a>(pub &'a Dict<'a>, pub Part);

impl<'a> Dict<'a> {
    #[inline(always)]
    fn over(room: &'a [Slot<'a>], flavor: Flavor<'a>, row: Option<&'a Row<'a>>) -> Self {
        let (index, length, bits, version) = Default::default();
        Self { slots: List::over(room, 0), index, length, bits, version, row: Cell::new(row), flavor }
    }

    #[inline(always)]
    pub fn new(m: M<'a>, flavor: Flavor<'a>, room: usize) -> Option<&'a Self> {
        m.alloc(Self::over(m.slots(2 * room)?, flavor, None))
    }

    #[inline(always)]
    pub fn of_row(m: M<'a>, table: &'a dyn Table, row: u32) -> Out<'a> {
        m.hold(Self::over(
            &[],
            Flavor::Plain,
            Some(m.alloc(Row { table, names: table.names(), number: row })?),
        ))
    }

    /// Every method but `find` needs this to have been called.
    #[inline(always)]
    pub fn filled(&self, m: M<'a>) -> Option<&Self> {
        if self.row.get().is_some() {
            self.copy_row(m)?;
        }
        Some(self)
    }

    /// Its row, if that is still all there is to it.
    pub(super) fn row(&self) -> Option<(&'a dyn Table, u32)> {
        self.row.get().map(|row| (row.table, row.number))
    }

    fn copy_row(&self, m: M<'a>) -> Option<()> {
        let &Row { table, names, number } = self.row.take()?;
        names.iter().enumerate().try_for_each(|(column, mut name)| {
            self.set(m, m.read(&mut name)?, m.of_value(table.cell(number, column))?)
        })
    }

    /// Returns the factory, if it has one, which must be frozen too.
    pub(super) fn freeze(&self) -> Out<'a> {
        need(self.row.get().is_none())?;
        self.slots.freeze();
        Some(if let Flavor::Default(factory) = self.flavor { factory } else { Obj::NONE })
    }

    pub fn len(&self) -> usize {
        self.length.get()
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (Obj<'a>, Obj<'a>)> + use<'a> {
        let pairs = self.slots.items().as_chunks().0.iter().map(|[key, value]| (key.get(), value.get()));
        pairs.filter(|(key, _)| !key.is(Kind::Absent))
    }

    /// The first entry at or after a place, which it moves on.
    #[inline(always)]
    pub(super) fn next_entry(&self, place: &mut usize) -> Option<(Obj<'a>, Obj<'a>)> {
        loop {
            let [key, value] = self.slots.items().get(*place..)?.first_chunk()?;
            *place += 2;
            if !key.get().is(Kind::Absent) {
                return Some((key.get(), value.get()));
            }
        }
    }

    /// The place of the key's value, which is 0 if there is none; and the key's hash, or with no index its bit.
    #[inline(always)]
    fn locate(&self, m: M<'a>, key: Obj<'a>) -> Option<(usize, u64)> {
        let Some(text) = key.as_str().filter(|text| text.len() <= 16 && self.index.get().is_empty()) else {
            return self.locate_any(m, key);
        };
        let words = short::words(text);
        let bit = 1 << ((words as u64 ^ (words >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58);
        if self.bits.get() & bit != 0 {
            for (entry, [own, _]) in self.slots.items().as_chunks().0.iter().enumerate() {
                if own.get().has_head_of(key) && short::words(own.get().as_str()?) == words {
                    return Some((2 * entry + 1, bit));
                }
            }
        }
        Some((0, bit))
    }

    fn locate_any(&self, m: M<'a>, key: Obj<'a>) -> Option<(usize, u64)> {
        let (slots, index) = (self.slots.items(), self.index.get());
        let is_key = |own: Obj<'a>| match key.as_str() {
            Some(text) => Some(own.has_head_of(key) && short::are_equal(own.as_str()?, text)),
            None => Some(!own.is(Kind::Absent) && same(m, own, key)?),
        };
        if index.is_empty() {
            // Python refuses a key that has no hash, even where there is nothing to find.
            if !key.is(Kind::Str) {
                hash(m, key)?;
            }
            for (entry, [own, _]) in slots.as_chunks().0.iter().enumerate() {
                if is_key(own.get())? {
                    return Some((2 * entry + 1, 0));
                }
            }
            return Some((0, 0));
        }
        let hash = hash(m, key)?;
        let mut at = (hash >> 32) as usize;
        loop {
            let held = index[at & (index.len() - 1)].get();
            let place = held as u32 as usize;
            if held == 0 || ((held ^ hash) >> 32 == 0 && is_key(slots[place - 1].get())?) {
                return Some((place, hash));
            }
            at += 1;
        }
    }

    /// The key's value, which is absent if there is none.
    #[inline(always)]
    pub fn find(&self, m: M<'a>, key: Obj<'a>) -> Out<'a> {
        self.find_near(m, key, None)
    }

    /// As `find`. A hint must always come with the same key.
    #[inline(always)]
    pub fn find_near(&self, m: M<'a>, key: Obj<'a>, hint: Option<&Hint>) -> Out<'a> {
        if self.row.get().is_some() { self.find_in_row(m, key, hint) } else { self.find_filled(m, key) }
    }

    #[inline(always)]
    fn find_filled(&self, m: M<'a>, key: Obj<'a>) -> Out<'a> {
        let (place, _) = self.locate(m, key)?;
        Some(if place == 0 { Obj::ABSENT } else { self.slots.items()[place].get() })
    }

    #[inline]
    fn find_in_row(&self, m: M<'a>, key: Obj<'a>, hint: Option<&Hint>) -> Out<'a> {
        if let (Some(row), Some(name)) = (self.row.get(), key.as_str()) {
            let found = hint.map_or_else(|| row.names.find_text(name), |hint| hint.column(row.names, name));
            let Some(found) = found else { return Some(Obj::ABSENT) };
            // A list or a dict must be the same one each time, so the row is copied in for those.
            let cell = row.table.cell(row.number, found);
            return cell.as_str().map(Obj::str).or_else(|| self.find_other(m, key, cell.token()));
        }
        self.find_other(m, key, None)
    }

    /// `cell` is the key's own, if it is known and is no container.
    #[inline(never)]
    fn find_other(&self, m: M<'a>, key: Obj<'a>, cell: Option<Token<'a>>) -> Out<'a> {
        cell.map_or_else(|| self.filled(m)?.find_filled(m, key), |token| m.of_token(token))
    }

    /// The dict's own key that equals this one, which is absent if there is none.
    pub fn key(&self, m: M<'a>, key: Obj<'a>) -> Out<'a> {
        let (place, _) = self.locate(m, key)?;
        Some(if place == 0 { Obj::ABSENT } else { self.slots.items()[place - 1].get() })
    }

    #[inline(always)]
    pub fn has(&self, m: M<'a>, key: Obj<'a>) -> Option<bool> {
        Some(!self.find(m, key)?.is(Kind::Absent))
    }

    /// What `dict[key]` gives when there is no such key.
    pub fn missing(&self, m: M<'a>, key: Obj<'a>) -> Out<'a> {
        match self.flavor {
            Flavor::Counter => Some(Obj::int(0)),
            Flavor::Default(factory) if !factory.is(Kind::None) => {
                // The new keys would be in the order of a set.
                need(!m.is_unordered.get())?;
                let value = m.call(factory, &[])?;
                self.set(m, key, value).map(|()| value)
            }
            _ => m.raise_about(Exception::KeyError, "", key),
        }
    }

    /// The slot of the key's value. If the key is new the slot is absent, and must be set at once.
    #[inline(always)]
    pub fn entry(&self, m: M<'a>, key: Obj<'a>) -> Option<&'a Slot<'a>> {
        let slots = self.slots.items_to_change()?;
        let (place, hash) = self.locate(m, key)?;
        if place > 0 {
            return slots.get(place);
        }
        self.slots.push(m, key)?;
        self.slots.push(m, Obj::ABSENT)?;
        self.length.update(|length| length + 1);
        self.version.update(|version| version.wrapping_add(1));
        // The index is at most half full.
        match self.slots.len() {
            slots if slots <= self.index.get().len() => self.enter(hash >> 32 << 32 | (slots - 1) as u64),
            slots if slots > 2 * FEW => self.reindex(m, key)?,
            _ => self.bits.update(|bits| bits | hash),
        }
        self.slots.items().last()
    }

    #[inline(always)]
    fn enter(&self, held: u64) {
        let (index, mut at) = (self.index.get(), (held >> 32) as usize);
        while index[at & (index.len() - 1)].get() != 0 {
            at += 1;
        }
        index[at & (index.len() - 1)].set(held);
    }

    #[cold]
    fn reindex(&self, m: M<'a>, newest: Obj<'a>) -> Option<()> {
        let old = self.index.replace(m.slice((3 * self.slots.len()).next_power_of_two(), |_| Cell::new(0))?);
        let enter = |place: usize, key| hash(m, key).map(|hash| self.enter(hash >> 32 << 32 | place as u64));
        if old.is_empty() {
            let mut place = 0;
            while let Some((key, _)) = self.next_entry(&mut place) {
                enter(place - 1, key)?;
            }
            return Some(());
        }
        old.iter().map(Cell::get).filter(|&held| held != 0).for_each(|held| self.enter(held));
        enter(self.slots.len() - 1, newest)
    }

    #[inline(always)]
    pub fn set(&self, m: M<'a>, key: Obj<'a>, value: Obj<'a>) -> Option<()> {
        self.entry(m, key).map(|slot| slot.set(value))
    }

    /// The value that the key had, which is absent if there was none.
    pub fn remove(&self, m: M<'a>, key: Obj<'a>) -> Out<'a> {
        let slots = self.slots.items_to_change()?;
        let (place @ 1.., _) = self.locate(m, key)? else { return Some(Obj::ABSENT) };
        slots[place - 1].set(Obj::ABSENT);
        self.length.update(|length| length - 1);
        self.version.update(|version| version.wrapping_add(1));
        let value = slots[place].get();
        // Otherwise a dict that is used as a queue would take ever longer to search.
        if slots.len() > 4 * self.len() + 4 * FEW {
            let entries: Vec<_> = self.entries().collect();
            self.clear()?;
            entries.into_iter().try_for_each(|(key, value)| self.set(m, key, value))?;
        }
        Some(value)
    }

    pub fn clear(&self) -> Option<()> {
        self.slots.truncate(0)?;
        self.index.set(&[]);
        self.length.set(0);
        self.version.update(|version| version.wrapping_add(1));
        Some(())
    }

    pub fn merge(&self, m: M<'a>, other: &Self) -> Option<()> {
        other.entries().try_for_each(|(key, value)| self.set(m, key, value))
    }
}

impl<'a> Set<'a> {
    pub fn new(m: M<'a>, is_frozen: bool) -> Option<&'a Self> {
        m.alloc(Self(Dict::over(
            m.slots(2 * FEW)?,
            if is_frozen { Flavor::FrozenSet } else { Flavor::Plain },
            None,
        )))
    }

    pub fn is_frozen(&self) -> bool {
        matches!(self.0.flavor, Flavor::FrozenSet)
    }

    #[inline(always)]
    pub fn add(&self, m: M<'a>, member: Obj<'a>) -> Option<()> {
        self.0.set(m, member, Obj::NONE)
    }

    /// In an order that is not CPython's, and so must not show.
    pub fn members(&self) -> impl Iterator<Item = Obj<'a>> + use<'a> {
        self.0.entries().map(|(member, _)| member)
    }
}

impl<'a> Obj<'a> {
    /// That of a dict or a set. It may not be filled.
    #[inline(always)]
    pub fn table(self) -> Option<&'a Dict<'a>> {
        self.get::<Dict>().or_else(|| Some(&self.get::<Set>()?.0))
    }

    pub fn is_plain_dict(self) -> bool {
        self.get::<Dict>().is_some_and(|dict| matches!(dict.flavor, Flavor::Plain))
    }

    #[inline(always)]
    pub fn dict(self, m: M<'a>) -> Option<&'a Dict<'a>> {
        self.get::<Dict>()?.filled(m)
    }
}
