//! Arrow's arrays as values, the same ones that PyArrow's `to_pylist` gives.

use std::hint::select_unpredictable;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BinaryArray, BinaryViewArray, FixedSizeBinaryArray,
    LargeBinaryArray, downcast_run_array,
};

use arrow_buffer::{ArrowNativeType, BooleanBuffer, NullBuffer, ScalarBuffer, i256};
use arrow_data::ByteView;
use arrow_schema::{DataType, Field};
use bumpalo::Bump;

use super::{BOOL8, UUID, unit_of};
use crate::error::{Message, message};
use crate::typed::column::Numbers;
use crate::typed::fixed::{self, Decimal};
use crate::typed::special::{DAYS, MICROS, Meaning, NANOS, Special};
use crate::typed::time::{Clock, DAY, SECOND};
use crate::typed::token::{self, MAX_DEPTH, UNITS};
use crate::typed::{Names, Table, Token, Value, short};

/// The years 1 to 9999.
const PYTHON_DAYS: RangeInclusive<i64> = -719_162..=2_932_896;

/// One batch of rows. A cell becomes a value only when it is asked for.
pub struct BatchRows {
    pub names: Arc<Names>,
    pub columns: Vec<Cells>,
    /// The columns as arrays, if each of them is one.
    pub arrays: Option<Vec<ArrayRef>>,
    /// Holds the tokens of nested cells, until the next row.
    pub arena: Bump,
}

impl BatchRows {
    pub fn of(rows: &arrow_array::StructArray) -> Result<Self, Message> {
        let whole = Cells::new(
            &Field::new("", rows.data_type().clone(), true),
            &(Arc::new(rows.clone()) as _),
            None,
        )?;
        let Content::Struct(Some(names), columns) = whole.content else { unreachable!("rows have names") };
        Ok(Self { names, columns, arrays: Some(rows.columns().to_vec()), arena: Bump::new() })
    }
}

impl Table for BatchRows {
    fn names(&self) -> &Arc<Names> {
        &self.names
    }

    fn cell(&self, row: u32, column: usize) -> Value<'_> {
        let cells = &self.columns[column];
        cells.token(row as usize).map(Value::scalar).unwrap_or_else(|| {
            if let Content::Encoded(tokens, edges) = &cells.content {
                return Value::encoded(
                    &tokens[edges[row as usize] as usize..edges[row as usize + 1] as usize],
                );
            }
            let mut tokens = Vec::with_capacity(64);
            cells.write_other(row as usize, &mut tokens);
            Value::encoded(self.arena.alloc_slice_copy(&tokens))
        })
    }

    fn write_cells(&self, row: u32, with_names: bool, out: &mut Vec<u8>) -> Option<()> {
        for (column, cells) in self.columns.iter().enumerate() {
            if with_names {
                self.names.write(column, out);
            }
            cells.write(row as usize, out);
        }
        Some(())
    }
}

pub struct Cells {
    nulls: Option<NullBuffer>,
    content: Content,
}

enum Content {
    /// The same tokens in every row.
    Constant(Vec<u8>),
    /// The tokens of one cell after another, with where each starts and the last ends.
    Encoded(Vec<u8>, Vec<u32>),
    Bool(BooleanBuffer),
    Int(ScalarBuffer<i64>),
    Unsigned(ScalarBuffer<u64>),
    /// Their bits.
    Float(ScalarBuffer<i64>),
    /// Units, and their exponent.
    Decimal(ScalarBuffer<i64>, i32),
    WideDecimal(Vec<i256>, i32),
    Str(BinaryViewArray),
    Text(BinaryArray),
    LargeText(LargeBinaryArray),
    Bytes(BinaryViewArray),
    FixedBytes {
        array: FixedSizeBinaryArray,
        is_uuid: bool,
    },
    Date(ScalarBuffer<i64>),
    Time(Box<Times>),
    /// A map is a list of pairs.
    List(Vec<Range<usize>>, Box<Cells>),
    /// Without names, a tuple.
    Struct(Option<Arc<Names>>, Vec<Cells>),
    /// For each row, one of the arrays and a place in it.
    Indirect(Vec<(u8, usize)>, Vec<Cells>),
}

