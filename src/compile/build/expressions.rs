//! Expressions, but for calls and comprehensions.

use super::{Builder, Node};
use crate::compile::call::{Closure, Frame};
use crate::compile::ir::{Comparison, Expression, Form, Operator, Site};
use crate::compile::model::{Dict, Flavor, Hint, Kind, List, Obj, Slot, Text, each};
use crate::compile::ops;

/// An f-string of up to so many parts is put together in one go.
const FEW_PARTS: usize = 6;

/// The items of a tuple, a list or a call, each with whether it is starred.
pub(super) struct Items {
    nodes: Vec<(Node, bool)>,
    has_stars: bool,
}

impl Items {
    #[inline(always)]
    pub fn get<'a>(&self, frame: &'a Frame<'a>) -> Option<&'a [Slot<'a>]> {
        if self.has_stars {
            return self.spread(frame);
        }
        frame
            .m
            .try_slice(
                self.nodes.len(),
                #[inline(always)]
                |at| self.nodes[at].0.get(frame).map(Slot::new),
            )
            .map(|slots| &*slots)
    }

    fn spread<'a>(&self, frame: &'a Frame<'a>) -> Option<&'a [Slot<'a>]> {
        let (m, list) = (frame.m, List::new(frame.m, 8)?);
        for (node, is_starred) in &self.nodes {
            let item = node.get(frame)?;
            if *is_starred {
                each(m, item, |item| list.push(m, item).map(|()| true))?
            } else {
                list.push(m, item)?
            }
        }
        Some(list.items())
    }
}

