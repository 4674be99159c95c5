use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use evia::data::table::Kind;
use evia::data::{Data, Entry, Output};
use evia::task::{self, Purpose, RowScore, Scores, Watcher, WorstCell, read};
use evia::{Result, report};
use serde_json::json;

use crate::console::Console;
use crate::fitting::Fitting;
use crate::options::{Destination, Global};
use crate::wording;

const COLUMNS: [&str; 10] = RowScore::COLUMNS;

#[derive(Args)]
pub struct Score {
    /// A table or images. Without --model, each row is scored by models trained on other rows of it
    data: PathBuf,
    #[command(flatten)]
    to: Destination,
    #[command(flatten)]
    fitting: Fitting,
}

impl Score {
    pub fn run(self, global: &Global, console: &mut Console) -> Result<()> {
        let (began, saved) = (Instant::now(), self.fitting.saved()?);
        let mut request = self.fitting.request(&self.data, global)?;
        request.reading.for_scoring = true;
        let output =
            Output::new(&self.to.out, &["csv", "tsv", "xlsx"], &self.fitting.inputs(&self.data), self.to.force)?;
        let data = read(&self.data, &request.reading, saved.as_ref())?;
        output.require_room(data.count())?;
        console.note(&report::describe(&data));
        let (mut facts, is_own) = (json!({"rows": data.count(), "notes": wording::notes(&data)}), saved.is_none());
        let fitted = match saved {
            None => {
                self.fitting.train((&request, Purpose::Score), (&data, began), self.to.force, console, &mut facts)?
            }
            saved => saved,
        };
        let Some(fitted) = fitted else { return Ok(()) };
        let scores = task::score(&fitted, &data, is_own, request.overrides.seed(), console)?;
        write(&output, &data, &scores)?;

        console.note(&oddest(&scores));
        let mean = scores.rows.iter().map(|row| row.evidence.log_evidence).sum::<f64>() / data.count() as f64;
        (facts["mean_log_evidence"], facts["least_p_value"]) = (mean.into(), scores.least_p.into());
        console.result(facts, "");
        Ok(())
    }
}

/// A column's name, and its entry for a row.
type Identifier<'a> = (String, Box<dyn Fn(usize) -> Entry + 'a>);

fn write(output: &Output, data: &Data, scores: &Scores) -> Result<()> {
    let mut identifiers: Vec<Identifier> = Vec::new();
    match data {
        Data::Table(table) => {
            for (place, column) in table.columns.iter().enumerate().filter(|(_, it)| it.kind == Kind::Identifier) {
                let is_taken = column.name == "row" || COLUMNS.contains(&column.name.as_str());
                let name = if is_taken { format!("{}.input", column.name) } else { column.name.clone() };
                identifiers.push((name, Box::new(move |row| table.entry(row, place))));
            }
        }
        Data::Images(images) if images.files.is_empty() => {}
        Data::Images(images) => {
            identifiers.push(("file".into(), Box::new(|row| Entry::Text(images.files[row].display().to_string()))));
        }
    }
    let names = ["row"].into_iter().chain(identifiers.iter().map(|it| it.0.as_str())).chain(COLUMNS);
    let line = |(row, score): (usize, &RowScore)| {
        let mut line = vec![Entry::Number((row + 1) as f64)];
        line.extend(identifiers.iter().map(|(_, entry)| entry(row)));
        line.extend(score.figures().map(Entry::estimate));
        line.extend(match score.culprit.clone() {
            Some(WorstCell { column, observed, expected }) => [Entry::Text(column), observed, expected],
            None => [f64::NAN; 3].map(Entry::Number),
        });
        line
    };
    output.write_results(&names.map(str::to_owned).collect::<Vec<_>>(), scores.rows.iter().enumerate().map(line))
}

fn oddest(scores: &Scores) -> String {
    let mut rows: Vec<_> =
        (1..).zip(&scores.rows).filter_map(|(row, it)| Some((row, it, it.culprit.as_ref()?))).collect();
    rows.sort_by(|a, b| {
        a.1.p_value.total_cmp(&b.1.p_value).then(a.1.evidence.log_evidence.total_cmp(&b.1.evidence.log_evidence))
    });
    rows.iter().take(10).fold(
        "the most unusual rows:".into(),
        |text, (row, score, WorstCell { column, observed, expected })| {
            let line = format!(
                "  row {row}, p = {:.2e}: {column} is {observed}, where {expected} was expected",
                score.p_value
            );
            text + "\n" + &line.replace(char::is_control, " ")
        },
    )
}
