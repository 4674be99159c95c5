//! Evidence for each row, and how unusual that is.

mod anomaly;
mod scorer;
mod training_rows;

use std::collections::HashSet;
use std::time::Instant;

use evia_data::Data;
use evia_latent::posterior::{Evidence, ROUND, most_gradients};
use evia_latent::{Config, Key, Noise};
use evia_stats::{AnomalyScore, Calibration, Split, ascending};
pub use scorer::{RowEvidence, Scorer, WorstCell, require_evidence};
pub use training_rows::TrainingRows;

use crate::{Dataset, Ensemble, Error, Fitted, Prepared, Result, Watcher};

/// The most held-out rows that calibrate a saved model, and the most patterns of gaps among them.
const CALIBRATION: [usize; 2] = [2000, 300];

pub const OWN_ROWS: &str = "this is the training data, so each row is judged only by refits that never saw it";

/// What is known of one row.
#[derive(Clone, Debug)]
pub struct RowScore {
    /// Of its observed cells, in the file's units.
    pub evidence: Evidence,
    /// The number of those.
    pub observed: usize,
    /// The share of ordinary rows with the same gaps that are as unusual. NaN if the model has no calibration.
    pub p_value: f64,
    /// The least false discovery rate at which it would be flagged (Benjamini and Hochberg).
    pub q_value: f64,
    /// Its most surprising cell.
    pub culprit: Option<WorstCell>,
}

impl RowScore {
    /// The names of [`Self::figures`], and then those of the worst cell's parts.
    pub const COLUMNS: [&str; 10] = [
        "log_evidence",
        "stderr",
        "upper",
        "ess",
        "n_observed",
        "p_value",
        "q_value",
        "top_column",
        "observed",
        "expected",
    ];

    /// Its numbers.
    pub fn figures(&self) -> [f64; 7] {
        let Evidence { log_evidence, stderr, upper, ess, .. } = self.evidence;
        [log_evidence, stderr, upper, ess, self.observed as f64, self.p_value, self.q_value]
    }
}

/// The scores of some data.
#[derive(Debug)]
pub struct Scores {
    /// For each row.
    pub rows: Vec<RowScore>,
    /// The smallest p-value that any row could get, if the model has a calibration.
    pub least_p: Option<f64>,
}

/// Scores every row. If the data `is_own`, or the model knows it for its training data, each row is judged by refits that
/// never saw it.
pub fn score(fitted: &Fitted, data: &Data, is_own: bool, seed: u64, watcher: &mut dyn Watcher) -> Result<Scores> {
    let schema = fitted.schema();
    let (dataset, is_known) = (&*Prepared::new(&schema, data)?, !is_own && fitted.was_trained_on(data));
    let is_own = is_own || is_known;
    let scorer = Scorer::new(fitted, dataset, is_own, seed)?;
    if is_own && fitted.config.split.refits == 1 {
        let problem = "these rows trained the model, which would find them too normal. Give it new rows, or score these with no saved model";
        return Err(Error::Data(problem.into()));
    }
    if is_known {
        watcher.note(OWN_ROWS);
    }
    let assessed = Assessed::by(&scorer, watcher)?;
    let own = is_own.then(|| Calibration::new(&assessed.surprises));
    let calibration = own.as_ref().or(fitted.calibration.as_ref());
    let scores = assessed.scores(dataset, |_| calibration.map(|it| (it, is_own)));
    match scores.least_p {
        Some(least) => watcher.note(&format!("the smallest possible p-value is {least:.2e}")),
        None => watcher.warn(
            "there are no p-values, since the model has no calibration. Finish its run with ⟨resume⟩, or \
             train for longer with rows held out",
        ),
    }
    let poor = scores.rows.iter().filter(|row| row.evidence.ess < 3.0).count();
    if 10 * poor > data.count() {
        let remedy = "Raise `annealing_steps` with ⟨set⟩";
        watcher.note(&format!("{poor} rows have an `ess` under 3, so their evidence may be too low. {remedy}"));
    }
    Ok(scores)
}

/// What the judges made of every row.
struct Assessed {
    found: Vec<(Evidence, Option<WorstCell>)>,
    surprises: Vec<AnomalyScore>,
}

impl Assessed {
    fn by(scorer: &Scorer, watcher: &mut dyn Watcher) -> Result<Self> {
        if !scorer.is_full() {
            return Err(Error::Data("some rows trained every refit, so none can judge them. Give more rows".into()));
        }
        let all = Vec::from_iter(0..scorer.data.count());
        let found: Vec<_> = scorer.weigh(&all, watcher, |rows, weighed| {
            let culprits = scorer.data.worst_cells(scorer, rows, &weighed);
            weighed.iter().zip(culprits).map(|(it, culprit)| ((it.evidence, culprit), it.each())).collect()
        });
        let (found, evidences): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        Ok(Self { found, surprises: anomaly::surprises(scorer, &all, &evidences, watcher) })
    }

