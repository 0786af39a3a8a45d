//! Makes row groups of records.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, Field, FieldRef, Fields};
use bytes::Bytes;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, compute_leaves};
use parquet::column::writer::ColumnCloseResult;

use super::repeats;
use super::strings::StringWriter;
use super::{MOST_DICTIONARIES, failure, file_writer, properties};
use crate::Result;
use crate::formats::arrow::{BatchBuilder, RowType, are_stored_alike, categories, weight};
use crate::output::Compression;
use crate::runtime::{Context, platform};

pub type RowGroup = Vec<Encoded>;

/// One leaf column of a row group.
pub enum Encoded {
    ByCrate(ArrowColumnChunk),
    Pages(Bytes, ColumnCloseResult),
}

/// The writers of one column.
enum Writer {
    Leaves(Vec<ArrowColumnWriter>),
    Strings(Box<StringWriter>),
}

impl Writer {
    fn write(&mut self, field: &Field, column: &ArrayRef) -> Result<()> {
        match self {
            Self::Strings(writer) => writer.write(column),
            Self::Leaves(writers) => {
                let field = Field::new("", column.data_type().clone(), field.is_nullable());
                let leaves = compute_leaves(&field, column).map_err(failure)?;
                leaves.iter().zip(writers).try_for_each(|(leaf, writer)| writer.write(leaf))
            }
        }
        .map_err(failure)
    }

    fn close(self, group: &mut RowGroup) -> Result<()> {
        match self {
            Self::Strings(writer) => {
                writer.close().map(|(bytes, closed)| group.push(Encoded::Pages(bytes, closed)))
            }
            Self::Leaves(writers) => writers
                .into_iter()
                .try_for_each(|writer| writer.close().map(|chunk| group.push(Encoded::ByCrate(chunk)))),
        }
        .map_err(failure)
    }
}

/// A writer takes several kilobytes, so a group that is one batch has only this many at a time.
const STRIP_COLUMNS: usize = 256;

const LARGEST_GROUP: usize = 16 << 20;

/// The bytes of records that make a row group. One is held while it is encoded, and another while it waits.
pub fn group_bytes(context: &Context) -> usize {
    (context.budget.merge / 4).clamp(512 << 10, LARGEST_GROUP)
}

pub struct Encoder<'a> {
    context: &'a Context,
    row_type: Arc<RowType>,
    /// Those of its columns that the files hold.
    fields: Fields,
    compression: Option<Compression>,
    builder: BatchBuilder,
    /// One for each column, from a group's first batch on.
    writers: Vec<Writer>,
    /// Of the records in the builder, and in the whole group.
    waiting: usize,
    taken: usize,
}

impl<'a> Encoder<'a> {
    pub fn new(context: &'a Context, row_type: &Arc<RowType>, compression: Option<Compression>) -> Self {
        if group_bytes(context) == LARGEST_GROUP {
            platform::keep_freed_pages();
        }
        let builder = BatchBuilder::new(&as_built(row_type));
        Self {
            context,
            row_type: Arc::clone(row_type),
            fields: row_type.fields_in_files(),
            compression,
            builder,
            writers: Vec::new(),
            waiting: 0,
            taken: 0,
        }
    }

    /// Takes whole records, with no frames.
    pub fn extend(&mut self, records: &[u8]) -> Result<()> {
        self.builder.extend(records, &*self.context.host)?;
        self.waiting += records.len();
        self.taken += records.len();
        // Each column of a batch has its cost, so a wide table needs larger ones.
        if self.waiting >= 4096 * self.row_type.fields.len() { self.encode(None) } else { Ok(()) }
    }

    pub fn row_type(&self) -> &RowType {
        &self.row_type
    }

    /// The bytes of the records in the group so far.
    pub fn taken(&self) -> usize {
        self.taken
    }

    fn encode(&mut self, closed: Option<&mut RowGroup>) -> Result<()> {
        if std::mem::take(&mut self.waiting) == 0 {
            return Ok(());
        }
        let columns = self.builder.finish()?.into_iter().zip(&self.row_type.fields);
        self.write(
            columns.filter(|(_, field)| self.row_type.is_in_files(field)).map(|(column, _)| column).collect(),
            closed,
        )
    }

    /// Whether `extend_slices` can take arrays like these. A wide table's group is better encoded all at once.
    pub fn takes(&self, columns: &[ArrayRef]) -> bool {
        columns.len() <= MOST_DICTIONARIES
            && self
                .row_type
                .fields
                .iter()
                .zip(columns)
                .all(|(field, column)| are_stored_alike(column.data_type(), field))
    }

