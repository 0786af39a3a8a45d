//! Picks one field out of a line.

use memchr::memmem::Finder;

use crate::runtime::platform::places_of;

pub struct Field {
    /// From zero.
    index: usize,
    /// Without one, fields are separated by runs of blanks.
    separator: Option<Finder<'static>>,
}

impl Field {
    pub fn new(number: usize, separator: Option<&[u8]>) -> Self {
        Self { index: number - 1, separator: separator.map(|separator| Finder::new(separator).into_owned()) }
    }

    /// The field of the line that is the first `length` of these bytes. Empty where it has too few fields.
    #[inline(always)]
    pub fn of<'a>(&self, bytes: &'a [u8], length: usize) -> &'a [u8] {
        let (start, end) = match self.separator.as_ref().map(|separator| (separator, separator.needle())) {
            None => {
                let mut carry = 0;
                let edges = |block: &_| {
                    let words = !(places_of(b' ', block) | places_of(b'\t', block));
                    words ^ (words << 1 | std::mem::replace(&mut carry, words >> 63))
                };
                marks_from(bytes, length, self.index.saturating_mul(2), edges)
            }
            Some((_, &[separator])) => {
                let (mark, next) = marks_from(bytes, length, self.index.saturating_sub(1), |block| {
                    places_of(separator, block)
                });
                if self.index == 0 { (0, mark) } else { (next.min(mark + 1), next) }
            }
            Some((separator, needle)) => {
                let mut marks = separator.find_iter(&bytes[..length]);
                let start =
                    self.index.checked_sub(1).map_or(Some(0), |nth| Some(marks.nth(nth)? + needle.len()));
                (start.unwrap_or(length), marks.next().unwrap_or(length))
            }
        };
        &bytes[start..end]
    }
}

/// The places of the `nth` mark and the one after it, or `length` for those that the line lacks. Marks are
/// found 64 bytes at a time, since a loop over bytes would mispredict at every field.
#[inline(always)]
fn marks_from(
    bytes: &[u8],
    length: usize,
    mut nth: usize,
    mut marks_of: impl FnMut(&[u8; 64]) -> u64,
) -> (usize, usize) {
    let mut first = None;
    for base in (0..length).step_by(64) {
        let mut marks = match bytes[base..].first_chunk() {
            Some(block) => marks_of(block),
            None => marks_of(&std::array::from_fn(|at| bytes.get(base + at).copied().unwrap_or(0))),
        };
        while nth > 0 && marks != 0 {
            (nth, marks) = (nth - 1, marks & (marks - 1));
        }
        while marks != 0 {
            let place = length.min(base + marks.trailing_zeros() as usize);
            if let Some(first) = first.replace(place) {
                return (first, place);
            }
            marks &= marks - 1;
        }
    }
    (first.unwrap_or(length), length)
}
