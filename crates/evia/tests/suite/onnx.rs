//! Networks that PyTorch exported, against PyTorch's own values and gradients, and small graphs against algebra.
//!
//! `python/tests/test_onnx.py` compares each operation with ONNX's reference evaluator.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use evia::inverse::{Operator, ProblemReader};
use evia::tensor::{matrix, values};
use proptest::prelude::*;

use crate::support::*;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/onnx").join(name)
}

fn read(path: &Path) -> Result<Box<dyn Operator>, String> {
    ProblemReader::default().operator(path).map_err(|error| error.to_string())
}

#[test]
fn both_exporters_networks_give_pytorchs_values_and_gradients() {
    let mut answers: HashMap<String, HashMap<String, Vec<f32>>> =
        serde_json::from_slice(&std::fs::read(fixture("answers.json")).unwrap()).unwrap();
    answers.remove("unsupported");
    assert_eq!(answers.len(), 7);
    for (name, answer) in answers {
        for exporter in ["", "-traced"] {
            println!("{name}{exporter}");
            let operator = read(&fixture(&format!("{name}{exporter}.onnx"))).unwrap();
            let z = matrix(answer["z"].clone(), operator.shape()[1]);
            assert_close(&values(operator.apply(z.clone())), &answer["output"], 1e-5);
            assert_close(&values(operator.pull_back(z, &mut |output| output)), &answer["gradient"], 1e-5);
            assert_eq!(operator.affine().is_some(), name == "blur");
        }
    }
}

