//! Operations that move, drop or repeat values, and compute none. Each is a list of where its values come from.

use super::constant::Constant;
use super::proto::Node;
use super::{Problem, count, ensure};

pub const OPERATIONS: &[&str] = &["Concat", "Expand", "Gather", "Slice", "Transpose"];

const OUT_OF_RANGE: &str = "an axis or an index is out of range";
const MISMATCH: &str = "its inputs' shapes do not fit together";

/// A result's shape, and for each of its values a place among those of the inputs, taken end to end.
pub struct Selection {
    pub shape: Vec<usize>,
    pub sources: Vec<usize>,
}

/// A place among `len`, where a negative one counts from the end.
pub fn place(at: i64, len: usize) -> Problem<usize> {
    let place = usize::try_from(if at < 0 { at + len as i64 } else { at });
    place.ok().filter(|&it| it < len).ok_or_else(|| OUT_OF_RANGE.into())
}

/// The shape to which some others broadcast, by NumPy's rules.
pub fn common_shape<'a>(shapes: impl IntoIterator<Item = &'a [usize]>) -> Problem<Vec<usize>> {
    let mut common = Vec::new();
    for shape in shapes {
        common.splice(..0, vec![1; shape.len().saturating_sub(common.len())]);
        for (length, &own) in common.iter_mut().rev().zip(shape.iter().rev()) {
            ensure(*length == 1 || own == 1 || own == *length, MISMATCH)?;
            *length = if own == 1 { *length } else { own };
        }
    }
    Ok(common)
}

/// An axis of a result: for each step along it, how far that is into the input's values.
type Axis = Vec<usize>;

fn axes_of(shape: &[usize]) -> Problem<Vec<Axis>> {
    count(shape)?;
    let axis = |at: usize| {
        let stride: usize = shape[at + 1..].iter().product();
        Vec::from_iter((0..shape[at]).map(|step| step * stride))
    };
    Ok((0..shape.len()).map(axis).collect())
}

impl Selection {
    fn along(axes: &[Axis]) -> Problem<Self> {
        let shape = Vec::from_iter(axes.iter().map(Vec::len));
        count(&shape)?;
        let widen = |starts: Vec<usize>, axis: &Axis| {
            starts.iter().flat_map(|start| axis.iter().map(move |offset| start + offset)).collect()
        };
        Ok(Self { shape, sources: axes.iter().fold(vec![0], widen) })
    }

    /// Values of the shape `own`, broadcast to `shape`.
    pub fn broadcast(own: &[usize], shape: &[usize]) -> Problem<Self> {
        ensure(common_shape([own, shape])? == shape, MISMATCH)?;
        count(shape)?;
        let axes = axes_of(&[&vec![1; shape.len() - own.len()][..], own].concat())?;
        let repeated = |(axis, &length): (Axis, _)| if axis.len() == length { axis } else { vec![0; length] };
        Self::along(&Vec::from_iter(axes.into_iter().zip(shape).map(repeated)))
    }

    /// One of the [`OPERATIONS`], on data of these `shapes`. The `arguments` are the node's further inputs.
    pub fn of(node: &Node, shapes: &[&[usize]], arguments: &[Option<&Constant>]) -> Problem<Self> {
        // Early opsets have attributes where later ones have inputs.
        let list = |at: usize, name: &str| match arguments.get(at).copied().flatten() {
            Some(argument) => argument.integers().map(Some),
            None => Ok(node.attribute(name).map(|it| it.integers.clone())),
        };
        let required = |at: usize, name: &str| list(at, name)?.ok_or_else(|| format!("it lacks its `{name}`"));
        let (shape, rank) = (shapes[0], shapes[0].len());
        let mut axes = axes_of(shape)?;
        match node.operation.as_str() {
            "Concat" => return Self::concatenation(shapes, place(node.integer("axis", 0), rank)?),
            "Expand" => {
                let wanted = Vec::from_iter(required(0, "shape")?.into_iter().map(|it| it as usize));
                return Self::broadcast(shape, &common_shape([shape, &wanted])?);
            }
            "Gather" => {
                let at = place(node.integer("axis", 0), rank)?;
                let offset = |index| Ok(axes[at][place(index, shape[at])?]);
                axes[at] = required(0, "indices")?.into_iter().map(offset).collect::<Problem<_>>()?;
                let indices = arguments.first().copied().flatten().ok_or("it lacks its `indices`")?;
                let shape = [&shape[..at], &indices.shape, &shape[at + 1..]].concat();
                count(&shape)?;
                return Ok(Self { shape, ..Self::along(&axes)? });
            }
            "Slice" => {
                let (starts, ends) = (required(0, "starts")?, required(1, "ends")?);
                let named = list(2, "axes")?.unwrap_or_else(|| (0..starts.len() as i64).collect());
                let steps = list(3, "steps")?.unwrap_or_else(|| vec![1; starts.len()]);
                let is_paired = [&ends, &named, &steps].iter().all(|it| it.len() == starts.len());
                ensure(is_paired && !steps.contains(&0), "each axis needs a start, an end and a step that is not 0")?;
                for (index, &axis) in named.iter().enumerate() {
                    let axis = &mut axes[place(axis, rank)?];
                    *axis = slice(axis, starts[index], ends[index], steps[index]);
                }
            }
            _ => {
                let order = node.attribute("perm").map(|it| it.integers.clone());
                let order = order.unwrap_or_else(|| (0..rank as i64).rev().collect());
                let is_permutation = order.len() == rank && (0..rank as i64).all(|axis| order.contains(&axis));
                ensure(is_permutation, "its `perm` must name each axis once")?;
                axes = order.iter().map(|&axis| std::mem::take(&mut axes[axis as usize])).collect();
            }
        }
        Self::along(&axes)
    }

    fn concatenation(shapes: &[&[usize]], axis: usize) -> Problem<Self> {
        let (outer, inner) = (&shapes[0][..axis], &shapes[0][axis + 1..]);
        let fits = |it: &&[usize]| it.len() == shapes[0].len() && it.starts_with(outer) && it.ends_with(inner);
        ensure(shapes.iter().all(fits), MISMATCH)?;
        let shape = [outer, &[shapes.iter().map(|it| it[axis]).sum()], inner].concat();
        let (mut sources, rows, inner) = (Vec::with_capacity(count(&shape)?), count(outer)?, count(inner)?);
        for row in 0..rows {
            let mut start = 0;
            for width in shapes.iter().map(|it| it[axis] * inner) {
                sources.extend(start + row * width..start + (row + 1) * width);
                start += rows * width;
            }
        }
        Ok(Self { shape, sources })
    }
}

/// `axis[start:end:step]`, as in Python.
pub fn slice(axis: &[usize], start: i64, end: i64, step: i64) -> Vec<usize> {
    let (len, stride) = (axis.len() as i64, step.unsigned_abs() as usize);
    // A backward slice leaves out its lower bound, and takes in its upper one.
    let bound = |at: i64| (if at < 0 { at + len } else { at }).saturating_add(i64::from(step < 0)).clamp(0, len);
    let between = |low: i64, high: i64| axis.get(bound(low) as usize..bound(high) as usize).unwrap_or_default();
    match step > 0 {
        true => between(start, end).iter().step_by(stride).copied().collect(),
        false => between(end, start).iter().rev().step_by(stride).copied().collect(),
    }
}
