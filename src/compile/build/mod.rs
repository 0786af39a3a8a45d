//! Turns the tree in `ir` into a tree of closures. Each thread builds its own, so they may keep hints unshared.

mod calls;
mod comprehensions;
mod expressions;
mod statements;
mod targets;

use std::cell::RefCell;

pub use statements::{Block, Flow};

use super::call::Frame;
use super::model::Constant;
use super::signature::Signature;
use super::{Out, ir};
use comprehensions::Comprehension;

#[derive(Default)]
pub struct Code {
    pub functions: Vec<Function>,
    /// A generator borrows its code for as long as it lives, which no closure can lend.
    generators: Vec<Comprehension>,
}

pub struct Function {
    pub signature: Signature,
    pub slots: usize,
    pub body: Block,
    pub is_generator: bool,
    pub encloses: bool,
}

type Evaluate = dyn for<'a> Fn(&'a Frame<'a>) -> Out<'a> + Send;

/// An expression. The two commonest kinds need no call.
pub enum Node {
    Local(usize),
    Constant(Constant),
    Code(Box<Evaluate>),
}

impl Node {
    fn new(evaluate: impl for<'a> Fn(&'a Frame<'a>) -> Out<'a> + Send + 'static) -> Self {
        Self::Code(Box::new(evaluate))
    }

    #[inline(always)]
    pub fn get<'a>(&self, frame: &'a Frame<'a>) -> Out<'a> {
        match self {
            Self::Local(slot) => frame.slots.get(*slot)?.get().given(),
            Self::Constant(constant) => Some(constant.get(frame.m)),
            Self::Code(evaluate) => evaluate(frame),
        }
    }

    #[inline(always)]
    fn holds<'a>(&self, frame: &'a Frame<'a>) -> Option<bool> {
        self.get(frame)?.truth(frame.m)
    }
}

pub struct Builder<'p> {
    constants: &'p [Constant],
    generators: RefCell<Vec<Comprehension>>,
}

impl<'p> Builder<'p> {
    pub fn new(constants: &'p [Constant]) -> Self {
        Self { constants, generators: RefCell::default() }
    }

    pub fn code(self, functions: &[ir::Function]) -> Code {
        let build = |function: &ir::Function| Function {
            signature: Signature::parse(&function.signature),
            slots: function.slots as usize,
            body: self.block(&function.body),
            is_generator: function.is_generator,
            encloses: function.encloses,
        };
        Code { functions: functions.iter().map(build).collect(), generators: self.generators.take() }
    }
}
