//! Finds the order of a file's ordered dictionaries, which is that of their dictionary pages.

use std::sync::Arc;

use ahash::AHashSet;
use arrow_schema::{DataType, Field};
use bytes::Bytes;
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::cursor::TRUSTED_PAGE;
use super::file::ParquetFile;
use crate::Result;
use crate::formats::arrow::{dictionary_limit, with_categories};

/// Every row group that is written repeats all categories.
const MOST_BYTES: usize = 1 << 20;

/// The field with its categories, if it is ordered and all row groups have the same. `leaf` finds its column.
pub fn with_stored_categories(
    file: &ParquetFile,
    groups: &[RowGroupMetaData],
    field: &Field,
    leaf: impl FnOnce() -> Option<usize>,
) -> Result<Field> {
    let is_ordered = field.dict_is_ordered() == Some(true)
        && matches!(field.data_type(), DataType::Dictionary(_, values) if values.is_string());
    let page =
        is_ordered.then(leaf).flatten().map(|leaf| common_page(file, groups, leaf)).transpose()?.flatten();
    let categories = page.as_deref().and_then(strings).filter(|all| {
        dictionary_limit(field.data_type()).is_none_or(|most| all.len() <= most)
            && all.iter().collect::<AHashSet<_>>().len() == all.len()
    });
    Ok(with_categories(field, categories.as_deref()))
}

fn common_page(file: &ParquetFile, groups: &[RowGroupMetaData], leaf: usize) -> Result<Option<Bytes>> {
    let mut common = None;
    for group in groups.iter().filter(|group| group.num_rows() > 0) {
        let mut file = file.clone();
        file.largest_page = TRUSTED_PAGE.max(group.column(leaf).uncompressed_size() as u64);
        let first = file.guard(|| {
            SerializedPageReader::new(
                Arc::new(file.clone()),
                group.column(leaf),
                group.num_rows() as usize,
                None,
            )?
            .get_next_page()
        })?;
        let Some(Page::DictionaryPage { buf, .. }) = first else { return Ok(None) };
        if buf.len() > MOST_BYTES || *common.get_or_insert_with(|| buf.clone()) != buf {
            return Ok(None);
        }
    }
    Ok(common)
}

fn strings(mut page: &[u8]) -> Option<Vec<&str>> {
    let mut all = Vec::new();
    while let Some((length, rest)) = page.split_first_chunk() {
        let one;
        (one, page) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        all.push(str::from_utf8(one).ok()?);
    }
    Some(all)
}
