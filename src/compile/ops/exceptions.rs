//! What a handler may ask of the exception that it caught.

use super::prelude::*;
use super::printing::{write_repr, write_str};
use crate::compile::machine::Detail;

pub fn define(t: &mut Table) {
    t.function(".exception_name()", |m, []| {
        Some(Obj::str(m.thread.program.module.exceptions.get(m.handled.get()?.0 as usize)?.as_bytes()))
    });

    // The lowering lets users' code raise only classes whose text is that of any exception, or that of a `KeyError`.
    t.function(".exception_text()", |m, []| {
        let (class, detail) = *m.handled.get()?;
        m.string(|out| match detail {
            Detail::Arguments(arguments) => match arguments.as_tuple()? {
                [] => Some(()),
                [key] if class == KeyError as u32 => write_repr(m, key.get(), out),
                [only] => write_str(m, only.get(), out),
                _ => write_repr(m, arguments, out),
            },
            Detail::About(words, object) => {
                out.extend(words.bytes());
                // Python cuts some of these short.
                write_repr(m, object, out).and_then(|()| need(out.len() < 200))
            }
            Detail::Unknown => None,
        })
    });
}
