//! Fills Arrow's arrays from tokens. A value that the type would change is an `Error::Misfit`, after which the
//! builder is of no use.

use std::mem::take;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BinaryViewArray, LargeStringArray, StringArray, StringViewArray, make_array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, BooleanBufferBuilder, Buffer, NullBuffer, i256};
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field, FieldRef, Fields};

use super::fitting::{self, Fit, Whole};
use super::{RowType, UUID, categories};
use crate::error::message;
use crate::formats::show_value;
use crate::runtime::Host;
use crate::typed::special::{Meaning, Special};
use crate::typed::{Lookup, Token, key, short, token};
use crate::{Error, Result};

/// Makes batches of records.
pub struct BatchBuilder {
    record: Builder,
    is_whole: bool,
}

impl BatchBuilder {
    pub fn new(row_type: &RowType) -> Self {
        let mut record = if row_type.is_whole {
            Builder::new(&row_type.fields[0], "", row_type.fit)
        } else {
            Builder::new(&Arc::new(Field::new_struct("", row_type.fields.clone(), false)), "", row_type.fit)
        };
        if let (Filling::Struct { takes_tuples, .. }, false) = (&mut record.filling, row_type.is_whole) {
            *takes_tuples = true;
        }
        Self { record, is_whole: row_type.is_whole }
    }

    /// Takes whole records. A tuple stands for a row's cells, in order.
    pub fn extend(&mut self, mut records: &[u8], host: &dyn Host) -> Result<()> {
        while !records.is_empty() {
            let mut cells = records;
            match (&mut self.record.filling, Token::read(&mut cells)) {
                (Filling::Struct { fields, takes_tuples: true, .. }, Token::Tuple(count))
                    if count == fields.len() =>
                {
                    for field in fields {
                        field.push(&mut cells, host)?;
                    }
                    (records, self.record.rows) = (cells, self.record.rows + 1);
                }
                _ => self.record.push(&mut records, host)?,
            }
        }
        Ok(())
    }

    /// The columns so far. The builder starts afresh.
    pub fn finish(&mut self) -> Result<Vec<ArrayRef>> {
        let records = self.record.finish()?;
        Ok(if self.is_whole { vec![records] } else { records.as_struct().columns().to_vec() })
    }
}

pub(super) struct Builder {
    field: FieldRef,
    /// The column's whole name, for messages.
    path: String,
    rows: usize,
    nulls: Vec<usize>,
    filling: Filling,
}

enum Filling {
    Nothing,
    Whole(Whole, Vec<i64>),
    Float {
        numbers: Vec<f64>,
        width: usize,
        fit: Fit,
    },
    WideDecimal {
        units: Vec<i256>,
        exponent: i32,
        limit: i256,
        fit: Fit,
    },
    Strings {
        ends: Vec<i32>,
        bytes: Vec<u8>,
        is_text: bool,
    },
    FixedBytes {
        bytes: Vec<u8>,
        width: usize,
        is_uuid: bool,
    },
    List {
        ends: Vec<i32>,
        items: Box<Builder>,
        length: Option<usize>,
        is_map: bool,
    },
    Struct {
        names: Lookup,
        fields: Vec<Builder>,
        takes_tuples: bool,
    },
    /// `ever` has all values since the builder was made, if narrow keys limit them to `most`.
    Dictionary {
        keys: Vec<i64>,
        known: AHashMap<Vec<u8>, i64>,
        values: Box<Builder>,
        ever: AHashSet<Vec<u8>>,
        most: Option<usize>,
        /// The only values that an ordered one takes.
        categories: Option<ArrayRef>,
    },
}

/// How many values a dictionary can have, if that is few.
pub fn dictionary_limit(kind: &DataType) -> Option<usize> {
    let DataType::Dictionary(keys, _) = kind else { return None };
    keys.primitive_width().filter(|&width| width < 4).map(|width| (1 << (8 * width - 1)) - 1)
}

