//! How training ended, in words and as JSON.

use std::path::Path;

use evia::task::{ColumnCheck, Trained, Watcher};
use serde_json::{Value, json};

use crate::console::Console;

/// Says how training ended, and adds it to `facts` for `--json`.
pub fn report_training(trained: &Trained, run: Option<&Path>, console: &mut Console, facts: &mut Value) {
    let Trained { fitted, stopped, history, self_check, .. } = trained;
    let (step, steps, run) = (fitted.step, fitted.config.optimiser.steps, run.map(|run| run.display().to_string()));
    if let (true, Some(run)) = (stopped, &run) {
        let text = format!("saved at step {step} of {steps}. Carry on with: evia train --out {run} --resume");
        console.announce("stopped", &text);
    } else {
        let early = (step < steps).then(|| ", until held-out rows stopped gaining".to_owned());
        let error = history.latest("validation_mse").map(|error| format!(", with a validation error of {error:.4}"));
        let place = run.as_ref().map(|run| format!("; saved in {run}, with a report in report.html"));
        let ending = early.or(error).unwrap_or_default();
        console.note(&format!("trained for {step} steps{}{}", ending, place.unwrap_or_default()));
    }
    if !self_check.is_empty() {
        console.note(&self_check_text(self_check));
    }
    (facts["run"], facts["step"], facts["steps"]) = (json!(run), json!(step), json!(steps));
    facts["metrics"] = json!(history.records.last().map(|record| &record.figures));
    facts["self_check"] = json!(self_check);
}

fn self_check_text(checks: &[ColumnCheck]) -> String {
    const MAX_LISTED: usize = 60;
    let name = |check: &ColumnCheck| check.column.replace(char::is_control, " ");
    let width = checks.iter().take(MAX_LISTED).map(|check| name(check).chars().count()).max().unwrap_or(0).clamp(6, 40);
    let title = "self-check on hidden cells: root mean squared error or share wrong, beside the mean's or the mode's";
    let header = format!("  {:width$} {:>7} {:>10} {:>10} {:>9}", "column", "hidden", "error", "baseline", "90% held");
    let mut lines = vec![title.to_owned(), header];
    for check in checks.iter().take(MAX_LISTED) {
        let [error, baseline] = [check.error, check.baseline].map(|error| check.format_error(error));
        let (hidden, held) = (check.hidden, 100.0 * check.coverage);
        lines.push(format!("  {:width$} {hidden:7} {error:>10} {baseline:>10} {held:8.0}%", name(check)));
    }
    let omitted = checks.len().saturating_sub(MAX_LISTED);
    lines.extend((omitted > 0).then(|| format!("  and {} more, which --json lists", omitted)));

    lines.join("\n")
}
