//! What the report says. How it looks in a browser is tested from Python.

use serde_json::Value;

use crate::support::*;

fn text(scratch: &Scratch, file: &str) -> String {
    String::from_utf8(scratch.bytes(file)).unwrap()
}

/// What the top of a page advises.
fn remedies(scratch: &Scratch, file: &str) -> Vec<String> {
    let page = text(scratch, file).replace("<span>", "").replace("</span>", "");
    let verdict = page.split_once("id=\"verdict\"").unwrap().1.split_once("</section>").unwrap().0;
    verdict.split("<strong>").skip(1).map(|rest| rest.split_once("</strong>").unwrap().0.to_owned()).collect()
}

fn numbers(list: &Value) -> Vec<f64> {
    serde_json::from_value(list.clone()).unwrap()
}

fn with_table(settings: &str) -> Scratch {
    let scratch = Scratch::new();
    let line = |z: Vec<f64>| {
        let side = if z[0] > 0.6 { "far" } else { "near" };
        format!("{:.6},{:.0},{side},{:.6}\n", z[0], 40.0 + 15.0 * z[0] + z[1], z[2])
    };
    scratch.write(
        "rows.csv",
        "place,count,side,noise\n".to_owned() + &String::from_iter(normals(0, 600, 3).into_iter().map(line)),
    );
    scratch.run(&format!("train rows.csv --out run {settings}"));
    scratch
}

#[test]
fn a_table_s_marginals_are_the_data_s_and_the_model_s_and_no_row_is_given_away() {
    let scratch = with_table(QUICK);
    let summary: Value = serde_json::from_slice(&scratch.bytes("run/summary.json")).unwrap();
    let columns = summary["table"]["columns"].as_array().unwrap();
    let (counts, ends, real) =
        (scratch.column("rows.csv", "count"), numbers(&columns[1]["bins"]["even"]), numbers(&columns[1]["real"]));
    let width = (ends[1] - ends[0]) / real.len() as f64;
    assert_eq!(width.fract(), 0.0, "every bin holds equally many whole numbers");
    for (bin, share) in real.iter().enumerate().take(real.len() - 1).skip(1) {
        let inside = counts.iter().map(|count| f64::from(((count - ends[0]) / width).floor() == bin as f64));
        assert!((mean(inside) - share).abs() < 1e-9);
    }
    let near = mean(scratch.rows("rows.csv")[1..].iter().map(|row| f64::from(row[2] == "near")));
    assert_eq!(columns[2]["bins"]["named"][0], "near");
    assert!((numbers(&columns[2]["real"])[0] - near).abs() < 1e-9);
    for column in columns {
        let apart = numbers(&column["real"]).into_iter().zip(numbers(&column["generated"])).map(|(a, b)| (a - b).abs());
        assert!(apart.sum::<f64>() < 0.3, "{column}");
    }
    assert!(columns[0]["kept"].as_f64().unwrap() > 0.7);

    let both = text(&scratch, "run/report.html") + &text(&scratch, "run/summary.json");
    let secrets = scratch.rows("rows.csv").into_iter().skip(1).filter(|row| both.contains(&row[0]));
    assert_eq!(secrets.count(), 0);
    assert!(!both.contains(scratch.path("").to_str().unwrap()));
}

#[test]
fn the_command_redraws_the_page_from_the_folder_from_data_or_from_the_model_alone() {
    let scratch = with_table(QUICK);
    let page = text(&scratch, "run/report.html");
    scratch.run("report --model run --data rows.csv --out afresh.html --threads 1");
    assert!(text(&scratch, "afresh.html") == page);
    std::fs::remove_file(scratch.path("rows.csv")).unwrap();
    std::fs::remove_file(scratch.path("run/report.html")).unwrap();
    scratch.run("report --model run");
    assert!(text(&scratch, "run/report.html") == page);

    scratch.refuse("report --model run/model.safetensors", 2, "--out");
    scratch.refuse("report --model run --set burn_in=9", 2, "--data");
    scratch.refuse("report --model run --out run/config.toml", 1, ".html");
    scratch.write("run/summary.json", "{");
    scratch.run("report --model run --out killed.html");
    scratch.run("report --model run/model.safetensors --out alone.html");
    for (file, sections) in [
        ("afresh.html", "rules samples marginals self-check reconstructions interpolations latents sampler curves"),
        ("killed.html", "rules samples marginals interpolations latents curves"),
        ("alone.html", "rules samples marginals interpolations latents"),
    ] {
        let page = text(&scratch, file);
        let found: Vec<_> = page.split("<section id=\"").skip(2).map(|rest| rest.split_once('"').unwrap().0).collect();
        assert_eq!(found.join(" "), sections);
    }
}

#[test]
fn a_healthy_run_gets_no_advice_and_the_advice_for_a_sick_sampler_cures_it() {
    let scratch = with_table("--set refits=2");
    assert_eq!(remedies(&scratch, "run/report.html"), [""; 0]);
    for (fault, words) in [
        ("--set burn_in=0 --set step_size=30", "are stuck"),
        ("--set burn_in=0 --set step_size=0.0001", "crawl"),
        ("--set sampler=langevin --set step_size=0.0001", "only approximate"),
    ] {
        let line = format!("report --model run --data rows.csv --out page.html {fault}");
        scratch.run(&line);
        assert!(text(&scratch, "page.html").contains(words) && text(&scratch, "page.html").contains("disagree"));
        let advice = remedies(&scratch, "page.html").join(" ");
        let flags = advice.split("--set ").skip(1).map(|rest| rest.split(' ').next().unwrap().trim_end_matches('.'));
        scratch.run(&flags.fold(line, |line, setting| format!("{line} --set {setting}")));
        assert_eq!(remedies(&scratch, "page.html"), [""; 0], "{fault}");
    }
}

#[test]
fn overfitting_and_latents_that_miss_the_prior_are_pointed_out() {
    let scratch = Scratch::with_few_clothes(40);
    let long = "--method vae --steps 2000 --set validation=0.5 --set patience=0";
    scratch.run(&format!("train few.npy --out long {long} {TINY}"));
    assert!(remedies(&scratch, "long/report.html").iter().any(|it| it.contains("--steps")));
    scratch.run(&format!(
        "train clothes.npy --out free --method wae-mmd --set divergence_weight=0 --steps 200 {TINY} --set prior=normal"
    ));
    assert!(remedies(&scratch, "free/report.html").iter().any(|it| it.contains("prior=fitted")));
    scratch.run("train clothes.npy --out fitted --config free/config.toml --set prior=fitted");
    assert!(!text(&scratch, "fitted/report.html").contains("prior=fitted"));
}
