//! Fused CPU passes through chains of dense, convolution and transposed-convolution layers.
//!
//! Rows go through a network in tiles of [`LANES`], one row to a vector lane. Every layer is then the same
//! operation, a sum of broadcast weights times whole vectors, so narrow layers waste no lanes, padding costs
//! nothing, and a row's result does not depend on its neighbours or on the number of threads.
//!
//! [`Chain`] plans a network and [`Chain::pack`] lays out its weights. [`Packed::evaluate`] takes each tile forward,
//! through a caller's cost and back while it is in cache. [`Packed::record`] and [`Packed::backward`] are the two
//! halves of an operation for an autodiff system.
//!
//! ```
//! use evia_kernels::{Activation, Chain, Layer};
//!
//! let chain = Chain::new(vec![Layer::dense(2, 1, Activation::Identity)]);
//! let line = chain.pack(&[3.0, -1.0, 0.5]);
//! assert_eq!(line.forward(&[1.0, 1.0, 2.0, 0.0]), [2.5, 6.5]);
//! ```

mod adam;
mod chain;
mod lanes;
mod layer;
pub mod math;
mod pass;
mod product;
mod simd;
mod weight_gradient;
mod winograd;
mod wiring;

pub use adam::AdamStep;
pub use chain::{Chain, Packed};
pub use lanes::{LANES, Lanes, Tiles};
pub use layer::{Activation, Layer, Link, Window};
pub use pass::{Gradients, Recording, Wanted};
pub use simd::{instruction_set, vectorized};
