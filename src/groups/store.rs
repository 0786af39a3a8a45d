//! One group's values, in memory while they fit and in a nameless file beyond that.

use std::borrow::Cow;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use super::item;
use crate::runtime::{Context, Counters, platform};
use crate::shuffle::compact::compact;
use crate::shuffle::{KeyRange, Merge, Sorter};
use crate::typed::Token;
use crate::{Error, Result};

const PAGE_BYTES: u64 = 16 << 10;

/// Running totals up to the end of a page.
#[derive(Clone, Copy, Default)]
struct Page {
    bytes: u64,
    values: u64,
    checksum: u32,
}

#[derive(Default)]
pub struct Store {
    /// The closed pages. One more, perhaps empty, is open.
    pages: Vec<Page>,
    /// The items after the first `spilled.bytes`.
    tail: Vec<u8>,
    spilled: Page,
    file: Option<(File, PathBuf)>,
    len: u64,
    /// How many other stores share the room for one key's values.
    pub(super) rivals: usize,
}

impl Store {
    /// All items, unless some are on disk.
    #[inline(always)]
    pub fn in_memory(&self) -> Option<&[u8]> {
        self.file.is_none().then_some(&self.tail)
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// In bytes, with a word for each repeat.
    pub fn size(&self) -> u64 {
        self.end(self.pages.len()).bytes + 8 * self.len
    }

    #[inline]
    pub fn clear(&mut self) {
        self.pages.clear();
        self.tail.clear();
        (self.spilled, self.file, self.len) = Default::default();
    }

    #[inline(always)]
    pub fn push(&mut self, context: &Context, count: u64, value: &[u8]) -> Result<()> {
        item::write(&mut self.tail, count, value);
        self.added(context, count)
    }

    /// Adds encoded items, and returns how many values they are.
    #[inline(always)]
    pub fn extend(&mut self, context: &Context, items: &[u8]) -> Result<u64> {
        let count = item::all(items).map(|(count, _)| count).sum();
        self.tail.extend_from_slice(items);
        self.added(context, count).map(|()| count)
    }

    #[inline(always)]
    fn added(&mut self, context: &Context, count: u64) -> Result<()> {
        self.len += count;
        if self.end(self.pages.len()).bytes - self.start(self.pages.len()).bytes < PAGE_BYTES {
            Ok(())
        } else {
            self.close_page(context)
        }
    }

    #[cold]
    fn close_page(&mut self, context: &Context) -> Result<()> {
        context.check()?;
        let page =
            Page { checksum: crc32fast::hash(&self.page(self.pages.len())?), ..self.end(self.pages.len()) };
        self.pages.push(page);
        if self.tail.len() < context.budget.group / (1 + self.rivals) {
            return Ok(());
        }
        let folder = &context.settings.scratch;
        let failed = |error| Error::writing(folder, error);
        let file = self
            .file
            .take()
            .map_or_else(|| tempfile::tempfile_in(folder).map_err(failed), |(file, _)| Ok(file))?;
        self.file.insert((file, folder.clone())).0.write_all(&self.tail).map_err(failed)?;
        context.add(Counters { spilled_records: page.values - self.spilled.values, ..Counters::default() });
        self.spilled = page;
        self.tail.clear();
        Ok(())
    }

    pub fn pages(&self) -> usize {
        self.pages.len() + 1
    }

    fn start(&self, page: usize) -> Page {
        page.checked_sub(1).map_or_else(Page::default, |before| self.pages[before])
    }

    fn end(&self, page: usize) -> Page {
        let open = Page { bytes: self.spilled.bytes + self.tail.len() as u64, values: self.len, checksum: 0 };
        self.pages.get(page).copied().unwrap_or(open)
    }

    /// The page that holds the value at `index`, and the index of that page's first value.
    pub fn locate(&self, index: u64) -> (usize, u64) {
        let page = self.pages.partition_point(|page| page.values <= index);
        (page, self.start(page).values)
    }

    /// A page's items.
    #[inline]
    pub fn page(&self, page: usize) -> Result<Cow<'_, [u8]>> {
        let (start, end) = (self.start(page).bytes, self.end(page));
        let Some((file, folder)) = self.file.as_ref().filter(|_| start < self.spilled.bytes) else {
            return Ok(Cow::Borrowed(
                &self.tail[(start - self.spilled.bytes) as usize..(end.bytes - self.spilled.bytes) as usize],
            ));
        };
        let mut bytes = vec![0; (end.bytes - start) as usize];
        platform::read_at(file, start, &mut bytes).map_err(|error| Error::reading(folder, error))?;
        if crc32fast::hash(&bytes) == end.checksum {
            Ok(Cow::Owned(bytes))
        } else {
            Err(Error::damaged(folder))
        }
    }

    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
        (0..self.pages()).try_for_each(|page| {
            item::all(&self.page(page)?).try_for_each(|(count, value)| visit(count, value))
        })
    }

    /// Calls `visit` once for each repeat too.
    #[inline]
    pub fn for_each_value(&self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.for_each(|count, value| (0..count).try_for_each(|_| visit(value)))
    }

    /// False if the list would be over `limit` bytes; part of it is then written.
    pub fn write_as_list(&self, limit: usize, out: &mut Vec<u8>) -> Result<bool> {
        let mut room = Some(limit);
        Token::List(self.len as usize).write(out);
        self.for_each(|count, value| {
            room = room.and_then(|room| room.checked_sub(value.len().checked_mul(count as usize)?));
            (0..room.map_or(0, |_| count)).for_each(|_| out.extend_from_slice(value));
            Ok(())
        })?;
        Ok(room.is_some())
    }

    /// The same values, stably sorted by the keys that `write_key` appends for them.
    pub fn sorted(
        self,
        context: &Context,
        sorter: &mut Sorter,
        mut write_key: impl FnMut(&[u8], &mut Vec<u8>) -> Result<()>,
    ) -> Result<Self> {
        let (mut runs, mut bytes) = (Vec::new(), Vec::new());
        sorter.clear();
        self.for_each(|count, value| {
            bytes.clear();
            write_key(value, &mut bytes)?;
            let key_length = bytes.len();
            item::write(&mut bytes, count, value);
            sorter.push(&bytes[..key_length], &bytes[key_length..]);
            if sorter.is_full(3 * context.budget.group) {
                runs.extend(sorter.drain(context, false)?);
            }
            Ok(())
        })?;
        let mut sorted = self;
        sorted.clear();
        if runs.is_empty() {
            sorter.sorted().try_for_each(|(_, item)| sorted.extend(context, item).map(drop))?;
            return Ok(sorted);
        }
        runs.extend(std::mem::take(sorter).drain(context, false)?);
        let (runs, range): (_, KeyRange) = compact(context, runs, KeyRange::default())?;
        let mut merge = Merge::new(context, &runs, &range)?;
        while let Some((_, item)) = merge.peek() {
            sorted.extend(context, item)?;
            merge.advance()?;
        }
        Ok(sorted)
    }
}
