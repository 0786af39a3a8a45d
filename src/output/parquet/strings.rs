//! Writes a flat column of strings that repeat. The `parquet` crate is slow to find repeats, and cannot be told
//! the order of a dictionary.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, GenericStringArray, OffsetSizeTrait};
use arrow_schema::DataType;
use bytes::Bytes;
use parquet::basic::{Encoding, PageType};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, PageEncodingStats};
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::repeats::{Dictionary, put_plain};
use super::{PAGE_BYTES, codec};
use crate::formats::arrow::padded_view;
use crate::output::Compression;
use crate::typed::{short, varint};

/// As in the crate, so that a reader can pass over rows without decoding them.
const PAGE_ROWS: usize = 20_000;
/// Longer bounds would bloat the footer.
const LONGEST_BOUND: usize = 256;

pub struct StringWriter {
    column: ColumnDescPtr,
    compression: Option<Compression>,
    dictionary: Dictionary,
    /// The open page: for each row whether it has a string, and then the strings' keys or else the strings.
    levels: Vec<u32>,
    keys: Vec<u32>,
    plain: Vec<u8>,
    /// From when the dictionary has outgrown a page.
    is_plain: bool,
    is_ordered: bool,
    pages: Vec<CompressedPage>,
    bounds: Option<[Vec<u8>; 2]>,
    nulls: u64,
    text_bytes: usize,
}

impl StringWriter {
    /// If there are `categories`, no other strings may come.
    pub fn new(
        column: ColumnDescPtr,
        compression: Option<Compression>,
        categories: Option<Vec<&str>>,
    ) -> Self {
        let mut dictionary = Dictionary::default();
        let known = categories.as_deref().unwrap_or_default();
        dictionary.extend(known.len(), |at| (known[at].as_bytes(), known[at].len()), &mut Vec::new());
        Self {
            column,
            compression,
            dictionary,
            levels: Vec::new(),
            keys: Vec::new(),
            plain: Vec::new(),
            is_plain: false,
            is_ordered: categories.is_some(),
            pages: Vec::new(),
            bounds: None,
            nulls: 0,
            text_bytes: 0,
        }
    }

    pub fn write(&mut self, column: &ArrayRef) -> Result<()> {
        match column.data_type() {
            DataType::Dictionary(..) => {
                let dictionary = column.as_any_dictionary();
                self.write(&arrow_select::take::take(dictionary.values(), dictionary.keys(), None)?)
            }
            DataType::Utf8View => {
                let strings = column.as_string_view().clone().to_binary_view();
                self.extend(column, |row| padded_view(&strings, row))
            }
            DataType::LargeUtf8 => self.extend_spanned(column, column.as_string::<i64>()),
            _ => self.extend_spanned(column, column.as_string::<i32>()),
        }
    }

    fn extend_spanned<O: OffsetSizeTrait>(
        &mut self,
        column: &ArrayRef,
        strings: &GenericStringArray<O>,
    ) -> Result<()> {
        let (bytes, ends) = (strings.value_data(), strings.value_offsets());
        self.extend(column, |row| (&bytes[ends[row].as_usize()..], (ends[row + 1] - ends[row]).as_usize()))
    }