impl Builder {
    pub fn new(field: &FieldRef, parent: &str, fit: Fit) -> Self {
        use DataType::*;
        let path =
            if parent.is_empty() { field.name().clone() } else { format!("{parent}.{}", field.name()) };
        let inner = |field: &FieldRef| Self::new(field, &path, fit);
        let list =
            |items, length, is_map| Filling::List { ends: vec![0], items: Box::new(items), length, is_map };
        let strings = |is_text| Filling::Strings { ends: vec![0], bytes: Vec::new(), is_text };
        let filling = match field.data_type() {
            _ if let Some(whole) = Whole::of(field, fit) => Filling::Whole(whole, Vec::new()),
            kind if let Some((digits, exponent)) = fitting::decimal_type(kind) => Filling::WideDecimal {
                units: Vec::new(),
                exponent,
                limit: i256::from(10).wrapping_pow(digits),
                fit,
            },
            kind @ (Float16 | Float32 | Float64) => {
                Filling::Float { numbers: Vec::new(), width: kind.primitive_width().unwrap_or(8), fit }
            }
            Utf8 | LargeUtf8 | Utf8View => strings(true),
            Binary | LargeBinary | BinaryView => strings(false),
            &FixedSizeBinary(width) => Filling::FixedBytes {
                bytes: Vec::new(),
                width: width as usize,
                is_uuid: field.extension_type_name() == Some(UUID),
            },
            List(items) | LargeList(items) | ListView(items) | LargeListView(items) => {
                list(inner(items), None, false)
            }
            FixedSizeList(items, length) => list(inner(items), Some(*length as usize), false),
            Map(entries, _) => {
                let mut entries = inner(entries);
                if let Filling::Struct { takes_tuples, .. } = &mut entries.filling {
                    *takes_tuples = true;
                }
                list(entries, None, true)
            }
            Struct(fields) => Filling::Struct {
                names: fields.iter().map(|field| field.name().as_bytes()).collect(),
                fields: fields.iter().map(inner).collect(),
                takes_tuples: are_places(fields),
            },
            kind @ Dictionary(_, values) => {
                let values = Arc::new(Field::clone(field).with_data_type(DataType::clone(values)));
                let (keys, ever, categories) = (Vec::new(), AHashSet::new(), categories(field));
                let token = |text: &&str| {
                    let mut token = Vec::new();
                    Token::Str(text.as_bytes()).write(&mut token);
                    token
                };
                let known = categories.iter().flatten().map(token).zip(0..).collect();
                let categories = categories.map(|all| -> ArrayRef {
                    match values.data_type() {
                        LargeUtf8 => Arc::new(LargeStringArray::from(all)),
                        Utf8View => Arc::new(StringViewArray::from(all)),
                        _ => Arc::new(StringArray::from(all)),
                    }
                });
                Filling::Dictionary {
                    keys,
                    known,
                    values: Box::new(Self::new(&values, parent, fit)),
                    ever,
                    most: dictionary_limit(kind),
                    categories,
                }
            }
            _ => Filling::Nothing,
        };
        Self { field: Arc::clone(field), path, rows: 0, nulls: Vec::new(), filling }
    }

    /// Takes one value from the front of the tokens.
    #[inline(always)]
    pub fn push(&mut self, tokens: &mut &[u8], host: &dyn Host) -> Result<()> {
        let (whole, mut rest) = (*tokens, *tokens);
        let is_usual = match &mut self.filling {
            Filling::Strings { ends, bytes, is_text: true } => token::read_text_length(&mut rest).map(
                #[inline(always)]
                |length| {
                    short::append(bytes, rest, length);
                    rest = &rest[length..];
                    // A batch is small, and a record is at most a gigabyte.
                    ends.push(bytes.len() as i32);
                },
            ),
            Filling::Whole(rule, numbers) => {
                rule.fit(Token::read(&mut rest)).map(|number| numbers.push(number))
            }
            Filling::Float { numbers, width, fit } => {
                fitting::float(Token::read(&mut rest), *width, *fit).map(|number| numbers.push(number))
            }
            _ => None,
        };
        if is_usual.is_none() {
            // A copy, so that the caller's tokens can stay in registers.
            let mut rest = whole;
            return self.push_other(whole, &mut rest, host).map(|()| *tokens = rest);
        }
        *tokens = rest;
        self.rows += 1;
        Ok(())
    }

