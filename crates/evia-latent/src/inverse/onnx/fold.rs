//! Constant folding: elementwise operations whose inputs are all constant, in the arithmetic of their type.

use super::constant::Constant;
use super::element::{Element, MAX_EXACT};
use super::proto::Node;
use super::{Problem, elementwise, ensure};
use crate::{doubles, singles};

/// The result of `node`, which has this `shape` and `element` type.
pub fn apply(node: &Node, inputs: &[&Constant], shape: Vec<usize>, element: Element) -> Problem<Constant> {
    let operands = inputs.iter().map(|it| it.broadcast(&shape)).collect::<Problem<Vec<_>>>()?;
    let is_whole = !inputs[0].element.is_float();
    let Some(rule) = rule(node, is_whole) else {
        ensure(!is_whole && operands.len() == 1 && !operands[0].is_empty(), "it is not supported on these constants")?;
        let row = singles(operands[0].iter().copied(), operands[0].len());
        return Constant::converted(shape, doubles(elementwise::function(node)(row)), element);
    };
    let only_selects = matches!(&*node.operation, "Max" | "Min" | "Where");
    let mut own = vec![0.0; operands.len()];
    let mut results = Vec::with_capacity(operands[0].len());
    for at in 0..operands[0].len() {
        own.iter_mut().zip(&operands).for_each(|(own, all)| *own = all[at]);
        results.push(rule(&own));
        let is_too_large = || own.iter().chain(&results[at..]).any(|it| it.abs() >= MAX_EXACT);
        ensure(!is_whole || only_selects || !is_too_large(), "its whole numbers are past the limit of 2^53")?;
    }
    Constant::converted(shape, results, element)
}

/// One value of the result, from one of each operand. Activations and the like have no rule here.
fn rule(node: &Node, is_whole: bool) -> Option<fn(&[f64]) -> f64> {
    Some(match node.operation.as_str() {
        "Abs" => |x| x[0].abs(),
        "Neg" => |x| -x[0],
        "Reciprocal" => |x| x[0].recip(),
        "Sqrt" => |x| x[0].sqrt(),
        "Add" => |x| x[0] + x[1],
        "Sub" => |x| x[0] - x[1],
        "Mul" | "And" => |x| x[0] * x[1],
        "Div" if is_whole => |x| (x[0] - x[0] % x[1]) / x[1],
        "Div" => |x| x[0] / x[1],
        "Mod" if node.integer("fmod", 0) != 0 => |x| x[0] % x[1],
        // The remainder takes the divisor's sign.
        "Mod" => |x| x[0] % x[1] + if x[0] % x[1] * x[1] < 0.0 { x[1] } else { 0.0 },
        "Pow" => |x| x[0].powf(x[1]),
        "PRelu" => |x| if x[0] > 0.0 { x[0] } else { x[0] * x[1] },
        "Max" | "Or" => |x| x.iter().fold(x[0], |most, &it| if it > most || it.is_nan() { it } else { most }),
        "Min" => |x| x.iter().fold(x[0], |least, &it| if it < least || it.is_nan() { it } else { least }),
        "Equal" => |x| f64::from(x[0] == x[1]),
        "Xor" => |x| f64::from(x[0] != x[1]),
        "Greater" => |x| f64::from(x[0] > x[1]),
        "GreaterOrEqual" => |x| f64::from(x[0] >= x[1]),
        "Less" => |x| f64::from(x[0] < x[1]),
        "LessOrEqual" => |x| f64::from(x[0] <= x[1]),
        "Not" => |x| 1.0 - x[0],
        "Where" => |x| if x[0] != 0.0 { x[1] } else { x[2] },
        _ => return None,
    })
}
