//! Regular expressions as Python runs them: by backtracking, from the tree that its own parser makes.
//!
//! The `regex` crate differs from Python in its Unicode tables, in `$` and in empty matches, and has no look-around.
//! It also takes milliseconds to build `\w`, and is several times slower at finding groups in a short line.

mod class;
mod search;
mod steps;

use std::cell::{Cell, OnceCell};

use serde::Deserialize;

pub use search::{Anchor, Searcher, UNSET};

use super::M;
use super::model::Text;
use crate::typed::short;
use class::{Class, Members};
use steps::Step;

/// A thread keeps so many patterns. A function that makes more declines.
const MOST_PATTERNS: usize = 512;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Syntax {
    parts: Vec<Part>,
    groups: usize,
    names: Vec<(String, usize)>,
}

/// A repeat of more than once cannot match nothing, and a look-around holds no group: Python's rules for those are
/// not backtracking's.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Part {
    One(Members),
    Either(Vec<Vec<Part>>),
    Group(usize, Vec<Part>),
    /// The least and the most, and whether it is greedy.
    Repeat(usize, Option<usize>, bool, Vec<Part>),
    At(Position),
    /// How many characters back it starts, and whether it must match.
    Look(usize, bool, Vec<Part>),
    /// What a group matched.
    Again(usize),
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Position {
    Start,
    LineStart,
    End,
    /// The end, or before a line break that is the last character.
    LastLineEnd,
    LineEnd,
    /// Whether it must be one, and whether only ASCII makes words.
    WordEdge(bool, bool),
}

pub struct Regex {
    steps: Vec<Step>,
    classes: Vec<Class>,
    /// The bytes that a match may start with, unless it may be empty.
    starts: Option<Class>,
    refers_back: bool,
    stack: Cell<Vec<search::Choice>>,
    pub groups: usize,
    pub names: Vec<(String, usize)>,
    pub is_bytes: bool,
}

impl Regex {
    pub fn number_of(&self, name: &[u8]) -> Option<usize> {
        self.names.iter().find(|(own, _)| short::are_equal(own.as_bytes(), name)).map(|(_, number)| *number)
    }
}

struct Known {
    text: Vec<u8>,
    is_bytes: bool,
    flags: i64,
    regex: Option<Regex>,
}

/// One thread's patterns, in the order in which they were met.
pub struct Patterns {
    known: Box<[OnceCell<Box<Known>>]>,
    /// Functions use their patterns in turn, so the search starts where the last one ended.
    last: Cell<usize>,
}

impl Default for Patterns {
    fn default() -> Self {
        Self { known: (0..MOST_PATTERNS).map(|_| OnceCell::new()).collect(), last: Cell::new(0) }
    }
}

impl Patterns {
    pub fn get(&self, m: M, text: Text, flags: i64) -> Option<&Regex> {
        let from = |first: usize| {
            self.known.iter().enumerate().skip(first).map_while(|(at, known)| Some((at, &**known.get()?)))
        };
        let is_it = |(_, known): &(usize, &Known)| {
            known.text == text.bytes && (known.flags, known.is_bytes) == (flags, text.is_bytes)
        };
        if let Some((at, known)) = from(self.last.get()).find(is_it).or_else(|| from(0).find(is_it)) {
            self.last.set(at);
            return known.regex.as_ref();
        }
        let free = self.known.iter().find(|known| known.get().is_none())?;
        let syntax = m.or_fail(m.oracle().pattern(text.bytes, text.is_bytes, flags))?;
        let regex = syntax.and_then(|syntax| steps::compile(syntax, text.is_bytes));
        free.get_or_init(|| {
            Box::new(Known { text: text.bytes.to_vec(), is_bytes: text.is_bytes, flags, regex })
        })
        .regex
        .as_ref()
    }
}
