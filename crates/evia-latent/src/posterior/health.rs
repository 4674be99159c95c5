//! MCMC diagnostics: the acceptance rate, divergences, the effective sample size and R-hat.

use std::fmt;

use evia_stats::median;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::sampler::{Mixing, MoveCounts};
use crate::{Matrix, values};

/// The diagnostics of some rows' chains after burn-in.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Health {
    tally: MoveCounts,
    /// For each row, the median over its latents.
    mixing: Vec<Mixing>,
}

/// A summary of [`Health`]. The last three fields need at least four kept steps.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct HealthSummary {
    /// The fraction of proposals accepted.
    pub acceptance: f32,
    /// The number of proposals that diverged.
    pub divergences: usize,
    /// The effective sample size of the median row.
    pub effective_size: Option<f32>,
    /// The split R-hat of the median row.
    pub r_hat: Option<f32>,
    /// The fraction of rows whose R-hat is above 1.5, so that their chains plainly disagree.
    pub unmixed_share: Option<f32>,
}

impl HealthSummary {
    /// The fewest kept steps for which R-hat is informative. In fewer, even healthy chains have no time to mix.
    pub const MIN_STEPS_FOR_R_HAT: usize = 24;

    /// Whether the chains disagree on so many rows that they should run for longer.
    pub fn is_unmixed(&self) -> bool {
        self.unmixed_share.is_some_and(|fraction| fraction > 0.25)
    }
}

impl Health {
    /// The diagnostics of `chains` chains for each row, from their positions after each kept step.
    pub(super) fn of(kept: &[Matrix], chains: usize, tally: MoveCounts) -> Self {
        let [total, latents] = kept[0].dims();
        let kept: Vec<_> = kept.iter().cloned().map(values).collect();
        let of_row = |row: usize| {
            let mut draws = Vec::with_capacity(chains * kept.len());
            let of_latent = |latent: usize| {
                draws.clear();
                for chain in row * chains..(row + 1) * chains {
                    draws.extend(kept.iter().map(|step| step[chain * latents + latent]));
                }
                Mixing::of(&draws, kept.len())
            };
            medians(&(0..latents).filter_map(of_latent).collect::<Vec<_>>())
        };
        Self { tally, mixing: (0..total / chains).into_par_iter().filter_map(of_row).collect() }
    }

    /// Adds the diagnostics of other rows.
    pub fn merge(&mut self, other: Self) {
        self.tally.merge(other.tally);
        self.mixing.extend(other.mixing);
    }

    /// The statistics to report.
    pub fn summary(&self) -> HealthSummary {
        let median_row = medians(&self.mixing);
        let unmixed = self.mixing.iter().filter(|row| row.r_hat > 1.5).count();
        HealthSummary {
            acceptance: self.tally.acceptance(),
            divergences: self.tally.divergences(),
            effective_size: median_row.map(|row| row.effective_size),
            r_hat: median_row.map(|row| row.r_hat),
            unmixed_share: median_row.map(|_| unmixed as f32 / self.mixing.len() as f32),
        }
    }
}

fn medians(all: &[Mixing]) -> Option<Mixing> {
    (!all.is_empty()).then(|| Mixing {
        r_hat: median(all.iter().map(|it| it.r_hat).collect()),
        effective_size: median(all.iter().map(|it| it.effective_size).collect()),
    })
}

impl fmt::Display for HealthSummary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:.0}% accepted, {} divergences", 100.0 * self.acceptance, self.divergences)?;
        let Some((size, r_hat)) = self.effective_size.zip(self.r_hat) else { return Ok(()) };
        write!(out, "; the median row has an effective sample size of {size:.0} and an R-hat of {r_hat:.2}")
    }
}
