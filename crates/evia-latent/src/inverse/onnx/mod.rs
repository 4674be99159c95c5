//! A network in an ONNX file, as the operator of an inverse problem.
//!
//! The graph is followed once, for a single example. What does not depend on the latents is worked out then
//! (`constant`), and the rest becomes a `program` that takes any number of particles.

mod cellwise;
mod constant;
mod layers;
mod program;
mod proto;
mod reshape;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::rc::Rc;

use prost::Message;

use self::constant::Constant;
use self::program::{Flow, Program};
use self::proto::{Graph, Model, Node};
use crate::inverse::{Affine, Function, Operator};
use crate::{Error, Result, len_of};

/// The most weights and values for one example in a network.
const MOST_VALUES: usize = 200_000_000;
/// The most latents.
pub const MOST_LATENTS: usize = 1024;
/// The most entries in an operator's matrix.
pub const MOST_ENTRIES: usize = 1 << 24;

const LAYERS: &[&str] = &["BatchNormalization", "Conv", "ConvTranspose", "Gemm", "MatMul"];
const ON_CONSTANTS: &[&str] = &["Concat", "Constant", "Gather", "Mod", "Shape", "Slice", "Transpose"];

/// A result whose error says what is wrong with the network, without naming its file.
type Problem<T> = std::result::Result<T, String>;

#[derive(Clone)]
enum Value {
    Constant(Constant),
    Flow(Flow),
}

fn need(holds: bool, problem: &str) -> Problem<()> {
    if holds { Ok(()) } else { Err(problem.to_owned()) }
}

/// The number of values in a shape.
fn count(shape: &[usize]) -> Problem<usize> {
    let product = Some(len_of(shape)).filter(|&it| it <= MOST_VALUES && shape.len() <= 16);
    product.ok_or_else(|| format!("it is past the limit of {MOST_VALUES} weights and values. Use a smaller network"))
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
    let known = [LAYERS, ON_CONSTANTS, cellwise::OPERATIONS, reshape::OPERATIONS].concat();
    let is_known = |node: &&Node| known.contains(&&*node.operation) && matches!(&*node.domain, "" | "ai.onnx");
    let unknown: BTreeSet<String> =
        graph.nodes.iter().filter(|it| !is_known(it)).map(|it| format!("{:?}", it.operation)).collect();
    if !unknown.is_empty() {
        return Err(format!(
            "it uses operations that are not supported: {}. Build it from dense layers, convolutions, transposed \
             convolutions and activations",
            Vec::from_iter(unknown).join(", ")
        ));
    }
    join_gates(&mut graph);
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
    need(latents > 0 && !shape.is_empty(), "its input has no fixed size. Export it with only the batch left free")?;
    need(latents <= MOST_LATENTS, &format!("it takes {latents} latents, and the limit is {MOST_LATENTS}. Use fewer"))?;

    let readers = readers(&graph);
    let mut program = Program::default();
    let flow = Flow { slot: 0, shape, order: (0..latents).collect(), is_shared: true };
    values.insert(&input.name, Value::Flow(flow));
    for node in &graph.nodes {
        let damaged = || "it is damaged: a node lacks an input or an output. Export it again".to_owned();
        let input =
            |name: &String| (!name.is_empty()).then(|| values.get(name.as_str()).ok_or_else(damaged)).transpose();
        let (inputs, name) =
            (node.inputs.iter().map(input).collect::<Problem<Vec<_>>>()?, node.outputs.first().ok_or_else(damaged)?);
        let result = follow(&mut program, node, &inputs, batch, folder);
        let mut result =
            result.map_err(|problem| format!("its operation {:?} cannot be used: {problem}", node.operation))?;
        match &mut result {
            Value::Flow(flow) => flow.is_shared |= readers.get(name.as_str()) != Some(&1),
            // One that shares its values with another takes no room.
            Value::Constant(it) if Rc::strong_count(&it.values) == 1 => held = count(&[held + it.values.len()])?,
            Value::Constant(_) => {}
        }
        count(&[program.size])?;
        values.insert(name, result);
    }
    let Some(Value::Flow(output)) = values.remove(output.name.as_str()) else {
        return Err("its output does not depend on its input. Export it again".into());
    };
    let (shape, is_curved) = ([output.order.len(), latents], program.is_curved);
    let function = Function { shape, function: program.finish(output) };
    Ok(if is_curved || shape[0] * latents > MOST_ENTRIES {
        Box::new(function)
    } else {
        Box::new(Affine::of(&function))
    })
}

