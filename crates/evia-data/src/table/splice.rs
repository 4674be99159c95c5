//! Writes a table as text: the original with imputed values spliced in, or lines made afresh.

use super::Column;
use std::borrow::Cow;
use std::collections::HashSet;
use std::io::{self, Write};

use super::delimited::{BLANKS, Delimited};
use super::dialect::Dialect;
use super::grid::Grid;
use super::words::as_plain_text;
use super::{Fills, Origin, Sheet, Table, Value};
use crate::Dtype;

/// Writes a table in one dialect.
pub(super) struct TextWriter<'a> {
    table: &'a Table,
    separator: u8,
    dialect: Cow<'a, Dialect>,
    /// For each column of a text file, the labels that the file itself has. They need no guard against formulas.
    own_labels: Vec<HashSet<&'a str>>,
    /// The table's own text with each row's record, if it is in that dialect.
    source: Option<(&'a Delimited, &'a [usize])>,
}

impl<'a> TextWriter<'a> {
    /// The table keeps its separator, unless a change of `extension` asks for another.
    pub fn new(table: &'a Table, extension: &str) -> Self {
        let usual = if extension == "tsv" { b'\t' } else { b',' };
        let Origin::Text(sheet, dialect) = &table.origin else {
            return Self { table, separator: usual, dialect: Cow::default(), own_labels: Vec::new(), source: None };
        };
        let own = sheet.grid.separator();
        let separator = match extension {
            _ if extension == dialect.extension => own,
            "tsv" => usual,
            "csv" if [BLANKS, b'\t'].contains(&own) => usual,
            _ => own,
        };
        let source = sheet.grid.text().filter(|_| separator == own).map(|text| (text, &sheet.rows[..]));
        let labels = |column: &'a Column| {
            let mut is_used = vec![false; column.labels.len()];
            let used = column.values.iter().filter(|value| !value.is_nan() && !column.labels.is_empty());
            used.for_each(|&label| is_used[label as usize] = true);
            column.labels.iter().zip(is_used).filter(|(_, is_used)| *is_used).map(|(it, _)| it.as_str()).collect()
        };
        let own_labels = table.columns.iter().map(labels).collect();
        Self { table, separator, dialect: Cow::Borrowed(dialect), own_labels, source }
    }

    fn quote<'b>(&self, text: Cow<'b, str>, always: bool) -> Cow<'b, str> {
        let is_lost = self.separator == BLANKS && (text.is_empty() || text.contains('\t'));
        match always || is_lost || text.contains([self.separator as char, '"', '\n', '\r']) {
            true => format!("\"{}\"", text.replace('"', "\"\"")).into(),
            false => text,
        }
    }

    fn spell(&self, value: Value<'a>, column: usize) -> Cow<'a, str> {
        let is_single = matches!(&self.table.origin, Origin::Array(array) if array.values.dtype() == Dtype::F32);
        match (value, &self.table.origin) {
            (Value::Number(value), _) if is_single => (value as f32).to_string().into(),
            (Value::Number(value), _) => self.table.columns[column].notation.format(value).into(),
            (Value::Integer(number), _) => number.to_string().into(),
            (Value::Empty, Origin::Array(_)) => "NaN".into(),
            (Value::Text(label), Origin::Text(..)) if self.own_labels[column].contains(label.as_ref()) => label,
            (other, _) => as_plain_text(&other.to_string()).into_owned().into(),
        }
    }

    /// A cell of the input. A worksheet's text must not become a formula.
    fn copy(grid: &'a Grid, record: usize, column: usize) -> Cow<'a, str> {
        let text = grid.written(record, column);
        if grid.text().is_some() { text } else { as_plain_text(&text).into_owned().into() }
    }

    fn join<'b>(&self, cells: impl Iterator<Item = Cow<'b, str>>) -> String {
        cells.map(|cell| self.quote(cell, false)).collect::<Vec<_>>().join(&char::from(self.separator).to_string())
    }

    /// Writes one row, without its line end.
    fn row(&self, row: usize, fills: &Fills, out: &mut dyn Write) -> io::Result<()> {
        let columns = 0..self.table.columns.len();
        let Some((grid, records)) = self.source else {
            let cells = columns.map(|column| match (self.table.fill(row, column, fills), self.table.sheet()) {
                (None, Some(sheet)) => Self::copy(&sheet.grid, sheet.rows[row], column),
                (fill, _) => self.spell(fill.unwrap_or_else(|| self.table.value(row, column)), column),
            });
            return self.dialect.write(&self.join(cells), out);
        };
        let record = records[row];
        let (extent, mut width) = (grid.extent(record), grid.width(record));
        let mut copied = extent.start;
        for column in columns {
            let Some(fill) = self.table.fill(row, column, fills) else { continue };
            let span = grid.span(record, column).unwrap_or(extent.end..extent.end);
            self.dialect.copy(&grid.text, copied..span.start, out)?;
            let omitted = char::from(self.separator).to_string().repeat((column + 1).saturating_sub(width));
            let cell = self.quote(self.spell(fill, column), grid.text[span.clone()].starts_with('"'));
            self.dialect.write(&(omitted + &cell), out)?;
            (copied, width) = (span.end, width.max(column + 1));
        }
        self.dialect.copy(&grid.text, copied..extent.end, out)
    }

    fn row_as_line(&self, row: usize, fills: &Fills, out: &mut dyn Write) -> io::Result<()> {
        self.row(row, fills, out)?;
        self.line(String::new(), out)
    }

    fn line(&self, line: String, out: &mut dyn Write) -> io::Result<()> {
        self.dialect.write(&(line + self.dialect.line_end), out)
    }

    fn names(&self) -> impl Iterator<Item = Cow<'a, str>> {
        let is_own = matches!(self.table.origin, Origin::Text(..));
        self.table.columns.iter().map(move |it| if is_own { it.name.as_str().into() } else { as_plain_text(&it.name) })
    }

    /// The whole table, with its titles and whatever else the file held.
    pub fn whole(&self, fills: &Fills, out: &mut dyn Write) -> io::Result<()> {
        self.dialect.write_bom(out)?;
        if let Some((grid, records)) = self.source {
            let mut copied = 0;
            for (row, &record) in records.iter().enumerate() {
                self.dialect.copy(&grid.text, copied..grid.extent(record).start, out)?;
                self.row(row, fills, out)?;
                copied = grid.extent(record).end;
            }
            return self.dialect.copy(&grid.text, copied..grid.text.len(), out);
        }
        let Some(Sheet { grid, rows, .. }) = self.table.sheet() else {
            if self.table.named {
                self.line(self.join(self.names()), out)?;
            }
            return (0..self.table.rows()).try_for_each(|row| self.row_as_line(row, fills, out));
        };
        (0..grid.len()).try_for_each(|record| {
            let written = (0..grid.width(record)).map(|column| Self::copy(grid, record, column));
            match rows.binary_search(&record) {
                Ok(row) => self.row_as_line(row, fills, out),
                Err(_) => self.line(self.join(written), out),
            }
        })
    }

    /// Multiple imputations in long format: each version's rows in turn, after the version's number and the row's.
    pub fn stacked(&self, versions: impl Iterator<Item = (u32, Fills)>, out: &mut dyn Write) -> io::Result<()> {
        self.dialect.write_bom(out)?;
        self.line(self.join([".imp".into(), ".id".into()].into_iter().chain(self.names())), out)?;
        let separator = char::from(self.separator);
        for (number, fills) in versions {
            for row in 0..self.table.rows() {
                self.dialect.write(&format!("{number}{separator}{}{separator}", row + 1), out)?;
                self.row_as_line(row, &fills, out)?;
            }
        }
        Ok(())
    }
}
