//! Named arrays and a JSON header in a safetensors file, which holds no code.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::RunFile;
use crate::data::replace;
use crate::net::Room;
use crate::tensor::Visitor;
use crate::{Error, Result};

/// The version of the files that this build writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 4;

/// All metadata sits under one key, since the library writes several in an order that varies.
const KEY: &str = "evia";

#[derive(Deserialize, Serialize)]
struct Envelope<T> {
    format_version: u32,
    kind: String,
    content: T,
}

pub fn write(path: &Path, kind: &str, header: impl Serialize, walk: impl FnOnce(&mut Visitor)) -> Result<()> {
    let bytes = encode(kind, header, walk)
        .map_err(|error| Error::file(path, format!("it was left as it was, since {error}")))?;
    replace(path, |file| file.write_all(&bytes))
}

pub fn encode(kind: &str, header: impl Serialize, walk: impl FnOnce(&mut Visitor)) -> Result<Vec<u8>> {
    let mut arrays = Vec::new();
    let mut finite = true;
    walk(&mut |name, shape, values| {
        finite &= values.iter().all(|value| value.is_finite());
        let bytes: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        arrays.push((name.to_owned(), shape.to_vec(), bytes));
    });
    if !finite {
        return Err(Error::Data("the new weights are not finite. Lower `learning_rate`".into()));
    }
    let views = arrays.iter().filter(|(.., bytes)| !bytes.is_empty()).map(|(name, shape, bytes)| {
        (name, TensorView::new(Dtype::F32, shape.clone(), bytes).expect("a walk gives true shapes"))
    });
    let unfit =
        |error: &dyn Display| Error::Data(format!("the header cannot be saved ({error}). Use plainer, fewer names"));
    let envelope = Envelope { format_version: FORMAT_VERSION, kind: kind.to_owned(), content: header };
    let metadata = HashMap::from([(KEY.to_owned(), serde_json::to_string(&envelope).map_err(|it| unfit(&it))?)]);
    safetensors::serialize(views, Some(metadata)).map_err(|it| unfit(&it))
}

/// The bytes of a file, with the name by which messages call it.
pub struct Stored {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

/// The kind of model that a run folder or a model file holds, and the version of its format.
pub fn identify(path: &Path) -> Result<(String, u32)> {
    let envelope = open(&Stored::model_at(path)?, "model")?;
    Ok((envelope.kind, envelope.format_version))
}

fn open(Stored { path, bytes }: &Stored, kind: &str) -> Result<Envelope<Value>> {
    let foreign = || Error::file(path, format!("it is another kind of file, not an evia {kind}. Give a run folder"));
    let truncated = || Error::file(path, "it is truncated. Copy it again, or restore it with `evia train --resume`");
    let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(|error| match error {
        SafeTensorError::MetadataIncompleteBuffer | SafeTensorError::HeaderTooSmall => truncated(),
        SafeTensorError::InvalidHeaderLength if bytes.get(8) == Some(&b'{') => truncated(),
        _ => foreign(),
    })?;
    let header = metadata.metadata().as_ref().and_then(|entries| entries.get(KEY)).ok_or_else(foreign)?;
    let envelope: Envelope<Value> = serde_json::from_str(header).map_err(|error| damaged(path, error))?;
    if envelope.format_version > FORMAT_VERSION {
        let version = envelope.format_version;
        let problem =
            format!("it has the newer format version {version}, and this evia reads {FORMAT_VERSION}. Upgrade evia");
        return Err(Error::file(path, problem));
    }
    Ok(envelope)
}

pub fn header<T: DeserializeOwned>(stored: &Stored, kind: &str) -> Result<T> {
    let (mut envelope, path) = (open(stored, kind)?, &stored.path);
    if envelope.kind != kind {
        let problem =
            format!("it is another kind of file: an evia {}, where this command takes a {kind}", envelope.kind);
        return Err(Error::file(path, problem + ". Only `evia regress` takes a regression"));
    }
    migrate(&mut envelope);
    serde_json::from_value(envelope.content).map_err(|error| damaged(path, error))
}

/// Brings an older header up to date. A setting that it lacks gets the value under which the run goes on as it did.
fn migrate(envelope: &mut Envelope<Value>) {
    let added_in_2 = json!({
        "leapfrog_steps": 4, "relaxation": 0.5, "divergence_weight": 0.0, "sinkhorn_blur": 0.1, "sinkhorn_steps": 20,
        "divergence": "w1", "spectral_norm": false, "residual_blocks": 3, "noise_channels": 2, "latent_channels": 4,
        "masks": "varied", "average_decay": 0.0, "generation_steps": 0,
    });
    let (version, Value::Object(header)) = (envelope.format_version, &mut envelope.content) else { return };
    for (since, added) in [(2, added_in_2), (4, json!({"widen_noise": false}))] {
        if let (true, Some(Value::Object(config)), Value::Object(added)) =
            (version < since, header.get_mut("config"), added)
        {
            config.extend(added);
        }
    }
    if version < 3 {
        header.insert("fitted_priors".into(), json!([]));
    }
    if version < 4 {
        let hash = header.get("calibration").and_then(|it| it.get("training_data")).cloned();
        header.insert("training_data".into(), hash.into());
    }
}

pub fn damaged(path: &Path, cause: impl Display) -> Error {
    Error::file(path, format!("it is damaged ({cause}). Copy it again, or train again"))
}

impl Stored {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { bytes: std::fs::read(path).map_err(Error::io("read", path))?, path: path.to_owned() })
    }

    /// The model file that a run folder holds, or that `path` is.
    pub fn model_at(path: &Path) -> Result<Self> {
        Self::read(&RunFile::model_at(path)?)
    }

    pub fn in_memory(bytes: Vec<u8>) -> Self {
        Self { path: "the saved model".into(), bytes }
    }

    pub(super) fn room(&self) -> Room {
        Room(self.bytes.len() / size_of::<f32>())
    }

    /// Overwrites every array of a walk with the stored one of its name.
    pub fn fill(&self, walk: impl FnOnce(&mut Visitor)) -> Result<()> {
        let arrays = SafeTensors::deserialize(&self.bytes).map_err(|error| damaged(&self.path, error))?;
        let mut faulty = None;
        walk(&mut |name, shape, values| {
            let stored = arrays.tensor(name).ok().filter(|it| it.dtype() == Dtype::F32 && it.shape() == shape);
            let stored = stored.iter().flat_map(|it| it.data().as_chunks().0).map(|&bytes| f32::from_le_bytes(bytes));
            let filled = values.iter_mut().zip(stored).map(|(slot, value)| *slot = value).count();
            if filled < values.len() || values.iter().any(|value| !value.is_finite()) {
                faulty = Some(format!("the array {name} is missing, misshapen or not finite"));
            }
        });
        faulty.map_or(Ok(()), |cause| Err(damaged(&self.path, cause)))
    }
}
