//! Makes values of a row's fields. A cell that is not in its type's usual form is left for the host to convert.

use std::sync::Arc;

use bumpalo::Bump;

use super::rows::Field;
use super::{ColumnType, Conversion, Csv, Header};
use crate::error::{Message, excerpt, message};
use crate::formats::{show_label, utf8};
use crate::typed::fixed::Decimal;
use crate::typed::notation::Notation;
use crate::typed::time::{self, Clock};
use crate::typed::{Names, Table, Token, Value};

/// One file's columns, with the types that the user gave them.
pub struct Columns<'a> {
    csv: &'a Csv,
    header: &'a Header,
    is_raw: bool,
    /// Indexes, if rows are lists.
    pub names: Arc<Names>,
    /// For each column that is not spare, the index of its field.
    kept: Vec<(usize, Option<&'a ColumnType>)>,
    spare: Vec<usize>,
    /// Whether every field has a name, and stands for its own text.
    are_texts: bool,
}

/// One row, as a table.
pub struct Cells<'a> {
    pub names: &'a Arc<Names>,
    /// There are none if each cell is just the text of its field, which lies in `bytes`.
    pub values: &'a [Value<'a>],
    bytes: &'a [u8],
    fields: &'a [Field],
    pub are_converted: bool,
}

impl Table for Cells<'_> {
    fn names(&self) -> &Arc<Names> {
        self.names
    }

    fn cell(&self, _: u32, column: usize) -> Value<'_> {
        self.values
            .get(column)
            .copied()
            .unwrap_or_else(|| Value::scalar(Token::Str(&self.bytes[self.fields[column].span.clone()])))
    }
}

impl<'a> Columns<'a> {
    /// Unless the text `is_raw`, bytes in a name that are not UTF-8 are replaced.
    pub fn new(csv: &'a Csv, header: &'a Header, is_raw: bool) -> Result<Self, Message> {
        let is_kept = |&field: &usize| header.names.get(field).is_none_or(Option::is_some);
        let (fields, spare): (Vec<_>, _) = (0..header.grammar.width).partition(is_kept);
        let texts: Vec<_> = header
            .names
            .iter()
            .flatten()
            .map(|name| if is_raw { name.clone() } else { utf8::replace(name) })
            .collect();
        let label = |column: usize| match texts.get(column) {
            Some(name) if is_raw && csv.names.is_none() => Token::Bytes(name),
            Some(name) => Token::Str(name),
            None => Token::Int(column as i64),
        };
        let labels = || (0..fields.len()).map(label);
        if let Some(absent) = csv
            .types
            .iter()
            .find(|one| !fields.is_empty() && labels().all(|label| label != one.label.token()))
        {
            let present: Vec<_> = labels().map(show_label).collect();
            return Err(message!(
                "`types=` names the column {}, but the columns are [{}]",
                show_label(absent.label.token()),
                present.join(", ")
            ));
        }
        let types = labels().map(|label| csv.types.iter().find(|one| one.label.token() == label));
        Ok(Self {
            are_texts: spare.is_empty()
                && csv.types.is_empty()
                && csv.null_values.is_empty()
                && !is_raw
                && !texts.is_empty(),
            csv,
            header,
            is_raw,
            names: Names::new(labels()),
            kept: fields.iter().copied().zip(types).collect(),
            spare,
        })
    }

    /// Whether the row is the header again, as where files were joined. With one column it could well be data.
    #[inline(always)]
    pub fn is_header(&self, bytes: &[u8], fields: &[Field]) -> bool {
        let names = &self.header.names;
        let is_name = |(field, name): (&Field, &Option<Vec<u8>>)| {
            let (text, name) = (&bytes[field.span.clone()], name.as_deref().unwrap_or_default());
            text.first() == name.first() && text == name
        };
        // Quotes that only its first cell has gained are how rmr writes such a row when it is data.
        let is_marked = || {
            let quoted = fields.iter().enumerate().map(|(at, field)| field.is_quoted != (at == 0));
            fields[0].is_quoted && quoted.eq(self.header.quoted.iter().copied())
        };
        self.kept.len() > 1
            && names.len() == fields.len()
            && fields.iter().zip(names).all(is_name)
            && !is_marked()
    }

