//! Readers and writers of tables and images, and the schema that maps their values to a model's units and back.

mod array;
mod encoding;
mod idx;
pub mod images;
mod input;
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
pub use input::STANDARD_STREAM;
pub use mapped::Mapped;
pub use output::{LOCK, Output, PARTIAL_PREFIX, is_stream, replace, require_writable, resolve, write_file};
pub use read::{Data, Problem, extension, read, read_array, read_numbers, split_name};
pub use reading::Reading;
pub use results::{Entry, RESULT_FORMATS};
pub use schema::Schema;
