//! Times whole training steps, as `train` takes them.

use std::path::Path;
use std::time::Instant;

use evia::config::{Overrides, SamplerName};
use evia::data::{self, Reading};
use evia::stats::median;
use evia::task::Plan;
use evia::{Result, device};
use evia_latent::density::Slot;
use evia_latent::inpainter::draw_masks;
use evia_latent::method::{Negatives, Start, Step};
use evia_latent::{Config, Layout, Matrix, Noise, Prior, Trainer, matrix};
use serde_json::json;

use super::{Dump, rounded};
use crate::console::Console;

pub fn run(
    path: &Path,
    reading: &Reading,
    mut overrides: Overrides,
    dump: Option<Dump>,
    console: &mut Console,
) -> Result<()> {
    overrides.suggest("steps", 40)?;
    let data = data::read(path, reading, None)?;
    let plan = Plan::new(&data, reading, &overrides)?;
    let (rows, layout, steps) = (plan.rows(&data)?, &plan.profile.layout, plan.config.optimiser.steps);
    let mut trainer = Trainer::with_random_split(plan.config.with(|it| it.method.warmup = 0.0), layout, &*rows)?;
    let (mut times, mut synchronisations) = (Vec::new(), 0);
    let mut time = |trainer: &mut Trainer, steps: usize| {
        let (start, before) = (Instant::now(), device::synchronisations());
        trainer.learn(steps)?;
        times.push(1e3 * start.elapsed().as_secs_f32() / steps as f32);
        synchronisations = (device::synchronisations() - before) / steps;
        Ok(())
    };
    while trainer.progress.step + 1 < steps {
        let burst = trainer.steps_per_advance().min(steps - 1 - trainer.progress.step);
        time(&mut trainer, burst)?;
    }
    dump.iter().try_for_each(|dump| dump_inputs(dump, &mut trainer, layout))?;
    time(&mut trainer, 1)?;
    dump.iter().try_for_each(|dump| dump.state("after", |visitor| trainer.visit(visitor)))?;
    // Drop the first timing, which includes allocating memory from the system.
    let step = rounded(median(times.split_off(usize::from(times.len() > 1))));
    console.result(json!({"step": step, "read_backs": synchronisations}), &format!("{step:.3} ms for a step\n"));
    Ok(())
}

/// Writes the next step's inputs: the settings, the weights, the batch and the noise.
fn dump_inputs(dump: &Dump, trainer: &mut Trainer, layout: &Layout) -> Result<()> {
    let levels = |slot: &Slot| if let Slot::Levels(levels) = slot { *levels } else { 0 };
    let slots = if let Layout::Table(slots) = layout { slots.iter().map(levels).collect() } else { Vec::new() };
    let (config, rate) = (&trainer.config.clone(), trainer.config.optimiser.at(trainer.progress.step).rate);
    let (members, channels) = (config.split.refits, layout.shape()[2]);
    dump.plan(json!({"config": config, "refits": members, "rate": rate, "slots": slots, "channels": channels}))?;
    dump.state("before", |visitor| trainer.visit(visitor))?;
    let (prior, mut arrays) = (trainer.models().pop().map(|model| model.prior), Vec::new());
    trainer.preview(|member, step| {
        let rows = matrix(step.rows.iter().map(|&row| row as f32).collect(), 1);
        let mut batch = vec![("rows", rows), ("values", step.observed.values()), ("known", step.observed.known())];
        if config.is_inpainter() {
            batch.push(("kept", draw_masks(config.inpainter.masks, layout.shape(), &mut step.noise("masks", 1))));
        }
        let noise = prior.as_ref().map_or_else(|| inpainter_noise(step, config, layout), |prior| noise(step, prior));
        arrays.extend(batch.into_iter().map(|(name, array)| (format!("batch.{member}.{name}"), array)));
        arrays.extend(noise.into_iter().map(|(name, array)| (format!("noise.{member}.{name}"), array)));
    });
    arrays.into_iter().try_for_each(|(name, array)| dump.matrix(&name, array))
}

/// The noise that a step of `evia` or `vae` will draw. If their order of draws changes, the PyTorch check fails.
fn noise(step: &Step, prior: &Prior) -> Vec<(String, Matrix)> {
    let (config, latent) = (step.config, step.config.model.network.latent);
    let is_exact = config.posterior.sampler.name == SamplerName::Mala;
    let particles = config.posterior.sampler.particles;
    let sampler = &mut step.noise("sampler", particles);
    let bound = step.noise("bound", config.method.bound.draws_per_row()).normal(latent);
    let mut draws = vec![("bound".into(), bound), ("start".into(), sampler.normal(latent))];
    if is_exact && config.method.start == Start::Buffer {
        draws.extend([("fresh".into(), sampler.normal(latent)), ("offer".into(), sampler.uniform(1))]);
    }
    for index in 0..config.posterior.sampler.sampler_steps {
        draws.push((format!("kick{index}"), sampler.normal(latent)));
        draws.extend(is_exact.then(|| (format!("accept{index}"), sampler.uniform(1))));
    }
    let critic = &mut step.noise("critic", if config.method.negatives == Negatives::Particles { particles } else { 1 });
    for index in 0..config.model.critic.critic_steps {
        draws.extend([(format!("prior{index}"), prior.draw(critic)), (format!("between{index}"), critic.uniform(1))]);
    }
    draws
}

fn inpainter_noise(step: &Step, config: &Config, layout: &Layout) -> Vec<(String, Matrix)> {
    let [height, width, _] = layout.shape();
    let (latent, sampler) = (config.model.network.latent, &config.posterior.sampler);
    let keys = (0..step.rows.len() * sampler.particles).map(|at| step.key.with("completion").at(at));
    let noise = &mut Noise::new(keys, 1);
    let mut draws = vec![("pixels".into(), noise.normal(height * width * config.inpainter.noise_channels))];
    draws.push(("start".into(), noise.normal(latent)));
    draws.extend((0..sampler.sampler_steps).map(|index| (format!("kick{index}"), noise.normal(latent))));
    draws
}
