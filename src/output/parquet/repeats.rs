//! Judges whether a column's values repeat, and finds the repeats among strings.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;

use crate::runtime::platform::prefetch;
use crate::typed::short;

const SAMPLE: usize = 2048;
/// The words of so many strings stay in cache.
const CACHED: usize = 1024;

/// Whether a flat column has too many different values to gain much from a dictionary, judging by its first values.
pub fn are_rare(column: &ArrayRef) -> bool {
    if column.data_type().is_nested() {
        return false;
    }
    let (data, rows) = (column.to_data(), column.len().min(SAMPLE));
    let (kind, width, nulls) = (data.data_type(), data.data_type().primitive_width(), column.nulls());
    let cell = |row: usize| match width {
        Some(width) => Some(&data.buffers()[0][(data.offset() + row) * width..][..width]),
        None => match kind {
            DataType::Utf8 => Some(column.as_string::<i32>().value(row).as_bytes()),
            DataType::LargeUtf8 => Some(column.as_string::<i64>().value(row).as_bytes()),
            DataType::Utf8View => Some(column.as_string_view().value(row).as_bytes()),
            _ => None,
        },
    };
    // Values are told apart by their hashes alone, which is good enough for an estimate.
    let (hasher, mut counts) =
        (ahash::RandomState::with_seed(1), vec![(0_u32, 0_u32); (4 * rows).next_power_of_two()]);
    for row in (0..rows).filter(|&row| nulls.is_none_or(|nulls| nulls.is_valid(row))) {
        let hash = hasher.hash_one(cell(row));
        let mut at = hash as usize & (counts.len() - 1);
        while counts[at].1 > 0 && counts[at].0 != (hash >> 32) as u32 {
            at = (at + 1) & (counts.len() - 1);
        }
        counts[at] = ((hash >> 32) as u32, counts[at].1 + 1);
    }
    let [never, once, twice] =
        [0, 1, 2].map(|times| counts.iter().filter(|(_, count)| *count == times).count());
    // Chao's estimate of how many there are. Strings cost more to look up, and compress better as they are.
    let different = counts.len() - never + once * once.saturating_sub(1) / (2 * twice + 2);
    once == rows || different > if column.data_type().is_primitive() { 32_000 } else { 10_000 }
}

/// A short string with zeros after it and its length in the last byte. Of a long one, its hash and `LONG`.
type Words = [u64; 4];
const LONG: u64 = u64::MAX;
/// How many strings are looked up together.
const STEP: usize = 64;

/// Numbers strings in the order in which they first come.
#[derive(Default)]
pub struct Dictionary {
    /// One more than a key, or 0, at or after the place that its hash gives. Most are empty.
    places_of_keys: Vec<u32>,

    /// For each key, its string's words, and where its text is in the page.
    words: Vec<Words>,
    places: Vec<std::ops::Range<usize>>,
    page: Vec<u8>,
    hasher: ahash::RandomState,
}

