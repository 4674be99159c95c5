//! Models ranked by their evidence on the same held-out rows.

use std::fmt;

use evia_data::Data;
use evia_data::table::{Domain, Field};
use evia_latent::bound::Saturating;
use evia_latent::density::Support;
use evia_stats::{average, mean_and_error};
use serde::Serialize;

use crate::score::{OWN_ROWS, RowEvidence, Scorer};
use crate::{Error, Fitted, Prepared, Result, Watcher};

/// The chance of calling any of several equal models worse than the best.
const RISK: f64 = 0.02;

/// A model, with the data as it reads it.
pub struct Entrant {
    /// What to call it.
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
    /// Its standard error.
    pub stderr: f64,
}

/// How one model fared.
#[derive(Clone, Debug, Serialize)]
pub struct Standing {
    /// Its name.
    pub run: String,
    /// Its mean log evidence for a row.
    pub log_evidence: f64,
    /// The same less the best model's. The error counts the rows, the estimator and any spread between refits.
    pub difference: Difference,
    /// Its mean saturating score.
    pub saturating: f64,
    /// The same less the best model's.
    pub saturating_difference: Difference,
    /// Whether it is behind the best by more than the noise.
    pub worse: bool,
}

/// The outcome of [`compare`].
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// The rows compared.
    pub rows: usize,
    /// From the highest mean evidence down.
    pub ranking: Vec<Standing>,
    /// The first of them if all others are worse, or else `undecided`.
    pub verdict: String,
    /// The saturating score, which all share.
    pub phi: Saturating,
}

impl fmt::Display for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { rows, ranking, .. } = self;
        let width = ranking.iter().map(|it| it.run.chars().count()).max().unwrap_or(0).max(3);
        writeln!(out, "{:width$}  log evidence  {:>20}  saturating  {:>20}", "run", "difference", "difference")?;
        for Standing { run, log_evidence, difference, saturating, saturating_difference, worse } in ranking {
            let [gap, other] =
                [difference, saturating_difference].map(|it| format!("{:.3} ± {:.3}", it.mean, it.stderr));
            let mark = if *worse { "  worse" } else { "" };
            writeln!(out, "{run:width$}  {log_evidence:12.3}  {gap:>20}  {saturating:10.3}  {other:>20}{mark}")?;
        }
        match Vec::from_iter(ranking.iter().filter(|it| !it.worse).map(|it| it.run.as_str()))[..] {
            [best] => writeln!(out, "best: {best}, on {rows} rows"),
            ref tied => writeln!(
                out,
                "undecided: {rows} rows cannot tell {} apart by their evidence. Take the simplest",
                tied.join(" and ")
            ),
        }
    }
}

/// One model's evidence for each row, and the variance that their mean owes to the fit and to the estimator's bias.
struct Measured {
    evidences: Vec<f64>,
    variance: f64,
}

/// Ranks at least two models. Rows that trained one are judged by its refits that never saw them.
pub fn compare(entrants: &[Entrant], seed: u64, watcher: &mut dyn Watcher) -> Result<Comparison> {
    let [first, _, ..] = entrants else {
        return Err(Error::Setting("there is nothing to compare. Give two models or more".into()));
    };
    let schemas = Vec::from_iter(entrants.iter().map(|it| it.fitted.schema()));
    let datasets = entrants.iter().zip(&schemas).map(|(it, schema)| Prepared::new(schema, &it.data));
    let datasets = datasets.collect::<Result<Vec<_>>>()?;
    let mut scorers = Vec::new();
    for (entrant, dataset) in entrants.iter().zip(&datasets) {
        let same_cells = || {
            entrant.data.count() == first.data.count()
                && (0..first.data.count()).all(|row| dataset.known_cells(row) == datasets[0].known_cells(row))
        };
        let mixed = (entrant.fitted.was_trained_on(&entrant.data) != first.fitted.was_trained_on(&first.data))
            .then(|| "only one was trained on this data".into());
        let obstacle = obstacle(&first.fitted, &entrant.fitted).or(mixed);
        if let Some(why) = obstacle.or_else(|| (!same_cells()).then(|| "they take different cells for missing".into()))
        {
            return Err(Error::Data(format!(
                "the likelihoods of {} and {} are not comparable: {why}. Train both on the same data, read the same way",
                first.name, entrant.name
            )));
        }
        let scorer = Scorer::new(&entrant.fitted, &**dataset, entrant.fitted.was_trained_on(&entrant.data), seed);
        scorers.push(scorer.map_err(|error| Error::Data(format!("{}: {error}", entrant.name)))?);
    }
    let is_judged = |&row: &usize| scorers.iter().all(|scorer| scorer.judges(row).next().is_some());
    let rows: Vec<usize> = (0..first.data.count()).filter(is_judged).collect();
    if rows.len() < 2 {
        return Err(Error::Data(
            "under two of the rows were held out from every model. Give rows that none has seen".into(),
        ));
    }
    if scorers[0].held_out.is_some() {
        watcher.note(OWN_ROWS);
    }
    let measured: Vec<Measured> = scorers.iter().map(|scorer| measure(scorer, &rows, watcher)).collect();
    Ok(rank(entrants, &measured))
}

