//! Models ranked by their evidence on the same held-out rows.

use std::convert::identity;
use std::fmt;

use evia_data::Data;
use evia_data::table::{Domain, Field};
use evia_latent::bound::Saturating;
use evia_latent::density::Support;
use evia_stats::{average, mean_and_error};
use serde::Serialize;

use crate::score::{OUT_OF_FOLD_NOTE, RowEvidence, Scorer};
use crate::{Error, Fitted, Prepared, Result, Watcher};

/// The family-wise error rate: the probability of calling any of several equal models worse than the best.
const SIGNIFICANCE: f64 = 0.02;

/// A model to compare, with the data as read for it.
pub struct Candidate {
    /// The model's name in the output.
    pub name: String,
    /// The model.
    pub fitted: Fitted,
    /// The rows to compare on.
    pub data: Data,
}

/// A mean over rows of the difference from the best model.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Difference {
    /// The mean.
    pub mean: f64,
    /// The standard error of the mean.
    pub stderr: f64,
}

/// One model's results in a comparison.
#[derive(Clone, Debug, Serialize)]
pub struct RankedModel {
    /// The model's name.
    pub run: String,
    /// The mean log evidence per row.
    pub log_evidence: f64,
    /// The log evidence less the best model's. The error counts the rows, the estimator and the spread between members.
    pub difference: Difference,
    /// The mean saturating score.
    pub saturating: f64,
    /// The saturating score less the best model's.
    pub saturating_difference: Difference,
    /// Whether the model is significantly worse than the best.
    pub worse: bool,
}

/// The outcome of [`compare`].
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// The number of rows compared.
    pub rows: usize,
    /// The models, from the highest mean log evidence down.
    pub ranking: Vec<RankedModel>,
    /// The best model's name if all others are worse, or else `undecided`.
    pub verdict: String,
    /// The saturating function, which all the models share.
    pub phi: Saturating,
}

impl fmt::Display for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { rows, ranking, .. } = self;
        let width = ranking.iter().map(|it| it.run.chars().count()).max().unwrap_or(0).max(3);
        writeln!(out, "{:width$}  log evidence  {:>20}  saturating  {:>20}", "run", "difference", "difference")?;
        for RankedModel { run, log_evidence, difference, saturating, saturating_difference, worse } in ranking {
            let show = |difference: &Difference| format!("{:.3} ± {:.3}", difference.mean, difference.stderr);
            let [gap, other] = [difference, saturating_difference].map(show);
            let mark = if *worse { "  worse" } else { "" };
            writeln!(out, "{run:width$}  {log_evidence:12.3}  {gap:>20}  {saturating:10.3}  {other:>20}{mark}")?;
        }
        let tied = Vec::from_iter(ranking.iter().filter(|model| !model.worse).map(|model| model.run.as_str()));
        let names = tied.join(" and ");
        match tied.len() {
            1 => writeln!(out, "best: {names}, on {rows} rows"),
            _ => writeln!(out, "undecided: {rows} rows cannot tell {names} apart by their evidence. Take the simplest"),
        }
    }
}

/// One model's log evidence for each row, and the variance that their mean owes to the fit and the estimator's bias.
struct Measured {
    evidences: Vec<f64>,
    variance: f64,
}

/// Ranks two or more models. Rows that trained a model are scored out-of-fold, by the members that never saw them.
pub fn compare(candidates: &[Candidate], seed: u64, watcher: &mut dyn Watcher) -> Result<Comparison> {
    let [first, _, ..] = candidates else {
        return Err(Error::Setting("there is nothing to compare. Give two models or more".into()));
    };
    let schemas = Vec::from_iter(candidates.iter().map(|it| it.fitted.schema()));
    let datasets = candidates.iter().zip(&schemas).map(|(it, schema)| Prepared::new(schema, &it.data));
    let datasets = datasets.collect::<Result<Vec<_>>>()?;
    let mut scorers = Vec::new();
    for (candidate, dataset) in candidates.iter().zip(&datasets) {
        let same_cells = || {
            candidate.data.count() == first.data.count()
                && (0..first.data.count()).all(|row| dataset.known_cells(row) == datasets[0].known_cells(row))
        };
        let is_own = candidate.fitted.was_trained_on(&candidate.data);
        let is_mixed = is_own != first.fitted.was_trained_on(&first.data);
        let mismatch = mismatch(&first.fitted, &candidate.fitted)
            .or_else(|| is_mixed.then(|| "only one was trained on this data".into()))
            .or_else(|| (!same_cells()).then(|| "they take different cells for missing".into()));
        if let Some(why) = mismatch {
            let (one, other) = (&first.name, &candidate.name);
            return Err(Error::Data(format!(
                "the likelihoods of {one} and {other} are not comparable: {why}. Train both on the same data, read the \
                 same way"
            )));
        }
        let scorer = Scorer::new(&candidate.fitted, &**dataset, is_own, seed);
        scorers.push(scorer.map_err(|error| Error::Data(format!("{}: {error}", candidate.name)))?);
    }
    let is_held_out = |&row: &usize| scorers.iter().all(|scorer| scorer.members_for(row).next().is_some());
    let rows: Vec<usize> = (0..first.data.count()).filter(is_held_out).collect();
    if rows.len() < 2 {
        let problem = "under two of the rows were held out from every model. Give rows that none has seen";
        return Err(Error::Data(problem.into()));
    }
    if scorers[0].held_out.is_some() {
        watcher.note(OUT_OF_FOLD_NOTE);
    }
    let measured: Vec<Measured> = scorers.iter().map(|scorer| measure(scorer, &rows, watcher)).collect();
    Ok(rank(candidates, &measured))
}

