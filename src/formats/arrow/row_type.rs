//! Chooses the columns of a job's records. A column has the type that the user set, or else the one that it had in
//! the input if every value fits that, or else the one that its values call for.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, TimeUnit};
use serde::{Deserialize, Serialize};

use super::builder::{Builder, dictionary_limit};
use super::categories::{self, with_agreed_categories};
use super::fitting::{Fit, decimal_type};
use super::seen::{Seen, class};
use crate::runtime::Host;
use crate::typed::{Lookup, Token, token};
use crate::{Error, Result};

#[derive(Clone, Serialize, Deserialize)]
pub struct RowType {
    pub fields: Fields,
    /// Whether the one column holds whole records, which are then neither dicts nor pairs.
    pub is_whole: bool,
    pub fit: Fit,
    /// The columns that Parquet leaves to the names of its folders.
    pub in_folders: Vec<String>,
}

impl RowType {
    pub fn of(fields: Fields, fit: Fit) -> Self {
        Self { fields, is_whole: false, fit, in_folders: Vec::new() }
    }

    pub fn is_in_files(&self, field: &Field) -> bool {
        !self.in_folders.contains(field.name())
    }

    pub fn fields_in_files(&self) -> Fields {
        self.fields.iter().filter(|field| self.is_in_files(field)).cloned().collect()
    }
}

/// What is known of the columns before any record is seen.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Wishes {
    /// The columns of the inputs. Several may have one name.
    pub kept: Vec<FieldRef>,
    /// From `schema=`.
    pub set: Vec<FieldRef>,
}

/// What some neighbouring records have shown.
#[derive(Default, Serialize, Deserialize)]
pub struct Observation {
    records: Seen,
    /// The indexes of the kept types that some value did not fit.
    misfits: BTreeSet<usize>,
    /// The values of each kept dictionary that can have only few.
    distinct: BTreeSet<(usize, Vec<u8>)>,
}

pub struct Observer {
    observation: Observation,
    names: Lookup,
    /// For each name, a builder for each kept type that all values have fitted so far.
    trials: Vec<Vec<(usize, Builder)>>,
}

impl Observer {
    pub fn new(wishes: &Wishes) -> Self {
        let (mut names, mut trials) = (Lookup::default(), Vec::new());
        for (index, field) in wishes.kept.iter().enumerate() {
            let at = names.place(field.name().as_bytes(), 0);
            trials.resize_with(trials.len().max(at + 1), Vec::new);
            trials[at].push((
                index,
                Builder::new(&Arc::new(Field::clone(field).with_nullable(true)), "", Fit::Equal),
            ));
        }
        Self { observation: Observation::default(), names, trials }
    }

    /// Takes whole records.
    pub fn extend(&mut self, mut records: &[u8], host: &dyn Host) -> Result<()> {
        while !records.is_empty() {
            if let Token::Opaque(opaque) = Token::peek(records) {
                token::take(&mut records);
                self.extend(&host.cell(opaque)?, host)?;
                continue;
            }
            if !self.trials.is_empty() {
                self.try_record(records, host)?;
            }
            self.observation.records.see(&mut records, 0, host)?;
        }
        Ok(())
    }

    fn try_record(&mut self, record: &[u8], host: &dyn Host) -> Result<()> {
        let mut tokens = record;
        match Token::read(&mut tokens) {
            Token::Dict(count) | Token::Fields(count) => {
                (0..count).try_for_each(|place| match Token::peek(token::take(&mut tokens)) {
                    Token::Str(name) => self.try_cell(name, place, &mut tokens, host),
                    _ => self.try_cell(b"\xff", place, &mut tokens, host),
                })
            }
            Token::Tuple(2) => self
                .try_cell(b"key", 0, &mut tokens, host)
                .and_then(|()| self.try_cell(b"value", 1, &mut tokens, host)),
            _ => self.try_cell(b"value", 0, &mut { record }, host),
        }
    }

    #[inline(always)]
    fn try_cell(&mut self, name: &[u8], place: usize, tokens: &mut &[u8], host: &dyn Host) -> Result<()> {
        let whole = *tokens;
        token::take(tokens);
        let Some(trials) = self.names.find(name, place).map(|at| &mut self.trials[at]) else { return Ok(()) };
        for at in (0..trials.len()).rev() {
            match trials[at].1.push(&mut { whole }, host) {
                Err(Error::Misfit(_)) => drop(self.observation.misfits.insert(trials.swap_remove(at).0)),
                other => other?,
            }
        }
        Ok(())
    }

