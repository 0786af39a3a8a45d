//! What Python says of each character. Its tables change from version to version, so it is asked, a block at a time.

use std::sync::OnceLock;

use serde::Deserialize;

use super::model::Text;
use super::{Machine, need};

#[derive(Deserialize)]
pub struct Character {
    /// A bit for each `Trait`.
    traits: u16,
    /// Each `Case` of it. There are none if all are the character itself.
    cases: Vec<String>,
    category: String,
    combining: u8,
    /// Its canonical and its compatible decomposition. There are none if both are the character itself.
    decompositions: Vec<String>,
    /// Whether it may join the character before it, or is not left as it is, in a composed form.
    composes: bool,
}

/// In the order of `TRAITS` in `rmr._compile.oracle`.
#[derive(Clone, Copy)]
pub enum Trait {
    Alpha,
    Alnum,
    Decimal,
    Digit,
    Numeric,
    Space,
    Lower,
    Upper,
    /// Upper or title case.
    Title,
    Printable,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Case {
    Lower,
    Upper,
    Title,
    Folded,
}

static BLOCKS: [OnceLock<Box<[Character]>>; 0x1100] = [const { OnceLock::new() }; _];

impl Trait {
    #[inline(always)]
    pub fn holds_for_ascii(self, byte: u8) -> bool {
        match self {
            Self::Alpha => byte.is_ascii_alphabetic(),
            Self::Alnum => byte.is_ascii_alphanumeric(),
            Self::Decimal | Self::Digit | Self::Numeric => byte.is_ascii_digit(),
            Self::Space => matches!(byte, 9..=13 | 0x1c..=b' '),
            Self::Lower => byte.is_ascii_lowercase(),
            Self::Upper | Self::Title => byte.is_ascii_uppercase(),
            Self::Printable => matches!(byte, b' '..0x7f),
        }
    }
}

impl Machine<'_> {
    fn character(&self, code: u32) -> Option<&'static Character> {
        let block = BLOCKS.get(code as usize >> 8)?;
        if block.get().is_none() {
            // Waiting for another thread's answer could be waiting for the interpreter's lock while holding it.
            drop(block.set(self.or_fail(self.oracle().characters(code & !0xff))?.into()));
        }
        block.get()?.get(code as usize & 0xff)
    }

    #[inline(always)]
    pub(super) fn has_trait(&self, code: u32, wanted: Trait) -> Option<bool> {
        match code {
            ..0x80 => Some(wanted.holds_for_ascii(code as u8)),
            _ => Some(self.character(code)?.traits >> wanted as u8 & 1 == 1),
        }
    }

    /// Its general category and its combining class.
    pub(super) fn category(&self, code: u32) -> Option<(&'static [u8], u8)> {
        self.character(code).map(|character| (character.category.as_bytes(), character.combining))
    }

    /// The text in one of Unicode's normal forms. It declines if characters must be joined or reordered.
    pub(super) fn write_normalized(&self, form: &[u8], text: Text, out: &mut Vec<u8>) -> Option<()> {
        text.characters().try_for_each(|(code, bytes)| {
            let character = self.character(code)?;
            if form.ends_with(b"C") {
                let is_alike = character.decompositions.first() == character.decompositions.last();
                return need(!character.composes && (is_alike || form == b"NFC")).map(|()| out.extend(bytes));
            }
            out.extend(
                character.decompositions.get(usize::from(form == b"NFKD")).map_or(bytes, String::as_bytes),
            );
            Some(())
        })?;
        let mut written = Text { bytes: out, ..text }.characters();
        written
            .try_fold(0, |last, (code, _)| {
                Some(self.category(code)?.1).filter(|&class| class == 0 || class >= last)
            })
            .map(drop)
    }

    /// Appends a character, which has this code and these bytes, in a case.
    pub(super) fn write_case(
        &self,
        (code, bytes): (u32, &[u8]),
        case: Case,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        match (bytes, case) {
            ([byte], Case::Lower | Case::Folded) => out.push(byte.to_ascii_lowercase()),
            ([byte], _) => out.push(byte.to_ascii_uppercase()),
            // A capital sigma's small letter depends on its neighbours.
            (_, Case::Lower) if code == 0x3a3 => return None,
            _ => out.extend_from_slice(
                self.character(code)?.cases.get(case as usize).map_or(bytes, String::as_bytes),
            ),
        }
        Some(())
    }
}