/// Why two models' likelihoods are not comparable, if they are not.
fn mismatch(one: &Fitted, other: &Fitted) -> Option<String> {
    let (Ok(ours), Ok(theirs)) = (one.fields(), other.fields()) else {
        let form = |it: &Fitted| {
            let pixels = it.pixels().ok()?;
            let is_bounded = it.config.model.likelihood.name.recipe().support != Support::Real;
            Some((pixels.shape(), pixels.frame.is_some_and(|frame| frame.crop), is_bounded.then_some(pixels.span)))
        };
        let (ours, theirs) = (one.config.model.likelihood.name, other.config.model.likelihood.name);
        let kinds = (ours != theirs).then(|| format!("one is {ours:?} and the other {theirs:?}").to_lowercase());
        return kinds
            .or_else(|| (form(one) != form(other)).then(|| "they size or scale the images differently".into()));
    };
    // A density cannot be compared with a probability.
    let is_density = |field: &Field| matches!(field.domain, Domain::Scaled(_));
    let unmatched = [(ours, theirs), (theirs, ours)].into_iter().find_map(|(ours, theirs)| {
        let is_like = |a: &Field, b: &Field| a.name == b.name && is_density(a) == is_density(b);
        ours.modelled().find(|field| !theirs.modelled().any(|it| is_like(field, it)))
    })?;
    Some(format!("{:?} is left out of one, or is a number in one and a category in the other", unmatched.name))
}

fn measure(scorer: &Scorer, rows: &[usize], watcher: &mut dyn Watcher) -> Measured {
    let drop_centre = |row| RowEvidence { centre: Vec::new(), ..row };
    let all = scorer.estimate(rows, watcher, |_, chunk| chunk.into_iter().map(drop_centre).collect());
    // The log of a noisy mean is low by about half its variance.
    let bias = average(all.iter().map(|it| 0.5 * it.evidence.stderr.powi(2)));
    let shortfalls = (0..scorer.ensemble.members.len()).filter_map(|member| {
        // An outlier would swamp the spread, and its uncertainty is in the error over rows already.
        let gap = |row: &RowEvidence| {
            let (_, log_evidence) = row.parts.iter().find(|(index, _)| *index == member)?;
            Some((log_evidence - row.evidence.log_evidence).max(-5.0))
        };
        let gaps: Vec<f64> = all.iter().filter_map(gap).collect();
        (!gaps.is_empty()).then(|| average(gaps))
    });
    let [_, fit] = mean_and_error(&Vec::from_iter(shortfalls));
    Measured { evidences: all.iter().map(|it| it.evidence.log_evidence).collect(), variance: fit * fit + bias * bias }
}

fn rank(candidates: &[Candidate], measured: &[Measured]) -> Comparison {
    let phi = Saturating::suited_to(&measured.iter().flat_map(|it| it.evidences.clone()).collect::<Vec<_>>());
    let mean = |it: &Measured, of: &dyn Fn(f64) -> f64| average(it.evidences.iter().copied().map(of));
    let mut order: Vec<_> = candidates.iter().zip(measured).collect();
    order.sort_by(|(_, a), (_, b)| mean(b, &identity).total_cmp(&mean(a, &identity)));
    let (best, rows, rivals) = (order[0].1, order[0].1.evidences.len(), order.len() - 1);
    let ranked = |(position, (candidate, own)): (usize, &(&Candidate, &Measured))| {
        let paired = |of: &dyn Fn(f64) -> f64| {
            let gaps = own.evidences.iter().zip(&best.evidences).map(|(&a, &b)| of(a) - of(b));
            let [mean, stderr] = mean_and_error(&Vec::from_iter(gaps));
            Difference { mean, stderr }
        };
        let mut difference = paired(&identity);
        if position > 0 {
            difference.stderr = (difference.stderr.powi(2) + own.variance + best.variance).sqrt();
        }
        // On few rows the standard error is itself uncertain. This is a normal approximation to Student's t.
        let dof = (rows - 1) as f64;
        let z_squared = (dof - 0.5) * ((difference.mean / difference.stderr).powi(2) / dof).ln_1p();
        RankedModel {
            run: candidate.name.clone(),
            log_evidence: mean(own, &identity),
            difference,
            saturating: mean(own, &|it| phi.at(it)[0]),
            saturating_difference: paired(&|it| phi.at(it)[0]),
            worse: libm::erfc((z_squared / 2.0).sqrt()) < SIGNIFICANCE / rivals as f64,
        }
    };
    let ranking: Vec<RankedModel> = order.iter().enumerate().map(ranked).collect();
    let verdict = if ranking[1..].iter().all(|it| it.worse) { ranking[0].run.clone() } else { "undecided".into() };
    Comparison { rows, ranking, verdict, phi }
}
