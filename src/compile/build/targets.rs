//! What is assigned to, updated and deleted.

use super::{Builder, Node};
use crate::compile::call::Frame;
use crate::compile::ir::{self, Operator, Site};
use crate::compile::machine::Exception;
use crate::compile::model::{Obj, Slot};
use crate::compile::ops::{self, Member};

pub enum Target {
    Local(usize),
    /// Unpacks into these, which is the usual way to unpack.
    Locals(Site, Box<[usize]>),
    Other(Box<Other>),
}

pub enum Other {
    Outer(u32, u32),
    Unpack(Site, Vec<Target>, Option<usize>),
    Index(Site, [Node; 2]),
    Field(Site, Node, Member),
}

fn local(target: &ir::Target) -> Option<usize> {
    if let &ir::Target::Variable(0, slot) = target { Some(slot as usize) } else { None }
}

impl Builder<'_> {
    pub(super) fn target(&self, target: &ir::Target) -> Target {
        Target::Other(Box::new(match target {
            &ir::Target::Variable(0, slot) => return Target::Local(slot as usize),
            &ir::Target::Variable(out, slot) => Other::Outer(out, slot),
            ir::Target::Unpack(site, targets, None)
                if let Some(slots) = targets.iter().map(local).collect() =>
            {
                return Target::Locals(*site, slots);
            }
            ir::Target::Unpack(site, targets, star) => {
                Other::Unpack(*site, targets.iter().map(|target| self.target(target)).collect(), *star)
            }
            ir::Target::Index(site, parts) => Other::Index(*site, self.several(parts)),
            ir::Target::Field(site, base, name) => {
                Other::Field(*site, self.expression(base), Member::named(name))
            }
        }))
    }
}

impl Target {
    #[inline(always)]
    pub fn set<'a>(&self, frame: &'a Frame<'a>, value: Obj<'a>) -> Option<()> {
        match self {
            Self::Local(slot) => frame.slots.get(*slot).map(|slot| slot.set(value)),
            Self::Locals(site, slots) => {
                for (&slot, item) in slots.iter().zip(frame.m.at(*site, frame.m.unpack(value, slots.len()))?)
                {
                    frame.slots.get(slot)?.set(item.get());
                }
                Some(())
            }
            Self::Other(other) => other.set(frame, value),
        }
    }

    /// That of a variable or a field.
    #[inline(always)]
    fn slot<'a>(&self, frame: &'a Frame<'a>) -> Option<&'a Slot<'a>> {
        match self {
            Self::Local(slot) => frame.slots.get(*slot),
            Self::Locals(..) => None,
            Self::Other(other) => other.slot(frame),
        }
    }

    /// `target += value`, and its like.
    #[inline(always)]
    pub fn update<'a>(&self, frame: &'a Frame<'a>, operator: Operator, value: &Node) -> Option<()> {
        let m = frame.m;
        if let Self::Other(other) = self
            && let Other::Index(_, [base, key]) = &**other
        {
            let (base, key) = (base.get(frame)?, key.get(frame)?);
            let old = ops::index(m, base, key)?;
            return ops::set_item(m, base, key, ops::update(m, operator, old, value.get(frame)?)?);
        }
        let slot = self.slot(frame)?;
        let old = slot.get().given()?;
        ops::update(m, operator, old, value.get(frame)?).map(|new| slot.set(new))
    }

    pub fn delete<'a>(&self, frame: &'a Frame<'a>) -> Option<()> {
        match self {
            Self::Other(other) if let Other::Index(site, [base, key]) = &**other => {
                frame.m.at(*site, ops::delete_item(frame.m, base.get(frame)?, key.get(frame)?))
            }
            _ => self.slot(frame)?.replace(Obj::ABSENT).given().map(drop),
        }
    }
}

impl Other {
    fn slot<'a>(&self, frame: &'a Frame<'a>) -> Option<&'a Slot<'a>> {
        match self {
            Self::Outer(out, slot) => frame.slot(*out, *slot),
            Self::Field(site, base, member) => {
                frame.m.at(*site, member.field_to_change(frame.m, base.get(frame)?))
            }
            _ => None,
        }
    }

    fn set<'a>(&self, frame: &'a Frame<'a>, value: Obj<'a>) -> Option<()> {
        let m = frame.m;
        match self {
            Self::Unpack(site, targets, None) => {
                let items = m.at(*site, m.unpack(value, targets.len()))?;
                // A target could change the list that is being unpacked.
                targets
                    .iter()
                    .zip(m.slice(items.len(), |at| items[at].clone())?)
                    .try_for_each(|(target, item)| target.set(frame, item.get()))
            }
            &Self::Unpack(site, ref targets, Some(star)) => {
                let items = m.at(site, m.collect(value))?.items();
                let spare = m.at(
                    site,
                    (items.len() + 1).checked_sub(targets.len()).or_else(|| m.raise(Exception::ValueError)),
                )?;
                targets.iter().enumerate().try_for_each(|(at, target)| {
                    let item = match at.cmp(&star) {
                        std::cmp::Ordering::Less => items[at].get(),
                        std::cmp::Ordering::Equal => {
                            Obj::of(m.list(spare, |nth| Some(items[star + nth].get()))?)
                        }
                        std::cmp::Ordering::Greater => items[at + spare - 1].get(),
                    };
                    target.set(frame, item)
                })
            }
            Self::Index(site, [base, key]) => {
                m.at(*site, ops::set_item(m, base.get(frame)?, key.get(frame)?, value))
            }
            _ => self.slot(frame).map(|slot| slot.set(value)),
        }
    }
}
