//! Autoencoders that answer with a posterior, not a point.
//!
//! [`task`] holds what the command line does, on the files that [`data`] reads and the models that [`run`] saves, under
//! the settings in [`config`]. [`bound`], [`inverse`] and [`sampler`] are also of use on their own. Nothing prints, and
//! work runs on the current Rayon pool.

mod chains;
mod chunks;
mod dataset;
mod images;
pub mod inverse;
mod model;
mod regression;
pub mod report;
pub mod run;
mod score;
mod table;
pub mod task;
mod watcher;

use chunks::{check_size, chunk_rows, in_chunks, in_shared_chunks};
use dataset::{Dataset, Prepared};
pub use evia_core::{Error, OPTIONS, Result, distributed, reword};
pub use evia_latent::{bound, config, device, instruction_set, posterior, random, sampler, tensor};
use model::{Ensemble, Fitted, Model};
use watcher::Watcher;
pub use {evia_data as data, evia_stats as stats};