    /// Frees what the trials have built. It is called every few thousand records.
    pub fn tidy(&mut self) {
        for trials in &mut self.trials {
            trials.retain_mut(|(index, builder)| {
                builder.finish().is_ok() || !self.observation.misfits.insert(*index)
            });
        }
    }

    pub fn finish(mut self) -> Observation {
        for (index, builder) in self.trials.iter().flatten() {
            self.observation.distinct.extend(builder.distinct().map(|value| (*index, value.clone())));
        }
        self.observation
    }
}

impl Observation {
    /// `later` saw the records that follow.
    pub fn absorb(&mut self, later: Self) {
        self.records.absorb(later.records, 0);
        self.misfits.extend(later.misfits);
        self.distinct.extend(later.distinct);
    }

    /// `expected` are the columns that the records would have had, in case there are none. Unless it `is_typed`,
    /// only their names count, and any values may be mixed.
    pub fn row_type(self, wishes: &Wishes, expected: Vec<String>, is_typed: bool) -> Result<RowType> {
        let Self { mut records, misfits, distinct } = self;
        records.settle();
        let (count, is_only) =
            (records.count, |classes: u32| records.classes & !classes == 0 && !records.has_none);
        let is_named = is_only(class::DICT | class::NAMED) && !records.fields.is_empty();
        let is_placed = is_only(class::TUPLE) && [2, wishes.set.len().max(2)].contains(&records.places.len());
        let (is_empty, was_tried) =
            (is_only(0), records.classes & (class::TUPLE | class::DICT | class::NAMED) == 0);
        let is_whole = !(is_named || is_placed || is_empty);
        let own_names = |usual: &[&str], count: usize| -> Vec<String> {
            // A schema with as many fields names them too.
            let is_renamed =
                wishes.set.len() == count && !wishes.set.iter().all(|field| usual.contains(&&**field.name()));
            if is_renamed {
                wishes.set.iter().map(|field| field.name().clone()).collect()
            } else {
                usual.iter().map(|&name| name.into()).collect()
            }
        };
        let columns: Vec<(String, Seen)> = match () {
            () if is_named => records.names.texts().zip(records.fields).collect(),
            () if is_placed => {
                own_names(&["key", "value"], records.places.len()).into_iter().zip(records.places).collect()
            }
            () if is_whole => own_names(&["value"], 1).into_iter().zip([records]).collect(),
            () if !expected.is_empty() => expected.into_iter().map(|name| (name, Seen::default())).collect(),
            () if wishes.set.is_empty() => ["key", "value"].map(|name| (name.into(), Seen::default())).into(),
            () => Vec::new(),
        };
        let by_name = |fields: &[FieldRef]| {
            let mut all = ahash::AHashMap::<String, Vec<usize>>::new();
            fields
                .iter()
                .enumerate()
                .for_each(|(index, field)| all.entry(field.name().clone()).or_default().push(index));
            all
        };
        let (set, kept) = (by_name(&wishes.set), by_name(&wishes.kept));
        let fits = |&index: &usize| {
            let values = distinct.range((index, Vec::new())..(index + 1, Vec::new()));
            !misfits.contains(&index)
                && dictionary_limit(wishes.kept[index].data_type()).is_none_or(|most| values.count() <= most)
        };
        // Columns with names come in the schema's order, and those that no record has are null.
        let is_ordered_by_schema = is_named || is_empty;
        let mut fields = if is_ordered_by_schema { wishes.set.clone() } else { Vec::new() };
        for (name, seen) in columns {
            let rivals = kept.get(&name).into_iter().flatten().map(|&index| &wishes.kept[index]);
            let kept = kept
                .get(&name)
                .filter(|_| !is_whole || was_tried)
                .and_then(|all| all.iter().copied().find(fits));
            fields.push(match (set.get(&name), kept.map(|index| &wishes.kept[index])) {
                (Some(_), _) if is_ordered_by_schema => continue,
                (Some(at), _) => Arc::clone(&wishes.set[at[0]]),
                (None, Some(kept)) => Arc::new(
                    with_agreed_categories(kept, rivals)
                        .with_nullable(kept.is_nullable() || seen.has_none || seen.count < count),
                ),
                (None, None) if !is_typed => Arc::new(Field::new(name, DataType::Null, true)),
                (None, None) => Arc::new(seen.field(&name, &name)?),
            });
        }
        Ok(RowType {
            is_whole,
            ..RowType::of(fields.into(), if wishes.set.is_empty() { Fit::Equal } else { Fit::Rounded })
        })
    }
}

