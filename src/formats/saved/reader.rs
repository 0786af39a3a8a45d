//! Reads a block. The file may be anyone's, so nothing in it is trusted, even where its checksum holds.

use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, Date32Array, Decimal64Array, Float64Array, Int64Array, StringArray, TimestampMicrosecondArray,
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field};

use super::{HEADER, MOST_COLUMNS, Saved, codec, kind, shape, values};
use crate::formats::arrow::{BatchRows, Cells};
use crate::typed::{Names, Table, Token, Value};

pub enum Unreadable {
    Damaged,
    HasPickle,
    /// Once decompressed, it would be over the limit on a record.
    TooLarge,
}

pub struct Block {
    shape: u8,
    pub count: u32,
    pub rows: BatchRows,
}

fn byte(bytes: &mut &[u8]) -> Option<u8> {
    bytes.split_off_first().copied()
}

fn length(bytes: &mut &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.split_off(..4)?.first_chunk()?) as usize)
}

fn counted<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    length(bytes).and_then(|length| bytes.split_off(..length))
}

/// Takes a whole block from the front of `bytes`, if it matches its checksum.
pub fn take_block<'a>(bytes: &mut &'a [u8], saved: &Saved) -> Option<&'a [u8]> {
    let mut fields = bytes.strip_prefix(&saved.marker)?;
    let (size, checksum) = (length(&mut fields)?, length(&mut fields)?);
    let block = bytes.split_off(..HEADER + size)?;
    (crc32fast::hash(&block[HEADER..]) as usize == checksum).then_some(block)
}

fn body(mut payload: &[u8], limit: usize) -> Result<Cow<'_, [u8]>, Unreadable> {
    let codec = byte(&mut payload).ok_or(Unreadable::Damaged)?;
    if codec == codec::NONE {
        return Ok(payload.into());
    }
    let (size, mut body) = (length(&mut payload).ok_or(Unreadable::Damaged)?, Vec::new());
    let read = match codec {
        _ if size > limit => return Err(Unreadable::TooLarge),
        codec::GZIP => {
            flate2::read::GzDecoder::new(payload).take(size as u64 + 1).read_to_end(&mut body).ok()
        }
        codec::ZSTD => zstd::bulk::decompress(payload, size).ok().map(|own| body = own).map(|()| body.len()),
        _ => None,
    };
    if read == Some(size) { Ok(body.into()) } else { Err(Unreadable::Damaged) }
}

impl Block {
    /// `block` is from `take_block`. `limit` is that on a record.
    pub fn read(block: &[u8], saved: &Saved, limit: usize) -> Result<Self, Unreadable> {
        let mut has_pickles = false;
        let block = Self::of_body(&body(&block[HEADER..], 2 * limit)?, saved, &mut has_pickles);
        if has_pickles && !saved.allows_pickle {
            Err(Unreadable::HasPickle)
        } else {
            block.ok_or(Unreadable::Damaged)
        }
    }

    fn of_body(mut body: &[u8], saved: &Saved, has_pickles: &mut bool) -> Option<Self> {
        let (count, shape, width) = (length(&mut body)?, byte(&mut body)?, length(&mut body)?);
        let most = match shape {
            shape::VALUE => 1,
            shape::TUPLE | shape::DICT => MOST_COLUMNS,
            _ => 0,
        };
        ((1..=most).contains(&width) && (1..=body.len()).contains(&count)).then_some(())?;
        let stored = |at| {
            let name = if shape == shape::DICT {
                Token::Str(str::from_utf8(counted(&mut body)?).ok()?.as_bytes())
            } else {
                Token::Int(at as i64)
            };
            Some((name, counted(&mut body)?))
        };
        let mut stored = (0..width).map(stored).collect::<Option<Vec<_>>>()?;
        // Where a column is missing, a message is to list all that are there.
        if let Some(wanted) = &saved.columns {
            let is_wanted = |name: Token| wanted.iter().any(|own| name == Token::Str(own.as_bytes()));
            if stored.iter().filter(|(name, _)| is_wanted(*name)).count() == wanted.len().max(1) {
                stored.retain(|(name, _)| is_wanted(*name));
            }
        }
        let names = Names::new(stored.iter().map(|(name, _)| *name));
        (body.is_empty() && names.repeated().is_none()).then_some(())?;
        let columns =
            stored.iter().map(|(_, bytes)| column(bytes, count, has_pickles)).collect::<Option<_>>()?;
        Some(Self {
            shape,
            count: count as u32,
            rows: BatchRows { names, columns, arrays: None, arena: Default::default() },
        })
    }