impl Builder<'_> {
    pub(super) fn items(&self, items: &[Expression]) -> Items {
        let build = |item: &Expression| match item {
            Expression::Starred(inner) => (self.expression(inner), true),
            _ => (self.expression(item), false),
        };
        let nodes: Vec<_> = items.iter().map(build).collect();
        Items { has_stars: nodes.iter().any(|(_, is_starred)| *is_starred), nodes }
    }

    pub(super) fn several<const N: usize>(&self, expressions: &[Expression; N]) -> [Node; N] {
        expressions.each_ref().map(|expression| self.expression(expression))
    }

    pub fn expression(&self, expression: &Expression) -> Node {
        match expression {
            Expression::Constant(number) => match self.constants.get(*number as usize) {
                Some(constant) if constant.peek(|object| object.given().is_some()) => {
                    Node::Constant(*constant)
                }
                _ => Node::new(|_| None),
            },
            Expression::Data(tokens) => {
                let tokens = tokens.to_vec();
                Node::new(move |frame| frame.m.read(&mut frame.m.keep(&tokens)?))
            }
            &Expression::Variable(0, slot) => Node::Local(slot as usize),
            &Expression::Variable(out, slot) => Node::new(move |frame| frame.slot(out, slot)?.get().given()),
            Expression::Operation(name) => {
                let number = ops::number_of(name);
                Node::new(move |_| number.map(Obj::operation))
            }
            &Expression::Function(function, ref defaults, is_nested) => {
                let (function, defaults) = (function as usize, self.items(defaults));
                Node::new(move |frame| {
                    frame.m.hold(Closure {
                        function,
                        parent: is_nested.then_some(frame),
                        defaults: defaults.get(frame)?,
                    })
                })
            }
            Expression::Instance(class, fields) => {
                let (class, fields) = (*class as u16 + 1, self.items(fields));
                Node::new(move |frame| {
                    Some(Obj::instance(
                        class,
                        frame.m.class(class).form == Form::NamedTuple,
                        fields.get(frame)?,
                    ))
                })
            }
            Expression::Tuple(items) => {
                let items = self.items(items);
                Node::new(move |frame| items.get(frame).map(Obj::tuple))
            }
            Expression::List(items) => {
                let items = self.items(items);
                Node::new(move |frame| {
                    items.get(frame).and_then(|items| frame.m.hold(List::over(items, items.len())))
                })
            }
            Expression::Dict(entries) => self.dict(entries),
            Expression::Text(parts) => self.text(parts),
            Expression::Binary(site, operator, sides) => binary(*site, *operator, self.several(sides)),
            Expression::Compare(site, first, rest) => self.compare(*site, self.expression(first), rest),
            Expression::Not(inner) => {
                let inner = self.expression(inner);
                Node::new(move |frame| Some(Obj::bool(!inner.holds(frame)?)))
            }
            Expression::And(sides) | Expression::Or(sides) => {
                let ([left, right], goes_on_if) =
                    (self.several(sides), matches!(expression, Expression::And(_)));
                Node::new(move |frame| {
                    let first = left.get(frame)?;
                    if first.truth(frame.m)? == goes_on_if { right.get(frame) } else { Some(first) }
                })
            }
            Expression::Choice(parts) => {
                let [condition, yes, no] = self.several(parts);
                Node::new(move |frame| if condition.holds(frame)? { &yes } else { &no }.get(frame))
            }
            &Expression::Index(site, ref parts) => {
                let [base, key] = self.several(parts);
                if !matches!(key, Node::Constant(key) if key.peek(|key| key.is(Kind::Str))) {
                    return Node::new(move |frame| {
                        frame.m.at(site, ops::index(frame.m, base.get(frame)?, key.get(frame)?))
                    });
                }
                let hint = Hint::default();
                Node::new(move |frame| {
                    let (m, base, key) = (frame.m, base.get(frame)?, key.get(frame)?);
                    let found = base
                        .get::<Dict>()
                        .map_or(Some(Obj::ABSENT), |dict| dict.find_near(m, key, Some(&hint)));
                    m.at(site, found.and_then(|found| found.given().or_else(|| ops::index(m, base, key))))
                })
            }
            &Expression::Slice(site, ref parts) => {
                let [base, start, stop, step] = self.several(parts);
                Node::new(move |frame| {
                    let (base, bounds) =
                        (base.get(frame)?, [start.get(frame)?, stop.get(frame)?, step.get(frame)?]);
                    frame.m.at(site, ops::slice(frame.m, base, bounds))
                })
            }
            Expression::Attribute(site, base, name) => self.attribute(*site, base, name),
            Expression::Call(site, function, arguments) => self.call(*site, function, arguments),
            Expression::Method(site, base, name, arguments) => self.method(*site, base, name, arguments),
            Expression::Named(target, value) => {
                let (target, value) = (self.target(target), self.expression(value));
                Node::new(move |frame| {
                    value.get(frame).and_then(|value| target.set(frame, value).map(|()| value))
                })
            }
            Expression::Collect(comprehension, is_dict) => self.collect(comprehension, *is_dict),
            Expression::Generator(comprehension, slots) => self.generator(comprehension, *slots as usize),
            &Expression::Decline(site) => Node::new(move |frame| frame.m.at(site, None)),
            Expression::Starred(_) => Node::new(|_| None),
        }
    }

    fn dict(&self, entries: &[(Option<Expression>, Expression)]) -> Node {
        let build = |(key, value): &(Option<_>, _)| {
            (key.as_ref().map(|key| self.expression(key)), self.expression(value))
        };
        let entries: Vec<_> = entries.iter().map(build).collect();
        Node::new(move |frame| {
            let (m, dict) = (frame.m, Dict::new(frame.m, Flavor::Plain, entries.len())?);
            for (key, value) in &entries {
                match key {
                    Some(key) => dict.set(m, key.get(frame)?, value.get(frame)?)?,
                    None => dict.merge(m, value.get(frame)?.dict(m)?)?,
                }
            }
            Some(Obj::of(dict))
        })
    }

    fn text(&self, parts: &[Expression]) -> Node {
        let parts: Vec<_> = parts.iter().map(|part| self.expression(part)).collect();
        if parts.len() <= FEW_PARTS {
            return Node::new(move |frame| {
                let (m, mut texts, mut is_narrow) = (frame.m, [&[][..]; FEW_PARTS], true);
                for (bytes, part) in texts.iter_mut().zip(&parts) {
                    let part = part.get(frame)?;
                    let text =
                        if part.is(Kind::Str) { part } else { m.string(|out| ops::write_str(m, part, out))? }
                            .text()?;
                    (*bytes, is_narrow) = (text.bytes, is_narrow & text.is_narrow);
                }
                Some(Text { bytes: m.joined(texts, parts.len())?, is_narrow, is_bytes: false }.into())
            });
        }
        Node::new(move |frame| {
            frame.m.string(|out| {
                parts.iter().try_for_each(|part| ops::write_str(frame.m, part.get(frame)?, out))
            })
        })
    }

    fn compare(&self, site: Site, first: Node, rest: &[(Comparison, Expression)]) -> Node {
        let mut rest: Vec<_> =
            rest.iter().map(|(comparison, side)| (*comparison, self.expression(side))).collect();
        macro_rules! each_by_itself {
            ($($name:ident)*) => {
                match rest.pop() {
                    $(Some((Comparison::$name, second)) => Node::new(move |frame| {
                        let (one, other) = (first.get(frame)?, second.get(frame)?);
                        frame.m.at(site, ops::compare(frame.m, Comparison::$name, one, other)).map(Obj::bool)
                    }),)*
                    None => first,
                }
            };
        }
        if rest.len() == 1 {
            return each_by_itself!(Eq NotEq Lt LtE Gt GtE Is IsNot In NotIn);
        }
        Node::new(move |frame| {
            let mut one = first.get(frame)?;
            for (comparison, side) in &rest {
                let other = side.get(frame)?;
                if !frame.m.at(site, ops::compare(frame.m, *comparison, one, other))? {
                    return Some(Obj::bool(false));
                }
                one = other;
            }
            Some(Obj::bool(true))
        })
    }

    fn attribute(&self, site: Site, base: &Expression, name: &str) -> Node {
        let (base, attribute) = (self.expression(base), ops::Member::named(name));
        Node::new(move |frame| {
            base.get(frame).and_then(|base| frame.m.at(site, attribute.get(frame.m, base)))
        })
    }
}

fn binary(site: Site, operator: Operator, [left, right]: [Node; 2]) -> Node {
    macro_rules! each_by_itself {
        ($($name:ident)*) => {
            match operator {
                $(Operator::$name => Node::new(move |frame| {
                    let (one, other) = (left.get(frame)?, right.get(frame)?);
                    frame.m.at(site, ops::binary(frame.m, Operator::$name, one, other))
                }),)*
            }
        };
    }
    each_by_itself!(Add Sub Mult Div FloorDiv Mod Pow LShift RShift BitOr BitXor BitAnd)
}
