//! Joins Parquet files of one schema, so that row groups can be encoded side by side. Pages hold no offsets
//! and are copied as they are; only the footer needs rewriting.

use polars_parquet_format::thrift::protocol::{TCompactInputProtocol, TCompactOutputProtocol};
use polars_parquet_format::{FileMetaData, thrift};

/// One footer for files that are each given as their own footer and the distance that their pages move.
pub fn join_footers<'a>(files: impl IntoIterator<Item = (&'a [u8], i64)>) -> thrift::Result<Vec<u8>> {
    let mut joined: Option<FileMetaData> = None;
    for (footer, distance) in files {
        let mut file =
            FileMetaData::read_from_in_protocol(&mut TCompactInputProtocol::new(footer, usize::MAX))?;
        // Zero stands for no offset at all.
        let shift = |offset: &mut i64| *offset += if *offset == 0 { 0 } else { distance };
        for group in &mut file.row_groups {
            group.ordinal = None;
            group.file_offset.iter_mut().for_each(shift);
            for column in &mut group.columns {
                shift(&mut column.file_offset);
                for pages in &mut column.meta_data.iter_mut() {
                    shift(&mut pages.data_page_offset);
                    pages.dictionary_page_offset.iter_mut().for_each(shift);
                }
            }
        }
        match &mut joined {
            Some(joined) => {
                joined.num_rows += file.num_rows;
                joined.row_groups.append(&mut file.row_groups);
            }
            None => joined = Some(file),
        }
    }
    let mut footer = Vec::new();
    joined
        .map(|joined| joined.write_to_out_protocol(&mut TCompactOutputProtocol::new(&mut footer)))
        .transpose()?;
    Ok(footer)
}
