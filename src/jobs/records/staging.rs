//! Readies a key and its values for the table, as each aggregate needs them.

use std::ops::Range;

use super::{Failure, Item};
use crate::error::message;
use crate::formats::show_value;
use crate::groups::{Batch, Fold, Spelling, Staged};
use crate::plan::Aggregate;
use crate::runtime::{Context, EarlySums};
use crate::typed::Token;
use crate::typed::key::{self, Purpose};

pub struct Stager {
    pub fold: Fold,
    pub counts: bool,
    pub takes_integers: bool,
    adds_decimals: bool,
    /// Then nothing can put right a sum in which decimals round around integers that were added early.
    runs_once: bool,
}

impl Stager {
    pub fn new(&Aggregate { fold, counts, .. }: &Aggregate, context: &Context) -> Self {
        // With fewer digits than this, even a sum of prices is likely to round.
        let (early, has_room) = (context.settings.early_sums, context.settings.decimal_digits >= 20);
        let adds_integers = early == EarlySums::All || (early == EarlySums::AllButDecimals && has_room);
        Self {
            fold,
            counts,
            takes_integers: if fold.adds() && !counts { adds_integers } else { fold != Fold::Distinct },
            adds_decimals: early == EarlySums::All && has_room,
            runs_once: early == EarlySums::AllButDecimals,
        }
    }

    /// One that takes nothing by the quick way.
    pub fn idle() -> Self {
        Self {
            fold: Fold::Collect,
            counts: false,
            takes_integers: false,
            adds_decimals: false,
            runs_once: false,
        }
    }

    /// `token` is the value's scalar, if it has one.
    #[inline(always)]
    pub fn stage(
        &mut self,
        batch: &mut Batch,
        token: Option<Token>,
        value: &impl Item,
    ) -> Result<Staged, Failure> {
        match token {
            _ if self.counts => Ok(Staged::int(1)),
            Some(token) if let Some(staged) = self.number(token) => Ok(staged),
            _ if self.fold == Fold::Distinct => {
                stage(batch, |out| value.write_key(out, 0, Purpose::Distinct).map(drop))
            }
            token if self.fold.adds() => self.stage_term(batch, token, value),
            token if self.fold.needs_numbers() => self.stage_measure(batch, token, value),
            _ => stage(batch, |out| value.write(out)),
        }
    }

    /// A value that takes no bytes of the batch.
    #[inline(always)]
    pub fn number(&self, token: Token) -> Option<Staged> {
        match token {
            _ if self.counts => Some(Staged::int(1)),
            Token::Int(number) => self.takes_integers.then(|| Staged::int(number)),
            _ if self.fold == Fold::Distinct => None,
            Token::Float(number) => Some(Staged::float(number)),
            Token::Decimal(term) if self.fold.adds() => Staged::term(term).filter(|_| self.adds_decimals),
            Token::Duration(_) if self.fold.adds() => Staged::counted(token),
            _ if self.fold.adds() || self.fold == Fold::Stdev => None,
            _ => Staged::counted(token),
        }
    }

    #[inline]
    fn stage_term(
        &mut self,
        batch: &mut Batch,
        token: Option<Token>,
        value: &impl Item,
    ) -> Result<Staged, Failure> {
        match token {
            Some(Token::Bool(flag)) => return Ok(Staged::int(flag.into())),

            Some(Token::Int(_) | Token::BigInt(_) | Token::Decimal(_)) => {
                self.takes_integers &= !(self.runs_once && matches!(token, Some(Token::Decimal(_))));
                return stage(batch, |out| value.write(out));
            }
            _ => {}
        }
        let start = batch.bytes.len();
        let staged = stage(batch, |out| value.write_term(out))?;
        Ok(match Token::peek(&batch.bytes[start..]) {
            Token::Int(number) => Staged::int(number),
            Token::Float(number) => Staged::float(number),
            other => {
                // A sum with so long a term is likely to round.
                let is_long = matches!(other, Token::DecimalText(_));
                self.adds_decimals &= !is_long;
                self.takes_integers &= !(self.runs_once && is_long);
                staged
            }
        })
    }

    /// For a quantile, which takes times too, or a standard deviation.
    fn stage_measure(
        &self,
        batch: &mut Batch,
        token: Option<Token>,
        value: &impl Item,
    ) -> Result<Staged, Failure> {
        let start = batch.bytes.len();
        let mut staged = stage(batch, |out| value.write(out))?;
        if let (None | Some(Token::Opaque(_)), Token::Opaque(_)) = (token, Token::peek(&batch.bytes[start..]))
        {
            batch.bytes.truncate(start);
            staged = stage(batch, |out| value.write_term(out))?;
        }
        let advice = match Token::peek(&batch.bytes[start..]) {
            Token::Bool(flag) => return Ok(Staged::int(flag.into())),
            Token::Int(_)
            | Token::Float(_)
            | Token::BigInt(_)
            | Token::Decimal(_)
            | Token::DecimalText(_) => {
                return Ok(staged);
            }
            Token::Str(_) | Token::Bytes(_) | Token::Surrogates(_) => {
                "convert it with int() or float(), or with types= in rmr.csv"
            }
            Token::None => "emit no pair for it",
            other if other.items().is_none() && self.fold == Fold::Ranked => return Ok(staged),
            _ => "emit a number in its place",
        };
        let name = if self.fold == Fold::Ranked { "a median or quantile" } else { "a standard deviation" };
        let shown = show_value(&batch.bytes[start..]);
        Err(Failure::emitted(message!("the value {} is no number, as {} needs; {}", shown, name, advice)))
    }
}

#[inline(always)]
fn stage(
    batch: &mut Batch,
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), Failure>,
) -> Result<Staged, Failure> {
    let start = batch.bytes.len();
    write(&mut batch.bytes)?;
    Ok(Staged::bytes(start, batch.bytes.len()))
}

/// Returns where the key lies in the batch, and its spelling if that is not the usual one.
#[inline(always)]
pub fn stage_key(
    batch: &mut Batch,
    parts: &[impl Item],
) -> Result<(Range<usize>, Option<Spelling>), Failure> {
    let start = batch.bytes.len();
    let (is_usual, end) = (write_key(parts, &mut batch.bytes)?, batch.bytes.len());
    let spelling = match parts {
        _ if is_usual => None,
        [whole] if let Some(later) = whole.write_later() => Some(Spelling::Later(later)),
        _ => Some(spell(parts, &mut batch.bytes).map(|()| Spelling::Staged(end..batch.bytes.len()))?),
    };
    Ok((start..end, spelling))
}

/// Writes the key that is this one part, or the tuple of any other number. Returns whether it is spelled the usual
/// way.
#[inline(always)]
pub fn write_key(parts: &[impl Item], out: &mut Vec<u8>) -> Result<bool, Failure> {
    if let [whole] = parts {
        return whole.write_key(out, 0, Purpose::Group);
    }
    out.push(key::Kind::Tuple as u8);
    let mut is_usual = true;
    for part in parts {
        is_usual &= part.write_key(out, 1, Purpose::Group)?;
    }
    out.push(key::END);
    Ok(is_usual)
}

pub fn spell(parts: &[impl Item], out: &mut Vec<u8>) -> Result<(), Failure> {
    if parts.len() != 1 {
        Token::Tuple(parts.len()).write(out);
    }
    parts.iter().try_for_each(|part| part.write(out))
}
