//! Hadoop's counters. Each task counts by itself and adds to the job's total when it ends.

use std::collections::{BTreeMap, BTreeSet};

macro_rules! counters {
    ($($name:ident),* $(,)?) => {
        #[derive(Default)]
        pub struct Counters {
            $(pub $name: u64,)*
            /// Counters named by the user's code.
            pub named: BTreeMap<String, i64>,
            /// What tasks came across, as a subject and a detail, for checks that need all of the input.
            pub seen: BTreeSet<(&'static str, String)>,
            /// How often the interpreter did a call over, by the callable and the site at which it was declined.
            pub redone: BTreeMap<(u32, u32), u64>,
        }

        impl Counters {
            pub const NAMES: &[&str] = &[$(stringify!($name)),*];

            pub fn add(&mut self, other: Self) {
                $(self.$name += other.$name;)*
                other.named.iter().for_each(|(name, &amount)| self.count(name, amount));
                self.seen.extend(other.seen);
                other.redone.into_iter().for_each(|(place, count)| *self.redone.entry(place).or_default() += count);
            }

            pub fn into_pairs(self) -> impl Iterator<Item = (String, i64)> {
                [$((stringify!($name).to_owned(), self.$name as i64)),*].into_iter().chain(self.named)
            }
        }
    };
}

counters! {
    map_input_records,
    map_output_records,
    combine_input_records,
    combine_output_records,
    reduce_input_groups,
    reduce_input_records,
    reduce_output_records,
    spilled_records,
    bytes_read,
    bytes_written,
    bad_records,
    failed_tasks,
    compiled_map_records,
    compiled_reduce_groups,
}

impl Counters {
    pub fn count(&mut self, name: &str, amount: i64) {
        match self.named.get_mut(name) {
            Some(total) => *total = total.saturating_add(amount),
            None => drop(self.named.insert(name.to_owned(), amount)),
        }
    }
}
