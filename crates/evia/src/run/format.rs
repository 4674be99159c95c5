//! Named arrays and a JSON header in a safetensors file, which holds no code.

use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::Xxh3;

use evia_data::write_file;
use evia_latent::settings::Settings;
use evia_latent::{Visitor, WeightLimit};
use evia_stats::Split;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{RunFile, migrate};
use crate::table::Residual;
use crate::{Error, Result};

/// The version of the files that this build writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 5;

/// All metadata sits under one key, since the library writes several in an order that varies.
const KEY: &str = "evia";

const NO_CHECKSUM: &str = "0000000000000000";

/// The name of the array of a [`Split`].
const SPLIT: &str = "split.weights";
/// The name of the array that holds a table's residual, in MessagePack. Its trees have no fixed shape.
const RESIDUAL: &str = "residual";

#[derive(Deserialize, Serialize)]
pub struct Envelope<T> {
    pub format_version: u32,
    /// The XXH3 hash of the whole file, in hexadecimal, with zeros in this place. Files before format 5 have none.
    checksum: Option<String>,
    pub kind: String,
    content: T,
}

/// Settings as a file holds them: flat, by their keys in `config.toml`, however they are grouped in memory.
#[derive(Deserialize, Serialize)]
pub struct SavedSettings(Value);

impl SavedSettings {
    pub fn of(settings: &impl Settings) -> Self {
        Self(json!(settings))
    }
}

/// Replaces a file with the bytes that [`encode`] gave, unless it failed.
pub fn write(path: &Path, bytes: Result<Vec<u8>>) -> Result<()> {
    let bytes = bytes.map_err(|error| Error::file(path, format!("it was left as it was, since {error}")))?;
    write_file(path, &bytes)
}

/// The bytes of a file of this `kind`, with the arrays that `walk` visits. It fails if any value is not finite.
pub fn encode(
    kind: &str,
    header: impl Serialize,
    split: Option<&Split>,
    residual: Option<&Residual>,
    walk: impl FnOnce(&mut Visitor),
) -> Result<Vec<u8>> {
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
        (name.as_str(), TensorView::new(Dtype::F32, shape.clone(), bytes).expect("a walk gives true shapes"))
    });
    let residual = residual.map(|residual| rmp_serde::to_vec(residual).expect("plain data"));
    let bytes = [(SPLIT, split.map(|split| &split.weights)), (RESIDUAL, residual.as_ref())];
    let views = views.chain(
        bytes
            .into_iter()
            .filter_map(|(name, bytes)| Some((name, TensorView::new(Dtype::U8, vec![bytes?.len()], bytes?).ok()?))),
    );
    let envelope = Envelope {
        format_version: FORMAT_VERSION,
        checksum: Some(NO_CHECKSUM.into()),
        kind: kind.to_owned(),
        content: header,
    };
    let unsavable = |error| Error::Data(format!("the header cannot be saved ({error}). Use plainer, fewer names"));
    let json = serde_json::to_string(&envelope).map_err(|error| unsavable(error.to_string()))?;
    let bytes = safetensors::serialize(views, Some([(KEY.to_owned(), json)].into()));
    let mut bytes = bytes.map_err(|error| unsavable(error.to_string()))?;
    let (place, checksum) = checksum(&bytes).expect("the envelope has a place for it");
    bytes[place].copy_from_slice(checksum.as_bytes());
    Ok(bytes)
}

/// Where a file's checksum stands, and what it should be.
fn checksum(bytes: &[u8]) -> Option<(Range<usize>, String)> {
    // The envelope is JSON within a string of JSON.
    const KEY: &[u8] = br#"\"checksum\":\""#;
    let start = bytes.windows(KEY.len()).position(|window| window == KEY)? + KEY.len();
    let (place, mut hasher) = (start..start + NO_CHECKSUM.len(), Xxh3::new());
    [&bytes[..start], NO_CHECKSUM.as_bytes(), bytes.get(place.end..)?].into_iter().for_each(|part| hasher.update(part));
    Some((place, format!("{:016x}", hasher.digest())))
}

/// An opened file, whose header has been brought up to the current version.
pub struct Stored {
    /// The name by which messages call it.
    path: PathBuf,
    bytes: Vec<u8>,
    pub envelope: Envelope<Value>,
}

