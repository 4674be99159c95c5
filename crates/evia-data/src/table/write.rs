//! Writes a table with its imputed values, in the format that the output's extension asks for.

use super::dialect::Dialect;
use super::splice::TextWriter;
use super::typed;
use super::words::list_first_few;
use super::{Column, Origin, Table, Value, workbook};
use crate::{Array, Dtype, Entry, Error, Output, Result, Values, replace};

/// New values for some cells: for each column either nothing, or a value for each row with NaN where the cell stays.
#[derive(Clone, Debug, Default)]
pub struct Fills(pub Vec<Vec<f64>>);

/// The extensions under which any table can be written.
pub const FORMATS: &[&str] = &["csv", "tsv", "txt", "xlsx", "parquet", "arrow", "feather", "npy", "npz"];
/// The most values in an array of results.
const MAX_VALUES: usize = 1 << 30;

impl Table {
    /// The extensions under which this table can be written: the usual ones and its file's own.
    pub fn formats(&self) -> Vec<&str> {
        let mut formats = FORMATS.to_vec();
        // Its own comes first, as that is what a stream gets.
        if let Origin::Text(_, Dialect { extension, .. }) = &self.origin
            && (!formats.contains(&extension.as_str()) || ["tsv", "txt"].contains(&extension.as_str()))
        {
            formats.retain(|format| format != extension);
            formats.insert(0, extension);
        }
        formats
    }

    /// Refuses an output that cannot hold the table, or a stack of `versions` of it, before any work is done.
    pub fn check_output(&self, output: &Output, versions: Option<usize>) -> Result<()> {
        let (rows, width) = (self.rows() * versions.unwrap_or(1), self.columns.len() + 2);
        let has_text = |&(index, column): &(usize, &Column)| {
            let is_unread = |&row: &usize| !column.gaps[row] && column.values.get(row).is_none_or(|it| it.is_nan());
            let is_text = |row: usize| self.number(row, index, &Fills::default()).is_none();
            output.format().starts_with("np")
                && (!column.labels.is_empty() || (0..self.rows()).filter(is_unread).any(is_text))
        };
        let texts = list_first_few(self.columns.iter().enumerate().filter(has_text).map(|(_, column)| &column.name));
        let problem = match output.format() {
            "npy" | "npz" if !texts.is_empty() => {
                format!("an array cannot hold the text or the long integers in {texts}")
            }
            "npy" | "npz" if rows.saturating_mul(width) > MAX_VALUES => "the array would be past 2^30 values".into(),
            _ => return output.require_capacity(rows),
        };
        Err(Error::file(output.path(), format!("{problem}. Write CSV instead")))
    }

    /// Writes the table with these fills. Every other cell stays as it was.
    pub fn write(&self, output: &Output, fills: &Fills) -> Result<()> {
        self.check_output(output, None)?;
        let are_whole = || fills.0.iter().flatten().all(|value| value.is_nan() || value.fract() == 0.0);
        match (output.format(), &self.origin) {
            ("npy" | "npz", Origin::Array(array)) if array.values.dtype().is_float() || are_whole() => {
                let mut array = array.clone();
                for (column, values) in fills.0.iter().enumerate() {
                    for (row, &value) in values.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
                        array.values.set(row * self.columns.len() + column, value);
                    }
                }
                output.write_array(&array)
            }
            ("npy" | "npz", _) => output.write_array(&self.numbers(std::iter::once((0, fills.clone())), false)),
            ("xlsx", _) => replace(output.path(), |out| workbook::write_whole(self, fills, out)),
            (format, _) if typed::FORMATS.contains(&format) => replace(output.path(), |out| {
                typed::write_versions(self, std::iter::once((0, fills)), false, format, out)
            }),
            (extension, _) => replace(output.path(), |out| TextWriter::new(self, extension).whole(fills, out)),
        }
    }

    /// Writes multiple imputations in long format: the rows once for each version, after the columns `.imp` and `.id`.
    ///
    /// The versions are numbered from 1. `with_original` puts the unfilled table before them, as number 0.
    pub fn write_stacked(
        &self,
        output: &Output,
        versions: impl ExactSizeIterator<Item = Fills>,
        with_original: bool,
    ) -> Result<()> {
        self.check_output(output, Some(versions.len() + usize::from(with_original)))?;
        let versions = with_original.then(|| (0, Fills::default())).into_iter().chain((1..).zip(versions));
        match output.format() {
            "npy" | "npz" => output.write_array(&self.numbers(versions, true)),
            "xlsx" => replace(output.path(), |out| workbook::write_stacked(self, versions, out)),
            format if typed::FORMATS.contains(&format) => {
                replace(output.path(), |out| typed::write_versions(self, versions, true, format, out))
            }
            extension => replace(output.path(), |out| TextWriter::new(self, extension).stacked(versions, out)),
        }
    }

    /// A cell as the file had it, for a table of results.
    pub fn entry(&self, row: usize, column: usize) -> Entry {
        match (self.sheet(), self.value(row, column)) {
            (Some(sheet), _) => Entry::Text(sheet.grid.written(sheet.rows[row], column).into()),
            (_, Value::Number(number)) => Entry::Number(number),
            (_, other) => Entry::Text(other.to_string()),
        }
    }

    fn numbers(&self, versions: impl Iterator<Item = (u32, Fills)>, stacked: bool) -> Array {
        let width = self.columns.len() + 2 * usize::from(stacked);
        let mut array = Array { shape: vec![0, width], values: Values::empty(Dtype::F64) };
        for (number, fills) in versions {
            for row in 0..self.rows() {
                array.values.extend([f64::from(number), (row + 1) as f64].into_iter().filter(|_| stacked));
                array.values.extend((0..self.columns.len()).map(|it| self.number(row, it, &fills).unwrap_or(f64::NAN)));
            }
            array.shape[0] += self.rows();
        }
        array
    }

    /// A cell as a number, if it is one and not a gap that stays.
    fn number(&self, row: usize, column: usize, fills: &Fills) -> Option<f64> {
        match self.fill(row, column, fills).unwrap_or_else(|| self.value(row, column)) {
            Value::Number(number) => Some(number),
            Value::Integer(number) => Some(number as f64).filter(|&float| float as i128 == number),
            Value::Text(text) => self.columns[column].notation.parse(text.trim()),
            _ => None,
        }
    }

    /// The value that a cell is filled with, if it is.
    pub(super) fn fill(&self, row: usize, column: usize, fills: &Fills) -> Option<Value<'_>> {
        fills.0.get(column)?.get(row).filter(|value| !value.is_nan()).map(|&value| self.columns[column].typed(value))
    }
}
