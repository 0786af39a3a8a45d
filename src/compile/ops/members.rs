//! `object.name`: a field or method of one of the job's classes, or else an operation for the object's kind.

use std::cell::Cell;

use super::prelude::*;
use super::table::{ByKind, KINDS, Operation, Run, TABLE};
use crate::compile::ir::Form;
use crate::compile::signature::Keywords;

#[derive(Clone, Copy)]
enum Own {
    Field(usize),
    /// The number of a constant to call.
    Method(u32),
    Property(u32),
    Nothing,
}

pub struct Member {
    name: String,
    methods: &'static ByKind,
    attributes: &'static ByKind,
    operations: &'static [Operation],
    /// What it is in the last class that was met.
    last: Cell<(u16, Own)>,
}

impl Member {
    pub fn named(name: &str) -> Self {
        let [methods, attributes] =
            [&TABLE.methods, &TABLE.attributes].map(|all| all.get(name).unwrap_or(&[None; _]));
        Self {
            name: name.to_owned(),
            methods,
            attributes,
            operations: &TABLE.operations,
            last: Cell::new((0, Own::Nothing)),
        }
    }

    /// By kind, the method that takes so many arguments as they come. A tuple's may be its class's own.
    pub fn taking_plainly(&self, count: usize) -> [Option<&'static Run>; KINDS] {
        let (methods, operations) = (self.methods, self.operations);
        std::array::from_fn(|kind| {
            operations[usize::from(methods[kind].filter(|_| kind != Kind::Tuple as usize)?)].plainly(count)
        })
    }

    fn own(&self, m: M, class: u16) -> Own {
        if class != 0 && self.last.get().0 != class {
            let methods = m.class(class).methods.iter().find(|(name, ..)| *name == self.name);
            let method = methods
                .map(|&(_, is_property, at)| if is_property { Own::Property(at) } else { Own::Method(at) });
            let field = m.class(class).fields.iter().position(|name| *name == self.name).map(Own::Field);
            self.last.set((class, field.or(method).unwrap_or(Own::Nothing)));
        }
        if class == 0 { Own::Nothing } else { self.last.get().1 }
    }

    /// `None` has no such member, which is how a failed match usually shows.
    #[inline(always)]
    pub fn is_on<'a>(&self, m: M<'a>, object: Obj<'a>) -> Option<()> {
        if self.methods[object.kind() as usize].is_some() || object.class() != 0 {
            Some(())
        } else {
            self.lacking(m, object)
        }
    }

    #[cold]
    fn lacking<'a, T>(&self, m: M<'a>, object: Obj<'a>) -> Option<T> {
        let is_certain = match object.kind() {
            Kind::None => true,
            // What JSON may hold in place of a dict or a string.
            Kind::Bool | Kind::Int | Kind::Float | Kind::List => {
                ["get", "items", "lower", "strip", "split"].contains(&&*self.name)
            }
            Kind::Str => ["get", "items"].contains(&&*self.name),
            _ => false,
        };
        if is_certain && !self.name.starts_with('_') { m.raise(AttributeError) } else { None }
    }

    /// The object is the first of the arguments.
    #[inline(always)]
    pub fn call<'a>(&self, m: M<'a>, arguments: &[Obj<'a>], keywords: Keywords<'a, '_>) -> Out<'a> {
        match self.methods[arguments[0].kind() as usize] {
            Some(number) if arguments[0].class() == 0 => {
                self.operations[usize::from(number)].call(m, arguments, keywords)
            }
            _ => self.call_own(m, arguments, keywords),
        }
    }

    fn call_own<'a>(&self, m: M<'a>, arguments: &[Obj<'a>], keywords: Keywords<'a, '_>) -> Out<'a> {
        match self.own(m, arguments[0].class()) {
            Own::Method(constant) => m.call_with(m.constant(constant)?, arguments, keywords),
            _ => m.call_with(self.get(m, arguments[0])?, &arguments[1..], keywords),
        }
    }

    pub fn get<'a>(&self, m: M<'a>, object: Obj<'a>) -> Out<'a> {
        let kind = object.kind() as usize;
        match (self.own(m, object.class()), self.attributes[kind], self.methods[kind]) {
            (Own::Field(at), ..) => Some(object.fields()?.get(at)?.get()),
            (Own::Property(constant), ..) => m.call(m.constant(constant)?, &[object]),
            (Own::Method(constant), ..) => m.partial(m.constant(constant)?, object),
            (_, Some(number), _) => (self.operations[usize::from(number)].run)(m, &[object]),
            (_, _, Some(number)) => m.partial(Obj::operation(number.into()), object),
            _ => self.lacking(m, object),
        }
    }

    /// No constant is a dataclass that can change, so this is never shared.
    pub fn field_to_change<'a>(&self, m: M<'a>, object: Obj<'a>) -> Option<&'a Slot<'a>> {
        let Own::Field(at) = self.own(m, object.class()) else { return None };
        object.fields().filter(|_| m.class(object.class()).form == Form::Dataclass)?.get(at)
    }
}
