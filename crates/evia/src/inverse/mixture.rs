//! Reads a Gaussian mixture prior from TOML or JSON.

use std::path::Path;

use evia_latent::inverse::onnx::MAX_LATENTS;
use serde::Deserialize;

use crate::inverse::{Mixture, Part};
use crate::{Error, Result};

const MIXTURE: &str = "Write each Gaussian as\n[[component]]\nweight = 0.7\nmean = [2.0, 0.0]\nsd = 0.5";
/// The most entries in all of a mixture's covariances.
const MAX_COVARIANCE_ENTRIES: usize = 1 << 26;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(alias = "components")]
    component: Vec<Component>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Component {
    weight: Option<f64>,
    mean: Numbers,
    #[serde(alias = "std")]
    sd: Option<Numbers>,
    #[serde(alias = "cov")]
    covariance: Option<Vec<Vec<f64>>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a number or a list of numbers is expected")]
enum Numbers {
    One(f64),
    Each(Vec<f64>),
}

impl Numbers {
    fn list(&self, len: usize) -> Vec<f64> {
        match self {
            Self::One(value) => vec![*value; len],
            Self::Each(values) => values.clone(),
        }
    }
}

/// Parses a JSON list of components, which have the keys that they have in a TOML file.
pub(super) fn from_json(json: &str) -> Result<Mixture> {
    let keys = "Give each Gaussian a `mean`, an `sd` or a `covariance`, and perhaps a `weight`";
    let components = serde_json::from_str(json).map_err(|error| Error::Data(format!("the prior: {error}. {keys}")));
    assemble(components?, Path::new("the prior"))
}

pub(super) fn read(path: &Path) -> Result<Mixture> {
    let text = std::fs::read_to_string(path).map_err(Error::io("read", path))?;
    let file: Written = toml::from_str(&text).map_err(|error| Error::file(path, format!("{error}{MIXTURE}")))?;
    assemble(file.component, path)
}

fn assemble(components: Vec<Component>, path: &Path) -> Result<Mixture> {
    if components.iter().any(|it| it.mean.list(1).len() > MAX_LATENTS) {
        return Err(Error::file(path, format!("a mean is past the limit of {MAX_LATENTS} latents. Use fewer")));
    }
    if components.iter().map(|it| it.mean.list(1).len().pow(2)).sum::<usize>() > MAX_COVARIANCE_ENTRIES {
        return Err(Error::file(path, "its covariances are past the limit of 2^26 entries. Use fewer components"));
    }
    let has_weights = components.first().is_some_and(|first| first.weight.is_some());
    let part = |(it, number): (&Component, usize)| {
        let refuse = |problem: &str| Err(Error::Data(format!("component {number} {problem}")));
        let (mean, is_weighted) = (it.mean.list(1), it.weight.is_some());
        let latents = mean.len();
        let covariance = match (it.sd.as_ref().map(|sd| sd.list(latents)), &it.covariance) {
            _ if is_weighted != has_weights => return refuse("differs: give all a `weight`, or none"),
            (Some(sd), None) if sd.len() == latents && sd.iter().all(|&it| it > 0.0) => {
                (0..latents * latents).map(|at| f64::from(at % (latents + 1) == 0) * sd[at / latents].powi(2)).collect()
            }
            (None, Some(rows)) if rows.iter().all(|row| row.len() == latents) => rows.concat(),
            _ => return refuse("needs either a positive `sd`, for all latents or for each, or a square `covariance`"),
        };
        Ok(Part { weight: it.weight.unwrap_or(1.0), mean, covariance })
    };
    let parts = components.iter().zip(1..).map(part).collect::<Result<Vec<_>>>();
    parts.and_then(|parts| Mixture::new(&parts)).map_err(|error| Error::file(path, error))
}
