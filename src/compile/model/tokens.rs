//! Objects from the engine's values and tokens, and back.

use super::{Dict, Flavor, Kind, List, Obj, Set, Slot, Values};
use crate::compile::ir::Form;
use crate::compile::ops::{Decimal, big};
use crate::compile::{M, Machine, Out, need};
use crate::typed::key::{self, Purpose};
use crate::typed::{Token, Value, View, token, varint};

/// Starts an opaque value that is no pickle: then come the pickle of a class, after its length, and the tokens of
/// the tuple or dict to make an instance of.
pub const CLASS_MARK: u8 = 0;

impl<'a> Machine<'a> {
    #[inline(always)]
    pub fn of_value(&'a self, value: Value<'a>) -> Out<'a> {
        if let Some(text) = value.as_str() {
            return Some(Obj::str(text));
        }
        match value.view() {
            View::Row(table, row) => Dict::of_row(self, *table, row),
            other => self.of_view(other),
        }
    }

    fn of_view(&'a self, view: View<'a>) -> Out<'a> {
        match view {
            View::Scalar(token) => self.of_token(token),
            View::Encoded(mut tokens) => self.read(&mut tokens),
            View::Items(token, items) => {
                let mut items = items.iter();
                self.container(token, || self.of_value(*items.next()?))
            }
            View::Row(..) | View::Unconverted(..) => None,
        }
    }

    /// Takes a value from the front of the tokens.
    #[inline(always)]
    pub fn read(&'a self, tokens: &mut &'a [u8]) -> Out<'a> {
        match Token::read(tokens) {
            Token::Int(number) => Some(Obj::int(number)),
            Token::Str(text) => Some(Obj::str(text)),
            Token::Float(number) => Some(Obj::float(number)),
            other => self.read_other(other, tokens),
        }
    }

    #[inline(never)]
    fn read_other(&'a self, token: Token<'a>, tokens: &mut &'a [u8]) -> Out<'a> {
        match token.items() {
            Some(_) => self.container(
                token,
                #[inline(always)]
                || self.read(tokens),
            ),
            None => self.of_token(token),
        }
    }

    #[inline(always)]
    fn container(&'a self, token: Token, mut next: impl FnMut() -> Out<'a>) -> Out<'a> {
        let slots = &*self.try_slice(
            token.items()?,
            #[inline(always)]
            |_| next().map(Slot::new),
        )?;
        match token {
            Token::Tuple(_) => Some(Obj::tuple(slots)),
            Token::List(length) => self.hold(List::over(slots, length)),
            _ => self.table_of(token, slots),
        }
    }

    fn table_of(&'a self, token: Token, items: &[Slot<'a>]) -> Out<'a> {
        if let Token::Dict(length) = token {
            let dict = Dict::new(self, Flavor::Plain, length)?;
            items.as_chunks().0.iter().try_for_each(|[key, value]| dict.set(self, key.get(), value.get()))?;
            return Some(Obj::of(dict));
        }
        need(matches!(token, Token::Set(_) | Token::FrozenSet(_)))?;
        let set = Set::new(self, matches!(token, Token::FrozenSet(_)))?;
        items.iter().try_for_each(|member| set.add(self, member.get())).map(|()| Obj::of(set))
    }

    /// A row's cell, which is absent if a dict lacks it.
    #[inline]
    pub fn column(&'a self, row: Obj<'a>, label: Token) -> Out<'a> {
        match (row.get::<Dict>(), label) {
            (Some(dict), _) if row.is_plain_dict() => dict.find(
                self,
                match label {
                    Token::Str(name) => Obj::str(self.keep(name)?),
                    Token::Int(number) => Obj::int(number),
                    _ => return None,
                },
            ),
            (Some(_), _) => None,
            (_, Token::Str(name)) if row.class() != 0 => {
                let place =
                    self.class(row.class()).fields.iter().position(|field| field.as_bytes() == name)?;
                Some(row.fields()?[place].get())
            }
            (_, Token::Int(place)) => Some(row.items()?.get(usize::try_from(place).ok()?)?.get()),
            (_, Token::Str(name)) => {
                let [key, value] = row.as_tuple()? else { return None };
                [(&b"key"[..], key), (b"value", value)]
                    .iter()
                    .find(|(own, _)| *own == name)
                    .map(|(_, half)| half.get())
            }
            _ => None,
        }
    }

    /// For a token that has no items.
    pub fn of_token(&'a self, token: Token<'a>) -> Out<'a> {
        Some(match token {
            Token::None => Obj::NONE,
            Token::Bool(flag) => Obj::bool(flag),
            Token::Int(number) => Obj::int(number),
            Token::Float(number) => Obj::float(number),
            Token::Str(text) => Obj::str(text),
            Token::Bytes(bytes) => Obj::bytes(bytes),
            Token::BigInt(digits) => big::parse(self, digits, 10)?,
            Token::Decimal(number) => {
                self.hold(Decimal { units: number.units.into(), exponent: number.exponent })?
            }
            Token::DecimalText(text) => self.hold(Decimal::parse(text)?)?,
            Token::Date(days) => return crate::compile::ops::date(days.into()),
            Token::Time(clock) => Obj::time(clock),
            Token::DateTime(clock) => return crate::compile::ops::datetime(clock),
            Token::Duration(micros) => Obj::duration(micros),
            Token::Opaque([CLASS_MARK, content @ ..]) => return self.read_instance(content),
            Token::Opaque(_) => return self.foreign(),
            _ => return None,
        })
    }

    fn read_instance(&'a self, mut content: &'a [u8]) -> Out<'a> {
        let class = self.class_pickled_as(varint::read_bytes(&mut content)).or_else(|| self.foreign())?;
        let plain = self.read(&mut content)?;
        let flavor = match self.class(class).form {
            Form::Counter => Flavor::Counter,
            Form::OrderedDict => Flavor::Ordered,
            form => return Some(Obj::instance(class, form == Form::NamedTuple, plain.fields()?)),
        };
        let dict = Dict::new(self, flavor, 0)?;
        dict.merge(self, plain.get()?).map(|()| Obj::of(dict))
    }
}

