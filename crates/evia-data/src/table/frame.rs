//! A table that a program holds in memory, with a type for each column.

use std::borrow::Cow;

use evia_stats::tally;

use super::{Kind, MOST_CATEGORIES};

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
    /// Each cell's number, or its place in `texts`. NaN marks a gap.
    pub values: Vec<f64>,
    /// The different texts, in a column of text.
    pub texts: Option<Vec<String>>,
    /// What its type declares: [`Kind::Category`], whose texts are then taken as they are, or any other.
    pub kind: Option<Kind>,
}

impl DataFrame {
    /// Refuses what no table can be.
    pub(super) fn check(&self) -> Result<(), String> {
        let rows = self.columns.first().map_or(0, |first| first.values.len());
        let is_sound = |series: &Series| {
            let is_place =
                |count: usize| series.values.iter().all(|it| it.is_nan() || (0.0..count as f64).contains(it));
            series.values.len() == rows && series.texts.as_ref().is_none_or(|texts| is_place(texts.len()))
        };
        let is_named = self.names.as_ref().is_none_or(|names| names.len() == self.columns.len());
        match rows {
            0 => Err("the table holds no values. Give it rows and columns".into()),
            _ if is_named && self.columns.iter().all(is_sound) => Ok(()),
            _ => Err("the table's names, columns and texts do not agree in number. Make them agree".into()),
        }
    }
}

impl Series {
    /// A cell as a file would have it.
    pub(super) fn text(&self, row: usize) -> Cow<'_, str> {
        match (self.values[row], &self.texts) {
            (gap, _) if gap.is_nan() => "".into(),
            (place, Some(texts)) if self.is_literal() => texts[place as usize].as_str().into(),
            (place, Some(texts)) => texts[place as usize].trim().into(),
            (number, None) => number.to_string().into(),
        }
    }

    /// Whether each of its texts is a category of its own, whatever it looks like.
    pub(super) fn is_literal(&self) -> bool {
        self.texts.is_some() && self.kind == Some(Kind::Category)
    }

    /// The kind that its type settles. Categories too many to model are left to be found for what they are.
    pub(super) fn declared(&self) -> Option<Kind> {
        if self.kind != Some(Kind::Category) {
            return self.kind;
        }
        match tally(self.values.iter().copied()).len() {
            2 => Some(Kind::Binary),
            1..=MOST_CATEGORIES => Some(Kind::Category),
            _ => None,
        }
    }
}
