//! The posterior predictive distribution of a table's cells, under one member and under the ensemble.

use evia_data::table::{Domain, Field, Fields, Kind};
use evia_latent::config::SamplerName;
use evia_latent::density::Columns;
use evia_latent::posterior::{Health, run_chains};
use evia_latent::sampler::SamplerKind;
use evia_latent::{Autoencoder, Config, Generator, Key, Matrix, Observed, values};

use super::row::Row;
use crate::chains::{Keyed, thinned};
use crate::{Ensemble, chunk_rows};

/// A job that finds the posterior predictive of each wanted cell of some rows, under the members that a row names.
pub struct Posteriors<'a> {
    pub ensemble: Ensemble<'a>,
    pub config: &'a Config,
    pub fields: &'a Fields,
    /// How each member's randomness is keyed.
    pub keyed: &'a (dyn Fn(usize) -> Keyed + Sync),
    /// The draws of a cell at each particle.
    pub draws: usize,
}

impl Posteriors<'_> {
    pub fn run(&self, rows: &[Row]) -> (Vec<Vec<CellPosterior>>, Health) {
        let (fields, mut health) = (Vec::from_iter(self.fields.modelled()), Health::default());
        let empty =
            |row: &Row| Vec::from_iter(row.wanted.iter().map(|&cell| CellPosterior::new(!row.values[cell].is_nan())));
        let mut posteriors = Vec::from_iter(rows.iter().map(empty));
        for member in 0..self.ensemble.members.len() {
            let own =
                Vec::from_iter(rows.iter().zip(&mut posteriors).filter(|(row, _)| row.members >> member & 1 == 1));
            if own.is_empty() {
                continue;
            }
            let encode = |(field, value): (&&Field, &f64)| {
                if field.shared_codes.contains(value) { f32::NAN } else { field.encode(member, *value) }
            };
            let observed = Observed::with_gaps(
                own.iter().flat_map(|(row, _)| fields.iter().zip(&row.values).map(encode)).collect(),
                fields.len(),
            );
            let keys = (self.keyed)(member).keys(&Vec::from_iter(own.iter().map(|(row, _)| row.number)), &observed);
            let predictive = CellPredictive::new(self.ensemble, member, self.config, &observed, &keys);
            for (index, (row, posteriors)) in own.into_iter().enumerate() {
                for (&cell, posterior) in row.wanted.iter().zip(posteriors) {
                    predictive.add_to(posterior, index, cell, fields[cell]);
                    let generator = &mut keys[index].with("noise").at(cell).generator();
                    posterior
                        .draws
                        .extend((0..self.draws).flat_map(|_| predictive.draws(index, cell, fields[cell], generator)));
                }
            }
            health.merge(predictive.health);
        }
        (posteriors, health)
    }
}

/// The settings under which a row's posterior gives one particle.
pub fn one_draw(config: &Config) -> Config {
    config.with(|config| {
        let own = &mut config.posterior;
        (own.chains, own.candidates, own.kept_steps) = (1, own.chains * own.candidates, 1);
        // A lone particle of such a sampler would only climb to the mode.
        if own.sampler.name.recipe().kind == SamplerKind::Coupled {
            own.sampler.name = SamplerName::Mala;
        }
    })
}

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

/// Running sums for a cell's posterior mean or mode, and any draws from it.
#[derive(Clone, Default)]
pub struct CellPosterior {
    sum: f64,
    weight: f64,
    /// The weight on each level, for a cell that has levels.
    pub levels: Vec<f64>,
    /// Valid values, if any were drawn.
    pub draws: Vec<f64>,
    is_noiseless: bool,
}

impl CellPosterior {
    /// A reconstruction `is_noiseless`, since in a skewed column the wide noise around an outlier has a huge mean.
    pub fn new(is_noiseless: bool) -> Self {
        Self { is_noiseless, ..Self::default() }
    }

    /// All that is known of a `cell` that a member drew. Its other levels are equally likely.
    pub fn drawn(field: &Field, member: usize, cell: f32) -> Self {
        Self {
            levels: vec![1.0; field.levels().unwrap_or(0)],
            draws: vec![field.decode(member, cell)],
            ..Self::default()
        }
    }

    /// The posterior mean as a valid value, or the mode of a category.
    pub fn fill(&self, field: &Field) -> f64 {
        if field.kind.is_quantity() {
            return field.round(self.means(field)[0]);
        }
        let likeliest = self.levels.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1));
        likeliest.map_or(f64::NAN, |(level, _)| field.decode(0, level as f32))
    }

    /// The mean of a number or of an ordered level's index, or else the probability of each level.
    pub fn means(&self, field: &Field) -> Vec<f64> {
        let total = self.levels.iter().fold(self.weight, |total, weight| total + weight);
        let value =
            |level: usize| if field.kind == Kind::Ordinal { level as f64 } else { field.decode(0, level as f32) };
        match field.kind.is_quantity() || field.kind == Kind::Ordinal {
            true => vec![
                self.levels.iter().enumerate().fold(self.sum, |sum, (level, weight)| sum + value(level) * weight)
                    / total,
            ],
            false => self.levels.iter().map(|weight| weight / total).collect(),
        }
    }
}

/// How many rows to predict at once.
pub fn chunk_size(ensemble: Ensemble, config: &Config) -> usize {
    let per_chain = columns(&ensemble.members[0]).outputs() + config.posterior.candidates * config.model.network.latent;
    chunk_rows(config.posterior.chains * per_chain)
}
