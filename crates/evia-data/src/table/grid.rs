//! The cells of a text file or a worksheet, among which the header and the rows of data are yet to be found.

use std::borrow::Cow;

use super::Value;
use super::delimited::Delimited;

#[derive(Debug)]
pub(super) enum Grid {
    /// A text file, cut into records and cells.
    Text(Delimited),
    /// A worksheet's rows, each with the cells that hold something, by column. Its numbers are shown with the
    /// `decimal` mark of those that it holds as text.
    Typed { rows: Vec<Vec<(usize, Value<'static>)>>, width: usize, decimal: char },
}

impl Grid {
    /// The underlying text, unless this is a worksheet.
    pub fn text(&self) -> Option<&Delimited> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The separator between cells. A worksheet counts as separated by commas.
    pub fn separator(&self) -> u8 {
        self.text().map_or(b',', |text| text.separator)
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Typed { rows, .. } => rows.len(),
        }
    }

    pub fn width(&self, record: usize) -> usize {
        match self {
            Self::Text(text) => text.width(record),
            Self::Typed { width, .. } => *width,
        }
    }

    /// A worksheet's cell. The cells of a text file have no type of their own.
    pub fn typed(&self, record: usize, column: usize) -> Option<&Value<'static>> {
        let Self::Typed { rows, .. } = self else { return None };
        Some(rows[record].binary_search_by_key(&column, |cell| cell.0).map_or(&Value::Empty, |at| &rows[record][at].1))
    }

    /// A cell as a reader of the file sees it.
    pub fn written(&self, record: usize, column: usize) -> Cow<'_, str> {
        match (self, self.typed(record, column)) {
            (Self::Text(text), _) => text.written(record, column),
            (_, Some(Value::Text(text))) => Cow::Borrowed(text),
            (Self::Typed { decimal: ',', .. }, Some(Value::Number(x))) => x.to_string().replace('.', ",").into(),
            (_, value) => value.map(Value::to_string).unwrap_or_default().into(),
        }
    }

    /// [`Self::written`] without blanks around it.
    pub fn cell(&self, record: usize, column: usize) -> Cow<'_, str> {
        let padding = |letter: char| letter.is_whitespace() || letter == '\0';
        match self.written(record, column) {
            Cow::Borrowed(text) => text.trim_matches(padding).into(),
            Cow::Owned(text) => text.trim_matches(padding).to_owned().into(),
        }
    }

    pub fn cells(&self, record: usize) -> impl Iterator<Item = Cow<'_, str>> {
        (0..self.width(record)).map(move |column| self.cell(record, column))
    }

    /// The number of a record's cells that hold anything.
    pub fn filled(&self, record: usize) -> usize {
        self.cells(record).filter(|cell| !cell.is_empty()).count()
    }

    /// The line on which a record starts, from 1. In a text file it takes a pass over the text.
    pub fn line(&self, record: usize) -> usize {
        self.text().map_or(record + 1, |text| text.line(record))
    }

    /// Whether the line above a record is empty.
    pub fn follows_break(&self, record: usize) -> bool {
        record > 0 && (self.filled(record - 1) == 0 || self.text().is_some_and(|text| text.follows_blank_line(record)))
    }
}

/// The mode and its count. Of several modes, the greatest.
pub(crate) fn commonest<T: Ord + Copy>(values: impl Iterator<Item = T>) -> Option<(T, usize)> {
    let mut values: Vec<T> = values.collect();
    values.sort_unstable();
    values.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).max_by_key(|&(_, count)| count)
}
