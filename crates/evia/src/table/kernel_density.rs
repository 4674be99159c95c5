//! A second view of a table's row: its density under the model once that is blurred.
//!
//! A sharp density rewards a row for hitting repeated values, such as zeros, and a long tail forgives a value that is
//! far out. Either can hide a row that is plainly away from all others. The blurred model sees only where a row lies.

use evia_data::table::{Domain, Field};
use evia_latent::encoder::MeanField;
use evia_latent::{Autoencoder, Key, Matrix, Noise, doubles, log_sum_exp, matrix, values};

use super::TableRows;

/// The rows drawn from a refit to stand for it.
const POINTS: usize = 512;
/// The blur, in standard deviations of each column.
const BLUR: f32 = 0.5;

/// One refit's rows, each the centre of a Gaussian.
pub struct KernelDensity<'a> {
    fields: Vec<&'a Field>,
    member: usize,
    /// The mean and deviation of each coordinate.
    scale: MeanField,
    /// `[coordinates, POINTS]`, in units of the blur.
    points: Matrix,
}

impl<'a> KernelDensity<'a> {
    pub fn new(model: &Autoencoder, member: usize, data: &TableRows<'a>, key: Key) -> Self {
        let (fields, noise) =
            (data.cells.iter().map(|cell| cell.0).collect::<Vec<_>>(), &mut Noise::new([key], POINTS));
        let drawn = coordinates(&fields, &decode(&fields, member, model.decoder.draw(model.prior.draw(noise), noise)));
        let MeanField { mean, log_sd } = MeanField::matching(drawn.clone(), POINTS);
        // A rare category or value would otherwise be endlessly far away.
        let floors = fields.iter().flat_map(|field| vec![if is_unordered(field) { 0.0 } else { -4.0 }; width(field)]);
        let scale = MeanField { mean, log_sd: log_sd.max_pair(matrix(floors.collect(), drawn.dims()[1])) + BLUR.ln() };
        Self { points: scale.offset(drawn).transpose(), fields, member, scale }
    }

    /// The log density, up to a constant for each pattern of gaps, of rows in the file's units.
    pub fn at(&self, rows: &[f64]) -> Vec<f64> {
        let raw = coordinates(&self.fields, rows);
        let (known, offsets) = (raw.clone().is_nan().bool_not().float(), self.scale.offset(raw.clone()));
        let offsets = offsets.mask_fill(raw.is_nan(), 0.0).clamp(-1e3, 1e3);
        let closeness = offsets.clone().matmul(self.points.clone()) - known.matmul(self.points.clone().square()) * 0.5;
        doubles(log_sum_exp(closeness) - offsets.square().sum_dim(1) * 0.5)
    }

    /// Rows in this refit's units as rows in the file's.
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

/// A number as a share of its range, and a category as one-hot. What is unknown is NaN.
fn coordinates(fields: &[&Field], rows: &[f64]) -> Matrix {
    let mut all = Vec::new();
    for (&value, field) in rows.iter().zip(fields.iter().cycle()) {
        if is_unordered(field) {
            let level = field.encode(0, value);
            all.extend(
                (0..width(field)).map(|it| if value.is_nan() { f32::NAN } else { f32::from(it as f32 == level) }),
            );
        } else {
            all.push(((value - field.bounds[0]) / field.span()).clamp(-1e6, 1e6) as f32);
        }
    }
    matrix(all, fields.iter().copied().map(width).sum())
}
