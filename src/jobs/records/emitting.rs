//! Takes a record through a compiled mapper or key function, as `python::interpreter` does through an interpreted
//! one.

use super::interpreter::OrDecline;
use super::outlet::FEW_CELLS;
use super::{Failure, Item, Outlet, Picks};
use crate::compile::{Emitted, Kind, M, Obj, Out, Place, Set, Sink, each, parse_json};
use crate::groups::{SHORT_STRING, SpellLater};
use crate::input::Content;
use crate::runtime::Context;
use crate::typed::key::Purpose;
use crate::typed::{Token, short};

impl Item for Emitted<'_> {
    #[inline(always)]
    fn scalar(&self) -> Option<Token<'_>> {
        self.1.as_int().map(Token::Int).or_else(|| self.token())
    }

    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>) -> Result<(), Failure> {
        Emitted::write(*self, out).or_decline()
    }

    #[inline(always)]
    fn write_key(&self, out: &mut Vec<u8>, depth: usize, purpose: Purpose) -> Result<bool, Failure> {
        Emitted::write_key(*self, out, depth, purpose).or_decline()
    }

    /// Only lists are summed without first being converted.
    fn write_term(&self, out: &mut Vec<u8>) -> Result<(), Failure> {
        if self.1.is(Kind::List) { Item::write(self, out) } else { Err(Failure::Declined) }
    }

    fn write_later(&self) -> Option<Box<SpellLater>> {
        None
    }
}

/// The object that a function is given.
#[inline(always)]
pub fn record<'a>(m: M<'a>, content: Content<'a>, place: Place) -> Out<'a> {
    match content {
        Content::Value(value) => m.of_value(value),
        Content::Json(text) => parse_json(m, text),
        Content::File(text) => {
            m.tuple([Obj::str(m.keep(place.source.path()?.to_str()?.as_bytes())?), m.of_token(text)?])
        }
        Content::Unconverted { .. } | Content::Bad(_) => None,
    }
}

/// All of one record's items are held back in the outlet, in case it is declined.
pub struct Emitting<'a, 'o, 'job> {
    pub m: M<'a>,
    pub outlet: &'o mut Outlet<'job>,
    pub context: &'o Context,
}

impl<'a> Emitting<'a, '_, '_> {
    #[inline(always)]
    pub fn map(&mut self, mapper: Obj<'a>, record: Obj<'a>) -> Option<()> {
        let returned = self.m.call_into(mapper, &[record], self)?;
        if matches!(returned.kind(), Kind::Absent | Kind::None) {
            Some(())
        } else {
            self.emit_returned(returned)
        }
    }

    fn emit_returned(&mut self, returned: Obj<'a>) -> Option<()> {
        let m = self.m;
        match returned.kind() {
            Kind::List | Kind::Deque | Kind::Range | Kind::View | Kind::Iterator => {
                each(m, returned, |item| self.item(item))
            }
            Kind::Set => {
                let keyed = |member| {
                    let mut key = Vec::new();
                    Emitted(m, member).write_key(&mut key, 0, Purpose::Sort).map(|_| (key, member))
                };
                let mut members = returned.get::<Set>()?.members().map(keyed).collect::<Option<Vec<_>>>()?;
                members.sort_by(|(one, _), (other, _)| one.cmp(other));
                members.into_iter().try_for_each(|(_, member)| self.item(member).map(drop))
            }
            _ => self.item(returned).map(drop),
        }
    }

    pub fn key(&mut self, function: Obj<'a>, record: Obj<'a>) -> Option<()> {
        let key = self.m.call(function, &[record])?;
        (!self.outlet.takes_rows() || record.is_plain_dict()).then(|| self.keyed(key, record))?.map(drop)
    }

    #[inline(never)]
    fn row(&mut self, picks: &Picks, item: Obj<'a>) -> Option<bool> {
        let m = self.m;
        let mut cell = |at: usize| {
            let found = m.column(item, picks.labels[at].token())?.given();
            self.outlet.has[at] |= found.is_some();
            found.or((at >= picks.required).then_some(Obj::NONE)).map(|cell| Emitted(m, cell))
        };
        let (count, none) = (picks.labels.len(), Emitted(m, Obj::NONE));
        let (mut few, mut many) =
            ([none; FEW_CELLS], if count > FEW_CELLS { vec![none; count] } else { Vec::new() });
        let cells = few.get_mut(..count).unwrap_or(&mut many);
        for (at, place) in cells.iter_mut().enumerate() {
            *place = cell(at)?;
        }
        let taken = self.outlet.row(cells, &Emitted(m, item));
        self.checked(taken)
    }

    #[inline(never)]
    fn keyed(&mut self, key: Obj<'a>, value: Obj<'a>) -> Option<bool> {
        let taken = self.outlet.keyed(&[Emitted(self.m, key)], &Emitted(self.m, value), self.context);
        self.checked(taken)
    }

    #[inline(always)]
    fn checked(&self, taken: Result<(), Failure>) -> Option<bool> {
        match taken {
            Ok(()) if self.outlet.excess(self.context) <= self.m.memory() => Some(true),
            Ok(()) => self.m.exhausted(),
            Err(Failure::Engine(error)) => self.m.or_fail(Err(error)),
            Err(_) => None,
        }
    }
}

impl<'a> Sink<'a> for Emitting<'a, '_, '_> {
    fn item(&mut self, item: Obj<'a>) -> Option<bool> {
        if let Some(picks) = self.outlet.picks() {
            return self.row(picks, item);
        }
        if self.outlet.takes_pairs() {
            let [key, value] = item.items()? else { return None };
            return self.pair(self.m, key.get(), value.get());
        }
        let taken = self.outlet.item(&Emitted(self.m, item), self.context);
        self.checked(taken)
    }

    #[inline(always)]
    fn pair(&mut self, m: M<'a>, key: Obj<'a>, value: Obj<'a>) -> Option<bool> {
        let word = || {
            key.as_str()
                .filter(|word| word.len() <= SHORT_STRING)
                .map(|word| (short::words(word), word.len()))
        };
        match self.outlet.word(word, || value.as_int()) {
            Some(()) => Some(true),
            None if self.outlet.takes_pairs() => self.keyed(key, value),
            None => self.item(m.tuple([key, value])?),
        }
    }
}
