//! The papers' experiments, a file for each.

mod cost;
mod faces;
mod lab;
mod landscape;
mod mnist;
mod plane;
mod six_modes;
mod toy;
mod trial;
mod two_modes;
mod uci;

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use evia::Result;

use self::lab::Lab;
use crate::console::Console;
use crate::options::Global;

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
    pub fn run(self, global: &Global, console: &mut Console) -> Result<()> {
        let mut lab = Lab::open(&self, global.seed(), console)?;
        match self.name {
            Experiment::Landscape => landscape::run(&mut lab),
            Experiment::SixModes => six_modes::run(&mut lab),
            Experiment::TwoModes => two_modes::run(&mut lab),
            Experiment::Cost => cost::run(&mut lab),
            Experiment::BoundsToy => toy::run(&mut lab),
            Experiment::Uci => uci::run(&mut lab),
            Experiment::MnistBounds => mnist::run(&mut lab),
            Experiment::FacesBounds => faces::run(&mut lab),
        }?;
        lab.close()
    }
}
