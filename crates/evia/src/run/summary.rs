//! What the report draws, worked out while the data is at hand.

use std::io;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use evia_data::table::{Kind, as_plain_text, list_first_few};
use evia_data::{replace, write_file};
use evia_latent::posterior::HealthSummary;
use serde::{Deserialize, Serialize};

use super::{RunFile, RunFolder};
use crate::Result;

/// The content of `summary.json`. It has a few of the data's images, but none of a table's rows.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Summary {
    /// The steps that the model had taken.
    pub step: usize,
    /// Whether training is known to have run to its end.
    pub is_finished: bool,
    /// The data's name and its number of rows, if there was any.
    pub data: Option<(String, usize)>,
    /// Images drawn from the model.
    pub samples: Option<Png>,
    /// Lines of images, each above its reconstructions.
    pub reconstructions: Option<Png>,
    /// Lines that go from one image to another through the latent space.
    pub interpolations: Option<Png>,
    /// A table's samples, interpolations, reconstruction quality and marginals.
    pub table: Option<TableView>,
    /// The latent space, unless the model is an inpainter.
    pub latents: Option<LatentView>,
    /// The diagnostics of fresh chains on the data.
    pub health: Option<HealthSummary>,
    /// The number of proposals over which `health` was measured.
    pub moves: usize,
    /// For a table, the imputation accuracy on known cells that were hidden.
    pub self_check: Vec<ColumnCheck>,
    /// For a table, the ROC-AUC of a classifier that tells generated rows from held-out ones.
    #[serde(default)]
    pub sample_auc: Option<f64>,
}

/// The bytes of a picture. They are serialised in Base64, which a page can embed.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(into = "String", try_from = "String")]
pub struct Png(pub Vec<u8>);

impl From<Png> for String {
    fn from(png: Png) -> Self {
        BASE64_STANDARD.encode(png.0)
    }
}

impl TryFrom<String> for Png {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
        BASE64_STANDARD.decode(text).map(Self)
    }
}

/// The report's view of a table's first modelled columns.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct TableView {
    /// The columns.
    pub columns: Vec<ColumnView>,
    /// The number of modelled columns that are not shown.
    pub left_out: usize,
}

/// One column's real, generated and imputed values.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ColumnView {
    /// The column's name.
    pub name: String,
    /// The column's cells in some rows drawn from the model.
    pub samples: Vec<String>,
    /// The column's cells along a line between two draws from the prior.
    pub interpolation: Vec<String>,
    /// The histogram's bins.
    pub bins: Bins,
    /// The fraction of the data's known cells in each bin. It is empty without data.
    pub real: Vec<f64>,
    /// The fraction of generated cells in each bin.
    pub generated: Vec<f64>,
    /// The fraction of the draws of missing values in each bin. It is empty if none is missing.
    #[serde(default)]
    pub imputed: Vec<f64>,
    /// The fraction of the mean absolute deviation that reconstructions explain, or their accuracy for a category.
    pub kept: Option<f64>,
    /// Whether the values are numbers, and so have a mean.
    pub is_quantity: bool,
}

/// The bins of a column's marginal distribution.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Bins {
    /// Of equal width between these ends. Values beyond them count in the outer bins.
    Even([f64; 2]),
    /// One for each of these values.
    Named(Vec<String>),
}

/// The latent space of the first ensemble member, projected on a plane.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct LatentView {
    /// How far the picture goes either side of zero.
    pub reach: f32,
    /// Draws from the prior.
    pub prior: Vec<[f32; 2]>,
    /// Where the chains of some rows ended.
    pub particles: Vec<[f32; 2]>,
    /// The critic on a square grid, from the top row down, less its mean under the prior. Empty if there is none.
    pub critic: Vec<f32>,
    /// The standard deviations along their principal axes of the data's latents, and of as many draws from the prior.
    pub spreads: Vec<[f32; 2]>,
}

/// The self-check of one column. Errors are root mean squares in its units, or error rates for a category.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ColumnCheck {
    /// The column's name.
    pub column: String,
    /// The column's kind.
    pub kind: Kind,
    /// The number of cells hidden.
    pub hidden: usize,
    /// The model's error.
    pub error: f64,
    /// The error of the column's mean, or of its commonest category.
    pub baseline: f64,
    /// The error of linear interpolation between the nearest known rows, for numbers.
    pub interpolation: Option<f64>,
    /// The fraction of cells within their 90% interval, or among the likeliest categories that make up 90%.
    pub coverage: f64,
}

impl ColumnCheck {
    /// A finding and its remedy, if interpolating along the rows clearly beats the model on some columns.
    pub fn interpolation_advice(checks: &[Self]) -> Option<[String; 2]> {
        let is_ordered = |it: &&Self| it.hidden >= 20 && it.interpolation.is_some_and(|error| error < 0.8 * it.error);
        let names = list_first_few(checks.iter().filter(is_ordered).map(|check| &check.column));
        let seen =
            format!("Interpolating along the rows fills {names} better than the model, which takes rows as unordered.");
        let remedy =
            "If they are a series, interpolate short gaps first, or add the neighbouring rows' values as columns.";
        (!names.is_empty()).then(|| [seen, remedy.into()])
    }

    /// Formats one of the column's errors, to three significant figures or as a percentage.
    pub fn format_error(&self, error: f64) -> String {
        match error {
            _ if !self.kind.is_quantity() => format!("{:.1}%", 100.0 * error),
            0.001..100_000.0 => format!("{error:.*}", (2.0 - error.log10().floor()).max(0.0) as usize),
            _ => format!("{error:.2e}"),
        }
    }
}

impl Summary {
    /// The summary in a run folder, if it has a readable one of the model at this `step`.
    pub fn load(folder: &Path, step: usize) -> Option<Self> {
        let bytes = std::fs::read(RunFile::Summary.within(folder)).ok()?;
        let summary: Self = serde_json::from_slice(&bytes).ok()?;
        (summary.step == step && summary.table.iter().all(|table| !table.columns.is_empty())).then_some(summary)
    }

    /// Writes `summary.json`, and the pictures and the self-check in files of their own too.
    pub fn save(&self, folder: &RunFolder) -> Result<()> {
        for (file, png) in [(RunFile::Samples, &self.samples), (RunFile::Reconstructions, &self.reconstructions)] {
            png.iter().try_for_each(|png| write_file(&folder.file(file), &png.0))?;
        }
        if self.table.is_some() {
            replace(&folder.file(RunFile::SelfCheck), |out| {
                let mut table = csv::Writer::from_writer(out);
                for check in &self.self_check {
                    let column = as_plain_text(&check.column).into_owned();
                    table.serialize(ColumnCheck { column, ..check.clone() }).map_err(io::Error::other)?;
                }
                table.flush()
            })?;
        }
        replace(&folder.file(RunFile::Summary), |out| Ok(serde_json::to_writer(out, self)?))
    }
}
