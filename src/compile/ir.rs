//! A job's functions as `rmr._compile` lowers them. Every name is resolved: to a slot, a constant or an operation.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// The number of a place in the user's source, which only Python can name.
pub type Site = u32;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Module {
    /// Each is evaluated once, and may use those before it.
    pub constants: Vec<Expression>,
    pub functions: Vec<Function>,
    pub classes: Vec<Class>,
    /// For each of the plan's callables that is compiled, the constant to call.
    pub entries: Vec<Option<u32>>,
    /// The names of the classes of exception, by their numbers.
    pub exceptions: Vec<String>,
    pub habits: Habits,
    /// For tests: declines one call in so many, once it has run.
    pub declines_every: Option<u32>,
}

/// Where versions of Python differ, and the settings that its library reads.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Habits {
    pub minor_version: u8,
    /// The `decimal` context's precision and rounding, unless it traps or clamps more than it does by default.
    pub decimal: Option<(u32, String)>,
    /// Whether the locale's names of months and days are those of English.
    pub is_english: bool,
    pub csv_field_limit: u64,
    /// How deep calls may nest.
    pub depth: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Function {
    /// See `Signature::parse`. The parameters are the first slots.
    pub signature: String,
    pub slots: u32,
    pub body: Vec<Statement>,
    pub is_generator: bool,
    /// Whether a function or a generator expression inside it may outlive a call.
    pub encloses: bool,
}

/// A named tuple, a dataclass, or a kind of dict or list from `collections`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Class {
    pub name: String,
    pub fields: Vec<String>,
    pub form: Form,
    /// Its methods and properties, each with whether it is a property and the constant to call.
    pub methods: Vec<(String, bool, u32)>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    NamedTuple,
    Dataclass,
    FrozenDataclass,
    Counter,
    OrderedDict,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expression {
    Constant(u32),
    /// A value's tokens. Only constants are made of these.
    Data(ByteBuf),
    /// So many frames out, and a slot there.
    Variable(u32, u32),
    Operation(String),
    /// A function, its defaults, and whether it sees this frame.
    Function(u32, Vec<Expression>, bool),
    /// A class's number and the values of its fields.
    Instance(u32, Vec<Expression>),
    Tuple(Vec<Expression>),
    List(Vec<Expression>),
    /// With no key, the value is a dict to merge.
    Dict(Vec<(Option<Expression>, Expression)>),
    /// `*items` in a tuple, a list or a call.
    Starred(Box<Expression>),
    /// Strings to join.
    Text(Vec<Expression>),
    Binary(Site, Operator, Box<[Expression; 2]>),
    Compare(Site, Box<Expression>, Vec<(Comparison, Expression)>),
    Not(Box<Expression>),
    And(Box<[Expression; 2]>),
    Or(Box<[Expression; 2]>),
    /// A condition and its two values.
    Choice(Box<[Expression; 3]>),
    Index(Site, Box<[Expression; 2]>),
    /// A sequence, then the start, stop and step.
    Slice(Site, Box<[Expression; 4]>),
    Attribute(Site, Box<Expression>, String),
    Call(Site, Box<Expression>, Arguments),
    Method(Site, Box<Expression>, String, Arguments),
    /// Assigns to the target, and is the value.
    Named(Box<Target>, Box<Expression>),
    /// A list, or a dict of pairs, from a comprehension in this frame.
    Collect(Box<Comprehension>, bool),
    /// A comprehension with a frame of its own, of so many slots. Its first iterable is evaluated in this one.
    Generator(Box<Comprehension>, u32),
    Decline(Site),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    pub positional: Vec<Expression>,
    /// With no name, the value is a dict of keywords.
    pub keywords: Vec<(Option<String>, Expression)>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Comprehension {
    pub loops: Vec<Loop>,
    pub item: Expression,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Loop {
    pub site: Site,
    pub target: Target,
    pub over: Expression,
    pub conditions: Vec<Expression>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Variable(u32, u32),
    /// The targets, and which of them is starred.
    Unpack(Site, Vec<Target>, Option<usize>),
    Index(Site, Box<[Expression; 2]>),
    Field(Site, Box<Expression>, String),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Statement {
    Evaluate(Expression),
    Assign(Vec<Target>, Expression),
    Update(Site, Target, Operator, Expression),
    Delete(Target),
    If(Expression, Vec<Statement>, Vec<Statement>),
    /// The second block of a loop is its `else`.
    While(Expression, Vec<Statement>, Vec<Statement>),
    For(Site, Target, Expression, Vec<Statement>, Vec<Statement>),
    Break,
    Continue,
    Return(Expression),
    /// Returns `None`.
    Finish,
    Yield(Site, Expression),
    /// The number of a class of exception, and its arguments. With none, raises again the one that is being handled.
    Raise(Site, Option<(u32, Expression)>),
    /// A body, handlers with the classes that each catches, `else` and `finally`.
    Try(Vec<Statement>, Vec<(Vec<u32>, Vec<Statement>)>, Vec<Statement>, Vec<Statement>),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Operator {
    Add,
    Sub,
    Mult,
    Div,
    FloorDiv,
    Mod,
    Pow,
    LShift,
    RShift,
    BitOr,
    BitXor,
    BitAnd,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Comparison {
    Eq,
    NotEq,
    Lt,
    LtE,
    Gt,
    GtE,
    Is,
    IsNot,
    In,
    NotIn,
}