struct Times {
    meaning: Meaning,
    ticks: ScalarBuffer<i64>,
    unit: u8,
    zone: Arc<str>,
    /// Unless the zone has a name, the offset that Python's own times get.
    offset: Option<Option<i32>>,
    /// The same times in microseconds, where `ticks` may have wrapped around.
    micros: Option<ScalarBuffer<i64>>,
}

impl Cells {
    pub fn constant(tokens: &[u8]) -> Self {
        Self { nulls: None, content: Content::Constant(tokens.to_vec()) }
    }

    pub fn encoded(tokens: Vec<u8>, edges: Vec<u32>) -> Self {
        Self { nulls: None, content: Content::Encoded(tokens, edges) }
    }

    /// `coarse` is the same array with its INT96 timestamps read as microseconds.
    pub fn new(field: &Field, array: &ArrayRef, coarse: Option<&ArrayRef>) -> Result<Self, Message> {
        Self::nested(field, array, coarse, 0)
    }

    fn nested(
        field: &Field,
        array: &ArrayRef,
        coarse: Option<&ArrayRef>,
        depth: usize,
    ) -> Result<Self, Message> {
        if depth >= MAX_DEPTH {
            return Err(message!("a column is nested over {} deep; flatten it", MAX_DEPTH));
        }
        let inner = |field: &Field, pick: &dyn Fn(&ArrayRef) -> ArrayRef| {
            Self::nested(field, &pick(array), coarse.map(pick).as_ref(), depth + 1)
        };
        let list = |items: &Field, ranges, pick: &dyn Fn(&ArrayRef) -> ArrayRef| {
            inner(items, pick).map(|items| Content::List(ranges, Box::new(items)))
        };
        let content = match array.data_type() {
            DataType::List(items) => list(items, between(array.as_list::<i32>().offsets()), &|one| {
                one.as_list::<i32>().values().clone()
            })?,
            DataType::LargeList(items) => list(items, between(array.as_list::<i64>().offsets()), &|one| {
                one.as_list::<i64>().values().clone()
            })?,
            DataType::ListView(items) => {
                let views = array.as_list_view::<i32>();
                list(items, sized(views.offsets(), views.sizes()), &|one| {
                    one.as_list_view::<i32>().values().clone()
                })?
            }
            DataType::LargeListView(items) => {
                let views = array.as_list_view::<i64>();
                list(items, sized(views.offsets(), views.sizes()), &|one| {
                    one.as_list_view::<i64>().values().clone()
                })?
            }
            DataType::FixedSizeList(items, size) => {
                let ranges = (0..array.len()).map(|row| row * *size as usize..(row + 1) * *size as usize);
                list(items, ranges.collect(), &|one| one.as_fixed_size_list().values().clone())?
            }
            DataType::Map(entries, _) => {
                let mut pairs = inner(entries, &|one| Arc::new(one.as_map().entries().clone()))?;
                if let Content::Struct(names, _) = &mut pairs.content {
                    *names = None;
                }
                Content::List(between(array.as_map().offsets()), Box::new(pairs))
            }
            DataType::Struct(fields) => {
                let cells = fields
                    .iter()
                    .enumerate()
                    .map(|(at, field)| inner(field, &|one| one.as_struct().column(at).clone()));
                let names = Names::new(fields.iter().map(|field| Token::Str(field.name().as_bytes())));
                if let Some(name) = names.repeated() {
                    return Err(message!(
                        "the field name {} repeats, so a dict would lose one",
                        crate::formats::show_label(name)
                    ));
                }
                Content::Struct(Some(names), cells.collect::<Result<_, _>>()?)
            }
            DataType::Dictionary(..) => {
                let dictionary = array.as_any_dictionary();
                let keys =
                    if dictionary.values().is_empty() { Vec::new() } else { dictionary.normalized_keys() };
                let values = Self::nested(field, dictionary.values(), None, depth + 1)?;
                Content::Indirect(keys.into_iter().map(|key| (0, key)).collect(), vec![values])
            }
            DataType::RunEndEncoded(..) => {
                let (places, values) = downcast_run_array! {
                    array => ((0..array.len()).map(|row| (0, array.get_physical_index(row))).collect(), array.values()),
                    _ => unreachable!("run ends are integers"),
                };
                Content::Indirect(places, vec![Self::nested(field, values, None, depth + 1)?])
            }
            DataType::Union(fields, _) => {
                let union = array.as_union();
                let place = |row| {
                    let member = fields.iter().position(|(id, _)| id == union.type_id(row));
                    (member.unwrap_or(0) as u8, union.value_offset(row))
                };
                let members =
                    fields.iter().map(|(id, field)| Self::nested(field, union.child(id), None, depth + 1));
                Content::Indirect((0..array.len()).map(place).collect(), members.collect::<Result<_, _>>()?)
            }
            _ => Self::flat(field, array, coarse)?,
        };
        Ok(Self { nulls: array.nulls().filter(|nulls| nulls.null_count() > 0).cloned(), content })
    }

