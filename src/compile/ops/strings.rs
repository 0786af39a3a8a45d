//! Searching, stripping, joining and padding strings and bytes.

use super::indexing::bound;
use super::prelude::*;
use crate::compile::unicode::Trait;
use crate::typed::short;

pub fn define(t: &mut Table) {
    t.member(TEXT, "strip(chars=, /)", |m, [text, set]| strip(m, text.text()?, set, [true, true]));
    t.member(TEXT, "lstrip(chars=, /)", |m, [text, set]| strip(m, text.text()?, set, [true, false]));
    t.member(TEXT, "rstrip(chars=, /)", |m, [text, set]| strip(m, text.text()?, set, [false, true]));
    t.member(TEXT, "startswith(prefix, start=, end=, /)", |m, [text, wanted, start, end]| {
        has_end(m, text.text()?, wanted, [start, end], |text, length| text.get(..length))
    });
    t.member(TEXT, "endswith(suffix, start=, end=, /)", |m, [text, wanted, start, end]| {
        has_end(m, text.text()?, wanted, [start, end], |text, length| {
            text.get(text.len().checked_sub(length)?..)
        })
    });
    t.member(TEXT, "removeprefix(prefix, /)", |_, [text, prefix]| {
        text.text().and_then(|text| {
            Some(text.like(text.bytes.strip_prefix(text.other(prefix)?).unwrap_or(text.bytes)))
        })
    });
    t.member(TEXT, "removesuffix(suffix, /)", |_, [text, suffix]| {
        text.text().and_then(|text| {
            Some(text.like(text.bytes.strip_suffix(text.other(suffix)?).unwrap_or(text.bytes)))
        })
    });
    t.member(TEXT, "find(sub, start=, end=, /)", |m, all| {
        search(m, all, find)?.map_or(Some(Obj::int(-1)), count)
    });
    t.member(TEXT, "rfind(sub, start=, end=, /)", |m, all| {
        search(m, all, rfind)?.map_or(Some(Obj::int(-1)), count)
    });
    t.member(TEXT, "index(sub, start=, end=, /)", |m, all| {
        search(m, all, find)?.map_or_else(|| m.raise(ValueError), count)
    });
    t.member(TEXT, "rindex(sub, start=, end=, /)", |m, all| {
        search(m, all, rfind)?.map_or_else(|| m.raise(ValueError), count)
    });
    t.member(TEXT, "count(sub, start=, end=, /)", |m, [text, wanted, start, end]| {
        let text = text.text()?;
        let (within, wanted) =
            (window(m, text, [start, end])?.map_or(&[][..], |span| &text.bytes[span]), text.other(wanted)?);
        match wanted {
            [] => None,
            [byte] => count(within.iter().filter(|&other| other == byte).count()),
            _ => count(places(within, wanted).count()),
        }
    });
    t.member(TEXT, "replace(old, new, count=, /)", |m, [text, old, new, most]| {
        let text = text.text()?;
        replace(m, text, text.other(old)?, text.other(new)?, most.whole_or(-1)? as usize)
    });
    t.member(TEXT, "join(items, /)", |m, [glue, items]| {
        let (glue, items) = (glue.text()?, m.items(items)?);
        let joined = m.written(|out| {
            items.iter().enumerate().try_for_each(|(at, item)| {
                short::extend(out, if at > 0 { glue.bytes } else { &[] });
                short::extend(out, glue.other(item.get()).or_else(|| item.get().refused(m))?);
                m.afford(out.len())
            })
        });
        Some(glue.typed(joined?))
    });
    t.member(STR, "ljust(width, fillchar=, /)", |m, [text, width, fill]| pad(m, text, width, fill, |_, _| 0));
    t.member(STR, "rjust(width, fillchar=, /)", |m, [text, width, fill]| {
        pad(m, text, width, fill, |spare, _| spare)
    });
    t.member(STR, "center(width, fillchar=, /)", |m, [text, width, fill]| {
        pad(m, text, width, fill, |spare, width| spare / 2 + (spare & width & 1))
    });
    t.member(STR, "zfill(width, /)", |m, [text, width]| {
        let (bytes, spare) = (text.as_str()?, (width.whole()?.max(0) as usize).saturating_sub(text.len(m)?));
        let (sign, rest) = bytes.split_at(usize::from(matches!(bytes, [b'+' | b'-', ..])));
        m.afford(spare)?;
        m.string(|out| {
            out.extend(sign.iter().chain(std::iter::repeat_n(&b'0', spare)).chain(rest));
            Some(())
        })
    });
    t.function("html.escape(s, quote=)", |m, [text, quotes]| {
        let escapes = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("'", "&#x27;")];
        let mut used = escapes.into_iter().take(if quotes.whole_or(1)? != 0 { 5 } else { 3 });
        used.try_fold(text, |text, (old, new)| {
            replace(m, text.text().filter(|text| !text.is_bytes)?, old.as_bytes(), new.as_bytes(), usize::MAX)
        })
    });
}