    /// `scale` gives a row's calibration, and whether the row is among those that made it.
    fn scores<'a>(self, data: &dyn Dataset, scale: impl Fn(usize) -> Option<(&'a Calibration, bool)>) -> Scores {
        let p_value = |(row, surprise)| scale(row).map_or(f64::NAN, |(it, is_among)| it.p_value(surprise, is_among));
        let p_values: Vec<f64> = self.surprises.into_iter().enumerate().map(p_value).collect();
        let rows = self.found.into_iter().zip(q_values(&p_values)).enumerate().map(|(row, (found, q_value))| {
            let (evidence, culprit) = found;
            RowScore { evidence, observed: data.known_cells(row), p_value: p_values[row], q_value, culprit }
        });
        let least = (0..p_values.len()).filter_map(&scale).map(|(it, is_among)| it.least_p_value(is_among));
        Scores { rows: rows.collect(), least_p: least.reduce(f64::min) }
    }
}

/// The evidence alone, for these rows of new data.
pub fn evidences(
    fitted: &Fitted,
    data: &Data,
    rows: &[usize],
    seed: u64,
    watcher: &mut dyn Watcher,
) -> Result<Vec<Evidence>> {
    let schema = fitted.schema();
    let dataset = &*Prepared::new(&schema, data)?;
    Ok(Scorer::new(fitted, dataset, false, seed)?
        .weigh(rows, watcher, |_, all| all.iter().map(|it| it.evidence).collect()))
}

fn q_values(p_values: &[f64]) -> Vec<f64> {
    let (order, mut q_values) = (ascending(p_values), p_values.to_vec());
    let mut least = 1f64;
    for (rank, &row) in order.iter().enumerate().rev().filter(|(_, row)| !p_values[**row].is_nan()) {
        least = least.min(p_values[row] * p_values.len() as f64 / (rank + 1) as f64);
        q_values[row] = least;
    }
    q_values
}

/// The held-out rows that are worth the time, beside a training of this many steps.
pub fn calibration_rows(config: &Config, data: &dyn Dataset, steps: usize) -> usize {
    let rows = data.effort(steps * config.optimiser.batch_size).calibration_rows;
    // Fewer could give no p-value worth having, and a large image takes many seconds.
    if rows < 10 { 0 } else { rows.min(CALIBRATION[0]) }
}

/// A calibration from up to `most` held-out rows of the training data, unless the model has no evidence.
pub fn calibrate(fitted: &Fitted, data: &dyn Dataset, most: usize, watcher: &mut dyn Watcher) -> Option<Calibration> {
    let scorer = Scorer::new(fitted, data, true, fitted.config.seed).ok()?;
    let mut rows: Vec<usize> = (0..data.count()).filter(|&row| scorer.judges(row).next().is_some()).collect();
    rand::seq::SliceRandom::shuffle(&mut rows[..], &mut scorer.key.generator());
    let mut patterns = HashSet::new();
    let has_room = |&row: &usize| {
        patterns.insert(anomaly::pattern(&scorer, row));
        patterns.len() <= CALIBRATION[1]
    };
    let rows: Vec<usize> = rows.into_iter().take(most).take_while(has_room).collect();
    if rows.is_empty() {
        return None;
    }
    let evidences = scorer.weigh(&rows, watcher, |_, all| all.iter().map(RowEvidence::each).collect());

    Some(Calibration::new(&anomaly::surprises(&scorer, &rows, &evidences, watcher)))
}

/// The seconds to weigh a row of the training data at most, from timing the decoder's gradient.
pub fn seconds_for_a_row(Ensemble { members, config }: Ensemble, data: &dyn Dataset) -> f64 {
    let (model, copies) = (&members[0], ROUND * rayon::current_num_threads());
    let likelihood = model.decoder.given(&data.batch(0, &[0]), copies);
    let z = model.prior.draw(&mut Noise::new([Key::new(0)], copies));
    let time = |_| {
        let start = Instant::now();
        likelihood.evaluate(z.clone());
        start.elapsed().as_secs_f64() / copies as f64
    };
    (0..3).map(time).fold(f64::MAX, f64::min)
        * (Split::holders(members.len()) * most_gradients(&config.posterior, model.encoder.latent)) as f64
}
