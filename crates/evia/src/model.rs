//! A trained model, of one of three kinds.

use crate::Dataset;
use std::borrow::Cow;
use std::slice;
use std::sync::Arc;

use evia_data::images::Pixels;
use evia_data::table::Fields;
use evia_data::{Data, Schema};
use evia_latent::inpainter::Inpainter;
use evia_latent::{Autoencoder, Config, Trainer, Visitor, count_values, visit_numbered};
use evia_stats::{Calibration, Split};

use crate::table::Residual;
use crate::{Error, Result};

/// A model's networks, with the schema of its data.
#[derive(Clone, Debug)]
pub enum Model {
    /// An ensemble of autoencoders of a table's rows.
    Table(Fields, Vec<Autoencoder>),
    /// One autoencoder of images, or an ensemble of them.
    Images(Pixels, Vec<Autoencoder>),
    /// The conditional inpainter, which fills holes in images and has no density.
    Inpainter(Pixels, Box<Inpainter>),
}

impl Model {
    /// The model of data with this `schema` that has these `members`, or else this `inpainter`.
    pub(crate) fn new(schema: Schema, members: Vec<Autoencoder>, inpainter: Option<Inpainter>) -> Self {
        match (schema, inpainter) {
            (Schema::Table(fields), _) => Self::Table(fields, members),
            (Schema::Images(pixels), None) => Self::Images(pixels, members),
            (Schema::Images(pixels), Some(network)) => Self::Inpainter(pixels, network.into()),
        }
    }

    /// Shows `visitor` every learned array.
    pub fn visit(&mut self, visitor: &mut Visitor) {
        match self {
            Self::Table(_, members) | Self::Images(_, members) => visit_numbered(members, Autoencoder::visit, visitor),
            Self::Inpainter(_, network) => visit_numbered(slice::from_mut(&mut **network), Inpainter::visit, visitor),
        }
    }
}

/// A model with its settings and training metadata, as `model.safetensors` holds it. It has no training rows.
#[derive(Clone, Debug)]
pub struct Fitted {
    /// The model itself.
    pub model: Model,
    /// The settings that it was trained with.
    pub config: Config,
    /// The steps that it was trained for.
    pub step: usize,
    /// The map from evidence to p-values, once a run with a normalised likelihood has finished.
    pub calibration: Option<Calibration>,
    /// The [`Data::fingerprint`] of the training data, which tells it apart from new data.
    pub training_data: Option<u64>,
    /// Which rows each member trained on. Files before format 5 derive it from the seed.
    pub(crate) split: Option<Split>,
    /// Whether a hash of each row's content chose its members, as in a model that is trained for scoring. The split is
    /// then not kept, since it would tell which rows there were.
    pub(crate) is_split_by_content: bool,
    /// The correlated residual of a table's model, once its run has finished.
    pub(crate) residual: Option<Arc<Residual>>,
}

/// The autoencoders of a [`Fitted`] model, with their settings.
#[derive(Clone, Copy)]
pub struct Ensemble<'a> {
    /// The ensemble members, of which there is at least one.
    pub members: &'a [Autoencoder],
    /// The settings that the members share.
    pub config: &'a Config,
    pub(crate) residual: Option<&'a Residual>,
}

impl Fitted {
    /// A trainer's model as it stands, with these as its `members` unless it is an inpainter.
    pub(crate) fn of(trainer: &Trainer, schema: &Schema, members: Vec<Autoencoder>) -> Self {
        let (model, config) = (Model::new(schema.clone(), members, trainer.inpainter()), trainer.config.clone());
        let (step, is_split_by_content) = (trainer.progress.step, trainer.split.is_by_content);
        let split = (!is_split_by_content).then(|| trainer.split.clone());
        Self { model, config, step, calibration: None, training_data: None, split, is_split_by_content, residual: None }
    }

    /// The schema of the training data, by which new data is read for the model.
    pub fn schema(&self) -> Schema {
        match &self.model {
            Model::Table(fields, _) => Schema::Table(fields.clone()),
            Model::Images(pixels, _) | Model::Inpainter(pixels, _) => Schema::Images(pixels.clone()),
        }
    }

    /// The table's columns. It fails for a model of images.
    pub fn fields(&self) -> Result<&Fields> {
        let Model::Table(fields, _) = &self.model else { return Err(needs("a table")) };
        Ok(fields)
    }

    /// The images' shape and scale. It fails for a model of a table.
    pub fn pixels(&self) -> Result<&Pixels> {
        let (Model::Images(pixels, _) | Model::Inpainter(pixels, _)) = &self.model else { return Err(needs("images")) };
        Ok(pixels)
    }

    /// The model's autoencoders. It fails for an inpainter.
    pub fn ensemble(&self) -> Result<Ensemble<'_>> {
        let problem = "this model is an inpainter, and only fills holes. Use ⟨inpaint⟩, or train without its ⟨preset⟩";
        match &self.model {
            Model::Table(_, members) | Model::Images(_, members) => {
                Ok(Ensemble { members, config: &self.config, residual: self.residual.as_deref() })
            }
            Model::Inpainter(..) => Err(Error::Data(problem.into())),
        }
    }

    /// Whether `data` is known to be the training data, with its columns in any order.
    pub fn was_trained_on(&self, data: &Data) -> bool {
        self.training_data.is_some_and(|hash| hash == self.schema().fingerprint(data))
    }

    /// How the training `data` was split among the members.
    pub(crate) fn split(&self, data: &dyn Dataset) -> Cow<'_, Split> {
        let hashes = (0..data.count()).map(|row| data.hash(row));
        match self.is_split_by_content {
            true => Cow::Owned(Split::by_content(hashes, self.config.split.refits, self.config.seed)),
            false => self.split_by_position(data.count()),
        }
    }

    /// The split of this many `rows` of training data, unless it was by their content.
    pub fn split_by_position(&self, rows: usize) -> Cow<'_, Split> {
        let stored = self.split.as_ref().filter(|split| split.rows == rows);
        stored.map_or_else(|| Cow::Owned(self.config.split.random(rows, self.config.seed)), Cow::Borrowed)
    }

    /// The smallest p-value that a new row can get, if the model has a calibration.
    pub fn min_p_value(&self) -> Option<f64> {
        self.calibration.as_ref().map(|calibration| calibration.min_p_value(self.is_split_by_content))
    }

    /// Whether imputations rest on Markov chains alone. A residual gives those only the weight that they have earned.
    pub fn imputes_by_chains(&self) -> bool {
        self.residual.is_none()
    }

    /// The number of the networks' weights.
    pub fn weight_count(&self) -> usize {
        count_values(|visitor| self.model.clone().visit(visitor))
    }
}

fn needs(kind: &str) -> Error {
    Error::Data(format!("this takes a model that was trained on {kind}"))
}
