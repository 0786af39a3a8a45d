//! Decodes ranges of rows. A worker's ranges mostly follow each other, so its place in its row group is kept; one
//! that starts in the middle of a group passes over the pages before it without decoding them.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type;

use super::deltas::{CheckedGroup, has_deltas};
use super::fetcher::Fetcher;
use super::file::{ParquetFile, first_read};
use super::footers::weight;
use super::schema::replace_leaves;
use crate::Result;
use crate::formats::arrow::{BatchRows, Cells};
use crate::input::Source;
use crate::runtime::Context;
use crate::typed::{Lookup, Names, Token, Value};

/// A batch stays in cache.
const BATCH_BYTES: u64 = 512 << 10;
const BATCH_ROWS: u64 = 4096;
/// Some writers understate a column's size, so a page is doubted only past this.
pub(super) const TRUSTED_PAGE: u64 = 32 << 20;
/// What the decoder of one column may hold besides its page.
const DECODER_BYTES: usize = 64 << 10;
/// Columns too many for their decoders to fit are decoded a strip at a time. That decodes each page anew for each
/// batch, so a row group must make few batches.
const STRIP_COLUMNS: usize = 256;
const MOST_PASSES: u64 = 16;
/// A decoder would hold all of a column this small, so even a batch that is over the budget takes less.
const ONE_PAGE: u64 = 256 << 10;

#[derive(Default)]
pub struct Cursor(Option<Open>);

struct Open {
    source: Arc<Source>,
    file: ParquetFile,
    fetcher: Fetcher,
    footer: ArrowReaderMetadata,
    /// If the file has INT96 timestamps, which wrap around as nanoseconds, the same with those as microseconds.
    coarse_footer: Option<ArrowReaderMetadata>,
    /// The columns that are read, by their places in the file.
    roots: Vec<usize>,
    mask: ProjectionMask,
    names: Arc<Names>,
    /// For each column, its place in a batch, or else the tokens that all rows have.
    places: Vec<Result<usize, Vec<u8>>>,
    /// The first row of each group, and then the count of all.
    starts: Vec<u64>,
    decoders: Vec<ParquetRecordBatchReader>,
    batch: Option<BatchRows>,
    /// The rows of `batch`.
    loaded: Range<u64>,
}

impl Cursor {
    /// Gives `visit` each batch, and which of its rows are among `rows`.
    pub fn read(
        &mut self,
        context: &Context,
        source: &Arc<Source>,
        names: &[String],
        mut rows: Range<u64>,
        visit: &mut dyn FnMut(&mut BatchRows, Range<u32>) -> Result<()>,
    ) -> Result<()> {
        self.0.take_if(|open| {
            (&open.source.location, open.source.reader.input, &open.source.rows)
                != (&source.location, source.reader.input, &source.rows)
        });
        while !rows.is_empty() {
            let open = match &mut self.0 {
                Some(open) => open,
                none => none.insert(Open::new(context, source, names)?),
            };
            if !open.loaded.contains(&rows.start) {
                context.check()?;
                open.load(context, rows.start)?;
            }
            let (first, end) = (open.loaded.start, open.loaded.end.min(rows.end));
            visit(open.batch.as_mut().unwrap(), (rows.start - first) as u32..(end - first) as u32)?;
            rows.start = end;
        }
        Ok(())
    }
}

