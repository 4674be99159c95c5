//! Values that do not depend on the latents: weights, and the arithmetic on shapes that an exporter leaves in.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path};
use std::rc::Rc;

use super::element::Element;
use super::layout::Selection;
use super::proto::{Node, Tensor};
use super::{Problem, count, ensure};

#[derive(Clone)]
pub struct Constant {
    pub shape: Vec<usize>,
    pub values: Rc<[f64]>,
    pub element: Element,
}

impl Constant {
    pub fn scalar(value: f64, element: Element) -> Self {
        Self { shape: Vec::new(), values: [value].into(), element }
    }

    pub fn list(values: impl Iterator<Item = f64>, element: Element) -> Self {
        let values: Rc<[f64]> = values.collect();
        Self { shape: vec![values.len()], values, element }
    }

    /// Any `values`, rounded or truncated to this type.
    pub fn converted(shape: Vec<usize>, values: Vec<f64>, element: Element) -> Problem<Self> {
        Ok(Self { shape, values: values.into_iter().map(|it| element.convert(it)).collect::<Problem<_>>()?, element })
    }

    /// `folder` is where any external data lies.
    pub fn read(tensor: &Tensor, folder: &Path) -> Problem<Self> {
        let shape: Vec<usize> = tensor.shape.iter().map(|&axis| axis as usize).collect();
        let (len, element) = (count(&shape)?, Element::numbered(tensor.element.into())?);
        let size = element.bytes();
        let external = (!tensor.external.is_empty()).then(|| external(tensor, folder, len * size)).transpose()?;
        let little_endian = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let bits = (external.as_ref().unwrap_or(&tensor.raw).chunks_exact(size).map(little_endian))
            .chain(tensor.floats.iter().map(|it| it.to_bits().into()))
            .chain(tensor.doubles.iter().map(|it| it.to_bits()))
            .chain(tensor.shorts.iter().map(|&it| it as u64))
            .chain(tensor.longs.iter().map(|&it| it as u64))
            .chain(tensor.unsigned.iter().copied());
        let values: Rc<[f64]> = bits.map(|bits| element.decode(bits)).collect();
        ensure(values.len() == len, "some weights are truncated. Copy it again, with any .data file beside it")?;
        Ok(Self { shape, values, element })
    }

    /// The value in a node's attribute.
    pub fn of(node: &Node, folder: &Path) -> Problem<Self> {
        let attribute = node.attributes.first().ok_or("it has no value")?;
        match (attribute.name.as_str(), &attribute.tensor) {
            (_, Some(tensor)) => Self::read(tensor, folder),
            ("value_int", _) => Ok(Self::scalar(attribute.integer as f64, Element::INT64)),
            ("value_float", _) => Ok(Self::scalar(attribute.float.into(), Element::Float32)),
            ("value_ints", _) => Ok(Self::list(attribute.integers.iter().map(|&it| it as f64), Element::INT64)),
            ("value_floats", _) => Ok(Self::list(attribute.floats.iter().map(|&it| it.into()), Element::Float32)),
            _ => Err("its value is not a number".into()),
        }
    }

    /// The values as lengths, axes or indices.
    pub fn integers(&self) -> Problem<Vec<i64>> {
        ensure(matches!(self.element, Element::Integer { .. }), "its shapes and indices must be integers")?;
        Ok(self.values.iter().map(|&it| it as i64).collect())
    }

    /// The values broadcast to `shape`, by NumPy's rules.
    pub fn broadcast(&self, shape: &[usize]) -> Problem<Vec<f64>> {
        Ok(Selection::broadcast(&self.shape, shape)?.sources.into_iter().map(|source| self.values[source]).collect())
    }
}

/// PyTorch keeps large weights in a file beside the network.
fn external(tensor: &Tensor, folder: &Path, len: usize) -> Problem<Vec<u8>> {
    let entry = |key: &str| tensor.external.iter().find(|it| it.key == key).map(|it| it.value.as_str());
    let name = Path::new(entry("location").unwrap_or_default());
    let is_inside = name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    ensure(is_inside, "it names weights outside its own folder. Export it again")?;
    let (path, mut bytes) = (folder.join(name), Vec::new());
    let read = File::open(&path).and_then(|mut file| {
        file.seek(SeekFrom::Start(entry("offset").and_then(|it| it.parse().ok()).unwrap_or(0)))?;
        file.take(len as u64).read_to_end(&mut bytes)
    });
    read.map_err(|error| format!("its weights are in {}: {error}. Keep that file beside it", path.display()))?;
    Ok(bytes)
}
