//! Groups typed pairs by key.
//!
//! A `Grouper` folds values in its table where the `Fold` allows, and logs the rest. In a run, a key's
//! values are `item`s. `gather` reads them back, one group at a time, folding again or filling a `Store`.

mod aggregates;
mod batch;
mod columns;
mod condense;
mod dense;
mod distinct;
mod drain;
pub mod exact;
mod few;
mod fold;
mod gather;
mod grouper;
pub mod item;
pub mod join;
mod merging;
mod moments;
mod numbers;
mod pool;
pub mod quantile;
mod staged;
mod store;
mod sums;

pub use aggregates::Lane;
pub use batch::{Batch, SHORT_STRING, SpellLater, Spelling};
pub use distinct::Distinct;
pub use fold::Fold;
pub use gather::{Gathered, gather, gather_rows};
pub use grouper::{Grouper, Hooks};
pub use merging::{MergedColumns, Merging};
pub use pool::{Pool, Pooling};
pub use staged::Staged;
pub use store::Store;
