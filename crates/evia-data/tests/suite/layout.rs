//! Which lines of a report are data, and which are headings, notes and totals.

use evia_data::table::{Fills, Table};
use evia_stats::random::Key;
use rand::RngExt;

use crate::tables::{content, read, written};

/// The name, the crates and the takings of each of 24 stalls.
fn stalls() -> Vec<(String, u32, f64)> {
    let mut generator = Key::new(3).generator();
    let stall =
        |number| (format!("K{number}"), generator.random_range(5..60), generator.random_range(400..9000) as f64 / 10.0);
    (1..=24).map(stall).collect()
}

fn lines(stalls: &[(String, u32, f64)]) -> String {
    stalls.iter().map(|(name, crates, takings)| format!("{name},{crates},{takings:.1}\n")).collect()
}

fn total(label: &str, stalls: &[(String, u32, f64)]) -> String {
    lines(&[(label.into(), stalls.iter().map(|it| it.1).sum(), stalls.iter().map(|it| it.2).sum())])
}

fn table(body: &str) -> Table {
    read(format!("stall,crates,takings\n{body}"))
}

#[test]
fn headings_notes_and_totals_are_kept_and_not_learned_in_any_language() {
    let all = &stalls()[..];
    let [first, second, third] = [&all[..9], &all[9..10], &all[10..]];
    let (crates, takings) = (all.iter().map(|it| it.1).sum::<u32>(), all.iter().map(|it| it.2).sum::<f64>());
    let groups = |size: usize| String::from_iter(all.chunks(size).map(|rows| lines(rows) + &total("小计", rows)));
    let halves = all.chunks(12).map(|half| {
        String::from_iter(half.chunks(4).map(|rows| lines(rows) + &total("", rows))) + &total("Halle", half)
    });
    let reports = [
        lines(all) + &total("合計", all),
        lines(all) + &total("", all),
        total("Ensemble", all) + &lines(all),
        lines(all) + &format!("Alle,{crates},{:.1}\n", takings / 24.0),
        lines(all) + &total("Итого", all) + &format!("Media,{:.0},{:.1}\n", f64::from(crates) / 24.0, takings / 24.0),
        groups(3),
        groups(8) + &total("Gesamtergebnis", all),
        String::from_iter(halves) + &total("Markt", all),
        String::from_iter(all.chunks(6).map(|rows| total("Gang", rows) + &lines(rows))),
        String::from_iter([first, second, third].map(|rows| lines(rows) + &total("Zwischensumme", rows))),
        format!("East,,\n{}West,,\n{}", lines(&all[..12]), lines(&all[12..])),
        format!("Hall 1,,\n{}{}Hall 2,,\n{}", lines(&all[..12]), total("", &all[..12]), lines(&all[12..])),
        lines(all) + "Chiffres provisoires,,\n",
        lines(all) + ",,non vérifié\n",
    ];
    for report in reports {
        let found = table(&report);
        assert_eq!(content(&found), content(&table(&lines(all))), "{report}");
        assert!(written(&found, "out.csv", &Fills::default()).ends_with(report.as_bytes()));
    }
}

#[test]
fn a_total_is_found_though_some_of_its_terms_are_missing() {
    let all = stalls();
    let mut rows = Vec::from_iter(lines(&all).lines().map(|line| format!("{line}\n")));
    (rows[3], rows[7]) = (format!("K4,,{:.1}\n", all[3].2), format!("K8,{},\n", all[7].1));
    assert_eq!(table(&(rows.concat() + &total("Alles", &all))).rows(), 24);
}

#[test]
fn rows_that_only_resemble_headings_or_totals_are_data() {
    let all = stalls();
    assert_eq!(table(&format!("K0,,\n{}K25,,\n{}K26,,\n", lines(&all[..12]), lines(&all[12..]))).rows(), 27);
    assert_eq!(table(&(lines(&all) + "Mall,790,10250.5\n")).rows(), 25);
    let doubling = (0..24).map(|power| format!("K{power},{},{}\n", 1u64 << power, 3u64 << power));
    assert_eq!(table(&String::from_iter(doubling)).rows(), 24);
}

#[test]
fn random_tables_lose_no_rows() {
    for seed in 0..3000 {
        let mut generator = Key::new(seed).generator();
        let (rows, width) = (generator.random_range(3..60), generator.random_range(1..5));
        let mut cell = || match seed % 4 {
            0 => generator.random_range(0..3).to_string(),
            1 => generator.random_range(-20..20).to_string(),
            2 => format!("{:.0}", generator.random_range(0.0..6f64).exp()),
            _ => format!("{:.1}", generator.random_range(-1.0..9.0)),
        };
        let line = |row| format!("r{row},{}\n", Vec::from_iter((0..width).map(|_| cell())).join(","));
        let text =
            format!("name,{}\n{}", ["a", "b", "c", "d"][..width].join(","), String::from_iter((0..rows).map(line)));
        assert_eq!(read(&text).rows(), rows, "{text}");
    }
}

#[test]
fn a_merged_value_holds_for_its_range_and_a_merged_heading_is_no_row() {
    let (mut book, plain) = (rust_xlsxwriter::Workbook::new(), rust_xlsxwriter::Format::new());
    let sheet = book.add_worksheet();
    sheet.merge_range(0, 0, 0, 2, "Orchards", &plain).unwrap().write_row(1, 0, ["orchard", "rain", "trees"]).unwrap();
    let mut text = "orchard,rain,trees\n".to_owned();
    for (block, name) in (0..).zip(["Elm", "Oak", "Yew"]) {
        let top = 2 + 4 * block;
        sheet
            .merge_range(top, 0, top + 3, 0, name, &plain)
            .unwrap()
            .merge_range(top, 1, top + 3, 1, "", &plain)
            .unwrap();
        sheet.write(top, 1, 510.5 + f64::from(block)).unwrap();
        for row in top..top + 4 {
            sheet.write(row, 2, 20 + row * row).unwrap();
            text += &format!("{name},{},{}\n", 510.5 + f64::from(block), 20 + row * row);
        }
    }
    sheet.merge_range(14, 0, 14, 2, "Counted in the spring", &plain).unwrap();
    assert_eq!(content(&read(book.save_to_buffer().unwrap())), content(&read(text)));
}
