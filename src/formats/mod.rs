//! The forms that records have in files: how each is cut, parsed and written. Nothing here opens a file.

pub mod arrow;
pub mod code_page;
pub mod csv;
mod field;
pub mod head;
pub mod hive;
pub mod json;
pub mod json_reader;
pub mod json_scanner;
pub mod lines;
pub mod passages;
pub mod saved;
pub mod text;
pub mod utf8;

pub use field::Field;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::typed::{Layout, Token};

/// What an input's records are. `input::for_each_record` has an arm for each.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Format {
    Lines,
    /// Each line is cut at its first separator.
    Pairs {
        separator: ByteBuf,
    },
    Csv(Box<csv::Csv>),
    JsonLines,
    /// Each record is several lines.
    Passages(std::sync::Arc<passages::Passages>),
    /// The file is one record.
    Whole,
    /// The records of an earlier job, or of the host.
    Stored(Layout),
    /// An output in rmr's own format.
    Saved(saved::Saved),
    /// Each row has these columns, whichever of them its file has.
    Parquet {
        columns: Vec<String>,
    },
    /// A data frame in the host's memory.
    Frame,
    /// Pairs from two arrays in the host's memory.
    Arrays,
}

impl Format {
    /// Whether each record is one line of text.
    pub fn is_lines(&self) -> bool {
        matches!(self, Self::Lines | Self::Pairs { .. } | Self::JsonLines)
    }

    /// Whether it is text in which a reader that starts anywhere can find the next record.
    pub fn starts_anywhere(&self) -> bool {
        self.is_lines() || matches!(self, Self::Passages(_))
    }

    /// Whether its records come in frames or blocks, where no reader can start.
    pub fn is_framed(&self) -> bool {
        matches!(self, Self::Stored(Layout::Typed(_)) | Self::Saved(_))
    }

    /// Whether a record has a line number.
    pub fn is_text(&self) -> bool {
        self.starts_anywhere() || matches!(self, Self::Csv(_) | Self::Whole)
    }
}

/// Chooses a column: a dict's key, or an index into a tuple or a list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Label {
    Name(String),
    Bytes(ByteBuf),
    Index(i64),
}

impl Label {
    pub fn token(&self) -> Token<'_> {
        match self {
            Self::Name(name) => Token::Str(name.as_bytes()),
            Self::Bytes(name) => Token::Bytes(name),
            Self::Index(index) => Token::Int(*index),
        }
    }

    pub fn tokens(&self) -> Vec<u8> {
        let mut tokens = Vec::new();
        self.token().write(&mut tokens);
        tokens
    }
}

/// A label or a name, as Python would show it.
pub fn show_label(label: Token) -> String {
    match label {
        Token::Str(name) => format!("'{}'", String::from_utf8_lossy(name)),
        Token::Bytes(name) => format!("b'{}'", name.escape_ascii()),
        Token::Int(index) => index.to_string(),
        _ => "?".into(),
    }
}

/// The start of a value, much as Python would show it.
pub fn show_value(tokens: &[u8]) -> String {
    let mut text = Vec::new();
    match Token::peek(tokens) {
        Token::None => text.extend(b"None"),
        Token::Str(own) => return show_label(Token::Str(&own[..own.len().min(80)])),
        Token::Bytes(own) | Token::Surrogates(own) => {
            return show_label(Token::Bytes(&own[..own.len().min(80)]));
        }
        Token::Dict(count) | Token::Fields(count) => return format!("a dict of {count}"),
        Token::Tuple(count) => return format!("a tuple of {count}"),
        Token::Opaque(_) => text.extend(b"an object"),
        Token::Special(bytes) if text::write_special(bytes, &mut text).is_none() => text.extend(b"a time"),
        token if let Some(count) = token.items() => return format!("a list of {count}"),
        token => text::write_scalar(token, &mut text),
    }
    String::from_utf8_lossy(&text[..text.len().min(80)]).into_owned()
}
