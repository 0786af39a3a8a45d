//! What the footers of an input's files say: how many rows each has, and which columns they have among them.

use std::sync::Arc;

use ahash::AHashSet;
use arrow_schema::{DataType, FieldRef, Fields};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::categories::with_stored_categories;
use super::cursor::TRUSTED_PAGE;
use super::file::ParquetFile;
use crate::Result;
use crate::error::message;
use crate::formats::arrow::with_agreed_categories;
use crate::formats::hive;
use crate::input::{Rows, Source};
use crate::runtime::Context;
use crate::typed::Lookup;

/// Files are read this many at a time, so that only the distinct schemas are kept.
const WAVE: usize = 1024;

pub struct Footers {
    /// For each source.
    pub rows: Vec<Rows>,
    /// A field for each type that a column has, in the order in which they first appear.
    pub fields: Vec<FieldRef>,
    /// The columns that some file with rows lacks.
    pub partial: Vec<String>,
    /// Each table that a file says it is a part of, with the columns of its folders too.
    pub recorded: Vec<Fields>,
}

/// A guess at the bytes of a row group's values, in these of its leaf columns. Encoding can shrink them to nothing.
pub(super) fn weight(group: &RowGroupMetaData, is_read: impl Fn(usize) -> bool) -> u64 {
    let columns = group.columns().iter().enumerate().filter(|(leaf, _)| is_read(*leaf));
    let bytes = columns.map(|(_, column)| {
        let values = column
            .num_values()
            .saturating_mul(column.column_descr().type_length().max(4).into())
            .saturating_add(column.unencoded_byte_array_data_bytes().unwrap_or(0));
        column.uncompressed_size().max(values).clamp(0, 1 << 40) as u64
    });
    bytes.sum::<u64>().max(16 * group.num_rows().clamp(0, 1 << 40) as u64)
}

pub fn survey(context: &Context, sources: &[Arc<Source>], wanted: Option<&[String]>) -> Result<Footers> {
    let wanted: Option<AHashSet<_>> = wanted.map(|names| names.iter().collect());
    let is_wanted = |name: &String| wanted.as_ref().is_none_or(|wanted| wanted.contains(name));
    let (mut rows, mut schemas, mut known) = (Vec::new(), Vec::new(), AHashSet::new());
    let mut records = std::collections::BTreeSet::new();
    for wave in sources.chunks(WAVE) {
        for (own, fields, record) in
            context.map(wave.iter().collect(), |source| read(context, source, &is_wanted))?
        {
            let schema = (own.count > 0, fields);
            schemas.extend((!schema.1.is_empty() && known.insert(schema.clone())).then_some(schema));
            rows.push(own);
            records.extend(record);
        }
    }
    // A job with no records wrote columns that say nothing of the others.
    let has_rows = schemas.iter().any(|(has_rows, _)| *has_rows);
    schemas.retain(|schema| schema.0 == has_rows);
    let (mut names, mut columns) = (Lookup::default(), Vec::<(usize, Vec<&FieldRef>)>::new());
    for (place, field) in schemas.iter().flat_map(|(_, fields)| fields.iter().enumerate()) {
        let at = names.place(field.name().as_bytes(), place);
        columns.resize_with(columns.len().max(at + 1), Default::default);
        columns[at].0 += 1;
        columns[at].1.push(field);
    }
    let (mut fields, mut partial) = (Vec::<FieldRef>::new(), Vec::new());
    for (count, mut types) in columns {
        partial.extend((count < schemas.len()).then(|| types[0].name().clone()));
        let (first, is_nullable) =
            (fields.len(), count < schemas.len() || types.iter().any(|field| field.is_nullable()));
        if types.iter().any(|field| *field.data_type() != DataType::Null) {
            types.retain(|field| *field.data_type() != DataType::Null);
        }
        for field in &types {
            let is_same = |other: &FieldRef| {
                (other.data_type(), other.extension_type_name())
                    == (field.data_type(), field.extension_type_name())
            };
            if !fields[first..].iter().any(is_same) {
                fields.push(Arc::new(
                    with_agreed_categories(field, types.iter().copied()).with_nullable(is_nullable),
                ));
            }
        }
    }
    Ok(Footers {
        rows,
        fields,
        partial,
        recorded: records.iter().filter_map(|record| hive::recorded_columns(record)).collect(),
    })
}

fn read(
    context: &Context,
    source: &Arc<Source>,
    is_wanted: &impl Fn(&String) -> bool,
) -> Result<(Rows, Fields, Option<String>)> {
    context.check()?;
    match source.size {
        None => {
            return Err(source.error(
                None,
                message!("Parquet is read out of order, so it cannot be a pipe; save it as a file"),
            ));
        }
        Some(0) => return Ok(Default::default()),
        Some(_) => {}
    }
    let mut file = ParquetFile::new(source, &context.host);
    let footer = file.footer()?;
    let (fields, groups, mut seen) =
        (footer.schema().fields(), footer.metadata().row_groups(), AHashSet::new());
    if let Some(field) = fields.iter().find(|field| is_wanted(field.name()) && !seen.insert(field.name())) {
        let template = "the column name '{}' repeats, so a dict would lose one; pick others with columns=";
        return Err(source.error(None, message!(template, field.name())));
    }
    let is_read = |leaf| is_wanted(fields[footer.parquet_schema().get_column_root_idx(leaf)].name());
    // Each row has a value or a null in every column.
    let is_sound = |group: &RowGroupMetaData| {
        (0..1 << 40).contains(&group.num_rows())
            && group.columns().iter().all(|column| column.num_values() >= group.num_rows())
    };
    if !groups.iter().all(is_sound) {
        return Err(file.unreadable("a row group's count of rows is wrong"));
    }
    // Even a null takes the whole width of its column in memory.
    let is_too_wide = |column: &ColumnChunkMetaData| {
        i64::from(column.column_descr().type_length()) > column.uncompressed_size().max(TRUSTED_PAGE as i64)
    };
    if groups.iter().flat_map(RowGroupMetaData::columns).any(is_too_wide) {
        return Err(file.unreadable("a column's width is wrong"));
    }
    let count = groups.iter().map(|group| group.num_rows() as u64).sum();
    let weight = groups.iter().map(|group| weight(group, is_read)).fold(0, u64::saturating_add);
    let leaves = footer.parquet_schema();
    let fields = fields.iter().enumerate().map(|(root, field)| {
        let leaf = || {
            (0..leaves.num_columns()).find(|&leaf| leaves.get_column_root_idx(leaf) == root && is_read(leaf))
        };
        with_stored_categories(&file, groups, field, leaf)
    });
    let mut notes = footer.metadata().file_metadata().key_value_metadata().into_iter().flatten();
    let record = notes.find(|note| note.key == hive::SCHEMA_KEY).and_then(|note| note.value.clone());
    Ok((Rows { count, weight, ..Rows::default() }, fields.collect::<Result<_>>()?, record))
}
