//! `urllib.parse`, and the parts of `os.path` that look at no disk.

use std::io::Write;

use super::prelude::*;

pub fn define(t: &mut Table) {
    t.function("urllib.parse.urlsplit(url)", |m, [url]| {
        m.named_tuple("SplitResult", split(m, url)?.map(object))
    });
    t.function("urllib.parse.urlparse(url)", |m, [url]| {
        let [scheme, host, path, query, fragment] = split(m, url)?;
        need(!path.contains(';') || ["", "http", "https"].contains(&scheme))?;
        let last = path.rfind('/').unwrap_or(0);
        let (path, parameters) =
            path[last..].find(';').map_or((path, ""), |at| (&path[..last + at], &path[last + at + 1..]));
        m.named_tuple("ParseResult", [scheme, host, path, parameters, query, fragment].map(object))
    });
    t.member(&[Kind::Tuple], "hostname", |m, [url]| match host_and_port(m, url)?.0 {
        "" => Some(Obj::NONE),
        host => m
            .keep(host.to_ascii_lowercase().as_bytes())
            .filter(|_| host.is_ascii() && !host.contains('%'))
            .map(Obj::str),
    });
    t.member(&[Kind::Tuple], "port", |m, [url]| match host_and_port(m, url)?.1 {
        "" => Some(Obj::NONE),
        port => {
            port.parse::<u16>().ok().filter(|_| !port.starts_with('+')).and_then(|port| count(port.into()))
        }
    });
    t.function("urllib.parse.unquote(string)", |m, [quoted]| unquote(m, text(quoted)?, false));
    t.function("urllib.parse.unquote_plus(string)", |m, [quoted]| unquote(m, text(quoted)?, true));
    t.function("urllib.parse.quote(string, safe=)", |m, [plain, safe]| {
        let (plain, safe) = (plain.as_str()?, safe.given().map_or(Some(&b"/"[..]), Obj::as_str)?);
        let is_safe = |byte: &u8| {
            byte.is_ascii_alphanumeric()
                || (byte.is_ascii() && (b"_.-~".contains(byte) || safe.contains(byte)))
        };
        m.string(|out| {
            plain.iter().try_for_each(|byte| {
                if is_safe(byte) {
                    out.push(*byte);
                    Some(())
                } else {
                    write!(out, "%{byte:02X}").ok()
                }
            })
        })
    });
    t.function("urllib.parse.parse_qsl(qs, keep_blank_values=)", |m, [query, keeps_blanks]| {
        let pairs = List::new(m, 4)?;
        parse_query(m, query, keeps_blanks, |name, value| pairs.push(m, m.tuple([name, value])?))
            .map(|()| Obj::of(pairs))
    });
    t.function("urllib.parse.parse_qs(qs, keep_blank_values=)", |m, [query, keeps_blanks]| {
        let lists = Dict::new(m, Flavor::Plain, 4)?;
        let add = |name, value| {
            let slot = lists.entry(m, name)?;
            slot.set(slot.get().given().or_else(|| List::new(m, 1).map(Obj::of))?);
            slot.get().get::<List>()?.push(m, value)
        };
        parse_query(m, query, keeps_blanks, add).map(|()| Obj::of(lists))
    });
    t.function("posixpath.basename(p)", |_, [path]| text(path).map(|path| object(split_path(path).1)));
    t.function("posixpath.dirname(p)", |_, [path]| text(path).map(|path| object(split_path(path).0)));
    t.function("posixpath.split(p)", |m, [path]| {
        m.tuple(<[_; 2]>::from(split_path(text(path)?)).map(object))
    });
    t.function("posixpath.join(a, *p)", |m, [first, rest]| {
        m.string(|out| {
            for part in std::iter::once(first).chain(rest.as_tuple()?.iter().map(Slot::get)) {
                match (part.as_str()?, out.last()) {
                    ([b'/', ..], _) => out.clear(),
                    (_, None | Some(b'/')) => {}
                    _ => out.push(b'/'),
                }
                out.extend(part.as_str()?);
                m.afford(out.len())?;
            }
            Some(())
        })
    });
    t.function("posixpath.splitext(p)", |m, [path]| {
        let path = text(path)?;
        let name = split_path(path).1.trim_start_matches('.');
        m.tuple(
            <[_; 2]>::from(path.split_at(path.len() - name.rfind('.').map_or(0, |dot| name.len() - dot)))
                .map(object),
        )
    });
}

fn text<'a>(object: Obj<'a>) -> Option<&'a str> {
    str::from_utf8(object.as_str()?).ok()
}

fn object(text: &str) -> Obj<'_> {
    Obj::str(text.as_bytes())
}

fn cut(text: &str, mark: char) -> (&str, &str) {
    text.split_once(mark).unwrap_or((text, ""))
}

/// Python's versions differ in what they strip from a URL and refuse in its host, so all such URLs decline.
fn split<'a>(m: M<'a>, url: Obj<'a>) -> Option<[&'a str; 5]> {
    let url = text(url).filter(|url| !url.starts_with(' ') && url.bytes().all(|byte| byte >= b' '))?;
    let is_scheme = |name: &str| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
    };
    let (scheme, rest) = url.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", url));
    need(scheme.bytes().next().is_none_or(|first| first.is_ascii_alphabetic()))?;
    let (host, rest) = rest
        .strip_prefix("//")
        .map_or(("", rest), |rest| rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len())));
    need(host.is_ascii() && !host.contains(['[', ']']))?;
    let (rest, fragment) = cut(rest, '#');
    let ((path, query), lowered) = (cut(rest, '?'), m.keep_to_change(scheme.as_bytes())?);
    lowered.make_ascii_lowercase();
    Some([str::from_utf8(lowered).ok()?, host, path, query, fragment])
}

fn host_and_port<'a>(m: M<'a>, url: Obj<'a>) -> Option<(&'a str, &'a str)> {
    let place = text(url.fields().filter(|_| m.is_from_library(url))?.get(1)?.get())?;
    Some(cut(place.rsplit('@').next()?, ':'))
}

fn unquote<'a>(m: M<'a>, quoted: &'a str, has_pluses: bool) -> Out<'a> {
    let mut rest = quoted.as_bytes();
    let plain = m.written(|out| {
        while let Some(&byte) = rest.split_off_first() {
            let digit = |at: usize| char::from(*rest.get(at).filter(|_| byte == b'%')?).to_digit(16);
            match digit(0).zip(digit(1)) {
                Some((high, low)) => rest.split_off(..2).map(|_| out.push((high * 16 + low) as u8))?,
                None => out.push(if has_pluses && byte == b'+' { b' ' } else { byte }),
            }
        }
        Some(())
    })?;
    super::encodings::decode(m, Obj::bytes(plain).text()?, Obj::ABSENT, Obj::str(b"replace"))
}

fn parse_query<'a>(
    m: M<'a>,
    query: Obj<'a>,
    keeps_blanks: Obj<'a>,
    add: impl Fn(Obj<'a>, Obj<'a>) -> Option<()>,
) -> Option<()> {
    let keeps_blanks = keeps_blanks.flag()?;
    let pairs = text(query)?.split('&').filter(|pair| !pair.is_empty()).map(|pair| cut(pair, '='));
    pairs
        .filter(|(_, value)| keeps_blanks || !value.is_empty())
        .try_for_each(|(name, value)| add(unquote(m, name, true)?, unquote(m, value, true)?))
}

fn split_path(path: &str) -> (&str, &str) {
    let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    (Some(folder.trim_end_matches('/')).filter(|trimmed| !trimmed.is_empty()).unwrap_or(folder), name)
}
