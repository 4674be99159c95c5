//! How training ended, in words and as JSON.

use std::path::Path;

use evia::task::{ColumnCheck, Trained, Watcher};
use serde_json::{Map, Value, json};

use crate::console::Console;

/// Says how training ended, and returns the same for `--json`.
pub fn report_training(trained: &Trained, run: Option<&Path>, console: &mut Console) -> Map<String, Value> {
    let Trained { fitted, stopped, history, self_check, .. } = trained;
    let (step, steps, run) = (fitted.step, fitted.config.optimiser.steps, run.map(|run| run.display().to_string()));
    if let (true, Some(run)) = (stopped, &run) {
        console.announce(
            "stopped",
            &format!("saved at step {step} of {steps}. Carry on with: evia train --out {run} --resume"),
        );
    } else {
        let early = (step < steps).then(|| ", until held-out rows stopped gaining".to_owned());
        let error = history.latest("validation_mse").map(|error| format!(", with a validation error of {error:.4}"));
        let place = run.as_ref().map(|run| format!("; saved in {run}, with a report in report.html"));
        console.note(&format!(
            "trained for {step} steps{}{}",
            early.or(error).unwrap_or_default(),
            place.unwrap_or_default()
        ));
    }
    if !self_check.is_empty() {
        console.note(&self_check_text(self_check));
    }
    let figures = history.records.last().map(|record| &record.figures);
    let facts = [("run", json!(run)), ("step", json!(step)), ("steps", json!(steps)), ("metrics", json!(figures))];
    facts.into_iter().chain([("self_check", json!(self_check))]).map(|(key, value)| (key.to_owned(), value)).collect()
}

fn self_check_text(checks: &[ColumnCheck]) -> String {
    const LISTED: usize = 60;
    let name = |check: &ColumnCheck| check.column.replace(char::is_control, " ");
    let width = checks.iter().take(LISTED).map(|check| name(check).chars().count()).max().unwrap_or(0).clamp(6, 40);
    let mut lines = vec![
        "self-check on hidden cells: root mean squared error or share wrong, beside the mean's or the mode's"
            .to_owned(),
        format!("  {:width$} {:>7} {:>10} {:>10} {:>9}", "column", "hidden", "error", "baseline", "90% held"),
    ];
    for check in checks.iter().take(LISTED) {
        let [error, baseline] = [check.error, check.baseline].map(|error| check.spell(error));
        let (hidden, held) = (check.hidden, 100.0 * check.coverage);
        lines.push(format!("  {:width$} {hidden:7} {error:>10} {baseline:>10} {held:8.0}%", name(check)));
    }
    lines.extend((checks.len() > LISTED).then(|| format!("  and {} more, which --json lists", checks.len() - LISTED)));
    lines.extend(ColumnCheck::interpolation_advice(checks).map(|advice| format!("note: {}", advice.join(" "))));
    lines.join("\n")
}
