//! One JSON value as tokens, where that is surely what Python's `json.loads` makes of it.

use super::json_scanner::Scanner;

use crate::typed::{Token, short, token};

/// Appends the tokens. `None` leaves the text to the host: it is not JSON, or is rare, as a repeated name is.
pub fn read(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let mut text = Scanner::new(text);
    let first = text.next()?;
    read_value(&mut text, first, 0, out).filter(|()| text.next().is_none())
}

#[inline(always)]
fn read_value(text: &mut Scanner, first: u8, depth: usize, out: &mut Vec<u8>) -> Option<()> {
    match first {
        b'"' => read_string(text, out).map(drop),
        b'[' | b'{' if depth >= token::MAX_DEPTH => None,
        b'[' => read_array(text, depth, out),
        b'{' => read_object(text, depth, out),
        _ => text.scalar(
            #[inline(always)]
            |token| {
                token.write(out);
                Some(())
            },
            |_| None,
        ),
    }
}

/// Returns a hash of the string.
#[inline(always)]
fn read_string(text: &mut Scanner, out: &mut Vec<u8>) -> Option<u32> {
    #[inline(always)]
    fn write(bytes: &[u8], out: &mut Vec<u8>) -> Option<u32> {
        Token::Str(bytes).write(out);
        let ends = short::words(&bytes[..bytes.len().min(7)]) as u64
            ^ u64::from(bytes.last().copied().unwrap_or(0)) << 56;
        Some((ends.wrapping_add(bytes.len() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32)
    }
    match text.plain_string() {
        Some(bytes) => write(bytes, out),
        None => text.string(|bytes| write(bytes, out)),
    }
}

#[inline(never)]
fn read_array(text: &mut Scanner, depth: usize, out: &mut Vec<u8>) -> Option<()> {
    let (start, mut count) = (out.len(), 0);
    Token::List(0).write(out);
    text.items(
        b']',
        #[inline(always)]
        |text, first| read_value(text, first, depth + 1, out).map(|()| count += 1),
    )?;
    token::set_count(out, start, count);
    Some(())
}

#[inline(never)]
fn read_object(text: &mut Scanner, depth: usize, out: &mut Vec<u8>) -> Option<()> {
    // A bit for each name so far, and the hashes of the first. Names are compared only if two may share a hash.
    let (start, mut count, mut seen, mut hashes, mut may_repeat) = (out.len(), 0, 0_u128, [0_u32; 32], false);
    Token::Dict(0).write(out);
    text.items(
        b'}',
        #[inline(always)]
        |text, first| {
            (first == b'"').then_some(())?;
            let hash = read_string(text, out)?;
            let bit = 1 << (hash >> 25);
            may_repeat |=
                seen & bit != 0 && hashes.get(..count).is_none_or(|earlier| earlier.contains(&hash));
            (hashes[count % 32], seen, count) = (hash, seen | bit, count + 1);
            let first = text.expect(b':').and_then(|()| text.next())?;
            read_value(text, first, depth + 1, out)
        },
    )?;
    token::set_count(out, start, count);
    (!may_repeat || !repeats_a_name(&out[start..])).then_some(())
}

fn repeats_a_name(mut dict: &[u8]) -> bool {
    let items = Token::read(&mut dict).items().unwrap_or(0);
    let mut names: Vec<_> =
        (0..items).map(|_| token::take(&mut dict)).collect::<Vec<_>>().into_iter().step_by(2).collect();
    names.sort_unstable();
    names.windows(2).any(|pair| pair[0] == pair[1])
}
