//! Figures 7 and 8: a bimodal posterior, and the density that a critic learns from MCMC or GAN negatives.

mod task;

use evia::Result;
use evia::inverse::{InverseSettings, Mixture};
use evia::stats::moments;
use evia_latent::method::MethodSettings;
use evia_latent::{Key, LogDensity, Matrix, Noise, matrix};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::task::{DRAWS, Outcome, Variant, prior};
use super::context::{Context, table_row};
use super::grid::{Grid, kl, scatter};
use crate::chart::Chart;
use crate::subplots::{Subplot, Subplots};

const GRID: Grid = Grid { limits: [4.0, 2.0], side: 0.25 };
const FINE: Grid = Grid { side: 0.125, ..GRID };
const SEEDS: u64 = 5;
const SHARED: &str = "steps=1500 batch_size=64 particles=4 hidden=32,32 critic_hidden=32,32 lipschitz=8 \
                      learning_rate=0.003 schedule=cosine betas=0.5,0.9";
const EVIA: &str = "sampler=langevin step_size=0.01 sampler_steps=20 tether=0.1";
/// Each baseline, with its settings and the candidates for its divergence weight, which is tuned on another seed.
const BASELINES: [(&str, &str, [f64; 3]); 3] = [
    ("wae-gan", "divergence=jensen-shannon critic_steps=3 penalty_weight=0", [1.0, 5.0, 25.0]),
    ("wae-mmd", "", [10.0, 100.0, 1000.0]),
    ("sinkhorn", "sinkhorn_blur=0.02", [2.0, 10.0, 50.0]),
];

/// One method's results over all seeds.
#[derive(Deserialize, Serialize)]
struct Score {
    weight: Option<f64>,
    /// For each seed: the KL at the end and at the best checkpoint, then within each mode, then for one observation.
    figures: Vec<[f64; 5]>,
    /// Some of the first seed's draws, pooled and for that observation.
    clouds: [Vec<f32>; 2],
}

fn figures(variant: Variant, outcome: &Outcome) -> [f64; 5] {
    let target = GRID.integrate(&prior());
    let found: Vec<_> = outcome.pooled.iter().map(|it| GRID.histogram(it.clone())).collect();
    let (last, best) = (&found[found.len() - 1], found.iter().map(|it| kl(&target, it)).fold(f64::MAX, f64::min));
    let [left, right] = [0, 1].map(|side| kl(&GRID.halves(&target)[side], &GRID.halves(last)[side]));
    let conditional = kl(&GRID.integrate(&variant.posterior()), &GRID.histogram(outcome.conditional.clone()));
    [kl(&target, last), best, left, right, conditional]
}

/// The settings of Algorithm 1, and those of a baseline's divergence.
type Settings = (InverseSettings, MethodSettings);

fn resolve(ctx: &Context, settings: &str) -> Result<Settings> {
    let overrides = ctx.overrides(&format!("{SHARED} {settings}"))?;
    Ok((overrides.apply(&InverseSettings::new(2))?, overrides.apply(&MethodSettings::default())?))
}

/// Trains on each seed, after tuning the divergence weight among any `weights` on a further seed.
fn score(
    variant: Variant,
    (mut config, method): Settings,
    weights: &[f64],
    train: impl Fn(&Settings) -> Result<Outcome> + Sync,
) -> Result<Score> {
    config.target.cost_weight = variant.precision();
    let run = |offset: u64, divergence_weight: f64| {
        train(&(config.with(|it| it.seed += offset), MethodSettings { divergence_weight, ..method.clone() }))
    };
    let trials =
        weights.par_iter().filter_map(|&weight| Some((weight, figures(variant, &run(SEEDS, weight).ok()?)[0])));
    let weight = trials.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(weight, _)| weight);
    let outcomes =
        (0..SEEDS).into_par_iter().map(|seed| run(seed, weight.unwrap_or(1.0))).collect::<Result<Vec<_>>>()?;
    let first = &outcomes[0];
    let clouds = [&first.pooled[first.pooled.len() - 1], &first.conditional].map(|it| scatter(0, it.clone()).points);
    Ok(Score { weight, figures: outcomes.iter().map(|it| figures(variant, it)).collect(), clouds })
}

