//! Anomaly detection: each row's log evidence, p-value and q-value.

mod anomaly;
mod scorer;
mod training_rows;

use std::collections::HashSet;
use std::time::Instant;

use evia_data::Data;
use evia_latent::posterior::{DRAWS_PER_ROUND, Evidence, max_gradients};
use evia_latent::{Config, Key, Noise};
use evia_stats::{AnomalyScore, Calibration, Split, ascending};
pub use scorer::{RowEvidence, Scorer, WorstCell, require_evidence};
pub use training_rows::TrainingRows;

use crate::{Dataset, Ensemble, Error, Fitted, Prepared, Result, Watcher};

const MAX_CALIBRATION_ROWS: usize = 2000;
/// The most missingness patterns among the calibration rows.
const MAX_PATTERNS: usize = 300;

pub const OUT_OF_FOLD_NOTE: &str = "this is the training data, so each row is judged only by refits that never saw it";

/// The anomaly scores of one row.
#[derive(Clone, Debug)]
pub struct RowScore {
    /// The evidence for the row's observed cells, in the file's units.
    pub evidence: Evidence,
    /// The number of observed cells.
    pub observed: usize,
    /// The fraction of normal rows with the same missing cells that are as anomalous. NaN without a calibration.
    pub p_value: f64,
    /// The smallest false discovery rate at which the row would be flagged (Benjamini and Hochberg).
    pub q_value: f64,
    /// The row's most surprising cell.
    pub worst_cell: Option<WorstCell>,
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

    /// The values of the numeric columns.
    pub fn figures(&self) -> [f64; 7] {
        let Evidence { log_evidence, stderr, upper, ess, .. } = self.evidence;
        [log_evidence, stderr, upper, ess, self.observed as f64, self.p_value, self.q_value]
    }
}

/// The scores of some data.
#[derive(Debug)]
pub struct Scores {
    /// The score of each row.
    pub rows: Vec<RowScore>,
    /// The smallest p-value that any row could get, if the model has a calibration.
    pub min_p_value: Option<f64>,
}

/// Scores every row. Training data is scored out-of-fold, whether the caller says it `is_own` or the model knows it.
///
/// A model that was trained for scoring has every row scored by the members that would have held it out.
pub fn score(fitted: &Fitted, data: &Data, is_own: bool, seed: u64, watcher: &mut dyn Watcher) -> Result<Scores> {
    score_and_calibrate(fitted, data, is_own, seed, watcher).map(|(scores, _)| scores)
}

/// Scores the data that a model has just been trained on, and makes those scores the model's calibration.
pub fn score_training_data(fitted: &mut Fitted, data: &Data, seed: u64, watcher: &mut dyn Watcher) -> Result<Scores> {
    let scores;
    (scores, fitted.calibration) = score_and_calibrate(fitted, data, true, seed, watcher)?;
    Ok(scores)
}

/// The scores, and for training data the calibration that they make.
fn score_and_calibrate(
    fitted: &Fitted,
    data: &Data,
    is_own: bool,
    seed: u64,
    watcher: &mut dyn Watcher,
) -> Result<(Scores, Option<Calibration>)> {
    let schema = fitted.schema();
    let (dataset, is_known) = (&*Prepared::new(&schema, data)?, !is_own && fitted.was_trained_on(data));
    let is_own = is_own || is_known;
    let may_be_own = is_own || fitted.is_split_by_content;
    let scorer = Scorer::new(fitted, dataset, may_be_own, seed)?;
    if is_own && fitted.config.split.refits == 1 {
        let problem = "these rows trained the model, which would find them too normal. Give it new rows, or score \
                       these with no saved model";
        return Err(Error::Data(problem.into()));
    }
    if is_known {
        watcher.note(OUT_OF_FOLD_NOTE);
    }
    let raw = RawScores::new(&scorer, watcher)?;
    let own = is_own.then(|| Calibration::new(&raw.anomaly_scores));
    let calibration = own.as_ref().or(fitted.calibration.as_ref());
    let scores = raw.calibrated(dataset, |_| calibration.map(|it| (it, may_be_own)));
    match scores.min_p_value {
        Some(least) => watcher.note(&format!("the smallest possible p-value is {least:.2e}")),
        None => watcher.warn(
            "there are no p-values, since the model has no calibration. Finish its run with ⟨resume⟩, or \
             train for longer with rows held out",
        ),
    }
    let poor = scores.rows.iter().filter(|row| row.evidence.ess < 3.0).count();
    if 10 * poor > data.count() {
        let remedy = "Raise `annealing_steps` with ⟨set⟩";
        watcher.warn_of_fit(&format!("{poor} rows have an `ess` under 3, so their evidence may be too low. {remedy}"));
    }
    Ok((scores, own))
}

/// Every row's evidence, worst cell and anomaly score, before calibration.
struct RawScores {
    rows: Vec<(Evidence, Option<WorstCell>)>,
    anomaly_scores: Vec<AnomalyScore>,
}

