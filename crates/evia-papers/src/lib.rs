//! The experiments of the two papers, a file for each, as `evia reproduce` runs them.

mod alignment;
mod chart;
mod cifar;
mod classifier;
mod contest;
mod cost;
mod faces;
mod faces_bounds;
mod lab;
mod landscape;
mod mnist_bounds;
mod panels;
mod plane;
mod quality;
mod six_modes;
mod stopwatch;
mod toy;
mod trial;
mod two_modes;
mod uci;

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use evia::Result;
use evia::task::Watcher;
use serde_json::Value;

use self::lab::Lab;

#[derive(Clone, Copy, ValueEnum)]
enum Experiment {
    /// Figure 1: EVIA and a WAE on one landscape
    Landscape,
    /// Figure 2: both algorithms on a prior of six modes
    SixModes,
    /// Figures 7 and 8: a posterior of two modes, beside the baselines
    TwoModes,
    /// Table 2: the time that each method adds to a step
    Cost,
    /// Figures 3 and 9. --data has MNIST's four gzipped IDX files
    Mnist,
    /// Figure 4. --data has Fashion-MNIST's four gzipped IDX files
    Fashion,
    /// Figure 5. --data is a folder of photographs
    Faces,
    /// Table 1 and Figure 6. --data has the folders cifar10 and cifar100, in the binary layout
    Cifar,
    /// Lower and upper bounds against K and T, beside the truth
    BoundsToy,
    /// Bayesian regression on the UCI sets. --data has NAME/data.csv and NAME/test_rows.txt for each
    Uci,
    /// The bounds on binarised MNIST. --data has its gzipped IDX files
    MnistBounds,
    /// The bounds on photographs. --data is a folder of them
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
    /// The experiment
    name: Experiment,
    /// The folder for its tables and figures. Run the same command again to carry on after a stop
    #[arg(long, short, value_name = "DIR")]
    out: PathBuf,
    /// The folder of its data
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Use the paper's scale, which takes days on a small machine
    #[arg(long)]
    full: bool,
    /// Run only the parts whose names begin with one of these. The tables show all parts that are done
    #[arg(long, value_name = "PART,...", value_delimiter = ',')]
    only: Vec<String>,
    /// Give every model this many steps, for a trial
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    steps: Option<u32>,
}

impl Reproduce {
    /// Runs it, and returns its tables as JSON and its page of results as Markdown.
    pub fn run(self, seed: u64, watcher: &mut dyn Watcher) -> Result<(Value, String)> {
        let mut lab = Lab::open(&self, seed, watcher)?;
        match self.name {
            Experiment::Landscape => landscape::run(&mut lab),
            Experiment::SixModes => six_modes::run(&mut lab),
            Experiment::TwoModes => two_modes::run(&mut lab),
            Experiment::Cost => cost::run(&mut lab),
            Experiment::Mnist => alignment::run(&mut lab, "mnist"),
            Experiment::Fashion => alignment::run(&mut lab, "fashion"),
            Experiment::Faces => faces::run(&mut lab),
            Experiment::Cifar => cifar::run(&mut lab),
            Experiment::BoundsToy => toy::run(&mut lab),
            Experiment::Uci => uci::run(&mut lab),
            Experiment::MnistBounds => mnist_bounds::run(&mut lab),
            Experiment::FacesBounds => faces_bounds::run(&mut lab),
        }?;
        lab.close()
    }
}
