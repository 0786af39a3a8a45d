//! Records as bytes: `value` keeps their types, `key` their order, and `text` and `json` are what users read.

pub mod arrow;
pub mod column;
pub mod decimal;
pub mod digits;
pub mod frames;
pub mod json;
pub mod key;
mod layout;
pub mod notation;
pub mod short;
pub mod text;
pub mod value;
pub mod varint;

pub use layout::{Layout, Line};
pub use value::Value;
