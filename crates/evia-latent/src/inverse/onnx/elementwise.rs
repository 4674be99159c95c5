//! Elementwise operations: activations and arithmetic.

use burn::tensor::activation::{gelu, hard_sigmoid, log_sigmoid, relu};

use super::program::{Compute, Program, Var};
use super::proto::Node;
use super::{Problem, Value, ensure};
use crate::net::Activation;
use crate::{Matrix, matrix};

const RECTIFIERS: &[&str] =
    &["Elu", "Gelu", "HardSwish", "LeakyRelu", "Mish", "PRelu", "Relu", "Selu", "Softplus", "Swish"];
const SIGMOIDS: &[&str] = &["Erf", "HardSigmoid", "Sigmoid", "Tanh"];
const ARITHMETIC: &[&str] = &["Abs", "Add", "Clip", "Div", "Exp", "Greater", "Mul", "Neg", "Pow", "Sub", "Where"];

pub fn supports(operation: &str) -> bool {
    [RECTIFIERS, SIGMOIDS, ARITHMETIC].iter().any(|group| group.contains(&operation))
}

fn softplus(x: Matrix) -> Matrix {
    -log_sigmoid(-x)
}

fn elu(x: Matrix, floor: f32) -> Matrix {
    relu(x.clone()) + ((-relu(-x)).exp() - 1.0) * floor
}

/// Applies an elementwise operation. `var` is one of its `inputs`.
pub fn apply(program: &mut Program, node: &Node, var: Var, inputs: &[Option<&Value>]) -> Problem<Var> {
    let scalar = |at: usize, default: f32| match inputs.get(at).copied().flatten() {
        None => Ok(default),
        Some(Value::Constant(it)) if it.values.len() == 1 => Ok(it.values[0] as f32),
        Some(_) => Err("its second and third inputs must be single constants".to_owned()),
    };
    let alpha = |default: f32| node.float("alpha", default);
    let function: Box<dyn Fn(Matrix) -> Matrix + Send + Sync> = match node.operation.as_str() {
        "Relu" => return Ok(program.activate(var, Activation::LeakyRelu(0.0))),
        "LeakyRelu" => return Ok(program.activate(var, Activation::LeakyRelu(alpha(0.01)))),
        "Abs" => return Ok(program.activate(var, Activation::LeakyRelu(-1.0))),
        "Tanh" => return Ok(program.activate(var, Activation::Tanh)),
        "Sigmoid" => return Ok(program.activate(var, Activation::Sigmoid)),
        "Swish" if alpha(1.0) == 1.0 => return Ok(program.activate(var, Activation::Silu)),
        "Neg" => Box::new(|x| -x),
        "Exp" => Box::new(Matrix::exp),
        "Erf" => Box::new(Matrix::erf),
        "Softplus" => Box::new(softplus),
        "Mish" => Box::new(|x| softplus(x.clone()).tanh() * x),
        "HardSwish" => Box::new(|x| hard_sigmoid(x.clone(), 1.0 / 6.0, 0.5) * x),
        "Gelu" if node.text("approximate") != b"tanh" => Box::new(gelu),
        "Gelu" => {
            Box::new(|x| (((x.clone().square() * 0.044_715 + 1.0) * x.clone() * 0.797_884_6).tanh() + 1.0) * x * 0.5)
        }
        "HardSigmoid" => {
            let (slope, middle) = (alpha(0.2), node.float("beta", 0.5));
            Box::new(move |x| hard_sigmoid(x, slope.into(), middle.into()))
        }
        name @ ("Elu" | "Selu") => {
            let (floor, gain) = if name == "Elu" { (1.0, 1.0) } else { (1.673_263_2, 1.050_701) };
            let (floor, gain) = (alpha(floor), node.float("gamma", gain));
            Box::new(move |x| elu(x, floor) * gain)
        }
        "Clip" => {
            let (low, high) = (scalar(1, node.float("min", f32::MIN))?, scalar(2, node.float("max", f32::MAX))?);
            Box::new(move |x| x.clamp_min(low).clamp_max(high))
        }
        "Pow" => {
            let power = scalar(1, 1.0)?;
            Box::new(move |x| x.powf_scalar(power))
        }
        _ => return combine(program, node, var, inputs),
    };
    let slot = var.slot;
    Ok(program.nonlinear(var, Box::new(move |slots| function(slots[slot].clone()))))
}

/// An operation with several operands.
fn combine(program: &mut Program, node: &Node, var: Var, inputs: &[Option<&Value>]) -> Problem<Var> {
    let (name, inputs) = (node.operation.as_str(), Vec::from_iter(inputs.iter().flatten().copied()));
    // Arithmetic with a constant is an affine map, which a layer can often take in.
    type Rule = fn(f64) -> f64;
    let (constant, scale, shift): (_, Rule, Rule) = match (name, &inputs[..]) {
        ("Add", [Value::Constant(it), _] | [_, Value::Constant(it)]) => (it, |_| 1.0, |it| it),
        ("Mul", [Value::Constant(it), _] | [_, Value::Constant(it)]) => (it, |it| it, |_| 0.0),
        ("Sub", [Value::Constant(it), _]) => (it, |_| -1.0, |it| it),
        ("Sub", [_, Value::Constant(it)]) => (it, |_| 1.0, |it| -it),
        ("Div", [_, Value::Constant(it)]) => (it, f64::recip, |_| 0.0),
        _ => return broadcast_operands(program, name, var, &inputs),
    };
    let values = constant.broadcast(&var.shape)?;
    let [scale, shift] = [scale, shift].map(|of| Vec::from_iter(values.iter().copied().map(of)));
    Ok(program.rescale(var, &scale, &shift))
}

/// An operation with several operands, other than affine arithmetic with a constant.
fn broadcast_operands(program: &mut Program, name: &str, var: Var, inputs: &[&Value]) -> Problem<Var> {
    let function: fn(Matrix, Matrix, Matrix) -> Matrix = match (name, inputs.len()) {
        ("Add", 2) => |a, b, _| a + b,
        ("Sub", 2) => |a, b, _| a - b,
        ("Mul", 2) => |a, b, _| a * b,
        ("Div", 2) => |a, b, _| a / b,
        ("PRelu", 2) => |x, slope, _| relu(x.clone()) - relu(-x) * slope,
        // The last term keeps the result in the graph, should the output depend on nothing else.
        ("Greater", 2) => |a, b, _| (a.clone() - b).inner().greater_scalar(0.0).float() + a * 0.0,
        ("Where", 3) => |choice, a, b| choice.clone() * a + (1.0 - choice) * b,
        _ => return Err("it is not supported in this form".into()),
    };
    let mut operand = |value: &&Value| -> Problem<Compute> {
        match value {
            Value::Constant(it) => {
                let row = matrix(var.arrange(&it.broadcast(&var.shape)?), var.order.len());
                Ok(Box::new(move |_| row.clone()))
            }
            Value::Var(it) => {
                ensure(it.shape == var.shape, "its inputs must have one shape")?;
                let slot = program.reorder(it.clone(), var.order.clone()).slot;
                Ok(Box::new(move |slots| slots[slot].clone()))
            }
        }
    };
    let operands = inputs.iter().map(&mut operand).collect::<Problem<Vec<_>>>()?;
    let last = operands.len() - 1;
    let compute: Compute = Box::new(move |all| function(operands[0](all), operands[1](all), operands[last](all)));
    Ok(if matches!(name, "Add" | "Sub") { program.affine(var, compute) } else { program.nonlinear(var, compute) })
}
