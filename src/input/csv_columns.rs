//! What the top of a CSV file shows of its columns.

use std::sync::Arc;

use super::stream::Stream;
use super::{Chunk, Content, Encoding, Source, Wants, for_each_record};
use crate::Result;
use crate::runtime::Context;
use crate::typed::{Token, View};

const SAMPLE_BYTES: usize = 16 << 10;

/// Each column's name and, if its first cells are decimals, the most places that they have.
pub type CsvColumns = Vec<(String, Option<i8>)>;

/// `None` if the columns have no names, or those are not text. An empty file has no columns.
pub fn csv_columns(context: &Context, source: &Arc<Source>) -> Result<Option<CsvColumns>> {
    let top = Stream::open(context, source, Wants::Records, None, Vec::new())?.next(
        context,
        SAMPLE_BYTES,
        Vec::new(),
    )?;
    let (header, is_text) = (&top.header, source.reader.encoding != Encoding::Raw);
    let named = header.names.iter().flatten().map(|name| Some((String::from_utf8(name.clone()).ok()?, None)));
    let Some(mut columns) = named
        .collect::<Option<CsvColumns>>()
        .filter(|all| is_text && all.is_empty() == header.grammar.is_empty())
    else {
        return Ok(None);
    };
    let chunk = Chunk {
        bytes: &top.bytes,
        source,
        offset: 0,
        uncounted: 0,
        lines_before: 0,
        starts_mid_line: false,
        header,
        starts: Chunk::ALL,
        limit: context.record_limit(),
    };
    for_each_record(chunk, &mut Default::default(), |record| {
        if let Content::Value(row) | Content::Unconverted { row, .. } = record.content
            && let View::Row(table, row) = row.view()
        {
            for (column, (_, places)) in columns.iter_mut().enumerate() {
                if let Some(Token::Decimal(number @ crate::typed::fixed::Decimal { exponent: -18..=0, .. })) =
                    table.cell(row, column).token()
                {
                    *places = Some(-number.exponent as i8).max(*places);
                }
            }
        }
        Ok(())
    })?;
    Ok(Some(columns))
}