impl Open {
    fn new(context: &Context, source: &Arc<Source>, names: &[String]) -> Result<Self> {
        let mut file = ParquetFile::new(source, &context.host);
        file.prefetch_from(first_read(source).start)?;
        let stored = file.footer()?;
        let (fields, leaves) = (stored.schema().fields(), stored.parquet_schema());
        let wanted: Lookup = names.iter().collect();
        let roots: Vec<_> = (0..fields.len())
            .filter(|&root| wanted.find(fields[root].name().as_bytes(), root).is_some())
            .collect();
        let present: Lookup = roots.iter().map(|&root| fields[root].name()).collect();
        let folders = source.rows.as_ref().map_or(&[][..], |rows| &rows.folders);
        let place = |(guess, name): (usize, &String)| {
            present.find(name.as_bytes(), guess).ok_or_else(|| {
                let (mut label, mut tokens) = (Vec::new(), Vec::new());
                Token::Str(name.as_bytes()).write(&mut label);
                let cell = (!folders.is_empty()).then(|| Value::encoded(folders).column(&label)).flatten();
                cell.unwrap_or(Value::scalar(Token::None)).write(&mut tokens);
                tokens
            })
        };
        let reading = |is_coarse| {
            let mut types = leaves.columns().iter().map(|leaf| leaf.physical_type());
            let schema = replace_leaves(stored.schema(), |kind| {
                as_read(kind, types.next() == Some(Type::INT96) && is_coarse)
            });
            let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
            file.guard(|| ArrowReaderMetadata::try_new(Arc::clone(stored.metadata()), options))
        };
        let mask = ProjectionMask::roots(leaves, roots.iter().copied());
        let has_int96 = (0..leaves.num_columns())
            .any(|leaf| mask.leaf_included(leaf) && leaves.column(leaf).physical_type() == Type::INT96);
        let mut starts = vec![0];
        stored
            .metadata()
            .row_groups()
            .iter()
            .for_each(|group| starts.push(starts[starts.len() - 1] + group.num_rows() as u64));
        if starts.last() != source.rows.as_ref().map(|rows| &rows.count) {
            return Err(source.changed());
        }
        Ok(Self {
            source: Arc::clone(source),
            footer: reading(false)?,
            coarse_footer: has_int96.then(|| reading(true)).transpose()?,
            roots,
            mask,
            names: Names::new(names.iter().map(|name| Token::Str(name.as_bytes()))),
            places: names.iter().enumerate().map(place).collect(),
            file,
            fetcher: Fetcher::default(),
            starts,
            decoders: Vec::new(),
            batch: None,
            loaded: 0..0,
        })
    }

    /// Decodes the batch that starts at this row.
    fn load(&mut self, context: &Context, row: u64) -> Result<()> {
        let group = self.starts.partition_point(|&start| start <= row) - 1;
        self.batch = None;
        let follows = row == std::mem::take(&mut self.loaded).end && row != self.starts[group];
        let strips = if follows && !self.decoders.is_empty() {
            vec![self.next_batches()?]
        } else {
            self.seek(context, group, row - self.starts[group])?
        };
        let rows = strips[0].first().map_or(0, RecordBatch::num_rows);
        if !(1..=self.starts[group + 1] - row).contains(&(rows as u64))
            || strips.iter().any(|batches| batches.first().is_none_or(|batch| batch.num_rows() != rows))
        {
            return Err(self.file.unreadable("a row group's count of rows is wrong"));
        }
        let (source, width) = (&self.source, strips[0][0].num_columns());
        let cells = |place: &Result<usize, Vec<u8>>| match *place {
            Ok(at) => {
                let (batches, at) = (&strips[at / width], at % width);
                let coarse = batches.get(1).map(|coarse| coarse.column(at));
                Cells::new(batches[0].schema_ref().field(at), batches[0].column(at), coarse)
            }
            Err(ref tokens) => Ok(Cells::constant(tokens)),
        };
        let columns = self
            .places
            .iter()
            .map(cells)
            .collect::<Result<_, _>>()
            .map_err(|cause| source.error(None, cause))?;
        let array = |place: &Result<usize, Vec<u8>>| {
            let at = *place.as_ref().ok().filter(|_| self.coarse_footer.is_none())?;
            Some(Arc::clone(strips[at / width][0].column(at % width)))
        };
        self.loaded = row..row + rows as u64;
        self.batch = Some(BatchRows {
            names: Arc::clone(&self.names),
            columns,
            arrays: self.places.iter().map(array).collect(),
            arena: Default::default(),
        });
        Ok(())
    }