impl Dictionary {
    /// Appends the key of each of `count` strings. `cell` gives some bytes that start with one, and its length.
    #[inline(always)]
    pub fn extend<'a>(
        &mut self,
        count: usize,
        cell: impl Fn(usize) -> (&'a [u8], usize),
        keys: &mut Vec<u32>,
    ) {
        if 4 * (self.len() + count) >= self.places_of_keys.len() {
            self.grow(count);
        }
        // A large dictionary misses the cache twice for each string, so each step is taken for several. Their words
        // are kept apart, since a wide read of what narrow writes have just stored would stall.
        let (mut sought, mut places, mask) = ([[0; STEP]; 4], [0; STEP], self.places_of_keys.len() - 1);
        for first in (0..count).step_by(STEP) {
            let count = STEP.min(count - first);
            for at in 0..count {
                let ((bytes, length), mut spare) = (cell(first + at), None);
                let words = match bytes.first_chunk() {
                    _ if length >= 32 => [self.hash_of(&bytes[..length]), 0, 0, LONG],
                    Some(bytes) => padded(bytes, length),
                    None => padded(spare.insert(lengthened(bytes)), length),
                };
                (sought[0][at], sought[1][at], sought[2][at], sought[3][at]) =
                    (words[0], words[1], words[2], words[3]);
                places[at] = hash(words) as usize & mask;
                prefetch(self.places_of_keys.as_ptr().wrapping_add(places[at]));
            }
            for &place in &places[..if self.len() > CACHED { count } else { 0 }] {
                let words = self.words.as_ptr().wrapping_add(self.places_of_keys[place] as usize);
                prefetch(words.wrapping_sub(1));
                prefetch(words.wrapping_byte_sub(1));
            }
            for at in 0..count {
                let (mut place, text) = (places[at], || {
                    let (bytes, length) = cell(first + at);
                    &bytes[..length]
                });
                places[at] = loop {
                    let Some(key) = self.places_of_keys[place].checked_sub(1) else {
                        break self.add(
                            [sought[0][at], sought[1][at], sought[2][at], sought[3][at]],
                            text(),
                            place,
                        );
                    };
                    let own = &self.words[key as usize];
                    if (0..4).fold(0, |differs, word| differs | (own[word] ^ sought[word][at])) == 0
                        && (own[3] != LONG || self.text(key) == text())
                    {
                        break key;
                    }
                    place = (place + 1) & mask;
                } as usize;
            }
            keys.extend(places[..count].iter().map(|&key| key as u32));
        }
    }

    #[cold]
    fn grow(&mut self, more: usize) {
        let mask = (12 * (self.len() + more + 1)).next_power_of_two() - 1;
        self.places_of_keys = vec![0; mask + 1];
        for (words, number) in self.words.iter().zip(1..) {
            let mut place = hash(*words) as usize & mask;
            while self.places_of_keys[place] != 0 {
                place = (place + 1) & mask;
            }
            self.places_of_keys[place] = number;
        }
    }

    #[cold]
    fn text(&self, key: u32) -> &[u8] {
        &self.page[self.places[key as usize].clone()]
    }

    #[inline(never)]
    fn hash_of(&self, text: &[u8]) -> u64 {
        self.hasher.hash_one(text)
    }

    #[inline(never)]
    fn add(&mut self, words: Words, text: &[u8], place: usize) -> u32 {
        let key = self.words.len() as u32;
        put_plain(&mut self.page, text, text.len());
        self.places.push(self.page.len() - text.len()..self.page.len());
        self.words.push(words);
        self.places_of_keys[place] = key + 1;
        key
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    /// The strings as Parquet's dictionary page has them.
    pub fn page(&self) -> &[u8] {
        &self.page
    }

    pub fn strings(&self) -> impl Iterator<Item = &[u8]> {
        self.places.iter().map(|place| &self.page[place.clone()])
    }
}

/// Appends the first `length` of these bytes in Parquet's plain encoding.
#[inline(always)]
pub fn put_plain(out: &mut Vec<u8>, bytes: &[u8], length: usize) {
    short::put_all(out, (length as u32).to_le_bytes());
    short::append(out, bytes, length);
}

#[inline(always)]
fn hash(words: Words) -> u64 {
    let product = u128::from(words[0] ^ words[2].rotate_left(29) ^ 0x243f_6a88_85a3_08d3)
        * u128::from(words[1] ^ words[3].rotate_left(11) ^ 0x9e37_79b9_7f4a_7c15);
    (product >> 64) as u64 ^ product as u64
}

#[cold]
fn lengthened(bytes: &[u8]) -> [u8; 32] {
    std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0))
}

/// The first `length` bytes, which are under 32. It takes no branch on that length, which would be mispredicted.
#[inline(always)]
fn padded(bytes: &[u8; 32], length: usize) -> Words {
    const MASKS: [u8; 64] = {
        let (mut masks, mut at) = ([0; 64], 0);
        while at < 32 {
            masks[at] = 0xff;
            at += 1;
        }
        masks
    };
    let mask = &MASKS[32 - length..][..32];
    let word =
        |at: usize| u64::from_le_bytes(bytes.as_chunks().0[at]) & u64::from_le_bytes(mask.as_chunks().0[at]);
    [word(0), word(1), word(2), word(3) | (length as u64) << 56]
}