#[test]
fn what_cannot_be_read_is_named() {
    let refusal = |path: &Path| read(path).err().unwrap();
    assert!(refusal(&fixture("unsupported.onnx")).contains(r#""MaxPool", "Softmax""#));
    let folder = tempfile::tempdir().unwrap();
    let (path, mut bytes) = (folder.path().join("net.onnx"), std::fs::read(fixture("decoder.onnx")).unwrap());
    std::fs::write(&path, &bytes).unwrap();
    assert!(refusal(&path).contains("decoder.onnx.data"));
    std::fs::write(&path, &bytes[..900]).unwrap();
    assert!(refusal(&path).contains("truncated"));
    let at = bytes.windows(17).position(|it| it == b"decoder.onnx.data").unwrap();
    bytes[at..at + 3].copy_from_slice(b"../");
    std::fs::write(&path, &bytes).unwrap();
    assert!(refusal(&path).contains("outside its own folder"));
}

/// A protobuf field that holds bytes or a message. Each of those here is shorter than 2^14 bytes.
fn field(tag: u8, bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let len = bytes.as_ref().len();
    [&[tag << 3 | 2, len as u8 | 0x80, (len >> 7) as u8], bytes.as_ref()].concat()
}

/// A graph from 3 latents `z` to `x`. A line is a list, `NAME float|int|bool VALUES`, or a node, `NAME Op INPUTS`.
fn graph(batch: u8, lines: &str) -> Result<Box<dyn Operator>, String> {
    let shape = [batch, 3].map(|length| field(1, [8, length])).concat();
    let input = [field(1, "z"), field(2, field(1, [vec![8, 1], field(2, shape)].concat()))].concat();
    let mut graph = [field(11, input), field(12, field(1, "x"))].concat();
    let type_of = |word: &str| [("float", 1), ("int", 7), ("bool", 9)].iter().find(|it| it.0 == word).map(|it| it.1);
    for line in lines.split("; ") {
        let [name, kind, rest @ ..] = &Vec::from_iter(line.split(' '))[..] else { panic!("{line}") };
        let bytes = |word: &&str| match *kind {
            "float" => word.parse::<f32>().unwrap().to_le_bytes().to_vec(),
            "int" => word.parse::<i64>().unwrap().to_le_bytes().to_vec(),
            _ => vec![word.parse().unwrap()],
        };
        let input = |word: &&str| match type_of(word) {
            Some(to) => field(5, [field(1, "to"), vec![24, to]].concat()),
            None => field(1, word),
        };
        graph.extend(match type_of(kind) {
            Some(element) => {
                let raw = Vec::from_iter(rest.iter().flat_map(bytes));
                field(5, [vec![8, rest.len() as u8, 16, element], field(8, name), field(9, raw)].concat())
            }
            None => field(1, [rest.iter().flat_map(input).collect(), field(2, name), field(4, kind)].concat()),
        });
    }
    let file = tempfile::Builder::new().suffix(".onnx").tempfile().unwrap();
    std::fs::write(file.path(), field(7, graph)).unwrap();
    read(file.path())
}

/// Checks a graph's value at (-2, 0, 4), and the gradient of its sum.
fn check(lines: &str, value: [f32; 3], gradient: [f32; 3]) {
    println!("{lines}");
    let (operator, z) = (graph(1, lines).unwrap(), matrix([-2.0, 0.0, 4.0].repeat(2), 3));
    assert_close(&values(operator.apply(z.clone())), &value.repeat(2), 1e-5);
    assert_close(&values(operator.pull_back(z, &mut |output| output.ones_like())), &gradient.repeat(2), 1e-5);
}

#[test]
fn constants_keep_their_types() {
    let cases = [
        ("a float 7 -7 1; b float 2; k Div a b", [3.5, -3.5, 0.5]),
        ("a int 7 -7 1; b int 2; c Div a b; k Cast c float", [3.0, -3.0, 0.0]),
        ("a int 7 -7 7; b int 3 3 -3; c Mod a b; k Cast c float", [1.0, 2.0, -2.0]),
        ("a float 2.7 -2.7 0.2; b Cast a int; k Cast b float", [2.0, -2.0, 0.0]),
        ("a float 0.2 0 -3; b Cast a bool; k Cast b float", [1.0, 0.0, 1.0]),
        ("a float 9 5; b float 3; c Concat a b; d float 2; k Div c d", [4.5, 2.5, 1.5]),
        ("s Shape z; i int 1; n Gather s i; f Cast n float; b float 2 4 6; k Div f b", [1.5, 0.75, 0.5]),
    ];
    for (lines, k) in cases {
        check(&format!("{lines}; x Mul z k"), [-2.0 * k[0], 0.0, 4.0 * k[2]], k);
    }
}

#[test]
fn the_branch_that_is_not_taken_has_no_effect() {
    let start = "o float 0; c Greater z o";
    check(&format!("{start}; r Sqrt z; x Where c r z"), [-2.0, 0.0, 2.0], [1.0, 1.0, 0.25]);
    check(&format!("{start}; r Reciprocal z; x Where c r o"), [0.0, 0.0, 0.25], [0.0, 0.0, -0.0625]);
    let log = 4f32.ln();
    check(&format!("{start}; l Log z; r Mul l z; x Where c r z"), [-2.0, 0.0, 4.0 * log], [1.0, 1.0, log + 1.0]);
    check(&format!("{start}; a float 5; x Where c a o"), [0.0, 0.0, 5.0], [0.0; 3]);
    check(&format!("{start}; x Cast c float"), [0.0, 0.0, 1.0], [0.0; 3]);
    check("k float 200; a Mul z k; e Exp a; c bool 1 0 0; x Where c e z", [0.0, 0.0, 4.0], [0.0, 1.0, 1.0]);
    let masked = "c bool 1 0 1; k float 1 NaN 3; a Mul z k; x Where c a z";
    check(masked, [-2.0, 0.0, 12.0], [1.0, 1.0, 3.0]);
    assert!(graph(1, masked).unwrap().affine().is_some());
}

#[test]
fn what_would_be_wrong_is_refused() {
    let cases = [
        (1, "a Cast z int; x Cast a float", "must be float32"),
        (1, "k int 2; x Div z k", "types do not fit"),
        (1, "a int 1; b int 0; c Div a b; k Cast c float; x Mul z k", "does not fit its integer type"),
        (1, "a int 9007199254740993; b int 2; c Mod a b; k Cast c float; x Mul z k", "2^53"),
        (2, "x Transpose z", "batch of one"),
        (2, "s int -1; a Reshape z s; k float 1 2 3 4 5 6; x Mul a k", "batch of one"),
    ];
    for (batch, lines, words) in cases {
        let refusal = graph(batch, lines).err().unwrap();
        assert!(refusal.contains(words), "{refusal}");
    }
}

proptest! {
    #![proptest_config(property_cases(3000))]

    #[test]
    fn a_damaged_network_is_refused_or_runs(
        name in prop::sample::select(vec!["decoder", "residual", "encoder", "blur", "activations"]),
        changes in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![0u8..8, any::<u8>()]), 1..3),
    ) {
        let mut bytes = std::fs::read(fixture(&format!("{name}-traced.onnx"))).unwrap();
        changes.into_iter().for_each(|(place, byte)| *place.get_mut(&mut bytes) = byte);
        let file = tempfile::Builder::new().suffix(".onnx").tempfile().unwrap();
        std::fs::write(file.path(), bytes).unwrap();
        if let Ok(operator) = read(file.path()) {
            let [cells, latents] = operator.shape();
            prop_assert_eq!(operator.apply(normal(0, 2, latents)).dims(), [2, cells]);
            prop_assert_eq!(operator.pull_back(normal(0, 2, latents), &mut |output| output).dims(), [2, latents]);
        }
    }
}
