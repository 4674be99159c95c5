//! What one refit expects of a table's cells, and what the refits expect together.

use super::chunk_rows;
use super::infer::thinned;
use crate::config::Config;
use crate::data::table::{Domain, Field};
use crate::density::{Columns, Observed};
use crate::model::Model;
use crate::posterior::{Health, run_chains};
use crate::random::{Generator, Key};
use crate::run::Fitted;
use crate::tensor::{Matrix, values};

/// One refit's decoder outputs at the particles of some rows.
pub(super) struct Forecast<'a> {
    refit: usize,
    columns: &'a Columns,
    chains: usize,
    /// For each kept step.
    outputs: Vec<Vec<f32>>,
    pub health: Health,
}

pub(super) fn columns(model: &Model) -> &Columns {
    model.encoder.columns.as_ref().expect("a model of a table")
}

impl<'a> Forecast<'a> {
    pub fn new(fitted: &'a Fitted, refit: usize, config: &Config, observed: &Observed, keys: &[Key]) -> Self {
        let (kept, health) = run_chains(&fitted.models[refit], config, observed, keys);
        Self { health, ..Self::at(fitted, refit, config.chains, kept) }
    }

    /// At the `kept` steps of this many chains for each row.
    pub fn at(fitted: &'a Fitted, refit: usize, chains: usize, kept: Vec<Matrix>) -> Self {
        let model = &fitted.models[refit];
        let outputs = thinned(kept).map(|z| values(model.decoder.network.forward(z))).collect();
        Self { refit, columns: columns(model), chains, outputs, health: Health::default() }
    }

    fn particles(&self, row: usize) -> impl Iterator<Item = &[f32]> {
        let width = self.columns.outputs();
        self.outputs.iter().flat_map(move |step| step[row * self.chains * width..].chunks(width).take(self.chains))
    }

    /// Adds each particle's expectation of a cell. Taking the noise's mean exactly leaves only the particles' error.
    pub fn add_to(&self, belief: &mut Belief, row: usize, cell: usize, field: &Field) {
        let noise = f32::from(!belief.is_noiseless);
        for output in self.particles(row) {
            for (part, chance) in self.columns.chances(output, cell).enumerate() {
                if let Domain::Scaled(_) = field.domain {
                    let [mean, sd] = self.columns.component(output, cell, part);
                    belief.sum += f64::from(chance) * field.expect(self.refit, mean, noise * sd);
                    belief.weight += f64::from(chance);
                } else {
                    belief.levels.resize(belief.levels.len().max(part + 1), 0.0);
                    belief.levels[part] += f64::from(chance);
                }
            }
        }
    }

    /// What this refit alone decodes a cell to, without its noise.
    pub fn fill(&self, row: usize, cell: usize, field: &Field) -> f64 {
        let mut belief = Belief::new(true);
        self.add_to(&mut belief, row, cell, field);
        belief.fill(field)
    }

    /// A valid value of a cell from each particle.
    pub fn draws(&self, row: usize, cell: usize, field: &Field, generator: &mut Generator) -> Vec<f64> {
        self.particles(row).map(|it| field.decode(self.refit, self.columns.draw_cell(it, cell, generator))).collect()
    }
}

/// Sums towards a cell's posterior.
#[derive(Clone, Default)]
pub(super) struct Belief {
    sum: f64,
    weight: f64,
    /// The weight on each level, for a cell that has levels.
    levels: Vec<f64>,
    is_noiseless: bool,
}

impl Belief {
    /// A reconstruction `is_noiseless`. In a skewed column, the wide noise around an odd value has a huge mean.
    pub fn new(is_noiseless: bool) -> Self {
        Self { is_noiseless, ..Self::default() }
    }

    /// The posterior mean as a valid value, or the mode of a category.
    pub fn fill(&self, field: &Field) -> f64 {
        let levels = self.levels.iter().enumerate().map(|(level, &weight)| (field.decode(0, level as f32), weight));
        if !field.kind.is_quantity() {
            return levels.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(f64::NAN, |(value, _)| value);
        }
        let (sum, weight) = levels.fold((self.sum, self.weight), |all, it| (all.0 + it.0 * it.1, all.1 + it.1));
        field.round(sum / weight)
    }
}

/// How many rows to forecast at once.
pub(super) fn forecast_rows(fitted: &Fitted, config: &Config) -> usize {
    chunk_rows(config.chains * (columns(&fitted.models[0]).outputs() + config.candidates * config.latent))
}