    /// `cell` gives some bytes that start with a row's string, and its length.
    fn extend<'a>(&mut self, column: &ArrayRef, cell: impl Fn(usize) -> (&'a [u8], usize)) -> Result<()> {
        const STEP: usize = 256;
        for start in (0..column.len()).step_by(STEP) {
            let end = column.len().min(start + STEP);
            // Listing the rows first takes no branch on nulls, which would be mispredicted.
            let (mut rows, mut count) = ([0; STEP], 0);
            match column.nulls().filter(|nulls| nulls.null_count() > 0) {
                Some(nulls) => self.levels.extend((start..end).map(|row| {
                    rows[count % STEP] = row;
                    count += usize::from(nulls.is_valid(row));
                    u32::from(nulls.is_valid(row))
                })),
                None => {
                    (rows, count) = (std::array::from_fn(|at| start + at), end - start);
                    self.levels.resize(self.levels.len() + count, 1);
                }
            }
            self.nulls += (end - start - count) as u64;
            self.text_bytes += rows[..count].iter().map(|&row| cell(row).1).sum::<usize>();
            if self.is_plain {
                for (bytes, length) in rows[..count].iter().map(|&row| cell(row)) {
                    widen(&mut self.bounds, &bytes[..length]);
                    put_plain(&mut self.plain, bytes, length);
                }
            } else {
                self.dictionary.extend(count, |at| cell(rows[at]), &mut self.keys);
            }
            let is_outgrown = !self.is_ordered && self.dictionary.page().len() > PAGE_BYTES;
            if self.levels.len() >= PAGE_ROWS
                || self.plain.len() >= PAGE_BYTES
                || is_outgrown != self.is_plain
            {
                self.end_page()?;
                self.is_plain = is_outgrown;
            }
        }
        Ok(())
    }

    fn end_page(&mut self) -> Result<()> {
        let mut page = Vec::with_capacity(self.plain.len() + 2 * self.levels.len());
        if self.column.max_def_level() > 0 {
            page.extend([0; 4]);
            pack(&self.levels, 1, &mut page);
            let length = page.len() as u32 - 4;
            page[..4].copy_from_slice(&length.to_le_bytes());
        }
        if self.is_plain {
            page.append(&mut self.plain);
        } else {
            let bits = self.dictionary.len().next_power_of_two().ilog2().max(1);
            page.push(bits as u8);
            pack(&self.keys, bits, &mut page);
        }
        let data = Page::DataPage {
            buf: self.compressed(&page)?,
            num_values: self.levels.len() as u32,
            encoding: if self.is_plain { Encoding::PLAIN } else { Encoding::RLE_DICTIONARY },
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        self.pages.push(CompressedPage::new(data, page.len()));
        self.levels.clear();
        self.keys.clear();
        Ok(())
    }

    fn compressed(&self, page: &[u8]) -> Result<Bytes> {
        let mut bytes = match self.compression {
            None => snap::raw::Encoder::new().compress_vec(page).map_err(std::io::Error::from)?,
            Some(Compression::Zstd) => zstd::bulk::compress(page, 1)?,
            Some(Compression::Gzip) => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
                std::io::Write::write_all(&mut encoder, page)?;
                encoder.finish()?
            }
        };
        bytes.shrink_to_fit();
        Ok(bytes.into())
    }

    /// The column's bytes in its row group, and what the footer says of them.
    pub fn close(mut self) -> Result<(Bytes, ColumnCloseResult)> {
        if !self.levels.is_empty() {
            self.end_page()?;
        }
        let dictionary = Page::DictionaryPage {
            buf: self.compressed(self.dictionary.page())?,
            num_values: self.dictionary.len() as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        };
        let room =
            self.pages.iter().map(|page| page.data().len() + 32).sum::<usize>() + dictionary.buffer().len();
        let mut bytes = TrackedWrite::new(Vec::with_capacity(room + 32));
        let mut writer = SerializedPageWriter::new(&mut bytes);
        let first = writer.write_page(CompressedPage::new(dictionary, self.dictionary.page().len()))?;
        let (mut uncompressed, mut rows) = (first.uncompressed_size, 0);
        let count = |page_type, encoding, count: usize| PageEncodingStats {
            page_type,
            encoding,
            count: count as i32,
        };
        let plain = self.pages.iter().filter(|page| page.encoding() == Encoding::PLAIN).count();
        let mut counts = vec![
            count(PageType::DICTIONARY_PAGE, Encoding::PLAIN, 1),
            count(PageType::DATA_PAGE, Encoding::RLE_DICTIONARY, self.pages.len() - plain),
        ];
        counts.extend((plain > 0).then(|| count(PageType::DATA_PAGE, Encoding::PLAIN, plain)));
        for page in self.pages {
            let written = writer.write_page(page)?;
            uncompressed += written.uncompressed_size;
            rows += u64::from(written.num_values);
        }
        let bytes = bytes.into_inner()?;
        self.dictionary.strings().for_each(|text| widen(&mut self.bounds, text));
        let bounds =
            self.bounds.filter(|both| rows > self.nulls && both.iter().all(|one| one.len() <= LONGEST_BOUND));
        let [least, most] = bounds.map_or([None, None], |both| both.map(|one| Some(one.into())));
        // A category may be in no row.
        let statistics = ValueStatistics::new(least, most, None, Some(self.nulls), false);
        let is_exact = !self.is_ordered && statistics.min_opt().is_some();
        let metadata = ColumnChunkMetaData::builder(self.column)
            .set_compression(codec(self.compression))
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(uncompressed as i64)
            .set_page_encoding_stats(counts)
            .set_num_values(rows as i64)
            .set_dictionary_page_offset(Some(0))
            .set_data_page_offset(first.bytes_written as i64)
            .set_unencoded_byte_array_data_bytes(Some(self.text_bytes as i64))
            .set_statistics(Statistics::ByteArray(
                statistics.with_min_is_exact(is_exact).with_max_is_exact(is_exact),
            ))
            .build()?;
        Ok((bytes.into(), super::part::closed(metadata, rows)))
    }
}

fn widen(bounds: &mut Option<[Vec<u8>; 2]>, text: &[u8]) {
    let [least, most] = bounds.get_or_insert_with(|| [text.to_vec(), text.to_vec()]);
    // Their first bytes settle most comparisons, with no call.
    let start = |text: &[u8]| short::words(&text[..text.len().min(16)]).swap_bytes();
    if start(least) < start(text) && start(text) < start(most) {
        return;
    }
    if text < &least[..] {
        text.clone_into(least);
    } else if text > &most[..] {
        text.clone_into(most);
    }
}

/// Parquet's hybrid of runs and packed bits. Runs are looked for only in whole blocks, which is quick.
fn pack(numbers: &[u32], bits: u32, out: &mut Vec<u8>) {
    const BLOCK: usize = 64;
    let mut rest = numbers;
    while let Some(&first) = rest.first() {
        let is_even =
            |block: &&[u32]| block.iter().fold(0, |differs, number| differs | (number ^ first)) == 0;
        let run: usize = rest.chunks(BLOCK).take_while(is_even).map(<[u32]>::len).sum();
        if run > 0 {
            varint::write(out, (run as u64) << 1);
            short::put(out, first.to_le_bytes(), bits.div_ceil(8) as usize);
            rest = &rest[run..];
            continue;
        }
        let block;
        (block, rest) = rest.split_at(rest.len().min(4 * BLOCK));
        let eights = block.len().div_ceil(8);
        varint::write(out, (eights as u64) << 1 | 1);
        let (end, mut word, mut filled) = (out.len() + eights * bits as usize, 0_u64, 0);
        for &number in block {
            word |= u64::from(number) << filled;
            filled += bits;
            if filled >= 32 {
                short::put_all(out, (word as u32).to_le_bytes());
                (word, filled) = (word >> 32, filled - 32);
            }
        }
        short::put_all(out, word.to_le_bytes());
        out.resize(end, 0);
    }
}
