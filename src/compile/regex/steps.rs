//! Turns a pattern's tree into steps.

use super::class::{Class, Members};
use super::{Part, Position, Regex, Syntax};
use crate::compile::need;

/// Counted repeats of groups are written out, which has to end somewhere.
const MOST_STEPS: usize = 20_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Greed {
    Greedy,
    Lazy,
    /// Greedy, where giving anything back could not help what follows.
    Final,
}

#[derive(Clone, Copy)]
pub enum Step {
    Byte(u8),
    One(usize),
    /// A class, and the least and most of it.
    Run(usize, usize, usize, Greed),
    /// Goes on, and if that fails goes here.
    Fork(usize),
    Jump(usize),
    /// Notes an edge of a group.
    Save(usize),
    At(Position),
    /// As `Part::Look`, and where its own steps end.
    Look(usize, bool, usize),
    Again(usize),
    Done,
}

pub fn compile(syntax: Syntax, is_bytes: bool) -> Option<Regex> {
    let Syntax { parts, groups, names } = syntax;
    let (steps, classes, stack) = Default::default();
    let mut regex =
        Regex { steps, classes, starts: None, refers_back: false, stack, groups, names, is_bytes };
    regex.add_all(&parts)?;
    regex.steps.push(Step::Done);
    for at in 0..regex.steps.len() {
        if let Step::Run(class, least, most, Greed::Greedy) = regex.steps[at] {
            let own = regex.first_bytes_of(class);
            let is_apart = |next: [bool; 256]| !own.iter().zip(next).any(|(own, next)| *own && next);
            if least == most || regex.first_bytes(at + 1).is_some_and(is_apart) {
                regex.steps[at] = Step::Run(class, least, most, Greed::Final);
            }
        }
    }
    regex.refers_back = regex.steps.iter().any(|step| matches!(step, Step::Again(_)));
    regex.starts = regex.first_bytes(0).map(Class::of_bytes);
    Some(regex)
}

impl Regex {
    fn add_all(&mut self, parts: &[Part]) -> Option<()> {
        parts.iter().try_for_each(|part| self.add(part)).and(need(self.steps.len() < MOST_STEPS))
    }

    /// Adds a step that is to be replaced once its target is known, and returns its place.
    fn reserve(&mut self) -> usize {
        self.steps.push(Step::Done);
        self.steps.len() - 1
    }

    fn class(&mut self, members: &Members) -> usize {
        self.classes.push(Class::new(members.clone(), self.is_bytes));
        self.classes.len() - 1
    }

    fn add(&mut self, part: &Part) -> Option<()> {
        let step = match part {
            Part::One(members) => match members.only() {
                Some(code) if self.is_bytes => Step::Byte(code as u8),
                Some(code) => {
                    self.steps.extend(char::from_u32(code)?.to_string().bytes().map(Step::Byte));
                    return Some(());
                }
                None => Step::One(self.class(members)),
            },
            Part::Either(branches) => return self.add_either(branches),
            Part::Group(number, parts) => {
                self.steps.push(Step::Save(2 * number));
                self.add_all(parts).map(|()| Step::Save(2 * number + 1))?
            }
            &Part::Repeat(least, most, is_greedy, ref parts) => match &parts[..] {
                [Part::One(members)] => Step::Run(
                    self.class(members),
                    least,
                    most.unwrap_or(usize::MAX),
                    if is_greedy { Greed::Greedy } else { Greed::Lazy },
                ),
                _ => return self.add_repeat(least, most, is_greedy, parts),
            },
            Part::At(position) => Step::At(*position),
            &Part::Look(back, must_match, ref parts) => {
                let at = self.reserve();
                self.add_all(parts)?;
                self.steps[at] = Step::Look(back, must_match, self.steps.len() + 1);
                Step::Done
            }
            Part::Again(group) => Step::Again(*group),
        };
        self.steps.push(step);
        Some(())
    }

    fn add_either(&mut self, branches: &[Vec<Part>]) -> Option<()> {
        let ((last, others), mut exits) = (branches.split_last()?, Vec::new());
        for branch in others {
            let fork = self.reserve();
            self.add_all(branch)?;
            exits.push(self.reserve());
            self.steps[fork] = Step::Fork(self.steps.len());
        }
        self.add_all(last)?;
        exits.into_iter().for_each(|exit| self.steps[exit] = Step::Jump(self.steps.len()));
        Some(())
    }

    fn add_repeat(
        &mut self,
        least: usize,
        most: Option<usize>,
        is_greedy: bool,
        parts: &[Part],
    ) -> Option<()> {
        (0..least).try_for_each(|_| self.add_all(parts))?;
        let mut exits = Vec::new();
        for _ in least..most.unwrap_or(least + 1) {
            let start = self.steps.len();
            self.steps.extend((!is_greedy).then_some(Step::Fork(start + 2)));
            exits.push(self.reserve());
            self.add_all(parts)?;
            self.steps.extend(most.is_none().then_some(Step::Jump(start)));
        }
        let exit = if is_greedy { Step::Fork } else { Step::Jump }(self.steps.len());
        exits.into_iter().for_each(|at| self.steps[at] = exit);
        Some(())
    }

    fn first_bytes_of(&self, class: usize) -> [bool; 256] {
        let class = &self.classes[class];
        std::array::from_fn(|byte| class.bytes[byte] || (class.is_wide && byte >= 0xc0))
    }

    /// The bytes that can come next from a step on. `None` if it might need none.
    fn first_bytes(&self, start: usize) -> Option<[bool; 256]> {
        let (mut bytes, mut waiting, mut seen) = ([false; 256], vec![start], ahash::AHashSet::new());
        while let Some(at) = waiting.pop() {
            match self.steps[at] {
                _ if !seen.insert(at) => {}
                Step::Byte(byte) => bytes[usize::from(byte)] = true,
                step @ (Step::One(class) | Step::Run(class, ..)) => {
                    bytes.iter_mut().zip(self.first_bytes_of(class)).for_each(|(all, own)| *all |= own);
                    waiting.extend(matches!(step, Step::Run(_, 0, ..)).then_some(at + 1));
                }
                Step::Fork(other) => waiting.extend([at + 1, other]),
                Step::Jump(next) | Step::Look(_, _, next) => waiting.push(next),
                Step::Save(_) | Step::At(_) => waiting.push(at + 1),
                Step::Again(_) | Step::Done => return None,
            }
        }
        Some(bytes)
    }
}
