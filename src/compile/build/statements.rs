//! Statements. A `yield` gives its item straight to a sink, so a generator needs no way to be set aside.

use super::{Builder, Node};
use crate::compile::call::Frame;
use crate::compile::ir::{Expression, Operator, Site, Statement, Target};
use crate::compile::machine::{Detail, Exception, Stop};
use crate::compile::model::{Sink, each};

/// Where control goes after a statement.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Next,
    Break,
    Continue,
    Return,
    /// The sink wants no more.
    SinkFull,
    /// The sink declined or raised, which no `try` in the generator may catch.
    SinkStopped,
}

type Run = Box<dyn for<'a> Fn(&'a Frame<'a>, &mut dyn Sink<'a>) -> Option<Flow> + Send>;

pub struct Block(Vec<Step>);

/// The commonest statement needs no call of its own.
enum Step {
    Assign(usize, Node),
    Run(Run),
}

impl Block {
    #[inline(always)]
    pub fn run<'a>(&self, frame: &'a Frame<'a>, sink: &mut dyn Sink<'a>) -> Option<Flow> {
        for step in &self.0 {
            match step {
                Step::Assign(slot, value) => frame.slots.get(*slot)?.set(value.get(frame)?),
                Step::Run(statement) => match statement(frame, sink) {
                    Some(Flow::Next) => {}
                    other => return other,
                },
            }
        }
        Some(Flow::Next)
    }
}

fn run(statement: impl for<'a> Fn(&'a Frame<'a>, &mut dyn Sink<'a>) -> Option<Flow> + Send + 'static) -> Run {
    Box::new(statement)
}

#[inline(always)]
fn after_yield(frame: &Frame, site: Site, wants_more: Option<bool>) -> Option<Flow> {
    Some(match frame.m.at(site, wants_more) {
        Some(true) => Flow::Next,
        Some(false) => Flow::SinkFull,
        None => Flow::SinkStopped,
    })
}