    /// `mend` is given each cell's text, and may replace it. Without it, the text is sound.
    #[inline(always)]
    pub fn cells<'r>(
        &'r self,
        bytes: &'r [u8],
        fields: &'r [Field],
        arena: &'r Bump,
        mend: Option<impl Fn(&'r [u8]) -> Result<&'r [u8], Message>>,
    ) -> Result<Cells<'r>, Message> {
        if fields.len() != self.header.grammar.width {
            return Err(message!(
                "the row has {} fields where the first has {}; quote any field that holds the delimiter, or pass `max_bad_records=` to skip such rows",
                fields.len(),
                self.header.grammar.width
            ));
        }
        if self.are_texts && mend.is_none() && !fields.iter().fold(false, |any, field| any | field.is_escaped)
        {
            return Ok(Cells { names: &self.names, values: &[], bytes, fields, are_converted: true });
        }
        if let Some(text) = self
            .spare
            .iter()
            .map(|&at| &bytes[fields[at].span.clone()])
            .find(|text| !text.trim_ascii().is_empty())
        {
            return Err(message!("{} is in a column with no name; give it one in the header", excerpt(text)));
        }
        let (values, mut are_converted) =
            (arena.alloc_slice_fill_copy(self.kept.len(), Value::scalar(Token::None)), true);
        for (value, &(at, typed)) in values.iter_mut().zip(&self.kept) {
            let (field, mut text) = (&fields[at], &bytes[fields[at].span.clone()]);
            if (typed.is_some() && text.is_empty())
                || self.csv.null_values.iter().any(|null| null.as_bytes() == text)
            {
                continue;
            }
            if field.is_escaped {
                let mut plain = bumpalo::collections::Vec::with_capacity_in(text.len(), arena);
                self.header.grammar.unescape(field, bytes, |byte| plain.push(byte));
                text = plain.into_bump_slice();
            }
            text = mend.as_ref().map_or(Ok(text), |mend| mend(text))?;
            *value = match typed {
                None => Value::scalar(if self.is_raw { Token::Bytes(text) } else { Token::Str(text) }),
                Some(typed) => match typed
                    .conversion
                    .filter(|_| !self.is_raw)
                    .and_then(|conversion| convert(conversion, bytes, field, text))
                {
                    Some(token) => Value::scalar(token),
                    None => {
                        are_converted = false;
                        Value::unconverted(typed.callable, text, self.is_raw)
                    }
                },
            };
        }
        Ok(Cells { names: &self.names, values, bytes, fields, are_converted })
    }
}

/// `text` is that of the field, which lies in `bytes`.
#[inline(always)]
fn convert<'a>(conversion: Conversion, bytes: &[u8], field: &Field, text: &'a [u8]) -> Option<Token<'a>> {
    let is_any = |words: [&[u8]; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    Some(match conversion {
        Conversion::Str => Token::Str(text),
        Conversion::Int => Token::Int(
            Notation::INTEGER
                .quick_parse(bytes, field.span.start, field.span.end)
                .or_else(|| Notation::INTEGER.parse(text))?,
        ),
        Conversion::Float => Token::Float(fast_float2::parse(text).ok()?),
        Conversion::Bool if is_any([b"true", b"yes", b"1"]) => Token::Bool(true),
        Conversion::Bool => is_any([b"false", b"no", b"0"]).then_some(Token::Bool(false))?,
        Conversion::Decimal => Token::Decimal(Decimal::parse(text)?),
        Conversion::Date => Token::Date(time::parse_date(text)?),
        Conversion::Datetime => Token::DateTime(Clock::parse(text)?),
    })
}
