//! Groups for a few scattered integer keys. They stay in cache, so a lookup needs no batch and no prefetch.

use super::fold::Group;
use crate::Result;
use crate::typed::key;

pub const MOST_KEYS: usize = 1 << 13;
/// So many that a key is nearly always in its first place, and the branch is predicted.
const PLACES: usize = 1 << 16;

#[derive(Default)]
pub struct Few {
    /// Indexes into `groups`, whose first is for no key.
    places: Vec<u16>,
    groups: Vec<(i64, Group)>,
    multiplier: u64,
}

impl Few {
    pub fn len(&self) -> usize {
        self.groups.len().saturating_sub(1)
    }

    /// Calls `update` with the index and the group of each key, until there are too many. Returns how many it took.
    #[inline(always)]
    pub fn update_all(&mut self, keys: &[i64], mut update: impl FnMut(usize, &mut Group)) -> usize {
        if self.places.is_empty() {
            let multiplier = ahash::RandomState::new().hash_one(0) | 1;
            *self = Self { places: vec![0; PLACES], groups: vec![Default::default()], multiplier };
        }
        let (places, groups): (&mut [u16; PLACES], _) =
            (self.places.first_chunk_mut().unwrap(), &mut self.groups);
        for (at, &key) in keys.iter().enumerate() {
            let mixed = (key as u64).wrapping_mul(self.multiplier);
            let mut place = ((mixed ^ mixed >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as u16;
            loop {
                let index = usize::from(places[usize::from(place)]);
                if index == 0 {
                    if groups.len() > MOST_KEYS {
                        return at;
                    }
                    places[usize::from(place)] = groups.len() as u16;
                    groups.push((key, Group::default()));
                } else if groups[index].0 == key {
                    break update(at, &mut groups[index].1);
                } else {
                    place = place.wrapping_add(1);
                }
            }
        }
        keys.len()
    }

    /// Gives `visit` each key in order, with its group.
    pub fn drain(mut self, mut visit: impl FnMut(&[u8], &Group) -> Result<()>) -> Result<()> {
        self.groups[1..].sort_unstable_by_key(|(key, _)| *key);
        self.groups[1..].iter().try_for_each(|(key, group)| {
            let (words, length) = key::int_words(*key);
            visit(&words.to_le_bytes()[..length], group)
        })
    }
}
