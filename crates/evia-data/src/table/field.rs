//! What a model remembers of one column, and which values are valid for it.

use super::MIN_SHARED;
use super::bounds::bounds;
use super::number::Notation;
use evia_stats::roundest;
use evia_stats::{MAX_Z_SCORE, Scaler, trim_outliers, value_counts};
use serde::{Deserialize, Serialize};

use super::{Column, Kind};

/// Numbers with at most this many distinct values are modelled as categorical.
const MAX_STEPS: usize = 12;

/// The one label of a column in which every category is too rare to keep. No real label is empty.
pub(super) const ANONYMOUS: &str = "";

/// How a column's values are encoded for the model.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Domain {
    /// As a continuous variable, through a scaler for each ensemble member.
    Scaled(Vec<Scaler>),
    /// As a categorical variable over these numbers, in ascending order.
    Steps(Vec<f64>),
    /// As a categorical variable over these labels.
    Labels(Vec<String>),
    /// Not at all: the column is only copied to the output.
    Carried,
}

/// A column of a model's training table. A value is a number in the file's units, or an index into the labels.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Field {
    /// The column's name.
    pub name: String,
    /// The column's kind.
    pub kind: Kind,
    /// How the column's values are encoded for the model.
    pub domain: Domain,
    /// The minimum and maximum of an imputed value.
    pub bounds: [f64; 2],
    /// The decimal places to which imputed values are rounded.
    pub decimals: i32,
    /// The numbers that were taken for missing-value codes.
    pub codes: Vec<f64>,
    /// Those codes that so many rows shared that they are values too, each with a probability of its own.
    #[serde(default)]
    pub shared_codes: Vec<f64>,
    /// The ends that no value can pass: a natural limit, or one at which values pile up. Other bounds only keep imputed
    /// values near those that were seen.
    #[serde(default)]
    pub limits: [Option<f64>; 2],
    /// The number of cells that had a value.
    pub known: usize,
    /// How the column's numbers were written. Files before format 5 do not say.
    #[serde(default)]
    pub(super) notation: Option<Notation>,
}

/// Whether a model may keep a number that this many rows have. A flag or a small count identifies nobody.
pub(super) fn may_keep((value, count): (f64, usize), kind: Kind) -> bool {
    let limit = if kind.is_quantity() { 10.0 } else { 1.0 };
    count >= MIN_SHARED || value.fract() == 0.0 && value.abs() <= limit
}

impl Field {
    /// The field of a column, with no scalers yet. Unless it `may_step`, a quantity that varies is always continuous.
    pub fn of(column: &Column, may_step: bool) -> Self {
        let mut field = Self::of_known(column, may_step);
        let intervals = column.intervals.iter().map(|&(_, interval)| interval).filter(|_| field.is_modelled());
        let (codes, censored): (Vec<_>, Vec<_>) = intervals.partition(|[low, high]| low == high);
        field.shared_codes =
            value_counts(codes.iter().map(|[code, _]| *code)).into_iter().map(|(code, _)| code).collect();
        let lowest = censored.iter().min_by(|a, b| a[1].total_cmp(&b[1]));
        let highest = censored.iter().max_by(|a, b| a[0].total_cmp(&b[0]));
        lowest.into_iter().chain(highest).for_each(|&interval| field.make_room(column, interval));
        field
    }

