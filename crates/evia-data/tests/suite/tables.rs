//! One table, saved in the ways that people save tables.

use evia_data::table::{Fills, Kind, Table};
use evia_data::{Data, Output, Reading};
use proptest::prelude::*;
use tempfile::TempDir;

use crate::property_cases;

pub const CLEAN: &str = "id,height,weight,colour,born\n\
    a1,1.5,1200,red,2001-03-04\n\
    a2,NA,950,blue,2002-11-30\n\
    a3,1.75,,red,2003-01-15\n\
    a4,-0.25,1010,,2004-07-01\n\
    a5,2,875,grün,2005-05-25\n\
    a6,1.25,2300,blue,2006-09-09\n\
    a7,1.5,640,red,2007-12-31\n";

pub fn read_with(bytes: impl AsRef<[u8]>, reading: &Reading) -> Result<Table, String> {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("in.csv"), bytes).unwrap();
    match evia_data::read(&folder.path().join("in.csv"), reading, None) {
        Ok(Data::Table(table)) => Ok(table),
        other => Err(other.unwrap_err().to_string()),
    }
}

#[track_caller]
pub fn read(bytes: impl AsRef<[u8]>) -> Table {
    read_with(bytes, &Reading::default()).unwrap()
}

pub fn written(table: &Table, name: &str, fills: &Fills) -> Vec<u8> {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join(name);
    table.write(&Output::new(&path, &table.formats()).unwrap(), fills).unwrap();
    std::fs::read(path).unwrap()
}

/// All that a model would see.
pub fn content(table: &Table) -> String {
    let modelled = table.columns.iter().filter(|column| column.kind.is_modelled());
    modelled.map(|it| format!("{} {:?} {:?} {:?}\n", it.kind, it.values, it.gaps, it.labels)).collect()
}

pub fn kinds(table: &Table) -> Vec<Kind> {
    table.columns.iter().map(|column| column.kind).collect()
}

/// A height of 1.6, a weight of 1111 and the colour `grün`.
pub fn fills() -> Fills {
    let at = |row: usize, value: f64| (0..7).map(|it| if it == row { value } else { f64::NAN }).collect();
    Fills(vec![vec![], at(1, 1.6), at(2, 1111.0), at(3, 2.0), vec![]])
}

pub fn filled() -> String {
    CLEAN.replace("a2,NA", "a2,1.6").replace("1.75,,", "1.75,1111,").replace("1010,,", "1010,grün,")
}

fn each_line(text: &str, change: impl Fn(&str) -> String) -> String {
    text.lines().map(|line| change(line) + "\n").collect()
}

#[test]
fn the_clean_table_has_its_values_and_kinds() {
    let table = read(CLEAN);
    assert_eq!(kinds(&table), [Kind::Identifier, Kind::Real, Kind::Integer, Kind::Category, Kind::Date]);
    assert_eq!(format!("{:?}", table.columns[1].values), "[1.5, NaN, 1.75, -0.25, 2.0, 1.25, 1.5]");
    assert_eq!(table.columns[3].labels, ["red", "blue", "grün"]);
    assert_eq!(table.columns.iter().map(|it| it.gap_count()).collect::<Vec<_>>(), [0, 1, 1, 1, 0]);
}

