//! Collects one key range's records into parcels, each for one part.

use std::sync::Arc;

use super::parquet::{Encoder, RowGroup, unpacked};
use super::{OutputFormat, Style, Target};
use crate::Result;
use crate::runtime::{Context, Counters};
use crate::typed::Layout;
use crate::typed::digest::Digest;
use crate::typed::frames::Framer;

/// A parcel stays in the second-level cache while it is filled and formatted.
pub const PARCEL_BYTES: usize = 256 << 10;

pub struct Parcel {
    /// Empty, or with a slash at its end.
    pub folder: Arc<str>,
    pub part: u32,
    pub records: u64,
    pub stored: Vec<u8>,
    pub rendered: Rendered,
    pub digest: Digest,
}

/// What the part file gets.
pub enum Rendered {
    AsStored,
    Bytes(Vec<u8>),
    RowGroup(RowGroup),
}

/// Where some records stand among all of a job's. Parts are then cut into equal counts.
#[derive(Clone, Copy)]
pub struct Numbering {
    pub before: u64,
    pub total: u64,
}

/// Takes a parcel, and returns an empty buffer for the next.
pub type Send<'a> = dyn FnMut(Parcel) -> Result<Vec<u8>> + 'a;

pub struct Emitter<'a> {
    pub counters: Counters,
    context: &'a Context,
    target: &'a Target,
    send: &'a mut Send<'a>,
    bytes: Vec<u8>,
    framer: Option<Framer>,
    /// For Parquet, which is never stored as it is written, a parcel is a whole row group.
    encoder: Option<Encoder<'a>>,
    parcel_bytes: usize,
    /// Of the parcel that was last rendered.
    digest: Digest,
    folder: Arc<str>,
    part: u32,
    total: Option<u64>,
    /// The numbers, from zero, of the parcel's first record, the next record, and the next part's first.
    first: u64,
    next: u64,
    part_end: u64,
}

impl<'a> Emitter<'a> {
    pub fn new(
        context: &'a Context,
        target: &'a Target,
        numbering: Option<Numbering>,
        bytes: Vec<u8>,
        send: &'a mut Send<'a>,
    ) -> Self {
        let first = numbering.map_or(0, |numbering| numbering.before);
        let encoder = target.style().and_then(|style| style.encoder(context));
        Self {
            counters: Counters::default(),
            context,
            target,
            send,
            bytes,
            framer: if let (Layout::Typed(marker), None) = (target.layout, &encoder) {
                Some(Framer::new(marker))
            } else {
                None
            },
            encoder,
            parcel_bytes: target.style().map_or(PARCEL_BYTES, Style::parcel_bytes),
            digest: Digest::default(),
            folder: Arc::default(),
            part: 0,
            total: numbering.map(|numbering| numbering.total),
            first,
            next: first,
            part_end: if numbering.is_some() { first } else { u64::MAX },
        }
    }

    /// For jobs whose keys choose the part. Parts must not go down.
    #[inline(always)]
    pub fn set_part(&mut self, part: u32) -> Result<()> {
        if part != self.part {
            self.flush(true)?;
            self.part = part;
        }
        Ok(())
    }

    /// For jobs whose records choose a folder. No folder may come again after another.
    pub fn set_folder(&mut self, folder: &str) -> Result<()> {
        if folder != &*self.folder {
            self.flush(true)?;
            self.folder = folder.into();
        }
        Ok(())
    }

    /// The rank of the next record, from 1.
    #[inline(always)]
    pub fn rank(&self) -> u64 {
        self.next + 1
    }

    /// The buffer to append one record to.
    #[inline(always)]
    pub fn record(&mut self) -> Result<&mut Vec<u8>> {
        Ok(self.records(1)?.1)
    }

    /// How many of `wanted` records to append now, at least one, and the buffer to append them to.
    #[inline(always)]
    pub fn records(&mut self, wanted: usize) -> Result<(usize, &mut Vec<u8>)> {
        if self.bytes.len() >= self.parcel_bytes || self.next == self.part_end {
            self.flush(self.next == self.part_end)?;
        }
        if let Some(framer) = &mut self.framer {
            framer.before_record(&mut self.bytes);
        }
        let count = if wanted == 1 { 1 } else { (wanted as u64).min(self.part_end - self.next) };
        self.next += count;
        Ok((count as usize, &mut self.bytes))
    }

    /// Takes a row group that was `packed`, and returns its count of rows.
    pub fn row_group(&mut self, packed: &[u8]) -> Result<u64> {
        let (group, rows) = unpacked(packed)?;
        self.flush(true)?;
        self.next += rows;
        self.send(Rendered::RowGroup(group)).map(|()| rows)
    }

    fn send(&mut self, rendered: Rendered) -> Result<()> {
        let (stored, records) =
            (std::mem::take(&mut self.bytes), self.next - std::mem::replace(&mut self.first, self.next));
        self.counters.reduce_output_records += records;
        self.bytes = (self.send)(Parcel {
            folder: Arc::clone(&self.folder),
            part: self.part,
            records,
            stored,
            rendered,
            digest: self.digest,
        })?;
        Ok(())
    }

    /// Unless these are the last records for their part, a row group may wait for more.
    #[cold]
    fn flush(&mut self, is_last: bool) -> Result<()> {
        self.context.check()?;
        if let Some(rendered) = self.render(is_last)? {
            self.send(rendered)?;
        }
        if let Some(total) = self.total.filter(|&total| self.next < total) {
            // The first `total % parts` parts hold one record more than the rest.
            let parts = u64::from(self.context.settings.partitions);
            let (size, larger) = (total / parts, total % parts);
            let part = if self.next < larger * (size + 1) {
                self.next / (size + 1)
            } else {
                (self.next - larger) / size
            };
            (self.part, self.part_end) = (part as u32, (part + 1) * size + larger.min(part + 1));
        }
        Ok(())
    }

    /// `None` if there is nothing to send yet.
    fn render(&mut self, is_last: bool) -> Result<Option<Rendered>> {
        if let (Some(encoder), Some(style)) = (&mut self.encoder, self.target.style()) {
            encoder.extend(&self.bytes)?;
            self.bytes.clear();
            // Ranges are cut to about a group's size, and one that is a little larger should still be one.
            let is_full = encoder.taken() >= style.group_bytes(self.context) / 2 * 3;
            return Ok(if is_last || is_full { encoder.finish()?.map(Rendered::RowGroup) } else { None });
        }
        if self.bytes.is_empty() {
            return Ok(None);
        }
        if let Some(framer) = &mut self.framer {
            framer.close(&mut self.bytes);
        }
        match self.target.style() {
            Some(style) if style.format == OutputFormat::Rmr => {
                let block = style.block(self.target.layout, &self.bytes, &self.context.settings.marker)?;
                self.counters.seen.extend(block.has_pickles.then(|| ("saved pickle", String::new())));
                self.digest = block.digest;
                return Ok(Some(Rendered::Bytes(block.bytes)));
            }
            Some(style) if style.digests => {
                self.digest = Digest::default();
                self.bytes.split_inclusive(|&byte| byte == b'\n').for_each(|line| self.digest.add(line));
            }
            _ => {}
        }
        let render = |style: &Style| style.render(self.target.layout, &self.bytes, &*self.context.host);
        Ok(Some(
            self.target
                .style()
                .map(render)
                .transpose()?
                .flatten()
                .map_or(Rendered::AsStored, Rendered::Bytes),
        ))
    }

    /// Returns the last buffer, empty.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        self.flush(true)?;
        self.context.add(self.counters);
        Ok(self.bytes)
    }
}
