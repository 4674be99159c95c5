//! A table that a program holds in memory, with a type for each column.

use std::borrow::Cow;

use evia_stats::value_counts;

use super::{Kind, MAX_CATEGORIES};

/// Columns of equal length, as a data frame has them. They are read as the same cells in a file would be.
#[derive(Clone, Debug)]
pub struct DataFrame {
    /// The columns' names, if they have any.
    pub names: Option<Vec<String>>,
    /// The columns.
    pub columns: Vec<Series>,
}

/// One column of a [`DataFrame`].
#[derive(Clone, Debug)]
pub struct Series {
    /// Each cell's number, or its index in `texts`. NaN marks a missing value.
    pub values: Vec<f64>,
    /// The distinct texts, in a column of text.
    pub texts: Option<Vec<String>>,
    /// The kind that the column's type implies. The texts of a [`Kind::Category`] are taken as they are.
    pub kind: Option<Kind>,
}

impl DataFrame {
    /// Refuses a frame that is empty or inconsistent.
    pub(super) fn check(&self) -> Result<(), String> {
        let rows = self.columns.first().map_or(0, |first| first.values.len());
        let is_valid = |series: &Series| {
            let is_within = |len: usize| series.values.iter().all(|it| it.is_nan() || (0.0..len as f64).contains(it));
            series.values.len() == rows && series.texts.as_ref().is_none_or(|texts| is_within(texts.len()))
        };
        let is_named = self.names.as_ref().is_none_or(|names| names.len() == self.columns.len());
        match rows {
            0 => Err("the table holds no values. Give it rows and columns".into()),
            _ if is_named && self.columns.iter().all(is_valid) => Ok(()),
            _ => Err("the table's names, columns and texts do not agree in number. Make them agree".into()),
        }
    }
}

impl Series {
    /// A cell as a file would have it.
    pub(super) fn text(&self, row: usize) -> Cow<'_, str> {
        match (self.values[row], &self.texts) {
            (gap, _) if gap.is_nan() => "".into(),
            (index, Some(texts)) if self.is_literal() => texts[index as usize].as_str().into(),
            (index, Some(texts)) => texts[index as usize].trim().into(),
            (number, None) => number.to_string().into(),
        }
    }

    /// Whether each text is a category of its own, whatever it looks like.
    pub(super) fn is_literal(&self) -> bool {
        self.texts.is_some() && self.kind == Some(Kind::Category)
    }

    /// The kind that the column's type settles. With too many categories to model, it is left to be inferred.
    pub(super) fn declared(&self) -> Option<Kind> {
        if self.kind != Some(Kind::Category) {
            return self.kind;
        }
        match value_counts(self.values.iter().copied()).len() {
            2 => Some(Kind::Binary),
            1..=MAX_CATEGORIES => Some(Kind::Category),
            _ => None,
        }
    }
}