fn compare(ctx: &mut Context, variant: Variant, name: &str) -> Result<()> {
    let evia =
        ctx.part(&format!("{name}-evia"), |ctx| score(variant, resolve(ctx, EVIA)?, &[], |it| variant.evia(it, None)))?;
    let mut scores = Vec::from_iter(evia.map(|it| ("evia".to_owned(), it)));
    for (is_random, suffix) in [(false, ""), (true, "+noise")] {
        for (method, settings, weights) in BASELINES {
            let found = ctx.part(&format!("{name}-{method}{suffix}"), |ctx| {
                let config = resolve(ctx, &format!("method={method} {settings}"))?;
                score(variant, config, &weights, |it| variant.baseline(it, is_random))
            })?;
            scores.extend(found.map(|it| (format!("{method}{suffix}"), it)));
        }
    }
    if scores.is_empty() {
        return Ok(());
    }
    let summary = |score: &Score, at: usize| moments(score.figures.iter().map(|it| it[at]));
    let line = |(method, score): &(String, Score)| {
        let worst = score.figures.iter().map(|it| it[0]).fold(0.0, f64::max);
        let [mean, sd] = summary(score, 0);
        let numbers = [mean, sd, worst].into_iter().chain((1..5).map(|at| summary(score, at)[0]));
        let weight = score.weight.map(|it| it.to_string()).unwrap_or_default();
        table_row(&[method, &weight], numbers, 3)
    };
    let draws = |seed: usize| GRID.histogram(prior().draw(&mut Noise::new([Key::new(ctx.seed).at(seed)], DRAWS)));
    let [exact, _] = moments((0..SEEDS as usize).map(|seed| kl(&GRID.integrate(&prior()), &draws(seed))));
    let caption = format!("The {name} reading: KL from the target over {SEEDS} seeds. Exact draws score {exact:.3}.");
    let columns = "method, weight, final, sd, worst seed, best checkpoint, left mode, right mode, one observation";
    ctx.table(name, &caption, columns, scores.iter().map(line).collect())?;

    let categories = &["final", "best checkpoint", "left mode", "right mode", "one observation"];
    let points = |score: &Score| (0..5).map(|at| (at as f64, summary(score, at)[0].log10())).collect();
    let series = scores.iter().map(|(method, score)| (method.clone(), points(score))).collect();
    let title = &format!("Figure 7, the {name} reading");
    Chart { title, axes: ["", "log10 KL"], categories, series }.write(&ctx.figure(&format!("{name}.svg"), title))?;
    let plot = |(method, score): &(String, Score)| {
        let marks = score.clouds.iter().enumerate().map(|(kind, it)| scatter(kind, matrix(it.clone(), 2))).collect();
        Subplot { title: method.clone(), shade: Vec::new(), marks }
    };
    let target = Subplot { title: "the prior".into(), shade: FINE.shade(&prior()), marks: Vec::new() };
    let mut plots: Vec<_> = scores.iter().map(plot).collect();
    plots.insert(plots.len().min(4), target);
    let legend = &["draws for all observations", "draws for x = 1"];
    Subplots { plots, columns: 4, limits: GRID.limits, legend }
        .write(&ctx.figure(&format!("{name}-draws.svg"), "The draws"))
}

/// What one critic learned alone: the KL of its density for each seed, and the first seed's density and negatives.
type Alone = (Vec<f64>, Vec<Vec<f64>>, Vec<f32>);

/// A wide Gaussian, the one that the tether implies, which keeps a lone critic's density proper.
fn reference() -> Mixture {
    Mixture::round(2, 10f64.sqrt())
}

/// Figure 8: trains a critic with no reconstruction cost, on negatives from MCMC or from a GAN's generator.
fn critic_alone(ctx: &mut Context, uses_chains: bool) -> Result<Alone> {
    let reference = &reference();
    let own = if uses_chains {
        format!("{EVIA} tether=0")
    } else {
        "method=wae-gan critic_steps=3 divergence_weight=1 lipschitz=1 penalty_weight=10".into()
    };
    let (config, method) = resolve(ctx, &format!("{own} cost_weight=0"))?;
    let variant = Variant::Bimodal;
    let one = |offset: u64| {
        let config = &(config.with(|it| it.seed += offset), method.clone());
        let mut outcome =
            if uses_chains { variant.evia(config, Some(reference)) } else { variant.baseline(config, true) }?;
        let critic = outcome.critic.expect("both have one");
        let density = |z: Matrix| (critic.evaluate(z.clone()).0 + reference.at(z.clone()).log_density, z);
        let draws = scatter(0, outcome.pooled.pop().expect("a checkpoint")).points;
        Ok((kl(&GRID.integrate(&prior()), &GRID.integrate(&density)), FINE.shade(&density), draws))
    };
    let mut all = (0..SEEDS).into_par_iter().map(one).collect::<Result<Vec<_>>>()?;
    let (figures, (_, shade, draws)) = (all.iter().map(|(kl, ..)| *kl).collect(), all.swap_remove(0));
    Ok((figures, shade, draws))
}

pub fn run(ctx: &mut Context) -> Result<()> {
    compare(ctx, Variant::Bimodal, "bimodal")?;
    compare(ctx, Variant::Literal, "literal")?;
    let (mut lines, mut plots) = (Vec::new(), Vec::new());
    for (name, uses_chains) in [("MCMC", true), ("GAN", false)] {
        let part = format!("critic-{}", name.to_lowercase());
        let Some((figures, shade, draws)) = ctx.part(&part, |ctx| critic_alone(ctx, uses_chains))? else { continue };
        lines.push(table_row(&[name], moments(figures.into_iter()), 3));
        plots.extend([
            Subplot { title: "the target".into(), shade: FINE.shade(&prior()), marks: Vec::new() },
            Subplot { title: format!("the critic, on {name} negatives"), shade, marks: Vec::new() },
            Subplot { title: "the negatives".into(), shade: Vec::new(), marks: vec![scatter(0, matrix(draws, 2))] },
        ]);
    }
    if lines.is_empty() {
        return Ok(());
    }
    let flat = kl(&GRID.integrate(&prior()), &GRID.integrate(&reference()));
    let caption = format!("The density of a critic that was trained alone. A flat one scores {flat:.3}.");
    ctx.table("critic", &caption, "negatives, KL, sd", lines)?;
    Subplots { plots, columns: 3, limits: GRID.limits, legend: &[] }.write(&ctx.figure("critic.svg", "Figure 8"))
}
