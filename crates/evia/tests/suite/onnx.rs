//! Networks that PyTorch exported, against PyTorch's own values and gradients.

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