/// The field with `replace` applied to its type and to each type inside it, from the inside out.
pub fn replace_types(field: &FieldRef, replace: &mut dyn FnMut(DataType) -> DataType) -> FieldRef {
    use DataType::*;
    let kind = match field.data_type() {
        List(items) => List(replace_types(items, replace)),
        LargeList(items) => LargeList(replace_types(items, replace)),
        ListView(items) => ListView(replace_types(items, replace)),
        LargeListView(items) => LargeListView(replace_types(items, replace)),
        FixedSizeList(items, length) => FixedSizeList(replace_types(items, replace), *length),
        Map(entries, is_sorted) => Map(replace_types(entries, replace), *is_sorted),
        Struct(fields) => Struct(fields.iter().map(|field| replace_types(field, replace)).collect()),
        other => other.clone(),
    };
    // A dictionary is built anew in the order of its rows, unless its categories are known. `published` marks those.
    Arc::new(Field::clone(field).with_data_type(replace(kind)).with_dict_is_ordered(false))
}

/// An input's column as an output may have it. Of its metadata, only an extension type and categories still hold.
pub fn as_kept(field: &FieldRef) -> FieldRef {
    // Only a whole column's values are counted, so a dictionary inside one gets keys that cannot run out.
    let widen = &mut |kind| match kind {
        DataType::Dictionary(_, values) if field.data_type().is_nested() => {
            DataType::Dictionary(Box::new(DataType::Int32), values)
        }
        DataType::RunEndEncoded(_, values) => values.data_type().clone(),
        other => other,
    };
    let extension = field
        .metadata()
        .iter()
        .filter(|(key, _)| key.starts_with("ARROW:extension:") || *key == categories::KEY);
    let metadata: std::collections::HashMap<_, _> =
        extension.map(|(key, value)| (key.clone(), value.clone())).collect();
    Arc::new(Arc::unwrap_or_clone(replace_types(field, widen)).with_metadata(metadata))
}

/// The nearest type that every reader of Parquet takes for the same. Where there is none, only `None` fits it.
pub fn for_parquet(field: &FieldRef) -> FieldRef {
    fn nearest(kind: DataType) -> DataType {
        use DataType::*;
        match kind {
            Timestamp(TimeUnit::Second, zone) => Timestamp(TimeUnit::Millisecond, zone),
            Time32(TimeUnit::Second) => Time32(TimeUnit::Millisecond),
            Date64 => Date32,
            Dictionary(keys, values) if *values == Utf8View => Dictionary(keys, Box::new(Utf8)),
            Dictionary(_, values) if !matches!(*values, Utf8 | LargeUtf8 | Binary | LargeBinary) => {
                nearest(*values)
            }
            RunEndEncoded(_, values) => for_parquet(&values).data_type().clone(),
            Struct(fields) if fields.is_empty() => Null,
            Union(..) | Interval(_) | FixedSizeBinary(0) => Null,
            _ if decimal_type(&kind)
                .is_some_and(|(digits, exponent)| exponent > 0 || exponent.unsigned_abs() > digits) =>
            {
                Null
            }
            _ => kind,
        }
    }
    replace_types(field, &mut nearest)
}

/// Whether Parquet can store an array of this type, just as it is, in the column `field`.
pub fn are_stored_alike(array: &DataType, field: &Field) -> bool {
    fn stored(kind: DataType) -> DataType {
        match kind {
            DataType::LargeUtf8 | DataType::Utf8View => DataType::Utf8,
            DataType::LargeBinary | DataType::BinaryView => DataType::Binary,
            DataType::Decimal64(digits, scale) => DataType::Decimal128(digits, scale),
            _ => kind,
        }
    }
    // A dictionary's values are taken one by one, to count them and to leave out those that no row has.
    let has_dictionary = std::cell::Cell::new(false);
    let [one, other] = [array, field.data_type()].map(|kind| {
        replace_types(&Arc::new(Field::new("", kind.clone(), true)), &mut |kind| {
            has_dictionary.set(has_dictionary.get() || matches!(kind, DataType::Dictionary(..)));
            stored(kind)
        })
    });
    one == other && !has_dictionary.get()
}
