//! Choosing among models of data with two latents.

use crate::support::*;

#[test]
fn too_few_latents_are_rejected_and_equal_models_are_undecided() {
    let scratch = Scratch::new();
    scratch.save("old.npy", &[800, 4], linear_gaussian(0, 800, 0.0));
    scratch.save("new.npy", &[300, 4], linear_gaussian(1, 300, 0.1));
    for (run, flags) in [("one", "--set latent=1"), ("three", "--set latent=3"), ("again", "--set latent=3 --seed 1")] {
        scratch.run(&format!("train old.npy --out {run} --method iwae {flags} {QUICK}"));
    }
    for data in ["new.npy", "old.npy"] {
        let found = scratch.json(&format!("compare one three --data {data}"));
        assert_eq!([&found["verdict"], &found["ranking"][1]["run"]], ["three", "one"]);
        assert!(found["ranking"][1]["saturating_difference"]["mean"].as_f64().unwrap() < 0.0);
    }
    let (text, _) = scratch.run("compare one three again --data new.npy");
    assert!(text.contains("undecided") && text.matches("worse").count() == 1, "{text}");
    scratch.refuse("compare one --data new.npy", 2, "RUN");
}

#[test]
fn the_baselines_can_be_scored_and_compared() {
    let scratch = Scratch::new();
    scratch.save("old.npy", &[800, 4], linear_gaussian(0, 800, 0.0));
    scratch.save("new.npy", &[100, 4], linear_gaussian(1, 100, 0.1));
    scratch.run("train old.npy --out untrained --method vae --steps 1 --set refits=2");
    for method in ["aae", "wae-gan", "wae-mmd", "sinkhorn"] {
        scratch.run(&format!("train old.npy --out {method} --method {method} --set refits=2 --set latent=2 {QUICK}"));
        assert_eq!(scratch.json(&format!("compare untrained {method} --data new.npy"))["verdict"], method);
        scratch.run(&format!("score new.npy --model {method} --out scores.csv"));
        assert!((0.35..0.65).contains(&mean(scratch.column("scores.csv", "p_value").into_iter())), "{method}");
    }
}

#[test]
fn likelihoods_of_different_things_are_refused() {
    let scratch = Scratch::with_clothes();
    scratch.save("rows.npy", &[100, 4], linear_gaussian(0, 100, 0.0));
    for line in [
        "rows.npy --out all",
        "rows.npy --out fewer --ignore 2",
        "clothes.npy --out levels",
        "clothes.npy --out gaussian --set likelihood=gaussian",
    ] {
        scratch.run(&format!("train {line} --steps 2 --set hidden=8"));
    }
    scratch.save("new.npy", &[100, 4], linear_gaussian(1, 100, 0.0));
    scratch.refuse("compare all fewer --data new.npy", 1, "\"column 2\" is left out of one");
    scratch.refuse("compare levels gaussian --data clothes.npy", 1, "one is levels and the other gaussian");
}
