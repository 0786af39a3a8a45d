//! The `re` module, over the engine in `regex`.

use super::prelude::*;
use super::specs::take;
use crate::compile::regex::{Anchor, Regex, Searcher, UNSET};
use crate::typed::short;

/// Only its text, so that it can be a constant: each thread compiles it for itself.
pub struct Pattern<'a> {
    text: Text<'a>,
    flags: i64,
}

pub struct Match<'a> {
    regex: &'a Regex,
    text: Text<'a>,
    /// Where each group starts and ends, in bytes.
    edges: &'a [u32],
}

const PATTERN: &[Kind] = &[Kind::Pattern];
const MATCH: &[Kind] = &[Kind::Match];

pub fn define(t: &mut Table) {
    t.function("re.compile(pattern, flags=)", |m, [text, flags]| {
        regex(m, text, flags)?;
        if text.is(Kind::Pattern) {
            Some(text)
        } else {
            m.hold(Pattern { text: text.text()?, flags: flags.whole_or(0)? })
        }
    });
    // A constant, which Python has compiled already.
    t.function(".pattern(pattern, flags)", |m, [text, flags]| {
        m.hold(Pattern { text: text.text()?, flags: flags.whole()? })
    });
    for (function, method, anchor) in [
        ("re.search(pattern, string, flags=)", "search(string, pos=)", Anchor::Anywhere),
        ("re.match(pattern, string, flags=)", "match(string, pos=)", Anchor::Start),
        ("re.fullmatch(pattern, string, flags=)", "fullmatch(string, pos=)", Anchor::Both),
    ] {
        t.function(function, move |m, [pattern, text, flags]| {
            first(Subject::new(m, pattern, flags, text)?, anchor, Obj::ABSENT)
        });
        t.member(PATTERN, method, move |m, [pattern, text, start]| {
            first(Subject::new(m, pattern, Obj::ABSENT, text)?, anchor, start)
        });
    }
    t.function("re.findall(pattern, string, flags=)", |m, [pattern, text, flags]| {
        find_all(Subject::new(m, pattern, flags, text)?)
    });
    t.member(PATTERN, "findall(string)", |m, [pattern, text]| {
        find_all(Subject::new(m, pattern, Obj::ABSENT, text)?)
    });
    t.function("re.finditer(pattern, string, flags=)", |m, [pattern, text, flags]| {
        matches(Subject::new(m, pattern, flags, text)?)
    });
    t.member(PATTERN, "finditer(string)", |m, [pattern, text]| {
        matches(Subject::new(m, pattern, Obj::ABSENT, text)?)
    });
    t.function("re.split(pattern, string, maxsplit=, flags=)", |m, [pattern, text, most, flags]| {
        split(Subject::new(m, pattern, flags, text)?, most)
    });
    t.member(PATTERN, "split(string, maxsplit=)", |m, [pattern, text, most]| {
        split(Subject::new(m, pattern, Obj::ABSENT, text)?, most)
    });
    t.function("re.sub(pattern, repl, string, count=, flags=)", |m, [pattern, new, text, most, flags]| {
        Some(substitute(Subject::new(m, pattern, flags, text).or_else(|| m.decline())?, new, most)?[0])
    });
    t.member(PATTERN, "sub(repl, string, count=)", |m, [pattern, new, text, most]| {
        Some(substitute(Subject::new(m, pattern, Obj::ABSENT, text).or_else(|| m.decline())?, new, most)?[0])
    });
    t.function("re.subn(pattern, repl, string, count=, flags=)", |m, [pattern, new, text, most, flags]| {
        m.tuple(substitute(Subject::new(m, pattern, flags, text).or_else(|| m.decline())?, new, most)?)
    });
    t.member(PATTERN, "subn(repl, string, count=)", |m, [pattern, new, text, most]| {
        m.tuple(substitute(Subject::new(m, pattern, Obj::ABSENT, text).or_else(|| m.decline())?, new, most)?)
    });
    t.function("re.escape(pattern)", |m, [text]| {
        let escaped = |&byte: &u8| {
            b"()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c".contains(&byte).then_some(b'\\').into_iter().chain([byte])
        };
        m.string(|out| {
            out.extend(text.as_str()?.iter().flat_map(escaped));
            Some(())
        })
    });
    t.member(PATTERN, "pattern", |_, [pattern]| Some(pattern.get::<Pattern>()?.text.into()));
    define_matches(t);
}

