//! A job's compiled functions: what all threads share, and what each needs to call them.

use std::sync::{Arc, Mutex};

use bumpalo::Bump;

use super::arena::{Arena, Blocks};
use super::build::{Builder, Code};
use super::call::Frame;
use super::ir::{Form, Module, Site};
use super::machine::{Machine, Oracle, Place, Stop, Thread};
use super::model::{Constant, Obj};
use super::{M, ops};
use crate::Result;
use crate::runtime::{Context, Counters};

/// However small the budget, one call may use this much.
const LEAST_MEMORY: usize = 4 << 20;
/// Lengths are 32-bit.
const MOST_MEMORY: usize = 2 << 30;

pub struct Class {
    pub name: String,
    pub fields: Vec<String>,
    pub form: Form,
    pub methods: Vec<(String, bool, u32)>,
    /// How the job's values name it. Without this, its instances cannot be emitted.
    pub pickled: Option<Vec<u8>>,
}

pub struct Program {
    pub(super) module: Arc<Module>,
    pub(super) classes: Vec<Class>,
    pub(super) oracle: Arc<dyn Oracle>,
    pub(super) hasher: ahash::RandomState,
    pub(super) constants: Arc<Constants>,
}

#[derive(Default)]
pub struct Constants {
    /// One that could not be made is absent.
    pub objects: Vec<Constant>,
    /// What they point into. Nothing takes the lock, which only makes the arena `Sync`.
    _arena: Mutex<Bump>,
}

impl Program {
    pub fn new(module: Module, oracle: Arc<dyn Oracle>) -> Self {
        let blank = Self {
            module: Arc::new(module),
            classes: Vec::new(),
            oracle,
            hasher: ahash::RandomState::new(),
            constants: Arc::default(),
        };
        let (arena, thread) =
            (Bump::new(), Thread::new(Arc::new(blank.naming(&[])), Code::default(), MOST_MEMORY));
        arena.set_allocation_limit(Some(MOST_MEMORY));
        let mut objects = Vec::new();
        for expression in &blank.module.constants {
            let is_used = Default::default();
            let machine = Machine::new(Arena::within(&arena, &is_used), &thread, None, None);
            let node = Builder::new(&objects).expression(expression);
            let object = Frame::new(&machine, 0, None).and_then(|frame| node.get(frame));
            // SAFETY: an object borrows only from the arena and from statics, and every machine's thread holds a
            // program, which keeps the arena.
            #[allow(unsafe_code)]
            objects
                .push(object.and_then(|object| unsafe { Constant::new(object) }).unwrap_or(Constant::ABSENT));
        }
        Self { constants: Arc::new(Constants { objects, _arena: Mutex::new(arena) }), ..blank }
    }

    /// The same program, for a job whose values name the module's classes by these pickles.
    pub fn naming(&self, pickled: &[Option<Vec<u8>>]) -> Self {
        let own = self.module.classes.iter().enumerate().map(|(at, class)| Class {
            name: class.name.clone(),
            fields: class.fields.clone(),
            form: class.form,
            methods: class.methods.clone(),
            pickled: pickled.get(at).cloned().flatten(),
        });
        let library = ops::NAMED_TUPLES.iter().map(|(name, fields)| Class {
            name: (*name).to_owned(),
            fields: fields.split(' ').map(str::to_owned).collect(),
            form: Form::NamedTuple,
            methods: Vec::new(),
            pickled: None,
        });
        Self {
            module: Arc::clone(&self.module),
            classes: own.chain(library).collect(),
            oracle: Arc::clone(&self.oracle),
            hasher: self.hasher.clone(),
            constants: Arc::clone(&self.constants),
        }
    }

    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The numbers of the constants that could not be made.
    pub fn unfit_constants(&self) -> Vec<usize> {
        let objects = &self.constants.objects;
        (0..objects.len()).filter(|&at| objects[at].peek(|object| object.given().is_none())).collect()
    }

    fn entry(&self, callable: u32) -> Option<Constant> {
        Some(self.constants.objects[(*self.module.entries.get(callable as usize)?)? as usize])
    }
}

/// One thread's means of calling a program.
pub struct Runner {
    blocks: Blocks,
    /// That of each callable.
    entries: Vec<Option<Constant>>,
    declines_every: Option<u32>,
    thread: Thread,
    calls: u32,
}

impl Runner {
    pub fn new(program: &Arc<Program>, context: &Context) -> Self {
        let code = Builder::new(&program.constants.objects).code(&program.module.functions);
        let memory = context.budget.group.clamp(LEAST_MEMORY, MOST_MEMORY);
        Self {
            blocks: Blocks::new(memory),
            entries: (0..program.module.entries.len() as u32)
                .map(|callable| program.entry(callable))
                .collect(),
            declines_every: program.module.declines_every,
            thread: Thread::new(Arc::clone(program), code, memory),
            calls: 0,
        }
    }

    #[inline(always)]
    pub fn has(&self, callable: u32) -> bool {
        self.entries.get(callable as usize).is_some_and(Option::is_some)
    }

    pub fn memory(&self) -> usize {
        self.thread.memory
    }

    /// Gives `work` a machine and the callable. If it succeeds, what it counted is added to `counters`.
    /// `lent` is whatever the machine's objects borrow from.
    #[inline(always)]
    pub fn run<L: ?Sized>(
        &mut self,
        context: &Context,
        (callable, place, lent): (u32, Option<Place>, &L),
        counters: &mut Counters,
        work: impl for<'a> FnOnce(M<'a>, Obj<'a>, &'a L) -> Option<()>,
    ) -> Result<Result<(), (Stop, Site)>> {
        let Some(&Some(entry)) = self.entries.get(callable as usize) else {
            return Ok(Err((Stop::Declined, 0)));
        };
        let machine = Machine::new(self.blocks.arena(), &self.thread, Some(context), place);
        let mut is_done = work(&machine, entry.get(&machine), lent).is_some();
        let stopped = (machine.stop.get(), machine.site.get());
        if let Some(every) = self.declines_every {
            self.calls += 1;
            is_done &= !self.calls.is_multiple_of(every);
        }
        if !self.thread.counts.get_mut().1.is_empty() {
            self.take_counts(is_done.then_some(counters));
        }
        if is_done { Ok(Ok(())) } else { self.thread.error.take().map_or(Ok(Err(stopped)), Err) }
    }

    fn take_counts(&mut self, counters: Option<&mut Counters>) {
        let (names, counts) = self.thread.counts.get_mut();
        if let Some(counters) = counters {
            counts.iter().fold(0, |start, &(end, amount)| {
                counters.count(&String::from_utf8_lossy(&names[start..end]), amount);
                end
            });
        }
        names.clear();
        counts.clear();
    }
}
