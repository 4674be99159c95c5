//! Inverse problems from files.

use std::path::Path;

use crate::support::*;

const LINE: &str = "solve seen.npy --operator matrix.npy --noise 0.5";

fn problem() -> Scratch {
    let scratch = Scratch::new();
    scratch.save("seen.npy", &[2, 5], vec![1.5, 0.0, -1.0, 2.0, 0.5, 0.25, 1.0, f64::NAN, -2.0, 1.0]);
    // Its first column counts the rows, as an identifier would.
    scratch.save("matrix.npy", &[5, 2], vec![0.0, 1.0, 1.0, 0.5, 2.0, -1.5, 3.0, 0.25, 4.0, 1.0]);
    scratch
}

#[test]
fn a_thousand_observations_match_the_closed_form_under_a_prior_of_examples() {
    let scratch = Scratch::new();
    let seen: Vec<f64> = normals(1, 1000, 1).concat();
    scratch.save("seen.npy", &[1000, 1], seen.clone());
    scratch.save("matrix.npy", &[1, 1], vec![1.0]);
    scratch.save("examples.npy", &[5000, 1], normals(0, 5000, 1).concat());
    assert_eq!(scratch.json(&format!("{LINE} --prior examples.npy --draws 200 --out z.npy"))["prior"]["components"], 1);
    let (shape, draws) = scratch.load("z.npy");
    assert_eq!(shape, [1000, 200, 1]);
    let errors = || draws.chunks(200).zip(&seen).flat_map(|(own, x)| own.iter().map(move |z| z - 0.8 * x));
    assert!(mean(errors()).abs() < 0.01 && (mean(errors().map(|it| it * it)) - 0.2).abs() < 0.005);
}

#[test]
fn tables_as_people_save_them_give_the_arrays_answer() {
    let scratch = problem();
    scratch.run(&format!("{LINE} --draws 3 --out z.npy"));
    let forms = [
        ("a,b,\n0,1,\n1,0.5,\n2,-1.5,\n3,0.25,\n4,1,\n", "1.5,0,-1,2,0.5,\n0.25,1,,-2,1,\n"),
        ("0,1\n1,0.5\n2,-1.5\n3,0.25\n4,1\n", "1.5,0,-1,2,0.5\n0.25,1,,-2,1\n"),
        (
            "Gain;Tilt\n0;1\n1;0,5\n2;-1,5\n3;0,25\n4;1\n",
            "Site;a;b;c;d;e\nNorth;1,5;0;-1;2;0,5\n\nSouth;0,25;1;NA;-2;1\n",
        ),
        (
            ",0,1\n0,0.0,1.0\n1,1.0,0.5\n2,2.0,-1.5\n3,3.0,0.25\n4,4.0,1.0\n",
            ",0,1,2,3,4\n0,1.5,0.0,-1.0,2.0,0.5\n1,0.25,1.0,,-2.0,1.0\n",
        ),
        (
            "0.0e+00 1.0e+00\n1.0e+00 5.0e-01\n2.0e+00 -1.5e+00\n3.0e+00 2.5e-01\n4.0e+00 1.0e+00\n",
            "1.5 0 -1 2 0.5\n0.25 1 nan -2 1\n",
        ),
    ];
    for (matrix, seen) in forms {
        scratch.write("matrix.csv", matrix);
        scratch.write("seen.csv", seen);
        scratch.run("solve seen.csv --operator matrix.csv --noise 0.5 --draws 3 --out again.npy");
        assert_eq!(scratch.load("again.npy"), scratch.load("z.npy"), "{matrix}");
    }
    scratch.run(&format!("{LINE} --draws 3 --out z.csv"));
    assert_eq!(scratch.column("z.csv", "row"), [1.0, 1.0, 1.0, 2.0, 2.0, 2.0]);
    assert_eq!(scratch.column("z.csv", "z2")[4], scratch.load("z.npy").1[9]);
}

#[test]
fn a_first_row_that_runs_like_a_scale_is_still_data() {
    let scratch = Scratch::new();
    let row = |centre: i32| {
        Vec::from_iter((0..12).map(|at| format!("{:e}", 0.97f64.powi((at - centre).pow(2))))).join(",") + "\n"
    };
    scratch.write("blur.csv", [0, 5, 4, 6, 3].map(row).concat());
    scratch.save("seen.npy", &[5], vec![0.0; 5]);
    assert_eq!(scratch.json("solve seen.npy --operator blur.csv --noise 1 --out z.npy")["shape"][2], 12);
    scratch.write("spectra.csv", "400,410,420,430,440\n".to_owned() + &"0.5,0.1,0.7,0.2,0.3\n".repeat(4));
    let line = "solve spectra.csv --operator blur.npy --noise 1 --out z.npy";
    scratch.save("blur.npy", &[5, 1], vec![1.0; 5]);
    scratch.refuse(line, 1, "names or data");
    assert_eq!(scratch.json(&format!("{line} --header 1"))["shape"][0], 4);
}

#[test]
fn examples_are_matched_to_a_matrix_by_name() {
    let scratch = problem();
    scratch.write("matrix.csv", "gain,tilt\n0,1\n1,0.5\n2,-1.5\n3,0.25\n4,1\n");
    for (name, header, order) in [("same", "gain,tilt", [0, 1]), ("swapped", "Tilt,Gain", [1, 0])] {
        let lines = normals(0, 50, 2).into_iter().map(|z| format!("{},{}\n", z[order[0]], z[order[1]]));
        scratch.write("examples.csv", format!("{header}\n{}", lines.collect::<String>()));
        scratch.run(&format!(
            "solve seen.npy --operator matrix.csv --noise 1 --prior examples.csv --steps 5 --out {name}.npy"
        ));
    }
    assert!(scratch.bytes("same.npy") == scratch.bytes("swapped.npy"));
}

