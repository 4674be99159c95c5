use std::path::{Path, PathBuf};

use clap::Args;
use evia::Result;
use evia::data::{self, Schema};
use evia::run::{FORMAT_VERSION, Fitted};
use serde_json::json;

use crate::console::Console;

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Info {
    /// A data file
    data: Option<PathBuf>,
    /// A run folder, or its model.safetensors
    #[arg(long, value_name = "RUN")]
    model: Option<PathBuf>,
}

impl Info {
    pub fn run(self, console: &mut Console) -> Result<()> {
        match (self.model, self.data) {
            (Some(run), _) => model(&run, console),
            (None, path) => file(&path.unwrap_or_default(), console),
        }
    }
}

fn model(path: &Path, console: &mut Console) -> Result<()> {
    let Fitted { config, schema, step, model } = Fitted::load(path)?;
    let weights = model.weight_count();
    let text = format!(
        "A model of {}\n{weights} weights, trained for {step} of {} steps; format version {FORMAT_VERSION}\n\n{}",
        describe(&schema),
        config.steps,
        config.to_toml()
    );
    let facts =
        json!({"format_version": FORMAT_VERSION, "step": step, "weights": weights, "schema": schema, "config": config});
    console.result(facts, &text);
    Ok(())
}

fn file(path: &Path, console: &mut Console) -> Result<()> {
    let array = data::read(path)?;
    let schema = Schema::fit(&array, &Vec::from_iter(0..array.rows()))?;
    console
        .result(json!({"rows": array.rows(), "schema": schema}), &format!("{} {}\n", array.rows(), describe(&schema)));
    Ok(())
}

fn describe(schema: &Schema) -> String {
    match schema {
        Schema::Images(pixels) => {
            let ([height, width, channels], [low, high]) = (pixels.shape(), pixels.stored_span());
            format!("images of {height}x{width}x{channels}, as {} from {low} to {high}", pixels.dtype.name())
        }
        Schema::Table(columns) => format!("rows of {} numbers", columns.len()),
    }
}
