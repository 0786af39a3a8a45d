//! Reads the top of a CSV file: its columns, and whatever shows that the options would misread all of it.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::rows::Field;
use super::{Csv, Grammar, Quoting, Row, Rows};
use crate::error::{Message, excerpt, message};
use crate::formats::lines::{count_endings, line_end};

/// Rows looked at to tell whether the options fit the file.
const SAMPLE_ROWS: usize = 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Header {
    pub grammar: Grammar,
    /// One for each of a row's fields, or none if rows are lists. A spare column, with no name and no
    /// cells, has `None`.
    pub names: Vec<Option<Vec<u8>>>,
    /// Whether each name had quotes in the file.
    pub quoted: Vec<bool>,
}

/// Why the file would be misread, and where in the bytes that shows.
pub type Misfit = (usize, Message);

struct Sampled {
    start: usize,
    /// Where the next row starts.
    next: usize,
    fields: Vec<Field>,
}

/// The first rows that are not blank: at least one.
struct Sample<'a> {
    csv: &'a Csv,
    grammar: Grammar,
    bytes: &'a [u8],
    rows: Vec<Sampled>,
}

impl Header {
    /// `bytes` follow the skipped lines. Also returns where the data starts in them. `None` asks for more
    /// bytes, which does not happen if these are `all` of them.
    pub fn read(csv: &Csv, is_raw: bool, bytes: &[u8], all: bool) -> Option<Result<(Self, usize), Misfit>> {
        let grammar = Grammar::new(csv, is_raw);
        let bytes = if all {
            bytes
        } else {
            &bytes[..grammar.whole_rows(bytes.strip_suffix(b"\r").unwrap_or(bytes))]
        };
        let (mut reader, mut rows, mut broken) = (Rows::new(grammar, bytes), Vec::new(), None);
        while rows.len() < SAMPLE_ROWS && broken.is_none() {
            match reader.next() {
                Some(Row::Whole(_)) if reader.is_blank() => {}
                Some(Row::Whole(row)) => {
                    rows.push(Sampled { start: row.start, next: reader.at, fields: reader.fields.clone() })
                }
                Some(Row::Broken { line, .. }) => broken = Some(line.start),
                None if all => break,
                None => return None,
            }
        }
        let sample = Sample { csv, grammar, bytes, rows };
        Some(match (sample.rows.is_empty(), broken) {
            (true, None) => Ok((Self { grammar, ..Self::default() }, bytes.len())),
            (true, Some(at)) => Err((at, sample.explain_broken(at))),
            _ => sample.header().map_err(|cause| (sample.rows[0].start, cause)),
        })
    }
}