    /// `whole` starts with the value, and `tokens` is left after it.
    fn push_other<'a>(&mut self, whole: &'a [u8], tokens: &mut &'a [u8], host: &dyn Host) -> Result<()> {
        *tokens = whole;
        let (token, row) = (Token::read(tokens), self.rows);
        let fits = match (&mut self.filling, token) {
            (Filling::Struct { fields, takes_tuples: true, .. }, Token::Tuple(count))
                if count == fields.len() =>
            {
                for field in fields {
                    field.push(tokens, host)?;
                }
                true
            }
            (_, Token::None | Token::Instant { ticks: i64::MIN, .. }) if self.field.is_nullable() => {
                self.push_null();
                return Ok(());
            }
            (_, Token::Opaque(opaque)) => return self.push(&mut &host.cell(opaque)?[..], host),
            (Filling::Struct { names, fields, takes_tuples }, Token::Dict(count) | Token::Fields(count)) => {
                let is_by_place = *takes_tuples && matches!(token, Token::Fields(_)) && count == fields.len();
                for place in 0..count {
                    let found = if let Token::Str(name) = Token::read(tokens) {
                        names.find(name, place)
                    } else {
                        None
                    };
                    match found.or(is_by_place.then_some(place)).filter(|&at| fields[at].rows == row) {
                        Some(at) => fields[at].push(tokens, host)?,
                        None => return Err(self.misfit(whole)),
                    }
                }
                if count < fields.len() {
                    fields
                        .iter_mut()
                        .filter(|field| field.rows == row)
                        .try_for_each(|field| field.push(&mut &[0][..], host))?;
                }
                true
            }
            (Filling::List { ends, items, length, is_map }, _) if let Some(count) = token.items() => {
                match token {
                    Token::Set(_) | Token::FrozenSet(_) => key::sorted_members(tokens, count)
                        .into_iter()
                        .try_for_each(|mut member| items.push(&mut member, host))?,
                    Token::Dict(pairs) if *is_map => {
                        (0..pairs).try_for_each(|_| items.push_pair(tokens, host))?
                    }
                    Token::Dict(_) => return Err(self.misfit(whole)),
                    Token::Fields(fields) => (0..fields).try_for_each(|_| {
                        token::take(tokens);
                        items.push(tokens, host)
                    })?,
                    _ => (0..count).try_for_each(|_| items.push(tokens, host))?,
                }
                ends.push(items.rows as i32);
                length.is_none_or(|length| items.rows == length * (row + 1))
            }
            (Filling::Whole(rule, numbers), _) => {
                rule.fit_rarer(token).map(|number| numbers.push(number)).is_some()
            }
            (Filling::Strings { ends, bytes, is_text: false }, Token::Bytes(content)) => {
                short::extend(bytes, content);
                ends.push(bytes.len() as i32);
                true
            }
            (Filling::FixedBytes { bytes, width, is_uuid }, _)
                if let Some(content) = fixed_bytes(token, *is_uuid) =>
            {
                bytes.extend_from_slice(content);
                content.len() == *width
            }
            (Filling::WideDecimal { units, exponent, limit, fit }, _)
                if let Some(own) = fitting::units(token, *exponent, *fit) =>
            {
                units.push(own);
                own.checked_abs().is_some_and(|size| size < *limit)
            }
            (Filling::Dictionary { keys, known, values, ever, most, categories }, _) => {
                *tokens = whole;
                let value = token::take(tokens);
                if !known.contains_key(value) {
                    if categories.is_some() {
                        return Err(self.misfit(whole));
                    }
                    known.insert(value.to_vec(), values.rows as i64);
                    ever.extend(most.map(|_| value.to_vec()));
                    values.push(&mut { value }, host)?;
                }
                keys.push(known[value]);
                most.is_none_or(|most| ever.len() <= most)
            }
            _ => false,
        };
        self.rows += 1;
        if fits { Ok(()) } else { Err(self.misfit(whole)) }
    }

    /// Takes a dict's key and value as one entry of a map.
    fn push_pair(&mut self, tokens: &mut &[u8], host: &dyn Host) -> Result<()> {
        let Filling::Struct { fields, .. } = &mut self.filling else {
            unreachable!("a map's entries are structs")
        };
        self.rows += 1;
        fields.iter_mut().try_for_each(|field| field.push(tokens, host))
    }

    fn push_null(&mut self) {
        self.nulls.push(self.rows);
        self.rows += 1;
        match &mut self.filling {
            Filling::Nothing => self.nulls.clear(),
            Filling::Whole(_, numbers) | Filling::Dictionary { keys: numbers, .. } => numbers.push(0),
            Filling::Float { numbers, .. } => numbers.push(0.0),
            Filling::WideDecimal { units, .. } => units.push(i256::ZERO),
            Filling::Strings { ends, bytes, .. } => ends.push(bytes.len() as i32),
            Filling::FixedBytes { bytes, width, .. } => bytes.resize(bytes.len() + *width, 0),
            Filling::List { ends, items, length, .. } => {
                (0..length.unwrap_or(0)).for_each(|_| items.push_null());
                ends.push(items.rows as i32);
            }
            Filling::Struct { fields, .. } => fields.iter_mut().for_each(Self::push_null),
        }
    }

    #[cold]
    fn misfit(&self, mut value: &[u8]) -> Error {
        let shown = show_value(token::take(&mut value));
        Error::Misfit(if self.path.is_empty() {
            message!(
                "the record {} does not have the columns of the others; give all records one form",
                shown
            )
        } else {
            let strictly = if self.field.is_nullable() { "" } else { " not null" };
            message!(
                "{} in the column '{}' does not fit its type, {}{}; convert the value, or choose a type with `schema=`",
                shown,
                self.path,
                self.field.data_type(),
                strictly
            )
        })
    }

    /// The values of a dictionary with narrow keys.
    pub fn distinct(&self) -> impl Iterator<Item = &Vec<u8>> {
        if let Filling::Dictionary { ever, .. } = &self.filling { Some(ever) } else { None }
            .into_iter()
            .flatten()
    }

    pub fn finish(&mut self) -> Result<ArrayRef> {
        use DataType::*;
        let (rows, kind) = (take(&mut self.rows), self.field.data_type());
        let nulls = (!self.nulls.is_empty()).then(|| {
            let mut present = BooleanBufferBuilder::new(rows);
            present.append_n(rows, true);
            self.nulls.drain(..).for_each(|row| present.set_bit(row, false));
            NullBuffer::new(present.finish())
        });
        let offsets = |ends: &mut Vec<i32>| {
            let buffer = match kind {
                LargeUtf8 | LargeBinary | LargeList(_) | LargeListView(_) => converted(ends, i64::from),
                _ => Buffer::from_slice_ref(&ends[..]),
            };
            ends.truncate(1);
            buffer
        };
        let (buffers, children) = match &mut self.filling {
            Filling::Nothing => return Ok(arrow_array::new_null_array(kind, rows)),
            Filling::Whole(_, numbers) => (vec![narrowed(drained(numbers), kind)], vec![]),
            Filling::Float { numbers, width, .. } => {
                let numbers = drained(numbers);
                let buffer = match width {
                    8 => Buffer::from_vec(numbers),
                    4 => converted(&numbers, |number| number as f32),
                    _ => converted(&numbers, half::f16::from_f64),
                };
                (vec![buffer], vec![])
            }
            Filling::WideDecimal { units, .. } if let Decimal256(..) = kind => {
                (vec![Buffer::from_vec(drained(units))], vec![])
            }
            Filling::WideDecimal { units, .. } => (vec![converted(&drained(units), i256::as_i128)], vec![]),
            Filling::Strings { ends, bytes, .. } => {
                (vec![offsets(ends), Buffer::from_vec(drained(bytes))], vec![])
            }
            Filling::FixedBytes { bytes, .. } => (vec![Buffer::from_vec(drained(bytes))], vec![]),
            Filling::List { ends, items, .. } => {
                let lengths = || ends.windows(2).map(|edges| edges[1] - edges[0]).collect::<Vec<_>>();
                let buffers = match kind {
                    ListView(_) => [Some(Buffer::from_vec(lengths())), None],
                    LargeListView(_) => [Some(converted(&lengths(), i64::from)), None],
                    _ => [None, None],
                };
                let starts = Some(offsets(ends)).filter(|_| !matches!(kind, FixedSizeList(..)));
                (starts.into_iter().chain(buffers.into_iter().flatten()).collect(), vec![items.finish()?])
            }
            Filling::Struct { fields, .. } => {
                (vec![], fields.iter_mut().map(Self::finish).collect::<Result<_>>()?)
            }
            Filling::Dictionary { keys, known, values, categories, .. } => {
                let Dictionary(key_type, _) = kind else { unreachable!("only a dictionary has keys") };
                let values = match categories {
                    Some(all) => Arc::clone(all),
                    None => {
                        known.clear();
                        values.finish()?
                    }
                };
                (vec![narrowed(drained(keys), key_type)], vec![values])
            }
        };
        let stored = match kind {
            Utf8View => Utf8,
            BinaryView => Binary,
            _ => kind.clone(),
        };
        let children = children.iter().map(|child| child.to_data()).collect();
        let data =
            ArrayData::builder(stored).len(rows).nulls(nulls).buffers(buffers).child_data(children).build();
        let array = make_array(data.map_err(|error| {
            Error::Misfit(message!(
                "the column '{}' does not fit its type ({}); convert its values",
                self.path,
                error
            ))
        })?);
        Ok(match kind {
            Utf8View => Arc::new(StringViewArray::from(array.as_string::<i32>())),
            BinaryView => Arc::new(BinaryViewArray::from(array.as_binary::<i32>())),
            _ => array,
        })
    }
}

