//! The engine's one error type. An error is a kind and plain data; the interface that shows it words it.

use std::ffi::OsString;
use std::io;

use serde::{Deserialize, Serialize};

use crate::Location;

/// An error raised by the embedding program, carried through unchanged.
pub type HostError = Box<dyn std::error::Error + Send + Sync>;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[error("{self:?}")]
pub enum Error {
    /// `advice` is a template that says what failed and what to do about it.
    Io {
        advice: &'static str,
        path: OsString,
        source: io::Error,
    },
    /// A whole input is unusable, so no record of it may be skipped instead.
    Input {
        path: OsString,
        line: Option<u64>,
        cause: Message,
    },
    Record(Box<BadRecord>),
    /// What is wrong with one group. `key` is its tokens.
    Group {
        key: Vec<u8>,
        cause: Message,
    },
    Usage(Message),
    Job(Message),
    /// A value does not fit the type of its column.
    Misfit(Message),
    /// A sum of decimals must round, so the job has to run again without adding any of its terms early.
    NeedsEveryTerm,
    /// Compiled functions leave too much to the interpreter, or may take the caller's process down with them.
    NeedsWorkers,
    Internal(String),
    Cancelled,
    Host(HostError),
}

/// A fixed template and the data for each `{}` in it, kept apart so that wording never touches users' text.
///
/// Options and jobs stand in backticks, as in `` `memory=` ``, for each interface to spell in its own way.
#[derive(Clone, Debug)]
pub struct Message {
    pub template: std::borrow::Cow<'static, str>,
    pub data: Vec<String>,
}

macro_rules! message {
    ($template:expr $(, $datum:expr)* $(,)?) => {
        $crate::error::Message { template: $template.into(), data: vec![$($datum.to_string()),*] }
    };
}
pub(crate) use message;

impl Message {
    pub fn followed_by(mut self, rest: Self) -> Self {
        self.template.to_mut().push_str(&rest.template);
        self.data.extend(rest.data);
        self
    }
}

/// What one of the user's functions is for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Mapper,
    Reducer,
    Combiner,
    Partitioner,
    Key,
    SortValues,
    /// Takes a key's values, without the key.
    Aggregate,
}

/// Whose fault a bad record is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Blame {
    /// It does not decode or parse.
    Input,
    /// It lacks what the job needs of it, such as a column.
    Unfit,
    /// This function raised.
    Raised(Role),
    /// It led to an item that no job can take, which no option excuses.
    Emitted,
}

#[derive(Debug)]
pub struct BadRecord {
    pub path: OsString,
    /// Only text has lines. Until `uncounted` is `None`, this leaves out the lines that end in those bytes.
    pub line: Option<u64>,
    /// A file, and a number of bytes at its start.
    pub uncounted: Option<(Location, u64)>,
    pub record: Vec<u8>,
    pub cause: Message,
    pub blame: Blame,
    pub raised: Option<HostError>,
}

impl BadRecord {
    /// How much of its text is kept.
    pub const KEPT_BYTES: usize = 16 << 10;
}

impl Error {
    pub fn reading(path: impl Into<OsString>, source: io::Error) -> Self {
        Self::io("check that it exists and is readable", path.into(), source)
    }

    pub fn writing(path: impl Into<OsString>, source: io::Error) -> Self {
        Self::io(
            "could not write; free some space there, or choose another output or `tmp_dir`",
            path.into(),
            source,
        )
    }

    pub fn damaged(path: impl Into<OsString>) -> Self {
        let source = io::Error::new(io::ErrorKind::InvalidData, "A scratch file is damaged");
        Self::io("check the disk, or choose another `tmp_dir`, and run the job again", path.into(), source)
    }

    pub fn from_panic(panic: &(dyn std::any::Any + Send)) -> Self {
        Self::Internal(text_of(panic))
    }

    /// Engine errors travel through `io::Read` adapters wrapped in `io::Error`; this unwraps them.
    fn io(advice: &'static str, path: OsString, source: io::Error) -> Self {
        source.downcast().unwrap_or_else(|source| Self::Io { advice, path, source })
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

/// The start of `bytes`, quoted, for a message.
pub fn excerpt(bytes: &[u8]) -> String {
    const SHOWN: usize = 120;
    let more = if bytes.len() > SHOWN { "..." } else { "" };
    format!("{:?}{more}", String::from_utf8_lossy(&bytes[..bytes.len().min(SHOWN)]))
}

/// Runs a call into a library that panics on some bad input, and gives that panic's text without printing it.
pub fn quietly<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    use std::panic;
    thread_local!(static IS_QUIET: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    static HOOK: std::sync::Once = std::sync::Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_QUIET.get() {
                usual(panic)
            }
        }));
    });
    let was_quiet = IS_QUIET.replace(true);
    let result = panic::catch_unwind(panic::AssertUnwindSafe(call));
    IS_QUIET.set(was_quiet);
    result.map_err(|panic| text_of(&*panic))
}

fn text_of(panic: &(dyn std::any::Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    text.unwrap_or("no message").to_owned()
}
