//! How cells are written: codes, marks, units, errors, encodings and text that looks like a formula.

use evia_data::table::{Fields, Fills, Table, as_plain_text};
use evia_data::{Reading, Schema};
use tempfile::TempDir;

use crate::tables::{one_column, read, read_with, written};

/// A column with each of these values ten times.
fn repeated(values: &str) -> Table {
    read(format!("x\n{}", format!("{}\n", values.replace(' ', "\n")).repeat(10)))
}

#[test]
fn a_whole_group_of_codes_is_kept_from_the_model() {
    let cases: [(&str, &[f64]); _] = [
        ("1 2 3 4 5 8 9", &[8.0, 9.0]),
        ("1 2 7 9", &[7.0, 9.0]),
        ("1 2 3 4 5 98 99", &[98.0, 99.0]),
        ("0 1 2 3 4 5 6 7 8 9 10 77 88 99", &[77.0, 88.0, 99.0]),
        ("18 19 20 45 80 81 82 83 84 85 97 98 99", &[97.0, 98.0, 99.0]),
        ("5000 21000 38000 999998 999999", &[999_998.0, 999_999.0]),
        ("-9 -8 -7 1 2 3", &[-9.0, -8.0, -7.0]),
        ("1 2 3 4 88", &[88.0]),
        ("1 2 3 4 5 6 7 8 9", &[]),
        ("3 4 5 6 8", &[]),
        ("55 66 77 88 99", &[]),
        ("-3 -2 -1 1 2 3", &[]),
        ("-4 -3 -2 -1 0 1 2 3 4 5 6", &[]),
        ("90 93 95 96 97 98 99", &[]),
    ];
    for (values, codes) in cases {
        let table = repeated(values);
        assert_eq!(table.columns[0].codes, codes, "{values}");
        assert!(table.columns[0].values.iter().all(|value| !codes.contains(value)));
        assert_eq!(table.notes.len(), codes.len().min(1), "{values}");
    }
}

#[test]
fn a_point_among_decimal_commas_is_not_taken_for_thousands() {
    let table =
        |cells: &str| read_with(format!("a;b\n{}\n", cells.replace(' ', ";0,5\n") + ";2,5"), &Reading::default());
    assert!(table("2,104 1.893 1,752 2,311").unwrap_err().contains("such as 1.893"));
    assert_eq!(table("870,5 1.893 1.752,5 2.311").unwrap().columns[0].values[1], 1893.0);
}

#[test]
fn a_spreadsheets_errors_are_gaps_in_any_language() {
    for error in ["#SPILL!", "#CALC!", "#GETTING_DATA", "#WERT!", "#NV", "#¿NOMBRE?"] {
        assert_eq!(one_column("x", |row| if row < 3 { error.into() } else { format!("{row}.5") }).gap_count(), 3);
    }
    assert_eq!(one_column("x", |row| ["#1", "#FF0000", "#tag"][row % 3].into()).gap_count(), 0);
}

/// The table in `new`, as a model of `training` reads it.
fn for_model(training: &str, new: &str) -> Result<Table, String> {
    let schema = Schema::Table(Fields::of(&read(training), &Reading::default()).unwrap());
    let schema = serde_json::from_str(&serde_json::to_string(&schema).unwrap()).unwrap();
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("new.csv"), new).unwrap();
    let data = evia_data::read(&folder.path().join("new.csv"), &Reading::default(), Some(&schema));
    data.and_then(evia_data::Data::into_table).map_err(|error| error.to_string())
}

#[test]
fn new_rows_are_read_with_the_marks_of_training() {
    let training = "lohn;quote\n1.250;0,5\n2.900;0,75\n980;1,25\n3.400;0,25\n";
    let new = for_model(training, "lohn;quote\n2.100;\n1.900;1\n").unwrap();
    assert_eq!(new.columns[0].values[..], [2100.0, 1900.0]);
    assert!(written(&new, "out.csv", &Fills(vec![vec![], vec![0.6]])).ends_with(b"2.100;0,6\n1.900;1\n"));
    assert_eq!(for_model(training, "lohn,quote\n\"2,100\",\n").unwrap().columns[0].values[..], [2100.0]);
}