/// How many times each value is read, other than for its shape.
fn readers(graph: &Graph) -> HashMap<&str, usize> {
    let mut readers = HashMap::new();
    let read = graph.nodes.iter().filter(|node| node.operation != "Shape").flat_map(|node| &node.inputs);
    read.chain(graph.outputs.iter().map(|it| &it.name))
        .for_each(|name| *readers.entry(name.as_str()).or_default() += 1);
    readers
}

/// PyTorch writes SiLU as x times its own sigmoid. As one operation, it can join the layer before it.
fn join_gates(graph: &mut Graph) {
    let readers = readers(graph);
    let is_gate = |pair: &[Node]| {
        let (gate, product) = (&pair[0], &pair[1]);
        [&*gate.operation, &*product.operation] == ["Sigmoid", "Mul"]
            && product.inputs.iter().eq(gate.inputs.iter().chain(&gate.outputs))
            && gate.outputs.iter().all(|name| readers.get(name.as_str()) == Some(&1))
    };
    let gates: Vec<usize> =
        graph.nodes.windows(2).enumerate().filter(|(_, it)| is_gate(it)).map(|(at, _)| at).collect();
    for at in gates.into_iter().rev() {
        let outputs = graph.nodes.remove(at + 1).outputs;
        graph.nodes[at] = Node { operation: "Swish".into(), outputs, ..std::mem::take(&mut graph.nodes[at]) };
    }
}

fn follow(
    program: &mut Program,
    node: &Node,
    inputs: &[Option<&Value>],
    batch: Option<i64>,
    folder: &Path,
) -> Problem<Value> {
    let name = node.operation.as_str();
    let constants = inputs.iter().flatten().filter_map(|it| if let Value::Constant(it) = it { Some(it) } else { None });
    let flows = inputs.iter().flatten().filter_map(|it| if let Value::Flow(it) = it { Some(it) } else { None });
    let (constants, flows): (Vec<_>, Vec<_>) = (constants.collect(), flows.collect());
    let first = inputs.first().copied().flatten();
    let flow = match (name, first, &flows[..], &constants[..]) {
        ("Constant", ..) => return Constant::of(node, folder).map(Value::Constant),
        ("Shape", Some(Value::Flow(Flow { shape, .. }) | Value::Constant(Constant { shape, .. })), ..) => {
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
        (_, Some(Value::Flow(flow)), [_], _) if reshape::OPERATIONS.contains(&name) => {
            Flow { shape: reshape::apply(node, &flow.shape, constants.first().copied(), batch)?, ..flow.clone() }
        }
        ("Gemm" | "MatMul", Some(Value::Flow(flow)), [_], [kernel, bias @ ..]) => {
            layers::dense(program, node, flow.clone(), kernel, bias.first().copied())?
        }
        ("Conv" | "ConvTranspose", Some(Value::Flow(flow)), [_], [kernel, bias @ ..]) => {
            layers::convolve(program, node, flow.clone(), kernel, bias.first().copied())?
        }
        ("BatchNormalization", Some(Value::Flow(flow)), [_], &[gain, bias, mean, variance]) => {
            layers::normalise(program, node, flow.clone(), [gain, bias, mean, variance])?
        }
        (_, _, [flow, ..], _) if cellwise::OPERATIONS.contains(&name) => {
            cellwise::apply(program, node, Flow::clone(flow), inputs)?
        }
        _ if LAYERS.contains(&name) => return Err("its first input must be the data, and the others constants".into()),
        _ => return Err("it is supported on constants and shapes, but not on values that depend on the latents".into()),
    };
    Ok(Value::Flow(flow))
}