    fn flat(field: &Field, array: &ArrayRef, coarse: Option<&ArrayRef>) -> Result<Content, Message> {
        let times = |meaning, ticks, unit, zone: Option<&Arc<str>>| {
            let micros = coarse.filter(|coarse| coarse.data_type() != array.data_type()).map(raw::<i64>);
            let offset = zone.map_or(Some(None), |zone| fixed_offset(zone).map(Some));
            let zone = zone.cloned().unwrap_or_default();
            Content::Time(Box::new(Times { meaning, ticks, unit: unit_of(unit), zone, offset, micros }))
        };
        Ok(match array.data_type() {
            DataType::Null => Content::Constant(vec![0]),
            DataType::Boolean => Content::Bool(array.as_boolean().values().clone()),
            DataType::Int8 if field.extension_type_name() == Some(BOOL8) => {
                Content::Bool(raw::<i8>(array).iter().map(|&flag| flag != 0).collect())
            }
            DataType::Int8 => Content::Int(widened::<i8, _>(array)),
            DataType::Int16 => Content::Int(widened::<i16, _>(array)),
            DataType::Int32 => Content::Int(widened::<i32, _>(array)),
            DataType::Int64 => Content::Int(raw(array)),
            DataType::UInt8 => Content::Int(widened::<u8, _>(array)),
            DataType::UInt16 => Content::Int(widened::<u16, _>(array)),
            DataType::UInt32 => Content::Int(widened::<u32, _>(array)),
            DataType::UInt64 => Content::Unsigned(raw(array)),
            DataType::Float16 => {
                Content::Float(as_bits(widened::<<Float16Type as ArrowPrimitiveType>::Native, _>(array)))
            }
            DataType::Float32 => Content::Float(as_bits(widened::<f32, _>(array))),
            DataType::Float64 => Content::Float(raw(array)),
            &DataType::Decimal32(_, scale) => Content::Decimal(widened::<i32, _>(array), -i32::from(scale)),
            &DataType::Decimal64(_, scale) => Content::Decimal(raw(array), -i32::from(scale)),
            &DataType::Decimal128(_, scale) => {
                let units = raw::<i128>(array);
                if units.iter().fold(true, |all, &one| all & (one == i128::from(one as i64))) {
                    Content::Decimal(units.iter().map(|&one| one as i64).collect(), -i32::from(scale))
                } else {
                    Content::WideDecimal(
                        units.iter().map(|&one| i256::from_i128(one)).collect(),
                        -i32::from(scale),
                    )
                }
            }
            &DataType::Decimal256(_, scale) => Content::WideDecimal(raw(array).to_vec(), -i32::from(scale)),
            DataType::Utf8 => Content::Text(array.as_string::<i32>().clone().into()),
            DataType::LargeUtf8 => Content::LargeText(array.as_string::<i64>().clone().into()),
            DataType::Utf8View => Content::Str(array.as_string_view().clone().to_binary_view()),
            DataType::Binary => Content::Bytes(array.as_binary::<i32>().into()),
            DataType::LargeBinary => Content::Bytes(array.as_binary::<i64>().into()),
            DataType::BinaryView => Content::Bytes(array.as_binary_view().clone()),
            &DataType::FixedSizeBinary(width) => Content::FixedBytes {
                array: array.as_fixed_size_binary().clone(),
                is_uuid: width == 16 && field.extension_type_name() == Some(UUID),
            },
            DataType::Date32 => Content::Date(widened::<i32, _>(array)),
            DataType::Date64 => {
                Content::Date(raw::<i64>(array).iter().map(|millis| millis.div_euclid(DAY / 1000)).collect())
            }
            &DataType::Time32(unit) => times(Meaning::Time, widened::<i32, _>(array), unit, None),
            &DataType::Time64(unit) => times(Meaning::Time, raw(array), unit, None),
            &DataType::Duration(unit) => times(Meaning::Duration, raw(array), unit, None),
            DataType::Timestamp(unit, zone) => {
                times(Meaning::Timestamp, raw(array), *unit, zone.as_ref().filter(|zone| !zone.is_empty()))
            }
            // Months, days and nanoseconds, as PyArrow's named tuple has them.
            DataType::Interval(arrow_schema::IntervalUnit::MonthDayNano) => {
                let spans = array.as_primitive::<IntervalMonthDayNanoType>().values();
                let part = |of: fn(&IntervalMonthDayNano) -> i64| Self {
                    nulls: None,
                    content: Content::Int(spans.iter().map(of).collect()),
                };
                Content::Struct(
                    None,
                    vec![
                        part(|one| one.months.into()),
                        part(|one| one.days.into()),
                        part(|one| one.nanoseconds),
                    ],
                )
            }
            other => {
                return Err(message!(
                    "the type {} of {} is not supported; leave its column out",
                    other,
                    field.name()
                ));
            }
        })
    }

