//! A network in an ONNX file, as the operator of an inverse problem.
//!
//! The graph is traced once, for a single example. What does not depend on the latents is worked out then
//! (`constant`), and the rest becomes a `program` that takes any number of particles.

mod constant;
mod elementwise;
mod layers;
mod program;
mod proto;
mod reshape;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::rc::Rc;

use prost::Message;

use self::constant::Constant;
use self::program::{Program, Var};
use self::proto::{Graph, Model, Node};
use crate::inverse::{Affine, Function, Operator};
use crate::{Error, Result, len_of};

/// The most weights and values for one example in a network.
const MAX_VALUES: usize = 200_000_000;
/// The most latents that an operator may take.
pub const MAX_LATENTS: usize = 1024;
/// The most entries in an operator's matrix.
pub const MAX_ENTRIES: usize = 1 << 24;

const LAYERS: &[&str] = &["BatchNormalization", "Conv", "ConvTranspose", "Gemm", "MatMul"];
const ON_CONSTANTS: &[&str] = &["Concat", "Constant", "Gather", "Mod", "Shape", "Slice", "Transpose"];

/// A result whose error says what is wrong with the network, without naming its file.
type Problem<T> = std::result::Result<T, String>;

#[derive(Clone)]
enum Value {
    Constant(Constant),
    Var(Var),
}

fn ensure(holds: bool, problem: &str) -> Problem<()> {
    if holds { Ok(()) } else { Err(problem.to_owned()) }
}

/// The number of values in a shape.
fn count(shape: &[usize]) -> Problem<usize> {
    let product = Some(len_of(shape)).filter(|&it| it <= MAX_VALUES && shape.len() <= 16);
    product.ok_or_else(|| format!("it is past the limit of {MAX_VALUES} weights and values. Use a smaller network"))
}

/// Reads a network as an operator.
pub fn read(path: &Path) -> Result<Box<dyn Operator>> {
    let bytes = std::fs::read(path).map_err(Error::io("read", path))?;
    let graph = Model::decode(&bytes[..]).ok().and_then(|model| model.graph);
    let graph = graph.ok_or_else(|| Error::file(path, "it is truncated, or not an ONNX file. Export it again"))?;
    drop(bytes);
    compile(graph, path.parent().unwrap_or(path)).map_err(|problem| Error::file(path, problem))
}

fn compile(mut graph: Graph, folder: &Path) -> Problem<Box<dyn Operator>> {
    let known = [LAYERS, ON_CONSTANTS, reshape::OPERATIONS].concat();
    let is_supported = |name: &str| known.contains(&name) || elementwise::supports(name);
    let is_known = |node: &&Node| is_supported(&node.operation) && matches!(&*node.domain, "" | "ai.onnx");
    let unknown: BTreeSet<String> =
        graph.nodes.iter().filter(|it| !is_known(it)).map(|it| format!("{:?}", it.operation)).collect();
    if !unknown.is_empty() {
        return Err(format!(
            "it uses operations that are not supported: {}. Build it from dense layers, convolutions, transposed \
             convolutions and activations",
            Vec::from_iter(unknown).join(", ")
        ));
    }
    fuse_silu(&mut graph);
    let (mut values, mut held) = (HashMap::new(), 0);
    for tensor in &graph.initializers {
        let constant = Constant::read(tensor, folder)?;
        held = count(&[held + constant.values.len()])?;
        values.insert(tensor.name.as_str(), Value::Constant(constant));
    }
    let inputs: Vec<_> = graph.inputs.iter().filter(|it| !values.contains_key(it.name.as_str())).collect();
    let ([input], [output]) = (&inputs[..], &graph.outputs[..]) else {
        return Err("it must have one input, the latents, and one output. Export a network that does".into());
    };
    let mut shape = input.shape().unwrap_or_default();
    let batch = (shape.len() > 1).then(|| std::mem::replace(&mut shape[0], 1));
    let shape: Vec<usize> = shape.into_iter().map(|axis| axis as usize).collect();
    let latents = count(&shape)?;
    ensure(latents > 0 && !shape.is_empty(), "its input has no fixed size. Export it with only the batch left free")?;
    let problem = format!("it takes {latents} latents, and the limit is {MAX_LATENTS}. Use fewer");
    ensure(latents <= MAX_LATENTS, &problem)?;

    let readers = readers(&graph);
    let mut program = Program::default();
    let var = Var { slot: 0, shape, order: (0..latents).collect(), is_shared: true };
    values.insert(&input.name, Value::Var(var));
    for node in &graph.nodes {
        let damaged = || "it is damaged: a node lacks an input or an output. Export it again".to_owned();
        let input =
            |name: &String| (!name.is_empty()).then(|| values.get(name.as_str()).ok_or_else(damaged)).transpose();
        let inputs = node.inputs.iter().map(input).collect::<Problem<Vec<_>>>()?;
        let name = node.outputs.first().ok_or_else(damaged)?;
        let unusable = |problem| format!("its operation {:?} cannot be used: {problem}", node.operation);
        let mut result = trace(&mut program, node, &inputs, batch, folder).map_err(unusable)?;
        match &mut result {
            Value::Var(var) => var.is_shared |= readers.get(name.as_str()) != Some(&1),
            // One that shares its values with another takes no room.
            Value::Constant(it) if Rc::strong_count(&it.values) == 1 => held = count(&[held + it.values.len()])?,
            Value::Constant(_) => {}
        }
        count(&[program.size])?;
        values.insert(name, result);
    }
    let Some(Value::Var(output)) = values.remove(output.name.as_str()) else {
        return Err("its output does not depend on its input. Export it again".into());
    };
    let shape = [output.order.len(), latents];
    let is_matrix = !program.is_nonlinear && shape[0] * latents <= MAX_ENTRIES;
    let function = Function { shape, function: program.finish(output) };
    Ok(if is_matrix { Box::new(Affine::of(&function)) } else { Box::new(function) })
}

