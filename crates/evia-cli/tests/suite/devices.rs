//! All that runs on a device, against the CPU. A build with the feature `gpu` tests that; any other tests the same code
//! on Burn's CPU back end.

use std::path::Path;

use evia::inverse::ProblemReader;

use crate::support::*;

const DEVICE: &str = if cfg!(feature = "gpu") { "--device gpu" } else { "--device burn" };
/// Short chains, since an imitated GPU is slow.
const BRIEF: &str = "--set burn_in=2 --set kept_steps=2 --set annealing_steps=2 --set evidence_draws=32";

/// How far apart two devices leave the weights. Five steps move them by about 0.001.
fn gap(scratch: &Scratch, job: &str, reference: &str) -> f64 {
    scratch.run(&format!("train {job} {BRIEF} --steps 5 --force --out reference --device {reference}"));
    scratch.run(&format!("train {job} {BRIEF} --steps 5 --force --out device {DEVICE}"));
    distance(&scratch.weights("reference"), &scratch.weights("device"))
}

#[test]
fn steps_that_draw_no_noise_match_the_kernels() {
    let (scratch, plain) = (Scratch::with_toys(), "--method wae-mmd --set divergence_weight=0 --set validation=0");
    for job in [format!("holed.npy {TOY}"), "table.csv --set hidden=8 --set thinning=0 --set refits=1".into()] {
        let gap = gap(&scratch, &format!("{job} {plain}"), "cpu");
        assert!(gap < 1e-5, "{job}: {gap}");
    }
}

fn jobs() -> impl Iterator<Item = String> {
    let others = [
        "evia --set sampler=hmc",
        "evia --set sampler=svgd --set batch_norm=true",
        "iwae --set encoder=flow --set flow_layers=2",
        "evia --preset inpainter --set warmup=0.5",
    ];
    methods().chain(others).map(|method| format!("images.npy {TOY} --method {method}"))
}

/// Burn's CPU back end draws the same noise as a GPU.
#[test]
#[cfg(feature = "gpu")]
fn every_method_takes_the_same_steps_as_on_the_cpu() {
    let scratch = Scratch::with_toys();
    for job in jobs() {
        let gap = gap(&scratch, &format!("{job} --set validation=0"), "burn");
        assert!(gap < 2e-5, "{job}: {gap}");
    }
}

/// The kernels have noise of their own.
#[test]
#[cfg(not(feature = "gpu"))]
fn every_method_learns_as_much_as_on_the_kernels() {
    let scratch = Scratch::with_toys();
    for job in jobs() {
        let loss = |steps: usize, device: &str| {
            let line = format!("train {job} {BRIEF} --set validation=0.3 --steps {steps} --out run --force {device}");
            scratch.json(&line)["metrics"]["validation_loss"].as_f64().unwrap()
        };
        let (untrained, kernels, device) = (loss(1, ""), loss(100, ""), loss(100, DEVICE));
        assert!((kernels - device).abs() < 0.2 * (untrained - kernels), "{job}: {untrained} to {kernels} and {device}");
    }
}

#[test]
fn nothing_is_read_back_between_langevin_steps() {
    let scratch = Scratch::with_toys();
    let jobs = [
        format!("images.npy {TOY}"),
        format!("images.npy {TOY} --preset inpainter"),
        "table.csv --set hidden=8 --set refits=1".into(),
    ];
    for job in jobs {
        let count = |steps| {
            scratch.json(&format!("bench {job} --steps 1 --set sampler_steps={steps} {DEVICE}"))["read_backs"].as_u64()
        };
        assert!(count(1) > Some(0) && count(1) == count(4), "{job}");
    }
}

/// A column of a CSV file, or a whole array, from the CPU and from the device.
fn results(scratch: &Scratch, job: &str, file: &str, column: &str) -> [Vec<f64>; 2] {
    ["", DEVICE].map(|device| {
        scratch.run(&format!("{job} --out {file} {device}"));
        if column.is_empty() { scratch.load(file).1 } else { scratch.column(file, column) }
    })
}

