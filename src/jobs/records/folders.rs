//! `partition_by`: brings together the items of each folder, in input order.
//!
//! A run's key is the folder's name, and its value is a count and that many items, so merging costs little.
//! Rows that come as whole columns and go to Parquet are encoded at once. Then the count is zero, and a row group
//! follows.

use std::ops::Range;

use ahash::AHashMap;
use arrow_array::ArrayRef;

use super::folder_columns::FolderColumns;
use super::{Failure, Item};
use crate::Result;
use crate::formats::arrow::Cells;
use crate::formats::{Label, hive};
use crate::output::{Emitter, Style};
use crate::pipeline::{Buffer, MapTask, Reducer};
use crate::runtime::Context;
use crate::runtime::platform::prefetch;
use crate::shuffle::{KeyRange, Merge, Run, RunWriter};
use crate::typed::{short, varint};

/// About a run's block.
const VALUE_BYTES: usize = 4 << 10;
/// What a folder takes beside its name.
const FOLDER_BYTES: usize = 160;

pub struct Folders<'a> {
    labels: &'a [Label],
    context: &'a Context,
    value_bytes: usize,
    most_bytes: usize,
    /// The number of a folder, by the tokens of its cells and by its name: `1` and `"1"` share one.
    by_cells: hashbrown::HashTable<(Vec<u8>, u32)>,
    by_name: AHashMap<String, u32>,
    hasher: ahash::RandomState,
    folder_bytes: usize,
    cells: Vec<u8>,
    bytes: Vec<u8>,
    /// Each item's folder, and where it ends in `bytes`.
    items: Vec<(u32, u32)>,
    /// Its rows come before `items`, and are only taken while there are none.
    columns: Option<FolderColumns<'a>>,
}

