//! The largest of a finished job's records, found in parallel.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::scan::{fold_splits, for_each_stretch};
use crate::Result;
use crate::input::Splits;
use crate::runtime::Context;
use crate::typed::{Token, Value, View, key, token, varint};

/// Sorts from best to worst: by value downwards, then by what breaks ties. The record comes last.
type Candidate = (Reverse<Vec<u8>>, Vec<u8>, Vec<u8>);

#[derive(Default)]
struct Best {
    heap: BinaryHeap<Candidate>,
    /// A value below this, as a float, is below the worst in a full heap.
    floor: Option<f64>,
    candidate: Candidate,
    /// That of every value so far, and how many of them were compared.
    kind: Option<u8>,
    compared: u64,
    gave_up: bool,
}

/// The `count` records that are largest in the column with this label, the earliest first among equals. With none,
/// the pairs with the largest values, equal ones in key order. `None` unless the values are plain, and of one kind.
pub fn top(
    context: &Context,
    plan: &Splits,
    count: usize,
    label: Option<&[u8]>,
) -> Result<Option<Vec<Vec<u8>>>> {
    let stretches = fold_splits(context, plan, Best::default, |best, reading, split| {
        for_each_stretch(reading, split.pieces, |mut records| {
            loop {
                if let (Some(floor), None) = (best.floor, label) {
                    records = past_smaller(records, floor);
                }
                if records.is_empty() {
                    return Ok(());
                }
                best.gave_up |= best.offer(token::take(&mut records), label, count).is_none();
            }
        })
    })?;
    let kind = stretches.iter().find_map(|best| best.kind);
    if stretches.iter().any(|best| best.gave_up || best.kind.is_some_and(|own| Some(own) != kind)) {
        return Ok(None);
    }
    let mut all: Vec<_> = stretches.into_iter().flat_map(|best| best.heap.into_sorted_vec()).collect();
    if label.is_some() {
        all.sort_by(|one, other| one.0.cmp(&other.0))
    } else {
        all.sort_unstable()
    }
    Ok(Some(all.into_iter().take(count).map(|(_, _, record)| record).collect()))
}

/// Passes over the pairs at the front whose values are numbers below `floor`, if their keys are integers or strings.
#[inline(always)]
fn past_smaller(mut records: &[u8], floor: f64) -> &[u8] {
    let start = |records: &[u8]| records.first_chunk().map(|start| u128::from_le_bytes(*start));
    while let (Some(first), &[7, 2, tag @ (3 | 5), ref rest @ ..]) = (start(records), records)
        && let Some((number, length)) = varint::peek(rest)
    {
        // While keys are of one length, only a value's length delays finding the next record.
        let (key_end, marks) = if tag == 5 {
            (3 + length + number as usize, u64::MAX)
        } else {
            (3 + length, 0x8080_8080_8080_8080)
        };
        let mask = u128::from(marks >> (64 - 8 * length)) << 24 | 0xff_ffff;
        while start(records).is_some_and(|own| (own ^ first) & mask == 0) {
            let value = match records.get(key_end..) {
                Some([3, rest @ ..]) => {
                    varint::peek(rest).map(|(folded, length)| (varint::unfold(folded) as f64, length))
                }
                Some([4, rest @ ..]) => rest.first_chunk().map(|bits| (f64::from_le_bytes(*bits), 8)),
                _ => None,
            };
            let Some((_, length)) = value.filter(|&(value, _)| value < floor) else { return records };
            records = &records[key_end + 1 + length..];
        }
    }
    records
}

#[inline(always)]
fn value_of<'a>(record: &'a [u8], label: Option<&[u8]>) -> Option<Token<'a>> {
    let Some(label) = label else { return Some(Token::peek(token::as_pair(record)?.1)) };
    if let View::Encoded(cell) = Value::encoded(record).column(label)?.view() {
        Some(Token::peek(cell))
    } else {
        None
    }
}

impl Best {
    #[inline(always)]
    fn offer(&mut self, record: &[u8], label: Option<&[u8]>, count: usize) -> Option<()> {
        let value = value_of(record, label)?;
        if self.floor.zip(as_float(value)).is_some_and(|(floor, number)| number < floor) {
            return Some(());
        }
        let (Reverse(value_order), tie_order, own) = &mut self.candidate;
        [&mut *value_order, tie_order].into_iter().for_each(Vec::clear);
        key::write_scalar(value_order, value, false)?;
        // What is missing has no order bytes, and so comes last.
        if [key::Kind::None, key::Kind::NaN, key::Kind::NotATime]
            .iter()
            .any(|&kind| value_order[0] == kind as u8)
        {
            value_order.clear();
        } else if *self.kind.get_or_insert(value_order[0]) != value_order[0] {
            return None;
        }
        if self.heap.len() == count && self.heap.peek().is_none_or(|worst| worst.0.0 > *value_order) {
            return Some(());
        }
        self.compared += 1;
        match label {
            Some(_) => tie_order.extend(self.compared.to_be_bytes()),
            None => {
                key::write_tokens(tie_order, &mut token::as_pair(record)?.0, 0, key::Purpose::Group)?;
            }
        }
        record.clone_into(own);
        if self.heap.len() < count {
            self.heap.push(self.candidate.clone());
        } else if let Some(mut worst) = self.heap.peek_mut().filter(|worst| self.candidate < **worst) {
            std::mem::swap(&mut *worst, &mut self.candidate);
        }
        let worst = self.heap.peek().filter(|_| self.heap.len() == count);
        self.floor = worst.and_then(|(_, _, record)| as_float(value_of(record, label)?));
        Some(())
    }
}

#[inline(always)]
fn as_float(value: Token) -> Option<f64> {
    match value {
        Token::Int(number) => Some(number as f64),
        Token::Float(number) => Some(number),
        _ => None,
    }
}