impl Sample<'_> {
    fn cell(&self, row: &Sampled, column: usize) -> &[u8] {
        row.fields.get(column).map_or(&[], |field| self.bytes[field.span.clone()].trim_ascii())
    }

    fn cells(&self, row: &Sampled) -> impl Iterator<Item = &[u8]> {
        row.fields.iter().map(|field| self.bytes[field.span.clone()].trim_ascii())
    }

    fn line(&self, row: &Sampled) -> String {
        excerpt(&self.bytes[row.start..line_end(self.bytes, row.start).0])
    }

    fn lines_before(&self, at: usize) -> u64 {
        self.csv.skip.unwrap_or(0) + count_endings(&self.bytes[..at])
    }

    fn header(&self) -> Result<(Header, usize), Message> {
        self.check_delimiter()?;
        self.check_spaces()?;
        let (top, mut grammar) = (&self.rows[0], self.grammar);
        grammar.width = self.width()?;
        if let Some(names) = &self.csv.names {
            if names.len() > grammar.width
                || !(names.len()..grammar.width).all(|at| self.is_spare(at, grammar.width))
            {
                return Err(message!(
                    "`names=` has {} names, but the rows have {} fields",
                    names.len(),
                    grammar.width
                ));
            }
            let names = (0..grammar.width).map(|at| names.get(at).map(|name| name.clone().into())).collect();
            return Ok((Header { grammar, names, quoted: Vec::new() }, top.start));
        }
        if !self.csv.has_header {
            return Ok((Header { grammar, ..Header::default() }, top.start));
        }
        self.check_second_row()?;
        let name = |column: usize| {
            (!self.is_spare(column, grammar.width)).then(|| grammar.text(&top.fields[column], self.bytes))
        };
        let names: Vec<_> = (0..grammar.width).map(name).collect();
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().flatten().find(|name| !seen.insert(*name)) {
            return Err(message!(
                "the column name {} is repeated, so a dict would lose one column; rename it, or pass `header=False` and `skip={}` to get lists",
                excerpt(name),
                self.lines_before(top.next).max(1),
            ));
        }
        Ok((
            Header { grammar, names, quoted: top.fields.iter().map(|field| field.is_quoted).collect() },
            top.next,
        ))
    }

    /// Whether a column is empty in the first row, and in all that have the table's `width`.
    fn is_spare(&self, column: usize, width: usize) -> bool {
        let table = self.rows.iter().filter(|row| row.fields.len() == width);
        table.chain(&self.rows[..1]).all(|row| self.cell(row, column).is_empty())
    }

    /// In a file with a space after each delimiter, a quote would open no field, and stay in the cell.
    fn check_spaces(&self) -> Result<(), Message> {
        let starts =
            |field: &Field, text: &[u8]| !field.is_quoted && self.bytes[field.span.clone()].starts_with(text);
        let is_spaced = self.rows[0].fields[1..].iter().all(|field| starts(field, b" "));
        let has_quote = self.rows.iter().flat_map(|row| &row.fields[1..]).any(|field| starts(field, b" \""));
        if self.csv.delimiter != Some(',') && self.csv.quoting == Quoting::Default && is_spaced && has_quote {
            return Err(message!(
                "the delimiters have spaces after them, so quotes would be read as text; pass `delimiter=\"{} \"` to drop those spaces, or `quote=None` if the quotes are text",
                self.csv.delimiter.unwrap_or(',').escape_debug()
            ));
        }
        Ok(())
    }

    fn explain_broken(&self, at: usize) -> Message {
        let line = &self.bytes[at..line_end(self.bytes, at).0];
        let other = self.other_delimiters().find(|&other| line.windows(2).any(|pair| pair == [b'"', other]));
        other.map_or(
            message!("the first row has a stray or unclosed quote; mend it, or pass `quote=None` to take quotes as text, or `skip=` to start below it"),
            suggest,
        )
    }

    fn other_delimiters(&self) -> impl Iterator<Item = u8> {
        b";\t|".iter().copied().filter(|_| self.csv.delimiter.is_none())
    }

    fn check_delimiter(&self) -> Result<(), Message> {
        let (top, below) = (&self.rows[0], &self.rows[1..]);
        for other in self.other_delimiters() {
            let bare = |row: &Sampled| {
                let texts = row
                    .fields
                    .iter()
                    .filter(|field| !field.is_quoted)
                    .map(|field| &self.bytes[field.span.clone()]);
                texts.flatten().filter(|&&byte| byte == other).count()
            };
            let agree = |rows: &[Sampled]| {
                rows.len() > 1 && rows.iter().all(|row| bare(row) == bare(&rows[0]).max(1))
            };
            // A lone first field may be a title, above rows that use the other delimiter.
            if agree(&self.rows)
                || (top.fields.len() == 1 && ((self.csv.has_header && bare(top) > 0) || agree(below)))
            {
                return Err(suggest(other));
            }
        }
        // Even a delimiter that the user chose is wrong if no row has it, and all have another.
        let is_everywhere = |other: &u8| {
            self.rows.iter().all(|row| {
                matches!(&row.fields[..], [field] if !field.is_quoted) && self.cell(row, 0).contains(other)
            })
        };
        let is_chosen_otherwise =
            self.csv.delimiter.is_some_and(|chosen| chosen != ',') && self.csv.has_header;
        match b",;\t|"
            .iter()
            .copied()
            .find(is_everywhere)
            .filter(|_| is_chosen_otherwise && !below.is_empty())
        {
            Some(other) => Err(message!(
                "no row has the delimiter; pass `delimiter=\"{}\"`, or read the file as lines",
                other.escape_ascii()
            )),
            None => Ok(()),
        }
    }

    /// How many fields the table's rows have, unless there is a title above them.
    fn width(&self) -> Result<usize, Message> {
        let (rows, own) = (&self.rows, self.rows[0].fields.len());
        let is_lone = |row: &&Sampled| {
            !self.cell(row, 0).is_empty()
                && self.cells(row).skip(1).all(<[u8]>::is_empty)
                && (self.csv.has_header || row.fields.len() == 1)
        };
        let lone = rows.iter().take_while(is_lone).count();
        // One wide row among narrow ones is a bad record, not a header.
        let wide = rows[lone..].iter().take_while(|row| row.fields.len() > 1).count();
        if lone > 0 && lone < rows.len() && (own > 1 || wide > 1 || lone + wide == rows.len()) {
            return Err(self.title_above(&rows[lone]));
        }
        // A title may hold delimiters. Then no row of its width lies among those of the table.
        let count = |width: usize| rows[1..].iter().filter(|row| row.fields.len() == width).count();
        let usual = rows[1..]
            .iter()
            .map(|row| row.fields.len())
            .max_by_key(|&width| (count(width), width))
            .unwrap_or(own);
        let table: Vec<_> = rows[1..].iter().filter(|row| row.fields.len() == usual).collect();
        let mut above_its_end = rows[1..].iter().take_while(|row| row.start <= table[table.len() - 1].start);
        if usual == own || above_its_end.any(|row| row.fields.len() == own) {
            return Ok(own);
        }
        let ends_empty = |row: &Sampled| self.cells(row).skip(own.min(usual)).all(<[u8]>::is_empty);
        if self.csv.has_header && ends_empty(&rows[0]) && table.iter().all(|row| ends_empty(row)) {
            return Ok(usual);
        }
        if table.len() < 2 {
            return Ok(own);
        }
        Err(if self.csv.has_header && self.cells(table[0]).any(is_number) {
            message!(
                "the first row has {} fields, and those below have {}; give a header a name for each field, or if it is a title, pass `skip=` with the number of lines above the header",
                own,
                usual
            )
        } else {
            self.title_above(table[0])
        })
    }

    /// A title can be as wide as its table. It shows by a second row that reads as names above data that does not.
    fn check_second_row(&self) -> Result<(), Message> {
        let [top, second, data @ ..] = &self.rows[..] else { return Ok(()) };
        let width = second.fields.len();
        let used: Vec<_> = (0..width).filter(|&column| !self.is_spare(column, width)).collect();
        let names: HashSet<_> = used.iter().map(|&column| self.cell(second, column)).collect();
        let is_null = |cell: &[u8]| self.csv.null_values.iter().any(|null| null.as_bytes() == cell);
        let are_names = names.len() == used.len()
            && names.iter().all(|cell| !cell.is_empty() && !is_number(cell) && !is_null(cell));
        let holds_numbers =
            |&column: &usize| data.len() > 1 && data.iter().all(|row| is_number(self.cell(row, column)));
        let numeric = (0..width).filter(holds_numbers).count();
        // An empty first name is how pandas writes its index, but that has no word above its numbers.
        let is_index = |column: &usize| used.first() == Some(column) && !holds_numbers(column);
        let has_gap = used.iter().any(|column| self.cell(top, *column).is_empty() && !is_index(column));
        let is_odd = has_gap || (numeric > 0 && self.cells(top).any(is_number));
        if self.csv.skip.is_none() && !data.is_empty() && are_names && (is_odd || numeric > 1) {
            return Err(message!(
                "{} looks like a title, above the header {}; pass `skip={}` to start at that header, or `skip=0` to keep the first",
                self.line(top),
                self.line(second),
                self.lines_before(second.start)
            ));
        }
        Ok(())
    }

    fn title_above(&self, first: &Sampled) -> Message {
        message!(
            "{} looks like a title, as its row is unlike those below; if the table starts at {}, pass `skip={}`, or else give a header a name for each field",
            self.line(&self.rows[0]),
            self.line(first),
            self.lines_before(first.start)
        )
    }
}

fn is_number(cell: &[u8]) -> bool {
    cell.iter().any(u8::is_ascii_digit) && cell.iter().all(|byte| b"0123456789+-.,:/ ".contains(byte))
}

fn suggest(delimiter: u8) -> Message {
    let shown = delimiter.escape_ascii();
    message!(
        "the fields seem to be separated by \"{}\"; pass `delimiter=\"{}\"`, or `delimiter=\",\"` if they are not",
        shown,
        shown
    )
}
