//! What one call of a compiled function runs on: an arena, and the reason why it stopped.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::arena::Arena;
use super::build::Code;
use super::call::Frame;
use super::ir::{Form, Habits, Site};
use super::model::{Growing, Kind, List, Obj, Slot};
use super::program::{Class, Program};
use super::regex::{Patterns, Syntax};
use super::unicode::Character;
use super::{M, Out, need};
use crate::input::Source;
use crate::runtime::Context;
use crate::{Error, Result};

/// Loops and calls between two looks at whether the job was cancelled.
const FUEL: u32 = 2048;

/// What only Python knows. The answers are kept, so each question is rare.
pub trait Oracle: Send + Sync {
    /// The 256 characters from `first` on.
    fn characters(&self, first: u32) -> Result<Vec<Character>>;

    /// `None` if the pattern is wrong, or needs what the engine lacks.
    fn pattern(&self, pattern: &[u8], is_bytes: bool, flags: i64) -> Result<Option<Syntax>>;

    /// How far local time is east of UTC from the day before this one to the day after, if that does not change.
    /// It comes with whether that is summer time.
    fn utc_offset(&self, day: i64) -> Result<Option<Offset>>;
}

pub type Offset = (i32, bool);

/// A format for `strptime` with its length, and whether a failure to read it is sure.
type TimeFormat = (([u8; 32], usize), bool);

macro_rules! exceptions {
    ($($name:ident $(in $module:literal)?,)*) => {
        /// Those that operations raise. The classes that users' code raises are numbered after them.
        #[derive(Clone, Copy)]
        #[allow(clippy::enum_variant_names)]
        pub enum Exception { $($name,)* }

        pub const EXCEPTIONS: &[&str] = &[$(concat!($($module, ".",)? stringify!($name)),)*];
    };
}

exceptions! {
    StopIteration,
    GeneratorExit,
    ValueError,
    IndexError,
    KeyError,
    ZeroDivisionError,
    TypeError,
    AttributeError,
    UnicodeDecodeError,
    UnicodeEncodeError,
    JSONDecodeError in "json",
    InvalidOperation in "decimal",
    StatisticsError in "statistics",
}

/// What the text of an exception follows from.
#[derive(Clone, Copy, Default)]
pub enum Detail<'a> {
    /// It differs between versions of Python, or is rarely asked for.
    #[default]
    Unknown,
    /// The tuple that the user's code made it of.
    Arguments(Obj<'a>),
    /// These words, and then an object's `repr`.
    About(&'static str, Obj<'a>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    Declined,
    /// It wants more memory or depth than it may have.
    Exhausted,
    /// It met an object whose methods may be the user's own code.
    Foreign,
    Raised(u32),
    /// The job must end, with the error that the machine holds.
    Failed,
}

/// Where a mapper's record is from.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub source: &'a Source,
    pub offset: u64,
}

/// What `rmr.context.count` was given in a call: names one after another, and each one's end and amount.
type Counts = (Vec<u8>, Vec<(usize, i64)>);

/// What one thread keeps from call to call.
pub struct Thread {
    pub program: Arc<Program>,
    pub code: Code,
    pub memory: usize,
    pub fuel: Cell<u32>,
    /// How many calls may nest.
    depth: u32,
    pub error: Cell<Option<Error>>,
    pub counts: RefCell<Counts>,
    pub patterns: Patterns,
    pub utc_offsets: RefCell<ahash::AHashMap<i64, Option<Offset>>>,
    /// The last one that was examined.
    pub time_format: Cell<Option<TimeFormat>>,
    scratch: RefCell<Vec<Vec<u8>>>,
}

impl Thread {
    pub fn new(program: Arc<Program>, code: Code, memory: usize) -> Self {
        let (error, counts, patterns, utc_offsets, time_format, scratch) = Default::default();
        Self {
            depth: program.module.habits.depth,
            program,
            code,
            memory,
            fuel: Cell::new(FUEL),
            error,
            counts,
            patterns,
            utc_offsets,
            time_format,
            scratch,
        }
    }
}