#[test]
fn a_model_from_the_cpu_gives_the_same_answers() {
    let scratch = Scratch::with_toys();
    // With less noise some rows have several modes, and their evidence differs as much between two seeds.
    scratch.run(
        "train table.csv --out table --set hidden=8 --set latent=2 --set refits=1 --set least_noise=0.3 --steps 600",
    );
    // With one more row it is new data, which a model will score.
    scratch.write("table.csv", [&scratch.bytes("table.csv")[..], b"0.1,high,9,0.2,7\n"].concat());
    scratch.run(&format!("train images.npy --out images {TOY} --steps 1500"));
    let jobs = [
        ("score table.csv --model table --set annealing_steps=0", "out.csv", "log_evidence", 0.1),
        ("impute table.csv --model table --set chains=16", "out.csv", "b", 0.1),
        ("encode images.npy --model images", "out.npy", "", 0.1),
        ("reconstruct images.npy --model images", "out.npy", "", 0.1),
        ("inpaint images.npy --model images --mask block:4", "out.npy", "", 0.1),
    ];
    for (job, file, column, share) in jobs {
        let [cpu, device] = results(&scratch, job, file, column);
        let spread = distance(&cpu, &vec![mean(cpu.iter().copied()); cpu.len()]);
        assert!(distance(&cpu, &device) < share * spread, "{job}: {} of {spread}", distance(&cpu, &device));
    }
    let spreads =
        results(&scratch, "sample --model images -n 1000", "out.npy", "").map(|it| distance(&it, &vec![0.5; it.len()]));
    assert!((spreads[0] / spreads[1] - 1.0).abs() < 0.1, "{spreads:?}");
    scratch.run(&format!("train images.npy --out poor {TOY} --steps 5"));
    let ranking = scratch.run(&format!("compare poor images --data holed.npy {BRIEF} {DEVICE}")).0;
    assert!(ranking.find("images") < ranking.find("poor"), "{ranking}");
}

#[test]
fn a_run_moves_between_devices() {
    let scratch = Scratch::with_toys();
    scratch.run(&format!("train images.npy --out run {TOY} {BRIEF} --steps 3 {DEVICE}"));
    let trained = scratch.weights("run");
    for device in ["", DEVICE] {
        std::fs::remove_file(scratch.path("run/model.safetensors")).unwrap();
        scratch.run(&format!("train --out run --resume {device}"));
        assert_eq!(trained, scratch.weights("run"));
    }
}

#[test]
fn a_regression_matches_the_kernels() {
    let job = "regress table.csv --target a --ignore side --predict table.csv --steps 10 --set hidden=4";
    let [cpu, device] = results(&Scratch::with_toys(), job, "out.csv", "mean");
    assert!(distance(&cpu, &device) < 1e-4);
}

#[test]
fn an_inverse_problem_under_a_network_has_the_same_posterior() {
    let scratch = Scratch::new();
    let network = Path::new(env!("CARGO_MANIFEST_DIR")).join("../evia/tests/fixtures/onnx/dense.onnx");
    scratch.write("network.onnx", std::fs::read(&network).unwrap());
    let [cells, latents] = ProblemReader::default().operator(&network).unwrap().shape();
    scratch.save("seen.npy", &[1, cells], vec![0.5; cells]);
    let job = "solve seen.npy --operator network.onnx --noise 0.3 --draws 2000 --set burn_in=4";
    let moments = results(&scratch, job, "z.npy", "").map(|draws| {
        let moment = |latent: usize, power| mean(draws[latent..].iter().step_by(latents).map(|it| it.powi(power)));
        Vec::from_iter((0..latents).flat_map(|latent| [moment(latent, 1), moment(latent, 2).sqrt()]))
    });
    assert!(distance(&moments[0], &moments[1]) < 0.05, "{moments:?}");
    assert!(distance(&moments[0], &[0.0, 1.0].repeat(latents)) > 0.1, "the observation must tell");
}

#[test]
fn without_a_gpu_the_error_says_so() {
    let words = if cfg!(feature = "gpu") { "no usable GPU" } else { "the feature `gpu`" };
    Scratch::new().refuse("env VK_DRIVER_FILES=none VK_ICD_FILENAMES=none -- bench --device gpu", 2, words);
}
