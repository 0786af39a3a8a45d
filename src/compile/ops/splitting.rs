//! Cutting strings and bytes into pieces.

use super::prelude::*;
use super::strings::{find, is_space, places, rfind, without_spaces};
use crate::runtime::platform::{Lanes, Span, for_each_mask};

const SPACES: [Span; 2] = [Span::new(9, 13), Span::new(0x1c, b' ')];
const BYTE_SPACES: [Span; 2] = [Span::new(9, 13), Span::new(b' ', b' ')];

pub fn define(t: &mut Table) {
    t.member(TEXT, "split(sep=, maxsplit=)", |m, [text, separator, most]| {
        split(m, text.text()?, separator, most.whole_or(-1)? as usize).map(Obj::of)
    });
    t.member(TEXT, "rsplit(sep=, maxsplit=)", |m, [text, separator, most]| {
        split_backward(m, text.text()?, separator, most.whole_or(-1)? as usize).map(Obj::of)
    });
    t.member(TEXT, "partition(sep, /)", |m, [text, separator]| partition(m, text.text()?, separator, false));
    t.member(TEXT, "rpartition(sep, /)", |m, [text, separator]| partition(m, text.text()?, separator, true));
    t.member(TEXT, "splitlines(keepends=)", |m, [text, keeps_ends]| {
        lines(m, text.text()?, keeps_ends.flag()?).map(Obj::of)
    });
}

/// At most `most` cuts are made.
pub(super) fn split<'a>(m: M<'a>, text: Text<'a>, separator: Obj<'a>, most: usize) -> Option<&'a List<'a>> {
    let quick = match separator.some().map(|separator| text.other(separator)) {
        Some(Some(&[separator])) => cut::<true>(m, text, most, |lanes| lanes.equal(separator)),
        None if text.is_narrow && text.is_bytes => {
            cut::<false>(m, text, most, |lanes| lanes.within_any(&BYTE_SPACES))
        }
        None if text.is_narrow => cut::<false>(m, text, most, |lanes| lanes.within_any(&SPACES)),
        _ => None,
    };
    quick.map_or_else(
        || split_any(m, text, separator, most),
        |pieces| m.alloc(List::over(pieces, pieces.len())),
    )
}

/// Cuts at the bytes that are marked. `None` if there are thousands of pieces.
#[inline(always)]
fn cut<'a, const KEEPS_EMPTY: bool>(
    m: M<'a>,
    text: Text<'a>,
    most: usize,
    marks: impl Fn(Lanes) -> u32,
) -> Option<&'a [Slot<'a>]> {
    let (bytes, mut start, mut is_full) = (text.bytes, 0, false);
    let pieces = m.arena.filled(
        #[inline(always)]
        |pieces| {
            // This ends early if enough cuts have been made, or if there is no room.
            for_each_mask(
                bytes,
                marks,
                #[inline(always)]
                |base, mut bits| {
                    while bits != 0 {
                        let at = base + bits.trailing_zeros() as usize;
                        if KEEPS_EMPTY || at > start {
                            need(pieces.len() < most)?;
                            is_full = pieces.push(Slot::new(text.like(bytes.get(start..at)?))).is_none();
                            need(!is_full)?;
                        }
                        (start, bits) = (at + 1, bits & (bits - 1));
                    }
                    Some(())
                },
            );
            need(!is_full)?;
            if KEEPS_EMPTY || start < bytes.len() {
                pieces.push(Slot::new(text.like(&bytes[start..])))
            } else {
                Some(())
            }
        },
    );
    pieces.map(|pieces| &*pieces)
}

fn split_any<'a>(m: M<'a>, text: Text<'a>, separator: Obj<'a>, most: usize) -> Option<&'a List<'a>> {
    let (bytes, mut start, pieces) = (text.bytes, 0, List::new(m, 8)?);
    let Some(separator) = separator.some() else { return words(m, text, most, pieces).map(|()| pieces) };
    let separator = text.other(separator).filter(|separator| !separator.is_empty())?;
    places(bytes, separator).take(most).try_for_each(|at| {
        pieces.push(m, text.like(&bytes[std::mem::replace(&mut start, at + separator.len())..at]))
    })?;
    pieces.push(m, text.like(&bytes[start..])).map(|()| pieces)
}

fn words<'a>(m: M<'a>, text: Text<'a>, most: usize, pieces: &List<'a>) -> Option<()> {
    let (bytes, mut start, mut at) = (text.bytes, 0, 0);
    while at < bytes.len() {
        let (code, size) = text.at(at);
        if is_space(m, text, code)? {
            if at > start {
                pieces.push(m, text.like(&bytes[start..at]))?;
            }
            start = at + size;
        } else if pieces.len() == most {
            break;
        }
        at += size;
    }
    if start < bytes.len() { pieces.push(m, text.like(&bytes[start..])) } else { Some(()) }
}

fn split_backward<'a>(m: M<'a>, text: Text<'a>, separator: Obj<'a>, most: usize) -> Option<&'a List<'a>> {
    let (pieces, mut rest) = (List::new(m, 4)?, text);
    if let Some(separator) = separator.some() {
        let separator = text.other(separator).filter(|separator| !separator.is_empty())?;
        while let Some(at) = rfind(rest.bytes, separator).filter(|_| pieces.len() < most) {
            pieces.push(m, text.like(&rest.bytes[at + separator.len()..]))?;
            rest.bytes = &rest.bytes[..at];
        }
        pieces.push(m, text.like(rest.bytes))?;
    } else {
        while let bytes @ [_, ..] = without_spaces(m, rest, [false, true])? {
            let mut at = if pieces.len() == most { 0 } else { bytes.len() };
            while at > 0 && !is_space(m, text, text.at(text.before(at)).0)? {
                at = text.before(at);
            }
            pieces.push(m, text.like(&bytes[at..]))?;
            rest.bytes = &bytes[..at];
        }
    }
    super::lists::reverse(pieces.items());
    Some(pieces)
}

fn partition<'a>(m: M<'a>, text: Text<'a>, separator: Obj<'a>, is_backward: bool) -> Out<'a> {
    let wanted = text.other(separator).filter(|wanted| !wanted.is_empty())?;
    m.tuple(match if is_backward { rfind(text.bytes, wanted) } else { find(text.bytes, wanted) } {
        Some(at) => [text.like(&text.bytes[..at]), separator, text.like(&text.bytes[at + wanted.len()..])],
        None if is_backward => [text.like(&[]), text.like(&[]), text.into()],
        None => [text.into(), text.like(&[]), text.like(&[])],
    })
}

fn lines<'a>(m: M<'a>, text: Text<'a>, keeps_ends: bool) -> Option<&'a List<'a>> {
    let (bytes, lines, mut start, mut at) = (text.bytes, List::new(m, 4)?, 0, 0);
    while at < bytes.len() {
        let (code, size) = text.at(at);
        let next = at + size + usize::from(bytes[at..].starts_with(b"\r\n"));
        if matches!(code, 10 | 13)
            || (!text.is_bytes && matches!(code, 11 | 12 | 0x1c..=0x1e | 0x85 | 0x2028 | 0x2029))
        {
            lines.push(m, text.like(&bytes[start..if keeps_ends { next } else { at }]))?;
            start = next;
        }
        at = next;
    }
    if start < bytes.len() {
        lines.push(m, text.like(&bytes[start..]))?;
    }
    Some(lines)
}
