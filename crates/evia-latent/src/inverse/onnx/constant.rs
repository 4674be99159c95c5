//! Values that do not depend on the latents: weights, and the arithmetic on shapes that an exporter leaves in.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path};
use std::rc::Rc;

use super::proto::{Node, Tensor};
use super::{Problem, count, ensure};

#[derive(Clone)]
pub struct Constant {
    pub shape: Vec<usize>,
    pub values: Rc<[f64]>,
    is_integer: bool,
}

impl Constant {
    /// A list of whole numbers.
    pub fn list(values: impl Iterator<Item = f64>) -> Self {
        let values: Rc<[f64]> = values.collect();
        Self { shape: vec![values.len()], values, is_integer: true }
    }

    /// `folder` is where any external data lies.
    pub fn read(tensor: &Tensor, folder: &Path) -> Problem<Self> {
        let shape: Vec<usize> = tensor.shape.iter().map(|&axis| axis as usize).collect();
        let len = count(&shape)?;
        let size = match tensor.element {
            1 | 6 => 4,
            7 | 11 => 8,
            _ => return Err("some weights are not float32 or float64. Call .float() on the network first".into()),
        };
        let external = (!tensor.external.is_empty()).then(|| external(tensor, folder, len * size)).transpose()?;
        let raw = external.as_ref().unwrap_or(&tensor.raw);
        let (short, long) = (raw.as_chunks::<4>().0.iter().copied(), raw.as_chunks::<8>().0.iter().copied());
        let values: Rc<[f64]> = match tensor.element {
            1 => short.map(f32::from_le_bytes).chain(tensor.floats.iter().copied()).map(f64::from).collect(),
            6 => short.map(i32::from_le_bytes).chain(tensor.shorts.iter().copied()).map(f64::from).collect(),
            7 => long.map(i64::from_le_bytes).chain(tensor.longs.iter().copied()).map(|it| it as f64).collect(),
            _ => long.map(f64::from_le_bytes).chain(tensor.doubles.iter().copied()).collect(),
        };
        ensure(values.len() == len, "some weights are truncated. Copy it again, with any .data file beside it")?;
        Ok(Self { shape, values, is_integer: matches!(tensor.element, 6 | 7) })
    }

    /// The value of a `Constant` node.
    pub fn of(node: &Node, folder: &Path) -> Problem<Self> {
        let attribute = node.attributes.first().ok_or("it has no value")?;
        let floats = attribute.floats.iter().copied().map(f64::from);
        let scalar = |value: f64, is_integer| Self { shape: Vec::new(), values: [value].into(), is_integer };
        match (attribute.name.as_str(), &attribute.tensor) {
            (_, Some(tensor)) => Self::read(tensor, folder),
            ("value_int", _) => Ok(scalar(attribute.integer as f64, true)),
            ("value_float", _) => Ok(scalar(attribute.float.into(), false)),
            ("value_ints", _) => Ok(Self::list(attribute.integers.iter().map(|&it| it as f64))),
            ("value_floats", _) => Ok(Self { is_integer: false, ..Self::list(floats) }),
            _ => Err("its value is not a number".into()),
        }
    }

    /// The values broadcast to `shape`, by NumPy's rules.
    pub fn broadcast(&self, shape: &[usize]) -> Problem<Vec<f64>> {
        let mut own = self.shape.iter().rev().copied();
        let axes: Vec<(usize, usize)> = shape.iter().rev().map(|&axis| (axis, own.next().unwrap_or(1))).collect();
        let fits = own.all(|axis| axis == 1) && axes.iter().all(|&(axis, own)| own == axis || own == 1);
        ensure(fits, "a constant does not fit the shape of one example")?;
        let entry = |mut place: usize| {
            let (mut at, mut stride) = (0, 1);
            for &(axis, own) in &axes {
                (at, stride, place) = (at + place % axis % own * stride, stride * own, place / axis);
            }
            self.values[at]
        };
        Ok((0..count(shape)?).map(entry).collect())
    }

    /// Constant folding: the result of an operation whose inputs are all constant.
    pub fn fold(node: &Node, inputs: &[&Self]) -> Problem<Self> {
        let is_list = inputs.iter().all(|it| it.shape.len() <= 1);
        let place = |list: &Self, at: f64| if at < 0.0 { at + list.values.len() as f64 } else { at } as usize;
        match (node.operation.as_str(), inputs) {
            ("Concat", _) if is_list => {
                let len: usize = inputs.iter().map(|it| it.values.len()).sum();
                ensure(len <= 1 << 16, "it is for shapes, not weights")?;
                Ok(Self::list(inputs.iter().flat_map(|it| it.values.iter().copied())))
            }
            ("Gather", [list, places]) if is_list => {
                let entries = places.values.iter().map(|&at| list.values.get(place(list, at)).copied());
                let values = entries.collect::<Option<_>>().ok_or("an index is too large")?;
                Ok(Self { shape: places.shape.clone(), values, ..Self::clone(list) })
            }
            ("Slice", [list, start, end, rest @ ..]) if is_list && rest.get(1).is_none_or(|it| *it.values == [1.0]) => {
                let [start, end] = [start, end].map(|it| it.values.first().map_or(0, |&at| place(list, at)));
                Ok(Self::list(list.values.iter().copied().take(end).skip(start)))
            }
            ("Transpose", [it @ Self { shape, values, .. }]) if shape.len() == 2 => {
                ensure(node.attribute("perm").is_none_or(|it| it.integers == [1, 0]), "it must swap two axes")?;
                let values = (0..values.len()).map(|at| values[at % shape[0] * shape[1] + at / shape[0]]).collect();
                Ok(Self { shape: vec![shape[1], shape[0]], values, ..Self::clone(it) })
            }
            (name @ ("Add" | "Sub" | "Mul" | "Div" | "Mod"), [a, b]) => {
                let larger = [a, b].into_iter().max_by_key(|it| (it.values.len(), it.shape.len())).expect("two");
                let combine = |(a, b): (f64, f64)| match name {
                    "Add" => a + b,
                    "Sub" => a - b,
                    "Mul" => a * b,
                    "Div" if larger.is_integer => (a / b).trunc(),
                    "Div" => a / b,
                    _ => a.rem_euclid(b),
                };
                let values = a.broadcast(&larger.shape)?.into_iter().zip(b.broadcast(&larger.shape)?).map(combine);
                Ok(Self { values: values.collect(), ..Self::clone(larger) })
            }
            _ => Err("it is not supported on these constants".into()),
        }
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
