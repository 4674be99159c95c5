//! Times the cost's gradient with respect to the latents, which the Gibbs target computes at every Langevin step.

use std::sync::Arc;
use std::time::Instant;

use evia::Result;
use evia::stats::median;
use evia_latent::density::{Bernoulli, Decoder, Gaussian, Likelihood};
use evia_latent::net::{Activation, Architecture, Engine, Layer, perceptron};
use evia_latent::{Key, Network, Noise, Observed, values};
use serde_json::{Map, json};

use super::{Dump, rounded};
use crate::console::Console;

struct Workload {
    name: &'static str,
    layers: Vec<Layer>,
    likelihood: Arc<dyn Likelihood>,
    particles: usize,
    repeats: usize,
}

impl Workload {
    /// The decoder of the EVIA paper's section B.1 under the hybrid cost.
    fn image(name: &'static str, channels: usize, particles: usize, repeats: usize) -> Self {
        let activation = Activation::LeakyRelu(0.2);
        let plan = Architecture { grid: [28, 28], channels: &[channels, 2 * channels], hidden: &[128], activation };
        let likelihood = Arc::new(Bernoulli { absolute_weight: 0.5 });
        Self { name, layers: plan.decoder(2, 1), likelihood, particles, repeats }
    }

    fn table() -> Self {
        let layers = perceptron(8, &[128, 128], 30, Activation::Silu);
        Self { name: "table", layers, likelihood: Arc::new(Gaussian { scales: 0 }), particles: 1024, repeats: 1001 }
    }

    /// The median time. As in training, the weights and targets are laid out once for all steps.
    fn milliseconds(self, key: Key, dump: Option<&Dump>) -> Result<f32> {
        let (latents, cells) = (self.layers[0].input_width(), self.layers[self.layers.len() - 1].output_width());
        let decoder = Decoder::new(Network::random(self.layers, 1.0, key, Engine::Fused), self.likelihood);
        let noise = &mut Noise::new([key], self.particles);
        let (targets, z) = (noise.uniform(cells), noise.normal(latents));
        let likelihood = decoder.given(&Observed::complete(targets.clone()), 1);
        let times = (0..self.repeats + 2).map(|_| {
            let start = Instant::now();
            // Reading the result waits for a GPU.
            std::hint::black_box(values(likelihood.evaluate(z.clone()).1));
            1e3 * start.elapsed().as_secs_f32()
        });
        let time = median(times.collect::<Vec<_>>().split_off(2));
        if let Some(dump) = dump {
            let (activation, cost) = if self.name == "table" { ("silu", "gaussian") } else { ("leaky-relu", "hybrid") };
            dump.plan(json!({"refits": 1, "activation": activation, "likelihood": cost}))?;
            dump.state("before.0", |visitor| decoder.network.clone().visit("decoder", visitor))?;
            dump.matrix("after.0.gradient", likelihood.evaluate(z.clone()).1)?;
            dump.matrix("batch.0.values", targets)?;
            dump.matrix("batch.0.z", z)?;
        }
        Ok(time)
    }
}

pub fn run(only: Option<&str>, seed: u64, dump: Option<Dump>, console: &mut Console) -> Result<()> {
    let (mut figures, mut text) = (Map::new(), String::new());
    let all = [Workload::image("paper", 128, 256, 11), Workload::image("small", 16, 1024, 51), Workload::table()];
    for workload in all.into_iter().filter(|it| only.is_none_or(|name| name == it.name)) {
        let (name, particles) = (workload.name, workload.particles);
        let time = rounded(workload.milliseconds(Key::new(seed), dump.as_ref())?);
        figures.insert(name.into(), time.into());
        text += &format!("{name}  {time:8.3} ms for {particles} particles\n");
    }
    console.result(figures.into(), &text);
    Ok(())
}
