//! Elementwise operations: activations, arithmetic, comparisons and logic.

use burn::tensor::activation::{gelu, hard_sigmoid, log_sigmoid, relu};
use burn::tensor::{Bool, Tensor};

use super::constant::Constant;
use super::element::Element;
use super::layout::common_shape;
use super::program::{Program, Var};
use super::proto::Node;
use super::{Problem, Value, ensure, fold};
use crate::Matrix;
use crate::net::{Activation, activate};

const RECTIFIERS: &[&str] = &["Elu", "Gelu", "HardSwish", "LeakyRelu", "Mish", "Relu", "Selu", "Softplus", "Swish"];
const SIGMOIDS: &[&str] = &["Erf", "HardSigmoid", "Sigmoid", "Tanh"];
const FUNCTIONS: &[&str] = &["Abs", "Cos", "Exp", "Log", "Neg", "Not", "Reciprocal", "Sin", "Sqrt"];
const ARITHMETIC: &[&str] = &["Add", "Div", "Mod", "Mul", "PRelu", "Pow", "Sub"];
const COMPARISONS: &[&str] = &["Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"];
const LOGIC: &[&str] = &["And", "Or", "Xor"];

/// How many inputs an elementwise operation may have, or `None` for any other operation.
pub fn arity(name: &str) -> Option<std::ops::RangeInclusive<usize>> {
    match name {
        _ if [RECTIFIERS, SIGMOIDS, FUNCTIONS].iter().any(|group| group.contains(&name)) => Some(1..=1),
        _ if [ARITHMETIC, COMPARISONS, LOGIC].iter().any(|group| group.contains(&name)) => Some(2..=2),
        "Where" => Some(3..=3),
        "Max" | "Min" => Some(1..=64),
        _ => None,
    }
}

/// The type of an operation's result.
fn element(name: &str, inputs: &[&Value]) -> Problem<Element> {
    let elements = Vec::from_iter(inputs.iter().map(|it| it.element()));
    let (condition, operands) = elements.split_at(usize::from(name == "Where"));
    let (first, is_logic) = (operands[0], name == "Not" || LOGIC.contains(&name));
    // Tracing can leave a double beside a single. Both are computed as singles.
    let agree = name == "Pow" || operands.iter().all(|it| *it == first || it.is_wide_float() && first.is_wide_float());
    let is_suitable = matches!(name, "Equal" | "Where") || is_logic == (first == Element::Boolean);
    let fits = agree && is_suitable && condition.iter().all(|it| *it == Element::Boolean);
    ensure(fits, "its inputs' types do not fit it. Cast them")?;
    Ok(if COMPARISONS.contains(&name) { Element::Boolean } else { first })
}

/// Applies an operation that has an [`arity`].
pub fn apply(program: &mut Program, node: &Node, inputs: &[&Value]) -> Problem<Value> {
    let name = node.operation.as_str();
    ensure(arity(name).is_some_and(|it| it.contains(&inputs.len())), "it has the wrong number of inputs")?;
    let (element, shape) = (element(name, inputs)?, common_shape(inputs.iter().map(|it| it.shape()))?);
    let Some(first) = inputs.iter().find_map(|it| it.var()) else {
        let constants = Vec::from_iter(inputs.iter().filter_map(|it| it.constant()));
        return fold::apply(node, &constants, shape, element).map(Value::Constant);
    };
    let var = program.broadcast(first.clone(), &shape)?;
    let result = match (name, inputs) {
        ("Max" | "Min", [_]) => var,
        (_, [_]) => match activation(node) {
            Some(activation) => program.activate(var, activation),
            None => program.map(var, function(node)),
        },
        ("Pow", [_, Value::Constant(Constant { values, .. })]) if values.len() == 1 => {
            let power = values[0] as f32;
            program.map(var, move |x| x.powf_scalar(power))
        }
        ("Max" | "Min", [_, Value::Constant(Constant { values, .. })]) if values.len() == 1 => {
            let (bound, is_lower) = (values[0] as f32, name == "Max");
            program.map(var, move |x| if is_lower { x.clamp_min(bound) } else { x.clamp_max(bound) })
        }
        ("Add", [Value::Constant(it), _] | [_, Value::Constant(it)]) => affine(program, var, it, |it| (1.0, it))?,
        ("Mul", [Value::Constant(it), _] | [_, Value::Constant(it)]) => affine(program, var, it, |it| (it, 0.0))?,
        ("Sub", [Value::Constant(it), _]) => affine(program, var, it, |it| (-1.0, it))?,
        ("Sub", [_, Value::Constant(it)]) => affine(program, var, it, |it| (1.0, -it))?,
        ("Div", [_, Value::Constant(it)]) => affine(program, var, it, |it| (it.recip(), 0.0))?,
        _ => combine(program, name, var, inputs)?,
    };
    Value::of_var(Var { element, ..result })
}

/// Arithmetic with a constant, whose values each give a scale and a shift. A layer can often take those in.
fn affine(program: &mut Program, var: Var, constant: &Constant, rule: fn(f64) -> (f64, f64)) -> Problem<Var> {
    let (scale, shift): (Vec<_>, Vec<_>) = program.per_example(constant, &var.shape)?.into_iter().map(rule).unzip();
    Ok(program.rescale(var, &scale, &shift))
}

/// The operation as an activation of the fused kernels, if it is one.
fn activation(node: &Node) -> Option<Activation> {
    Some(match node.operation.as_str() {
        "Relu" => Activation::LeakyRelu(0.0),
        "LeakyRelu" => Activation::LeakyRelu(node.float("alpha", 0.01)),
        "Abs" => Activation::LeakyRelu(-1.0),
        "Tanh" => Activation::Tanh,
        "Sigmoid" => Activation::Sigmoid,
        "Swish" if node.float("alpha", 1.0) == 1.0 => Activation::Silu,
        _ => return None,
    })
}

