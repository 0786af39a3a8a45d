//! Records as bytes: `value` keeps their types, `key` their order, and `text` is what users read.

pub mod arrow;
pub mod column;
pub mod decimal;
pub mod digits;
pub mod fixed_point;
pub mod frames;
pub mod key;
mod layout;
pub mod text;
pub mod value;
pub mod varint;

pub use layout::Layout;
pub use value::Value;
