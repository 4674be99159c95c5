//! Users' files, and the schema that turns their values into the model's units and back.

mod array;
mod encoding;
mod idx;
pub mod images;
mod mapped;
mod mixture;
mod npy;
mod onnx;
mod output;
mod problem;
mod read;
mod reading;
mod results;
mod schema;
pub mod table;

pub use array::{Array, Dtype, Values};
pub use mapped::Mapped;
pub(crate) use output::{LOCK, PARTIAL_PREFIX};
pub use output::{Output, replace};
pub use problem::{Given, ProblemReader};
pub use read::{Data, read, read_array};
pub use reading::Reading;
pub use results::Entry;
pub use schema::{Dataset, Schema};