impl<'a> Folders<'a> {
    pub fn new(labels: &'a [Label], context: &'a Context, style: &Style) -> Self {
        let (by_cells, by_name, hasher, cells, bytes, items) = Default::default();
        let value_bytes = VALUE_BYTES.min(style.parcel_bytes());
        let most_bytes = context.budget.buffer.min(Buffer::Sort.wanted_bytes(&context.settings));
        Self {
            labels,
            context,
            value_bytes,
            most_bytes,
            by_cells,
            by_name,
            hasher,
            folder_bytes: 0,
            cells,
            bytes,
            items,
            columns: FolderColumns::new(context, style),
        }
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn size(&self) -> usize {
        self.bytes.len() + 16 * self.items.len() + self.folder_bytes
    }

    pub fn is_full(&self) -> bool {
        self.size() >= self.most_bytes || self.columns.as_ref().is_some_and(FolderColumns::is_full)
    }

    pub fn truncate(&mut self, length: usize) {
        self.items.truncate(length);
        self.bytes.truncate(self.items.last().map_or(0, |&(_, end)| end as usize));
    }

    /// Returns how many bytes the item took.
    #[inline(always)]
    pub fn push(&mut self, cells: &[impl Item], item: &impl Item) -> Result<usize, Failure> {
        self.cells.clear();
        cells.iter().try_for_each(|cell| cell.write(&mut self.cells))?;
        let folder = {
            let cells = std::mem::take(&mut self.cells);
            let folder = self.folder(&cells);
            self.cells = cells;
            folder?
        };
        let start = self.bytes.len();
        item.write(&mut self.bytes)?;
        self.items.push((folder, self.bytes.len() as u32));
        Ok(self.bytes.len() - start)
    }

    /// Takes these rows of whole columns, and says whether it could. `picked` are those that name the folders.
    pub fn push_columns(
        &mut self,
        picked: &[&Cells],
        arrays: &[ArrayRef],
        rows: Range<usize>,
        task: &mut MapTask,
    ) -> Result<bool> {
        if !self.columns.as_ref().is_some_and(|columns| columns.takes(arrays)) {
            return Ok(false);
        }
        if !self.items.is_empty() {
            self.seal(task)?;
        }
        // All cells are written first, since reading those that have only just been would stall.
        let (mut cells, mut ends, mut folders) =
            (Vec::new(), Vec::with_capacity(rows.len()), Vec::with_capacity(rows.len()));
        for row in rows.clone() {
            picked.iter().for_each(|column| column.write(row, &mut cells));
            ends.push(cells.len());
        }
        let mut start = 0;
        for end in ends {
            let Ok(folder) = self.folder(&cells[std::mem::replace(&mut start, end)..end]) else {
                return Ok(false);
            };
            folders.push(folder);
        }
        self.columns.as_mut().expect("it takes these arrays").push(
            arrays,
            rows.start,
            &folders,
            self.by_name.len(),
        )
    }

    /// The number of the folder for `cells`.
    #[inline(always)]
    fn folder(&mut self, cells: &[u8]) -> Result<u32, Failure> {
        let hash = short::hash(&self.hasher, cells);
        match self.by_cells.find(
            hash,
            #[inline(always)]
            |(known, _)| short::are_equal(known, cells),
        ) {
            Some(&(_, folder)) => Ok(folder),
            None => self.add_folder(cells, hash),
        }
    }

    #[cold]
    fn add_folder(&mut self, cells: &[u8], hash: u64) -> Result<u32, Failure> {
        let name = hive::folder(self.labels, cells, &*self.context.host)?.map_err(Failure::emitted)?;
        self.folder_bytes += FOLDER_BYTES + name.len() + cells.len();
        let next = self.by_name.len() as u32;
        let folder = *self.by_name.entry(name).or_insert(next);
        self.by_cells
            .insert_unique(hash, (cells.to_vec(), folder), |(known, _)| short::hash(&self.hasher, known));
        Ok(folder)
    }

    pub fn seal(&mut self, task: &mut MapTask) -> Result<()> {
        let mut folders: Vec<_> = self.by_name.drain().collect();
        folders.sort_unstable();
        if let Some(columns) = &mut self.columns {
            columns.seal(&folders, task)?;
        }
        if !self.items.is_empty() {
            task.counters.map_output_records += self.items.len() as u64;
            task.add(Some(self.run_of_items(folders)?));
        }
        self.by_cells.clear();
        self.folder_bytes = 0;
        self.truncate(0);
        Ok(())
    }

    fn run_of_items(&self, folders: Vec<(String, u32)>) -> Result<Run> {
        // A counting sort: first where each folder's items start, and in the end where they stop.
        let mut ends = vec![0; folders.len()];
        self.items.iter().for_each(|&(folder, _)| ends[folder as usize] += 1);
        folders
            .iter()
            .fold(0, |start, &(_, folder)| start + std::mem::replace(&mut ends[folder as usize], start));
        let (mut spans, mut start) = (vec![(0, 0); self.items.len()], 0);
        for &(folder, end) in &self.items {
            spans[ends[folder as usize]] = (std::mem::replace(&mut start, end), end);
            ends[folder as usize] += 1;
        }
        let longest = folders.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
        let size = self.bytes.len() + (folders.len() + self.bytes.len() / self.value_bytes) * (longest + 16);
        let (mut writer, mut value, mut at) = (RunWriter::new(self.context, size)?, Vec::new(), 0);
        for (name, folder) in folders {
            while at < ends[folder as usize] {
                let first = at;
                value.clear();
                value.extend_from_slice(&[0; 4]);
                while at < ends[folder as usize] && value.len() < self.value_bytes + 4 {
                    spans
                        .get(at + 8)
                        .inspect(|ahead| prefetch(self.bytes.as_ptr().wrapping_add(ahead.0 as usize)));
                    let (start, end) = spans[at];
                    short::append(&mut value, &self.bytes[start as usize..], (end - start) as usize);
                    at += 1;
                }
                value[..4].copy_from_slice(&((at - first) as u32).to_le_bytes());
                writer.push(name.as_bytes(), &value)?;
            }
        }
        writer.finish()
    }
}

pub struct Filing<'a>(pub &'a Context);

impl Reducer for Filing<'_> {
    fn reduce(&mut self, runs: &[Run], range: &KeyRange, out: &mut Emitter) -> Result<()> {
        let (mut merge, mut is_new) = (Merge::new(self.0, runs, range)?, true);
        while let Some((folder, mut items)) = merge.peek() {
            if is_new {
                out.counters.reduce_input_groups += 1;
                out.set_folder(&String::from_utf8_lossy(folder))?;
            }
            let count = u32::from_le_bytes(varint::take_array(&mut items));
            out.counters.reduce_input_records += if count == 0 {
                out.row_group(items)?
            } else {
                out.records(count as usize)?.1.extend_from_slice(items);
                count.into()
            };
            is_new = !merge.advance()?;
        }
        Ok(())
    }
}
