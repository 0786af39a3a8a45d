//! The case and the kinds of a text's characters.

use super::prelude::*;
use super::splitting::split;
use crate::compile::unicode::{Case, Trait};

pub fn define(t: &mut Table) {
    t.member(TEXT, "lower()", |m, [text]| in_case(m, text.text()?, Case::Lower));
    t.member(TEXT, "upper()", |m, [text]| in_case(m, text.text()?, Case::Upper));
    t.member(STR, "casefold()", |m, [text]| in_case(m, text.text()?, Case::Folded));
    t.member(STR, "capitalize()", |m, [text]| m.string(|out| capitalize(m, text.text()?, out)));
    t.member(STR, "title()", |m, [text]| {
        let mut follows_cased = false;
        recase(m, text, |code| {
            Some(if std::mem::replace(&mut follows_cased, is_cased(m, code)?) {
                Case::Lower
            } else {
                Case::Title
            })
        })
    });
    t.member(STR, "swapcase()", |m, [text]| {
        need(text.text()?.is_narrow)?;
        recase(m, text, |code| Some(if m.has_trait(code, Trait::Upper)? { Case::Lower } else { Case::Upper }))
    });
    t.function("string.capwords(s)", |m, [text]| {
        let words = split(m, text.text().filter(|text| !text.is_bytes)?, Obj::NONE, usize::MAX)?.items();
        m.string(|out| {
            words.iter().enumerate().try_for_each(|(at, word)| {
                out.extend((at > 0).then_some(b' '));
                capitalize(m, word.get().text()?, out)
            })
        })
    });
    t.member(TEXT, "isalpha()", |m, [text]| are_all(m, text, Trait::Alpha));
    t.member(TEXT, "isalnum()", |m, [text]| are_all(m, text, Trait::Alnum));
    t.member(TEXT, "isdigit()", |m, [text]| are_all(m, text, Trait::Digit));
    t.member(STR, "isdecimal()", |m, [text]| are_all(m, text, Trait::Decimal));
    t.member(STR, "isnumeric()", |m, [text]| are_all(m, text, Trait::Numeric));
    t.member(STR, "isspace()", |m, [text]| are_all(m, text, Trait::Space));
    t.member(STR, "isprintable()", |m, [text]| {
        if text.truth(m)? { are_all(m, text, Trait::Printable) } else { Some(Obj::bool(true)) }
    });
    t.member(TEXT, "isascii()", |_, [text]| Some(Obj::bool(text.text()?.bytes.is_ascii())));
    t.member(STR, "islower()", |m, [text]| is_in_case(m, text, |_| Trait::Lower));
    t.member(STR, "isupper()", |m, [text]| is_in_case(m, text, |_| Trait::Upper));
    t.member(STR, "istitle()", |m, [text]| {
        is_in_case(m, text, |follows_cased| if follows_cased { Trait::Lower } else { Trait::Title })
    });
    t.member(STR, "isidentifier()", |_, [text]| {
        let bytes = text.text().filter(|text| text.is_narrow)?.bytes;
        let is_word = bytes.iter().all(|&byte| byte == b'_' || byte.is_ascii_alphanumeric());
        Some(Obj::bool(is_word && bytes.first().is_some_and(|first| !first.is_ascii_digit())))
    });
}

#[inline(always)]
fn in_case<'a>(m: M<'a>, text: Text<'a>, case: Case) -> Out<'a> {
    if !text.is_narrow {
        return recase(m, text.into(), |_| Some(case));
    }
    let change = |bytes: &mut [u8]| {
        if case == Case::Upper { bytes.make_ascii_uppercase() } else { bytes.make_ascii_lowercase() }
    };
    // A word is changed in one step, with no loop over its length.
    if text.bytes.len() <= 16 {
        let mut padded = crate::typed::short::words(text.bytes).to_le_bytes();
        change(&mut padded);
        return Some(text.like(&m.alloc(padded)?[..text.bytes.len()]));
    }
    let bytes = m.keep_to_change(text.bytes)?;
    change(bytes);
    Some(text.like(bytes))
}

fn recase<'a>(m: M<'a>, text: Obj<'a>, mut case_of: impl FnMut(u32) -> Option<Case>) -> Out<'a> {
    m.string(|out| {
        text.text()?
            .characters()
            .try_for_each(|character| m.write_case(character, case_of(character.0)?, out))
    })
}

fn capitalize(m: M, text: Text, out: &mut Vec<u8>) -> Option<()> {
    let mut characters = text.characters().enumerate();
    characters.try_for_each(|(at, character)| {
        m.write_case(character, if at == 0 { Case::Title } else { Case::Lower }, out)
    })
}

fn is_cased(m: M, code: u32) -> Option<bool> {
    Some(m.has_trait(code, Trait::Lower)? || m.has_trait(code, Trait::Title)?)
}

#[inline(always)]
fn are_all<'a>(m: M<'a>, text: Obj<'a>, wanted: Trait) -> Out<'a> {
    let text = text.text()?;
    let holds = match text.is_narrow {
        true => text.bytes.iter().all(|&byte| wanted.holds_for_ascii(byte)),
        false => {
            text.characters().try_fold(true, |all, (code, _)| Some(all && m.has_trait(code, wanted)?))?
        }
    };
    Some(Obj::bool(holds && !text.bytes.is_empty()))
}

/// Whether it has cased characters, each with the trait that goes with whether the one before it is cased.
fn is_in_case<'a>(m: M<'a>, text: Obj<'a>, wanted: fn(bool) -> Trait) -> Out<'a> {
    let (mut has_any, mut follows_cased) = (false, false);
    for (code, _) in text.text()?.characters() {
        let is_cased = is_cased(m, code)?;
        if is_cased && !m.has_trait(code, wanted(follows_cased))? {
            return Some(Obj::bool(false));
        }
        (has_any, follows_cased) = (has_any | is_cased, is_cased);
    }
    Some(Obj::bool(has_any))
}