#[test]
fn every_dialect_reads_alike_and_comes_back_as_it_was() {
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    type Save<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let dialects: [(&str, Save); _] = [
        ("as it is", &|text| text.into()),
        ("semicolons", &|text| text.replace(',', ";").into()),
        ("decimal commas", &|text| text.replace(',', ";").replace('.', ",").into()),
        ("tabs", &|text| text.replace(',', "\t").into()),
        ("bars", &|text| text.replace(',', "|").into()),
        ("spaces after commas", &|text| text.replace(',', ", ").into()),
        ("all quoted", &|text| each_line(text, |line| format!("\"{}\"", line.replace(',', "\",\""))).into()),
        ("Windows line ends", &|text| text.replace('\n', "\r\n").into()),
        ("old Mac line ends", &|text| text.replace('\n', "\r").into()),
        ("no last line end", &|text| text.trim_end().into()),
        ("a byte-order mark", &|text| format!("\u{feff}{text}").into()),
        ("Windows-1252", &|text| text.chars().map(|letter| letter as u8).collect()),
        ("UTF-16", &utf16),
        ("a separator line", &|text| format!("sep=;\n{}", text.replace(',', ";")).into()),
        ("a title", &|text| format!("Survey, 2020\n\n{text}").into()),
        ("a padded title", &|text| format!("Survey,,,,\nRows,7,,,\n,,,,\n{text}").into()),
        ("group names", &|text| format!(",size,size,,\n{text}").into()),
        ("units", &|text| text.replacen("born\n", "born\n,m,g,,\n", 1).into()),
        ("empty rows", &|text| (text.replace("a4", ",,,,\n\n  \na4") + ",,,,\n,,,,\n").into()),
        ("totals and a note", &|text| format!("{text}Total,7.75,6975,,\n\nSource: a survey\n").into()),
        ("comments", &|text| format!("# made by hand\n{}", text.replace("a4", "# a break\na4")).into()),
        ("no header", &|text| text.split_once('\n').unwrap().1.into()),
        ("row names without a name", &|text| text[3..].into()),
        ("an empty last column", &|text| each_line(text, |line| format!("{line},")).into()),
    ];
    for (name, save) in dialects {
        let table = read_with(save(CLEAN), &Reading::default()).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(content(&table), content(&read(CLEAN)), "{name}");
        let found = written(&table, "out.csv", &fills());
        assert!(found == save(&filled()), "{name}: {}", String::from_utf8_lossy(&found));
    }
}

#[test]
fn blanks_separate_cells_and_quotes_join_them() {
    let table = read(" 18.0   8  ?\t\"ford pinto\"\n 15.5  4  90.\t\"ford pinto\"  \n  9.0  6  70.\t\"fiat 128\"\n");
    assert_eq!(kinds(&table), [Kind::Positive, Kind::Integer, Kind::Integer, Kind::Binary]);
    let fills = Fills(vec![vec![], vec![], vec![80.0, f64::NAN, f64::NAN]]);
    assert!(written(&table, "out.txt", &fills).starts_with(b" 18.0   8  80\t\"ford pinto\"\n 15.5"));
    assert!(written(&table, "out.tsv", &fills).starts_with(b"18.0\t8\t80\tford pinto\n15.5"));
}

#[test]
fn numbers_are_read_and_filled_in_their_columns_notation() {
    let cases = [
        (["1,234.50", "2,000.00", "-3.25"], [1234.5, 2000.0, -3.25], "-7.50"),
        (["1.234,5", "2.000", "-3,25"], [1234.5, 2000.0, -3.25], "-7,5"),
        (["1 234,5", "+2000", "−3,25"], [1234.5, 2000.0, -3.25], "-7,5"),
        (["$1,234.50", "$2000", "($3.25)"], [1234.5, 2000.0, -3.25], "-$7.5"),
        (["R$ 12,50", "R$ (2,00)", "R$ -"], [12.5, -2.0, 0.0], "-R$ 7,5"),
        (["12,5 kg", "2 kg", "3- kg"], [12.5, 2.0, -3.0], "-7,5 kg"),
        (["12.5%", "2%", "-3%"], [12.5, 2.0, -3.0], "-7.5%"),
        (["1.2345E+03", "2e3", "-.325e1"], [1234.5, 2000.0, -3.25], "-7.5"),
    ];
    for (cells, values, fill) in cases {
        let table = read(format!("k;x\na;{}\nb;{}\nc;{}\nd;n/a\n", cells[0], cells[1], cells[2]));
        assert_eq!(table.columns[1].values[..3], values);
        let fills = Fills(vec![vec![], vec![f64::NAN, f64::NAN, f64::NAN, -7.5]]);
        assert!(written(&table, "out.csv", &fills).ends_with(format!("d;{fill}\n").as_bytes()), "{cells:?}");
    }
    let doubtful = "k;x\na;1,234\nb;987\n";
    assert!(read_with(doubtful, &Reading::default()).unwrap_err().contains("⟨decimal ,⟩"));
    assert!(read_with("k\tx\na\t12.345\nb\t950\n", &Reading::default()).unwrap_err().contains("⟨decimal ,⟩"));
    let by_word = |mark| read_with(doubtful, &Reading { decimal: Some(mark), ..Reading::default() }).unwrap();
    assert_eq!([by_word(',').columns[1].values[0], by_word('.').columns[1].values[0]], [1.234, 1234.0]);
    assert_eq!(read("y;x\n0,5;1,234\n0,25;987\n").columns[1].values[0], 1.234);
}