impl Stored {
    fn new(path: &Path, bytes: Vec<u8>) -> Result<Self> {
        let foreign = || Error::file(path, "it is another kind of file, not an evia model. Give a run folder");
        let truncated = || Error::file(path, "it is truncated. Copy it again, or restore it with ⟨resume⟩");
        let (_, metadata) = SafeTensors::read_metadata(&bytes).map_err(|error| match error {
            SafeTensorError::MetadataIncompleteBuffer | SafeTensorError::HeaderTooSmall => truncated(),
            SafeTensorError::InvalidHeaderLength if bytes.get(8) == Some(&b'{') => truncated(),
            _ => foreign(),
        })?;
        let header = metadata.metadata().as_ref().and_then(|entries| entries.get(KEY)).ok_or_else(foreign)?;
        let mut envelope: Envelope<Value> = serde_json::from_str(header).map_err(|error| damaged(path, error))?;
        let version = envelope.format_version;
        if version > FORMAT_VERSION {
            let problem = format!("it has the newer format version {version}, and this evia reads {FORMAT_VERSION}");
            return Err(Error::file(path, problem + ". Upgrade evia"));
        }
        let has_checksum = version >= 5 || envelope.checksum.is_some();
        if has_checksum && checksum(&bytes).is_none_or(|(_, found)| Some(found) != envelope.checksum) {
            return Err(damaged(path, "its checksum does not match"));
        }
        envelope.content.as_object_mut().into_iter().for_each(|header| migrate::header(header, version));
        Ok(Self { path: path.to_owned(), bytes, envelope })
    }

    pub fn read(path: &Path) -> Result<Self> {
        Self::new(path, std::fs::read(path).map_err(Error::io("read", path))?)
    }

    /// The model file that a run folder holds, or that `path` is.
    pub fn model_at(path: &Path) -> Result<Self> {
        let file = if path.is_dir() { RunFile::Model.within(path) } else { path.to_owned() };
        if path.is_dir() && !file.exists() {
            return Err(Error::file(path, "it holds no model. Train into it, or finish its run with ⟨resume⟩"));
        }
        Self::read(&file)
    }

    pub fn in_memory(bytes: Vec<u8>) -> Result<Self> {
        Self::new(Path::new("the saved model"), bytes)
    }

    pub fn damaged(&self, cause: impl Display) -> Error {
        damaged(&self.path, cause)
    }

    pub fn limit(&self) -> WeightLimit {
        WeightLimit(self.bytes.len() / size_of::<f32>())
    }

    /// The header, if the file is of this `kind`.
    pub fn header<T: DeserializeOwned>(&self, kind: &str) -> Result<T> {
        let Envelope { kind: own, content, .. } = &self.envelope;
        if own != kind {
            let problem = format!("it is another kind of file: an evia {own}, where this command takes a {kind}");
            return Err(Error::file(&self.path, problem + ". Only ⟨regress⟩ takes a regression"));
        }
        T::deserialize(content).map_err(|error| self.damaged(error))
    }

    /// The checked settings that were `saved` in the header.
    pub fn settings<S: Settings>(&self, saved: SavedSettings) -> Result<S> {
        let settings = S::deserialize(saved.0).map_err(|error| self.damaged(error))?;
        settings.check().map(|()| settings).map_err(|error| self.damaged(error))
    }

    /// The header's split among this many `members`, with its weights.
    pub fn split(&self, split: Option<Split>, members: usize) -> Result<Option<Split>> {
        let Some(mut split) = split else { return Ok(None) };
        let weights = SafeTensors::deserialize(&self.bytes).and_then(|arrays| arrays.tensor(SPLIT));
        split.weights = weights.map_err(|error| self.damaged(error))?.data().to_vec();
        if split.is_valid(members) { Ok(Some(split)) } else { Err(self.damaged("its split does not fit its ensemble")) }
    }

    /// A table's residual, if the file has one.
    pub fn residual(&self) -> Result<Option<Residual>> {
        let array = SafeTensors::deserialize(&self.bytes).and_then(|arrays| arrays.tensor(RESIDUAL)).ok();
        array.map(|array| rmp_serde::from_slice(array.data()).map_err(|error| self.damaged(error))).transpose()
    }

    /// Overwrites every array that `walk` visits with the stored array of that name.
    pub fn fill(&self, walk: impl FnOnce(&mut Visitor)) -> Result<()> {
        let arrays = SafeTensors::deserialize(&self.bytes).map_err(|error| self.damaged(error))?;
        let read = |name: &str, shape: &[usize]| {
            let array = arrays.tensor(name).ok().filter(|it| it.dtype() == Dtype::F32 && it.shape() == shape)?;
            Some(Vec::from_iter(array.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes))))
        };
        let mut faulty = None;
        walk(&mut |name, shape, values| {
            let older = || (self.envelope.format_version < 5).then(|| migrate::gaussian(name, shape[0], read))?;
            let found = read(name, shape).or_else(older).unwrap_or_default();
            if found.len() == values.len() && found.iter().all(|value| value.is_finite()) {
                values.copy_from_slice(&found);
            } else {
                faulty = Some(format!("the array {name} is missing, misshapen or not finite"));
            }
        });
        faulty.map_or(Ok(()), |cause| Err(self.damaged(cause)))
    }
}

fn damaged(path: &Path, cause: impl Display) -> Error {
    Error::file(path, format!("it is damaged ({cause}). Copy it again, or train again"))
}
