//! Stands for a sequence of records, however it was cut among frames, workers and parts.
//!
//! It is a polynomial whose terms are the records' hashes, so the digests of neighbours can be joined.

use serde::{Deserialize, Serialize};

/// Python joins digests too.
pub const MODULUS: u64 = (1 << 61) - 1;
pub const BASE: u64 = 0x1f35_a7bd_3c6e_f372;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Digest {
    pub sum: u64,
    pub records: u64,
}

#[inline(always)]
fn times_plus(one: u64, other: u64, term: u64) -> u64 {
    let product = u128::from(one) * u128::from(other) + u128::from(term);
    ((product as u64 & MODULUS) + (product >> 61) as u64) % MODULUS
}

impl Digest {
    #[inline(always)]
    pub fn add(&mut self, record: &[u8]) {
        self.sum = times_plus(self.sum, BASE, twox_hash::XxHash3_64::oneshot(record));
        self.records += 1;
    }

    /// Adds the records that `next` stands for.
    pub fn join(&mut self, next: Self) {
        let square_and_multiply = |power, bit: u32| {
            times_plus(times_plus(power, power, 0), if next.records >> bit & 1 == 1 { BASE } else { 1 }, 0)
        };
        self.sum = times_plus(self.sum, (0..64).rev().fold(1, square_and_multiply), next.sum);
        self.records += next.records;
    }
}
