//! The persistent buffer of Algorithm 2, keyed by row.

use super::{Start, StepSettings};
use crate::sampler::StepSizes;
use crate::{Matrix, Noise, Result, Visitor, distributed, len_of, matrix, require, values};

/// The most values in the particles of all ensemble members.
const MAX_STORED: usize = 1 << 31;

/// Each row's particles and step size, between its visits.
///
/// On large data the model moves far between two visits. So particles are stored standardised by the encoder's
/// distribution, and step sizes relative to a shared one, and both move with the model.
pub(super) struct Particles {
    copies: usize,
    latents: usize,
    /// Empty if chains restart at each visit.
    offsets: Vec<f32>,
    /// 1 for a row whose particles are stored.
    visited: Vec<f32>,
    shared_log_step: f32,
    own_log_steps: Vec<f32>,
}

impl Particles {
    pub fn new(config: StepSettings, rows: usize) -> Result<Self> {
        let stored = if config.method.start == Start::Buffer { rows } else { 0 };
        let (copies, latents) = (config.posterior.sampler.particles, config.model.network.latent);
        require(
            len_of(&[stored, config.members, copies, latents]) <= MAX_STORED,
            "the rows' particles are past the limit of 2^31 values. Lower `particles`, or set `start` to encoder",
        )?;
        Ok(Self {
            copies,
            latents,
            offsets: vec![0.0; stored * copies * latents],
            visited: vec![0.0; stored],
            shared_log_step: config.posterior.sampler.step_size.ln() as f32,
            own_log_steps: vec![0.0; rows],
        })
    }

    /// The offsets and step sizes with which `rows` start. A row without stored particles gets normal draws.
    pub fn take(&self, rows: &[usize], noise: &mut Noise) -> (Matrix, StepSizes) {
        let width = self.copies * self.latents;
        let mut offsets = values(noise.normal(self.latents));
        for (slot, &row) in offsets.chunks_exact_mut(width).zip(rows) {
            if self.visited.get(row) == Some(&1.0) {
                slot.copy_from_slice(&self.offsets[row * width..][..width]);
            }
        }
        let logs = rows.iter().map(|&row| self.shared_log_step + self.own_log_steps[row]).collect();
        (matrix(offsets, self.latents), StepSizes { logs: matrix(logs, 1), chains: self.copies })
    }

    /// Stores where `rows` ended, from each rank's part. Every rank keeps all rows, so any number can resume a run.
    pub fn put(&mut self, rows: &[usize], offsets: Matrix, sizes: StepSizes) {
        let width = self.copies * self.latents;
        if !self.offsets.is_empty() {
            for (slot, &row) in distributed::gather(values(offsets)).chunks_exact(width).zip(rows) {
                self.offsets[row * width..][..width].copy_from_slice(slot);
                self.visited[row] = 1.0;
            }
        }
        let before = rows.iter().map(|&row| self.own_log_steps[row]).sum::<f32>() / rows.len() as f32;
        let logs = distributed::gather(values(sizes.logs));
        let shift = logs.iter().sum::<f32>() / logs.len() as f32 - self.shared_log_step - before;
        for (log, &row) in logs.into_iter().zip(rows) {
            self.own_log_steps[row] = log - self.shared_log_step - shift;
        }
        self.shared_log_step += 0.3 * shift;
    }

    pub fn visit(&mut self, visitor: &mut Visitor) {
        visitor("particles.offsets", &[self.visited.len(), self.copies, self.latents], &mut self.offsets);
        visitor("particles.visited", &[self.visited.len()], &mut self.visited);
        visitor("particles.shared_log_step", &[1], std::slice::from_mut(&mut self.shared_log_step));
        visitor("particles.own_log_steps", &[self.own_log_steps.len()], &mut self.own_log_steps);
    }
}
