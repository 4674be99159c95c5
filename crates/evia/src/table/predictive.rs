//! The posterior predictive distribution of a table's cells, under one member and under the ensemble.

use evia_data::table::{Domain, Field};
use evia_latent::density::Columns;
use evia_latent::posterior::{Health, run_chains};
use evia_latent::{Autoencoder, Config, Generator, Key, Matrix, Observed, values};

use crate::chains::thinned;
use crate::{Ensemble, chunk_rows};

/// One member's decoder outputs at the particles of some rows.
pub struct CellPredictive<'a> {
    member: usize,
    columns: &'a Columns,
    chains: usize,
    /// The outputs at each thinned step.
    outputs: Vec<Vec<f32>>,
    pub health: Health,
}

pub fn columns(model: &Autoencoder) -> &Columns {
    model.encoder.columns.as_ref().expect("a model of a table")
}

impl<'a> CellPredictive<'a> {
    pub fn new(ensemble: Ensemble<'a>, member: usize, config: &Config, observed: &Observed, keys: &[Key]) -> Self {
        let (kept, health) = run_chains(&ensemble.members[member], &config.posterior, observed, keys);
        Self { health, ..Self::at(ensemble, member, config.posterior.chains, kept) }
    }

    /// The predictive at the `kept` steps of this many chains for each row.
    pub fn at(ensemble: Ensemble<'a>, member: usize, chains: usize, kept: Vec<Matrix>) -> Self {
        let model = &ensemble.members[member];
        let outputs = thinned(kept).map(|z| values(model.decoder.network.forward(z))).collect();
        Self { member, columns: columns(model), chains, outputs, health: Health::default() }
    }

    fn particles(&self, row: usize) -> impl Iterator<Item = &[f32]> {
        let width = self.columns.outputs();
        self.outputs.iter().flat_map(move |step| step[row * self.chains * width..].chunks(width).take(self.chains))
    }

    /// Adds each particle's expectation of a cell. The noise is integrated exactly (Rao-Blackwellisation).
    pub fn add_to(&self, posterior: &mut CellPosterior, row: usize, cell: usize, field: &Field) {
        let noise = f32::from(!posterior.is_noiseless);
        for output in self.particles(row) {
            for (part, probability) in self.columns.probabilities(output, cell).enumerate() {
                if let Domain::Scaled(_) = field.domain {
                    let [mean, sd] = self.columns.component(output, cell, part);
                    posterior.sum += f64::from(probability) * field.expect(self.member, mean, noise * sd);
                    posterior.weight += f64::from(probability);
                } else {
                    posterior.levels.resize(posterior.levels.len().max(part + 1), 0.0);
                    posterior.levels[part] += f64::from(probability);
                }
            }
        }
    }

    /// What this member alone decodes a cell to, without its noise.
    pub fn fill(&self, row: usize, cell: usize, field: &Field) -> f64 {
        let mut posterior = CellPosterior::new(true);
        self.add_to(&mut posterior, row, cell, field);
        posterior.fill(field)
    }

    /// A valid value of a cell from each particle.
    pub fn draws(&self, row: usize, cell: usize, field: &Field, generator: &mut Generator) -> Vec<f64> {
        self.particles(row).map(|it| field.decode(self.member, self.columns.draw_cell(it, cell, generator))).collect()
    }
}

/// Running sums for a cell's posterior mean or mode.
#[derive(Clone, Default)]
pub struct CellPosterior {
    sum: f64,
    weight: f64,
    /// The weight on each level, for a cell that has levels.
    levels: Vec<f64>,
    is_noiseless: bool,
}

impl CellPosterior {
    /// A reconstruction `is_noiseless`, since in a skewed column the wide noise around an outlier has a huge mean.
    pub fn new(is_noiseless: bool) -> Self {
        Self { is_noiseless, ..Self::default() }
    }

    /// The posterior mean as a valid value, or the mode of a category.
    pub fn fill(&self, field: &Field) -> f64 {
        let levels = self.levels.iter().enumerate().map(|(level, &weight)| (field.decode(0, level as f32), weight));
        if !field.kind.is_quantity() {
            return levels.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(f64::NAN, |(value, _)| value);
        }
        let add = |(sum, total), (value, weight): (f64, f64)| (sum + value * weight, total + weight);
        let (sum, total) = levels.fold((self.sum, self.weight), add);
        field.round(sum / total)
    }
}

/// How many rows to predict at once.
pub fn chunk_size(ensemble: Ensemble, config: &Config) -> usize {
    let per_chain = columns(&ensemble.members[0]).outputs() + config.posterior.candidates * config.model.network.latent;
    chunk_rows(config.posterior.chains * per_chain)
}