    /// Visits the `token` of each of these rows, in a loop of its own for each common type.
    #[inline(always)]
    pub fn try_for_each(&self, rows: Range<usize>, mut visit: impl FnMut(Token) -> Option<()>) -> Option<()> {
        macro_rules! each {
            ($($kind:ident),*) => { match self.content {
                $(Content::$kind(..) => for row in rows {
                    if self.is_null(row) { visit(Token::None)? } else { visit(self.present(row)?)? }
                },)*
                _ => for row in rows { visit(self.token(row)?)? },
            } };
        }
        each!(Int, Float, Str, Text, Decimal, Date, Time);
        Some(())
    }

    /// These rows, if their tokens are all alike but for one number.
    pub fn numbers(&self, rows: Range<usize>) -> Option<Numbers<'_>> {
        let all_in = |numbers: &[i64], range: RangeInclusive<i64>| {
            numbers[rows.clone()].iter().fold(true, |all, one| all & range.contains(one))
        };
        let (like, bits) = match &self.content {
            Content::Int(numbers) => (Token::Int(0), numbers),
            Content::Float(bits) => (Token::Float(0.0), bits),
            &Content::Decimal(ref units, exponent) => (Token::Decimal(Decimal { units: 0, exponent }), units),
            Content::Date(days) if all_in(days, PYTHON_DAYS) => (Token::Date(0), days),
            Content::Time(times) => match **times {
                Times {
                    meaning: Meaning::Timestamp,
                    ref ticks,
                    unit: MICROS,
                    offset: Some(offset @ (None | Some(0))),
                    micros: None,
                    ..
                } if all_in(ticks, PYTHON_DAYS.start() * DAY..=PYTHON_DAYS.end() * DAY) => {
                    (Token::DateTime(Clock { micros: 0, offset }), ticks)
                }
                _ => return None,
            },
            _ => return None,
        };
        let present = self.nulls.as_ref().map(|nulls| (nulls.validity(), nulls.offset() + rows.start));
        Some(Numbers { like, bits: &bits[rows], present })
    }

    #[inline(always)]
    fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// The cell, if it is one token that needs no room of its own.
    #[inline(always)]
    pub fn token(&self, row: usize) -> Option<Token<'_>> {
        if self.is_null(row) { Some(Token::None) } else { self.present(row) }
    }

    #[inline(always)]
    fn present(&self, row: usize) -> Option<Token<'_>> {
        Some(match &self.content {
            Content::Int(numbers) => Token::Int(numbers[row]),
            Content::Str(strings) => Token::Str(strings.value(row)),
            Content::Text(strings) => Token::Str(strings.value(row)),
            Content::LargeText(strings) => Token::Str(strings.value(row)),
            Content::Float(bits) => Token::Float(f64::from_bits(bits[row] as u64)),
            Content::Bool(flags) => Token::Bool(flags.value(row)),
            Content::Bytes(strings) => Token::Bytes(strings.value(row)),
            Content::Unsigned(numbers) => Token::Int(numbers[row].try_into().ok()?),
            &Content::Decimal(ref units, exponent) => Token::Decimal(Decimal { units: units[row], exponent }),
            Content::Date(days) => {
                Token::Date(Some(days[row]).filter(|days| PYTHON_DAYS.contains(days))? as i32)
            }
            Content::Time(times) => times.token(row)?,
            Content::FixedBytes { array, is_uuid: false } => Token::Bytes(array.value(row)),
            Content::Constant(tokens) => scalar(tokens)?,
            Content::Encoded(tokens, edges) => scalar(&tokens[edges[row] as usize..])?,
            _ => return None,
        })
    }

    #[inline(always)]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        if let Content::Str(strings) = &self.content
            && !self.is_null(row)
        {
            let (bytes, length) = padded_view(strings, row);
            return token::write_text(out, bytes, length);
        }
        match self.token(row) {
            Some(token) => token.write(out),
            None => self.write_other(row, out),
        }
    }

    fn write_other(&self, row: usize, out: &mut Vec<u8>) {
        match &self.content {
            Content::Constant(tokens) => short::extend(out, tokens),
            Content::Encoded(tokens, edges) => {
                short::extend(out, &tokens[edges[row] as usize..edges[row + 1] as usize])
            }
            Content::Unsigned(numbers) => {
                Token::BigInt(itoa::Buffer::new().format(numbers[row]).as_bytes()).write(out)
            }
            &Content::WideDecimal(ref units, exponent) => match units[row].to_i64() {
                Some(units) => Token::Decimal(Decimal { units, exponent }).write(out),
                None => {
                    let mut text = Vec::with_capacity(96);
                    fixed::write_digits(units[row].to_string().as_bytes(), exponent, &mut text);
                    Token::DecimalText(&text).write(out);
                }
            },
            Content::FixedBytes { array, .. } => {
                Special { meaning: Meaning::Uuid, unit: 0, ticks: 0, rest: array.value(row) }.write(out)
            }
            Content::Date(days) => {
                Special { meaning: Meaning::Date, unit: DAYS, ticks: days[row], rest: &[] }.write(out)
            }
            Content::Time(times) => {
                let (ticks, unit) = times.get(row);
                Special { meaning: times.meaning, unit, ticks, rest: times.zone.as_bytes() }.write(out);
            }
            Content::List(ranges, items) => {
                Token::List(ranges[row].len()).write(out);
                ranges[row].clone().for_each(|item| items.write(item, out));
            }
            Content::Struct(names, fields) => {
                if names.is_some() { Token::Dict(fields.len()) } else { Token::Tuple(fields.len()) }
                    .write(out);
                for (at, field) in fields.iter().enumerate() {
                    names.iter().for_each(|names| names.write(at, out));
                    field.write(row, out);
                }
            }
            Content::Indirect(places, arrays) => arrays[usize::from(places[row].0)].write(places[row].1, out),
            _ => unreachable!("every other cell is one token"),
        }
    }
}

