//! One node of the graph: its result if that is constant, or else its steps in the program.

use std::path::Path;

use super::constant::Constant;
use super::element::Element;
use super::layout::{self, Selection};
use super::program::{Program, Var};
use super::proto::Node;
use super::{Problem, Value, count, elementwise, ensure, layers, reshape};

const LAYERS: &[&str] = &["BatchNormalization", "Conv", "ConvTranspose", "Gemm", "MatMul"];
const OTHERS: &[&str] = &["Cast", "CastLike", "Clip", "Constant", "ConstantOfShape", "Dropout", "Shape"];

pub fn supports(name: &str) -> bool {
    let groups = [LAYERS, OTHERS, layout::OPERATIONS, reshape::OPERATIONS];
    groups.iter().any(|group| group.contains(&name)) || elementwise::arity(name).is_some()
}

/// The node's first output. An input that is left out is `None`, and `folder` is where any external data lies.
pub fn apply(program: &mut Program, node: &Node, inputs: &[Option<&Value>], folder: &Path) -> Problem<Value> {
    let name = node.operation.as_str();
    if name == "Constant" {
        return Constant::of(node, folder).map(Value::Constant);
    }
    let [Some(first), rest @ ..] = inputs else { return Err("it lacks an input".into()) };
    let all = || inputs.iter().map(|it| it.ok_or("it lacks an input")).collect::<Result<Vec<_>, _>>();
    match name {
        _ if elementwise::arity(name).is_some() => return elementwise::apply(program, node, &all()?),
        "Concat" => return select(program, node, &all()?, &[]),
        "CastLike" => return cast(program, first, all()?.get(1).ok_or("it lacks an input")?.element()),
        "Clip" => return clip(program, node, first, rest),
        _ => {}
    }
    let is_fixed = rest.iter().flatten().all(|it| it.constant().is_some());
    ensure(is_fixed, "only its first input may depend on the latents")?;
    let arguments = Vec::from_iter(rest.iter().map(|it| it.and_then(Value::constant)));
    let argument = |at: usize| arguments.get(at).copied().flatten();
    match (name, first) {
        ("Cast", _) => cast(program, first, Element::numbered(node.integer("to", 0))?),
        ("Dropout", _) => {
            ensure(argument(1).is_none_or(|it| *it.values == [0.0]), layers::IN_TRAINING)?;
            Ok(Value::clone(first))
        }
        ("Shape", _) => {
            let lengths = layout::slice(first.shape(), node.integer("start", 0), node.integer("end", i64::MAX), 1);
            Ok(Value::Constant(Constant::list(lengths.into_iter().map(|it| it as f64), Element::INT64)))
        }
        _ if layout::OPERATIONS.contains(&name) => select(program, node, &[first], &arguments),
        (_, Value::Var(it)) if reshape::OPERATIONS.contains(&name) => {
            Ok(Value::Var(Var { shape: reshape::apply(node, &it.shape, argument(0))?, ..it.clone() }))
        }
        (_, Value::Constant(it)) if reshape::OPERATIONS.contains(&name) => {
            let shape = reshape::apply(node, &it.shape, argument(0))?;
            count(&shape).map(|_| Value::Constant(Constant { shape, ..it.clone() }))
        }
        ("ConstantOfShape", Value::Constant(lengths)) => {
            let zero = Constant::scalar(0.0, Element::Float32);
            let fill = if node.attributes.is_empty() { zero } else { Constant::of(node, folder)? };
            let [value] = *fill.values else { return Err("its value must be one number".into()) };
            let shape = Vec::from_iter(lengths.integers()?.into_iter().map(|it| it as usize));
            Ok(Value::Constant(Constant {
                values: std::iter::repeat_n(value, count(&shape)?).collect(),
                shape,
                ..fill
            }))
        }
        (_, Value::Var(var)) if LAYERS.contains(&name) => {
            let weights = Vec::from_iter(arguments.iter().map_while(|it| *it));
            ensure(var.element.is_float() && weights.iter().all(|it| it.element.is_float()), "it needs floats")?;
            let (var, bias) = (var.clone(), weights.get(1).copied());
            Ok(Value::Var(match (name, &weights[..]) {
                ("Gemm" | "MatMul", [kernel, ..]) => layers::dense(program, node, var, kernel, bias)?,
                ("Conv" | "ConvTranspose", [kernel, ..]) => layers::convolve(program, node, var, kernel, bias)?,
                (_, &[gain, bias, mean, variance]) => {
                    layers::normalise(program, node, var, [gain, bias, mean, variance])?
                }
                _ => return Err("it lacks an input".into()),
            }))
        }
        _ if LAYERS.contains(&name) => Err("its first input must depend on the latents".into()),
        _ => Err("its shape must not depend on the latents".into()),
    }
}

fn cast(program: &mut Program, value: &Value, element: Element) -> Problem<Value> {
    match value {
        _ if value.element() == element => Ok(value.clone()),
        Value::Constant(it) => Constant::converted(it.shape.clone(), it.values.to_vec(), element).map(Value::Constant),
        Value::Var(var) if element == Element::Boolean => {
            let is_set = program.map(var.clone(), |x| elementwise::indicator(x.clone(), x.not_equal_scalar(0.0)));
            Value::of_var(Var { element, ..is_set })
        }
        Value::Var(var) => Value::of_var(Var { element, ..var.clone() }),
    }
}

/// `Clip` is a `Max` and then a `Min`. Before opset 11 its bounds are attributes.
fn clip(program: &mut Program, node: &Node, value: &Value, bounds: &[Option<&Value>]) -> Problem<Value> {
    let mut value = value.clone();
    for (at, (name, operation)) in [("min", "Max"), ("max", "Min")].into_iter().enumerate() {
        let attribute =
            node.attribute(name).map(|it| Value::Constant(Constant::scalar(it.float.into(), value.element())));
        if let Some(bound) = bounds.get(at).copied().flatten().or(attribute.as_ref()) {
            let node = Node { operation: operation.into(), ..Node::default() };
            value = elementwise::apply(program, &node, &[&value, bound])?;
        }
    }
    Ok(value)
}

/// One of the operations of `layout`, on its `data`.
fn select(program: &mut Program, node: &Node, data: &[&Value], arguments: &[Option<&Constant>]) -> Problem<Value> {
    let element = data[0].element();
    ensure(data.iter().all(|it| it.element() == element), "its inputs' types differ. Cast them")?;
    let selection = Selection::of(node, &Vec::from_iter(data.iter().map(|it| it.shape())), arguments)?;
    let Some(constants) = data.iter().map(|it| it.constant()).collect::<Option<Vec<_>>>() else {
        let filled = data.iter().filter(|it| !it.shape().contains(&0));
        let vars = filled.map(|it| program.variable(it)).collect::<Problem<Vec<_>>>()?;
        return program.select(&vars, selection).map(Value::Var);
    };
    let all = Vec::from_iter(constants.iter().map(|it| &it.values[..])).concat();
    let values = selection.sources.iter().map(|&source| all[source]).collect();
    Ok(Value::Constant(Constant { shape: selection.shape, values, element }))
}