fn define_matches(t: &mut Table) {
    t.member(MATCH, "group(first=, second=, /, *rest=)", |m, [found, first, second, rest]| {
        let found = found.get::<Match>()?;
        if second.is(Kind::Absent) {
            return found.group(m, first.given().unwrap_or(Obj::int(0)));
        }
        let rest = rest.as_tuple().unwrap_or_default();
        let key = |at: usize| [first, second].get(at).copied().unwrap_or_else(|| rest[at - 2].get());
        Some(Obj::tuple(m.list(rest.len() + 2, |at| found.group(m, key(at)))?.items()))
    });
    t.member(MATCH, "groups(default=)", |m, [found, default]| {
        found.get::<Match>()?.groups(m, default.given().unwrap_or(Obj::NONE))
    });
    t.member(MATCH, "groupdict(default=)", |m, [found, default]| {
        let found = found.get::<Match>()?;
        let dict = Dict::new(m, Flavor::Plain, found.regex.names.len())?;
        let value = |number| found.numbered(number).or(default.given()).unwrap_or(Obj::NONE);
        found
            .regex
            .names
            .iter()
            .try_for_each(|(name, number)| dict.set(m, Obj::str(name.as_bytes()), value(*number)))
            .map(|()| Obj::of(dict))
    });
    t.member(MATCH, "start(group=, /)", |m, [found, key]| Some(found.get::<Match>()?.span(m, key)?[0]));
    t.member(MATCH, "end(group=, /)", |m, [found, key]| Some(found.get::<Match>()?.span(m, key)?[1]));
    t.member(MATCH, "span(group=, /)", |m, [found, key]| m.tuple(found.get::<Match>()?.span(m, key)?));
}

#[inline(always)]
fn regex<'a>(m: M<'a>, pattern: Obj<'a>, flags: Obj<'a>) -> Option<&'a Regex> {
    let (text, flags) = match pattern.get::<Pattern>() {
        Some(pattern) => need(flags.whole_or(0)? == 0).map(|()| (pattern.text, pattern.flags))?,
        None => (pattern.text()?, flags.whole_or(0)?),
    };
    m.thread.patterns.get(m, text, flags)
}

#[derive(Clone, Copy)]
struct Subject<'a> {
    m: M<'a>,
    regex: &'a Regex,
    text: Text<'a>,
}

impl<'a> Subject<'a> {
    #[inline(always)]
    fn new(m: M<'a>, pattern: Obj<'a>, flags: Obj<'a>, text: Obj<'a>) -> Option<Self> {
        let regex = regex(m, pattern, flags)?;
        Some(Self {
            m,
            regex,
            text: text.text().or_else(|| text.refused(m)).filter(|text| text.is_bytes == regex.is_bytes)?,
        })
    }

    #[inline(always)]
    fn searcher(self) -> Option<Searcher<'a>> {
        Searcher::new(self.m, self.regex, self.text)
    }

    /// A match that outlasts the next search.
    fn kept(self, edges: &[u32]) -> Out<'a> {
        self.m.hold(Match {
            regex: self.regex,
            text: self.text,
            edges: self.m.slice(edges.len(), |at| edges[at])?,
        })
    }

    /// Gives `visit` the edges of each match, up to `most`, or of all if that is 0. Returns how many there were.
    #[inline(always)]
    fn each(self, most: Obj, mut visit: impl FnMut(&[u32]) -> Option<()>) -> Option<usize> {
        let (mut searcher, most, mut found) = (self.searcher()?, usize::try_from(most.whole_or(0)?).ok()?, 0);
        while (most == 0 || found < most) && searcher.next()? {
            visit(searcher.edges)?;
            found += 1;
        }
        Some(found)
    }
}

#[inline(always)]
fn part<'a>(text: Text<'a>, edges: &[u32], group: usize) -> Option<Obj<'a>> {
    let &[start, end] = edges.get(2 * group..)?.first_chunk()?;
    (end != UNSET).then(|| text.like(&text.bytes[start as usize..end as usize]))
}

#[inline(always)]
fn first<'a>(subject: Subject<'a>, anchor: Anchor, start: Obj<'a>) -> Out<'a> {
    let Subject { m, regex, text } = subject;
    let mut searcher = subject.searcher()?;
    let from = start.given().map_or(Some(0), |start| text.offset_of(m, start.whole()?.max(0) as usize))?;
    if searcher.find(from, anchor)? {
        m.hold(Match { regex, text, edges: searcher.edges })
    } else {
        Some(Obj::NONE)
    }
}

fn matches(subject: Subject) -> Out {
    let all = List::new(subject.m, 4)?;
    subject.each(Obj::ABSENT, |edges| all.push(subject.m, subject.kept(edges)?))?;
    subject.m.hold(subject.m.iterate(Obj::of(all))?)
}

fn find_all(subject: Subject) -> Out {
    let (Subject { m, regex, text }, all) = (subject, List::new(subject.m, 8)?);
    let group = |edges: &[u32], number| part(text, edges, number).or(Some(text.like(&[])));
    subject.each(Obj::ABSENT, |edges| match regex.groups {
        0 | 1 => all.push(m, group(edges, regex.groups)?),
        groups => all.push(m, Obj::tuple(m.list(groups, |at| group(edges, at + 1))?.items())),
    })?;
    Some(Obj::of(all))
}

