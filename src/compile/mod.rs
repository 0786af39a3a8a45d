//! Runs users' functions without an interpreter.
//!
//! Python lowers a job's functions to the tree in `ir`. A `Program` holds that and the constants, for all threads.
//! Each thread `build`s its own closures from it, in a `Runner`, and calls them on the objects of `model`.
//!
//! Everything here gives exactly CPython's result or `None`. A `None` *declines*, unless the `Machine` was first
//! told another reason, such as an exception. So `?` is always safe, and a `None` from anything that takes the
//! machine must be passed on. Whatever CPython might refuse is declined, and CPython then does the record over.

mod arena;
mod build;
mod call;
pub mod ir;
mod machine;
mod model;
mod ops;
mod program;
mod regex;
mod signature;
mod unicode;

pub use machine::{EXCEPTIONS, Machine, Offset, Oracle, Place, Stop};
pub use model::{CLASS_MARK, Emitted, Iter, Kind, Obj, Set, Sink, Values, each};
pub use ops::{accepts, attribute_names, parse_json};
pub use program::{Program, Runner};
pub use regex::Syntax;
pub use unicode::Character;

/// What every operation is given first.
pub type M<'a> = &'a Machine<'a>;
pub type Out<'a> = Option<Obj<'a>>;

/// Declines unless the condition holds.
#[inline(always)]
fn need(condition: bool) -> Option<()> {
    condition.then_some(())
}