#[test]
fn observations_are_matched_to_a_matrix_by_its_sensors_names() {
    let scratch = Scratch::new();
    let line = "solve seen.csv --operator matrix.csv --draws 1 --out z.npy --noise";
    let write = |[a, b, c]: [&str; 3], header: &str| {
        scratch.write("matrix.csv", format!("site,sensor,u,v,w\nroof,{a},1,0,0\nroof,{b},0,2,0\nyard,{c},0,0,4\n"));
        scratch.write("seen.csv", format!("{header}\n0.5,1.5,2.5\n"));
    };
    let (moved, in_order) = ([1.5, 1.25, 0.125], [0.5, 0.75, 0.625]);
    let cases = [
        (["left", "mid", "right"], "Right,LEFT,mid", moved),
        (["x+", "x-", "y"], "Y,x+,x-", moved),
        (["left", "mid", "right"], "left,centre,right", in_order),
        (["left", "left", "right"], "left,left,right", in_order),
        (["left", "mid", "right"], "a,b,c", in_order),
    ];
    for (sensors, header, expected) in cases {
        write(sensors, header);
        let (_, said) = scratch.run(&format!("{line} 1e-4"));
        assert!(scratch.load("z.npy").1.iter().zip(expected).all(|(z, it)| (z - it).abs() < 1e-3), "{header}");
        assert_eq!(said.contains("by position"), header == "a,b,c");
    }
    write(["left", "mid", "right"], "right,left,mid");
    scratch.refuse(&format!("{line} 1,2,3"), 1, "could follow either");
    write(["left", "mid", "right"], "right,left,centre");
    scratch.refuse(&format!("{line} 1"), 1, "`mid`");
    write(["left", "left", "right"], "right,left,left");
    scratch.refuse(&format!("{line} 1"), 1, "`left`");
}

#[test]
fn a_network_is_inverted_under_a_written_mixture() {
    let scratch = Scratch::new();
    let network = Path::new(env!("CARGO_MANIFEST_DIR")).join("../evia/tests/fixtures/onnx/dense.onnx");
    scratch.write("net.onnx", std::fs::read(network).unwrap());
    scratch.save("seen.npy", &[3], vec![f64::NAN; 3]);
    let first = "[[component]]\nweight = 3\nmean = [5, 0]\nsd = [1, 2]\n";
    scratch.write(
        "prior.toml",
        format!("{first}[[component]]\nweight = 1\nmean = [-5, 0]\ncovariance = [[1, 0.5], [0.5, 4]]"),
    );
    let line = "solve seen.npy --operator net.onnx --noise 0.1 --prior prior.toml --draws 8000 --out z.npy";
    assert_eq!(scratch.json(line)["exact"], false);
    let (_, draws) = scratch.load("z.npy");
    assert!((mean(draws.chunks(2).map(|z| f64::from(z[0] > 0.0))) - 0.75).abs() < 0.02);
    assert!((mean(draws.chunks(2).map(|z| z[1] * z[1])) - 4.0).abs() < 0.2);
    scratch.save("seen.npy", &[3], vec![9.0; 3]);
    assert!(scratch.run(&line.replace("8000", "10")).1.contains("than the noise allows"));
}

#[test]
fn bad_problems_are_named() {
    let scratch = problem();
    scratch.save("few.npy", &[3, 2], vec![0.0; 6]);
    scratch.save("gappy.npy", &[20, 2], vec![f64::NAN; 40]);
    scratch.write("wide.toml", "[[component]]\nmean = [0, 0, 0]\nsd = 1");
    scratch.write("flat.toml", "[[component]]\nmean = [0, 0]\ncovariance = [[1, 1], [1, 1]]");
    scratch.write("other.toml", "means = [[0, 0]]");
    scratch.write("words.csv", "a,b\n1,2\n3,oops\n5,6\n7,8\n9,10.5\n");
    let cases = [
        ("--prior few.npy", 1, "at least 10"),
        ("--prior gappy.npy", 1, "gaps"),
        ("--prior seen.npy", 1, "takes 2"),
        ("--prior words.csv", 1, "not a number in row 2"),
        ("--prior wide.toml", 1, "3 latents"),
        ("--prior flat.toml", 1, "positive definite"),
        ("--prior other.toml", 1, "[[component]]"),
        ("--prior uniform", 2, "no prior"),
        ("--prior binary:2", 2, "between 0 and 1"),
        ("--prior binary --set sampler=hmc", 2, "gibbs or concrete"),
        ("--set sampler=svgd", 2, "not exact"),
        ("--set hidden=3", 2, "has no `hidden`"),
        ("--noise 1", 2, "each of the 5"),
        ("--draws 4000000000", 1, "limit"),
    ];
    for (flags, code, words) in cases {
        scratch.refuse(&format!("{LINE} --out z.npy {flags}"), code, words);
    }
    scratch.refuse("solve seen.npy --operator matrix.npy --noise 0 --out z.npy", 2, "positive");
    scratch.refuse("solve matrix.npy --operator matrix.npy --noise 1 --out z.npy", 1, "gives 5");
    scratch.refuse("solve seen.npy --operator gappy.npy --noise 1 --out z.npy", 1, "no number");
    scratch.refuse(&format!("{LINE} --out matrix.npy"), 1, "--force");
    assert!(!scratch.path("z.npy").exists());
}
