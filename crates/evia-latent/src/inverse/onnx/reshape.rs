//! Operations that change a shape and leave the values in their order.

use super::constant::Constant;
use super::layout::place;
use super::proto::Node;
use super::{MAX_RANK, Problem, ensure};
use crate::len_of;

pub const OPERATIONS: &[&str] = &["Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"];

/// The shape after one of the [`OPERATIONS`].
pub fn apply(node: &Node, shape: &[usize], argument: Option<&Constant>) -> Problem<Vec<usize>> {
    let listed = argument.map(Constant::integers).transpose()?;
    let listed = listed.or_else(|| node.attribute("axes").map(|it| it.integers.clone()));
    ensure(listed.as_ref().is_none_or(|it| it.len() <= MAX_RANK), "it has too many axes")?;
    let places = |axes: &[i64], rank| axes.iter().map(|&axis| place(axis, rank)).collect::<Problem<Vec<_>>>();
    let result = match (node.operation.as_str(), listed) {
        ("Flatten", _) => {
            let axis = node.integer("axis", 1);
            let axis = if axis == shape.len() as i64 { shape.len() } else { place(axis, shape.len())? };
            vec![len_of(&shape[..axis]), len_of(&shape[axis..])]
        }
        ("Squeeze", None) => shape.iter().copied().filter(|&length| length != 1).collect(),
        ("Squeeze", Some(axes)) => {
            let axes = places(&axes, shape.len())?;
            (0..shape.len()).filter(|at| !axes.contains(at)).map(|at| shape[at]).collect()
        }
        ("Unsqueeze", Some(axes)) => {
            let (rank, mut rest) = (shape.len() + axes.len(), shape.iter().copied());
            let axes = places(&axes, rank)?;
            (0..rank).filter_map(|at| if axes.contains(&at) { Some(1) } else { rest.next() }).collect()
        }
        ("Reshape", Some(lengths)) => {
            let length = |(at, &length): (usize, &i64)| match length {
                0 if node.integer("allowzero", 0) == 0 => shape.get(at).copied().unwrap_or(0),
                -1 => 1,
                _ => length as usize,
            };
            let mut result: Vec<usize> = lengths.iter().enumerate().map(length).collect();
            if let Some(free) = lengths.iter().position(|&length| length == -1) {
                result[free] = len_of(shape) / len_of(&result).max(1);
            }
            result
        }
        ("Reshape" | "Unsqueeze", _) => return Err("it lacks its new shape".into()),
        _ => shape.to_vec(),
    };
    let fits = len_of(&result) == len_of(shape) && result.len() <= MAX_RANK;
    ensure(fits, "its new shape does not fit its input. Export with a batch of one")?;
    Ok(result)
}
