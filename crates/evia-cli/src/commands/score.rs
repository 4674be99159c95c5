use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use evia::Result;
use evia::data::table::Kind;
use evia::data::{Data, Entry, Output, RESULT_FORMATS};
use evia::run::RunFile;
use evia::task::{self, Purpose, RowScore, Scores, Watcher, WorstCell, read};
use serde_json::json;

use crate::console::Console;
use crate::fitting::Fitting;
use crate::options::{Destination, Global};
use crate::wording;

#[derive(Args)]
pub struct Score {
    /// A table or images. Without --model, each row is scored out-of-fold, by models trained on the other rows
    data: PathBuf,
    #[command(flatten)]
    to: Destination,
    #[command(flatten)]
    fitting: Fitting,
}

impl Score {
    pub fn run(self, global: &Global, console: &mut Console) -> Result<()> {
        let (began, saved) = (Instant::now(), self.fitting.saved(Purpose::Score, console)?);
        let mut request = self.fitting.request(&self.data, global)?;
        request.reading.for_scoring = true;
        let (Destination { out, force }, seed) = (self.to, request.overrides.seed());
        let (mut outputs, report) = self.fitting.outputs(&[&self.data], force, global)?;
        let output = outputs.claim(&out, RESULT_FORMATS)?;
        let data = read(&self.data, &request.reading, saved.as_ref().map(|run| &run.fitted))?;
        output.require_capacity(data.count())?;
        task::introduce(&data, console);
        let mut facts = json!({"rows": data.count(), "notes": wording::notes(&data)});
        let run = match saved {
            None => self.fitting.train((&request, Purpose::Score), (&data, began), force, console, &mut facts)?,
            saved => saved,
        };
        let Some(mut run) = run else { return Ok(()) };
        let scores = match self.fitting.model {
            Some(_) => task::score(&run.fitted, &data, false, seed, console)?,
            None => task::score_training_data(&mut run.fitted, &data, seed, console)?,
        };
        write(&output, &data, &scores)?;
        // The model has gained the calibration of all its rows.
        self.fitting.save.iter().try_for_each(|folder| run.fitted.save(&RunFile::Model.within(folder)))?;
        self.fitting.write_report(report, run, (&self.data, &data), console)?;

        console.note(&top_anomalies(&scores));
        let mean = scores.rows.iter().map(|row| row.evidence.log_evidence).sum::<f64>() / data.count() as f64;
        (facts["mean_log_evidence"], facts["least_p_value"]) = (mean.into(), scores.min_p_value.into());
        console.result(facts, "");
        Ok(())
    }
}

/// An identifier column's name, and a function that gives its cell in a row.
type Identifier<'a> = (String, Box<dyn Fn(usize) -> Entry + 'a>);

fn write(output: &Output, data: &Data, scores: &Scores) -> Result<()> {
    let mut identifiers: Vec<Identifier> = Vec::new();
    match data {
        Data::Table(table) => {
            for (place, column) in table.columns.iter().enumerate().filter(|(_, it)| it.kind == Kind::Identifier) {
                let is_taken = column.name == "row" || RowScore::COLUMNS.contains(&column.name.as_str());
                let name = if is_taken { format!("{}.input", column.name) } else { column.name.clone() };
                identifiers.push((name, Box::new(move |row| table.entry(row, place))));
            }
        }
        Data::Images(images) if images.files.is_empty() => {}
        Data::Images(images) => {
            identifiers.push(("file".into(), Box::new(|row| Entry::Text(images.files[row].display().to_string()))));
        }
    }
    let names = ["row"].into_iter().chain(identifiers.iter().map(|(name, _)| name.as_str())).chain(RowScore::COLUMNS);
    let line = |(row, score): (usize, &RowScore)| {
        let mut line = vec![Entry::Number((row + 1) as f64)];
        line.extend(identifiers.iter().map(|(_, entry)| entry(row)));
        line.extend(score.figures().map(Entry::estimate));
        line.extend(match score.worst_cell.clone() {
            Some(WorstCell { column, observed, expected }) => [Entry::Text(column), observed, expected],
            None => [f64::NAN; 3].map(Entry::Number),
        });
        line
    };
    output.write_results(&names.map(str::to_owned).collect::<Vec<_>>(), scores.rows.iter().enumerate().map(line))
}

fn top_anomalies(scores: &Scores) -> String {
    let numbered = (1..).zip(&scores.rows);
    let mut rows = Vec::from_iter(numbered.filter_map(|(row, score)| Some((row, score, score.worst_cell.as_ref()?))));
    rows.sort_by(|(_, a, _), (_, b, _)| {
        a.p_value.total_cmp(&b.p_value).then(a.evidence.log_evidence.total_cmp(&b.evidence.log_evidence))
    });
    let mut lines = vec!["the most unusual rows:".to_owned()];
    for (row, RowScore { p_value: p, .. }, WorstCell { column, observed, expected }) in rows.into_iter().take(10) {
        let line = format!("  row {row}, p = {:.2e}: {column} is {observed}, where {expected} was expected", p);
        lines.push(line.replace(char::is_control, " "));
    }
    lines.join("\n")
}
