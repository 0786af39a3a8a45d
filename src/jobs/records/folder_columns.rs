//! Rows for a few folders of Parquet, which stay in their columns until they are encoded.

use std::ops::Range;

use arrow_array::{ArrayRef, UInt32Array};

use crate::error::message;
use crate::formats::arrow::{Cells, weight};
use crate::output::Style;
use crate::output::parquet::{Encoder, packed};
use crate::pipeline::MapTask;
use crate::runtime::Context;
use crate::shuffle::RunWriter;
use crate::typed::Token;
use crate::{Error, Result};

/// With more, each has too few of a batch's rows to be worth a slice.
const MOST_FOLDERS: usize = 48;
/// A folder with fewer rows than this sends them as records, which can join those of other runs in one row group.
const LEAST_ROWS: usize = 4096;
/// Enough for good row groups. More would cost page faults.
pub const HELD_BYTES: usize = 32 << 20;

pub struct FolderColumns<'a> {
    context: &'a Context,
    encoder: Encoder<'a>,
    group_bytes: usize,
    /// Batches whose rows are in the order of their folders, with where each folder's end.
    batches: Vec<(Vec<ArrayRef>, Vec<usize>)>,
    bytes: usize,
    is_scattered: bool,
}

impl<'a> FolderColumns<'a> {
    pub fn new(context: &'a Context, style: &Style) -> Option<Self> {
        // A batch may be larger than a small part, and a row group must fit in a record.
        let group_bytes = style.group_bytes(context).min(context.record_limit() / 4);
        let encoder = style.encoder(context).filter(|_| group_bytes >= 1 << 20)?;
        Some(Self { context, encoder, group_bytes, batches: Vec::new(), bytes: 0, is_scattered: false })
    }

    pub fn takes(&self, arrays: &[ArrayRef]) -> bool {
        !self.is_scattered && self.encoder.takes(arrays)
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= self.context.budget.buffer / 2
    }

    /// Takes the rows from `first` on, which go to these `folders`, and says whether it could.
    pub fn push(&mut self, arrays: &[ArrayRef], first: usize, folders: &[u32], count: usize) -> Result<bool> {
        let mut ends = vec![0; count];
        folders.iter().for_each(|&folder| ends[folder as usize] += 1);
        self.is_scattered = ends.iter().filter(|&&rows| rows > 0).count() > MOST_FOLDERS;
        if self.is_scattered {
            return Ok(false);
        }
        ends.iter_mut().fold(0, |start, rows| start + std::mem::replace(rows, start));
        let mut order = vec![0; folders.len()];
        for (row, &folder) in (first as u32..).zip(folders) {
            order[ends[folder as usize]] = row;
            ends[folder as usize] += 1;
        }
        let order = UInt32Array::from(order);
        let sorted = arrow_select::take::take_arrays(arrays, &order, None)
            .map_err(|error| Error::Job(message!("{}", error)))?;
        // The view of a string takes sixteen bytes beside its text.
        let views = sorted.iter().filter(|array| array.data_type().is_string()).count();
        self.bytes += sorted.iter().map(weight).sum::<usize>() + 16 * views * folders.len() + 8 * count;
        self.batches.push((sorted, ends));
        Ok(true)
    }

    /// Makes a run of all its rows. `folders` are in the order of their names.
    pub fn seal(&mut self, folders: &[(String, u32)], task: &mut MapTask) -> Result<()> {
        let batches = std::mem::take(&mut self.batches);
        if batches.is_empty() {
            return Ok(());
        }
        let mut values = Vec::new();
        self.bytes = 0;
        for &(ref name, folder) in folders {
            let folder = folder as usize;
            let slices = batches.iter().filter_map(|(arrays, ends)| {
                let rows = folder.checked_sub(1).map_or(Some(0), |before| ends.get(before).copied())?
                    ..*ends.get(folder)?;
                (!rows.is_empty()).then_some((&arrays[..], rows))
            });
            let count = slices.clone().map(|(_, rows)| rows.len()).sum::<usize>();
            task.counters.map_output_records += count as u64;
            if count < LEAST_ROWS {
                for (arrays, rows) in slices {
                    values.push((name, self.as_records(arrays, rows)?));
                }
                continue;
            }
            let mut slices = slices.peekable();
            while slices.peek().is_some() {
                self.context.check()?;
                // The encoder judges a column by its first rows, and each batch has a cost of its own.
                let (mut together, mut rows) = (Vec::new(), 0);
                while let Some(slice) = slices.next_if(|_| rows < LEAST_ROWS) {
                    rows += slice.1.len();
                    together.push(slice);
                }
                self.encoder.extend_slices(&together)?;
                if (slices.peek().is_none() || self.encoder.taken() >= self.group_bytes)
                    && let Some(group) = self.encoder.finish()?
                {
                    values.push((name, packed(vec![0; 4], group, self.encoder.row_type())?));
                }
            }
        }
        drop(batches);
        let mut writer = RunWriter::new(
            self.context,
            values.iter().map(|(name, value)| name.len() + value.len() + 16).sum(),
        )?;
        writer.populate();
        values.into_iter().try_for_each(|(name, value)| writer.push(name.as_bytes(), &value))?;
        task.add(Some(writer.finish()?));
        Ok(())
    }

    fn as_records(&self, arrays: &[ArrayRef], rows: Range<usize>) -> Result<Vec<u8>> {
        let cells = |(field, array): (&arrow_schema::FieldRef, &ArrayRef)| {
            Cells::new(field, &array.slice(rows.start, rows.len()), None).map_err(Error::Job)
        };
        let columns =
            self.encoder.row_type().fields.iter().zip(arrays).map(cells).collect::<Result<Vec<_>>>()?;
        let mut value = (rows.len() as u32).to_le_bytes().to_vec();
        for row in 0..rows.len() {
            Token::Tuple(columns.len()).write(&mut value);
            columns.iter().for_each(|column| column.write(row, &mut value));
        }
        Ok(value)
    }
}