pub struct Machine<'a> {
    pub(super) arena: Arena<'a>,
    pub(super) thread: &'a Thread,
    /// There is none while constants are made.
    context: Option<&'a Context>,
    pub(super) place: Option<Place<'a>>,
    pub(super) stop: Cell<Stop>,
    /// The innermost place that it stopped at, or 0.
    pub(super) site: Cell<Site>,
    /// How many more calls may nest.
    depth: Cell<u32>,
    /// How many sets have been walked in an order that is not CPython's.
    pub(super) unordered: Cell<u32>,
    /// Whether such a walk is under way.
    pub(super) is_unordered: Cell<bool>,
    /// That of the exception which was raised last.
    pub(super) detail: Cell<Detail<'a>>,
    /// The class of the exception that is being handled, and its detail.
    pub(super) handled: Cell<Option<&'a (u32, Detail<'a>)>>,
    /// Frames that are free to use again, linked by their parents.
    pub(super) spare: Cell<Option<&'a Frame<'a>>>,
    growing: Cell<Option<&'a Growing<'a>>>,
}

impl<'a> Machine<'a> {
    #[inline(always)]
    pub(super) fn new(
        arena: Arena<'a>,
        thread: &'a Thread,
        context: Option<&'a Context>,
        place: Option<Place<'a>>,
    ) -> Self {
        let (site, unordered, is_unordered, detail, handled, spare, growing) = Default::default();
        let (stop, depth) = (Cell::new(Stop::Declined), Cell::new(thread.depth));
        Self {
            arena,
            thread,
            context,
            place,
            stop,
            site,
            depth,
            unordered,
            is_unordered,
            detail,
            handled,
            spare,
            growing,
        }
    }

    #[cold]
    pub(super) fn raise<T>(&self, exception: Exception) -> Option<T> {
        self.raise_class(exception as u32, Detail::Unknown)
    }

    /// For an exception whose text is these words, and then the object's `repr`.
    #[cold]
    pub(super) fn raise_about<T>(
        &self,
        exception: Exception,
        words: &'static str,
        object: Obj<'a>,
    ) -> Option<T> {
        self.raise_class(exception as u32, Detail::About(words, object))
    }

    pub(super) fn raise_class<T>(&self, class: u32, detail: Detail<'a>) -> Option<T> {
        self.stop.set(Stop::Raised(class));
        self.detail.set(detail);
        None
    }

    #[cold]
    pub fn exhausted<T>(&self) -> Option<T> {
        self.stop.set(Stop::Exhausted);
        None
    }

    pub(super) fn has_only_declined(&self) -> bool {
        self.stop.get() == Stop::Declined
    }

    #[cold]
    pub(super) fn foreign<T>(&self) -> Option<T> {
        self.stop.set(Stop::Foreign);
        None
    }

    /// Declines, even if an exception was raised.
    #[cold]
    pub(super) fn decline<T>(&self) -> Option<T> {
        self.stop.update(|stop| if let Stop::Raised(_) = stop { Stop::Declined } else { stop });
        None
    }

    #[inline(always)]
    pub fn or_fail<T>(&self, result: Result<T>) -> Option<T> {
        result
            .map_err(|error| {
                self.stop.set(Stop::Failed);
                self.thread.error.set(Some(error));
            })
            .ok()
    }

    /// Passes a result on, and notes the site if that is where the call stops.
    #[inline(always)]
    pub(super) fn at<T>(&self, site: Site, result: Option<T>) -> Option<T> {
        if result.is_none() && self.site.get() == 0 {
            std::hint::cold_path();
            self.site.set(site);
        }
        result
    }

