//! The variables by which the correlated residual models each cell: one, or for an angle its cosine and its sine.

use std::ops::Range;

use evia_data::table::{Domain, Field, Fields, Kind};
use evia_stats::conditional::Support;

/// The map between a row's cells and the residual's variables.
pub struct Variables<'a> {
    pub fields: Vec<&'a Field>,
    /// Each cell's first variable, and last the number of variables.
    starts: Vec<usize>,
}

impl<'a> Variables<'a> {
    pub fn new(fields: &'a Fields) -> Self {
        let (fields, mut starts) = (Vec::from_iter(fields.modelled()), vec![0]);
        fields.iter().for_each(|field| starts.push(starts[starts.len() - 1] + supports(field).len()));
        Self { fields, starts }
    }

    /// The variables of a cell.
    pub fn of(&self, cell: usize) -> Range<usize> {
        self.starts[cell]..self.starts[cell + 1]
    }

    pub fn supports(&self) -> Vec<Support> {
        self.fields.iter().flat_map(|field| supports(field)).collect()
    }

    pub fn encode(&self, row: &[f64]) -> Vec<f64> {
        self.fields.iter().zip(row).flat_map(|(field, &value)| encode(field, value)).collect()
    }
}

/// The values that each of a field's variables can take.
pub fn supports(field: &Field) -> Vec<Support> {
    let levels = field.levels().unwrap_or(0);
    match (field.kind, &field.domain) {
        (Kind::Angle, Domain::Scaled(_)) => vec![Support::Between([-1.0, 1.0]); 2],
        (_, Domain::Scaled(_)) => vec![Support::Between(field.bounds)],
        (kind, Domain::Steps(steps)) if kind.is_quantity() => vec![Support::Steps(steps.clone())],
        (Kind::Ordinal, _) => vec![Support::Steps((0..levels).map(|level| level as f64).collect())],
        _ => vec![Support::Levels(levels)],
    }
}

/// A value as its field's variables. An unseen level is unknown, and so is a number too far out to be believed.
pub fn encode(field: &Field, value: f64) -> impl Iterator<Item = f64> {
    let [low, high] = field.reach();
    let (first, second) = match field.kind {
        Kind::Angle if field.levels().is_none() => (value.to_radians().cos(), Some(value.to_radians().sin())),
        kind if !kind.is_quantity() => (field.encode(0, value).into(), None),
        _ if (low..=high).contains(&value) || field.shared_codes.contains(&value) => (value, None),
        _ => (f64::NAN, None),
    };
    std::iter::once(first).chain(second)
}

/// The value for which a field's only variable stands.
pub fn decode(field: &Field, variable: f64) -> f64 {
    if field.kind.is_quantity() || variable.is_nan() { variable } else { field.decode(0, variable as f32) }
}

/// The angle in the direction of a `cosine` and a `sine`, which need not lie on the circle.
pub fn angle(field: &Field, cosine: f64, sine: f64) -> f64 {
    field.round((sine.atan2(cosine).to_degrees() - field.bounds[0]).rem_euclid(360.0) + field.bounds[0])
}

/// Whether a value lies beyond those that the model learned from, though not so far as to be disbelieved.
pub fn is_outside(field: &Field, value: f64) -> bool {
    let is_within = |[low, high]: [f64; 2]| (low..=high).contains(&value);
    // A level that was too rare to keep may lie just beyond the others.
    let margin = if field.levels().is_some() { 0.3 * field.span() } else { 0.0 };
    field.kind.is_quantity()
        && field.kind != Kind::Angle
        && !is_within([field.bounds[0] - margin, field.bounds[1] + margin])
        && is_within(field.reach())
        && !field.shared_codes.contains(&value)
}