/// Why two models' densities are not of the same thing.
fn obstacle(one: &Fitted, other: &Fitted) -> Option<String> {
    let (Ok(ours), Ok(theirs)) = (one.fields(), other.fields()) else {
        let form = |it: &Fitted| {
            let (pixels, is_bounded) =
                (it.pixels().ok()?, it.config.model.likelihood.name.recipe().support != Support::Real);
            Some((pixels.shape(), pixels.frame.is_some_and(|frame| frame.crop), is_bounded.then_some(pixels.span)))
        };
        let (ours, theirs) = (one.config.model.likelihood.name, other.config.model.likelihood.name);
        let kinds = (ours != theirs).then(|| format!("one is {ours:?} and the other {theirs:?}").to_lowercase());
        return kinds
            .or_else(|| (form(one) != form(other)).then(|| "they size or scale the images differently".into()));
    };
    // A density and a chance cannot be set against each other.
    let is_density = |field: &Field| matches!(field.domain, Domain::Scaled(_));
    let unmatched = [(ours, theirs), (theirs, ours)].into_iter().find_map(|(ours, theirs)| {
        let is_like = |a: &Field, b: &Field| a.name == b.name && is_density(a) == is_density(b);
        ours.modelled().find(|field| !theirs.modelled().any(|it| is_like(field, it)))
    });
    unmatched
        .map(|field| format!("{:?} is left out of one, or is a number in one and a category in the other", field.name))
}

fn measure(scorer: &Scorer, rows: &[usize], watcher: &mut dyn Watcher) -> Measured {
    let all = scorer
        .weigh(rows, watcher, |_, all| all.into_iter().map(|it| RowEvidence { centre: Vec::new(), ..it }).collect());
    // The log of a noisy mean is low by about half its variance.
    let bias = average(all.iter().map(|it| 0.5 * it.evidence.stderr.powi(2)));
    let shortfalls = (0..scorer.ensemble.members.len()).filter_map(|member| {
        // A wild row would swamp the spread, and its doubt is in the error over rows already.
        let gap = |it: &RowEvidence| {
            Some((it.parts.iter().find(|part| part.0 == member)?.1 - it.evidence.log_evidence).max(-5.0))
        };
        let gaps: Vec<f64> = all.iter().filter_map(gap).collect();
        (!gaps.is_empty()).then(|| average(gaps))
    });
    let fit = summarise(&shortfalls.collect::<Vec<_>>()).stderr;
    Measured { evidences: all.iter().map(|it| it.evidence.log_evidence).collect(), variance: fit * fit + bias * bias }
}

fn summarise(values: &[f64]) -> Difference {
    let [mean, stderr] = mean_and_error(values);
    Difference { mean, stderr }
}

fn rank(entrants: &[Entrant], measured: &[Measured]) -> Comparison {
    let phi = Saturating::suited_to(&measured.iter().flat_map(|it| it.evidences.clone()).collect::<Vec<_>>());
    let mean = |it: &Measured, of: &dyn Fn(f64) -> f64| average(it.evidences.iter().copied().map(of));
    let mut order: Vec<_> = entrants.iter().zip(measured).collect();
    order.sort_by(|a, b| mean(b.1, &|it| it).total_cmp(&mean(a.1, &|it| it)));
    let (best, rows, rivals) = (order[0].1, order[0].1.evidences.len(), order.len() - 1);
    let standing = |(place, (entrant, own)): (usize, &(&Entrant, &Measured))| {
        let paired = |of: &dyn Fn(f64) -> f64| {
            summarise(&own.evidences.iter().zip(&best.evidences).map(|(&a, &b)| of(a) - of(b)).collect::<Vec<_>>())
        };
        let mut difference = paired(&|it| it);
        if place > 0 {
            difference.stderr = (difference.stderr.powi(2) + own.variance + best.variance).sqrt();
        }
        // On few rows the error is itself in doubt. This is close to Student's t on the normal scale.
        let freedom = (rows - 1) as f64;
        let square = (freedom - 0.5) * ((difference.mean / difference.stderr).powi(2) / freedom).ln_1p();
        Standing {
            run: entrant.name.clone(),
            log_evidence: mean(own, &|it| it),
            difference,
            saturating: mean(own, &|it| phi.at(it)[0]),
            saturating_difference: paired(&|it| phi.at(it)[0]),
            worse: libm::erfc((square / 2.0).sqrt()) < RISK / rivals as f64,
        }
    };
    let ranking: Vec<Standing> = order.iter().enumerate().map(standing).collect();
    let verdict = if ranking[1..].iter().all(|it| it.worse) { ranking[0].run.clone() } else { "undecided".into() };
    Comparison { rows, ranking, verdict, phi }
}
