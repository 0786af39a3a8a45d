//! Which part file a key goes to. With several parts, a key in a run starts with its part number, so that
//! one order serves both.

use crate::runtime::Context;

pub const PREFIX_BYTES: usize = size_of::<u16>();
pub const MAX_PARTITIONS: u32 = 1 << (8 * PREFIX_BYTES);

/// Hadoop's HashPartitioner.
pub fn of_hash(context: &Context, hash: i32) -> u16 {
    ((hash & i32::MAX) as u32 % context.settings.partitions) as u16
}

pub fn write_prefix(context: &Context, part: u16, key: &mut Vec<u8>) {
    if context.settings.partitions > 1 {
        key.extend_from_slice(&part.to_be_bytes());
    }
}

/// The part number of a key in a run, and the key without it.
#[inline(always)]
pub fn split<'a>(context: &Context, key: &'a [u8]) -> (u32, &'a [u8]) {
    match key.split_first_chunk() {
        Some((part, key)) if context.settings.partitions > 1 => (u16::from_be_bytes(*part).into(), key),
        _ => (0, key),
    }
}
