//! Makes a block of records.

use super::{HEADER, MOST_COLUMNS, codec, kind, shape};
use crate::typed::digest::Digest;
use crate::typed::frames::Marker;
use crate::typed::time::Clock;
use crate::typed::{Token, short, token};

type Compress<'a> = dyn Fn(&[u8]) -> Vec<u8> + 'a;

/// A block, and what its records showed.
pub struct Written {
    pub bytes: Vec<u8>,
    pub digest: Digest,
    pub has_pickles: bool,
}

/// `stretches` have the tokens of whole records, at least one. `compress` comes with whether it is gzip's.
pub fn write_block<'a>(
    stretches: impl Iterator<Item = &'a [u8]> + Clone,
    marker: &Marker,
    compress: Option<(bool, &Compress)>,
) -> Written {
    let mut table = Table::like(stretches.clone().next().unwrap_or(&[0]));
    if !stretches.clone().all(|records| table.extend(records)) {
        table = Table::like(&[0]);
        stretches.for_each(|records| _ = table.extend(records));
    }
    let mut bytes = Vec::with_capacity(table.bytes + 1024);
    bytes.extend(marker.iter().chain(&[0; HEADER - 16]).chain(&[codec::NONE]));
    let has_pickles = table.write(&mut bytes);
    if let Some((is_gzip, compress)) = compress {
        let (length, packed) = (bytes.len() - HEADER - 1, compress(&bytes[HEADER + 1..]));
        bytes.truncate(HEADER);
        bytes.push(if is_gzip { codec::GZIP } else { codec::ZSTD });
        bytes.extend((length as u32).to_le_bytes().iter().chain(&packed));
    }
    let (header, payload) = bytes.split_at_mut(HEADER);
    header[16..20].copy_from_slice(&(payload.len() as u32).to_le_bytes());
    header[20..].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
    Written { bytes, digest: table.digest, has_pickles }
}

/// Records of one shape, as the tokens of each cell.
struct Table<'a> {
    shape: u8,
    /// The token that starts each record, and those of a dict's names.
    head: &'a [u8],
    names: Vec<&'a [u8]>,
    columns: Vec<Vec<&'a [u8]>>,
    bytes: usize,
    digest: Digest,
}

impl<'a> Table<'a> {
    /// For records like the first of these.
    fn like(records: &'a [u8]) -> Self {
        let (mut rest, mut names) = (records, Vec::new());
        let (first, head) = (Token::read(&mut rest), &records[..records.len() - rest.len()]);
        let (shape, head, width) = match first {
            Token::Tuple(width @ 1..=MOST_COLUMNS) => (shape::TUPLE, head, width),
            Token::Dict(width @ 1..=MOST_COLUMNS) => {
                names.extend(
                    (0..2 * width).map(|_| token::take(&mut rest)).collect::<Vec<_>>().iter().step_by(2),
                );
                (shape::DICT, head, width)
            }
            _ => (shape::VALUE, &[][..], 1),
        };
        if names.iter().any(|&name| !matches!(Token::peek(name), Token::Str(_))) {
            return Self::like(&[0]);
        }
        Self { shape, head, names, columns: vec![Vec::new(); width], bytes: 0, digest: Digest::default() }
    }

    /// False if a record has another shape.
    fn extend(&mut self, mut records: &'a [u8]) -> bool {
        self.bytes += records.len();
        let passes = |start: &[u8], records: &mut &[u8]| {
            records.split_off(..start.len()).is_some_and(|own| short::are_equal(own, start))
        };
        while !records.is_empty() {
            let whole = records;
            if !passes(self.head, &mut records) {
                return false;
            }
            for (at, column) in self.columns.iter_mut().enumerate() {
                if self.names.get(at).is_some_and(|name| !passes(name, &mut records)) {
                    return false;
                }
                column.push(token::take(&mut records));
            }
            self.digest.add(&whole[..whole.len() - records.len()]);
        }
        true
    }

