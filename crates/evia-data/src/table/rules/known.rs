//! The known cells of a table, as the search for its rules reads them.

use std::collections::HashSet;

use evia_stats::{quantile, value_counts};

use super::super::{Column, Domain, Field, Kind, Table};

/// The most rows, and the most cells, that are searched.
const MAX_ROWS: usize = 20_000;
const MAX_CELLS: usize = 2_000_000;

/// One modelled column.
pub struct Known<'a> {
    pub field: &'a Field,
    /// Each row's number or level, or NaN.
    pub values: Vec<f64>,
    pub gaps: Vec<bool>,
    /// The distinct values with their counts.
    pub tally: Vec<(f64, usize)>,
    /// The decimal places and the significant digits to which the numbers were rounded.
    pub decimals: i32,
    digits: i32,
}

impl<'a> Known<'a> {
    /// The modelled columns, in rows from all through the table.
    pub fn of(table: &Table, fields: &'a [Field]) -> Vec<Self> {
        let modelled = Vec::from_iter(fields.iter().zip(&table.columns).filter(|(field, _)| field.is_modelled()));
        let count = table.rows().min(MAX_ROWS).min((MAX_CELLS / modelled.len()).max(200));
        let mut rows = Vec::from_iter((0..count).map(|at| at * table.rows() / count));
        let value = |&(field, column): &(&Field, &Column), row: usize| {
            let value = column.shared_code(row).unwrap_or(column.values[row]);
            if field.kind.is_quantity() || !field.encode(0, value).is_nan() { value } else { f64::NAN }
        };
        // Where rows hardly agree by chance, a copy of one is no further evidence.
        let is_varied = |own| 4 * value_counts(rows.iter().map(|&row| value(own, row))).len() > rows.len().max(200);
        if modelled.iter().any(is_varied) {
            let mut seen = HashSet::new();
            rows.retain(|&row| seen.insert(Vec::from_iter(modelled.iter().map(|own| value(own, row).to_bits()))));
        }
        let known = |own: &(&'a Field, &Column)| {
            let values = Vec::from_iter(rows.iter().map(|&row| value(own, row)));
            let tally = value_counts(values.iter().copied());
            let [decimals, digits] = precision(&tally);
            Self {
                field: own.0,
                gaps: rows.iter().map(|&row| own.1.gaps[row]).collect(),
                values,
                tally,
                decimals,
                digits,
            }
        };
        modelled.iter().map(known).collect()
    }

    /// Whether it holds numbers that arithmetic applies to.
    pub fn is_numeric(&self) -> bool {
        let is_flag = self.field.kind == Kind::Binary && matches!(self.field.domain, Domain::Steps(_));
        is_flag || self.field.kind.is_quantity() && self.field.kind != Kind::Angle
    }

    /// The most by which rounding can have moved a value.
    pub fn rounding(&self, value: f64) -> f64 {
        let last_digit = value.abs().log10().floor().max(-300.0) as i32 + 1 - self.digits;
        0.5 * 10f64.powi(last_digit.max(-self.decimals))
    }

    /// The name as a rule writes it.
    pub fn name(&self) -> String {
        let name = &self.field.name;
        let is_plain =
            name.starts_with(char::is_alphabetic) && name.chars().all(|it| it.is_alphanumeric() || "_.".contains(it));
        if is_plain { name.clone() } else { format!("`{name}`") }
    }

    /// A value as a rule writes it.
    pub fn spell(&self, value: f64) -> String {
        match &self.field.domain {
            Domain::Labels(labels) => format!("\"{}\"", labels[value as usize]),
            _ => value.to_string(),
        }
    }
}

/// The decimal places and the significant digits that nearly all of some distinct values stay within.
fn precision(tally: &[(f64, usize)]) -> [i32; 2] {
    let values = || tally.iter().step_by(tally.len().div_ceil(500).max(1)).map(|&(value, _)| value);
    let is_single = values().all(|value| f64::from(value as f32) == value) && values().any(|it| it.fract() != 0.0);
    let written = |value: f64| {
        let text = if is_single { format!("{:e}", value.abs() as f32) } else { format!("{:e}", value.abs()) };
        let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
        let digits = mantissa.len().saturating_sub(1).max(1) as f64;
        [digits - 1.0 - exponent.parse().unwrap_or(0.0), digits]
    };
    let [decimals, digits] =
        [0, 1].map(|part| quantile(values().map(|value| written(value)[part]).collect(), 0.97) as i32);
    [decimals.max(0), digits.min(if is_single { 7 } else { 14 })]
}

/// The other columns that are tried with `own`: all of them, unless that would take more than `budget` steps.
pub fn neighbours(own: usize, columns: usize, steps_each: usize, budget: usize) -> impl Iterator<Item = usize> + Clone {
    let reach = (budget / (2 * columns * steps_each).max(1)).max(8);
    (own.saturating_sub(reach)..columns.min(own + reach + 1)).filter(move |&other| other != own)
}
