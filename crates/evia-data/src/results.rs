//! A table of results, with a line for each row of some data.

use std::{fmt, io};

use rust_xlsxwriter::Workbook;

use super::table::{MOST_SHEET_ROWS, as_plain_text, save_workbook};
use crate::{Array, Error, Output, Result, replace};

/// One cell of the results.
#[derive(Clone, Debug, serde::Deserialize, PartialEq, serde::Serialize)]
pub enum Entry {
    /// NaN is left blank.
    Number(f64),
    /// It stays text in a spreadsheet.
    Text(String),
}

impl Entry {
    /// An estimate, without digits that mean nothing.
    pub fn estimate(value: f64) -> Self {
        Self::Number(format!("{value:.6e}").parse().unwrap_or(value))
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(value) if value.is_nan() => Ok(()),
            Self::Number(value) if *value == 0.0 || (1e-7..1e16).contains(&value.abs()) => write!(formatter, "{value}"),
            Self::Number(value) => write!(formatter, "{value:e}"),
            Self::Text(text) => formatter.write_str(&as_plain_text(text)),
        }
    }
}

impl Output {
    /// Refuses a format that cannot hold this many lines of results.
    pub fn require_room(&self, lines: usize) -> Result<()> {
        match self.format() == "xlsx" && lines >= MOST_SHEET_ROWS {
            true => Err(Error::file(self.path(), format!("a sheet cannot hold {lines} rows. Write CSV instead"))),
            false => Ok(()),
        }
    }

    /// Writes results as xlsx, tsv or csv, or their numbers as an array.
    pub fn write_results(&self, names: &[String], lines: impl Iterator<Item = Vec<Entry>>) -> Result<()> {
        if self.format().starts_with("np") {
            let number = |entry| if let Entry::Number(value) = entry { value } else { f64::NAN };
            let values: Vec<f64> = lines.flatten().map(number).collect();
            return self
                .write_array(&Array { shape: vec![values.len() / names.len(), names.len()], values: values.into() });
        }
        let mut lines = std::iter::once(names.iter().cloned().map(Entry::Text).collect()).chain(lines);
        replace(self.path(), |out| match self.format() {
            "xlsx" => save_workbook(out, |book| Ok(fill_sheet(book, lines)?)),
            format => {
                let mut table =
                    csv::WriterBuilder::new().delimiter(if format == "tsv" { b'\t' } else { b',' }).from_writer(out);
                lines
                    .try_for_each(|line| table.write_record(line.iter().map(Entry::to_string)))
                    .map_err(io::Error::from)?;
                table.flush()
            }
        })
    }
}

fn fill_sheet(
    book: &mut Workbook,
    lines: impl Iterator<Item = Vec<Entry>>,
) -> std::result::Result<(), rust_xlsxwriter::XlsxError> {
    let sheet = book.add_worksheet();
    for (row, line) in (0..).zip(lines) {
        for (column, entry) in (0..).zip(line) {
            match entry {
                Entry::Number(value) if value.is_nan() => continue,
                Entry::Number(value) => sheet.write_number(row, column, value)?,
                Entry::Text(text) => sheet.write_string(row, column, text)?,
            };
        }
    }
    Ok(())
}