/// An object on its way to the engine. Its methods decline where CPython would pickle it, or refuse it.
#[derive(Clone, Copy)]
pub struct Emitted<'a>(pub M<'a>, pub Obj<'a>);

impl<'a> Emitted<'a> {
    /// Its one token, if it is a plain scalar.
    #[inline(always)]
    pub fn token(self) -> Option<Token<'a>> {
        let object = self.1;
        Some(match object.kind() {
            Kind::Int => Token::Int(object.as_int()?),
            Kind::Str => Token::Str(object.as_str()?),
            Kind::Float => Token::Float(object.as_float()?),
            Kind::None => Token::None,
            Kind::Bool => Token::Bool(object.whole()? != 0),
            Kind::Bytes => Token::Bytes(object.text()?.bytes),
            Kind::Date => Token::Date(object.as_date()?),
            Kind::Time => Token::Time(object.clock()?),
            Kind::DateTime => Token::DateTime(object.clock()?),
            Kind::Duration => Token::Duration(object.as_duration()?),
            Kind::Decimal => Token::Decimal(object.get::<Decimal>()?.narrowed()?),
            _ => return None,
        })
    }

    #[inline(always)]
    pub fn write(self, out: &mut Vec<u8>) -> Option<()> {
        // A tuple of a few scalars is the commonest value by far.
        match self.1.as_tuple().filter(|items| self.1.class() == 0 && items.len() < 16) {
            Some(items) => {
                let limit = out.len() + self.0.memory();
                Token::Tuple(items.len()).write(out);
                for item in items {
                    Self(self.0, item.get()).write_within(out, 1, limit)?;
                }
                Some(())
            }
            None => self.write_within(out, 0, out.len() + self.0.memory()),
        }
    }

    /// Containers that share their items can unfold without bound, so there is a `limit` to the buffer.
    #[inline(always)]
    fn write_within(self, out: &mut Vec<u8>, depth: usize, limit: usize) -> Option<()> {
        match (self.1.as_int(), self.1.as_str()) {
            (Some(number), _) => Token::Int(number).write(out),
            (_, Some(text)) => Token::Str(text).write(out),
            _ => return self.write_other(out, depth, limit),
        }
        Some(())
    }

    fn write_other(self, out: &mut Vec<u8>, depth: usize, limit: usize) -> Option<()> {
        let Self(m, object) = self;
        if let Some(token) = self.token() {
            token.write(out);
            return Some(());
        }
        need(depth + 1 < token::MAX_DEPTH)?;
        let write = |out: &mut Vec<u8>, item| {
            if out.len() > limit { m.exhausted() } else { Self(m, item).write_within(out, depth + 1, limit) }
        };
        let all = |out: &mut Vec<u8>, token: Token, items: &[Slot<'a>]| {
            token.write(out);
            items.iter().try_for_each(|item| write(out, item.get()))
        };
        let pairs = |out: &mut Vec<u8>, dict: &Dict<'a>| {
            Token::Dict(dict.len()).write(out);
            dict.entries().try_for_each(|(key, value)| write(out, key).and_then(|()| write(out, value)))
        };
        match object.kind() {
            Kind::Tuple | Kind::Instance => {
                let fields =
                    |out: &mut Vec<u8>| all(out, Token::Tuple(object.fields()?.len()), object.fields()?);
                if object.class() == 0 { fields(out) } else { write_instance(m, object.class(), out, fields) }
            }
            Kind::List => all(out, Token::List(object.len(m)?), object.items()?),
            Kind::Values => all(out, Token::List(object.get::<Values>()?.len()), m.items(object)?),
            Kind::Dict if let Some((table, row)) = object.get::<Dict>()?.row() => {
                Value::row(&table, row).write(out)
            }
            Kind::Dict => {
                let dict = object.dict(m)?;
                let form = match dict.flavor {
                    Flavor::Plain => return pairs(out, dict),
                    Flavor::Counter => Form::Counter,
                    Flavor::Ordered => Form::OrderedDict,
                    _ => return None,
                };
                write_instance(m, m.class_formed_as(form)?, out, |out| pairs(out, dict))
            }
            Kind::Set => {
                let (set, mut key) = (object.get::<Set>()?, Vec::new());
                if set.is_frozen() { Token::FrozenSet(set.0.len()) } else { Token::Set(set.0.len()) }
                    .write(out);
                set.members().try_for_each(|member| {
                    let start = out.len();
                    key.clear();
                    write(out, member)?;
                    key::write_tokens(&mut key, &mut &out[start..], 0, Purpose::Sort).map(drop)
                })
            }
            Kind::Big => big::digits(object).map(|digits| Token::BigInt(digits.as_bytes()).write(out)),
            Kind::Decimal => {
                let mut text = Vec::new();
                object.get::<Decimal>()?.write(&mut text);
                Token::DecimalText(&text).write(out);
                Some(())
            }
            _ => None,
        }
    }

    /// As `key::write_tokens`.
    #[inline(always)]
    pub fn write_key(self, out: &mut Vec<u8>, depth: usize, purpose: Purpose) -> Option<bool> {
        match (self.1.as_int(), self.1.as_str()) {
            (Some(number), _) => key::write_int(out, number),
            (_, Some(text)) => {
                key::write_string(out, key::Kind::Str, text, depth > 0 || purpose != Purpose::Group)
            }
            _ => return self.write_other_key(out, depth, purpose),
        }
        Some(true)
    }

    fn write_other_key(self, out: &mut Vec<u8>, depth: usize, purpose: Purpose) -> Option<bool> {
        let Self(m, object) = self;
        let Some(items) = object.as_tuple() else {
            if let Some(token) = self.token() {
                return key::write_scalar(out, token, depth > 0 || purpose != Purpose::Group);
            }
            let mut tokens = Vec::new();
            self.write(&mut tokens)?;
            return key::write_tokens(out, &mut &tokens[..], depth, purpose);
        };
        need(depth < key::MAX_DEPTH)?;
        let (start, mut is_usual) = (out.len(), object.class() == 0);
        out.push(key::Kind::Tuple as u8);
        for item in items {
            is_usual &= Self(m, item.get()).write_key(out, depth + 1, purpose)?;
            m.afford(out.len() - start)?;
        }
        purpose.end_sequence(false, out);
        Some(is_usual)
    }
}

fn write_instance(
    m: M,
    class: u16,
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Option<()>,
) -> Option<()> {
    m.with_scratch(|content| {
        content.push(CLASS_MARK);
        varint::write_bytes(content, m.class(class).pickled.as_ref()?);
        write(content).map(|()| Token::Opaque(content).write(out))
    })
}
