//! All the settings of a run that trains an autoencoder or an inpainter.

use evia_stats::Split;

use crate::autoencoder::ModelSettings;
use crate::inpainter::{self, InpainterSettings};
use crate::method::{MethodSettings, StepSettings};
use crate::net::{NetworkName, OptimiserSettings};
use crate::posterior::PosteriorSettings;
use crate::{Result, choice, settings};

choice! {
    /// How the cells of a row depend on each other, beyond what the latents explain.
    ResidualKind {
        /// Not at all.
        Independent,
        /// Through mixtures of Gaussians with full covariances, and trees on what those miss.
        Correlated,
    }
}

settings! {
    /// The residual of a table's model, which is fitted after the networks.
    ResidualSettings {
        /// Its kind.
        residual: ResidualKind = ResidualKind::Independent,
        /// The most rows that it is fitted to.
        residual_rows: usize = 20_000 => Allowed(|it| (100..=200_000).contains(it), "from 100 to 200,000"),
        /// The trees in each of a column's forests, shared among the members.
        trees: usize = 64 => Allowed(|&it| it <= 256, "at most 256"),
    }
}

settings! {
    /// The size of the ensemble, and the rows that are held out.
    SplitSettings {
        /// The ensemble's members, each fitted to its own weighting of the rows.
        refits: usize = 1 => UP_TO_64,
        /// The fraction of rows that a lone member holds out.
        validation: f64 = 0.05 => Allowed(|it| (0.0..=0.5).contains(it), "from 0 to 0.5"),
    }
}

impl SplitSettings {
    /// The split of this many rows.
    pub fn random(&self, rows: usize, seed: u64) -> Split {
        Split::random(rows, self.refits, self.validation, seed)
    }
}

settings! {
    /// The settings of the training loop, with those of each component.
    Config {
        /// The seed of all randomness.
        seed: u64 = 0 => SEED,
        /// The validations in a row without progress that end a run. Zero runs every step.
        patience: usize = 0 => ITERATIONS,
        /// The steps between checkpoints.
        checkpoint_every: usize = 500 => STEPS,
        /// The fraction of a batch's rows that get extra cells masked, to show the encoder new patterns of missingness.
        thinning: f64 = 0.0 => FRACTION,
    } with {
        /// The method and its loss.
        method: MethodSettings,
        /// The ensemble.
        split: SplitSettings,
        /// How the weights are updated.
        optimiser: OptimiserSettings,
        /// The model.
        model: ModelSettings,
        /// The posterior and its sampler.
        posterior: PosteriorSettings,
        /// What an inpainter adds.
        inpainter: InpainterSettings,
        /// What a table's model adds.
        residual: ResidualSettings,
    } where Config::check_together
}

impl Config {
    /// The part of the settings that a step of training reads.
    pub fn for_step(&self) -> StepSettings<'_> {
        let Self { method, optimiser, model, posterior, .. } = self;
        StepSettings { method, optimiser, model, posterior, members: self.split.refits }
    }

    /// Whether the run trains the conditional inpainter, and not an autoencoder.
    pub fn is_inpainter(&self) -> bool {
        self.model.network.name == NetworkName::Unet
    }

    /// The number of steps that train the plain autoencoder.
    pub fn warmup_steps(&self) -> usize {
        (self.method.warmup * self.optimiser.steps as f64).round() as usize
    }

    /// The settings as a file that `--config` reads.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("checked settings are valid TOML")
    }

    fn check_together(&self) -> Result<()> {
        if self.is_inpainter() { inpainter::check(self.for_step()) } else { self.posterior.sampler.check_for(false) }?;
        self.for_step().check()
    }
}
