use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use evia::data::table::Column;
use evia::data::{self, Data, Schema};
use evia::run::{FORMAT_VERSION, Fitted, Regressor};
use evia::{Result, report};
use serde_json::json;

use crate::console::Console;
use crate::reading::ReadingFlags;

#[derive(Args)]
#[command(group = ArgGroup::new("subject").required(true).multiple(true))]
pub struct Info {
    /// A data file or folder. With --model, it is read as that model would read it
    #[arg(group = "subject")]
    data: Option<PathBuf>,
    /// A run folder, or its model.safetensors
    #[arg(long, value_name = "RUN", group = "subject")]
    model: Option<PathBuf>,
    #[command(flatten)]
    reading: ReadingFlags,
}

impl Info {
    pub fn run(self, console: &mut Console) -> Result<()> {
        if let (None, Some(Ok(regressor))) = (&self.data, self.model.as_deref().map(Regressor::load)) {
            let (target, settings) = (&regressor.design.target().name, regressor.settings());
            let text = format!("A regression of {target:?}; format version {FORMAT_VERSION}\n\n{settings}");
            console.result(
                json!({"format_version": FORMAT_VERSION, "schema": regressor.design, "config": settings}),
                &text,
            );
            return Ok(());
        }
        let fitted = self.model.as_deref().map(Fitted::load).transpose()?;
        match (&self.data, fitted) {
            (None, Some(fitted)) => model(&fitted, console),
            (path, fitted) => {
                let (path, schema) = (path.as_deref().unwrap_or(Path::new("")), fitted.map(|fitted| fitted.schema));
                file(&data::read(path, &self.reading.reading(), schema.as_ref())?, console);
            }
        }
        Ok(())
    }
}

fn model(fitted: &Fitted, console: &mut Console) {
    let (Fitted { config, schema, step, .. }, weights) = (fitted, fitted.weight_count());
    let subject = match schema {
        Schema::Images(pixels) => {
            let ([height, width, channels], [low, high]) = (pixels.shape(), pixels.stored_span());
            format!("images of {height}x{width}x{channels}, as {} from {low} to {high}", pixels.dtype.name())
        }
        Schema::Table(table) => table
            .fields
            .iter()
            .fold("a table:".to_owned(), |text, it| format!("{text}\n  {:10} {:?}", it.kind, it.name)),
    };
    let text = format!(
        "A model of {subject}\n{weights} weights; {step} of {} steps; format version {FORMAT_VERSION}\n\n{}",
        config.steps,
        config.to_toml()
    );
    let facts =
        json!({"format_version": FORMAT_VERSION, "step": step, "weights": weights, "schema": schema, "config": config});
    console.result(facts, &text);
}

fn file(data: &Data, console: &mut Console) {
    let mut facts = json!({"rows": data.count(), "notes": data.notes()});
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
