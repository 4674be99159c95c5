//! Migrations from earlier file format versions to the current one.

use nalgebra::{Cholesky, DMatrix};
use serde_json::{Map, Value, json};

/// Brings an older header up to date. A setting that it lacks gets the value under which the run goes on as it did.
pub fn header(header: &mut Map<String, Value>, version: u32) {
    let added_in_2 = json!({
        "leapfrog_steps": 4, "relaxation": 0.5, "divergence_weight": 0.0, "sinkhorn_blur": 0.1, "sinkhorn_steps": 20,
        "divergence": "w1", "spectral_norm": false, "residual_blocks": 3, "noise_channels": 2, "latent_channels": 4,
        "masks": "varied", "average_decay": 0.0, "generation_steps": 0,
    });
    let added_in_5 = json!({"residual": "independent", "residual_rows": 20_000, "trees": 64});
    let added = [(2, added_in_2), (4, json!({"widen_noise": false})), (5, added_in_5)];
    if let Some(Value::Object(config)) = header.get_mut("config") {
        let missing = added.iter().filter(|(since, _)| version < *since).filter_map(|(_, keys)| keys.as_object());
        missing.for_each(|keys| config.extend(keys.clone()));
    }
    if version < 3 {
        header.insert("fitted_priors".into(), json!([]));
    }
    if version < 4 {
        let hash = header.get("calibration").and_then(|it| it.get("training_data")).cloned();
        header.insert("training_data".into(), hash.into());
    }
}

/// Rebuilds the array `name` of a Gaussian from the arrays that `read` finds in a file before version 5.
///
/// A fitted prior was then stored by its principal axes, and a regression's inputs by their precision matrix.
pub fn gaussian(name: &str, size: usize, read: impl Fn(&str, &[usize]) -> Option<Vec<f32>>) -> Option<Vec<f32>> {
    match name.rsplit_once('.')? {
        ("inputs", "whitening") => {
            let precision = DMatrix::from_vec(size, size, read("inputs.precision", &[size; 2])?).cast::<f64>();
            // Column by column, the Cholesky factor is the whitening matrix row by row.
            Some(Cholesky::new_with_substitute(precision, 1e-6)?.unpack().cast().data.into())
        }
        (prior, "whitening") => {
            let (axes, sds) = (read(&format!("{prior}.axes"), &[size; 2])?, read(&format!("{prior}.sds"), &[1, size])?);
            Some(axes.iter().enumerate().map(|(at, entry)| entry / sds[at / size]).collect())
        }
        (_, "mean") => read(name, &[1, size]),
        _ => None,
    }
}
