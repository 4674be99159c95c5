//! The defaults for some data, and the user's changes to them. Each component declares its own settings.

mod defaults;
mod overrides;

pub use defaults::Profile;
pub use overrides::Overrides;

pub use crate::density::LikelihoodName;
pub use crate::layout::Layout;
pub use crate::method::MethodName;
pub use crate::sampler::SamplerName;
pub use crate::train::{Config, ResidualKind};
