//! The bounds against the exact log evidence, for z ~ N(0, 1), x | z ~ N(z, 1), x = 1 and q = N(0, 0.8).
//!
//! The bounds paper's supplement shows its own toy only as a picture, so this one is ours.

use std::f64::consts::TAU;

use evia::Result;
use evia::bound::{chi_squared, clbo, elbo, iwae, renyi};
use evia_latent::{Key, Noise, doubles};

use super::chart::Series;
use super::context::{Context, table_row};

const VARIANCE: f64 = 0.8;

type Bound<'a> = (&'a str, &'a dyn Fn(f64) -> f64);

fn log_normal(value: f64, variance: f64) -> f64 {
    -0.5 * (value * value / variance + (TAU * variance).ln())
}

pub fn run(ctx: &mut Context) -> Result<()> {
    let draws = doubles(Noise::new([Key::new(ctx.seed)], 1).normal(ctx.scale(3 << 19, 3 << 23)));
    let log_weight = |z: f64| log_normal(z, 1.0) + log_normal(1.0 - z, 1.0) - log_normal(z, VARIANCE);
    let weights = &draws.into_iter().map(|draw| log_weight(draw * VARIANCE.sqrt())).collect::<Vec<_>>();
    let truth: Bound = ("log p(x)", &|_| log_normal(1.0, 2.0));

    let bounds: &[Bound] = &[
        ("ELBO", &|_| elbo(weights)),
        ("Rényi (T = 2)", &|k| renyi(weights, k as usize, 2.0)),
        ("IWAE", &|k| iwae(weights, k as usize)),
        ("CLBO (T = 10)", &|k| clbo(weights, k as usize, 10.0)),
        ("CLBO (T = 2)", &|k| clbo(weights, k as usize, 2.0)),
        ("chi-squared", &|k| chi_squared(weights, k as usize)),
        truth,
        ("Rényi (T = 1/2)", &|k| renyi(weights, k as usize, 0.5)),
    ];
    let group_sizes = [1.0, 2.0, 3.0, 4.0, 8.0, 16.0, 32.0, 64.0];
    sweep(ctx, ("draws", "Bounds against the draws in a group"), "K", &group_sizes, bounds)?;

    let bounds: &[Bound] = &[
        ("ELBO", &|_| elbo(weights)),
        ("Rényi", &|t| renyi(weights, 2, t)),
        ("IWAE", &|_| iwae(weights, 2)),
        ("CLBO", &|t| clbo(weights, 2, t)),
        truth,
    ];
    let temperatures = [0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 4.0, 10.0, 32.0, 100.0];
    sweep(ctx, ("temperature", "Bounds at K = 2; under T = 1 they turn upwards"), "T", &temperatures, bounds)
}

fn sweep(ctx: &mut Context, (name, title): (&str, &str), axis: &str, points: &[f64], bounds: &[Bound]) -> Result<()> {
    let series = |(name, at): &Bound| (name.to_string(), points.iter().map(|&it| (it.log2(), at(it))).collect());
    let series: Vec<Series> = bounds.iter().map(series).collect();
    let line = |at: usize| table_row(&[&points[at].to_string()], series.iter().map(|(_, curve)| curve[at].1), 3);
    let columns = bounds.iter().fold(axis.to_owned(), |all, (name, _)| all + ", " + name);
    ctx.table(name, title, &columns, (0..points.len()).map(line).collect())?;
    ctx.chart(name, title, [&format!("log2 {axis}"), "nats"], series)
}
