//! Brings the columns of a row group into memory in few reads and, from a store, asks for the next groups' too.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parquet::arrow::ProjectionMask;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::reader::Length;

use super::file::ParquetFile;
use super::lanes::Lanes;
use crate::input::{Source, ahead};
use crate::runtime::{Context, Expected};
use crate::{Location, Result};

/// A small read of a local file is not slow, so only small groups are read at once, and with their neighbours.
const LOCAL_BYTES: u64 = 256 << 10;
const LOCAL_SLACK: u64 = 16 << 10;
/// Reading this much that is not wanted costs less than another request.
const REMOTE_SLACK: u64 = 128 << 10;
/// Small groups share a request until it brings this much.
const LEAST_FETCH: u64 = 1 << 20;
const LEAST_AHEAD: usize = 3;
const MOST_AHEAD: usize = 16;
/// A fetch that was asked ahead and still takes this long had not arrived.
const LATE: Duration = Duration::from_millis(10);

/// Some neighbouring row groups, and the reads that bring their columns.
struct Fetch {
    groups: Range<usize>,
    reads: Vec<Range<u64>>,
    _expected: Vec<Option<Expected>>,
}

#[derive(Default)]
pub struct Fetcher {
    /// Those that follow the groups that are in memory.
    ahead: VecDeque<Fetch>,
    /// The one in memory. While it is held, a worker that takes over some of its rows need not ask again.
    current: Option<Fetch>,
    /// How many came late. What is asked ahead grows only with this, so little is asked in vain.
    late: usize,
}

fn length(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().map(|range| range.end - range.start).sum()
}

impl Fetcher {
    pub fn fetch(
        &mut self,
        context: &Context,
        file: &mut ParquetFile,
        source: &Arc<Source>,
        footer: &ParquetMetaData,
        mask: &ProjectionMask,
        group: usize,
    ) -> Result<()> {
        let size = file.len();
        let columns = |group: usize| -> Vec<Range<u64>> {
            let all = footer.row_group(group).columns().iter().enumerate();
            let read = all.filter(|(leaf, _)| mask.leaf_included(*leaf)).map(|(_, column)| {
                let start =
                    (column.dictionary_page_offset().unwrap_or(column.data_page_offset()) as u64).min(size);
                start..start.saturating_add(column.compressed_size() as u64).min(size)
            });
            read.collect()
        };
        let (own, room) = (columns(group), ahead::room(context));
        if !matches!(source.location, Location::Remote(_)) {
            let mut reads =
                if length(&own) <= LOCAL_BYTES { file.reads_for(own, LOCAL_SLACK) } else { Vec::new() };
            reads.iter_mut().last().into_iter().for_each(|last| last.end = size.min(last.end + LOCAL_SLACK));
            return file.prefetch(reads);
        }
        file.lanes = Arc::default();
        if file.reads_for(own.clone(), 0).is_empty() {
            return Ok(());
        }
        // The group at `first` and the small ones after it, unless it is too large to hold.
        let plan = |file: &ParquetFile, first: usize| {
            let (mut groups, mut ranges, mut span) = (first..first, Vec::new(), 0);
            while groups.end < footer.num_row_groups() && span < LEAST_FETCH.min(room / 4).max(1) {
                let next = columns(groups.end);
                span += length(&file.reads_for(next.clone(), REMOTE_SLACK))
                    + REMOTE_SLACK.min(footer.row_group(groups.end).compressed_size() as u64);
                if span > room / 2 {
                    break;
                }
                ranges.extend(next);
                groups.end += 1;
            }
            (!groups.is_empty()).then(|| (groups, file.reads_for(ranges, REMOTE_SLACK)))
        };
        self.current = self.ahead.pop_front().filter(|fetch| fetch.groups.contains(&group));
        let was_asked = self.current.is_some();
        if !was_asked {
            (self.ahead, self.late) = Default::default();
        }
        let planned = self.current.as_ref().map(|fetch| (fetch.groups.clone(), fetch.reads.clone()));
        let Some((groups, reads)) = planned.or_else(|| plan(file, group)) else {
            file.windows = Arc::default();
            file.lanes = Arc::new(Lanes::new(source, &context.host, own, room)?);
            return Ok(());
        };
        if !was_asked && !source.version.in_order {
            let _expected = file.expect(&reads)?;
            self.current = Some(Fetch { groups: groups.clone(), reads: reads.clone(), _expected });
        }
        let mut bytes = length(&reads) + self.ahead.iter().map(|fetch| length(&fetch.reads)).sum::<u64>();
        while self.ahead.len() < MOST_AHEAD.min(LEAST_AHEAD + 2 * self.late) && !source.version.in_order {
            let first = self.ahead.back().map_or(groups.end, |last| last.groups.end);
            let Some((groups, reads)) = plan(file, first).filter(|(_, reads)| bytes + length(reads) <= room)
            else {
                break;
            };
            bytes += length(&reads);
            self.ahead.push_back(Fetch { groups, _expected: file.expect(&reads)?, reads });
        }
        let start = Instant::now();
        file.prefetch(reads)?;
        self.late += usize::from(was_asked && start.elapsed() > LATE);
        Ok(())
    }
}
