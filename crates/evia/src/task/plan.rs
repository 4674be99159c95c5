//! What is decided before training: how the data is read and scaled, the settings, and whether a model is needed.

use crate::images::ImageRows;
use crate::table::TableRows;
use crate::{Dataset, report};
use std::path::Path;

use evia_data::images::Pixels;
use evia_data::table::Fields;
use evia_data::{Data, Reading, Schema};
use evia_latent::config::{LikelihoodName, Overrides, Profile};
use evia_latent::train::SplitSettings;
use evia_latent::{Config, Layout, Rows};
use evia_stats::Split;

use crate::dataset::layout;
use crate::table::impute::require_gaps_to_draw;
use crate::table::slots;
use crate::{Error, Fitted, Prepared, Result, Watcher, distributed};

/// Everything that a new run starts from.
pub struct Plan {
    /// The map from the data's values to the model's units. No scaler in it sees the rows that validate its member.
    pub schema: Schema,
    /// What the default settings depended on.
    pub profile: Profile,
    /// The settings.
    pub config: Config,
    /// Which rows each member trains on.
    pub split: Split,
}

impl Plan {
    /// The plan for some data, under the user's `overrides`.
    pub fn new(data: &Data, reading: &Reading, overrides: &Overrides) -> Result<Self> {
        let split = |settings: &SplitSettings, seed: u64, hash: &dyn Fn(usize) -> u64| match settings.refits {
            2.. if reading.for_scoring => Split::by_content((0..data.count()).map(hash), settings.refits, seed),
            _ => settings.random(data.count(), seed),
        };
        let plan = match (data, data.count()) {
            (Data::Images(images), rows) => {
                let hash = |row: usize| ImageRows::hash_of(&images.array, row);
                let split = split(&overrides.apply(&SplitSettings::for_images(rows))?, overrides.seed(), &hash);
                // In the file's order, since it may be on a disk.
                let mut training = split.folds().swap_remove(0).training;
                training.sort_unstable();
                let pixels = Pixels::fit(images, &training)?;
                let likelihood = match pixels.span {
                    _ if pixels.is_binary(&images.array, &training) => LikelihoodName::Bernoulli,
                    [0.0, 1.0] => LikelihoodName::Levels,
                    _ => LikelihoodName::Gaussian,
                };
                let profile = Profile { rows, layout: Layout::Image(pixels.shape()), likelihood };
                Self { config: overrides.resolve_for(&profile)?, schema: Schema::Images(pixels), profile, split }
            }
            (Data::Table(table), rows) => {
                let mut fields = Fields::of(table, reading)?;
                let profile =
                    Profile { rows, layout: Layout::Table(slots(&fields)), likelihood: LikelihoodName::Columns };
                let config = overrides.resolve_for(&profile)?;
                let cells = TableRows::new(&fields, table)?;
                let split = split(&config.split, config.seed, &|row| cells.hash(row));
                fields.fit_scalers(table, &split.folds());
                Self { schema: Schema::Table(fields), profile, config, split }
            }
        };
        layout(&plan.schema, &plan.config).map(|_| plan)
    }

    /// The data in the model's units, for a trainer.
    pub fn rows<'a>(&'a self, data: &'a Data) -> Result<Box<dyn Rows + 'a>> {
        Ok(match Prepared::new(&self.schema, data)? {
            Prepared::Table(rows) => Box::new(rows),
            Prepared::Images(rows) => Box::new(rows),
        })
    }
}

/// Reads data, for a model if there is one. All the processes of a distributed job must find the same.
pub fn read(path: &Path, reading: &Reading, fitted: Option<&Fitted>) -> Result<Data> {
    let schema = fitted.map(Fitted::schema);
    let data = evia_data::read(path, reading, schema.as_ref())?;
    if distributed::size() > 1 {
        let model = fitted.map(|fitted| (fitted.step, fitted.config.to_toml()));
        distributed::require_same("data and model", &(data.fingerprint(), model))?;
    }
    schema.map_or(Ok(()), |schema| schema.require_kind(&data)).map(|()| data)
}

/// Says how some data was read, and warns of all that was set aside in it.
pub fn introduce(data: &Data, watcher: &mut dyn Watcher) {
    watcher.note(&report::describe_form(data));
    data.notes().iter().for_each(|note| watcher.warn(note));
}

/// Whether imputing some data needs a model. A table without gaps does not, unless the model `is_wanted` for itself.
///
/// It fails if imputation, or the `draws` that are asked for, could do nothing that the user meant.
pub fn needs_model(data: &Data, draws: bool, is_wanted: bool, watcher: &mut dyn Watcher) -> Result<bool> {
    let table = match data {
        Data::Table(table) => table,
        Data::Images(images) if images.array.find(f64::is_nan).is_some() => return Ok(true),
        _ => return Err(Error::Data("no pixel is NaN. To fill the holes of a mask, use ⟨inpaint⟩".into())),
    };
    draws.then(|| require_gaps_to_draw(table)).transpose()?;
    let is_needed = is_wanted || table.gap_count() > 0;
    // Gaps in columns that are not modelled have a message of their own.
    if !is_needed && table.unfilled().next().is_none() {
        watcher.warn("no gaps were found to fill. If something else marks them, name it with ⟨na⟩");
    }
    Ok(is_needed)
}