    /// Whether its records are dicts.
    pub fn has_rows(&self) -> bool {
        self.shape == shape::DICT
    }

    #[inline(always)]
    pub fn try_for_each<E>(
        &self,
        rows: std::ops::Range<u32>,
        mut visit: impl FnMut(u32, Value) -> Result<(), E>,
    ) -> Result<(), E> {
        let (table, mut cells) =
            (&self.rows as &dyn Table, vec![Value::scalar(Token::None); self.rows.columns.len()]);
        for row in rows {
            let record = if self.has_rows() {
                Value::row(&table, row)
            } else {
                cells.iter_mut().enumerate().for_each(|(at, cell)| *cell = self.rows.cell(row, at));
                if self.shape == shape::TUPLE { Value::new(Token::Tuple(0), &cells) } else { cells[0] }
            };
            visit(row, record)?;
        }
        Ok(())
    }
}

fn column(mut bytes: &[u8], count: usize, has_pickles: &mut bool) -> Option<Cells> {
    let kind = byte(&mut bytes)?;
    if kind == kind::ANY {
        return Some(Cells::encoded(bytes.to_vec(), values::edges(bytes, count, has_pickles)?));
    }
    let &[exponent, width, has_nulls @ (0 | 1)] = bytes.split_off(..3)? else { return None };
    let least = i64::from_le_bytes(*bytes.split_off(..8)?.first_chunk()?);
    let present = bytes.split_off(..count.div_ceil(8) * usize::from(has_nulls))?;
    let nulls =
        (has_nulls == 1).then(|| NullBuffer::new(BooleanBuffer::new(Buffer::from(present), 0, count)));
    let distances = bytes.split_off(..count * usize::from(width))?;
    macro_rules! widened {
        ($type:ty) => {
            distances
                .as_chunks()
                .0
                .iter()
                .map(|one| least.wrapping_add(<$type>::from_le_bytes(*one) as i64))
                .collect()
        };
    }
    let numbers: Vec<i64> = match width {
        1 => widened!(u8),
        2 => widened!(u16),
        4 => widened!(u32),
        8 => widened!(u64),
        _ => return None,
    };
    let are_within = |range: std::ops::RangeInclusive<i64>| {
        numbers.iter().fold(true, |all, one| all & range.contains(one))
    };
    let array: ArrayRef = match kind {
        kind::STR if are_within(0..=bytes.len().min(i32::MAX as usize) as i64) => {
            (i32::try_from(numbers.iter().sum::<i64>()).ok()? as usize == bytes.len()).then_some(())?;
            let ends = OffsetBuffer::from_lengths(numbers.iter().map(|&length| length as usize));
            Arc::new(StringArray::try_new(ends, Buffer::from(std::mem::take(&mut bytes)), nulls).ok()?)
        }
        kind::INT => Arc::new(Int64Array::new(numbers.into(), nulls)),
        kind::FLOAT => Arc::new(Float64Array::new(
            numbers.iter().map(|&bits| f64::from_bits(bits as u64)).collect(),
            nulls,
        )),
        kind::DATE if are_within(values::DAYS) => {
            Arc::new(Date32Array::new(numbers.iter().map(|&days| days as i32).collect(), nulls))
        }
        kind::DATE_TIME | kind::UTC_DATE_TIME if are_within(values::MICROS) => {
            let zone = (kind == kind::UTC_DATE_TIME).then_some("UTC");
            Arc::new(TimestampMicrosecondArray::new(numbers.into(), nulls).with_timezone_opt(zone))
        }
        kind::DECIMAL => {
            let kind = DataType::Decimal64(18, (exponent as i8).checked_neg()?);
            Arc::new(Decimal64Array::new(numbers.into(), nulls).with_data_type(kind))
        }
        _ => return None,
    };
    Cells::new(&Field::new("", array.data_type().clone(), true), &array, None)
        .ok()
        .filter(|_| bytes.is_empty())
}