/// Whether the fields are `_1`, `_2` and so on, as a tuple's are.
fn are_places(fields: &Fields) -> bool {
    fields.iter().zip(1..).all(|(field, place)| *field.name() == format!("_{place}"))
}

fn fixed_bytes(token: Token<'_>, is_uuid: bool) -> Option<&[u8]> {
    match token {
        Token::Bytes(content) if !is_uuid => Some(content),
        Token::Special(bytes) if is_uuid => {
            Some(Special::read(bytes)).filter(|one| one.meaning == Meaning::Uuid).map(|one| one.rest)
        }
        _ => None,
    }
}

/// Takes the items, and leaves room for as many, since the next batch will be like this one.
fn drained<T>(items: &mut Vec<T>) -> Vec<T> {
    std::mem::replace(items, Vec::with_capacity(items.len() + items.len() / 8))
}

fn converted<T: Copy, N: ArrowNativeType>(items: &[T], convert: impl Fn(T) -> N) -> Buffer {
    Buffer::from_vec(items.iter().map(|&item| convert(item)).collect())
}

/// Numbers that are known to fit, at the type's own width.
fn narrowed(numbers: Vec<i64>, kind: &DataType) -> Buffer {
    match kind.primitive_width() {
        None => BooleanBuffer::collect_bool(numbers.len(), |row| numbers[row] != 0).into_inner(),
        Some(1) => converted(&numbers, |number| number as i8),
        Some(2) => converted(&numbers, |number| number as i16),
        Some(4) => converted(&numbers, |number| number as i32),
        Some(8) => Buffer::from_vec(numbers),
        Some(16) => converted(&numbers, i128::from),
        Some(_) => converted(&numbers, i256::from),
    }
}
