//! The columns that a kernel takes from each item, and where the engine's own values have them.

use std::sync::Arc;

use crate::formats::Label;
use crate::plan::Kernel;
use crate::typed::{Names, Token, Value, View, short, token};

pub struct Picks {
    /// The first `required` of them are in every item. Any other that an item lacks is `None`.
    pub labels: Vec<Label>,
    pub required: usize,
    tokens: Vec<Vec<u8>>,
}

/// Where the last table had each column.
#[derive(Default)]
pub struct Places(Option<Arc<Names>>, Vec<Option<usize>>);

impl Picks {
    pub fn of(kernel: &Kernel) -> Option<Self> {
        let (mut labels, others) = match kernel {
            Kernel::Folders { columns } => (columns.clone(), &[][..]),
            Kernel::GroupBy(aggregation) => (aggregation.key.clone(), &aggregation.aggregates[..]),
            _ => return None,
        };
        let required = labels.len();
        for label in others.iter().filter_map(|(label, _)| label.as_ref()) {
            labels.extend((!labels.contains(label)).then(|| label.clone()));
        }
        Some(Self { tokens: labels.iter().map(Label::tokens).collect(), labels, required })
    }

    /// Puts the item's cells in `cells`, which start as `None`, and marks those that it `has`. `None` if the
    /// interpreter must decide.
    #[inline(always)]
    pub fn take<'a>(
        &self,
        item: Value<'a>,
        places: &mut Places,
        cells: &mut [Value<'a>],
        has: &mut [bool],
    ) -> Option<()> {
        let View::Row(table, row) = item.view() else { return self.take_other(item, cells, has) };
        for (cell, place) in cells.iter_mut().zip(self.find(table.names(), places, has)?) {
            if let Some(column) = *place {
                *cell = table.cell(row, column);
            }
        }
        Some(())
    }

    /// Where a table of these `names` has each column.
    #[inline(always)]
    pub fn find<'p>(
        &self,
        names: &Arc<Names>,
        places: &'p mut Places,
        has: &mut [bool],
    ) -> Option<&'p [Option<usize>]> {
        if places.0.as_ref().is_none_or(|known| !Arc::ptr_eq(known, names)) {
            let found: Vec<_> = self.tokens.iter().map(|label| names.find(label)).collect();
            found[..self.required].iter().all(Option::is_some).then_some(())?;
            has.iter_mut().zip(&found).for_each(|(has, place)| *has |= place.is_some());
            *places = Places(Some(Arc::clone(names)), found);
        }
        Some(&places.1)
    }

    fn take_other<'a>(&self, item: Value<'a>, cells: &mut [Value<'a>], has: &mut [bool]) -> Option<()> {
        if let View::Encoded(mut tokens) = item.view()
            && let Token::Dict(count) = Token::read(&mut tokens)
        {
            let mut required = 0;
            for _ in 0..count {
                let (name, value) = (token::take(&mut tokens), token::take(&mut tokens));
                if let Some(at) = self.tokens.iter().position(|label| short::are_equal(label, name)) {
                    (cells[at], has[at]) = (Value::encoded(value), true);
                    required += usize::from(at < self.required);
                }
            }
            return (required == self.required).then_some(());
        }
        for (at, (label, tokens)) in self.labels.iter().zip(&self.tokens).enumerate() {
            has[at] = true;
            cells[at] = match label.token() {
                Token::Str(b"key") => item.pair()?[0],
                Token::Str(b"value") => item.pair()?[1],
                _ => item.column(tokens)?,
            };
        }
        Some(())
    }
}