/// How many times each value is read, other than for its shape.
fn readers(graph: &Graph) -> HashMap<&str, usize> {
    let mut readers = HashMap::new();
    let read = graph.nodes.iter().filter(|node| node.operation != "Shape").flat_map(|node| &node.inputs);
    let outputs = graph.outputs.iter().map(|port| &port.name);
    read.chain(outputs).for_each(|name| *readers.entry(name.as_str()).or_default() += 1);
    readers
}

/// PyTorch writes SiLU as x times its own sigmoid. As one operation, it can join the layer before it.
fn fuse_silu(graph: &mut Graph) {
    let readers = readers(graph);
    let is_gate = |[gate, product]: [&Node; 2]| {
        [&*gate.operation, &*product.operation] == ["Sigmoid", "Mul"]
            && product.inputs.iter().eq(gate.inputs.iter().chain(&gate.outputs))
            && gate.outputs.iter().all(|name| readers.get(name.as_str()) == Some(&1))
    };
    let gates = Vec::from_iter((1..graph.nodes.len()).filter(|&at| is_gate([&graph.nodes[at - 1], &graph.nodes[at]])));
    for at in gates.into_iter().rev() {
        let outputs = graph.nodes.remove(at).outputs;
        graph.nodes[at - 1] = Node { operation: "Swish".into(), outputs, ..std::mem::take(&mut graph.nodes[at - 1]) };
    }
}

/// Evaluates a node on constants, or adds its steps to the program.
fn trace(
    program: &mut Program,
    node: &Node,
    inputs: &[Option<&Value>],
    batch: Option<i64>,
    folder: &Path,
) -> Problem<Value> {
    let name = node.operation.as_str();
    let constants = inputs.iter().flatten().filter_map(|it| if let Value::Constant(it) = it { Some(it) } else { None });
    let vars = inputs.iter().flatten().filter_map(|it| if let Value::Var(it) = it { Some(it) } else { None });
    let (constants, vars): (Vec<_>, Vec<_>) = (constants.collect(), vars.collect());
    let first = inputs.first().copied().flatten();
    let var = match (name, first, &vars[..], &constants[..]) {
        ("Constant", ..) => return Constant::of(node, folder).map(Value::Constant),
        ("Shape", Some(Value::Var(Var { shape, .. }) | Value::Constant(Constant { shape, .. })), ..) => {
            let place = |at: i64| if at < 0 { at + shape.len() as i64 } else { at }.max(0) as usize;
            let own = shape.iter().take(place(node.integer("end", i64::MAX))).skip(place(node.integer("start", 0)));
            return Ok(Value::Constant(Constant::list(own.map(|&axis| axis as f64))));
        }
        (_, Some(Value::Constant(it)), [], _) if reshape::OPERATIONS.contains(&name) => {
            let mut reshaped = it.clone();
            reshaped.shape = reshape::apply(node, &it.shape, constants.get(1).copied(), None)?;
            return Ok(Value::Constant(reshaped));
        }
        (_, _, [], _) => return Constant::fold(node, &constants).map(Value::Constant),
        ("Cast", ..) if !matches!(node.integer("to", 1), 1 | 11) => return Err("it may only give floats".into()),
        ("Dropout", _, _, [_, _, ..]) => return Err("it is in training mode. Call .eval() before exporting".into()),
        (_, Some(Value::Var(var)), [_], _) if reshape::OPERATIONS.contains(&name) => {
            Var { shape: reshape::apply(node, &var.shape, constants.first().copied(), batch)?, ..var.clone() }
        }
        ("Gemm" | "MatMul", Some(Value::Var(var)), [_], [kernel, bias @ ..]) => {
            layers::dense(program, node, var.clone(), kernel, bias.first().copied())?
        }
        ("Conv" | "ConvTranspose", Some(Value::Var(var)), [_], [kernel, bias @ ..]) => {
            layers::convolve(program, node, var.clone(), kernel, bias.first().copied())?
        }
        ("BatchNormalization", Some(Value::Var(var)), [_], &[gain, bias, mean, variance]) => {
            layers::normalise(program, node, var.clone(), [gain, bias, mean, variance])?
        }
        (_, _, [var, ..], _) if elementwise::supports(name) => {
            elementwise::apply(program, node, Var::clone(var), inputs)?
        }
        _ if LAYERS.contains(&name) => return Err("its first input must be the data, and the others constants".into()),
        _ => return Err("it is supported on constants and shapes, but not on values that depend on the latents".into()),
    };
    Ok(Value::Var(var))
}
