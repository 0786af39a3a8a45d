//! Pairs the two sides' values for each key. A value's first byte is its side, and 0 is the left.

use std::collections::BTreeSet;

use super::gather::for_each_group;
use super::{Store, item};
use crate::Result;
use crate::output::Emitter;
use crate::runtime::Context;
use crate::shuffle::{KeyRange, Run};
use crate::typed::Value;
use crate::typed::key::{self, Kind};

/// More kinds of key than any real join has.
const KINDS_KEPT: usize = 4096;

/// For each side, the kinds of the keys that could have matched: see `key::kinds`.
pub type SeenKinds = [BTreeSet<Vec<u8>>; 2];

/// `keeps` says for each side whether its values are kept when they match nothing.
pub fn join(
    context: &Context,
    input: (&[Run], &KeyRange),
    keeps: [bool; 2],
    seen: &mut SeenKinds,
    out: &mut Emitter,
) -> Result<()> {
    let (mut none, mut kinds) = (Vec::new(), Vec::new());
    Value::None.write(&mut none);
    let add = |sides: &mut [Store; 2], items: &[u8]| {
        item::all(items).try_fold(0, |seen, (count, value)| {
            sides[usize::from(value[0])].push(context, count, &value[1..]).map(|()| seen + count)
        })
    };
    for_each_group(context, input, out, &mut Default::default(), add, |sides, key, spelled, out| {
        let mut emit = |left: &[u8], right: &[u8]| {
            let record = out.record()?;
            Value::Tuple(2).write(record);
            record.extend_from_slice(spelled);
            Value::Tuple(2).write(record);
            [left, right].into_iter().for_each(|value| record.extend_from_slice(value));
            Ok(())
        };
        kinds.clear();
        key::kinds(key, &mut |kind| kinds.push(kind));
        let can_match = !kinds
            .iter()
            .any(|&kind| [Kind::None, Kind::NaN, Kind::NotATime].map(|null| null as u8).contains(&kind));
        for (side, seen) in sides.iter().zip(&mut *seen) {
            if can_match && side.len() > 0 && seen.len() < KINDS_KEPT && !seen.contains(&kinds) {
                seen.insert(kinds.clone());
            }
        }
        let [left, right] = &*sides;
        if can_match && left.len() > 0 && right.len() > 0 {
            left.for_each_value(|left| right.for_each_value(|right| emit(left, right)))?;
        } else {
            if keeps[0] {
                left.for_each_value(|left| emit(left, &none))?;
            }
            if keeps[1] {
                right.for_each_value(|right| emit(&none, right))?;
            }
        }
        sides.iter_mut().for_each(Store::clear);
        Ok(())
    })
}
