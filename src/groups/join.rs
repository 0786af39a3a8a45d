//! Pairs the two sides' values for each key. A value's first byte is its side, and 0 is the left.

use serde::{Deserialize, Serialize};

use super::gather::for_each_group;
use super::{Merging, Store, item};
use crate::Result;
use crate::output::Emitter;
use crate::runtime::Context;
use crate::shuffle::{KeyRange, Run, Sorter, partition};
use crate::typed::key::{self, Kind};
use crate::typed::{Token, short, varint};

/// More kinds of key than any real join has.
const KINDS_KEPT: usize = 4096;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pairing {
    /// Says for each side whether its values are kept when they match nothing.
    Pairs([bool; 2]),
    /// Only the left's values: those that have a match, or else those that lack one.
    Left { is_matched: bool },
}

/// Makes a join's records. It folds nothing, so they need only a sorter, and no table.
#[derive(Default)]
pub struct Sides {
    key: Vec<u8>,
    items: Vec<u8>,
}

impl Sides {
    #[inline(always)]
    pub fn push(
        &mut self,
        context: &Context,
        sorter: &mut Sorter,
        (key, spelling): (&[u8], Option<&[u8]>),
        (side, value): (u8, &[u8]),
    ) {
        self.items.clear();
        if let Some(spelling) = spelling {
            item::write(&mut self.items, item::SPELLING, spelling);
        }
        // One item, as `item::write` would make it of the side and the value.
        self.items.push(1);
        varint::write(&mut self.items, value.len() as u64 + 1);
        self.items.push(side);
        short::extend(&mut self.items, value);
        let mut key = key;
        if context.settings.partitions > 1 {
            self.key.clear();
            partition::write_prefix(
                context,
                partition::of_hash(context, key::hadoop_hash(key)),
                &mut self.key,
            );
            self.key.extend_from_slice(key);
            key = &self.key;
        }
        sorter.push(key, &self.items);
    }
}

/// The kinds of the keys that could have matched are noted in the counters.
pub fn join(
    context: &Context,
    input: (&[Run], &KeyRange),
    pairing: Pairing,
    mut merging: Option<&mut Merging>,
    out: &mut Emitter,
) -> Result<()> {
    let (mut none, mut head, mut kinds) = (Vec::new(), Vec::new(), Vec::new());
    // Neighbouring keys are nearly always of one kind.
    let mut last_kinds = [Vec::new(), Vec::new()];
    Token::None.write(&mut none);
    let add = |sides: &mut [Store; 2], items: &[u8]| {
        item::all(items).try_fold(0, |seen, (count, value)| {
            sides[usize::from(value[0])].push(context, count, &value[1..]).map(|()| seen + count)
        })
    };
    for_each_group(context, input, out, &mut Default::default(), add, |sides, key, spelled, out| {
        kinds.clear();
        key::kinds(key, &mut |kind| kinds.push(kind));
        let can_match = !kinds
            .iter()
            .any(|&kind| [Kind::None, Kind::NaN, Kind::NotATime].map(|null| null as u8).contains(&kind));
        for ((side, name), last) in sides.iter().zip(["left_key", "right_key"]).zip(&mut last_kinds) {
            if can_match && side.len() > 0 && !kinds.iter().eq(&*last) && out.counters.seen.len() < KINDS_KEPT
            {
                last.clone_from(&kinds);
                out.counters.seen.insert((name, key::name_kinds(&kinds)));
            }
        }
        let keeps = match pairing {
            Pairing::Pairs(keeps) => keeps,
            Pairing::Left { is_matched } => {
                if is_matched == (can_match && sides[1].len() > 0) {
                    sides[0].for_each_value(|left| out.record().map(|record| short::extend(record, left)))?;
                }
                sides.iter_mut().for_each(Store::clear);
                return Ok(());
            }
        };
        head.clear();
        Token::Tuple(2).write(&mut head);
        short::extend(&mut head, spelled);
        Token::Tuple(2).write(&mut head);
        let head_length = head.len();
        short::put_all(&mut head, [0; short::SPARE]);
        let mut emit = |left: &[u8], right: &[u8]| {
            let record = out.record()?;
            if let Some(merging) = &mut merging {
                merging.write([left, right], record);
                return Ok(());
            }
            short::append(record, &head, head_length);
            short::extend(record, left);
            short::extend(record, right);
            Ok(())
        };
        let [left, right] = &*sides;
        match (can_match, left.len(), right.len()) {
            (true, 1.., 1) => right.for_each_value(|right| left.for_each_value(|left| emit(left, right)))?,
            (true, 1.., 1..) => {
                left.for_each_value(|left| right.for_each_value(|right| emit(left, right)))?
            }
            _ => {
                if keeps[0] {
                    left.for_each_value(|left| emit(left, &none))?;
                }
                if keeps[1] {
                    right.for_each_value(|right| emit(&none, right))?;
                }
            }
        }
        sides.iter_mut().for_each(Store::clear);
        Ok(())
    })
}
