//! The columns of a remote row group that is too large to fetch whole. Each is read in blocks, and not a page
//! and a page's header at a time.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use crate::Result;
use crate::input::Source;
use crate::input::ahead::Blocks;
use crate::runtime::Host;

/// A column holds one block, and has a few on their way.
const BLOCKS_HELD: u64 = 5;
const LEAST_BLOCK: u64 = 16 << 10;

#[derive(Default)]
pub struct Lanes(Vec<(Range<u64>, Mutex<Lane>)>);

struct Lane {
    blocks: Blocks,
    /// What ends where the next block starts.
    held: Bytes,
}

impl Lanes {
    /// Together they hold about `room` bytes.
    pub fn new(
        source: &Arc<Source>,
        host: &Arc<dyn Host>,
        mut columns: Vec<Range<u64>>,
        room: u64,
    ) -> Result<Self> {
        columns.sort_by_key(|column| column.start);
        let total = columns.iter().map(|column| column.end - column.start).sum::<u64>().max(1);
        let lane = |column: Range<u64>| {
            let share = u128::from(room) * u128::from(column.end - column.start) / u128::from(total);
            let step = (share as u64 / BLOCKS_HELD).max(LEAST_BLOCK);
            let mut blocks = Blocks::new(source, host, column.clone(), step);
            blocks.expect(1)?;
            Ok((column, Mutex::new(Lane { blocks, held: Bytes::new() })))
        };
        columns.into_iter().map(lane).collect::<Result<_>>().map(Self)
    }

    /// The bytes from `offset` on, at least `length` of them unless its column ends first. None outside the columns.
    pub fn read(&self, offset: u64, length: u64) -> Result<Option<Bytes>> {
        let before = self.0.partition_point(|(column, _)| column.start <= offset);
        let Some((column, lane)) = self.0[..before].last().filter(|(column, _)| offset < column.end) else {
            return Ok(None);
        };
        let Lane { blocks, held } = &mut *lane.lock().unwrap();
        if !(blocks.rest.start - held.len() as u64..=blocks.rest.start).contains(&offset) {
            blocks.skip_to(offset);
        }
        *held = held.slice(held.len() - (blocks.rest.start - offset) as usize..);
        let end = column.end.min(offset.saturating_add(length));
        if blocks.rest.start < end {
            let mut longer = held.to_vec();
            while blocks.rest.start < end {
                blocks.append_to(&mut longer)?;
            }
            *held = longer.into();
        }
        Ok(Some(held.clone()))
    }
}
