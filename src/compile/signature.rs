//! Binds a call's arguments to parameters, for users' functions and for operations alike.

use super::model::{Dict, Flavor, Kind, Obj, Slot};
use super::{M, need};

#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Position,
    Either,
    Keyword,
    /// `*rest`, which is a tuple.
    Rest,
    /// `**keywords`, which is a dict.
    Keywords,
}

struct Parameter {
    name: String,
    takes: Takes,
    is_optional: bool,
}

pub struct Signature {
    parameters: Vec<Parameter>,
    /// So many arguments by position, and no others, are already in their places.
    plain: std::ops::RangeInclusive<usize>,
}

/// A call's keywords: names and values alternate.
pub type Keywords<'a, 'b> = &'b [[Obj<'a>; 2]];

impl Signature {
    /// Parameters as Python lists them, with a bare `=` for a default: `text, /, sep=, *rest, key=`.
    pub fn parse(text: &str) -> Self {
        let (mut parameters, mut usual) = (Vec::<Parameter>::new(), Takes::Either);
        for word in text.split(',').map(str::trim).filter(|word| !word.is_empty()) {
            let takes = match word.len() - word.trim_start_matches('*').len() {
                0 => usual,
                1 => Takes::Rest,
                _ => Takes::Keywords,
            };
            usual = if takes == Takes::Rest { Takes::Keyword } else { usual };
            match word.trim_matches(['*', '=']) {
                "/" => parameters.iter_mut().for_each(|parameter| parameter.takes = Takes::Position),
                "" => {}
                name => parameters.push(Parameter {
                    name: name.to_owned(),
                    takes,
                    is_optional: word.ends_with('='),
                }),
            }
        }
        let least =
            parameters.iter().rposition(|parameter| !parameter.is_optional).map_or(0, |last| last + 1);
        let most =
            parameters.iter().take_while(|one| matches!(one.takes, Takes::Position | Takes::Either)).count();
        Self { parameters, plain: least..=most }
    }

    pub fn len(&self) -> usize {
        self.parameters.len()
    }

    #[inline(always)]
    pub fn takes_plainly(&self, count: usize) -> bool {
        self.plain.contains(&count)
    }

    fn named(&self, name: &[u8]) -> Option<usize> {
        let is_named = |one: &Parameter| {
            matches!(one.takes, Takes::Either | Takes::Keyword) && one.name.as_bytes() == name
        };
        self.parameters.iter().position(is_named)
    }

    /// Whether it has a place for these arguments. Some may still be missing.
    pub fn has_room(&self, count: usize, names: &[String]) -> bool {
        let has = |takes| self.parameters.iter().any(|parameter| parameter.takes == takes);
        (count <= *self.plain.end() || has(Takes::Rest))
            && (has(Takes::Keywords) || names.iter().all(|name| self.named(name.as_bytes()).is_some()))
    }

    /// Fills slots that are absent. Those of optional parameters may stay so.
    pub fn bind<'a>(
        &self,
        m: M<'a>,
        arguments: &[Obj<'a>],
        keywords: Keywords<'a, '_>,
        slots: &[Slot<'a>],
    ) -> Option<()> {
        let (placed, mut rest) = arguments.split_at(arguments.len().min(*self.plain.end()));
        slots.iter().zip(placed).for_each(|(slot, &argument)| slot.set(argument));
        let mut others = None;
        for (parameter, slot) in self.parameters.iter().zip(slots).skip(placed.len()) {
            if parameter.takes == Takes::Rest {
                slot.set(Obj::tuple(m.slice(rest.len(), |at| Slot::new(rest[at]))?));
                rest = &[];
            } else if parameter.takes == Takes::Keywords {
                slot.set(Obj::of(*others.insert(Dict::new(m, Flavor::Plain, keywords.len())?)));
            }
        }
        for &[name, value] in keywords {
            let slot = match self.named(name.as_str()?) {
                Some(at) => &slots[at],
                None => others?.entry(m, name)?,
            };
            need(slot.replace(value).is(Kind::Absent))?;
        }
        let is_filled =
            |(parameter, slot): (&Parameter, &Slot)| parameter.is_optional || !slot.get().is(Kind::Absent);
        need(rest.is_empty() && self.parameters.iter().zip(slots).all(is_filled))
    }

    /// Gives each optional parameter that is absent its default.
    pub fn default<'a>(&self, defaults: &[Slot<'a>], slots: &[Slot<'a>]) {
        let optional = self.parameters.iter().zip(slots).filter(|(parameter, _)| parameter.is_optional);
        for ((_, slot), default) in optional.zip(defaults) {
            slot.update(|given| given.given().unwrap_or(default.get()));
        }
    }
}
