//! One column of a table, and the kinds that it may have.

use super::MAX_CATEGORIES;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::number::Notation;
use super::{Store, Value};
use crate::Entry;

/// What a column holds. The first seven kinds are modelled, and the others are copied to the output unchanged.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Any number.
    Real,
    /// Numbers that are never negative.
    Positive,
    /// Whole numbers.
    Integer,
    /// Degrees on a circle.
    Angle,
    /// One of two values.
    Binary,
    /// One of several values, in no order.
    Category,
    /// One of several values that have an order.
    Ordinal,
    /// A name or a number that stands for the row or its group.
    Identifier,
    /// A date or a time of day.
    Date,
    /// Free text.
    Text,
    /// No values at all.
    Empty,
    /// Left out by the user, or unknown to the model.
    Ignored,
}

impl Kind {
    /// Whether a model learns and imputes a column of this kind.
    pub fn is_modelled(self) -> bool {
        self.is_quantity() || matches!(self, Self::Binary | Self::Category | Self::Ordinal)
    }

    /// Whether this kind is numeric, so that its values have a mean.
    pub fn is_quantity(self) -> bool {
        matches!(self, Self::Real | Self::Positive | Self::Integer | Self::Angle)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let kinds = "real, positive, integer, angle, binary, category, ordinal, identifier, date or text";
        serde_json::from_value(name.trim().to_lowercase().into()).map_err(|_| format!("the kind must be {kinds}"))
    }
}

/// A column as it was read.
#[derive(Debug)]
pub struct Column {
    /// The name, which no other column has.
    pub name: String,
    /// The kind of values.
    pub kind: Kind,
    /// Whether each cell is missing. A cell that is neither missing nor in `values` is kept as written.
    pub gaps: Vec<bool>,
    /// Each cell's number, or its index in `labels`, or NaN if it is unknown. Empty unless the column is modelled.
    pub values: Store,
    /// The categories of a column of text. Those that the model knows come first, in its order.
    pub labels: Vec<String>,
    /// Numbers that look like missing-value codes, and are left out of `values`.
    pub codes: Vec<f64>,
    /// The rows whose value is unknown but for an interval, in ascending order. `<0.8` gives one. So does a code that
    /// many rows share, as both of its ends.
    pub intervals: Vec<(usize, [f64; 2])>,
    /// Whether the user wants its gaps filled even where it seems not to apply.
    pub is_always_filled: bool,
    /// Whether the user gave the kind.
    pub(super) declared: bool,
    pub(super) notation: Notation,
    /// Whether the column would be modelled, but for the limit on categories.
    pub(super) has_too_many_categories: bool,
}

impl Column {
    pub(super) fn new(name: String, kind: Kind, gaps: Vec<bool>, values: Vec<f64>) -> Self {
        let notation = Notation::default();
        let values = values.into();
        Self {
            name,
            kind,
            gaps,
            values,
            labels: Vec::new(),
            codes: Vec::new(),
            intervals: Vec::new(),
            is_always_filled: false,
            declared: false,
            notation,
            has_too_many_categories: false,
        }
    }

    /// A value of this column as a cell of a table of results.
    pub fn entry(&self, value: f64) -> Entry {
        self.labels.get(value as usize).map_or(Entry::Number(value), |label| Entry::Text(label.clone()))
    }

    /// A value of this column as a number or a category's label.
    pub(super) fn typed(&self, value: f64) -> Value<'_> {
        match self.labels.get(value as usize) {
            _ if value.is_nan() => Value::Empty,
            Some(label) => Value::Text(label.into()),
            None => Value::Number(value),
        }
    }

    /// The interval of a cell that has one.
    pub fn interval(&self, row: usize) -> Option<[f64; 2]> {
        self.intervals.binary_search_by_key(&row, |&(own, _)| own).ok().map(|at| self.intervals[at].1)
    }

    /// The code in a cell, if it is one that many rows share.
    pub fn shared_code(&self, row: usize) -> Option<f64> {
        self.interval(row).filter(|[low, high]| low == high).map(|[code, _]| code)
    }

    /// Formats a value as this column's other cells are written.
    pub fn spell(&self, value: f64) -> String {
        self.labels.get(value as usize).map_or_else(|| self.notation.format(value), String::clone)
    }

    /// Why the column is not modelled.
    pub(super) fn why_carried(&self) -> String {
        match self.has_too_many_categories {
            true => format!("past the limit of {MAX_CATEGORIES} categories"),
            false => self.kind.to_string(),
        }
    }

    /// The number of missing cells.
    pub fn gap_count(&self) -> usize {
        self.gaps.iter().filter(|&&gap| gap).count()
    }
}
