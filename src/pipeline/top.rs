//! The largest of a finished job's records, found in parallel.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::scan::fold;
use crate::Result;
use crate::input::Splits;
use crate::runtime::Context;
use crate::typed::{Token, Value, View, key, token};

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
    let stretches = fold(context, plan, |best: &mut Best, record| {
        best.gave_up |= best.offer(record, label, count).is_none()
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