    fn of_known(column: &Column, may_step: bool) -> Self {
        let known = column.values.iter().filter(|value| !value.is_nan()).count();
        let (name, kind, codes) = (column.name.clone(), column.kind, column.codes.clone());
        let notation = kind.is_quantity().then(|| column.notation.without_decimals());
        let field = Self {
            name,
            kind,
            domain: Domain::Carried,
            bounds: [0.0; 2],
            decimals: 0,
            codes,
            shared_codes: Vec::new(),
            limits: [None; 2],
            known,
            notation,
        };
        if !kind.is_modelled() {
            return field;
        }
        let mut all = value_counts(column.values.iter().copied());
        if !column.labels.is_empty() {
            // The reader put the rare ones last.
            let common = all.iter().take_while(|&&(_, count)| count >= MIN_SHARED).count();
            let labels = if common == 0 { vec![ANONYMOUS.into()] } else { column.labels[..common].to_vec() };
            return Self { domain: Domain::Labels(labels), ..field };
        }
        let is_stepped =
            all.len() == 1 || may_step && !column.declared && all.len() <= MAX_STEPS && known >= 8 * all.len();
        let (inliers, spread) = trim_outliers(all.clone());
        let decimals = if kind == Kind::Integer { 0 } else { decimals(&inliers, spread) };
        if kind == Kind::Angle {
            let bounds = if all[0].0 < 0.0 { [-180.0, 180.0] } else { [0.0, 360.0] };
            return Self { domain: Domain::Scaled(Vec::new()), bounds, limits: bounds.map(Some), decimals, ..field };
        }
        if kind.is_quantity() && (!is_stepped || inliers.len() < all.len()) {
            let (bounds, limits) = bounds(&inliers, kind, decimals);
            return Self { domain: Domain::Scaled(Vec::new()), bounds, limits, decimals, ..field };
        }
        if kind.is_quantity() {
            drop_typos(&mut all);
        }
        let first = all[0].0;
        all.retain(|&step| may_keep(step, kind));
        if all.is_empty() {
            all.push((round(roundest(0.95 * first, 1.05 * first), decimals), known));
        }
        let bounds = [all[0].0, all[all.len() - 1].0];
        Self {
            domain: Domain::Steps(all.iter().map(|&(step, _)| step).collect()),
            bounds,
            limits: bounds.map(Some),
            decimals,
            ..field
        }
    }

    /// Whether its values are indices of labels.
    pub fn has_labels(&self) -> bool {
        matches!(self.domain, Domain::Labels(_))
    }

    /// Whether a number stands for a value of this field.
    pub(super) fn is_value(&self, value: f64) -> bool {
        value.is_finite() && (!self.has_labels() || value >= 0.0 && !self.encode(0, value).is_nan())
    }

    /// The number with this field's decimals that is nearest to `value`, among those in an interval if there are any.
    pub fn round_within(&self, value: f64, [low, high]: [f64; 2]) -> f64 {
        let value = value.max(low).min(high);
        let near = [0.0, 1.0, -1.0].map(|steps| round(value + steps * 10f64.powi(-self.decimals), self.decimals));
        near.into_iter().find(|it| (low..=high).contains(it)).unwrap_or(near[0]) + 0.0
    }

    /// Whether a model sees this column.
    pub fn is_modelled(&self) -> bool {
        self.domain != Domain::Carried
    }

    /// The number of levels, if a model sees this column as categorical.
    pub fn levels(&self) -> Option<usize> {
        match &self.domain {
            Domain::Steps(steps) => Some(steps.len()),
            Domain::Labels(labels) => Some(labels.len()),
            Domain::Scaled(_) | Domain::Carried => None,
        }
    }

    /// Whether a column that was read as this field has values, and over 90% of them are valid.
    pub(super) fn suits(&self, column: &Column) -> bool {
        let is_valid = |&&value: &&f64| match self.domain {
            Domain::Scaled(_) => (self.bounds[0]..=self.bounds[1]).contains(&value),
            _ => !value.is_nan() && self.unseen_level_penalty(value) == 0.0,
        };
        10 * column.values.iter().filter(is_valid).count() > 9 * (column.gaps.len() - column.gap_count())
    }

    /// A value in an ensemble member's units, or NaN if it is missing, an extreme outlier or an unseen category.
    pub fn encode(&self, member: usize, value: f64) -> f32 {
        match &self.domain {
            Domain::Scaled(_) if self.is_outlier(value) => f32::NAN,
            Domain::Scaled(scalers) => (scalers[member].standardise(value) as f32).clamp(-MAX_Z_SCORE, MAX_Z_SCORE),
            Domain::Labels(labels) if value < labels.len() as f64 => value as f32,
            Domain::Steps(steps) if !value.is_nan() => {
                let distances = steps.iter().map(|step| (step - value).abs()).enumerate();
                let (place, distance) = distances.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
                if self.kind.is_quantity() || distance <= 1e-6 * value.abs() { place as f32 } else { f32::NAN }
            }
            _ => f32::NAN,
        }
    }

    /// Whether a value is such an extreme outlier that it says nothing of the rest of its row.
    pub fn is_outlier(&self, value: f64) -> bool {
        let [low, high] = self.bounds;
        (value - value.clamp(low, high)).abs() > 1000.0 * (high - low)
    }

