//! The objects that compiled code works on. Unlike the engine's `Value`s they can change, and so have identity.

mod compare;
mod dict;
mod iterate;
mod list;
mod object;
mod text;
mod tokens;
mod values;

pub use compare::{equal, hash, is_less, order, same};
pub use dict::{Dict, Flavor, Hint, Part, Set, View};
pub use iterate::{Iter, Iterate, Range, Sink, each};
pub use list::{Deque, List};
pub use object::{Constant, Held, Kind, Obj, Slot};
pub use text::{Growing, Text};
pub use tokens::{CLASS_MARK, Emitted};
pub use values::Values;
