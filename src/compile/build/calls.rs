//! Calls of functions and methods. Those with a few arguments by position pass them on the stack.

use super::expressions::Items;
use super::{Builder, Node};
use crate::compile::call::Frame;
use crate::compile::ir::{self, Expression, Site};
use crate::compile::model::Obj;
use crate::compile::ops::{self, Member};
use crate::compile::signature::Keywords;
use crate::compile::{M, Out};

/// Any arguments at all.
struct Arguments {
    positional: Items,
    keywords: Vec<(Option<String>, Node)>,
}

impl Arguments {
    fn pass<'a>(
        &self,
        frame: &'a Frame<'a>,
        first: Obj<'a>,
        call: impl FnOnce(&[Obj<'a>], Keywords<'a, '_>) -> Out<'a>,
    ) -> Out<'a> {
        let (m, given) = (frame.m, self.positional.get(frame)?);

        let positional = m.slice(given.len() + 1, |at| if at == 0 { first } else { given[at - 1].get() })?;
        if let [(Some(name), value)] = &self.keywords[..] {
            return call(positional, &[[Obj::str(m.keep(name.as_bytes())?), value.get(frame)?]]);
        }
        let mut keywords = Vec::with_capacity(self.keywords.len());
        for (name, value) in &self.keywords {
            match name {
                Some(name) => keywords.push([Obj::str(m.keep(name.as_bytes())?), value.get(frame)?]),
                None => keywords.extend(value.get(frame)?.dict(m)?.entries().map(<[_; 2]>::from)),
            }
        }
        call(positional, &keywords)
    }
}

/// What a call does once it has its first object, which is a function or a method's own.
trait Callee: Send + 'static {
    /// Whether the call goes on to evaluate its arguments.
    fn admits<'a>(&self, _: M<'a>, _first: Obj<'a>) -> Option<()> {
        Some(())
    }

    fn call<'a>(&self, m: M<'a>, all: &[Obj<'a>], keywords: Keywords<'a, '_>) -> Out<'a>;
}

struct AnyFunction;

impl Callee for AnyFunction {
    #[inline(always)]
    fn call<'a>(&self, m: M<'a>, all: &[Obj<'a>], keywords: Keywords<'a, '_>) -> Out<'a> {
        m.call_with(all[0], &all[1..], keywords)
    }
}

/// An operation that is known to take its arguments as they come. Here the first object is its first argument.
impl Callee for &'static ops::Run {
    #[inline(always)]
    fn call<'a>(&self, m: M<'a>, all: &[Obj<'a>], _: Keywords<'a, '_>) -> Out<'a> {
        self(m, all)
    }
}

struct Method {
    member: Member,
    /// By the object's kind, the operation, if it takes the arguments as they come.
    plain: [Option<&'static ops::Run>; ops::KINDS],
}

impl Callee for Method {
    #[inline(always)]
    fn admits<'a>(&self, m: M<'a>, first: Obj<'a>) -> Option<()> {
        if self.plain[first.kind() as usize].is_some() { Some(()) } else { self.member.is_on(m, first) }
    }

    #[inline(always)]
    fn call<'a>(&self, m: M<'a>, all: &[Obj<'a>], keywords: Keywords<'a, '_>) -> Out<'a> {
        match self.plain[all[0].kind() as usize] {
            Some(run) => run(m, all),
            None => self.member.call(m, all, keywords),
        }
    }
}

fn is_plain(arguments: &ir::Arguments) -> bool {
    arguments.keywords.is_empty()
        && !arguments.positional.iter().any(|one| matches!(one, Expression::Starred(_)))
}

impl Builder<'_> {
    pub(super) fn call(&self, site: Site, function: &Expression, arguments: &ir::Arguments) -> Node {
        if let (Expression::Operation(name), [first, rest @ ..]) = (function, &arguments.positional[..])
            && let Some(operation) = ops::plainly(name, rest.len() + 1).filter(|_| is_plain(arguments))
        {
            if name == "len" {
                let object = self.expression(first);
                return Node::new(move |frame| {
                    Some(Obj::int(frame.m.at(site, object.get(frame)?.len(frame.m))? as i64))
                });
            }
            return self.passing(site, operation, first, rest, arguments);
        }
        self.passing(site, AnyFunction, function, &arguments.positional, arguments)
    }

    pub(super) fn method(
        &self,
        site: Site,
        base: &Expression,
        name: &str,
        arguments: &ir::Arguments,
    ) -> Node {
        let member = Member::named(name);
        let plain = member
            .taking_plainly(arguments.positional.len() + 1)
            .map(|run| run.filter(|_| is_plain(arguments)));
        self.passing(site, Method { member, plain }, base, &arguments.positional, arguments)
    }

    /// `rest` are those of the arguments that come after `first` by position.
    fn passing(
        &self,
        site: Site,
        callee: impl Callee,
        first: &Expression,
        rest: &[Expression],
        arguments: &ir::Arguments,
    ) -> Node {
        let first = self.expression(first);
        macro_rules! on_stack {
            ($($name:ident)*) => {{
                $(let $name = self.expression($name);)*
                Node::new(move |frame| {
                    let (m, first) = (frame.m, first.get(frame)?);
                    m.at(site, callee.admits(m, first))?;
                    let all = [first, $($name.get(frame)?),*];
                    m.at(site, callee.call(m, &all, &[]))
                })
            }};
        }
        match (is_plain(arguments), rest) {
            (true, []) => on_stack!(),
            (true, [one]) => on_stack!(one),
            (true, [one, two]) => on_stack!(one two),
            (true, [one, two, three]) => on_stack!(one two three),
            _ => {
                let keywords =
                    arguments.keywords.iter().map(|(name, value)| (name.clone(), self.expression(value)));
                let arguments = Arguments { positional: self.items(rest), keywords: keywords.collect() };
                Node::new(move |frame| {
                    let (m, first) = (frame.m, first.get(frame)?);
                    m.at(site, callee.admits(m, first))?;
                    m.at(site, arguments.pass(frame, first, |all, keywords| callee.call(m, all, keywords)))
                })
            }
        }
    }
}