impl RawScores {
    fn new(scorer: &Scorer, watcher: &mut dyn Watcher) -> Result<Self> {
        if scorer.held_out.as_ref().is_some_and(|members| members.contains(&0)) {
            return Err(Error::Data("some rows trained every refit, so none can judge them. Give more rows".into()));
        }
        let all = Vec::from_iter(0..scorer.data.count());
        let estimates = scorer.estimate(&all, watcher, |rows, chunk| {
            let worst_cells = scorer.data.worst_cells(scorer, rows, &chunk);
            chunk.iter().zip(worst_cells).map(|(row, worst)| ((row.evidence, worst), row.log_evidences())).collect()
        });
        let (rows, evidences): (Vec<_>, Vec<_>) = estimates.into_iter().unzip();
        Ok(Self { rows, anomaly_scores: anomaly::scores(scorer, &all, &evidences, watcher) })
    }

    /// `lookup` gives a row's calibration, and whether the row is among those that made it.
    fn calibrated<'a>(self, data: &dyn Dataset, lookup: impl Fn(usize) -> Option<(&'a Calibration, bool)>) -> Scores {
        let p_value = |(row, score)| lookup(row).map_or(f64::NAN, |(it, is_among)| it.p_value(score, is_among));
        let p_values: Vec<f64> = self.anomaly_scores.into_iter().enumerate().map(p_value).collect();
        let rows =
            self.rows.into_iter().zip(q_values(&p_values)).enumerate().map(|(row, ((evidence, worst), q))| RowScore {
                evidence,
                observed: data.known_cells(row),
                p_value: p_values[row],
                q_value: q,
                worst_cell: worst,
            });
        let least = (0..p_values.len()).filter_map(&lookup).map(|(it, is_among)| it.min_p_value(is_among));
        Scores { rows: rows.collect(), min_p_value: least.reduce(f64::min) }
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
    let scorer = Scorer::new(fitted, dataset, fitted.is_split_by_content, seed)?;
    Ok(scorer.estimate(rows, watcher, |_, chunk| chunk.iter().map(|row| row.evidence).collect()))
}

/// The Benjamini-Hochberg adjustment of some p-values.
fn q_values(p_values: &[f64]) -> Vec<f64> {
    let (order, mut q_values) = (ascending(p_values), p_values.to_vec());
    let mut least = 1f64;
    for (rank, &row) in order.iter().enumerate().rev().filter(|(_, row)| !p_values[**row].is_nan()) {
        least = least.min(p_values[row] * p_values.len() as f64 / (rank + 1) as f64);
        q_values[row] = least;
    }
    q_values
}

/// How many held-out rows to calibrate on, in proportion to a training of this many steps.
pub fn calibration_rows(config: &Config, data: &dyn Dataset, steps: usize) -> usize {
    let rows = data.effort(steps * config.optimiser.batch_size).calibration_rows;
    // Fewer could give no p-value worth having, and a large image takes many seconds.
    if rows < 10 { 0 } else { rows.min(MAX_CALIBRATION_ROWS) }
}

/// A calibration from up to `limit` held-out rows of the training data, unless the model has no evidence.
pub fn calibrate(fitted: &Fitted, data: &dyn Dataset, limit: usize, watcher: &mut dyn Watcher) -> Option<Calibration> {
    let scorer = Scorer::new(fitted, data, true, fitted.config.seed).ok()?;
    let mut rows: Vec<usize> = (0..data.count()).filter(|&row| scorer.members_for(row).next().is_some()).collect();
    rand::seq::SliceRandom::shuffle(&mut rows[..], &mut scorer.key.generator());
    let mut patterns = HashSet::new();
    let has_room = |&row: &usize| {
        patterns.insert(anomaly::pattern(&scorer, row));
        patterns.len() <= MAX_PATTERNS
    };
    let rows: Vec<usize> = rows.into_iter().take(limit).take_while(has_room).collect();
    if rows.is_empty() {
        return None;
    }
    let evidences = scorer.estimate(&rows, watcher, |_, chunk| chunk.iter().map(RowEvidence::log_evidences).collect());
    Some(Calibration::new(&anomaly::scores(&scorer, &rows, &evidences, watcher)))
}

/// An upper bound on the seconds to score a row of the training data, from timing the decoder's gradient.
pub fn seconds_per_row(Ensemble { members, config, .. }: Ensemble, data: &dyn Dataset) -> f64 {
    let (model, copies) = (&members[0], DRAWS_PER_ROUND * rayon::current_num_threads());
    let likelihood = model.decoder.given(&data.batch(0, &[0]), copies);
    let z = model.prior.draw(&mut Noise::new([Key::new(0)], copies));
    let time = |_| {
        let start = Instant::now();
        likelihood.evaluate(z.clone());
        start.elapsed().as_secs_f64() / copies as f64
    };
    let gradients = Split::out_of_fold_members(members.len()) * max_gradients(&config.posterior, model.encoder.latent);
    (0..3).map(time).fold(f64::MAX, f64::min) * gradients as f64
}
