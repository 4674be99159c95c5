//! Readers and writers of tables and images, and the schema that maps their values to a model's units and back.

mod array;
mod encoding;
mod idx;
pub mod images;
mod mapped;
mod npy;
mod output;
mod read;
mod reading;
mod results;
mod schema;
pub mod table;

pub use array::{Array, Dtype, Values};
use evia_core::{Error, Result, distributed, len_of};
pub use mapped::Mapped;
pub use output::{LOCK, Output, PARTIAL_PREFIX, replace, write_file};
pub use read::{Data, Problem, extension, read, read_array, read_numbers};
pub use reading::Reading;
pub use results::Entry;
pub use schema::Schema;
