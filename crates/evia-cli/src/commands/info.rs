use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use evia::data::table::{Column, Fields};
use evia::data::{self, Data, Schema};
use evia::run::{self, Fitted, Regressor, RunFile, Saved};
use evia::{Result, report};
use serde_json::json;

use crate::console::Console;
use crate::reading::ReadingFlags;
use crate::wording;

#[derive(Args)]
#[command(group = ArgGroup::new("subject").required(true).multiple(true))]
pub struct Info {
    /// A data file or folder, or a run. With --model, data is read as that model would read it
    #[arg(group = "subject")]
    data: Option<PathBuf>,
    /// A trained model: a run folder, or its model.safetensors
    #[arg(long, value_name = "RUN", group = "subject")]
    model: Option<PathBuf>,
    #[command(flatten)]
    reading: ReadingFlags,
}

impl Info {
    pub fn run(self, console: &mut Console) -> Result<()> {
        match (self.data, self.model) {
            // A run's own pictures would pass for a folder of images.
            (Some(run), None) if is_run(&run) => show_run(&run, console),
            (Some(data), run) => {
                let schema = run.as_deref().map(Fitted::load).transpose()?.map(|fitted| fitted.schema());
                show_data(&data::read(&data, &self.reading.reading(), schema.as_ref())?, console);
                Ok(())
            }
            (None, run) => show_run(&run.expect("one of them is required"), console),
        }
    }
}

fn is_run(path: &Path) -> bool {
    let model = RunFile::Model.within(path);
    model.is_file() || path.extension() == model.extension()
}

fn show_run(run: &Path, console: &mut Console) -> Result<()> {
    match run::open(run)? {
        (Saved::Regression(regressor), version) => show_regression(&regressor, version, console),
        (Saved::Fitted(fitted), version) => show_model(&fitted, version, console),
    }
    Ok(())
}

fn show_regression(regressor: &Regressor, version: u32, console: &mut Console) {
    let (target, settings) = (&regressor.design.target().name, regressor.settings());
    let text = format!("A regression of {target:?}; format version {version}\n\n{settings}");
    console.result(json!({"format_version": version, "schema": regressor.design, "config": settings}), &text);
}

fn show_model(fitted: &Fitted, version: u32, console: &mut Console) {
    let (Fitted { config, step, .. }, schema, weights) = (fitted, &fitted.schema(), fitted.weight_count());
    let subject = match schema {
        Schema::Images(pixels) => {
            let ([height, width, channels], [low, high]) = (pixels.shape(), pixels.stored_span());
            format!("images of {height}x{width}x{channels}, as {} from {low} to {high}", pixels.dtype.name())
        }
        Schema::Table(Fields { fields, .. }) => {
            fields.iter().fold("a table:".to_owned(), |text, it| format!("{text}\n  {:10} {:?}", it.kind, it.name))
        }
    };
    let rules = report::describe_rules(schema, usize::MAX).map(|rules| rules + "\n").unwrap_or_default();
    let text = format!(
        "A model of {subject}\n{rules}{weights} weights; {step} of {} steps; format version {version}\n\n{}",
        config.optimiser.steps,
        config.to_toml()
    );
    let facts =
        json!({"format_version": version, "step": step, "weights": weights, "schema": schema, "config": config});
    console.result(facts, &text);
}

fn show_data(data: &Data, console: &mut Console) {
    let mut facts = json!({"rows": data.count(), "notes": wording::notes(data)});
    match data {
        Data::Images(images) => {
            facts["shape"] = json!(images.array.shape);
            facts["dtype"] = json!(images.array.values.dtype());
            facts["files"] = images.files.iter().map(|file| file.to_string_lossy()).collect();
        }
        Data::Table(table) => {
            let column = |it: &Column| {
                let Column { name, kind, labels, codes, .. } = it;
                json!({"name": name, "kind": kind, "gaps": it.gap_count(), "categories": labels, "codes": codes})
            };
            facts["columns"] = table.columns.iter().map(column).collect();
        }
    }
    console.result(facts, &(report::describe(data) + "\n"));
}
