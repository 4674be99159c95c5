//! Each row's evidence in the file's units: out-of-fold for training data, and under every member for new data.

use evia_data::Entry;
use evia_latent::density::Support;
use evia_latent::posterior::{DRAWS_PER_ROUND, Evidence, evidence};
use evia_latent::{Config, Key, Matrix, values};
use evia_stats::Split;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::chains::Keyed;
use crate::{Dataset, Ensemble, Error, Fitted, Result, Watcher, chunk_rows, in_shared_chunks};

/// One row's evidence under the members that score it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct RowEvidence {
    /// The evidence under the mixture of the members.
    pub evidence: Evidence,
    /// Each member's index, with the log evidence under it.
    pub parts: Vec<(usize, f64)>,
    /// The centre of the posterior under the first member.
    pub centre: Vec<f32>,
}

impl RowEvidence {
    pub fn first_member(&self) -> usize {
        self.parts[0].0
    }

    pub fn log_evidences(&self) -> Vec<f64> {
        self.parts.iter().map(|&(_, log_evidence)| log_evidence).collect()
    }
}

/// Estimates the evidence for the rows of a dataset under an ensemble.
pub struct Scorer<'a> {
    pub ensemble: Ensemble<'a>,
    pub data: &'a dyn Dataset,
    /// For each training row, a bit for each member that never saw it. Otherwise every member scores every row.
    pub held_out: Option<Vec<u64>>,
    pub key: Key,
}

impl<'a> Scorer<'a> {
    /// The data `is_own` if it trained the model.
    pub fn new(fitted: &'a Fitted, data: &'a dyn Dataset, is_own: bool, seed: u64) -> Result<Self> {
        let ensemble = fitted.ensemble()?;
        require_evidence(ensemble.config, data)?;
        let by_content = |row| Split::held_out_by_content(data.hash(row), ensemble.members.len(), ensemble.config.seed);
        let held_out = is_own.then(|| match fitted.is_split_by_content {
            true => (0..data.count()).map(by_content).collect(),
            false => fitted.split(data).held_out(),
        });
        Ok(Self { ensemble, data, held_out, key: Key::new(seed).with("score") })
    }

    /// The members that score a row.
    pub fn members_for(&self, row: usize) -> impl Iterator<Item = usize> {
        let bits = self.held_out.as_ref().map_or(u64::MAX, |all| all[row]);
        (0..self.ensemble.members.len()).filter(move |member| bits >> member & 1 == 1)
    }

    /// Estimates the evidence for these rows, each of which some member must score, and maps each chunk by `reduce`.
    pub fn estimate<T: DeserializeOwned + Send + Serialize>(
        &self,
        rows: &[usize],
        watcher: &mut dyn Watcher,
        reduce: impl Fn(&[usize], Vec<RowEvidence>) -> Vec<T> + Sync,
    ) -> Vec<T> {
        let (mut all, work) = (Vec::new(), |rows: &[usize]| reduce(rows, self.estimate_chunk(rows)));
        let latent = self.ensemble.config.model.network.latent;
        let max_size =
            chunk_rows((DRAWS_PER_ROUND * self.data.width() + latent * latent) / self.data.effort(0).chunk_factor + 1);
        // Even a few rows make work for several threads. Rounding depends on the size, so the threads must not set it.
        let size = max_size.min(rows.len().div_ceil(8).max(1));
        in_shared_chunks(rows, size, watcher, "estimating evidence", work, |found| all.extend(found));
        all
    }

    fn estimate_chunk(&self, rows: &[usize]) -> Vec<RowEvidence> {
        let mut found: Vec<Vec<(usize, Evidence, Matrix)>> = vec![Vec::new(); rows.len()];
        for (member, model) in self.ensemble.members.iter().enumerate() {
            let is_scored = |&(_, row): &(usize, usize)| self.members_for(row).any(|it| it == member);
            let (positions, own): (Vec<usize>, Vec<usize>) = rows.iter().copied().enumerate().filter(is_scored).unzip();
            if own.is_empty() {
                continue;
            }
            let (observed, log_jacobians) = self.data.unclipped(self.ensemble.config, member, &own);
            let keys = Keyed::ByContent(self.key.at(member)).keys(&own, &observed);
            let (estimates, centres) = evidence(model, &self.ensemble.config.posterior, &observed, &keys);
            let known = values(observed.known().sum_dim(1));
            for (index, estimate) in estimates.into_iter().enumerate() {
                // With no cell observed, every weight would be 1 under the prior as proposal.
                let estimate = if known[index] > 0.0 { estimate } else { Evidence::of(&[0.0; DRAWS_PER_ROUND]) };
                let centre = centres.clone().narrow(0, index, 1);
                found[positions[index]].push((member, estimate.shifted(log_jacobians[index]), centre));
            }
        }
        let pool = |parts: Vec<(usize, Evidence, Matrix)>| RowEvidence {
            evidence: Evidence::pool(&Vec::from_iter(parts.iter().map(|&(_, evidence, _)| evidence))),
            parts: parts.iter().map(|(member, evidence, _)| (*member, evidence.log_evidence)).collect(),
            centre: values(parts[0].2.clone()),
        };
        found.into_iter().map(pool).collect()
    }
}

/// Refuses a likelihood that is no density for this data.
pub fn require_evidence(config: &Config, data: &dyn Dataset) -> Result<()> {
    let is_binary = |row: usize| values(data.batch(0, &[row]).values()).iter().all(|it| (it * (1.0 - it)).abs() < 1e-5);
    let problem = match config.model.likelihood.name.recipe().support {
        Support::Cost => "its likelihood is a cost and not a density",
        Support::Bits if !(0..data.count()).all(is_binary) => {
            "its likelihood is for black and white, and is not a density on grey levels"
        }
        _ => return Ok(()),
    };
    Err(Error::Data(format!("{problem}, so this model has no evidence. Train with ⟨set likelihood=levels⟩")))
}

/// A row's most surprising cell.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct WorstCell {
    /// The column's name, or a pixel's position as `y=3 x=5`, counted from 1.
    pub column: String,
    /// The observed value.
    pub observed: Entry,
    /// The value that the model expects.
    pub expected: Entry,
}
