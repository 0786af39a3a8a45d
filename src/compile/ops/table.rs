//! Every operation, by name.

use std::sync::LazyLock;

use ahash::AHashMap;

use crate::compile::model::{Kind, Obj, Slot};
use crate::compile::signature::{Keywords, Signature};
use crate::compile::{M, Out, need};

const MOST_PARAMETERS: usize = 10;
pub const KINDS: usize = 32;

pub type Run = dyn for<'a> Fn(M<'a>, &[Obj<'a>]) -> Out<'a> + Send + Sync;

pub struct Operation {
    signature: Signature,
    /// Takes the arguments in the order of the parameters. Those after the last that is given are absent.
    pub(super) run: Box<Run>,
}

/// For each kind of object, the number of an operation.
pub type ByKind = [Option<u16>; KINDS];

#[derive(Default)]
pub struct Table {
    pub(super) operations: Vec<Operation>,
    functions: AHashMap<&'static str, u16>,
    pub(super) methods: AHashMap<&'static str, ByKind>,
    pub(super) attributes: AHashMap<&'static str, ByKind>,
}

pub(super) static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table::default();
    super::FAMILIES.iter().for_each(|define| define(&mut table));
    table
});

fn cut(declaration: &str) -> (&str, &str) {
    declaration.trim_end_matches(')').split_once('(').unwrap_or((declaration, ""))
}

impl Table {
    fn add(&mut self, parameters: &str, count: usize, run: Box<Run>) -> u16 {
        let signature = Signature::parse(parameters);
        assert!(
            signature.len() == count && count <= MOST_PARAMETERS,
            "({parameters}) does not fit its closure"
        );
        self.operations.push(Operation { signature, run });
        self.operations.len() as u16 - 1
    }

    fn add_member(&mut self, kinds: &[Kind], declaration: &'static str, count: usize, run: Box<Run>) {
        let (name, parameters) = cut(declaration);
        let number = self.add(&format!("self, /, {parameters}"), count, run);
        let members = if name == declaration { &mut self.attributes } else { &mut self.methods };
        let by_kind = members.entry(name).or_default();
        kinds.iter().for_each(|&kind| {
            assert!(by_kind[kind as usize].replace(number).is_none(), "{name} is defined twice")
        });
    }

    /// The declaration is as Python has it, with a bare `=` for a default: `math.log(x, base=, /)`.
    /// With that, `*rest=` may be absent where it would be empty, which is quicker.
    /// A name that starts with a dot is one that only the lowering or another operation calls. Returns its number.
    pub fn function<const N: usize>(
        &mut self,
        declaration: &'static str,
        body: impl for<'a> Fn(M<'a>, [Obj<'a>; N]) -> Out<'a> + Send + Sync + 'static,
    ) -> usize {
        let (name, parameters) = cut(declaration);
        let number = self.add(parameters, N, boxed(body));
        self.functions.insert(name, number);
        number.into()
    }

    /// The same for a method, or with no brackets for an attribute. The closure gets the object first.
    pub fn member<const N: usize>(
        &mut self,
        kinds: &[Kind],
        declaration: &'static str,
        body: impl for<'a> Fn(M<'a>, [Obj<'a>; N]) -> Out<'a> + Send + Sync + 'static,
    ) {
        self.add_member(kinds, declaration, N, boxed(body));
    }
}

fn boxed<const N: usize>(
    body: impl for<'a> Fn(M<'a>, [Obj<'a>; N]) -> Out<'a> + Send + Sync + 'static,
) -> Box<Run> {
    Box::new(move |m, given| body(m, std::array::from_fn(|at| given.get(at).copied().unwrap_or(Obj::ABSENT))))
}

impl Operation {
    /// How to run it, if so many arguments by position need no binding.
    pub(super) fn plainly(&self, count: usize) -> Option<&Run> {
        self.signature.takes_plainly(count).then_some(&*self.run)
    }

    #[inline(always)]
    pub(super) fn call<'a>(&self, m: M<'a>, arguments: &[Obj<'a>], keywords: Keywords<'a, '_>) -> Out<'a> {
        if keywords.is_empty() && self.signature.takes_plainly(arguments.len()) {
            (self.run)(m, arguments)
        } else {
            self.call_bound(m, arguments, keywords)
        }
    }

    fn call_bound<'a>(&self, m: M<'a>, arguments: &[Obj<'a>], keywords: Keywords<'a, '_>) -> Out<'a> {
        let slots = [const { Slot::new(Obj::ABSENT) }; MOST_PARAMETERS];
        self.signature.bind(m, arguments, keywords, &slots)?;
        (self.run)(m, &slots.map(Slot::into_inner))
    }
}

/// The types whose methods can be named as functions, as `str.lower` is.
const OWNERS: [(&str, Kind); 7] = [
    ("str", Kind::Str),
    ("bytes", Kind::Bytes),
    ("list", Kind::List),
    ("set", Kind::Set),
    ("float", Kind::Float),
    ("datetime.datetime", Kind::DateTime),
    ("datetime.timedelta", Kind::Duration),
];

/// For a method, the kind that its first argument must have is in the high bits.
pub fn number_of(name: &str) -> Option<usize> {
    TABLE.functions.get(name).map(|&number| number.into()).or_else(|| {
        let (owner, method) = name.rsplit_once('.')?;
        let (_, kind) = OWNERS.into_iter().find(|&(own, _)| own == owner)?;
        Some(usize::from(TABLE.methods.get(method)?[kind as usize]?) | (kind as usize) << 16)
    })
}

pub fn call<'a>(m: M<'a>, number: usize, arguments: &[Obj<'a>], keywords: Keywords<'a, '_>) -> Out<'a> {
    need(number >> 16 == 0 || arguments.first()?.kind() as usize == number >> 16)?;
    TABLE.operations.get(number & 0xffff)?.call(m, arguments, keywords)
}

/// The function of this name, if so many arguments by position need no binding.
pub fn plainly(name: &str, count: usize) -> Option<&'static Run> {
    TABLE.operations[usize::from(*TABLE.functions.get(name)?)].plainly(count)
}

/// Whether there is a function, or else a method, of this name with a place for these arguments.
pub fn accepts(name: &str, is_method: bool, count: usize, keywords: &[String]) -> bool {
    let has_room =
        |number: usize, count| TABLE.operations[number & 0xffff].signature.has_room(count, keywords);
    if is_method {
        TABLE
            .methods
            .get(name)
            .into_iter()
            .flatten()
            .flatten()
            .any(|&number| has_room(number.into(), count + 1))
    } else {
        number_of(name).is_some_and(|number| has_room(number, count))
    }
}

pub fn attribute_names() -> Vec<&'static str> {
    let fields = super::NAMED_TUPLES.iter().flat_map(|(_, fields)| fields.split(' '));
    TABLE.attributes.keys().copied().chain(fields).collect()
}