#[inline(always)]
pub(super) fn find(text: &[u8], wanted: &[u8]) -> Option<usize> {
    match wanted {
        [byte] => short::position(text, *byte),
        // A searcher takes longer to make than a line does to search.
        [first, ..] if text.len() < 512 => memchr::memchr_iter(*first, text)
            .find(|&at| text.get(at..at + wanted.len()).is_some_and(|here| short::are_equal(here, wanted))),
        _ => memchr::memmem::find(text, wanted),
    }
}

pub(super) fn rfind(text: &[u8], wanted: &[u8]) -> Option<usize> {
    if let [byte] = wanted { memchr::memrchr(*byte, text) } else { memchr::memmem::rfind(text, wanted) }
}

/// Where a text that is not empty occurs, with no overlap.
pub(super) fn places(text: &[u8], wanted: &[u8]) -> impl Iterator<Item = usize> {
    let mut next = 0;
    std::iter::from_fn(move || {
        next += find(&text[next..], wanted)? + wanted.len();
        Some(next - wanted.len())
    })
}

/// The bytes between two indexes. There are none, not even an empty span, if the first is past the second.
#[inline(always)]
fn window<'a>(
    m: M<'a>,
    text: Text<'a>,
    [start, end]: [Obj<'a>; 2],
) -> Option<Option<std::ops::Range<usize>>> {
    if start.is(Kind::Absent) {
        return Some(Some(0..text.bytes.len()));
    }
    let length = text.len(m)?;
    let (first, last) = (bound(start, 0, length)?, bound(end, length, length)?);
    let is_inside = first <= last && start.whole().is_none_or(|start| start <= length as i64);
    Some(Some(text.offset_of(m, first)?..text.offset_of(m, last)?).filter(|_| is_inside))
}

#[inline(always)]
fn search<'a>(
    m: M<'a>,
    [text, wanted, start, end]: [Obj<'a>; 4],
    find: fn(&[u8], &[u8]) -> Option<usize>,
) -> Option<Option<usize>> {
    let text = text.text()?;
    let wanted = text.other(wanted)?;
    match window(m, text, [start, end])?.and_then(|span| Some(span.start + find(&text.bytes[span], wanted)?))
    {
        Some(offset) => text.index_of(m, offset).map(Some),
        None => Some(None),
    }
}

#[inline(always)]
fn has_end<'a>(
    m: M<'a>,
    text: Text<'a>,
    wanted: Obj<'a>,
    bounds: [Obj<'a>; 2],
    end: fn(&[u8], usize) -> Option<&[u8]>,
) -> Out<'a> {
    let within = window(m, text, bounds)?.map(|span| &text.bytes[span]);
    let has = |wanted| {
        let wanted = text.other(wanted)?;
        Some(
            within
                .and_then(|within| end(within, wanted.len()))
                .is_some_and(|end| short::are_equal(end, wanted)),
        )
    };
    Some(Obj::bool(match wanted.as_tuple() {
        Some(several) => several.iter().try_fold(false, |any, one| Some(any || has(one.get())?))?,
        None => has(wanted)?,
    }))
}

