//! The experiments of `evia reproduce`. Figures, tables and equations are the EVIA paper's unless stated otherwise.

mod alignment;
mod benchmark;
mod chart;
mod cifar;
mod classifier;
mod context;
mod cost;
mod faces;
mod faces_bounds;
mod grid;
mod landscape;
mod mnist_bounds;
mod quality;
mod six_modes;
mod stopwatch;
mod subplots;
mod toy;
mod trial;
mod two_modes;
mod uci;

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use evia::Result;
use evia::task::Watcher;
use serde_json::Value;

use self::context::Context;

#[derive(Clone, Copy, ValueEnum)]
enum Experiment {
    /// EVIA paper, Figure 1: EVIA against a WAE on a multimodal landscape
    Landscape,
    /// EVIA paper, Figure 2: Algorithms 1 and 2 on a prior with six modes
    SixModes,
    /// EVIA paper, Figures 7 and 8: EVIA against the baselines on a bimodal posterior
    TwoModes,
    /// EVIA paper, Table 2: the time that each method adds to a training step
    Cost,
    /// EVIA paper, Figures 3 and 9: the latent space of MNIST. --data has MNIST's four gzipped IDX files
    Mnist,
    /// EVIA paper, Figure 4: the latent space of Fashion-MNIST. --data has Fashion-MNIST's four gzipped IDX files
    Fashion,
    /// EVIA paper, Figure 5: generating faces. --data is a folder of photographs
    Faces,
    /// EVIA paper, Table 1 and Figure 6: inpainting. --data has the folders cifar10 and cifar100, in the binary layout
    Cifar,
    /// Bounds paper: lower and upper bounds on a known log evidence, by number of samples and temperature
    BoundsToy,
    /// Bounds paper: regression on the UCI data sets. --data has NAME/data.csv and NAME/test_rows.txt for each
    Uci,
    /// Bounds paper: training with each bound on binarised MNIST. --data has its gzipped IDX files
    MnistBounds,
    /// Bounds paper: training with each bound on photographs. --data is a folder of them
    FacesBounds,
}

impl Experiment {
    fn needs_data(self) -> bool {
        !matches!(self, Self::Landscape | Self::SixModes | Self::TwoModes | Self::Cost | Self::BoundsToy)
    }
}

/// An experiment to run, with the arguments of `evia reproduce`.
#[derive(Args)]
pub struct Reproduce {
    /// The experiment to run
    name: Experiment,
    /// The folder for the tables and figures. Run the same command again to resume
    #[arg(long, short, value_name = "DIR")]
    out: PathBuf,
    /// The folder with the experiment's data
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Use the paper's scale, which takes days on a small machine
    #[arg(long)]
    full: bool,
    /// Run only the parts whose names begin with one of these. The tables show all parts that are done
    #[arg(long, value_name = "PART,...", value_delimiter = ',')]
    only: Vec<String>,
    /// Train every model for this many steps, as a quick test
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    steps: Option<u32>,
}

impl Reproduce {
    /// Runs the experiment, and returns its tables as JSON and its page of results as Markdown.
    pub fn run(self, seed: u64, watcher: &mut dyn Watcher) -> Result<(Value, String)> {
        let mut ctx = Context::open(&self, seed, watcher)?;
        match self.name {
            Experiment::Landscape => landscape::run(&mut ctx),
            Experiment::SixModes => six_modes::run(&mut ctx),
            Experiment::TwoModes => two_modes::run(&mut ctx),
            Experiment::Cost => cost::run(&mut ctx),
            Experiment::Mnist => alignment::run(&mut ctx, "mnist"),
            Experiment::Fashion => alignment::run(&mut ctx, "fashion"),
            Experiment::Faces => faces::run(&mut ctx),
            Experiment::Cifar => cifar::run(&mut ctx),
            Experiment::BoundsToy => toy::run(&mut ctx),
            Experiment::Uci => uci::run(&mut ctx),
            Experiment::MnistBounds => mnist_bounds::run(&mut ctx),
            Experiment::FacesBounds => faces_bounds::run(&mut ctx),
        }?;
        ctx.close()
    }
}
