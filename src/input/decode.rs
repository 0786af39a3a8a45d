//! What to do about bytes that are not UTF-8.

use super::{Encoding, Source};

/// Puts U+FFFD where Hadoop does. Unlike Python and Rust, Java takes an encoded surrogate as one error.
pub fn replace(mut bytes: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(bytes.len() + 8);
    while let Some(part) = bytes.utf8_chunks().next() {
        text.extend_from_slice(part.valid().as_bytes());
        bytes = &bytes[part.valid().len()..];
        let invalid = match bytes {
            [] => break,
            [0xed, 0xa0..=0xbf, 0x80..=0xbf, ..] => 3,
            [0xed, 0xa0..=0xbf, ..] => 2,
            _ => part.invalid().len(),
        };
        text.extend_from_slice("\u{fffd}".as_bytes());
        bytes = &bytes[invalid..];
    }
    text
}

pub fn explain(source: &Source, record: &[u8]) -> String {
    let compressed = [&b"\x1f\x8b"[..], b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh"];
    if record.starts_with(b"PK\x03\x04") {
        return "the file is compressed as a zip archive; unpack it, or name it as zip://**/*.txt::archive.zip"
            .into();
    }
    if record.starts_with(b"PAR1") || source.location.name().as_encoded_bytes().ends_with(b".parquet") {
        return "this is a Parquet file, not text; read it with rmr.parquet".into();
    }
    if compressed.iter().any(|magic| record.starts_with(magic)) {
        return "the file is compressed; give it its suffix (.gz, .bz2, .xz or .zst), or unpack it".into();
    }
    let what = match (
        &source.reader.encoding,
        record.utf8_chunks().next().and_then(|part| part.invalid().first()),
    ) {
        (Encoding::Codec(codec), _) => format!("the text is not valid {codec}"),
        (_, Some(byte)) => format!("the text is not valid UTF-8 at byte 0x{byte:02x}"),
        _ => "the text does not decode".into(),
    };
    format!(
        "{what}; name its encoding, as in encoding=\"gbk\", or pass errors=\"replace\" to do as Hadoop does, or \
         encoding=None to work on bytes"
    )
}
