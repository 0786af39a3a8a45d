//! Runs a pattern's steps over a text. Places are bytes, and never inside a character between two steps.

use super::class::Category;
use super::steps::{Greed, Step};
use super::{Position, Regex};
use crate::compile::model::Text;
use crate::compile::{M, need};

/// The edge of a group that took no part.
pub const UNSET: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq)]
pub enum Anchor {
    Anywhere,
    Start,
    Both,
}

/// What to do when the steps after it fail.
#[derive(Clone, Copy)]
pub enum Choice {
    Retry {
        step: usize,
        at: usize,
    },
    Restore {
        edge: usize,
        old: u32,
    },
    /// A greedy run gives back a character, but none before `floor`.
    Shorter {
        step: usize,
        at: usize,
        floor: usize,
    },
    /// The lazy run at `step` takes one more, if it has any `left`.
    Longer {
        step: usize,
        at: usize,
        left: usize,
    },
}

pub struct Searcher<'a> {
    m: M<'a>,
    regex: &'a Regex,
    text: Text<'a>,
    /// The start and end of the last match, and of each of its groups.
    pub edges: &'a mut [u32],
}

impl<'a> Searcher<'a> {
    #[inline(always)]
    pub fn new(m: M<'a>, regex: &'a Regex, text: Text<'a>) -> Option<Self> {
        Some(Self { m, regex, text, edges: m.slice(2 * regex.groups + 2, |_| UNSET)? })
    }

    /// Finds the match after the last one. After an empty match, the next must not be empty at the same place.
    #[inline(always)]
    pub fn next(&mut self) -> Option<bool> {
        let (start, end) = (self.edges[0], self.edges[1]);
        let from = if end == UNSET { 0 } else { end as usize };
        self.search(from, Anchor::Anywhere, from + usize::from(start == end && end != UNSET))
    }

    #[inline(always)]
    pub fn find(&mut self, from: usize, anchor: Anchor) -> Option<bool> {
        self.search(from, anchor, if anchor == Anchor::Both { self.text.bytes.len() } else { 0 })
    }

    fn search(&mut self, from: usize, anchor: Anchor, least_end: usize) -> Option<bool> {
        let mut stack = self.regex.stack.take();
        stack.clear();
        let found = self.scan(from, anchor, least_end, &mut stack);
        self.regex.stack.set(stack);
        found
    }

    #[inline(always)]
    fn scan(
        &mut self,
        mut start: usize,
        anchor: Anchor,
        least_end: usize,
        stack: &mut Vec<Choice>,
    ) -> Option<bool> {
        let (regex, text) = (self.regex, self.text);
        let first = regex.steps.iter().find(|step| !matches!(step, Step::Save(_)))?;
        let is_anchored = anchor != Anchor::Anywhere || matches!(first, Step::At(Position::Start));
        loop {
            match (first, &regex.starts) {
                _ if is_anchored => {}
                (&Step::Run(class, least @ 2.., ..), _) if text.is_narrow => {
                    start = regex.classes[class].skip_to_run(text.bytes, start, least)
                }
                (_, Some(starts)) => start = starts.skip(text.bytes, start, true),
                _ => {}
            }
            for edge in &mut self.edges[2..] {
                *edge = UNSET;
            }
            if let Some(end) = self.attempt(0, start, least_end, stack)? {
                self.edges[..2].copy_from_slice(&[start as u32, end as u32]);
                return Some(true);
            }
            // If a run failed from here, it would fail from any later place in it, with fewer ends to try.
            if let (&Step::Run(class, _, usize::MAX, _), false) = (first, regex.refers_back) {
                start = regex.classes[class].run(self.m, text, start, usize::MAX)?.0;
            }
            if is_anchored || start >= text.bytes.len() {
                return Some(false);
            }
            start += text.at(start).1;
            self.m.tick()?;
        }
    }