    /// One batch from each decoder.
    fn next_batches(&mut self) -> Result<Vec<RecordBatch>> {
        self.file.guard(|| self.decoders.iter_mut().filter_map(Iterator::next).collect())
    }

    /// The first batches from this offset in a row group, for each strip of columns.
    fn seek(&mut self, context: &Context, number: usize, offset: u64) -> Result<Vec<Vec<RecordBatch>>> {
        self.decoders.clear();
        let group = self.footer.metadata().row_group(number);
        let columns: Vec<_> = group
            .columns()
            .iter()
            .enumerate()
            .filter(|(leaf, _)| self.mask.leaf_included(*leaf))
            .map(|(_, column)| column)
            .collect();
        let room = context.budget.merge as u64 / 4;
        self.fetcher.fetch(
            context,
            &mut self.file,
            &self.source,
            self.footer.metadata(),
            &self.mask,
            number,
        )?;
        self.file.largest_page =
            columns.iter().map(|column| column.uncompressed_size() as u64).fold(TRUSTED_PAGE, u64::max);
        let weight = weight(group, |leaf| self.mask.leaf_included(leaf)).max(1);
        let all_rows = group.num_rows() as u64;
        let rows_in = |bytes: u64| (bytes.saturating_mul(all_rows) / weight).clamp(1, BATCH_ROWS);
        if self.roots.len() > STRIP_COLUMNS
            && columns.len() * DECODER_BYTES > context.budget.total / 2
            && (rows_in(room) * MOST_PASSES >= all_rows || weight <= columns.len() as u64 * ONE_PAGE)
        {
            let leaves = self.footer.parquet_schema();
            let strip = |roots: &[usize]| ProjectionMask::roots(leaves, roots.iter().copied());
            let masks: Vec<_> = self.roots.chunks(STRIP_COLUMNS).map(strip).collect();
            let read = |mask| {
                self.start_decoders(mask, number, offset, rows_in(room).max(all_rows.div_ceil(MOST_PASSES)))?;
                self.next_batches().inspect(|_| self.decoders.clear())
            };
            return masks.into_iter().map(read).collect();
        }
        // With thousands of columns, a batch of few rows would be all overhead.
        let rows = rows_in(BATCH_BYTES.max(room.min(columns.len() as u64 * 4096)));
        self.start_decoders(self.mask.clone(), number, offset, rows)?;
        Ok(vec![self.next_batches()?])
    }

    fn start_decoders(&mut self, mask: ProjectionMask, number: usize, offset: u64, rows: u64) -> Result<()> {
        let needs_check = self.footer.metadata().row_group(number).columns().iter().any(has_deltas);
        for footer in std::iter::once(&self.footer).chain(&self.coarse_footer) {
            if needs_check {
                let group = CheckedGroup { file: &self.file, footer, number };
                self.decoders
                    .push(self.file.guard(|| group.decoder(mask.clone(), offset as usize, rows as usize))?);
                continue;
            }
            let builder =
                ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.clone(), footer.clone())
                    .with_row_groups(vec![number])
                    .with_projection(mask.clone())
                    .with_batch_size(rows as usize);
            let builder = if offset > 0 { builder.with_offset(offset as usize) } else { builder };
            self.decoders.push(self.file.guard(|| builder.build())?);
        }
        Ok(())
    }
}

/// Strings are read as views of their pages, so that one that repeats is not copied for each row.
fn as_read(kind: DataType, is_coarse: bool) -> DataType {
    use DataType::*;
    match kind {
        Dictionary(_, values) => as_read(*values, is_coarse),
        Utf8 | LargeUtf8 => Utf8View,
        Binary | LargeBinary => BinaryView,
        Decimal128(digits @ ..=18, scale) => Decimal64(digits, scale),
        Timestamp(TimeUnit::Nanosecond, zone) if is_coarse => Timestamp(TimeUnit::Microsecond, zone),
        _ => kind,
    }
}
