//! Each row's evidence in the file's units, under the refits that may judge it.

use evia_data::Entry;
use evia_latent::density::Support;
use evia_latent::posterior::{Evidence, ROUND, evidence};
use evia_latent::{Config, Key, Matrix, Observed, values};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::chains::Keyed;
use crate::{Dataset, Ensemble, Error, Fitted, Result, Watcher, chunk_rows, in_shared_chunks};

/// What the judges made of one row.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct RowEvidence {
    /// Under their mixture.
    pub evidence: Evidence,
    /// Under each, with its number.
    pub parts: Vec<(usize, f64)>,
    /// The centre of the posterior under the first.
    pub centre: Vec<f32>,
}

impl RowEvidence {
    /// The log evidence under each judge.
    pub fn each(&self) -> Vec<f64> {
        self.parts.iter().map(|part| part.1).collect()
    }
}

/// Some data before a model.
pub struct Scorer<'a> {
    pub ensemble: Ensemble<'a>,
    pub data: &'a dyn Dataset,
    /// For the training data, a bit for each refit that never saw the row. Otherwise every refit judges.
    pub held_out: Option<Vec<u64>>,
    pub key: Key,
}

impl<'a> Scorer<'a> {
    /// The data `is_own` if it trained the model.
    pub fn new(fitted: &'a Fitted, data: &'a dyn Dataset, is_own: bool, seed: u64) -> Result<Self> {
        let ensemble = fitted.ensemble()?;
        require_evidence(ensemble.config, data)?;
        let held_out = is_own.then(|| fitted.split(data.count()).held_out());
        Ok(Self { ensemble, data, held_out, key: Key::new(seed).with("score") })
    }

    /// The refits that judge a row.
    pub fn judges(&self, row: usize) -> impl Iterator<Item = usize> {
        let bits = self.held_out.as_ref().map_or(u64::MAX, |all| all[row]);
        (0..self.ensemble.members.len()).filter(move |member| bits >> member & 1 == 1)
    }

    /// [`Dataset::unclipped`] under the model's likelihood.
    pub fn unclipped(&self, member: usize, rows: &[usize]) -> (Observed, Vec<f64>) {
        self.data.unclipped(self.ensemble.config, member, rows)
    }

    /// Whether every row has a judge.
    pub fn is_full(&self) -> bool {
        self.held_out.as_ref().is_none_or(|all| !all.contains(&0))
    }

    /// The rows to take at once.
    fn chunk(&self) -> usize {
        let latent = self.ensemble.config.model.network.latent;
        chunk_rows((ROUND * self.data.width() + latent * latent) / self.data.effort(0).chunk_factor + 1)
    }

    /// Weighs these rows, which must all have a judge, and hands each chunk's results to `digest`.
    pub fn weigh<T: DeserializeOwned + Send + Serialize>(
        &self,
        rows: &[usize],
        watcher: &mut dyn Watcher,
        digest: impl Fn(&[usize], Vec<RowEvidence>) -> Vec<T> + Sync,
    ) -> Vec<T> {
        let (mut all, work) = (Vec::new(), |rows: &[usize]| digest(rows, self.weigh_chunk(rows)));
        // Even a few rows make work for several threads. The rounding depends on the size, so the threads must not set it.
        let size = self.chunk().min(rows.len().div_ceil(8).max(1));
        in_shared_chunks(rows, size, watcher, "estimating evidence", work, |found| all.extend(found));
        all
    }

    fn weigh_chunk(&self, rows: &[usize]) -> Vec<RowEvidence> {
        let mut found: Vec<Vec<(usize, Evidence, Matrix)>> = vec![Vec::new(); rows.len()];
        for (member, model) in self.ensemble.members.iter().enumerate() {
            let (places, own): (Vec<usize>, Vec<usize>) =
                rows.iter().copied().enumerate().filter(|&(_, row)| self.judges(row).any(|it| it == member)).unzip();
            if own.is_empty() {
                continue;
            }
            let (observed, shifts) = self.unclipped(member, &own);
            let keys = Keyed::ByContent(self.key.at(member)).keys(&own, &observed);
            let (estimates, centres) = evidence(model, &self.ensemble.config.posterior, &observed, &keys);
            let known = values(observed.known().sum_dim(1));
            for (index, estimate) in estimates.into_iter().enumerate() {
                // With no cell observed, every weight would be 1 under the prior as proposal.
                let estimate = if known[index] > 0.0 { estimate } else { Evidence::of(&[0.0; ROUND]) };
                found[places[index]].push((
                    member,
                    estimate.shifted(shifts[index]),
                    centres.clone().narrow(0, index, 1),
                ));
            }
        }
        let pool = |parts: Vec<(usize, Evidence, Matrix)>| RowEvidence {
            evidence: Evidence::pool(&parts.iter().map(|part| part.1).collect::<Vec<_>>()),
            parts: parts.iter().map(|part| (part.0, part.1.log_evidence)).collect(),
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
    /// Its column's name, or a pixel's place as `y=3 x=5`, counted from 1.
    pub column: String,
    /// Its value.
    pub observed: Entry,
    /// The value expected.
    pub expected: Entry,
}
