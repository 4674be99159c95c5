//! Compares methods on one set of images, at equal steps and at equal training time, over several seeds.

use std::path::Path;

use evia::report::write_grid;
use evia::run::Fitted;
use evia::stats::moments;
use evia::{Result, task};
use serde::{Deserialize, Serialize};

use super::Context;

/// A method whose time is within this fraction of the reference method's needs no second run.
const TIME_TOLERANCE: f64 = 0.1;

/// Seconds that are added to both sides of a ratio, so that it is defined for a run of a step or two.
const EPSILON: f64 = 1e-3;

/// A method's name and settings.
pub type Method = (&'static str, String);

pub struct Benchmark<'a> {
    /// The prefix for the names of parts and tables.
    pub name: &'a str,
    pub training: &'a Path,
    pub methods: Vec<Method>,
    pub seeds: u64,
    /// The method whose training time is the others' budget.
    pub reference: &'a str,
    /// The name of each metric, with its decimal places.
    pub columns: &'a [(&'a str, usize)],
    /// Computes a trained model's metrics.
    pub evaluate: &'a dyn Fn(&Fitted) -> Result<Vec<f64>>,
}

#[derive(Clone, Deserialize, Serialize)]
struct Run {
    steps: usize,
    seconds: f64,
    figures: Vec<f64>,
}

impl Benchmark<'_> {
    /// Trains and tabulates all methods. Returns the first seed's model at equal steps, for each method that has one.
    pub fn run(&self, ctx: &mut Context, caption: &str) -> Result<Vec<(&'static str, Fitted)>> {
        let mut runs: [Vec<Vec<Run>>; 2] = [0, 1].map(|_| vec![Vec::new(); self.methods.len()]);
        for seed in 0..self.seeds {
            let first = self.methods.iter().map(|it| self.train(ctx, it, seed, None)).collect::<Result<Vec<_>>>()?;
            let reference = self.methods.iter().position(|(name, _)| *name == self.reference);
            let budget = reference.and_then(|at| first[at].as_ref()).map(|run| run.seconds);
            for (at, (method, run)) in self.methods.iter().zip(first).enumerate() {
                let Some(run) = run else { continue };
                runs[1][at].extend(match budget.map(|budget| (budget + EPSILON) / (run.seconds + EPSILON)) {
                    Some(ratio) if (ratio - 1.0).abs() < TIME_TOLERANCE => Some(run.clone()),
                    Some(ratio) => self.train(ctx, method, seed, Some((run.steps as f64 * ratio).ceil()))?,
                    None => None,
                });
                runs[0][at].push(run);
            }
        }
        let names = self.columns.iter().map(|(name, _)| name);
        let columns = names.fold("method, seeds, steps, seconds".to_owned(), |all, name| all + ", " + name);
        for (kind, runs) in ["steps", "time"].into_iter().zip(&runs) {
            let done = self.methods.iter().zip(runs).filter(|(_, runs)| !runs.is_empty());
            let lines: Vec<_> = done.map(|((name, _), runs)| self.line(name, runs)).collect();
            if !lines.is_empty() {
                ctx.table(&format!("{}-{kind}", self.name), &format!("At equal {kind}. {caption}"), &columns, lines)?;
            }
        }
        let kept =
            self.methods.iter().map(|(name, _)| (*name, ctx.path(&format!("runs/{}", self.part(name, 0, false)))));
        let done = kept.zip(&runs[0]).filter(|((_, run), runs)| !runs.is_empty() && run.exists());
        done.map(|((name, run), _)| Ok((name, Fitted::load(&run)?))).collect()
    }

    fn part(&self, method: &str, seed: u64, is_timed: bool) -> String {
        format!("{}-{seed}-{method}-{}", self.name, if is_timed { "time" } else { "steps" })
    }

    fn train(&self, ctx: &mut Context, method: &Method, seed: u64, steps: Option<f64>) -> Result<Option<Run>> {
        let (name, settings) = method;
        let part = self.part(name, seed, steps.is_some());
        ctx.part(&part, |ctx| {
            let mut overrides = ctx.overrides(settings)?;
            overrides.insert("seed", (ctx.seed + seed) as i64)?;
            steps.map_or(Ok(()), |steps| overrides.insert("steps", steps as i64))?;
            let (trained, seconds) = ctx.train(&part, self.training, overrides)?;
            Ok(Run { steps: trained.fitted.step, seconds, figures: (self.evaluate)(&trained.fitted)? })
        })
    }

    /// A method's row of the table: each metric's mean over the seeds, with its standard deviation.
    fn line(&self, name: &str, runs: &[Run]) -> Vec<String> {
        let mean = |of: fn(&Run) -> f64| format!("{:.0}", moments(runs.iter().map(of))[0]);
        let metric = |(at, &(_, places)): (usize, &(&str, usize))| match moments(runs.iter().map(|it| it.figures[at])) {
            [mean, _] if runs.len() == 1 => format!("{mean:.places$}"),
            [mean, sd] => format!("{mean:.places$} ± {sd:.places$}"),
        };
        let start = [name.to_owned(), runs.len().to_string(), mean(|it| it.steps as f64), mean(|it| it.seconds)];
        start.into_iter().chain(self.columns.iter().enumerate().map(metric)).collect()
    }
}

/// Writes `samples.png`, with this many rows and columns of each model's samples.
pub fn samples(ctx: &mut Context, models: &[(&str, Fitted)], [lines, columns]: [usize; 2]) -> Result<()> {
    let Some(pixels) = models.first().and_then(|(_, fitted)| fitted.pixels().ok()) else { return Ok(()) };
    let mut all = pixels.empty_array();
    for (_, fitted) in models {
        let drawn = task::sample_images(fitted, lines * columns, ctx.seed)?;
        all.values.extend((0..drawn.rows() * drawn.width()).map(|at| drawn.values.get(at)));
        all.shape[0] += drawn.rows();
    }
    let names = Vec::from_iter(models.iter().map(|(name, _)| *name));
    let caption = format!("Samples, from the top: {}", names.join(", "));
    write_grid(&ctx.figure("samples.png", &caption), &all, pixels, Some(columns))
}
