//! The report of a regression. It shows groups of rows, and never one row's values.

use evia_stats::{average, roundest};
use minijinja::context;
use minijinja::value::Serde;

use super::figures::{Figure, percent};
use super::findings::narrow_predictions;
use super::page::render;
use super::plot::{Plot, around};
use crate::regression::{Prediction, Regressor, accuracy};

const MAX_GROUPS: usize = 10;
const MIN_GROUP_SIZE: usize = 5;

/// The page for some `predictions`, which are optimistic if their rows are the training data.
pub fn regression_page(regressor: &Regressor, predictions: &[Prediction], is_training_data: bool) -> String {
    let (accuracy, steps) = (accuracy(predictions), regressor.config.optimiser.steps);
    let mut facts = vec![("rows", predictions.len().to_string()), ("steps", steps.to_string())];
    if let Some(accuracy) = accuracy {
        facts.extend([
            ("rows with a target", accuracy.rows.to_string()),
            ("root mean squared error", roundest(0.995 * accuracy.rmse, 1.005 * accuracy.rmse).to_string()),
            ("mean log density", format!("{:.3}", accuracy.log_density)),
            ("in the 90% interval", percent(accuracy.coverage)),
        ]);
    }
    let mut shown = Vec::from_iter(predictions.iter().filter(|it| accuracy.is_none() || !it.target.is_nan()).copied());
    shown.sort_by(|a, b| a.mean.total_cmp(&b.mean));
    let count = (shown.len() / MIN_GROUP_SIZE).min(MAX_GROUPS);
    let groups = Vec::from_iter((0..count).map(|at| &shown[at * shown.len() / count..(at + 1) * shown.len() / count]));
    let context = context! {
        target => &regressor.design.target().name,
        facts => Serde(facts),
        is_checked => accuracy.is_some(),
        is_training_data,
        faults => Serde(Vec::from_iter(narrow_predictions(predictions))),
        figures => Serde(if count > 1 { figures(&groups, accuracy.is_some()) } else { Vec::new() }),
        settings => regressor.settings().to_string(),
    };
    render(include_str!("regression.html"), context)
}

/// Plots of some `groups` of rows, from the lowest predictions to the highest.
fn figures(groups: &[&[Prediction]], has_targets: bool) -> Vec<Figure> {
    let means = |of: fn(&Prediction) -> f64| Vec::from_iter(groups.iter().map(|rows| average(rows.iter().map(of))));
    let predicted = means(|it| it.mean);
    let line = |heights: &[f64]| Vec::from_iter(predicted.iter().zip(heights).map(|(&x, &y)| [x, y]));
    let axes = |heights| Plot::new([around(predicted.clone()), heights], 0.8, "mean prediction");
    let [low, high, targets] = [means(|it| it.interval[0]), means(|it| it.interval[1]), means(|it| it.target)];
    let intervals = axes(around([&low[..], &high, &targets].concat()))
        .line("plain", "90% interval", line(&low))
        .line("plain", "", line(&high))
        .line("first", "prediction", line(&predicted))
        .line("second", "target", line(&targets));
    let caption = "The rows are sorted by their predictions into equal groups, and these are each group's means.";
    let mut figures = vec![Figure::of("Predictions and intervals", caption, intervals)];
    if has_targets {
        let held = means(|it| 100.0 * f64::from((it.interval[0]..=it.interval[1]).contains(&it.target)));
        let plot = axes(0.0..105.0).line("plain", "90%", line(&[90.0; MAX_GROUPS])).line("first", "held", line(&held));
        let caption = "The percentage of each group's targets within their 90% intervals. It should be near 90 in all.";
        figures.push(Figure::of("Coverage", caption, plot));
    }
    figures
}