    /// Every loop that the input does not bound calls this.
    #[inline(always)]
    pub(super) fn tick(&self) -> Option<()> {
        let fuel = self.thread.fuel.get() - 1;
        self.thread.fuel.set(fuel);
        if fuel == 0 { self.refuel() } else { Some(()) }
    }

    #[cold]
    fn refuel(&self) -> Option<()> {
        self.thread.fuel.set(FUEL);
        self.or_fail(self.context.map_or(Ok(()), Context::check))
    }

    /// Every recursion goes through this, which bounds the stack.
    #[inline(always)]
    pub(super) fn nested<T>(&self, work: impl FnOnce() -> Option<T>) -> Option<T> {
        let depth = self.depth.get();
        self.depth.set(depth.checked_sub(1).or_else(|| self.exhausted())?);
        let result = self.tick().and_then(|()| work());
        self.depth.set(depth);
        result
    }

    /// The most bytes that one call may use.
    #[inline(always)]
    pub fn memory(&self) -> usize {
        self.thread.memory
    }

    /// Whatever can make much of little, outside the arena, asks this as it goes.
    #[inline(always)]
    pub(super) fn afford(&self, bytes: usize) -> Option<()> {
        need(bytes <= self.memory()).or_else(|| self.exhausted())
    }

    /// The value is never dropped.
    #[inline(always)]
    pub(super) fn alloc<T>(&self, value: T) -> Option<&'a T> {
        let mut value = Some(value);
        self.try_slice(1, |_| value.take()).map(|one| &one[0])
    }

    #[inline(always)]
    pub fn hold<T: super::model::Held<'a>>(&self, value: T) -> Out<'a> {
        self.alloc(value).map(Obj::of)
    }

    #[inline(always)]
    pub(super) fn slice<T>(&self, length: usize, mut item: impl FnMut(usize) -> T) -> Option<&'a mut [T]> {
        self.try_slice(
            length,
            #[inline(always)]
            |at| Some(item(at)),
        )
    }

    #[inline(always)]
    pub(super) fn try_slice<T>(
        &self,
        length: usize,
        item: impl FnMut(usize) -> Option<T>,
    ) -> Option<&'a mut [T]> {
        self.arena.slice(length, item).unwrap_or_else(|| self.exhausted())
    }

    /// The first `count` of the parts, one after another.
    #[inline(always)]
    pub(super) fn joined<const N: usize>(&self, parts: [&[u8]; N], count: usize) -> Option<&'a mut [u8]> {
        self.arena.joined(parts, count).or_else(|| self.exhausted())
    }

    #[inline(always)]
    pub(super) fn slots(&self, length: usize) -> Option<&'a [Slot<'a>]> {
        self.slice(length, |_| Cell::new(Obj::ABSENT)).map(|slots| &*slots)
    }

    #[inline(always)]
    pub fn keep(&self, bytes: &[u8]) -> Option<&'a [u8]> {
        self.keep_to_change(bytes).map(|kept| &*kept)
    }

    #[inline(always)]
    pub(super) fn keep_to_change(&self, bytes: &[u8]) -> Option<&'a mut [u8]> {
        self.joined([bytes], 1)
    }

    #[inline(always)]
    pub fn tuple<const N: usize>(&self, items: [Obj<'a>; N]) -> Out<'a> {
        self.alloc(items.map(Cell::new)).map(|items| Obj::tuple(items))
    }

    /// A new list of what `item` gives for each index.
    #[inline(always)]
    pub(super) fn list(&self, length: usize, mut item: impl FnMut(usize) -> Out<'a>) -> Option<&'a List<'a>> {
        self.alloc(List::over(
            self.try_slice(
                length,
                #[inline(always)]
                |at| item(at).map(Cell::new),
            )?,
            length,
        ))
    }

    /// Lends an empty buffer.
    #[inline(always)]
    pub(super) fn with_scratch<T>(&self, work: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let mut scratch = self.thread.scratch.borrow_mut().pop().unwrap_or_default();
        scratch.clear();
        let result = work(&mut scratch);
        self.thread.scratch.borrow_mut().push(scratch);
        result
    }

    /// Keeps the bytes that `write` appends.
    #[inline(always)]
    pub(super) fn written(&self, write: impl FnOnce(&mut Vec<u8>) -> Option<()>) -> Option<&'a [u8]> {
        self.with_scratch(|out| write(out).and_then(|()| self.keep(out)))
    }

    /// The string that `write` appends.
    #[inline(always)]
    pub(super) fn string(&self, write: impl FnOnce(&mut Vec<u8>) -> Option<()>) -> Out<'a> {
        self.written(write).map(Obj::str)
    }

    pub(super) fn growing(&self) -> Option<&'a Growing<'a>> {
        if self.growing.get().is_none() {
            self.growing.set(Some(self.alloc(Growing::default())?));
        }
        self.growing.get()
    }

    #[inline(always)]
    pub(super) fn hasher(&self) -> &ahash::RandomState {
        &self.thread.program.hasher
    }

    pub(super) fn constant(&'a self, number: u32) -> Out<'a> {
        self.thread.program.constants.objects.get(number as usize)?.get(self).given()
    }

    /// An instance of one of `ops::NAMED_TUPLES`.
    pub(super) fn named_tuple<const N: usize>(&self, name: &str, fields: [Obj<'a>; N]) -> Out<'a> {
        let class = self.thread.program.classes.iter().rposition(|class| class.name == name)?;
        Some(Obj::instance(class as u16 + 1, true, self.tuple(fields)?.fields()?))
    }

    /// Whether it is an instance of one of `ops::NAMED_TUPLES`, and not of a class of the user's.
    pub(super) fn is_from_library(&self, object: Obj) -> bool {
        usize::from(object.class()) > self.thread.program.module.classes.len()
    }

    pub(super) fn habits(&self) -> &'a Habits {
        &self.thread.program.module.habits
    }

    pub(super) fn oracle(&self) -> &dyn Oracle {
        &*self.thread.program.oracle
    }

    #[inline(always)]
    pub(super) fn class(&self, number: u16) -> &'a Class {
        &self.thread.program.classes[usize::from(number) - 1]
    }

    pub(super) fn class_where(&self, is_wanted: impl Fn(&Class) -> bool) -> Option<u16> {
        self.thread.program.classes.iter().position(is_wanted).map(|at| at as u16 + 1)
    }

    pub(super) fn class_formed_as(&self, form: Form) -> Option<u16> {
        self.class_where(|class| class.form == form)
    }

    pub(super) fn class_pickled_as(&self, pickled: &[u8]) -> Option<u16> {
        self.class_where(|class| class.pickled.as_deref() == Some(pickled))
    }
}

impl<'a> Obj<'a> {
    /// For an operation that does not take this object. None takes `None`, which is common in dirty data.
    #[cold]
    pub(super) fn refused<T>(self, m: M<'a>) -> Option<T> {
        if self.is(Kind::None) { m.raise(Exception::TypeError) } else { None }
    }

    /// An argument, unless it was left out.
    #[inline(always)]
    pub fn given(self) -> Option<Self> {
        (!self.is(Kind::Absent)).then_some(self)
    }

    /// An argument, unless it was left out or is `None`.
    #[inline(always)]
    pub(super) fn some(self) -> Option<Self> {
        self.given().filter(|given| !given.is(Kind::None))
    }

    /// An argument that must be an integer, or else its default.
    #[inline(always)]
    pub(super) fn whole_or(self, default: i64) -> Option<i64> {
        self.given().map_or(Some(default), Self::whole)
    }

    /// An argument that must be `True` or `False`, and is by default the latter.
    #[inline(always)]
    pub(super) fn flag(self) -> Option<bool> {
        self.whole_or(0).filter(|flag| (0..=1).contains(flag)).map(|flag| flag == 1)
    }
}