impl Times {
    /// The ticks and their unit.
    #[inline(always)]
    fn get(&self, row: usize) -> (i64, u8) {
        let far =
            self.micros.as_ref().map(|micros| micros[row]).filter(|micros| micros.abs() >= i64::MAX / 1000);
        far.map_or((self.ticks[row], self.unit), |micros| (micros, MICROS))
    }

    #[inline(always)]
    fn token(&self, row: usize) -> Option<Token<'static>> {
        let micros = match self.get(row) {
            (ticks, MICROS) => ticks,
            (ticks, NANOS) => (self.meaning == Meaning::Time && ticks % 1000 == 0).then_some(ticks / 1000)?,
            (ticks, unit) => ticks.checked_mul(UNITS[usize::from(unit)].1 / 1000)?,
        };
        let offset = self.offset?;
        let clock = Clock { micros: micros.checked_add(i64::from(offset.unwrap_or(0)) * SECOND)?, offset };
        match self.meaning {
            Meaning::Timestamp => (PYTHON_DAYS.start() * DAY..(PYTHON_DAYS.end() + 1) * DAY)
                .contains(&clock.micros)
                .then_some(Token::DateTime(clock)),
            Meaning::Time => (0..DAY).contains(&micros).then_some(Token::Time(clock)),
            _ => Some(Token::Duration(micros)),
        }
    }
}

