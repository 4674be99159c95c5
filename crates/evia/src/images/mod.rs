//! The tasks that are specific to images.

pub mod inpaint;
pub mod sample;
pub mod summary;

use crate::dataset::hash;
use evia_data::images::Pixels;
use evia_data::{Array, Entry};
use evia_latent::density::Support;
use evia_latent::{Autoencoder, Config, Key, Observed, Rows, doubles, matrix, values};

use crate::dataset::Effort;
use crate::score::{RowEvidence, Scorer, WorstCell};
use crate::table::KernelDensity;
use crate::{Dataset, Result};

/// An array of images seen through a model's schema.
pub struct ImageRows<'a> {
    /// The model's schema, with this array's own type.
    pub pixels: Pixels,
    array: &'a Array,
}

impl<'a> ImageRows<'a> {
    /// Refuses images of another shape or scale than those of the model with these `pixels`.
    pub fn new(pixels: &Pixels, array: &'a Array) -> Result<Self> {
        Ok(Self { pixels: pixels.adapted_to(array)?, array })
    }

    /// The hash of an image, which needs no schema.
    pub fn hash_of(array: &Array, row: usize) -> u64 {
        let mut values = Vec::new();
        array.each_in_row(row, |value| values.push(value));
        hash(values.into_iter())
    }
}

impl Rows for ImageRows<'_> {
    fn count(&self) -> usize {
        self.array.rows()
    }

    fn batch(&self, _: usize, rows: &[usize]) -> Observed {
        let mut values = Vec::with_capacity(rows.len() * self.array.width());
        rows.iter().for_each(|&row| self.pixels.encode(self.array, row, &mut values));
        Observed::with_gaps(values, self.array.width())
    }
}

impl Dataset for ImageRows<'_> {
    fn width(&self) -> usize {
        self.array.width()
    }

    fn values(&self, row: usize) -> Vec<f64> {
        doubles(self.batch(0, &[row]).values())
    }

    fn hash(&self, row: usize) -> u64 {
        Self::hash_of(self.array, row)
    }

    fn known_cells(&self, row: usize) -> usize {
        values(self.batch(0, &[row]).known()).iter().filter(|&&it| it > 0.0).count()
    }

    fn unclipped(&self, config: &Config, member: usize, rows: &[usize]) -> (Observed, Vec<f64>) {
        let each = self.log_jacobian(config, member, 0, 0.0);
        (self.batch(member, rows), rows.iter().map(|&row| self.known_cells(row) as f64 * each).collect())
    }

    fn log_jacobian(&self, config: &Config, _: usize, _: usize, _: f32) -> f64 {
        let [low, high] = self.pixels.stored_span();
        // The probability of a grey level has no units.
        if config.model.likelihood.name.recipe().support == Support::Real { -(high - low).ln() } else { 0.0 }
    }

    fn worst_cells(&self, scorer: &Scorer, rows: &[usize], evidence: &[RowEvidence]) -> Vec<Option<WorstCell>> {
        rows.iter().zip(evidence).map(|(&row, evidence)| worst_pixel(scorer, self, row, evidence)).collect()
    }

    fn kernel_density(&self, _: &Autoencoder, _: usize, _: Key) -> Option<KernelDensity<'_>> {
        None
    }

    fn effort(&self, rows_seen: usize) -> Effort {
        let calibration_rows = (rows_seen / 1000).max(20_000 / self.width());
        Effort { calibration_rows, reference_rows: 64, reference_draws: 1, chunk_factor: 1 }
    }
}

/// The pixel with the lowest density. One pixel hardly moves the posterior, so there is no need to hide it.
fn worst_pixel(scorer: &Scorer, images: &ImageRows, row: usize, evidence: &RowEvidence) -> Option<WorstCell> {
    let decoder = &scorer.ensemble.members[evidence.first_member()].decoder;
    let z = matrix(evidence.centre.clone(), evidence.centre.len());
    let observed = images.batch(0, &[row]);
    let (densities, known) = (values(decoder.cell_densities(z.clone(), observed.values())), values(observed.known()));
    let cell = (0..known.len()).filter(|&it| known[it] > 0.0).min_by(|&a, &b| densities[a].total_cmp(&densities[b]))?;
    let [observed, expected] = [observed.values(), decoder.mean(z)].map(|image| {
        let mut stored = images.pixels.empty_array();
        images.pixels.decode(&values(image), &mut stored);
        Entry::estimate(stored.values.get(cell))
    });
    let [_, width, channels] = images.pixels.shape();
    let channel = if channels > 1 { format!(" channel={}", cell % channels + 1) } else { String::new() };
    let column = format!("y={} x={}{channel}", cell / channels / width + 1, cell / channels % width + 1);
    Some(WorstCell { column, observed, expected })
}
