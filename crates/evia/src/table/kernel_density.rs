//! A second anomaly score for a table's row: a Gaussian kernel density estimate (KDE) from the model's samples.
//!
//! A sharp density rewards a row for hitting repeated values, such as zeros, and a long tail forgives a value that is
//! far out. Either can hide a row that is plainly away from all others. The KDE sees only where a row lies.

use evia_data::table::{Domain, Field};
use evia_latent::encoder::MeanField;
use evia_latent::{Autoencoder, Key, Matrix, Noise, doubles, log_sum_exp, matrix, values};

use super::TableRows;

/// The rows drawn from a member as the kernels' centres.
const POINTS: usize = 512;
/// The kernel's width, in standard deviations of each column.
const BANDWIDTH: f32 = 0.5;

/// A KDE of the rows that one ensemble member generates.
pub struct KernelDensity<'a> {
    fields: Vec<&'a Field>,
    member: usize,
    /// Each coordinate's mean and bandwidth.
    scale: MeanField,
    /// The centres as `[coordinates, POINTS]`, in units of the bandwidth.
    points: Matrix,
}

impl<'a> KernelDensity<'a> {
    pub fn new(model: &Autoencoder, member: usize, data: &TableRows<'a>, key: Key) -> Self {
        let fields = Vec::from_iter(data.cells.iter().map(|(field, _)| *field));
        let noise = &mut Noise::new([key], POINTS);
        let drawn = coordinates(&fields, &decode(&fields, member, model.decoder.draw(model.prior.draw(noise), noise)));
        let MeanField { mean, log_sd } = MeanField::matching(drawn.clone(), POINTS);
        // A rare category or value would otherwise be endlessly far away.
        let floors = fields.iter().flat_map(|field| vec![if is_unordered(field) { 0.0 } else { -4.0 }; width(field)]);
        let log_sd = log_sd.max_pair(matrix(floors.collect(), drawn.dims()[1])) + BANDWIDTH.ln();
        let scale = MeanField { mean, log_sd };
        Self { points: scale.offset(drawn).transpose(), fields, member, scale }
    }

    /// The log density, up to a constant for each missingness pattern, of rows in the file's units.
    pub fn log_density(&self, rows: &[f64]) -> Vec<f64> {
        let raw = coordinates(&self.fields, rows);
        let (known, offsets) = (raw.clone().is_nan().bool_not().float(), self.scale.offset(raw.clone()));
        let offsets = offsets.mask_fill(raw.is_nan(), 0.0).clamp(-1e3, 1e3);
        let closeness = offsets.clone().matmul(self.points.clone()) - known.matmul(self.points.clone().square()) * 0.5;
        doubles(log_sum_exp(closeness) - offsets.square().sum_dim(1) * 0.5)
    }

    /// Converts rows from this member's units to the file's.
    pub fn decode(&self, cells: Matrix) -> Vec<f64> {
        decode(&self.fields, self.member, cells)
    }
}

fn decode(fields: &[&Field], member: usize, cells: Matrix) -> Vec<f64> {
    values(cells).into_iter().zip(fields.iter().cycle()).map(|(cell, field)| field.decode(member, cell)).collect()
}

fn is_unordered(field: &Field) -> bool {
    !field.kind.is_quantity()
}

fn width(field: &Field) -> usize {
    match &field.domain {
        Domain::Labels(labels) => labels.len(),
        Domain::Steps(steps) if is_unordered(field) => steps.len(),
        _ => 1,
    }
}

/// Encodes a number as a fraction of its range, and a category as one-hot. What is unknown is NaN.
fn coordinates(fields: &[&Field], rows: &[f64]) -> Matrix {
    let mut all = Vec::new();
    for (&value, field) in rows.iter().zip(fields.iter().cycle()) {
        if is_unordered(field) {
            let level = field.encode(0, value);
            let one_hot = (0..width(field)).map(|index| f32::from(index as f32 == level));
            all.extend(one_hot.map(|entry| if value.is_nan() { f32::NAN } else { entry }));
        } else {
            all.push(((value - field.bounds[0]) / field.span()).clamp(-1e6, 1e6) as f32);
        }
    }
    matrix(all, fields.iter().copied().map(width).sum())
}