#[inline(never)]
fn scalar(tokens: &[u8]) -> Option<Token<'_>> {
    Some(Token::peek(tokens)).filter(|token| token.items().is_none() && !matches!(token, Token::Opaque(_)))
}

/// Some bytes that start with a row's string, and its length. It takes no branch on whether the string lies in its
/// view, which would be mispredicted.
#[inline(always)]
pub fn padded_view(strings: &BinaryViewArray, row: usize) -> (&[u8], usize) {
    let view = ByteView::from(strings.views()[row]);
    let is_inline = view.length <= 12;
    let buffers = strings.data_buffers();
    let buffer = buffers
        .get(select_unpredictable(is_inline, 0, view.buffer_index as usize))
        .map_or(&[][..], |buffer| buffer);
    let (bytes, start) = select_unpredictable(
        is_inline,
        (strings.views().inner().as_slice(), 16 * row + 4),
        (buffer, view.offset as usize),
    );
    (&bytes[start..], view.length as usize)
}

/// The seconds east of `UTC` or of a zone such as `+05:30`.
fn fixed_offset(zone: &str) -> Option<i32> {
    if zone == "UTC" {
        Some(0)
    } else {
        zone.parse::<chrono::FixedOffset>().ok().map(|zone| zone.local_minus_utc())
    }
}

/// The numbers of any array of fixed width, whatever they stand for.
fn raw<T: ArrowNativeType>(array: &ArrayRef) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

fn widened<T: ArrowNativeType + Into<W>, W: ArrowNativeType>(array: &ArrayRef) -> ScalarBuffer<W> {
    raw::<T>(array).iter().map(|&number| number.into()).collect()
}

fn as_bits(floats: ScalarBuffer<f64>) -> ScalarBuffer<i64> {
    floats.into_inner().into()
}

fn between<T: ArrowNativeType>(offsets: &[T]) -> Vec<Range<usize>> {
    offsets.windows(2).map(|edges| edges[0].as_usize()..edges[1].as_usize()).collect()
}

fn sized<T: ArrowNativeType>(offsets: &[T], sizes: &[T]) -> Vec<Range<usize>> {
    offsets
        .iter()
        .zip(sizes)
        .map(|(start, size)| start.as_usize()..start.as_usize() + size.as_usize())
        .collect()
}

/// About how many bytes an array's own values take. A slice shares its buffers with much else.
pub fn weight(array: &ArrayRef) -> usize {
    let spanned = |values: &ArrayRef, first: i32, last: i32| {
        weight(&values.slice(first as usize, (last - first) as usize))
    };
    array.len()
        + match array.data_type() {
            DataType::Utf8View => {
                array.as_string_view().views().iter().map(|&view| view as u32 as usize).sum()
            }
            DataType::BinaryView => array.as_binary_view().lengths().map(|length| length as usize).sum(),
            DataType::Struct(_) => array.as_struct().columns().iter().map(weight).sum(),
            DataType::List(_) => {
                let lists = array.as_list::<i32>();
                spanned(lists.values(), lists.offsets()[0], lists.offsets()[lists.len()])
            }
            DataType::Map(..) => {
                let maps = array.as_map();
                spanned(
                    &(Arc::new(maps.entries().clone()) as _),
                    maps.offsets()[0],
                    maps.offsets()[maps.len()],
                )
            }
            kind if let Some(width) = kind.primitive_width() => width * array.len(),
            _ => array.to_data().get_slice_memory_size().unwrap_or(0),
        }
}
