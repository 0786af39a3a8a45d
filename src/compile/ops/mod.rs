//! The built-in functions, methods and operators, a family to a file. Each stands beside its reasons to decline.
//!
//! To add one, add a line to its family's `define`. `rmr._compile` learns of it from the table.

pub mod big;
mod csv;
mod decimal;
mod dicts;
mod digests;
mod encodings;
mod exceptions;
mod formatting;
mod indexing;
mod iterators;
mod itertools;
mod json;
mod json_parser;
mod letters;
mod lists;
mod math;
mod members;
mod numbers;
mod objects;
mod operators;
mod patterns;
mod printing;
mod sets;
mod sorting;
mod specs;
mod splitting;
mod statistics;
mod strings;
mod table;
mod time_text;
mod times;
mod urls;

pub use decimal::Decimal;
pub use digests::Digest;
pub use indexing::{delete_item, index, set_item, slice};
pub use json_parser::parse as parse_json;
pub use members::Member;
pub use operators::{binary, compare, update};
pub use patterns::{Match, Pattern};
pub use printing::write_str;
pub use table::{KINDS, Run, accepts, attribute_names, call, number_of, plainly};
pub use times::{date, datetime};

/// The library's named tuples that operations make, with their fields.
pub const NAMED_TUPLES: [(&str, &str); 4] = [
    ("datetime.IsoCalendarDate", "year week weekday"),
    ("time.struct_time", "tm_year tm_mon tm_mday tm_hour tm_min tm_sec tm_wday tm_yday tm_isdst"),
    ("ParseResult", "scheme netloc path params query fragment"),
    ("SplitResult", "scheme netloc path query fragment"),
];

const FAMILIES: &[fn(&mut table::Table)] = &[
    csv::define,
    decimal::define,
    dicts::define,
    digests::define,
    encodings::define,
    exceptions::define,
    formatting::define,
    iterators::define,
    itertools::define,
    json::define,
    letters::define,
    lists::define,
    math::define,
    numbers::define,
    objects::define,
    operators::define,
    patterns::define,
    printing::define,
    sets::define,
    sorting::define,
    splitting::define,
    statistics::define,
    strings::define,
    time_text::define,
    times::define,
    urls::define,
];

/// What every family needs.
mod prelude {
    pub(super) use super::table::Table;
    pub(super) use crate::compile::machine::Exception::*;
    pub(super) use crate::compile::model::*;
    pub(super) use crate::compile::{M, Out, need};

    pub const TEXT: &[Kind] = &[Kind::Str, Kind::Bytes];
    pub const STR: &[Kind] = &[Kind::Str];

    #[inline(always)]
    pub fn count<'a>(number: usize) -> Out<'a> {
        Some(Obj::int(number as i64))
    }

    /// What a method returns that only changes its object.
    #[inline(always)]
    pub fn done<'a>(outcome: Option<()>) -> Out<'a> {
        outcome.map(|()| Obj::NONE)
    }
}
