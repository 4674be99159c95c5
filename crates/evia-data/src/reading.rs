//! What the user says about a file, where it cannot be inferred or was inferred wrongly.

use serde::{Deserialize, Serialize};

use super::table::Kind;

/// How to read a file. The default infers everything.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Reading {
    /// More spellings of a missing value. Numbers match by value.
    pub na: Vec<String>,
    /// Columns, by name or by number from 1, with their kinds.
    pub kinds: Vec<(String, Kind)>,
    /// The line that holds the column names, or 0 if none does.
    pub header: Option<usize>,
    /// What separates the cells. A space stands for any run of blanks.
    pub separator: Option<char>,
    /// The decimal mark.
    pub decimal: Option<char>,
    /// The name of the workbook's sheet.
    pub sheet: Option<String>,
    /// The height and width to which images are resized.
    pub size: Option<[usize; 2]>,
    /// Whether images are cropped about their centre to that shape, and not stretched.
    pub crop: bool,
    /// Whether the task is anomaly detection. A missing-value code must then repeat, or be known to the model.
    #[serde(default)]
    pub for_scoring: bool,
    /// What the user knows of a table's rows, such as `total = price * count`.
    #[serde(default)]
    pub rules: Vec<String>,
    /// Columns, by name or by number from 1, whose gaps are filled even where they seem not to apply.
    #[serde(default)]
    pub fill: Vec<String>,
    /// Whether that holds for every column.
    #[serde(default)]
    pub fill_all: bool,
}
