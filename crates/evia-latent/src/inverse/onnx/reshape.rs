//! Operations that change a shape and leave the values in their order.

use super::constant::Constant;
use super::proto::Node;
use super::{Problem, count, ensure};

pub const OPERATIONS: &[&str] = &["Cast", "Dropout", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"];

/// The shape after one of the [`OPERATIONS`]. `batch` is the length that the export had where `shape` has 1.
pub fn apply(node: &Node, shape: &[usize], argument: Option<&Constant>, batch: Option<i64>) -> Problem<Vec<usize>> {
    let listed = node.attribute("axes").map(|it| it.integers.clone());
    let listed = argument.map(|it| it.values.iter().map(|&it| it as i64).collect()).or(listed);
    let place = |axis: i64, rank: usize| (if axis < 0 { axis + rank as i64 } else { axis }) as usize;
    let result = match (node.operation.as_str(), listed) {
        ("Flatten", _) => {
            let axis = place(node.integer("axis", 1), shape.len());
            let (outer, inner) = shape.split_at_checked(axis).ok_or("its axis is out of range")?;
            vec![count(outer)?, count(inner)?]
        }
        ("Squeeze", axes) => {
            let is_named =
                |at: usize| axes.as_ref().is_none_or(|axes| axes.iter().any(|&it| place(it, shape.len()) == at));
            (0..shape.len()).filter(|&at| shape[at] != 1 || !is_named(at)).map(|at| shape[at]).collect()
        }
        ("Unsqueeze", Some(axes)) if axes.len() <= 8 => {
            let (rank, mut rest) = (shape.len() + axes.len(), shape.iter().copied());
            let is_new = |at: usize| axes.iter().any(|&axis| place(axis, rank) == at);
            (0..rank).filter_map(|at| if is_new(at) { Some(1) } else { rest.next() }).collect()
        }
        ("Reshape", Some(lengths)) => {
            let length = |(at, &length): (usize, &i64)| match length {
                0 => shape.get(at).copied().unwrap_or(0),
                _ if length == -1 || at == 0 && Some(length) == batch => 1,
                _ => length as usize,
            };
            let mut result: Vec<usize> = lengths.iter().enumerate().map(length).collect();
            if let Some(free) = lengths.iter().position(|&length| length == -1) {
                result[free] = count(shape)? / count(&result)?.max(1);
            }
            result
        }
        ("Reshape" | "Unsqueeze", _) => return Err("its shape must be a constant".into()),
        _ => shape.to_vec(),
    };
    ensure(count(&result)? == count(shape)?, "it mixes the examples of a batch. Export with a batch of one")?;
    Ok(result)
}
