//! Runs that pass between processes.
//!
//! The file holds the blocks, then the index in at most `PAGES` pages. Only an outline of those pages goes
//! to the driver, so its memory does not grow with the run. It cuts the outlines into shares, and the task
//! that gets a share reads just the pages and blocks in it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::compact::{compact, copy_blocks, merge_into, stored_size};
use super::index::Index;
use super::packed::Packing;
use super::range::Cut;
use super::run::Storage;
use super::{KeyRange, Run, RunWriter, Together, divide};
use crate::runtime::Context;
use crate::{Error, Location, Result};

const PAGES: usize = 256;
/// With more runs than this, a merge's reads are too small for a network file system.
const MERGED_IN_PLACE: usize = 256;

#[derive(Serialize, Deserialize)]
pub struct Outline {
    location: Location,
    packing: Option<Packing>,
    blocks_per_page: usize,
    /// Each page as if it were one block, with the checksum of the page itself.
    pages: Index,
    /// Where the first page's blocks start in the file.
    offset: u64,
    /// Where each page starts in the file, and where the last ends.
    page_offsets: Vec<u64>,
}

/// What one reduce task reads. The range's cuts count blocks from the first page of each outline.
#[derive(Serialize, Deserialize)]
pub struct Share {
    outlines: Vec<Outline>,
    range: KeyRange,
}

/// Merges neighbouring runs into one file that other processes can read.
pub fn export(context: &Context, runs: Vec<Run>, range: KeyRange, location: Location) -> Result<Outline> {
    let (runs, range) = compact(context, runs, range)?;
    let mut writer = RunWriter::shared(context, location.clone(), stored_size(&runs, &range))?;
    merge_into(context, &runs, &range, &mut writer)?;
    let (mut pages, mut page_offsets, mut blocks_per_page) = (Index::default(), Vec::new(), 1);
    let run = writer.finish_with(|index| {
        let mut trailer = Vec::new();
        blocks_per_page = index.len().div_ceil(PAGES).max(1);
        page_offsets.push(index.offset(index.len()));
        for first in index.all().step_by(blocks_per_page) {
            let page = index.slice(first..index.len().min(first + blocks_per_page));
            let bytes = postcard::to_stdvec(&page).unwrap();
            pages.push(
                page.separator(0),
                page.size(page.all()),
                page.records(page.all()),
                crc32fast::hash(&bytes),
            );
            trailer.extend(bytes);
            page_offsets.push(page_offsets[0] + trailer.len() as u64);
        }
        trailer
    })?;
    Ok(Outline { location, packing: run.packing, blocks_per_page, pages, offset: 0, page_offsets })
}

/// Cuts runs into about `shares` ranges of equal weight. None reaches into two of the `parts` that keys start with.
pub fn cut(outlines: &[Outline], shares: u64, together: Together, parts: u32) -> Vec<KeyRange> {
    let indexes: Vec<_> = outlines.iter().map(|outline| &outline.pages).collect();
    let weight = KeyRange::default().weight(&indexes).div_ceil(shares).max(1);
    let edge = |part: u32| {
        (1..parts).contains(&part).then(|| Cut { key: (part as u16).to_be_bytes().into(), among: None })
    };
    (0..parts)
        .flat_map(|part| {
            divide(&indexes, &KeyRange { from: edge(part), to: edge(part + 1) }, weight, together)
        })
        .collect()
}

/// `range` counts pages, as `cut` gives it.
pub fn share(outlines: &[Outline], range: &KeyRange) -> Share {
    let mut share = Share { outlines: Vec::new(), range: range.clone() };
    for (number, outline) in outlines.iter().enumerate() {
        let pages = narrow(&mut share.range, number, &outline.pages, outline.blocks_per_page);
        share.outlines.push(Outline {
            location: outline.location.clone(),
            offset: outline.offset + outline.pages.offset(pages.start),
            page_offsets: outline.page_offsets[pages.start..=pages.end].to_vec(),
            pages: outline.pages.slice(pages),
            ..*outline
        });
    }
    share
}

/// The blocks of one run that `range` needs. Its cuts in that run then count from the first of those, times `scale`.
fn narrow(range: &mut KeyRange, number: usize, index: &Index, scale: usize) -> Range<usize> {
    let mut blocks = range.extent(number, index).blocks;
    // The block before a cut shows whether the range starts in the middle of a group.
    if range.from.as_ref().and_then(|cut| cut.among).is_some_and(|(run, _)| run == number) {
        blocks.start = blocks.start.saturating_sub(1);
    }
    for cut in range.from.iter_mut().chain(&mut range.to) {
        if let Some((_, block)) = cut.among.as_mut().filter(|(run, _)| *run == number) {
            *block = block.saturating_sub(blocks.start) * scale;
        }
    }
    blocks
}

impl Share {
    /// A merge reads each run a little at a time, so where reads are dear the share is first fetched whole.
    pub fn open(mut self, context: &Context) -> Result<(Vec<Run>, KeyRange)> {
        let (are_many, mut runs) = (self.outlines.len() > MERGED_IN_PLACE, Vec::new());
        for (number, outline) in self.outlines.into_iter().enumerate() {
            let is_fetched = are_many || matches!(outline.location, Location::Remote(_));
            let mut run = outline.open(context)?;
            if is_fetched {
                let blocks = narrow(&mut self.range, number, &run.index, 1);
                let mut writer = RunWriter::new(context, run.index.size(blocks.clone()) as usize)?;
                copy_blocks(context, &run, blocks, &mut writer)?;
                run = Run { packing: run.packing, ..writer.finish()? };
            }
            runs.push(run);
        }
        Ok((runs, self.range))
    }
}

impl Outline {
    pub fn location(&self) -> &Location {
        &self.location
    }

    pub fn bytes(&self) -> u64 {
        self.pages.size(self.pages.all())
    }

    fn open(self, context: &Context) -> Result<Run> {
        let within = |page: usize| (self.page_offsets[page] - self.page_offsets[0]) as usize;
        let mut bytes = vec![0; within(self.pages.len())];
        if !bytes.is_empty() {
            self.location.read_at(&*context.host, self.page_offsets[0], &mut bytes)?;
        }
        let mut index = Index::default();
        for page in self.pages.all() {
            let bytes = Some(&bytes[within(page)..within(page + 1)])
                .filter(|bytes| crc32fast::hash(bytes) == self.pages.checksum(page));
            let page: Index = bytes
                .and_then(|bytes| postcard::from_bytes(bytes).ok())
                .ok_or_else(|| Error::damaged(self.location.name()))?;
            index.extend(&page, page.all());
        }
        Ok(Run {
            index,
            storage: Storage::Shared { location: self.location, offset: self.offset },
            packing: self.packing,
        })
    }
}
