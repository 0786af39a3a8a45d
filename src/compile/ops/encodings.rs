//! Between strings, bytes and the codes of characters.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::prelude::*;

const BYTES: &[Kind] = &[Kind::Bytes];

pub fn define(t: &mut Table) {
    t.member(STR, "encode(encoding=, errors=)", |m, [text, codec, errors]| {
        encode(m, text.text()?, codec, errors)
    });
    t.member(BYTES, "decode(encoding=, errors=)", |m, [bytes, codec, errors]| {
        decode(m, bytes.text()?, codec, errors)
    });
    t.function("bytes(source, encoding=, errors=)", |m, [source, codec, errors]| {
        match (source.kind(), codec.given()) {
            (Kind::Str, Some(codec)) => encode(m, source.text()?, codec, errors),
            (Kind::Bytes, None) if errors.is(Kind::Absent) => Some(source),
            _ => None,
        }
    });
    t.member(BYTES, "hex()", |m, [bytes]| hex(m, bytes.text()?.bytes));
    t.function("int.from_bytes(bytes, byteorder)", |m, [bytes, order]| {
        let (bytes, sign) = (bytes.text().filter(|text| text.is_bytes)?.bytes, num_bigint::Sign::Plus);
        match order.as_str()? {
            b"big" => super::big::object(m, &num_bigint::BigInt::from_bytes_be(sign, bytes)),
            b"little" => super::big::object(m, &num_bigint::BigInt::from_bytes_le(sign, bytes)),
            _ => None,
        }
    });
    t.function("base64.b64encode(s)", |m, [bytes]| {
        m.keep(STANDARD.encode(bytes.text().filter(|text| text.is_bytes)?.bytes).as_bytes()).map(Obj::bytes)
    });
    // Python passes over stray characters, and this declines.
    t.function("base64.b64decode(s)", |m, [text]| {
        m.keep(&STANDARD.decode(text.text()?.bytes).ok()?).map(Obj::bytes)
    });
    t.function("sys.intern(text, /)", |_, [text]| text.is(Kind::Str).then_some(text));
    t.function("html.unescape(s)", |m, [text]| m.string(|out| unescape(text.as_str()?, out)));
    t.function("ord(c, /)", |_, [text]| {
        let text = text.text().filter(|text| !text.bytes.is_empty())?;
        Some(text.at(0)).filter(|&(_, size)| size == text.bytes.len()).map(|(code, _)| Obj::int(code.into()))
    });
    t.function("chr(i, /)", |m, [code]| m.string(|out| write_character(code.whole()?, out)));
    t.member(STR, "translate(table, /)", |m, [text, table]| {
        let table = table.dict(m).filter(|table| matches!(table.flavor, Flavor::Plain))?;
        m.string(|out| translate(m, text.text()?, table, out))
    });
    t.function("str.maketrans(x, y=, z=, /)", |m, [from, to, removed]| {
        make_table(m, from, to, removed).map(Obj::of)
    });
    t.function("unicodedata.normalize(form, text, /)", |m, [form, text]| {
        need(matches!(form.as_str()?, b"NFC" | b"NFD" | b"NFKC" | b"NFKD") && text.is(Kind::Str))?;
        if text.text()?.is_narrow {
            Some(text)
        } else {
            m.string(|out| m.write_normalized(form.as_str()?, text.text()?, out))
        }
    });
    t.function("unicodedata.category(character, /)", |m, [character]| {
        Some(Obj::str(m.category(only(character)?)?.0))
    });
    t.function("unicodedata.combining(character, /)", |m, [character]| {
        count(m.category(only(character)?)?.1.into())
    });
}

/// Any but the commonest entities declines. Python also reads some that have no semicolon.
fn unescape(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let entities = [
        ("amp;", "&"),
        ("lt;", "<"),
        ("gt;", ">"),
        ("quot;", "\""),
        ("#39;", "'"),
        ("#x27;", "'"),
        ("apos;", "'"),
        ("nbsp;", "\u{a0}"),
        (" ", "& "),
    ];
    let mut parts = text.split(|&byte| byte == b'&');
    out.extend(parts.next()?);
    for part in parts {
        let (name, meaning) = entities.iter().find(|(name, _)| part.starts_with(name.as_bytes()))?;
        out.extend(meaning.as_bytes().iter().chain(&part[name.len()..]));
    }
    Some(())
}

fn only(character: Obj) -> Option<u32> {
    let mut characters = character.text().filter(|text| !text.is_bytes)?.characters();
    characters.next().filter(|_| characters.next().is_none()).map(|(code, _)| code)
}

pub(super) fn write_character(code: i64, out: &mut Vec<u8>) -> Option<()> {
    out.extend_from_slice(char::from_u32(code.try_into().ok()?)?.encode_utf8(&mut [0; 4]).as_bytes());
    Some(())
}

pub(super) fn hex<'a>(m: M<'a>, bytes: &[u8]) -> Out<'a> {
    let digit = |at: usize| b"0123456789abcdef"[usize::from(bytes[at / 2] >> (4 - at % 2 * 4) & 15)];
    m.slice(2 * bytes.len(), digit).map(|digits| Obj::str(digits))
}

