//! Methods side by side on one set of images: at equal steps and at equal time, over some seeds.

use std::path::Path;

use evia::report::write_grid;
use evia::run::Fitted;
use evia::stats::moments;
use evia::{Result, task};
use serde::{Deserialize, Serialize};

use super::Lab;

/// A method whose time is within this share of the pace-setter's needs no second run.
const ALIKE: f64 = 0.1;

/// Seconds that are added to both sides of a ratio, so that a trial of a step or two has one.
const TICK: f64 = 1e-3;

/// A method's name and settings.
pub type Entrant = (&'static str, String);

pub struct Contest<'a> {
    /// What begins the names of its parts and tables.
    pub name: &'a str,
    pub training: &'a Path,
    pub entrants: Vec<Entrant>,
    pub seeds: u64,
    /// The entrant whose time the others are given.
    pub pace: &'a str,
    /// The name of each figure, with its decimal places.
    pub columns: &'a [(&'a str, usize)],
    /// The figures of a trained model.
    pub judge: &'a dyn Fn(&Fitted) -> Result<Vec<f64>>,
}

#[derive(Clone, Deserialize, Serialize)]
struct Run {
    steps: usize,
    seconds: f64,
    figures: Vec<f64>,
}

impl Contest<'_> {
    /// Runs and tabulates it. Returns the first seed's model at equal steps, for each entrant that has one.
    pub fn hold(&self, lab: &mut Lab, caption: &str) -> Result<Vec<(&'static str, Fitted)>> {
        let mut runs: [Vec<Vec<Run>>; 2] = [0, 1].map(|_| vec![Vec::new(); self.entrants.len()]);
        for seed in 0..self.seeds {
            let first = self.entrants.iter().map(|it| self.train(lab, it, seed, None)).collect::<Result<Vec<_>>>()?;
            let pace =
                self.entrants.iter().zip(&first).find(|(it, _)| it.0 == self.pace).and_then(|(_, run)| run.clone());
            for (at, (entrant, run)) in self.entrants.iter().zip(first).enumerate() {
                let timed = match run
                    .as_ref()
                    .zip(pace.as_ref())
                    .map(|(own, pace)| (own, (pace.seconds + TICK) / (own.seconds + TICK)))
                {
                    Some((own, ratio)) if (ratio - 1.0).abs() < ALIKE => Some(own.clone()),
                    Some((own, ratio)) => self.train(lab, entrant, seed, Some((own.steps as f64 * ratio).ceil()))?,
                    None => None,
                };
                runs[0][at].extend(run);
                runs[1][at].extend(timed);
            }
        }
        let columns = self.columns.iter().fold("method, seeds, steps, seconds".to_owned(), |all, it| all + ", " + it.0);
        for (kind, runs) in ["steps", "time"].into_iter().zip(&runs) {
            let done = self.entrants.iter().zip(runs).filter(|(_, runs)| !runs.is_empty());
            let lines: Vec<_> = done.map(|((name, _), runs)| self.line(name, runs)).collect();
            if !lines.is_empty() {
                lab.table(&format!("{}-{kind}", self.name), &format!("At equal {kind}. {caption}"), &columns, lines)?;
            }
        }
        let kept =
            self.entrants.iter().map(|(name, _)| (*name, lab.path(&format!("runs/{}", self.part(name, 0, false)))));
        let done = kept.zip(&runs[0]).filter(|((_, run), runs)| !runs.is_empty() && run.exists());
        done.map(|((name, run), _)| Ok((name, Fitted::load(&run)?))).collect()
    }

    fn part(&self, entrant: &str, seed: u64, is_timed: bool) -> String {
        format!("{}-{seed}-{entrant}-{}", self.name, if is_timed { "time" } else { "steps" })
    }

    fn train(&self, lab: &mut Lab, (name, settings): &Entrant, seed: u64, steps: Option<f64>) -> Result<Option<Run>> {
        let part = self.part(name, seed, steps.is_some());
        lab.part(&part, |lab| {
            let mut overrides = lab.overrides(settings)?;
            overrides.insert("seed", (lab.seed + seed) as i64)?;
            steps.map_or(Ok(()), |steps| overrides.insert("steps", steps as i64))?;
            let (trained, seconds) = lab.train(&part, self.training, overrides)?;
            Ok(Run { steps: trained.fitted.step, seconds, figures: (self.judge)(&trained.fitted)? })
        })
    }

    /// Each figure's mean over the seeds, with its standard deviation.
    fn line(&self, name: &str, runs: &[Run]) -> Vec<String> {
        let mean = |of: fn(&Run) -> f64| format!("{:.0}", moments(runs.iter().map(of))[0]);
        let figure = |(at, &(_, places)): (usize, &(&str, usize))| match moments(runs.iter().map(|it| it.figures[at])) {
            [mean, _] if runs.len() == 1 => format!("{mean:.places$}"),
            [mean, sd] => format!("{mean:.places$} ± {sd:.places$}"),
        };
        let start = [name.to_owned(), runs.len().to_string(), mean(|it| it.steps as f64), mean(|it| it.seconds)];
        start.into_iter().chain(self.columns.iter().enumerate().map(figure)).collect()
    }
}

/// Writes `samples.png`, with this many lines and columns of each model's samples.
pub fn samples(lab: &mut Lab, models: &[(&str, Fitted)], [lines, columns]: [usize; 2]) -> Result<()> {
    let Some(pixels) = models.first().and_then(|(_, fitted)| fitted.pixels().ok()) else { return Ok(()) };
    let mut all = pixels.empty_array();
    for (_, fitted) in models {
        let drawn = task::sample_images(fitted, lines * columns, lab.seed)?;
        all.values.extend((0..drawn.rows() * drawn.width()).map(|at| drawn.values.get(at)));
        all.shape[0] += drawn.rows();
    }
    let caption = format!("Samples, from the top: {}", Vec::from_iter(models.iter().map(|it| it.0)).join(", "));
    write_grid(&lab.figure("samples.png", &caption), &all, pixels, Some(columns))
}