    /// Says whether any value is a pickle.
    fn write(&self, out: &mut Vec<u8>) -> bool {
        out.extend((self.columns[0].len() as u32).to_le_bytes());
        out.push(self.shape);
        out.extend((self.columns.len() as u32).to_le_bytes());
        let (mut typed, mut has_pickles) = (Typed::default(), false);
        for (at, cells) in self.columns.iter().enumerate() {
            if let Some(Token::Str(name)) = self.names.get(at).map(|name| Token::peek(name)) {
                out.extend((name.len() as u32).to_le_bytes().iter().chain(name));
            }
            let start = out.len();
            out.extend([0; 4]);
            match typed.fill(cells) {
                Some(kind) => typed.write(kind, out),
                None => {
                    out.push(kind::ANY);
                    cells.iter().for_each(|cell| short::extend(out, cell));
                    has_pickles |= holds_pickle(&out[start + 5..]);
                }
            }
            let length = (out.len() - start - 4) as u32;
            out[start..start + 4].copy_from_slice(&length.to_le_bytes());
        }
        has_pickles
    }
}

fn holds_pickle(mut tokens: &[u8]) -> bool {
    std::iter::from_fn(|| (!tokens.is_empty()).then(|| Token::read(&mut tokens)))
        .any(|token| matches!(token, Token::Opaque(_)))
}

/// A column whose cells are numbers of one kind, or strings.
#[derive(Default)]
struct Typed {
    /// For strings, their lengths.
    numbers: Vec<i64>,
    nulls: Vec<usize>,
    text: Vec<u8>,
}

impl Typed {
    /// Returns the kind, with a decimal's exponent, unless the cells have several or none.
    fn fill(&mut self, cells: &[&[u8]]) -> Option<(u8, i8)> {
        self.numbers.clear();
        self.nulls.clear();
        self.text.clear();
        let mut all = None;
        for cell in cells {
            let (own, exponent, number) = match Token::peek(cell) {
                Token::None => {
                    self.nulls.push(self.numbers.len());
                    self.numbers.push(0);
                    continue;
                }
                Token::Int(number) => (kind::INT, 0, number),
                Token::Float(number) => (kind::FLOAT, 0, number.to_bits() as i64),
                Token::Str(text) => {
                    short::extend(&mut self.text, text);
                    (kind::STR, 0, text.len() as i64)
                }
                Token::Date(days) => (kind::DATE, 0, days.into()),
                Token::DateTime(Clock { micros, offset: None }) => (kind::DATE_TIME, 0, micros),
                Token::DateTime(Clock { micros, offset: Some(0) }) => (kind::UTC_DATE_TIME, 0, micros),
                Token::Decimal(number) => (
                    kind::DECIMAL,
                    i8::try_from(number.exponent).ok().filter(|&own| own > i8::MIN)?,
                    number.units,
                ),
                _ => return None,
            };
            (*all.get_or_insert((own, exponent)) == (own, exponent)).then(|| self.numbers.push(number))?;
        }
        all
    }

    fn write(&self, (kind, exponent): (u8, i8), out: &mut Vec<u8>) {
        let (least, most) = self
            .numbers
            .iter()
            .fold((i64::MAX, i64::MIN), |(least, most), &one| (least.min(one), most.max(one)));
        let width = (most.abs_diff(least).max(1).ilog2() / 8 + 1).next_power_of_two() as u8;
        out.extend([kind, exponent as u8, width, u8::from(!self.nulls.is_empty())]);
        out.extend(least.to_le_bytes());
        if !self.nulls.is_empty() {
            let start = out.len();
            out.resize(start + self.numbers.len().div_ceil(8), 0xff);
            self.nulls.iter().for_each(|row| out[start + row / 8] &= !(1 << (row % 8)));
        }
        let distances = self.numbers.iter().map(|number| number.abs_diff(least));
        match width {
            1 => out.extend(distances.map(|one| one as u8)),
            2 => out.extend(distances.flat_map(|one| (one as u16).to_le_bytes())),
            4 => out.extend(distances.flat_map(|one| (one as u32).to_le_bytes())),
            _ => out.extend(distances.flat_map(u64::to_le_bytes)),
        }
        out.extend_from_slice(&self.text);
    }
}