    /// Where the steps from `step` end, if they match from `at`. The stack is left as it was.
    fn attempt(
        &mut self,
        mut step: usize,
        mut at: usize,
        least_end: usize,
        stack: &mut Vec<Choice>,
    ) -> Option<Option<usize>> {
        let (m, regex, text, base) = (self.m, self.regex, self.text, stack.len());
        loop {
            let own = regex.steps[step];
            step += 1;
            let goes_on = match own {
                Step::Byte(byte) => {
                    at += 1;
                    text.bytes.get(at - 1) == Some(&byte)
                }
                Step::One(class) => {
                    let size = regex.classes[class].size_at(m, text, at)?;
                    at += size;
                    size > 0
                }
                Step::Run(class, least, most, greed) => {
                    let (start, count) = (at, if greed == Greed::Lazy { least } else { most });
                    let (end, count) = regex.classes[class].run(m, text, start, count)?;
                    at = end;
                    if greed == Greed::Greedy && count > least {
                        let floor = if text.is_narrow {
                            start + least
                        } else {
                            (0..least).fold(start, |at, _| at + text.at(at).1)
                        };
                        stack.push(Choice::Shorter { step, at, floor });
                    } else if greed == Greed::Lazy && count == least {
                        stack.push(Choice::Longer { step: step - 1, at, left: most - least });
                    }
                    count >= least
                }
                Step::Fork(other) => {
                    stack.push(Choice::Retry { step: other, at });
                    m.afford(size_of_val(&stack[..])).map(|()| true)?
                }
                Step::Jump(next) => {
                    step = next;
                    true
                }
                Step::Save(edge) => {
                    let old = std::mem::replace(&mut self.edges[edge], at as u32);
                    if stack.len() > base {
                        stack.push(Choice::Restore { edge, old });
                    }
                    true
                }
                Step::At(position) => self.is_at(position, at)?,
                Step::Look(back, must_match, next) => {
                    let start = (0..back).try_fold(at, |at, _| (at > 0).then(|| text.before(at)));
                    let end =
                        start.map_or(Some(None), |start| m.nested(|| self.attempt(step, start, 0, stack)))?;
                    step = next;
                    end.is_some() == must_match
                }
                Step::Again(group) => {
                    let matched =
                        text.bytes.get(self.edges[2 * group] as usize..self.edges[2 * group + 1] as usize);
                    matched
                        .filter(|matched| text.bytes[at..].starts_with(matched))
                        .map(|matched| at += matched.len())
                        .is_some()
                }
                Step::Done if at >= least_end => {
                    stack.truncate(base);
                    return Some(Some(at));
                }
                Step::Done => false,
            };
            if !goes_on {
                let Some(next) = self.backtrack(stack, base)? else { return Some(None) };
                (step, at) = next;
            }
        }
    }

    /// The step and the place to go on from, if any choice above `base` is left.
    #[inline(always)]
    fn backtrack(&mut self, stack: &mut Vec<Choice>, base: usize) -> Option<Option<(usize, usize)>> {
        let (m, regex, text) = (self.m, self.regex, self.text);
        // A byte that must come next spares the places that lack it.
        let may_follow = |step: usize, at: usize| match regex.steps[step..]
            .iter()
            .find(|step| !matches!(step, Step::Save(_)))
        {
            Some(Step::Byte(byte)) => text.bytes.get(at) == Some(byte),
            _ => true,
        };
        while stack.len() > base {
            m.tick()?;
            match stack.pop()? {
                Choice::Retry { step, at } => return Some(Some((step, at))),
                Choice::Restore { edge, old } => self.edges[edge] = old,
                Choice::Shorter { step, mut at, floor } => {
                    while at > floor {
                        at = text.before(at);
                        if may_follow(step, at) {
                            stack.push(Choice::Shorter { step, at, floor });
                            return Some(Some((step, at)));
                        }
                    }
                }
                Choice::Longer { step, mut at, mut left } => {
                    let Step::Run(class, ..) = regex.steps[step] else { return None };
                    while left > 0
                        && let size @ 1.. = regex.classes[class].size_at(m, text, at)?
                    {
                        (at, left) = (at + size, left - 1);
                        if may_follow(step + 1, at) {
                            stack.push(Choice::Longer { step, at, left });
                            return Some(Some((step + 1, at)));
                        }
                    }
                }
            }
        }
        Some(None)
    }

    fn is_at(&self, position: Position, at: usize) -> Option<bool> {
        let (text, (before, rest)) = (self.text, self.text.bytes.split_at(at));
        Some(match position {
            Position::Start => at == 0,
            Position::LineStart => before.last().is_none_or(|&byte| byte == b'\n'),
            Position::End => rest.is_empty(),
            Position::LastLineEnd => matches!(rest, [] | [b'\n']),
            Position::LineEnd => rest.first().is_none_or(|&byte| byte == b'\n'),
            Position::WordEdge(must_be, is_ascii) => {
                // Python's versions differ on `\B` in an empty text.
                need(must_be || !text.bytes.is_empty())?;
                let is_word = |at| Category::Word.has(self.m, text.at(at).0, is_ascii);
                ((at > 0 && is_word(text.before(at))?) != (!rest.is_empty() && is_word(at)?)) == must_be
            }
        })
    }
}
