//! One call's memory. Most calls fit in a block that stays in the first-level cache, and none frees anything.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use bumpalo::Bump;

use crate::typed::short;

/// Every size is rounded up to this, so nothing needs aligning, and a short string is copied in one move.
const GRAIN: usize = 16;
const BLOCK: usize = 64 << 10;

/// What a thread keeps from call to call.
pub struct Blocks {
    first: Box<[MaybeUninit<u128>]>,
    others: Bump,
    are_others_used: Cell<bool>,
}

impl Blocks {
    pub fn new(limit: usize) -> Self {
        let others = Bump::new();
        others.set_allocation_limit(Some(limit));
        Self { first: Box::new_uninit_slice(BLOCK / GRAIN), others, are_others_used: Cell::new(false) }
    }

    /// An empty arena.
    #[inline(always)]
    pub fn arena(&mut self) -> Arena<'_> {
        if self.are_others_used.take() {
            self.others.reset();
        }
        let (next, room) = (Cell::new(self.first.as_mut_ptr().cast()), Cell::new(BLOCK));
        Arena { next, room, others: &self.others, are_others_used: &self.are_others_used, life: PhantomData }
    }
}

pub struct Arena<'a> {
    /// The free part of the current block.
    next: Cell<*mut u8>,
    room: Cell<usize>,
    others: &'a Bump,
    are_others_used: &'a Cell<bool>,
    life: PhantomData<&'a mut [u8]>,
}

pub struct Filler<T> {
    start: *mut T,
    length: usize,
    most: usize,
}

impl<T> Filler<T> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.length
    }

    /// `None` if it is full.
    #[inline(always)]
    pub fn push(&mut self, item: T) -> Option<()> {
        (self.length < self.most).then(|| {
            // SAFETY: the room is aligned, and holds `most` items.
            unsafe { self.start.add(self.length).write(item) };
            self.length += 1;
        })
    }
}

impl<'a> Arena<'a> {
    /// One whose contents last as long as `others`.
    pub fn within(others: &'a Bump, are_others_used: &'a Cell<bool>) -> Self {
        let next = Cell::new(std::ptr::dangling_mut::<u128>().cast());
        Self { next, room: Cell::new(0), others, are_others_used, life: PhantomData }
    }

    /// Room for so many, and on to the end of their last grain. `None` past the limit.
    #[inline(always)]
    fn reserve<T>(&self, count: usize) -> Option<*mut T> {
        const { assert!(align_of::<T>() <= GRAIN && !std::mem::needs_drop::<T>()) };
        let size = size_of::<T>().checked_mul(count)?.checked_add(GRAIN - 1)? & !(GRAIN - 1);
        let Some(room) = self.room.get().checked_sub(size) else {
            return self.reserve_elsewhere(size).map(<*mut u8>::cast);
        };
        self.room.set(room);
        Some(self.next.replace(self.next.get().wrapping_add(size)).cast())
    }

    #[cold]
    fn reserve_elsewhere(&self, size: usize) -> Option<*mut u8> {
        let whole = if size < BLOCK / 4 { BLOCK } else { size };
        self.are_others_used.set(true);
        let start = self.others.try_alloc_layout(Layout::from_size_align(whole, GRAIN).ok()?).ok()?.as_ptr();
        if whole > size {
            self.next.set(start.wrapping_add(size));
            self.room.set(whole - size);
        }
        Some(start)
    }

    /// A slice of what `item` gives for each index. It may use the arena too. The outer `None` is past the limit.
    #[inline(always)]
    pub fn slice<T>(
        &self,
        length: usize,
        mut item: impl FnMut(usize) -> Option<T>,
    ) -> Option<Option<&'a mut [T]>> {
        let start = self.reserve::<T>(length)?;
        for at in 0..length {
            let Some(item) = item(at) else { return Some(None) };
            // SAFETY: the room is aligned, holds `length` items, and was given to nothing else.
            unsafe { start.add(at).write(item) };
        }
        // SAFETY: all of it has been written, and it lasts for 'a.
        Some(Some(unsafe { std::slice::from_raw_parts_mut(start, length) }))
    }

    /// A slice of what `fill` pushes, if that fits in the current block. Meanwhile the block is not used for more.
    #[inline(always)]
    pub fn filled<T>(&self, fill: impl FnOnce(&mut Filler<T>) -> Option<()>) -> Option<&'a mut [T]> {
        const { assert!(size_of::<T>() == GRAIN && !std::mem::needs_drop::<T>()) };
        let (start, room) = (self.next.get(), self.room.replace(0));
        let mut filler = Filler { start: start.cast(), length: 0, most: room / GRAIN };
        let length = fill(&mut filler).map(|()| filler.length);
        let size = GRAIN * length.unwrap_or(0);
        self.next.set(start.wrapping_add(size));
        self.room.set(room - size);
        // SAFETY: the filler wrote so many items, in room that was given to nothing else and lasts for 'a.
        length.map(|length| unsafe { std::slice::from_raw_parts_mut(start.cast(), length) })
    }

    /// The parts, one after another.
    #[inline(always)]
    pub fn joined<const N: usize>(&self, parts: [&[u8]; N], count: usize) -> Option<&'a mut [u8]> {
        let parts = parts.get(..count)?;
        let length = parts.iter().map(|part| part.len()).sum();
        // With one part, its last grain is room enough for a whole move.
        let start = self.reserve::<u8>(length + if N == 1 { usize::from(length == 0) } else { GRAIN })?;
        parts.iter().fold(start, |at, part| {
            // SAFETY: the room holds all parts and a grain from the start of each, and was given to nothing else.
            unsafe {
                match part.len() {
                    ..=GRAIN => at.cast::<[u8; GRAIN]>().write(short::words(part).to_le_bytes()),
                    length => at.copy_from_nonoverlapping(part.as_ptr(), length),
                }
                at.add(part.len())
            }
        });
        // SAFETY: all of it has been written, and it lasts for 'a.
        Some(unsafe { std::slice::from_raw_parts_mut(start, length) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_holds_what_vectors_would_up_to_its_limit() {
        let (mut random, mut blocks) = (fastrand::Rng::with_seed(3), Blocks::new(8 << 20));
        for _ in 0..3 {
            let (arena, mut kept) = (blocks.arena(), Vec::new());
            for _ in 0..3000 {
                let mut text = || {
                    (0..random.usize(..40_000) >> random.u32(4..24).saturating_sub(4))
                        .map(|_| random.u8(..))
                        .collect::<Vec<_>>()
                };
                let (one, other) = (text(), text());
                let made = [
                    arena.joined([&one], 1),
                    arena.joined([&one, &other], 2),
                    arena.slice(one.len(), |at| Some(one[at])).flatten(),
                ];
                if let Some(filled) =
                    arena.filled(|filler| one.iter().try_for_each(|&byte| filler.push(u128::from(byte))))
                {
                    assert!(filled.iter().copied().eq(one.iter().map(|&byte| u128::from(byte))));
                }
                kept.extend(made.into_iter().zip([one.clone(), [&one[..], &other].concat(), one.clone()]));
            }
            assert!(
                kept[..500].iter().all(|(made, _)| made.is_some())
                    && kept.iter().any(|(made, _)| made.is_none())
            );
            assert!(kept.iter().all(|(made, twin)| made.as_ref().is_none_or(|made| **made == twin[..])));
        }
    }
}
