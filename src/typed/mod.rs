//! One value model in three forms: `Value` in memory, `Token`s as bytes that keep types, and `key`s as bytes
//! that keep order.

pub mod column;
pub mod decimal;
pub mod digest;
pub mod digits;
pub mod fixed;
pub mod fraction;
pub mod frames;
pub mod key;
mod layout;
mod lookup;
pub mod notation;
pub mod short;
pub mod special;
pub mod time;
pub mod token;
mod value;
pub mod varint;

pub use layout::{Layout, Line};
pub use lookup::Lookup;
pub use token::Token;
pub use value::{Names, Table, Value, View};
