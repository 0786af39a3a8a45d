//! Sets of characters. ASCII is looked up or compared sixteen bytes at a time, and the rest is worked out.

use serde::Deserialize;

use crate::compile::model::Text;
use crate::compile::unicode::Trait;
use crate::compile::{M, need};
use crate::runtime::platform::{Lanes, Span, for_each_mask};

/// These match ASCII letters when case is ignored.
const FOLDING_TO_ASCII: [u32; 4] = [0x130, 0x131, 0x17f, 0x212a];
const MOST_SPANS: usize = 4;

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Members {
    pub ranges: Vec<(u32, u32)>,
    /// Each with whether it is the category itself and not all else.
    pub categories: Vec<(Category, bool)>,
    pub is_negated: bool,
    pub ignores_case: bool,
    /// Whether categories and cases are those of ASCII alone.
    pub is_ascii: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Digit,
    Space,
    Word,
}

impl Category {
    fn has_ascii(self, byte: u8, is_ascii: bool) -> bool {
        match self {
            Self::Digit => byte.is_ascii_digit(),
            Self::Space => Trait::Space.holds_for_ascii(byte) && !(is_ascii && (0x1c..0x20).contains(&byte)),
            Self::Word => byte == b'_' || byte.is_ascii_alphanumeric(),
        }
    }

    #[inline(always)]
    pub fn has(self, m: M, code: u32, is_ascii: bool) -> Option<bool> {
        match (code, self) {
            (..0x80, _) => Some(self.has_ascii(code as u8, is_ascii)),
            _ if is_ascii => Some(false),
            (_, Self::Digit) => m.has_trait(code, Trait::Decimal),
            (_, Self::Space) => m.has_trait(code, Trait::Space),
            (_, Self::Word) => m.has_trait(code, Trait::Alnum),
        }
    }
}

impl Members {
    fn is_in_ranges(&self, code: u32) -> bool {
        self.ranges.iter().any(|&(first, last)| (first..=last).contains(&code))
    }

    /// The one character that it is.
    pub fn only(&self) -> Option<u32> {
        let &[(first, last)] = &self.ranges[..] else { return None };
        let has_cases = self.ignores_case
            && u8::try_from(first).map_or(true, |byte| byte.is_ascii_alphabetic() || byte >= 0x80);
        (first == last && self.categories.is_empty() && !self.is_negated && !has_cases).then_some(first)
    }

    fn has_wide(&self, m: M, code: u32) -> Option<bool> {
        let is_sure = !FOLDING_TO_ASCII.contains(&code) && self.ranges.iter().all(|&(_, last)| last < 0x80);
        need(is_sure || !self.ignores_case || self.is_ascii)?;
        let mut categories = self.categories.iter();
        let has = categories.try_fold(self.is_in_ranges(code), |any, (category, is_itself)| {
            Some(any || category.has(m, code, self.is_ascii)? == *is_itself)
        });
        Some(has? != self.is_negated)
    }
}

pub struct Class {
    /// In a string, no byte past ASCII is in the table.
    pub bytes: [bool; 256],
    /// Whether a character past ASCII may be in it.
    pub is_wide: bool,
    /// The table as a few spans of bytes, if it can be.
    spans: Option<[Span; MOST_SPANS]>,
    members: Members,
}

impl Class {
    pub fn new(members: Members, is_bytes: bool) -> Self {
        let has = |byte: u8| {
            let other = if members.ignores_case && byte.is_ascii_alphabetic() { byte ^ 0x20 } else { byte };
            let in_category = |&(category, is_itself): &(Category, bool)| {
                category.has_ascii(byte, members.is_ascii) == is_itself
            };
            let has = members.is_in_ranges(byte.into())
                || members.is_in_ranges(other.into())
                || members.categories.iter().any(in_category);
            has != members.is_negated && (is_bytes || byte < 0x80)
        };
        let is_narrow = members.categories.is_empty()
            && !members.is_negated
            && !members.ignores_case
            && members.ranges.iter().all(|&(_, last)| last < 0x80);
        Self {
            is_wide: !is_bytes && !is_narrow,
            members: members.clone(),
            ..Self::of_bytes(std::array::from_fn(|byte| has(byte as u8)))
        }
    }

    pub fn of_bytes(bytes: [bool; 256]) -> Self {
        let (mut spans, mut start) = (Vec::new(), 0);
        for run in bytes.chunk_by(|one, other| one == other) {
            spans.extend(run[0].then(|| Span::new(start as u8, (start + run.len() - 1) as u8)));
            start += run.len();
        }
        let spans = (1..=MOST_SPANS)
            .contains(&spans.len())
            .then(|| std::array::from_fn(|at| spans[at % spans.len()]));
        Self { bytes, is_wide: false, spans, members: Members::default() }
    }

    /// The size of the character at this byte if it is a member, and else 0.
    #[inline(always)]
    pub fn size_at(&self, m: M, text: Text, at: usize) -> Option<usize> {
        match text.bytes.get(at) {
            Some(&byte) if self.bytes[usize::from(byte)] => Some(1),
            Some(0x80..) if self.is_wide => self.wide_size_at(m, text, at),
            _ => Some(0),
        }
    }

    fn wide_size_at(&self, m: M, text: Text, at: usize) -> Option<usize> {
        let (code, size) = text.at(at);
        Some(if self.members.has_wide(m, code)? { size } else { 0 })
    }

    /// The first byte from `at` on for which the table says `wanted`, or else the end.
    #[inline(always)]
    pub fn skip(&self, bytes: &[u8], mut at: usize, wanted: bool) -> usize {
        if let (Some(spans), Some(last)) = (&self.spans, bytes.len().checked_sub(16)) {
            while at < bytes.len() {
                let start = at.min(last);
                let found = Lanes::new(bytes[start..].first_chunk().unwrap_or(&[0; 16])).within_any(spans);
                let bits = (if wanted { found } else { !found & 0xffff }) >> (at - start);
                if bits != 0 {
                    return at + bits.trailing_zeros() as usize;
                }
                at = start + 16;
            }
            return bytes.len();
        }
        at + bytes[at..].iter().take_while(|&&byte| self.bytes[usize::from(byte)] != wanted).count()
    }

    /// Moves on from `start`, but not past the first place where `least` bytes of the table follow one another.
    #[inline(always)]
    pub fn skip_to_run(&self, bytes: &[u8], mut start: usize, least: usize) -> usize {
        let (Some(spans), least) = (&self.spans, least.min(32)) else { return self.skip(bytes, start, true) };
        while start + least <= bytes.len() {
            let mut runs = 0;
            for_each_mask(
                &bytes[start..],
                |lanes| lanes.within_any(spans),
                |_, bits| {
                    runs = bits;
                    None
                },
            );
            // Each bit comes to say that so many members start there.
            let mut length = 1;
            while length < least {
                let more = length.min(least - length);
                (runs, length) = (runs & runs >> more, length + more);
            }
            if runs != 0 {
                return start + runs.trailing_zeros() as usize;
            }
            start += 65 - least;
        }
        bytes.len()
    }

    /// Where a run of up to `most` members from `start` ends, and how many it has.
    #[inline(always)]
    pub fn run(&self, m: M, text: Text, start: usize, most: usize) -> Option<(usize, usize)> {
        let (mut at, mut count) = (start, 0);
        loop {
            let narrow = (self.skip(text.bytes, at, false) - at).min(most - count);
            (at, count) = (at + narrow, count + narrow);
            match if text.is_narrow || count == most { 0 } else { self.size_at(m, text, at)? } {
                0 => return Some((at, count)),
                size => (at, count) = (at + size, count + 1),
            }
        }
    }
}