impl Builder<'_> {
    pub(super) fn block(&self, statements: &[Statement]) -> Block {
        let step = |statement: &Statement| match statement {
            Statement::Assign(targets, value) if let [Target::Variable(0, slot)] = targets[..] => {
                Step::Assign(slot as usize, self.expression(value))
            }
            _ => Step::Run(self.statement(statement)),
        };
        Block(statements.iter().map(step).collect())
    }

    fn statement(&self, statement: &Statement) -> Run {
        match statement {
            Statement::Evaluate(value) => {
                let value = self.expression(value);
                run(move |frame, _| value.get(frame).map(|_| Flow::Next))
            }
            Statement::Assign(targets, value) => {
                let (targets, value): (Vec<_>, _) =
                    (targets.iter().map(|one| self.target(one)).collect(), self.expression(value));
                match <[_; 1]>::try_from(targets) {
                    Ok([target]) => {
                        run(move |frame, _| target.set(frame, value.get(frame)?).map(|()| Flow::Next))
                    }
                    Err(targets) => run(move |frame, _| {
                        let value = value.get(frame)?;
                        targets.iter().try_for_each(|target| target.set(frame, value)).map(|()| Flow::Next)
                    }),
                }
            }
            &Statement::Update(site, ref target, operator, ref value) => {
                let (target, value) = (self.target(target), self.expression(value));
                if operator == Operator::Add {
                    return run(move |frame, _| {
                        frame.m.at(site, target.update(frame, Operator::Add, &value)).map(|()| Flow::Next)
                    });
                }
                run(move |frame, _| {
                    frame.m.at(site, target.update(frame, operator, &value)).map(|()| Flow::Next)
                })
            }
            Statement::Delete(target) => {
                let target = self.target(target);
                run(move |frame, _| target.delete(frame).map(|()| Flow::Next))
            }
            // One statement stands for `if a and b`, whose value need not be made.
            Statement::If(Expression::And(sides), yes, no) => {
                let ([first, second], yes, no) = (self.several(sides), self.block(yes), self.block(no));
                run(move |frame, sink| {
                    if first.holds(frame)? && second.holds(frame)? { &yes } else { &no }.run(frame, sink)
                })
            }
            Statement::If(Expression::Not(condition), yes, no) => self.branch(condition, no, yes),
            Statement::If(condition, yes, no) => self.branch(condition, yes, no),

            Statement::While(condition, body, otherwise) => {
                let (condition, body, otherwise) =
                    (self.expression(condition), self.block(body), self.block(otherwise));
                run(move |frame, sink| {
                    while condition.holds(frame)? {
                        frame.m.tick()?;
                        match body.run(frame, sink)? {
                            Flow::Next | Flow::Continue => {}
                            Flow::Break => return Some(Flow::Next),
                            other => return Some(other),
                        }
                    }
                    otherwise.run(frame, sink)
                })
            }
            &Statement::For(site, ref target, ref over, ref body, ref otherwise) => {
                let (target, over, body, otherwise) =
                    (self.target(target), self.expression(over), self.block(body), self.block(otherwise));
                run(move |frame, sink| {
                    let mut flow = Flow::Next;
                    let looped = each(
                        frame.m,
                        over.get(frame)?,
                        #[inline(always)]
                        |item| {
                            target.set(frame, item)?;
                            flow = body.run(frame, sink)?;
                            Some(matches!(flow, Flow::Next | Flow::Continue))
                        },
                    );
                    frame.m.at(site, looped)?;
                    match flow {
                        Flow::Next | Flow::Continue => otherwise.run(frame, sink),
                        Flow::Break => Some(Flow::Next),
                        other => Some(other),
                    }
                })
            }
            Statement::Break => run(|_, _| Some(Flow::Break)),
            Statement::Continue => run(|_, _| Some(Flow::Continue)),
            Statement::Finish => run(|_, _| Some(Flow::Return)),
            Statement::Return(value) => {
                let value = self.expression(value);
                run(move |frame, _| {
                    value.get(frame).map(|value| frame.returned.set(value)).map(|()| Flow::Return)
                })
            }
            Statement::Yield(site, value) => self.yielding(*site, value),
            &Statement::Raise(site, ref raised) => {
                let raised = raised.as_ref().map(|(class, arguments)| (*class, self.expression(arguments)));
                run(move |frame, _| {
                    let (class, detail) = match &raised {
                        Some((class, arguments)) => (*class, Detail::Arguments(arguments.get(frame)?)),
                        None => *frame.m.at(site, frame.m.handled.get())?,
                    };
                    frame.m.at(site, frame.m.raise_class(class, detail))
                })
            }
            Statement::Try(body, handlers, otherwise, last) => {
                let handlers =
                    handlers.iter().map(|(classes, block)| (classes.clone(), self.block(block))).collect();
                let attempt = Attempt { body: self.block(body), handlers, otherwise: self.block(otherwise) };
                let last = self.block(last);
                if last.0.is_empty() {
                    return run(move |frame, sink| attempt.run(frame, sink));
                }
                run(move |frame, sink| match attempt.run(frame, sink) {
                    None | Some(Flow::SinkFull | Flow::SinkStopped) => frame.m.decline(),
                    flow => {
                        let returned = frame.returned.replace(crate::compile::Obj::NONE);
                        (last.run(frame, sink) == Some(Flow::Next))
                            .then_some(())
                            .or_else(|| frame.m.decline())?;
                        frame.returned.set(returned);
                        flow
                    }
                })
            }
        }
    }

    fn branch(&self, condition: &Expression, yes: &[Statement], no: &[Statement]) -> Run {
        let (condition, yes, no) = (self.expression(condition), self.block(yes), self.block(no));
        run(move |frame, sink| if condition.holds(frame)? { &yes } else { &no }.run(frame, sink))
    }

    fn yielding(&self, site: Site, value: &Expression) -> Run {
        if let Expression::Tuple(items) = value
            && let Ok(pair) = <&[_; 2]>::try_from(&items[..])
            && !items.iter().any(|item| matches!(item, Expression::Starred(_)))
        {
            let [key, value]: [Node; 2] = self.several(pair);
            return run(move |frame, sink| {
                after_yield(frame, site, sink.pair(frame.m, key.get(frame)?, value.get(frame)?))
            });
        }
        let value = self.expression(value);
        run(move |frame, sink| after_yield(frame, site, sink.item(value.get(frame)?)))
    }
}

/// A `try`, but for its `finally`.
struct Attempt {
    body: Block,
    handlers: Vec<(Vec<u32>, Block)>,
    otherwise: Block,
}

impl Attempt {
    fn handler(&self, class: u32) -> Option<&Block> {
        self.handlers.iter().find(|(classes, _)| classes.contains(&class)).map(|(_, block)| block)
    }

    #[inline(always)]
    fn run<'a>(&self, frame: &'a Frame<'a>, sink: &mut dyn Sink<'a>) -> Option<Flow> {
        let m = frame.m;
        match self.body.run(frame, sink) {
            Some(Flow::Next) => self.otherwise.run(frame, sink),
            // Python closes a generator that is left early, with an exception that this would catch.
            Some(Flow::SinkFull | Flow::SinkStopped)
                if self.handler(Exception::GeneratorExit as u32).is_some() =>
            {
                m.decline()
            }
            None => {
                let Stop::Raised(class) = m.stop.get() else { return None };
                let (handler, outer) = (self.handler(class)?, m.handled.get());
                m.stop.set(Stop::Declined);
                m.site.set(0);
                m.handled.set(Some(m.alloc((class, m.detail.get()))?));
                let flow = handler.run(frame, sink);
                m.handled.set(outer);
                flow
            }
            other => other,
        }
    }
}