pub fn one_column(name: &str, cell: impl Fn(usize) -> String) -> Table {
    read((0..60).fold(format!("{name},other\n"), |text, row| format!("{text}{},{}.5\n", cell(row), row % 7)))
}

#[test]
fn kinds_follow_names_and_values() {
    let pick = |words: &'static [&str]| move |row: usize| words[row % words.len()].to_owned();
    type Cell<'a> = &'a dyn Fn(usize) -> String;
    let cases: [(&str, Cell, Kind); _] = [
        ("x", &|row| (row + 1).to_string(), Kind::Identifier),
        ("HouseholdID", &|row| (row / 3).to_string(), Kind::Identifier),
        ("x", &|row| format!("{:05}", row * 7), Kind::Identifier),
        ("x", &|row| format!("T {}", row * 3 / 4), Kind::Identifier),
        ("income", &|row| (1000 + row * row).to_string(), Kind::Integer),
        ("x", &|row| format!("{row}.0").replace("7.0", "9.0"), Kind::Integer),
        ("x", &pick(&["0", "1"]), Kind::Binary),
        ("Has ID", &pick(&["0", "1"]), Kind::Binary),
        ("x", &pick(&["Marker 10", "Marker 11", "Marker 12"]), Kind::Category),
        ("ct", &|row| if row % 3 == 0 { format!("{row}.5") } else { "Undetermined".into() }, Kind::Positive),
        ("x", &pick(&["yes", "No", "YES", "no. "]), Kind::Binary),
        ("x", &pick(&["0", "1", "2", "3+"]), Kind::Category),
        ("x", &pick(&["31/01/2024", "1/2/2024"]), Kind::Date),
        ("x", &pick(&["3 Jan 2024", "18.00.00"]), Kind::Date),
        ("x", &pick(&["x", "", "", ""]), Kind::Text),
        ("x", &|row| if row % 4 == 0 { format!("C{}", row / 6) } else { String::new() }, Kind::Text),
        ("x", &pick(&["", "NA"]), Kind::Empty),
    ];
    for (name, cell, kind) in cases {
        assert_eq!(one_column(name, cell).columns[0].kind, kind, "{name}: {}, {}", cell(0), cell(1));
    }
    assert_eq!(one_column("x", pick(&["None", "Mild", "null"])).columns[0].labels, ["None", "Mild"]);
    assert_eq!(one_column("x", pick(&["US", "NA", "DE"])).columns[0].labels, ["US", "NA", "DE"]);
    assert_eq!(one_column("x", pick(&["AA", "Aa", "aa"])).columns[0].labels.len(), 3);
    assert_eq!(one_column("x", pick(&["caf\u{e9}", "cafe\u{301}", "tea"])).columns[0].labels.len(), 2);
}

