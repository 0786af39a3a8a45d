//! Decodes an encoding whose characters take one byte or two, from a table that the host made with its own codec.

/// For each two bytes, as a big-endian number: the UTF-8 of the character that they start with, in up to three bytes,
/// and then its length. That is 0 if the table has no such character.
pub struct CodePage {
    characters: Box<[[u8; 4]; 1 << 16]>,
    /// How many bytes a character takes, by its first.
    widths: [u8; 256],
    keeps_ascii: bool,
}

impl CodePage {
    /// The table has the widths, and then the characters.
    pub fn new(table: &[u8]) -> Option<Self> {
        let (widths, characters) = table.split_first_chunk()?;
        let characters: Box<[[u8; 4]; 1 << 16]> = characters.as_chunks().0.to_vec().try_into().ok()?;
        let keeps_ascii = (0..128).all(|byte| characters[usize::from(byte) << 8] == [byte, 0, 0, 1]);
        Some(Self { characters, widths: *widths, keeps_ascii })
    }

    /// Appends the characters at the front, and returns the rest: the last byte, or all from one that it lacks.
    pub fn decode<'a>(&self, mut bytes: &'a [u8], out: &mut Vec<u8>) -> &'a [u8] {
        out.reserve(2 * bytes.len());
        loop {
            while let Some(plain) =
                bytes.first_chunk::<16>().filter(|plain| self.keeps_ascii && plain.is_ascii())
            {
                crate::typed::short::put_all(out, *plain);
                bytes = &bytes[16..];
            }
            for _ in 0..16 {
                let Some(&pair) = bytes.first_chunk() else { return bytes };
                let character = self.characters[usize::from(u16::from_be_bytes(pair))];
                if character[3] == 0 {
                    return bytes;
                }
                crate::typed::short::put(out, character, character[3].into());
                bytes = &bytes[self.widths[usize::from(pair[0])].into()..];
            }
        }
    }
}
