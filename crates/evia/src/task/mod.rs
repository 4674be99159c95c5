//! Whole jobs, as the command line and Python run them, for both tables and images.

mod budget;
mod compare;
mod encode;
mod latent_view;
mod outputs;
mod plan;
mod run;
mod session;
mod summary;
mod train;

pub use compare::{Candidate, Comparison, Difference, RankedModel, compare};
pub use encode::encode;
pub use outputs::Outputs;
pub use plan::{Plan, introduce, needs_model, read};
pub use run::Run;
pub use session::Trained;
pub use summary::summarise;
pub use train::{Purpose, TrainRequest, deadline, resume, train, train_for, train_in_memory};

pub use crate::chunks::check_size;
pub use crate::images::inpaint::{Inpainted, inpaint, require_uncertainty};
pub use crate::images::sample::{decode_images, interpolate_images, reconstruct_images, sample_images};
pub use crate::inverse::solve::{Problem, Solution};
pub use crate::regression::{Accuracy, NewRows, Prediction, RegressionPlan, accuracy, predict};
pub use crate::run::ColumnCheck;
pub use crate::score::{RowScore, Scores, TrainingRows, WorstCell, evidences, score, score_training_data};
pub use crate::table::impute::{imputations, impute, reconstruct_table};
pub use crate::table::sample::{decode_table, sample_table};
pub use crate::watcher::Watcher;