fn softplus(x: Matrix) -> Matrix {
    -log_sigmoid(-x)
}

/// An operation with one input.
pub fn function(node: &Node) -> Box<dyn Fn(Matrix) -> Matrix + Send + Sync> {
    if let Some(activation) = activation(node) {
        return Box::new(move |x| activate(activation, x));
    }
    let alpha = |default: f32| node.float("alpha", default);
    match node.operation.as_str() {
        "Cos" => Box::new(Matrix::cos),
        "Erf" => Box::new(Matrix::erf),
        "Exp" => Box::new(Matrix::exp),
        "Log" => Box::new(Matrix::log),
        "Neg" => Box::new(|x| -x),
        "Not" => Box::new(|x| 1.0 - x),
        "Reciprocal" => Box::new(Matrix::recip),
        "Sin" => Box::new(Matrix::sin),
        "Sqrt" => Box::new(Matrix::sqrt),
        "Softplus" => Box::new(softplus),
        "Mish" => Box::new(|x| softplus(x.clone()).tanh() * x),
        "HardSwish" => Box::new(|x| hard_sigmoid(x.clone(), 1.0 / 6.0, 0.5) * x),
        "Gelu" if node.text("approximate") != b"tanh" => Box::new(gelu),
        "Gelu" => {
            Box::new(|x| (((x.clone().square() * 0.044_715 + 1.0) * x.clone() * 0.797_884_6).tanh() + 1.0) * x * 0.5)
        }
        "Swish" => {
            let slope = alpha(1.0);
            Box::new(move |x| activate(Activation::Sigmoid, x.clone() * slope) * x)
        }
        "HardSigmoid" => {
            let (slope, middle) = (alpha(0.2), node.float("beta", 0.5));
            Box::new(move |x| hard_sigmoid(x, slope.into(), middle.into()))
        }
        name @ ("Elu" | "Selu") => {
            let (floor, gain) = if name == "Elu" { (1.0, 1.0) } else { (1.673_263_2, 1.050_701) };
            let (floor, gain) = (alpha(floor), node.float("gamma", gain));
            Box::new(move |x| (relu(x.clone()) + ((-relu(-x)).exp() - 1.0) * floor) * gain)
        }
        name => unreachable!("{name} does not have one input"),
    }
}

/// 1 where `holds`, and 0 elsewhere. It is made from `source` to stay in the graph, should nothing else be used.
pub fn indicator(source: Matrix, holds: Tensor<2, Bool>) -> Matrix {
    source.mask_fill(holds.clone(), 1.0).mask_fill(holds.bool_not(), 0.0)
}

fn compare(x: &[Matrix], test: fn(Matrix, Matrix) -> Tensor<2, Bool>) -> Matrix {
    indicator(x[0].clone() + x[1].clone(), test(x[0].clone(), x[1].clone()))
}

/// The value that `beats` all the others, or NaN if any is.
fn extreme(x: &[Matrix], beats: fn(Matrix, Matrix) -> Tensor<2, Bool>) -> Matrix {
    x[1..].iter().cloned().fold(x[0].clone(), |best, it| {
        let wins = beats(it.clone(), best.clone()).bool_or(it.clone().is_nan());
        best.mask_where(wins, it)
    })
}

/// An operation with several operands. `like` is the first of them that is a variable, in the result's shape.
fn combine(program: &mut Program, name: &str, like: Var, inputs: &[&Value]) -> Problem<Var> {
    let function: fn(&[Matrix]) -> Matrix = match name {
        "Add" => |x| x[0].clone() + x[1].clone(),
        "Sub" => |x| x[0].clone() - x[1].clone(),
        "Mul" | "And" => |x| x[0].clone() * x[1].clone(),
        "Div" => |x| x[0].clone() / x[1].clone(),
        "Pow" => |x| x[0].clone().powf(x[1].clone()),
        "PRelu" => |x| relu(x[0].clone()) - relu(-x[0].clone()) * x[1].clone(),
        "Max" | "Or" => |x| extreme(x, Matrix::greater),
        "Min" => |x| extreme(x, Matrix::lower),
        "Equal" => |x| compare(x, Matrix::equal),
        "Xor" => |x| compare(x, Matrix::not_equal),
        "Greater" => |x| compare(x, Matrix::greater),
        "GreaterOrEqual" => |x| compare(x, Matrix::greater_equal),
        "Less" => |x| compare(x, Matrix::lower),
        "LessOrEqual" => |x| compare(x, Matrix::lower_equal),
        // It starts from the condition to stay in the graph, should both branches be constant.
        "Where" => |x| {
            let holds = x[0].clone().greater_scalar(0.5);
            x[0].clone().mask_where(holds.clone(), x[1].clone()).mask_where(holds.bool_not(), x[2].clone())
        },
        _ => return Err("it is supported on constants, but not on values that depend on the latents".into()),
    };
    let mut first = Some(like.slot);
    let mut slot = |value: &&Value| -> Problem<usize> {
        match value {
            Value::Constant(it) => Ok(program.constant(it, &like)?.slot),
            Value::Var(_) if first.take().is_some() => Ok(like.slot),
            Value::Var(it) => {
                let it = program.broadcast(it.clone(), &like.shape)?;
                Ok(program.reorder(it, like.order.clone()).slot)
            }
        }
    };
    let slots = inputs.iter().map(&mut slot).collect::<Problem<Vec<_>>>()?;
    program.is_nonlinear |= !matches!((name, inputs[0]), ("Add" | "Sub", _) | ("Where", Value::Constant(_)));
    Ok(program.step(like, slots, Box::new(function)))
}