#[test]
fn codes_and_notes_among_numbers_are_named_and_not_learned() {
    let with = |odd: &'static str| move |row: usize| if row % 20 == 3 { odd.into() } else { format!("{}.5", row % 31) };
    for odd in ["-200", "999", "-9", "<0.5", "inf"] {
        let table = one_column("x", with(odd));
        assert!(table.notes[0].contains(odd), "{:?}", table.notes);
        assert!(table.columns[0].values[3].is_nan() && !table.columns[0].gaps[3], "{odd}");
    }
    for real in ["-2", "99.5", "0", "45"] {
        assert!(one_column("x", with(real)).columns[0].values[3].is_finite(), "{real}");
    }
    for values in ["85,88,99,90", "4.99,9.99,19.99,99.99", "0,1,10,100,100,100", "-20,4,25,37,-20,-20"] {
        assert_eq!(read(format!("x\n{}\n", values.replace(',', "\n"))).notes, [""; 0]);
    }
    let reading = Reading { na: vec!["-200".into(), "Refused".into()], ..Reading::default() };
    let table = read_with("a;b\n-200,0;x\n1,5;refused\n2,5;x\n", &reading).unwrap();
    assert_eq!([&table.columns[0].gaps, &table.columns[1].gaps], [&[true, false, false], &[false, true, false]]);
}

#[test]
fn names_and_rows_are_found_among_whatever_else_a_file_holds() {
    // A slash is a line end. Each case gives the last column's name and its values.
    let cases = [
        ("place,2020,2019/a,1.5,2.5/b,3,1", "2019", "[2.5, 1.0]"),
        ("place,2022/a,1.5/b,3", "2022", "[1.5, 3.0]"),
        (",0,1/0,0.5,0.25/1,0.1,", "1", "[0.25, NaN]"),
        ("0,1,2/0.5,1.5,2.5/3,1,7", "2", "[2.5, 7.0]"),
        ("who,0,30,60/a,1.5,2.5,3.5/b,1.1,2.1,3.1/c,1.2,2.2,3.2", "60", "[3.5, 3.1, 3.2]"),
        ("1,2,3/4,5,6/7,8,9", "column 3", "[3.0, 6.0, 9.0]"),
        ("x/1,5/NA/2,25/\"\"/3", "x", "[1.5, NaN, 2.25, NaN, 3.0]"),
        ("colour,size/red,big/red,small/blue,big", "size", "[0.0, 1.0, 0.0]"),
        ("# time temp/1.5 2.5/nan 3.5", "temp", "[2.5, 3.5]"),
        ("# my data from today/1.5 2.5/nan 3.5", "column 2", "[2.5, 3.5]"),
        ("# Station 4, north/a,b/1.5,2.5/2,3.5", "b", "[2.5, 3.5]"),
        ("Sales,March 2024/month,sales/Jan,10/Feb,12/Mar,9", "sales", "[10.0, 12.0, 9.0]"),
        ("Operator,Ann/Slit,1.0/nm,abs/400,0.5/401,0.75/402,0.25/403,0.5", "abs", "[0.5, 0.75, 0.25, 0.5]"),
        ("a,b/Age?,Income?/{id1},{id2}/30,1.5/40,2.5/50,3.5", "b", "[1.5, 2.5, 3.5]"),
        ("sample,mass/,g/a,1.5/b,2.5", "mass", "[1.5, 2.5]"),
        ("sample,ratio/,-/a,1.5/b,2.5", "ratio", "[1.5, 2.5]"),
        ("sample,pb,cd/a,<0.5,<0.1/b,1.2,0.3/c,1.1,0.5", "cd", "[NaN, 0.3, 0.5]"),
        ("name,score/Ann,absent/Bob,3/Cy,4/Di,6", "score", "[NaN, 3.0, 4.0, 6.0]"),
        ("name,a/Ann,1/Bob,2//Di,", "a", "[1.0, 2.0, NaN]"),
        ("name,a/Ann,1/Bob,2/Max,4", "a", "[1.0, 2.0, 4.0]"),
        ("name,a/Total,7/Ann,1/Bob,2/Cy,4/Mean,2.3/SD,1.5/*provisional,", "a", "[1.0, 2.0, 4.0]"),
        ("a,b/1,5/,6/3,8//Note: provisional, and subject, to change", "b", "[5.0, 6.0, 8.0]"),
    ];
    for (text, name, values) in cases {
        let table = read_with(text.replace('/', "\n"), &Reading::default()).unwrap_or_else(|it| panic!("{text}: {it}"));
        let last = table.columns.last().unwrap();
        assert_eq!((last.name.as_str(), format!("{:?}", last.values).as_str()), (name, values), "{text}");
    }
    assert_eq!(read("a,b\n1,2.5,\n2,3.5,\n3,,oops\n4,4.5,\n").columns[1].name, "b");
}

