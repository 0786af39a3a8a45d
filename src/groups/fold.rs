//! How a new value joins its group in the table. A group holds one value in its slot and folds others into
//! it while it can. When it cannot, the held value goes to the log, so the values stay in input order.

use std::cmp::Ordering;
use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};

use super::staged::{Held, Staged};
use super::{exact, item, sums};
use crate::typed::fixed::{Decimal, rescale};
use crate::typed::{Token, short};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fold {
    /// Keeps every value; only repeats are folded.
    Collect,
    /// These three keep values too, and `Condenser` makes fewer of them. This one's are keys, and not tokens.
    Distinct,
    /// For a quantile.
    Ranked,
    Stdev,
    Sum,
    Mean,
    Min,
    Max,
    First,
    Last,
}

impl Fold {
    #[inline(always)]
    pub fn adds(self) -> bool {
        matches!(self, Self::Sum | Self::Mean)
    }

    #[inline(always)]
    pub fn needs_numbers(self) -> bool {
        self.adds() || matches!(self, Self::Ranked | Self::Stdev)
    }

    #[inline(always)]
    pub fn collects(self) -> bool {
        matches!(self, Self::Collect | Self::Distinct | Self::Ranked | Self::Stdev)
    }

    /// For `Min` and `Max`: whether a value that compares so with the best so far takes its place.
    #[inline(always)]
    pub fn prefers(self, ordering: Ordering) -> bool {
        ordering == if self == Self::Min { Ordering::Less } else { Ordering::Greater }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Group {
    value: [[u8; 8]; 2],
    /// The group's number in the log, from 1, once it has anything there.
    pub id: u32,
    count: u16,
    held: Held,
    /// The length of the bytes that it holds, or else the detail of its value.
    length: u8,
}

/// The values that left their slots, in input order: a group's id, then an item.
#[derive(Default)]
pub struct Log {
    pub bytes: Vec<u8>,
    pub groups: u32,
}

impl Log {
    /// The buffer to append an item of `group` to.
    #[inline(always)]
    pub fn entry(&mut self, group: &mut Group) -> &mut Vec<u8> {
        let id = self.id_of(group);
        short::put_all(&mut self.bytes, id.to_le_bytes());
        &mut self.bytes
    }

    #[inline(always)]
    pub fn id_of(&mut self, group: &mut Group) -> u32 {
        if group.id == 0 {
            self.groups += 1;
            group.id = self.groups;
        }
        group.id
    }
}

impl Group {
    pub fn is_new(&self) -> bool {
        self.held == Held::NEW
    }

    /// For a slot that stands for several aggregates: counts a row, and gives the number of the key, which is
    /// `keys` if it is new.
    #[inline(always)]
    pub fn count_row(&mut self, keys: &mut usize) -> usize {
        if self.is_new() {
            (self.held, self.value[1]) = (Held::NOTHING, keys.to_le_bytes());
            *keys += 1;
        }
        self.value[0] = (self.int() + 1).to_le_bytes();
        self.rows().1
    }

    /// How many rows were counted, and the number of their key.
    #[inline(always)]
    pub fn rows(&self) -> (u64, usize) {
        (self.int() as u64, usize::from_le_bytes(self.value[1]))
    }

    fn int(&self) -> i64 {
        i64::from_le_bytes(self.value[0])
    }

    fn floats(&self) -> (f64, f64) {
        (f64::from_le_bytes(self.value[0]), f64::from_le_bytes(self.value[1]))
    }

    #[inline(always)]
    pub fn add(&mut self, fold: Fold, value: Staged, batch: &[u8], log: &mut Log) {
        let fold = if fold.collects() { Fold::Collect } else { fold };
        if self.count < u16::MAX && self.fold_in(fold, value, batch) {
            // Only these need to know how many values there were.
            self.count += u16::from(matches!(fold, Fold::Collect | Fold::Mean) || value.held() == Held::TERM);
        } else {
            self.replace(fold, value, batch, log);
        }
    }

    #[inline(always)]
    fn fold_in(&mut self, fold: Fold, value: Staged, batch: &[u8]) -> bool {
        if fold == Fold::First {
            return !self.is_new();
        }
        let folded = match (fold, value.held()) {
            (Fold::Sum | Fold::Mean, Held::INT)
                if self.held == Held::FLOAT && value.bits.unsigned_abs() < 1 << 53 =>
            {
                self.add_float(value.bits as f64)
            }
            (_, held) if held != self.held => None,
            (Fold::Sum | Fold::Mean, Held::INT | Held::DURATION) => {
                self.int().checked_add(value.bits).map(i64::to_le_bytes)
            }
            (Fold::Sum | Fold::Mean, Held::FLOAT) => self.add_float(value.as_float()),
            (Fold::Sum | Fold::Mean, Held::TERM) => self.add_decimal(value.bits, value.detail()),
            (Fold::Collect, Held::BYTES) => return short::are_equal(self.bytes(), value.as_bytes(batch)),
            (Fold::Collect, _) => return (self.int(), self.length) == (value.bits, value.detail()),
            // What Python's `min` makes of a NaN depends on where it stands, so a NaN is never folded.
            (Fold::Min | Fold::Max, Held::FLOAT) => {
                (value.as_float().partial_cmp(&self.floats().0)).map(|ordering| {
                    select_unpredictable(fold.prefers(ordering), value.bits.to_le_bytes(), self.value[0])
                })
            }
            (Fold::Min | Fold::Max, Held::BYTES) => return self.keep_better(fold, value.as_bytes(batch)),
            (Fold::Min | Fold::Max, _) if self.length != value.detail() => {
                return self.keep_better_token(fold, value);
            }
            (Fold::Min, _) => Some(self.int().min(value.bits).to_le_bytes()),
            (Fold::Max, _) => Some(self.int().max(value.bits).to_le_bytes()),
            _ => None,
        };
        folded.map(|folded| self.value[0] = folded).is_some()
    }

    #[inline(always)]
    fn add_float(&mut self, term: f64) -> Option<[u8; 8]> {
        let (high, low) = exact::add(self.floats(), term)?;
        self.value[1] = low.to_le_bytes();
        Some(high.to_le_bytes())
    }

    #[inline(always)]
    fn add_decimal(&mut self, mut units: i64, places: u8) -> Option<[u8; 8]> {
        let [mut sum, mut bound] = self.value.map(i64::from_le_bytes);
        let most = places.max(self.length);
        if places != self.length {
            let scaled = |units: i64, places: u8| {
                i64::try_from(rescale(units.into(), -i32::from(places), -i32::from(most))?).ok()
            };
            (units, sum, bound) =
                (scaled(units, places)?, scaled(sum, self.length)?, scaled(bound, self.length)?);
        }
        (self.value[1], self.length) = (bound.checked_add(units.checked_abs()?)?.to_le_bytes(), most);
        Some((sum + units).to_le_bytes())
    }

    #[inline]
    fn keep_better(&mut self, fold: Fold, other: &[u8]) -> bool {
        match Token::peek(other).compare(Token::peek(self.bytes())) {
            Some(ordering) if fold.prefers(ordering) => self.hold_bytes(other).is_some(),
            ordering => ordering.is_some(),
        }
    }

    fn keep_better_token(&mut self, fold: Fold, other: Staged) -> bool {
        let ordering = other.token().compare(self.token());
        if ordering.is_some_and(|ordering| fold.prefers(ordering)) {
            (self.value[0], self.length) = (other.bits.to_le_bytes(), other.detail());
        }
        ordering.is_some()
    }

    #[inline(always)]
    fn token(&self) -> Token<'static> {
        Staged::new(self.held, self.length, self.int()).token()
    }

    /// `None` if they are too many.
    #[inline(always)]
    fn hold_bytes(&mut self, bytes: &[u8]) -> Option<()> {
        (bytes.len() <= 16).then_some(())?;
        self.value.as_flattened_mut().copy_from_slice(&short::words(bytes).to_le_bytes());
        self.length = bytes.len() as u8;
        Some(())
    }

    fn bytes(&self) -> &[u8] {
        &self.value.as_flattened()[..self.length.into()]
    }

    #[inline(always)]
    fn replace(&mut self, fold: Fold, value: Staged, batch: &[u8], log: &mut Log) {
        if fold == Fold::Collect && self.held == Held::INT {
            let (count, number) = (self.count.into(), self.int());
            item::write_number(log.entry(self), count, Token::Int(number));
        } else if fold != Fold::Last && self.holds_value() {
            self.move_to(log);
        }
        (self.count, self.held, self.length) = (1, value.held(), value.detail());
        if value.held() != Held::BYTES {
            let second = if value.held() == Held::TERM { value.bits.saturating_abs() } else { 0 };
            self.value = [value.bits.to_le_bytes(), second.to_le_bytes()];
        } else if self.hold_bytes(value.as_bytes(batch)).is_none() {
            item::write(log.entry(self), 1, value.as_bytes(batch));
            self.held = Held::NOTHING;
        }
    }

    #[inline(never)]
    fn move_to(&mut self, log: &mut Log) {
        let id = log.id_of(self);
        self.write_items(&id.to_le_bytes(), &mut log.bytes);
    }

    pub fn holds_value(&self) -> bool {
        !matches!(self.held, Held::NEW | Held::NOTHING)
    }

    /// Appends the held value as items, each after `prefix`.
    #[inline(always)]
    pub fn write_items(&self, prefix: &[u8], out: &mut Vec<u8>) {
        let mut write = |count: u64, value: Token| {
            short::extend(out, prefix);
            item::write_number(out, count, value);
        };
        match self.held {
            Held::NEW | Held::NOTHING => {}
            Held::INT => write(self.count.into(), Token::Int(self.int())),
            Held::FLOAT if self.floats().1 == 0.0 => write(self.count.into(), Token::Float(self.floats().0)),
            Held::FLOAT => {
                // Two floats stand for at least two values, so each item can count some.
                write(u64::from(self.count - 1).max(1), Token::Float(self.floats().0));
                write(1, Token::Float(self.floats().1));
            }

            Held::TERM => {
                let sum = Decimal { units: self.int(), exponent: -i32::from(self.length) };
                short::extend(out, prefix);
                let bound = (self.count > 1).then(|| i64::from_le_bytes(self.value[1]));
                sums::write_decimals(out, self.count.into(), sum, bound);
            }
            Held::BYTES => {
                short::extend(out, prefix);
                item::write(out, self.count.into(), self.bytes());
            }
            _ => write(self.count.into(), self.token()),
        }
    }
}