fn split<'a>(subject: Subject<'a>, most: Obj<'a>) -> Out<'a> {
    let (Subject { m, regex, text }, pieces, mut start) = (subject, List::new(subject.m, 16)?, 0);
    subject.each(most, |edges| {
        pieces.push(
            m,
            text.like(&text.bytes[std::mem::replace(&mut start, edges[1] as usize)..edges[0] as usize]),
        )?;
        (1..=regex.groups).try_for_each(|group| pieces.push(m, part(text, edges, group).unwrap_or(Obj::NONE)))
    })?;
    pieces.push(m, text.like(&text.bytes[start..])).map(|()| Obj::of(pieces))
}

/// The new text, and how many matches were replaced.
fn substitute<'a>(subject: Subject<'a>, new: Obj<'a>, most: Obj<'a>) -> Option<[Obj<'a>; 2]> {
    let (Subject { m, regex, text }, mut start, mut found) = (subject, 0, 0);
    // Python finds a template's faults even if nothing matches.
    let template = match new.kind() {
        Kind::Closure | Kind::Operation | Kind::Partial => None,
        _ => Some(text.other(new).filter(|template| expand(regex, template, |_| {}, |_| {}).is_some())?),
    };
    let is_literal = template.is_some_and(|template| !template.contains(&b'\\'));
    let replaced = m.written(|out| {
        found = subject.each(most, |edges| {
            short::extend(
                out,
                &text.bytes[std::mem::replace(&mut start, edges[1] as usize)..edges[0] as usize],
            );
            match template {
                Some(template) if is_literal => short::extend(out, template),
                Some(template) => {
                    let out = std::cell::RefCell::new(&mut *out);
                    let write = |bytes: &[u8]| out.borrow_mut().extend(bytes);
                    expand(regex, template, write, |group| {
                        write(part(text, edges, group).and_then(Obj::text).map_or(&[], |part| part.bytes))
                    })?;
                }
                None => out.extend(text.other(m.call(new, &[subject.kept(edges)?])?)?),
            }
            m.afford(out.len())
        })?;
        out.extend_from_slice(&text.bytes[start..]);
        Some(())
    })?;
    Some([text.typed(replaced), count(found)?])
}

/// Gives `write` a template's plain parts, and `group` the numbers of the groups between them.
fn expand(regex: &Regex, mut template: &[u8], write: impl Fn(&[u8]), group: impl Fn(usize)) -> Option<()> {
    while let Some(at) = template.iter().position(|&byte| byte == b'\\') {
        write(&template[..at]);
        template = &template[at + 1..];
        let number = match *template.split_off_first()? {
            digit @ b'1'..=b'9' if !template.first().is_some_and(u8::is_ascii_digit) => {
                usize::from(digit - b'0')
            }
            b'g' => {
                take(&mut template, b"<")?;
                let name = template.split_off(..template.iter().position(|&byte| byte == b'>')?)?;
                template = &template[1..];
                if let [digit @ b'0'..=b'9'] = name {
                    usize::from(digit - b'0')
                } else {
                    regex.number_of(name)?
                }
            }
            other => {
                write(&[b"\n\t\r\\"[b"ntr\\".iter().position(|&escape| escape == other)?]]);
                continue;
            }
        };
        need(number <= regex.groups).map(|()| group(number))?;
    }
    write(template);
    Some(())
}

impl<'a> Match<'a> {
    #[inline(always)]
    fn number(&self, m: M<'a>, key: Obj<'a>) -> Option<usize> {
        let number = match key.as_str() {
            Some(name) => self.regex.number_of(name),
            None => usize::try_from(key.whole_or(0)?).ok().filter(|&number| number <= self.regex.groups),
        };
        number.or_else(|| m.raise(IndexError))
    }

    #[inline(always)]
    fn numbered(&self, number: usize) -> Option<Obj<'a>> {
        part(self.text, self.edges, number)
    }

    #[inline(always)]
    pub fn group(&self, m: M<'a>, key: Obj<'a>) -> Out<'a> {
        Some(self.numbered(self.number(m, key)?).unwrap_or(Obj::NONE))
    }

    fn groups(&self, m: M<'a>, default: Obj<'a>) -> Out<'a> {
        Some(Obj::tuple(
            m.slice(self.regex.groups, |at| Slot::new(self.numbered(at + 1).unwrap_or(default)))?,
        ))
    }

    fn span(&self, m: M<'a>, key: Obj<'a>) -> Option<[Obj<'a>; 2]> {
        let &[start, end] = self.edges[2 * self.number(m, key)?..].first_chunk()?;
        let index = |edge: u32| {
            if end == UNSET { Some(Obj::int(-1)) } else { count(self.text.index_of(m, edge as usize)?) }
        };
        Some([index(start)?, index(end)?])
    }
}