#[test]
fn rows_of_nothing_but_gaps_are_data_where_gaps_are_common() {
    assert_eq!(read("a,b\n1.5,\n,2.5\n,\n3.5,4.5\n,1.5\n").rows(), 5);
    assert_eq!(read("a,b\n1.5,\n0.5,2.5\n,\n3.5,4.5\n").rows(), 3);
    let short = read("a,b,c\n1.5,2,3\n2.5\n3.5,4,5\n");
    let fills = Fills(vec![vec![], vec![f64::NAN, 7.0], vec![f64::NAN, 8.0]]);
    assert_eq!(written(&short, "out.csv", &fills), b"a,b,c\n1.5,2,3\n2.5,7,8\n3.5,4,5\n");
}

#[test]
fn bad_tables_are_refused_with_the_cause() {
    let wide = format!("{0}\n{0}\n", "1,".repeat(10_001));
    let many = (0..600).fold("x,y\n".to_owned(), |text, row| format!("{text}k{},1\n", row / 2));
    let cases = [
        ("a,b\n1,2\n3,4,5\n6,7\n", None, "line 3 has 3 cells"),
        ("a,b\n1,\"two\n3,4\n5,6\n", None, "quote on line 2"),
        ("a,b\n", None, "no rows"),
        ("\0\u{1}\u{2}\0\0\0\u{3}", None, "not text"),
        (&wide, None, "10000 columns"),
        (&many, Some(("x", Kind::Category)), "256 categories"),
        (CLEAN, Some(("height", Kind::Positive)), "-0.25"),
        (CLEAN, Some(("Colour", Kind::Binary)), "more than two"),
        (CLEAN, Some(("age", Kind::Real)), "no column `age`"),
    ];
    for (text, kind, cause) in cases {
        let kinds = kind.into_iter().map(|(name, kind)| (name.to_owned(), kind)).collect();
        let message = read_with(text, &Reading { kinds, ..Reading::default() }).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_file_that_stops_in_its_last_line_is_refused() {
    assert!(read_with(&CLEAN[..CLEAN.len() - 17], &Reading::default()).unwrap_err().contains("truncated"));
    assert_eq!(content(&read(CLEAN.trim_end())), content(&read(CLEAN)));
}

#[test]
fn a_category_that_is_one_letter_out_is_named() {
    let table = read(format!("sex,mass\n{}FEMAL,3\nOTHER,4\n", "FEMALE,1\nMALE,2\n".repeat(20)));
    assert!(table.notes.len() == 2 && table.notes[0].contains("`FEMAL` comes once"), "{:?}", table.notes);
    assert!(table.notes[1].ends_with("does not learn them: `FEMAL`, `OTHER`"));
}

proptest! {
    #![proptest_config(property_cases(1500))]

    #[test]
    fn any_text_is_refused_or_comes_back_unchanged(text in "([0-9]|1\\.5|a|é|NA|,|,|;|\t| |\"|\n|\n|\r|#|-|%){0,60}") {
        if let Ok(table) = read_with(&text, &Reading::default()) {
            prop_assert_eq!(written(&table, "out.csv", &Fills::default()), text.as_bytes());
            written(&table, "out.csv", &Fills(vec![vec![0.0; table.rows()]; table.columns.len()]));
        }
    }
}