    /// The distance between the bounds, or for a constant the size of its value.
    pub fn span(&self) -> f64 {
        let [low, high] = self.bounds;
        if high > low { high - low } else { high.abs().max(1.0) }
    }

    /// Encodes a value for scoring, where an outlier must count. Also returns what it adds to the log density.
    pub fn measure(&self, member: usize, value: f64) -> (f32, f64) {
        let Domain::Scaled(scalers) = &self.domain else {
            return (self.encode(member, value), -self.unseen_level_penalty(value));
        };
        let standard = scalers[member].standardise(value).clamp(-1e30, 1e30);
        // Single precision fails further out, so from there the density falls as a power law.
        let near = standard.clamp(-100.0, 100.0);
        let tail = 20.0 * (standard.abs() / 100.0).max(1.0).ln();
        (near as f32, if value.is_nan() { 0.0 } else { scalers[member].log_jacobian(standard) - tail })
    }

    /// The log derivative of the encoding, at a `cell` in an ensemble member's units.
    pub fn log_jacobian(&self, member: usize, cell: f32) -> f64 {
        if let Domain::Scaled(scalers) = &self.domain { scalers[member].log_jacobian(cell.into()) } else { 0.0 }
    }

    /// The penalty in nats for an unseen level: by Laplace's rule of succession, plus more for a distant number.
    pub fn unseen_level_penalty(&self, value: f64) -> f64 {
        let [low, high] = self.bounds;
        let is_seen = |step: &f64| (step - value).abs() <= 1e-6 * step.abs();
        let distance = match &self.domain {
            Domain::Labels(labels) if value >= labels.len() as f64 => 0.0,
            Domain::Steps(steps) if value.is_nan() || steps.iter().any(is_seen) => return 0.0,
            Domain::Steps(_) if !self.kind.is_quantity() => 0.0,
            Domain::Steps(_) => ((value - value.clamp(low, high)).abs() / self.span()).min(1e30),
            _ => return 0.0,
        };
        (self.known as f64 + 1.0).ln() + 10.0 * distance.ln_1p()
    }

    /// The expected value, where a member's cell is normal with this mean and deviation, or else is this level.
    pub fn expect(&self, member: usize, cell: f32, sd: f32) -> f64 {
        match &self.domain {
            Domain::Scaled(scalers) => scalers[member].expect(cell, sd).clamp(self.bounds[0], self.bounds[1]),
            Domain::Steps(steps) => steps[cell as usize],
            _ => cell.into(),
        }
    }

    /// The valid value for a draw of a cell in an ensemble member's units.
    pub fn decode(&self, member: usize, cell: f32) -> f64 {
        let value = self.expect(member, cell, 0.0);
        if matches!(self.domain, Domain::Scaled(_)) { self.round(value) } else { value }
    }

    /// The valid number nearest to `value`.
    pub fn round(&self, value: f64) -> f64 {
        round(value, self.decimals).clamp(self.bounds[0], self.bounds[1]) + 0.0
    }
}

/// Drops a first or last step that occurs once and lies far from the others, as a typo does.
fn drop_typos(steps: &mut Vec<(f64, usize)>) {
    let [(first, first_count), (second, _), .., (last, last_count)] = steps[..] else { return };
    let (before, _) = steps[steps.len() - 2];
    if last_count == 1 && last - before > 3.0 * (before - first) {
        steps.pop();
    } else if first_count == 1 && second - first > 3.0 * (last - second) {
        steps.remove(0);
    }
}

pub(super) fn round(value: f64, decimals: i32) -> f64 {
    let power = 10f64.powi(decimals);
    Some((value * power).round() / power).filter(|rounded| rounded.is_finite()).unwrap_or(value)
}

/// The column's own decimal places, but enough to resolve a tenth of its spread, and at most enough for 1e-5 of it.
fn decimals(tally: &[(f64, usize)], spread: f64) -> i32 {
    let resolving = |fraction: f64| (-(fraction * spread).log10().floor() as i32).max(0);
    let fits = |&decimals: &i32| tally.iter().all(|&(value, _)| round(value, decimals) == value);
    (resolving(0.1)..resolving(1e-5)).find(fits).unwrap_or(resolving(1e-5))
}