#[test]
fn new_rows_in_another_unit_are_refused_with_both() {
    let training = "depth,wet,fee\n4.5 m,20%,$7\n12.0 m,45%,$31\n7.5 m,60%,$12\n";
    let refused =
        [("14.8 ft,30%,$8", ["`ft`", "`m`"]), ("5 m,0.35,$8", ["bare", "`%`"]), ("5 m,30%,€8", ["`€`", "`$`"])];
    for (row, words) in refused {
        let message = for_model(training, &format!("depth,wet,fee\n{row}\n")).unwrap_err();
        assert!(words.iter().all(|word| message.contains(word)), "{message}");
    }
    let new = for_model(training, "depth,wet,fee\n5,35,\n").unwrap();
    assert!(written(&new, "out.csv", &Fills(vec![vec![], vec![], vec![9.0]])).ends_with(b"5,35,$9\n"));
    let below = |unit: &str| format!("mass,age\n({unit}),(years)\n61.5,30\n80.5,41\n72.5,52\n");
    assert!(for_model(&below("kg"), &below("lb")).unwrap_err().contains("`lb`"));
    assert!(for_model(&below("kg"), &below("kg")).is_ok());
}

#[test]
fn formulas_are_guarded_unless_the_csv_file_itself_has_them() {
    for formula in ["=A1", "@SUM(A1)", "+1*A1", "-A1*2", "-2+3", " -cmd|x", "-ve"] {
        assert_eq!(as_plain_text(formula), format!("'{formula}"));
    }
    for text in ["+/+", "-", "-5", "-1.5e-3", "+4917", "-5 kg", "-$7.50", "a=b"] {
        assert_eq!(as_plain_text(text), text);
    }
    let training = format!("test,x\n{}", "-ve,1.5\n+ve,2.5\n".repeat(3));
    let fill = |table: Table, label: f64| written(&table, "out.csv", &Fills(vec![vec![label]]));
    assert!(fill(read(training.replacen("x\n", "x\n,3.5\n", 1)), 0.0).starts_with(b"test,x\n-ve,3.5"));
    let new = || for_model(&training, "test,x\n,3.5\n-VE,1.5\n").unwrap();
    assert!(fill(new(), 0.0).starts_with(b"test,x\n-VE,") && fill(new(), 1.0).starts_with(b"test,x\n'+ve,"));
}

#[test]
fn untouched_cells_keep_their_bytes_in_a_legacy_encoding() {
    // A second code for a character, one of Hong Kong's supplement, and one of four bytes.
    let cases: [(_, _, &[u8]); _] = [
        (encoding_rs::SHIFT_JIS, "東京都の会社です", b"\xee\xe0"),
        (encoding_rs::BIG5, "這是香港的地區名稱", b"\x91\x6f"),
        (encoding_rs::GBK, "这是北京市的地区名称", b"\x95\x34\xb2\x35"),
    ];
    for (encoding, words, odd) in cases {
        let usual = encoding.encode(words).0;
        let own = [&usual[..], odd].concat();
        let file = |last: &[u8]| {
            [&b"k,x\n"[..], &[&own[..], b",1.5\n", &usual, b",2.5\n"].concat().repeat(9), last, b",3.5\n"].concat()
        };
        let table = read(file(b""));
        assert!(table.form().starts_with(encoding.name()), "{}", table.form());
        let fills = Fills(vec![Vec::from_iter((0..19).map(|row| if row == 18 { 0.0 } else { f64::NAN }))]);
        assert!(written(&table, "out.csv", &fills) == file(&own), "{words}");
    }
}

#[test]
fn long_integers_and_times_keep_every_digit() {
    let rows = (0..6).map(|row| format!("90071992547409{row}3123,2031-05-06 07:08:0{row}.250,{row}.5\n"));
    let text = format!("order,at,x\n{}", String::from_iter(rows));
    let book = read(written(&read(&text), "out.xlsx", &Fills::default()));
    assert_eq!(String::from_utf8(written(&book, "out.csv", &Fills::default())).unwrap(), text);

    let mut book = rust_xlsxwriter::Workbook::new();
    let sheet = book.add_worksheet().write_row(0, 0, ["shift", "x"]).unwrap();
    let elapsed = rust_xlsxwriter::Format::new().set_num_format("[h]:mm");
    sheet.write_with_format(1, 0, 27.75 / 24.0, &elapsed).unwrap().write(1, 1, 1.5).unwrap();
    assert_eq!(
        written(&read(book.save_to_buffer().unwrap()), "out.csv", &Fills::default()),
        b"shift,x\n27:45:00,1.5\n"
    );
}
