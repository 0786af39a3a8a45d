//! What a job is: its inputs, its kernel and its output. A plan never changes once it is made, and says nothing
//! of how the job is run: threads, memory and scratch space are `Settings`.
//!
//! Python fills these types in by their field names. Its callables travel beside the plan, which numbers them.

pub mod streaming;

use std::sync::Arc;

use arrow_schema::FieldRef;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::error::Role;
use crate::formats::Label;
use crate::formats::arrow::RowType;
use crate::formats::text::Allowed;
use crate::groups::join::Pairing;
use crate::groups::quantile::Quantile;
use crate::groups::{Fold, MergedColumns};
use crate::input::Reader;
use crate::output::{Compression, OutputFormat, Style};

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub inputs: Vec<Input>,
    pub kernel: Kernel,
    pub output: Output,
    /// The columns of Parquet output, if they are known beforehand. A record that differs is an `Error::Misfit`.
    pub row_type: Option<Arc<RowType>>,
    pub max_bad_records: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Input {
    pub reader: Arc<Reader>,
    pub step: Step,
    /// The columns that its rows are known to have, if the kernel or the output knows them too. Such a row passes
    /// through the job as the tuple of its cells, without their names.
    pub columns: Option<Vec<String>>,
    /// The types that its columns came with, for batches of Arrow.
    pub fields: Vec<FieldRef>,
}

/// What each record of an input goes through on its way to the kernel.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// The record is the item.
    Whole,
    /// Returns any number of items.
    Map(Function),
    /// Takes several records at once, and returns any number of items.
    Batch(Batching),
    /// Returns the record's key.
    Key(Function),
    /// The record's key is this column, or the tuple of these.
    Columns(Vec<Label>),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Batching {
    pub function: Function,
    pub records: usize,
    pub is_arrow: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Function {
    pub callable: u32,
    pub role: Role,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Kernel {
    WordCount(WordCount),
    SortNumbers(SortNumbers),
    SortLines(SortLines),
    Streaming(Box<streaming::Streaming>),
    /// Items are kept in input order, with no shuffle.
    Map,
    /// As `Map`, but the items that have the same values in these columns go to one folder.
    Folders {
        columns: Vec<Label>,
    },
    /// With several flags, the key has a part for each.
    SortBy {
        reverse: Vec<bool>,
        unique: bool,
    },
    Join {
        left_inputs: u32,
        pairing: Pairing,
        merged: Option<MergedColumns>,
    },
    Group(Grouping),
    GroupBy(Aggregation),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WordCount {
    pub pattern: Option<String>,
    pub lowercase: bool,
    pub stopwords: Vec<ByteBuf>,
    pub ngram: usize,
    /// Whether words are bytes and not text.
    pub raw: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SortNumbers {
    pub rank: bool,
    pub reverse: bool,
    pub unique: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SortLines {
    /// From 1.
    pub field: Option<usize>,
    pub separator: Option<ByteBuf>,
    pub numeric: bool,
    pub reverse: bool,
    pub unique: bool,
    pub raw: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grouping {
    pub aggregate: Aggregate,
    pub partitioner: Option<Function>,
    pub order: ValueOrder,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Aggregation {
    pub key: Vec<Label>,
    /// Each with the column that it takes. One that has none counts rows.
    pub aggregates: Vec<(Option<Label>, Aggregate)>,
    /// Of the output's columns: those of the key, then the aggregates.
    pub names: Vec<Label>,
}

/// How a key's values become one.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Aggregate {
    pub fold: Fold,
    pub quantile: Option<Quantile>,
    /// Whether each value counts as 1.
    pub counts: bool,
    /// Folds the values that the engine cannot, given them and how many the mapper emitted.
    pub fold_rest: Option<Function>,
    /// Without one, a group's value is its fold, or the list of its values.
    pub reducer: Option<Function>,
    pub combiner: Option<Combiner>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Combiner {
    /// Returns a list of values that stand for those it was given.
    pub function: Function,
    /// Fewer values than this are left as they are.
    pub least: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ValueOrder {
    Input,
    /// By this function of each value, or else by the values themselves.
    Sorted(Option<Function>),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Output {
    pub format: OutputFormat,
    pub compression: Option<Compression>,
    pub partitions: u32,
    /// A new part starts near this size.
    pub part_bytes: Option<u64>,
    /// As in `Style`.
    pub digests: bool,
}

impl Plan {
    pub fn style(&self) -> Style {
        let in_text = if let Kernel::Join { pairing: Pairing::Pairs(_), .. } = self.kernel {
            Allowed::TabsInValues
        } else {
            Allowed::NoSeparators
        };
        Style {
            format: self.output.format,
            compression: self.output.compression,
            in_text,
            row_type: self.row_type.clone(),
            part_bytes: self.output.part_bytes,
            digests: self.output.digests,
        }
    }
}