    /// Takes some rows of each of several batches.
    pub fn extend_slices(&mut self, slices: &[(&[ArrayRef], Range<usize>)]) -> Result<()> {
        self.encode(None)?;
        let joined = |at: usize| {
            let pieces: Vec<_> =
                slices.iter().map(|(arrays, rows)| arrays[at].slice(rows.start, rows.len())).collect();
            arrow_select::concat::concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>())
                .map_err(|error| failure(error.into()))
        };
        let kept = (0..self.row_type.fields.len())
            .filter(|&at| self.row_type.is_in_files(&self.row_type.fields[at]));
        let columns = kept.map(joined).collect::<Result<Vec<_>>>()?;
        self.taken += columns.iter().map(weight).sum::<usize>();
        self.write(columns, None)
    }

    /// A group's last batch goes into `closed`, a column at a time, so that not all writers are full at once.
    fn write(&mut self, columns: Vec<ArrayRef>, mut closed: Option<&mut RowGroup>) -> Result<()> {
        let (mut writers, mut columns) = (std::mem::take(&mut self.writers).into_iter(), columns.into_iter());
        for fields in self.fields.chunks(STRIP_COLUMNS) {
            if writers.len() == 0 {
                writers = self.start(fields, columns.as_slice())?.into_iter();
            }
            for ((field, column), mut writer) in fields.iter().zip(&mut columns).zip(&mut writers) {
                writer.write(field, &column)?;
                match &mut closed {
                    Some(closed) => writer.close(closed)?,
                    None => self.writers.push(writer),
                }
            }
        }
        Ok(())
    }

    /// The writers for some neighbouring fields, to suit their first `columns`.
    fn start(&self, fields: &[FieldRef], columns: &[ArrayRef]) -> Result<Vec<Writer>> {
        let is_narrow = self.row_type.fields.len() <= MOST_DICTIONARIES;
        let mut properties = properties(self.compression).set_dictionary_enabled(is_narrow);
        let are_repeating: Vec<_> =
            columns[..fields.len()].iter().map(|column| is_narrow && !repeats::are_rare(column)).collect();
        for (field, _) in
            fields.iter().zip(&are_repeating).filter(|(_, is_repeating)| is_narrow && !**is_repeating)
        {
            properties = properties.set_column_dictionary_enabled(field.name().as_str().into(), false);
        }
        let (file, factory) = file_writer(std::io::sink(), &fields.into(), properties)?;
        let (schema, mut leaves) =
            (file.schema_descr(), factory.create_column_writers(0).map_err(failure)?.into_iter());
        let places: Vec<_> = (0..schema.num_columns()).collect();
        let roots = places
            .chunk_by(|&one, &next| schema.get_column_root_idx(one) == schema.get_column_root_idx(next));
        let writer = |(root, places): (usize, &[usize])| {
            let (own, categories) = (leaves.by_ref().take(places.len()).collect(), categories(&fields[root]));
            if categories.is_some() || (are_repeating[root] && columns[root].data_type().is_string()) {
                Writer::Strings(Box::new(StringWriter::new(
                    schema.column(places[0]),
                    self.compression,
                    categories,
                )))
            } else {
                Writer::Leaves(own)
            }
        };
        Ok(roots.enumerate().map(writer).collect())
    }

    /// The group so far, if it has any rows. The next one starts.
    pub fn finish(&mut self) -> Result<Option<RowGroup>> {
        let mut group = Vec::new();
        self.encode(Some(&mut group))?;
        if std::mem::take(&mut self.taken) == 0 {
            return Ok(None);
        }
        self.builder = BatchBuilder::new(&as_built(&self.row_type));
        self.writers.drain(..).try_for_each(|writer| writer.close(&mut group))?;
        Ok(Some(group))
    }
}

/// The row type with plain strings, which Parquet stores just as it does Arrow's other layouts for them.
fn as_built(row_type: &RowType) -> RowType {
    let plain = |field: &FieldRef| match field.data_type() {
        DataType::LargeUtf8 | DataType::Utf8View => {
            Arc::new(Field::clone(field).with_data_type(DataType::Utf8))
        }
        // Only its own builder checks that each value is one of the categories.
        _ if categories(field).is_some() => Arc::clone(field),
        DataType::Dictionary(keys, values) if values.is_string() && keys.primitive_width() >= Some(4) => {
            Arc::new(Field::clone(field).with_data_type(DataType::Utf8))
        }
        _ => Arc::clone(field),
    };
    RowType { fields: row_type.fields.iter().map(plain).collect(), ..row_type.clone() }
}
