//! A small convolutional classifier, in whose last hidden layer samples are compared with real images.

use evia::data::Array;
use evia::{Error, Result};
use evia_latent::net::{Activation, Adam, Architecture, Engine, OptimiserSettings};
use evia_latent::{Key, Matrix, Network, log_sum_exp, matrix, values};
use rand::RngExt;

const CLASSES: usize = 10;
const BATCH: usize = 64;

pub struct Classifier {
    /// The feature extractor, and the head that maps features to logits.
    parts: [Network; 2],
}

/// Some rows of images of an unsigned type, scaled from 0 to 1.
pub fn scaled_pixels(images: &Array, rows: impl IntoIterator<Item = usize>) -> Matrix {
    let (mut all, white) = (Vec::new(), images.values.dtype().limits()[1] as f32);
    rows.into_iter().for_each(|row| images.each_in_row(row, |level| all.push(level as f32 / white)));
    matrix(all, images.width())
}

impl Classifier {
    /// Trains from a fixed seed, so that distances can be compared between experiments.
    pub fn train(images: &Array, labels: &Array, steps: usize) -> Result<Self> {
        let grid = [images.shape[1], images.shape[2]];
        let mut body =
            Architecture { grid, channels: &[16, 32], hidden: &[64], activation: Activation::Silu }.encoder(1, CLASSES);
        let head = body.split_off(body.len() - 1);
        let mut parts = [body, head].map(|layers| Network::random(layers, 1.0, Key::new(0), Engine::Fused));
        let mut optimisers = parts.each_ref().map(|part| Adam::new(part.weight_count()));
        let (schedule, generator) = (OptimiserSettings { steps, ..Default::default() }, &mut Key::new(0).generator());
        for step in 0..steps {
            let rows: Vec<usize> = (0..BATCH).map(|_| generator.random_range(0..images.rows())).collect();
            let one_hot = |&row: &usize| (0..CLASSES).map(move |it| f32::from(labels.values.get(row) == it as f64));
            let targets = matrix(rows.iter().flat_map(one_hot).collect(), CLASSES);
            let tracked = parts.each_ref().map(Network::tracked);
            let logits = tracked[1].forward(tracked[0].forward(scaled_pixels(images, rows.iter().copied())));
            let loss = log_sum_exp(logits.clone()) - (logits * targets).sum_dim(1);
            let mut gradients = loss.mean().backward();
            for ((part, adam), tracked) in parts.iter_mut().zip(&mut optimisers).zip(&tracked) {
                let (gradient, settings) = (&tracked.gradient(&mut gradients), schedule.at(step));
                Error::diverged_unless(
                    part.update(|weights| adam.step(weights, gradient, settings)),
                    "classifier",
                    step,
                )?;
            }
        }
        Ok(Self { parts })
    }

    pub fn features(&self, images: Matrix) -> Matrix {
        self.parts[0].forward(images)
    }

    /// The likeliest class of each image with these features.
    pub fn classes(&self, features: Matrix) -> Vec<usize> {
        let best = |logits: &[f32]| (0..CLASSES).max_by(|&a, &b| logits[a].total_cmp(&logits[b])).unwrap_or(0);
        values(self.parts[1].forward(features)).chunks(CLASSES).map(best).collect()
    }
}
