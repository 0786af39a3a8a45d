//! Flat records of one form as columns, laid out as Arrow lays them out.

use super::Value;

#[derive(PartialEq)]
pub enum Form {
    Scalar,
    Pair,
    /// Dicts with these names, in this order.
    Fields(Vec<Vec<u8>>),
}

#[derive(Default)]
pub struct ArrowColumn {
    /// Arrow's name for the type, once a value has shown it. Booleans take a byte each.
    pub kind: Option<&'static str>,
    pub validity: Vec<u8>,
    /// Where each string ends, after a leading zero.
    pub offsets: Vec<u8>,
    pub data: Vec<u8>,
}

#[derive(Default)]
pub struct ArrowTable {
    pub form: Option<Form>,
    pub rows: usize,
    pub columns: Vec<ArrowColumn>,
}

impl ArrowTable {
    /// `None` if the record is nested, or unlike the others. The table is then of no use.
    #[inline]
    pub fn push(&mut self, mut record: &[u8]) -> Option<()> {
        if self.form.is_none() {
            self.start(record)?;
        }
        match (self.form.as_ref()?, Value::read(&mut record)) {
            (Form::Scalar, value) => self.columns[0].push(self.rows, value)?,
            (Form::Pair, Value::Tuple(2)) => self
                .columns
                .iter_mut()
                .try_for_each(|column| column.push(self.rows, Value::read(&mut record)))?,
            (Form::Fields(names), Value::Dict(items)) if items == names.len() => {
                for (name, column) in names.iter().zip(&mut self.columns) {
                    (Value::read(&mut record) == Value::Str(name)).then_some(())?;
                    column.push(self.rows, Value::read(&mut record))?;
                }
            }
            _ => return None,
        }
        self.rows += 1;
        Some(())
    }

    fn start(&mut self, mut record: &[u8]) -> Option<()> {
        let (form, width) = match Value::read(&mut record) {
            Value::Tuple(2) => (Form::Pair, 2),
            Value::Dict(items @ 1..) => {
                let name = |_| {
                    let Value::Str(name) = Value::read(&mut record) else { return None };
                    super::value::take(&mut record);
                    Some(name.to_vec())
                };
                (Form::Fields((0..items).map(name).collect::<Option<_>>()?), items)
            }
            _ => (Form::Scalar, 1),
        };
        self.form = Some(form);
        self.columns.resize_with(width, ArrowColumn::default);
        Some(())
    }
}

impl ArrowColumn {
    #[inline(always)]
    fn push(&mut self, row: usize, value: Value) -> Option<()> {
        if row.is_multiple_of(8) {
            self.validity.push(0);
        }
        let (kind, width) = match value {
            Value::None => return Some(()),
            Value::Bool(_) => ("int8", 1),
            Value::Int(_) => ("int64", 8),
            Value::Float(_) => ("double", 8),
            Value::Str(_) => ("string", 0),
            Value::Bytes(_) => ("binary", 0),
            _ => return None,
        };
        (*self.kind.get_or_insert(kind) == kind).then_some(())?;
        self.validity[row / 8] |= 1 << (row % 8);
        self.pad(row, width);
        match value {
            Value::Bool(flag) => self.data.push(flag.into()),
            Value::Int(number) => self.data.extend_from_slice(&number.to_ne_bytes()),
            Value::Float(number) => self.data.extend_from_slice(&number.to_ne_bytes()),
            Value::Str(bytes) | Value::Bytes(bytes) => {
                self.data.extend_from_slice(bytes);
                self.offsets.extend_from_slice(&i32::try_from(self.data.len()).ok()?.to_ne_bytes());
            }
            _ => {}
        }
        Some(())
    }

    /// Fills the places of the nulls before `row`. Strings have a `width` of zero.
    #[inline(always)]
    fn pad(&mut self, row: usize, width: usize) {
        if width > 0 {
            return self.data.resize(row * width, 0);
        }
        while self.offsets.len() <= 4 * row {
            self.offsets.extend_from_slice(&(self.data.len() as i32).to_ne_bytes());
        }
    }

    /// Fills the places of the last nulls.
    pub fn finish(&mut self, rows: usize) {
        let width = match self.kind {
            Some("int8") => 1,
            Some("int64" | "double") => 8,
            _ => 0,
        };
        self.pad(rows, width);
    }
}