/// The first code that a codec lacks.
fn limit(codec: Obj) -> Option<u32> {
    let name = codec.given().map_or(Some(&b"utf-8"[..]), Obj::as_str)?;
    let names = [
        ("utf-8 utf8 utf_8", u32::MAX),
        ("ascii us-ascii", 0x80),
        ("latin-1 latin1 latin_1 iso-8859-1", 0x100),
    ];
    names
        .into_iter()
        .find(|(all, _)| all.split(' ').any(|own| own.as_bytes().eq_ignore_ascii_case(name)))
        .map(|(_, limit)| limit)
}

/// What stands for a fault: nothing at all if it must be raised.
fn stand_in<'a>(errors: Obj, replacement: &'a str) -> Option<Option<&'a [u8]>> {
    match errors.given().map_or(Some(&b"strict"[..]), Obj::as_str)? {
        b"strict" => Some(None),
        b"ignore" => Some(Some(&[])),
        b"replace" => Some(Some(replacement.as_bytes())),
        _ => None,
    }
}

fn encode<'a>(m: M<'a>, text: Text<'a>, codec: Obj, errors: Obj) -> Out<'a> {
    let (limit, stand_in) = (limit(codec)?, stand_in(errors, "?")?);
    if text.is_narrow || limit == u32::MAX {
        return Some(Obj::bytes(text.bytes));
    }
    let write = |out: &mut Vec<u8>| {
        for (code, _) in text.characters() {
            match code < limit {
                true => out.push(code as u8),
                false => out.extend(stand_in.or_else(|| m.raise(UnicodeEncodeError))?),
            }
        }
        Some(())
    };
    m.written(write).map(Obj::bytes)
}

pub(super) fn decode<'a>(m: M<'a>, Text { bytes, .. }: Text<'a>, codec: Obj, errors: Obj) -> Out<'a> {
    let (limit, stand_in) = (limit(codec)?, stand_in(errors, "\u{fffd}")?);
    if if limit == u32::MAX { simdutf8::basic::from_utf8(bytes).is_ok() } else { bytes.is_ascii() } {
        return Some(Obj::str(bytes));
    }
    let fault =
        |out: &mut Vec<u8>| stand_in.or_else(|| m.raise(UnicodeDecodeError)).map(|bytes| out.extend(bytes));
    m.string(|out| match limit {
        u32::MAX => bytes.utf8_chunks().try_for_each(|chunk| {
            out.extend_from_slice(chunk.valid().as_bytes());
            if chunk.invalid().is_empty() { Some(()) } else { fault(out) }
        }),
        _ => bytes.iter().try_for_each(|&byte| {
            if u32::from(byte) < limit { write_character(byte.into(), out) } else { fault(out) }
        }),
    })
}

fn translate<'a>(m: M<'a>, text: Text<'a>, table: &Dict<'a>, out: &mut Vec<u8>) -> Option<()> {
    // Most characters are not in the table, and these bits rule out those of ASCII without a search.
    let is_small = table.len() < 2 * text.bytes.len();
    let bit = |key: Obj| key.as_int().map_or(!0, |code| 1_u128.unbounded_shl(code.try_into().unwrap_or(128)));
    let present = if is_small { table.entries().fold(0, |bits, (key, _)| bits | bit(key)) } else { !0 };
    text.characters().try_for_each(|(code, bytes)| {
        let is_absent = code < 128 && present >> code & 1 == 0;
        let new = if is_absent { Obj::ABSENT } else { table.find(m, Obj::int(code.into()))? };
        match new.kind() {
            Kind::Absent => crate::typed::short::extend(out, bytes),
            Kind::None => {}
            Kind::Str => m.afford(out.len()).map(|()| out.extend(new.as_str().unwrap_or_default()))?,
            _ => write_character(new.as_int()?, out)?,
        }
        Some(())
    })
}

fn make_table<'a>(m: M<'a>, from: Obj<'a>, to: Obj<'a>, removed: Obj<'a>) -> Option<&'a Dict<'a>> {
    let table = Dict::new(m, Flavor::Plain, 0)?;
    let codes = |text: Obj<'a>| {
        Some(text.text().filter(|text| !text.is_bytes)?.characters().map(|(code, _)| Obj::int(code.into())))
    };
    if to.is(Kind::Absent) {
        let code = |key: Obj<'a>| key.as_int().or_else(|| only(key).map(i64::from)).map(Obj::int);
        let given = from.dict(m).filter(|given| matches!(given.flavor, Flavor::Plain))?;
        return given.entries().try_for_each(|(key, value)| table.set(m, code(key)?, value)).map(|()| table);
    }
    need(codes(from)?.count() == codes(to)?.count())?;
    codes(from)?.zip(codes(to)?).try_for_each(|(old, new)| table.set(m, old, new))?;
    codes(removed.given().unwrap_or(Obj::str(b"")))?
        .try_for_each(|old| table.set(m, old, Obj::NONE))
        .map(|()| table)
}
