//! Each row's evidence in the file's units, under the refits that may judge it.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::config::{Config, Layout};
use crate::data::Dataset;
use crate::density::{Observed, Support};
use crate::posterior::{Evidence, ROUND, evidence};
use crate::random::Key;
use crate::run::Fitted;
use crate::task::infer::Keyed;
use crate::task::{Watcher, chunk_rows, in_shared_chunks};
use crate::tensor::{Matrix, values};
use crate::train::{Rows, Split};
use crate::{Error, Result};

/// What the judges made of one row.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Weighed {
    /// Under their mixture.
    pub evidence: Evidence,
    /// Under each, with its number.
    pub parts: Vec<(usize, f64)>,
    /// The centre of the posterior under the first.
    pub centre: Vec<f32>,
}

impl Weighed {
    /// The log evidence under each judge.
    pub fn each(&self) -> Vec<f64> {
        self.parts.iter().map(|part| part.1).collect()
    }
}

/// Some data before a model.
pub struct Panel<'a> {
    pub fitted: &'a Fitted,
    pub data: &'a Dataset<'a>,
    /// For the training data, a bit for each refit that never saw the row. Otherwise every refit judges.
    pub held_out: Option<Vec<u64>>,
    pub key: Key,
}

impl<'a> Panel<'a> {
    /// The data `is_own` if it trained the model.
    pub fn new(fitted: &'a Fitted, data: &'a Dataset<'a>, is_own: bool, seed: u64) -> Result<Self> {
        fitted.model()?;
        require_evidence(&fitted.config, data)?;
        let held_out = is_own.then(|| Split::held_out(&Split::all(data.count(), &fitted.config), data.count()));
        Ok(Self { fitted, data, held_out, key: Key::new(seed).with("score") })
    }

    /// The refits that judge a row.
    pub fn judges(&self, row: usize) -> impl Iterator<Item = usize> {
        let bits = self.held_out.as_ref().map_or(u64::MAX, |all| all[row]);
        (0..self.fitted.models.len()).filter(move |refit| bits >> refit & 1 == 1)
    }

    /// [`Dataset::exact`] under the model's likelihood.
    pub fn exact(&self, refit: usize, rows: &[usize]) -> (Observed, Vec<f64>) {
        self.data.exact(self.fitted.config.likelihood, refit, rows)
    }

    /// Whether every row has a judge.
    pub fn is_full(&self) -> bool {
        self.held_out.as_ref().is_none_or(|all| !all.contains(&0))
    }

    /// The rows to take at once.
    pub fn chunk(&self) -> usize {
        let (layout, latent) = (self.fitted.schema.layout(), self.fitted.config.latent);
        // A table's rows are shared among the refits.
        let share = if matches!(layout, Layout::Table(_)) { 4 } else { 1 };
        chunk_rows((ROUND * layout.cells() + latent * latent) / share + 1)
    }

    /// Weighs these rows, which must all have a judge, and hands each chunk's results to `digest`.
    pub fn weigh<T: DeserializeOwned + Send + Serialize>(
        &self,
        rows: &[usize],
        watcher: &mut dyn Watcher,
        digest: impl Fn(&[usize], Vec<Weighed>) -> Vec<T> + Sync,
    ) -> Vec<T> {
        let (mut all, work) = (Vec::new(), |rows: &[usize]| digest(rows, self.weigh_chunk(rows)));
        // Even a few rows make work for several threads. The rounding depends on the size, so the threads must not set it.
        let size = self.chunk().min(rows.len().div_ceil(8).max(1));
        in_shared_chunks(rows, size, watcher, "estimating evidence", work, |found| all.extend(found));
        all
    }

    fn weigh_chunk(&self, rows: &[usize]) -> Vec<Weighed> {
        let mut found: Vec<Vec<(usize, Evidence, Matrix)>> = vec![Vec::new(); rows.len()];
        for (refit, model) in self.fitted.models.iter().enumerate() {
            let (places, own): (Vec<usize>, Vec<usize>) =
                rows.iter().copied().enumerate().filter(|&(_, row)| self.judges(row).any(|it| it == refit)).unzip();
            if own.is_empty() {
                continue;
            }
            let (observed, shifts) = self.exact(refit, &own);
            let keys = Keyed::ByContent(self.key.at(refit)).keys(&own, &observed);
            let (estimates, centres) = evidence(model, &self.fitted.config, &observed, &keys);
            let known = values(observed.known().sum_dim(1));
            for (index, estimate) in estimates.into_iter().enumerate() {
                // With no cell observed, every weight would be 1 under the prior as proposal.
                let estimate = if known[index] > 0.0 { estimate } else { Evidence::of(&[0.0; ROUND]) };
                found[places[index]].push((
                    refit,
                    estimate.shifted(shifts[index]),
                    centres.clone().narrow(0, index, 1),
                ));
            }
        }
        let pool = |parts: Vec<(usize, Evidence, Matrix)>| Weighed {
            evidence: Evidence::pool(&parts.iter().map(|part| part.1).collect::<Vec<_>>()),
            parts: parts.iter().map(|part| (part.0, part.1.log_evidence)).collect(),
            centre: values(parts[0].2.clone()),
        };
        found.into_iter().map(pool).collect()
    }
}

/// Refuses a likelihood that is no density for this data.
pub fn require_evidence(config: &Config, data: &Dataset) -> Result<()> {
    let is_binary = |row: usize| values(data.batch(0, &[row]).values()).iter().all(|it| (it * (1.0 - it)).abs() < 1e-5);
    let problem = match config.likelihood.recipe().support {
        Support::Cost => "its likelihood is a cost and not a density",
        Support::Bits if !(0..data.count()).all(is_binary) => {
            "its likelihood is for black and white, and is not a density on grey levels"
        }
        _ => return Ok(()),
    };
    Err(Error::Data(format!("{problem}, so this model has no evidence. Train with --set likelihood=levels")))
}