#[inline(always)]
pub(super) fn is_space(m: M, text: Text, code: u32) -> Option<bool> {
    if text.is_bytes { Some(matches!(code, 9..=13 | 32)) } else { m.has_trait(code, Trait::Space) }
}

/// Takes characters off the ends that are flagged, while `is_unwanted` of their code and bytes.
#[inline(always)]
fn trim<'a>(
    text: Text<'a>,
    [left, right]: [bool; 2],
    is_unwanted: impl Fn(u32, &[u8]) -> Option<bool>,
) -> Option<&'a [u8]> {
    let (mut start, mut end) = (0, text.bytes.len());
    if text.is_narrow {
        while left && start < end && is_unwanted(text.bytes[start].into(), &text.bytes[start..=start])? {
            start += 1;
        }
        while right && start < end && is_unwanted(text.bytes[end - 1].into(), &text.bytes[end - 1..end])? {
            end -= 1;
        }
        return Some(&text.bytes[start..end]);
    }
    while left && start < end {
        let (code, size) = text.at(start);
        if !is_unwanted(code, &text.bytes[start..start + size])? {
            break;
        }
        start += size;
    }
    while right && start < end {
        let last = text.before(end);
        if !is_unwanted(text.at(last).0, &text.bytes[last..end])? {
            break;
        }
        end = last;
    }
    Some(&text.bytes[start..end])
}

#[inline(always)]
pub(super) fn without_spaces<'a>(m: M<'a>, text: Text<'a>, ends: [bool; 2]) -> Option<&'a [u8]> {
    trim(text, ends, |code, _| is_space(m, text, code))
}

#[inline(always)]
fn strip<'a>(m: M<'a>, text: Text<'a>, set: Obj<'a>, ends: [bool; 2]) -> Out<'a> {
    Some(text.like(match set.some() {
        None => without_spaces(m, text, ends)?,
        Some(set) => {
            let set = text.other(set)?;
            trim(
                text,
                ends,
                #[inline(always)]
                |_, bytes| {
                    Some(if let [byte] = bytes {
                        short::contains(set, *byte)
                    } else {
                        find(set, bytes).is_some()
                    })
                },
            )?
        }
    }))
}

/// An empty `old` declines.
fn replace<'a>(m: M<'a>, text: Text<'a>, old: &[u8], new: &[u8], most: usize) -> Out<'a> {
    let mut found = places(text.bytes, old).take(most).peekable();
    if need(!old.is_empty()).map(|()| found.peek().is_none())? {
        return Some(text.into());
    }
    let replaced = m.written(|out| {
        let end = found.try_fold(0, |start, at| {
            short::extend(out, &text.bytes[start..at]);
            short::extend(out, new);
            m.afford(out.len()).map(|()| at + old.len())
        })?;
        out.extend_from_slice(&text.bytes[end..]);
        Some(())
    });
    Some(text.typed(replaced?))
}

/// `before` says how much of the spare width goes on the left.
fn pad<'a>(
    m: M<'a>,
    text: Obj<'a>,
    width: Obj<'a>,
    fill: Obj<'a>,
    before: fn(usize, usize) -> usize,
) -> Out<'a> {
    let (width, fill) = (width.whole()?.max(0) as usize, fill.given().unwrap_or(Obj::str(b" ")));
    let (spare, filler) = (width.saturating_sub(text.len(m)?), fill.as_str()?);
    need(fill.len(m)? == 1).and_then(|()| m.afford(spare))?;
    let left = before(spare, width);
    m.keep(&[&filler.repeat(left), text.as_str()?, &filler.repeat(spare - left)].concat()).map(Obj::str)
}
