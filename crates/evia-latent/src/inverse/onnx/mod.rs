//! A network in an ONNX file, as the operator of an inverse problem.
//!
//! The graph is traced once, node by node. What does not depend on the latents is worked out then (`fold`),
//! and the rest becomes a `program` that takes any number of particles.

mod constant;
mod element;
mod elementwise;
mod fold;
mod layers;
mod layout;
mod program;
mod proto;
mod reshape;
mod steps;
mod trace;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::rc::Rc;

use prost::Message;

use self::constant::Constant;
use self::element::Element;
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

const MAX_RANK: usize = 16;
/// Earlier opsets broadcast by other rules, and are in training mode by default.
const MIN_OPSET: i64 = 7;
/// The operations whose derivative may not be finite where their result goes unused, or is finite again later.
const SINGULAR: &[&str] = &["Div", "Exp", "Log", "Pow", "Reciprocal", "Sqrt", "Where"];

/// A result whose error says what is wrong with the network, without naming its file.
type Problem<T> = std::result::Result<T, String>;

#[derive(Clone)]
enum Value {
    Constant(Constant),
    Var(Var),
}

impl Value {
    /// A variable, if its type is one that single precision can stand in for.
    fn of_var(var: Var) -> Problem<Self> {
        let is_held = var.element.is_wide_float() || var.element == Element::Boolean;
        ensure(is_held, "values that depend on the latents must be float32, float64 or boolean. Call .float()")?;
        Ok(Self::Var(var))
    }

    fn constant(&self) -> Option<&Constant> {
        if let Self::Constant(it) = self { Some(it) } else { None }
    }

    fn var(&self) -> Option<&Var> {
        if let Self::Var(it) = self { Some(it) } else { None }
    }

    fn shape(&self) -> &[usize] {
        let (Self::Constant(Constant { shape, .. }) | Self::Var(Var { shape, .. })) = self;
        shape
    }

    fn element(&self) -> Element {
        let (Self::Constant(Constant { element, .. }) | Self::Var(Var { element, .. })) = self;
        *element
    }
}

fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

fn ensure(holds: bool, problem: &str) -> Problem<()> {
    if holds { Ok(()) } else { Err(problem.to_owned()) }
}

/// The number of values in a shape.
fn count(shape: &[usize]) -> Problem<usize> {
    // An empty tensor's other axes are held to the limit too.
    let extent = shape.iter().map(|&length| length.max(1)).fold(1, usize::saturating_mul);
    let product = (extent <= MAX_VALUES && shape.len() <= MAX_RANK).then(|| len_of(shape));
    product.ok_or_else(|| format!("it is past the limit of {MAX_VALUES} weights and values. Use a smaller network"))
}

/// Reads a network as an operator.
pub fn read(path: &Path) -> Result<Box<dyn Operator>> {
    let bytes = std::fs::read(path).map_err(Error::io("read", path))?;
    let Ok(Model { graph: Some(graph), opsets }) = Model::decode(&bytes[..]) else {
        return Err(Error::file(path, "it is truncated, or not an ONNX file. Export it again"));
    };
    drop(bytes);
    if let Some(old) = opsets.iter().find(|it| is_standard(&it.domain) && it.version < MIN_OPSET) {
        return Err(Error::file(path, format!("it has opset {}. Export it with {MIN_OPSET} or later", old.version)));
    }
    compile(graph, path.parent().unwrap_or(path)).map_err(|problem| Error::file(path, problem))
}

fn compile(mut graph: Graph, folder: &Path) -> Problem<Box<dyn Operator>> {
    let is_known = |node: &&Node| trace::supports(&node.operation) && is_standard(&node.domain);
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
    let mut shape = Vec::from_iter(input.shape().unwrap_or_default().into_iter().map(|axis| axis as usize));
    let mut batch = 1;
    if let [first, _, ..] = &mut shape[..] {
        batch = (*first).max(1);
        *first = batch;
    }
    let latents = count(&shape)? / batch;
    ensure(latents > 0 && !shape.is_empty(), "its input has no fixed size. Export it with only the batch left free")?;
    let element = Element::numbered(input.element().unwrap_or(1).into())?;
    ensure(element.is_wide_float(), "its input is not float32 or float64. Call .float() on the network first")?;
    let problem = format!("it takes {latents} latents, and the limit is {MAX_LATENTS}. Use fewer");
    ensure(latents <= MAX_LATENTS, &problem)?;

    let readers = readers(&graph);
    let (mut program, mut is_singular) = (Program::new(batch), false);
    let var = Var { slot: 0, shape, element, order: (0..latents).collect(), is_shared: true };
    values.insert(&input.name, Value::Var(var));
    for node in &graph.nodes {
        let damaged = || "it is damaged: a node lacks an input or an output. Export it again".to_owned();
        let input =
            |name: &String| (!name.is_empty()).then(|| values.get(name.as_str()).ok_or_else(damaged)).transpose();
        let inputs = node.inputs.iter().map(input).collect::<Problem<Vec<_>>>()?;
        let name = node.outputs.first().ok_or_else(damaged)?;
        let unusable = |problem| format!("its operation {:?} cannot be used: {problem}", node.operation);
        if node.outputs[1..].iter().any(|it| !it.is_empty() && readers.contains_key(it.as_str())) {
            return Err(unusable("only its first output is supported. Call .eval() before exporting".into()));
        }
        let mut result = trace::apply(&mut program, node, &inputs, folder).map_err(unusable)?;
        is_singular |= result.var().is_some() && SINGULAR.contains(&&*node.operation);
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
    let steps = program.finish(latents, output);
    Ok(match (is_matrix, is_singular) {
        (true, _) => Box::new(Affine::of(&steps)),
        (false, true) => Box::new(steps),
        // A single backward pass is quicker.
        (false, false) => Box::new(Function { shape, function: move |z| steps.apply(z) }),
    })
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
