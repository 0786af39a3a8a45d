//! Hashes and checksums, as people use them to sample and to find repeats.

use md5::Digest as _;

use super::encodings::hex;
use super::prelude::*;

/// A hash of all that it will ever be given: `update` is not compiled.
pub struct Digest<'a>(&'a [u8]);

pub fn define(t: &mut Table) {
    t.function("hashlib.openssl_md5(data, /, *, usedforsecurity=)", |m, [data, _]| {
        m.hold(Digest(m.keep(&md5::Md5::digest(bytes(data)?))?))
    });
    t.function("hashlib.openssl_sha1(data, /, *, usedforsecurity=)", |m, [data, _]| {
        m.hold(Digest(m.keep(&sha1::Sha1::digest(bytes(data)?))?))
    });
    t.function("hashlib.openssl_sha256(data, /, *, usedforsecurity=)", |m, [data, _]| {
        m.hold(Digest(m.keep(&sha2::Sha256::digest(bytes(data)?))?))
    });
    t.member(&[Kind::Digest], "digest()", |_, [digest]| Some(Obj::bytes(digest.get::<Digest>()?.0)));
    t.member(&[Kind::Digest], "hexdigest()", |m, [digest]| hex(m, digest.get::<Digest>()?.0));
    for declaration in ["zlib.crc32(data, /)", "binascii.crc32(data, /)"] {
        t.function(declaration, |_, [data]| Some(Obj::int(crc32fast::hash(bytes(data)?).into())));
    }
}

fn bytes<'a>(data: Obj<'a>) -> Option<&'a [u8]> {
    data.text().filter(|text| text.is_bytes).map(|text| text.bytes)
}
