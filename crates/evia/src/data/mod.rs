//! Users' files, and the schema that turns their values into the model's units and back.

mod array;
mod idx;
mod npy;
mod output;
mod pixels;
mod read;
mod schema;

pub use array::{Array, Dtype, Values};
pub(crate) use output::PARTIAL_PREFIX;
pub use output::{Output, replace};
pub use pixels::Pixels;
pub use read::read;
pub use schema::{Dataset, Schema};
