//! A table of results, with a line for each row of some data.

use super::table::{TYPED_FORMATS, write_entries};
use std::fmt;

use rust_xlsxwriter::{Worksheet, XlsxError};

use super::table::{MAX_SHEET_ROWS, as_plain_text, save_workbook};
use crate::{Array, Error, Output, Result, replace};

/// The extensions under which any table of results can be written.
pub const RESULT_FORMATS: &[&str] = &["csv", "tsv", "xlsx", "parquet", "arrow", "feather"];

/// One cell of the results.
#[derive(Clone, Debug, serde::Deserialize, PartialEq, serde::Serialize)]
pub enum Entry {
    /// A number. NaN is left blank.
    Number(f64),
    /// Text, which a spreadsheet will not take for a formula.
    Text(String),
}

impl Entry {
    /// An estimate, rounded to seven significant digits.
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
    pub fn require_capacity(&self, lines: usize) -> Result<()> {
        match self.format() == "xlsx" && lines >= MAX_SHEET_ROWS {
            true => Err(Error::file(self.path(), format!("a sheet cannot hold {lines} rows. Write CSV instead"))),
            false => Ok(()),
        }
    }

    /// Writes results in one of the [`RESULT_FORMATS`], or their numbers as an array.
    pub fn write_results(&self, names: &[String], lines: impl Iterator<Item = Vec<Entry>>) -> Result<()> {
        if self.format().starts_with("np") {
            let number = |entry| if let Entry::Number(value) = entry { value } else { f64::NAN };
            let values: Vec<f64> = lines.flatten().map(number).collect();
            let shape = vec![values.len() / names.len(), names.len()];
            return self.write_array(&Array { shape, values: values.into() });
        }
        if TYPED_FORMATS.contains(&self.format()) {
            return replace(self.path(), |out| write_entries(names, &Vec::from_iter(lines), self.format(), out));
        }
        let mut lines = std::iter::once(names.iter().cloned().map(Entry::Text).collect()).chain(lines);
        replace(self.path(), |out| match self.format() {
            "xlsx" => save_workbook(out, |sheet| Ok(fill_sheet(sheet, lines)?)),
            format => {
                let delimiter = if format == "tsv" { b'\t' } else { b',' };
                let mut table = csv::WriterBuilder::new().delimiter(delimiter).from_writer(out);
                lines.try_for_each(|line| table.write_record(line.iter().map(Entry::to_string)))?;
                table.flush()
            }
        })
    }
}

fn fill_sheet(sheet: &mut Worksheet, lines: impl Iterator<Item = Vec<Entry>>) -> std::result::Result<(), XlsxError> {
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
