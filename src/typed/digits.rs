//! Prints numbers that come in order. Neighbours share all but their last four digits, which are looked up.

const GROUP: u64 = 10_000;

static GROUPS: [[u8; 4]; GROUP as usize] = {
    let mut groups = [[0; 4]; GROUP as usize];
    let mut at = 0;
    while at < groups.len() {
        groups[at] = [
            (at / 1000) as u8 + b'0',
            (at / 100 % 10) as u8 + b'0',
            (at / 10 % 10) as u8 + b'0',
            (at % 10) as u8 + b'0',
        ];
        at += 1;
    }
    groups
};

/// The last sixteen digits of a number, as little-endian text.
#[inline(always)]
pub fn sixteen(number: u64) -> u128 {
    let group = |scale: u64| u128::from(u32::from_le_bytes(GROUPS[(number / scale % GROUP) as usize]));
    group(GROUP.pow(3)) | group(GROUP.pow(2)) << 32 | group(GROUP) << 64 | group(1) << 96
}

#[derive(Default)]
pub struct Digits {
    /// The last number, rounded down to a multiple of `GROUP`, and the digits before its last four.
    base: u64,
    head: [u8; 16],
    head_length: usize,
}

impl Digits {
    /// Writes the number and `end`, and returns their length. The rest of `out` is overwritten too.
    #[inline(always)]
    pub fn write(&mut self, number: u64, end: u8, out: &mut [u8; 32]) -> usize {
        if number < GROUP {
            let length =
                1 + usize::from(number >= 10) + usize::from(number >= 100) + usize::from(number >= 1000);
            let digits = u32::from_le_bytes(GROUPS[number as usize]) >> (8 * (4 - length));
            out[..4].copy_from_slice(&digits.to_le_bytes());
            out[length] = end;
            return length + 1;
        }
        if number.wrapping_sub(self.base) >= GROUP {
            self.rebase(number);
        }
        let length = self.head_length.min(16);
        out[..16].copy_from_slice(&self.head);
        out[length..length + 4].copy_from_slice(&GROUPS[(number - self.base) as usize]);
        out[length + 4] = end;
        length + 5
    }

    #[inline]
    fn rebase(&mut self, number: u64) {
        let head = number / GROUP;
        let digits = sixteen(head);
        let zeros = (digits ^ u128::from_le_bytes([b'0'; 16])).trailing_zeros() / 8;
        (self.base, self.head, self.head_length) =
            (head * GROUP, (digits >> (8 * zeros)).to_le_bytes(), 16 - zeros as usize);
    }
}
