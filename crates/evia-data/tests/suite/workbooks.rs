//! Tables in xlsx workbooks.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};

use evia_data::table::{Fills, Table, Value};
use evia_data::{Array, Data, Output, Reading};

use crate::tables::{CLEAN, content, filled, fills, kinds, read, written};

#[test]
fn a_workbook_reads_like_its_text_and_keeps_its_types_and_other_sheets() {
    use calamine::{Data as Value, Reader};
    let mut book = rust_xlsxwriter::Workbook::new();
    book.add_worksheet().set_name("About").unwrap().set_formula_result_default("").write_formula(0, 0, "=1+1").unwrap();
    let sheet = book.add_worksheet().set_name("Data").unwrap();
    sheet.write(0, 0, "A title").unwrap();
    let day = rust_xlsxwriter::Format::new().set_num_format("dd/mm/yyyy");
    for (row, line) in (2..).zip(CLEAN.replace("a1", "=cmd|x").lines()) {
        for (column, cell) in (0..).zip(line.split(',')) {
            match (cell.parse::<f64>(), rust_xlsxwriter::ExcelDateTime::parse_from_str(cell)) {
                (Ok(number), _) => sheet.write(row, column, number),
                (_, Ok(date)) => sheet.write_with_format(row, column, &date, &day),
                _ => sheet.write(row, column, cell),
            }
            .unwrap();
        }
    }
    let table = read(book.save_to_buffer().unwrap());
    assert_eq!((content(&table), kinds(&table)), (content(&read(CLEAN)), kinds(&read(CLEAN))));
    let as_text = String::from_utf8(written(&table, "out.csv", &fills())).unwrap();
    assert_eq!(as_text, format!("A title,,,,\n,,,,\n{}", filled().replace("a1", "'=cmd|x")));

    let copy = written(&table, "out.xlsx", &fills());
    assert_eq!(content(&read(&copy)), content(&read(filled())));
    let mut copy = calamine::Xlsx::new(Cursor::new(copy)).unwrap();
    assert_eq!(copy.worksheet_formula("About").unwrap()[(0, 0)], "1+1");
    let cells = copy.worksheet_range("Data").unwrap();
    assert_eq!([&cells[(3, 0)], &cells[(4, 1)]], [&Value::String("=cmd|x".into()), &Value::Float(1.6)]);
    assert!(matches!(cells[(3, 4)], Value::DateTime(_)));
    assert_eq!(content(&read(written(&read(CLEAN), "out.xlsx", &fills()))), content(&read(filled())));
}

/// A sheet as other programs than Excel write one: with a prefix, few references, and formulas over its gaps.
const SHEET: &str = r#"<x:worksheet xmlns:x="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><x:sheetData>
<x:row><x:c t="inlineStr"><x:is><x:t>a</x:t></x:is></x:c><x:c t="inlineStr"><x:is><x:t>b</x:t></x:is></x:c></x:row>
<x:row><x:c><x:v>1.5</x:v></x:c><x:c t="e"><x:f t="shared" si="0" ref="B2:B3">A2/C2</x:f><x:v>#DIV/0!</x:v></x:c></x:row>
<x:row><x:c><x:v>2.5</x:v></x:c><x:c><x:f t="shared" si="0"/><x:v>5</x:v></x:c></x:row>
<x:row r="4" ht="30"><x:c r="B4" cm="1"><x:f t="array" ref="B4:B5">C4:C5</x:f><x:v>7</x:v></x:c></x:row>
<x:row r="5" hidden="1"/>
<x:row r="6"><x:c><x:v>4.5</x:v></x:c></x:row>
<x:row r="7"><x:c><x:v>0.5</x:v></x:c><x:c><x:v>2</x:v></x:c></x:row>
</x:sheetData><x:mergeCells><x:mergeCell ref="D1:E1"/></x:mergeCells></x:worksheet>"#;

fn parts(workbook: &[u8]) -> BTreeMap<String, String> {
    let mut archive = zip::ZipArchive::new(Cursor::new(workbook)).unwrap();
    let count = archive.len();
    let part = |index| {
        let file = archive.by_index(index).unwrap();
        (String::from_utf8_lossy(file.name_raw()).into(), std::io::read_to_string(file).unwrap())
    };
    (0..count).map(part).collect()
}

#[test]
fn fills_change_nothing_else_in_a_workbook() {
    use calamine::Reader;
    let mut book = rust_xlsxwriter::Workbook::new();
    book.add_worksheet().insert_note(0, 0, &rust_xlsxwriter::Note::new("A comment")).unwrap();
    let mut before = parts(&book.save_to_buffer().unwrap());
    let (sheet, types) = ("xl/worksheets/sheet1.xml", "[Content_Types].xml");
    before.insert(sheet.into(), SHEET.into());
    let (mut chained, mut archive) = (before.clone(), zip::ZipWriter::new(Cursor::new(Vec::new())));
    chained.insert("xl/calcChain.xml".into(), r#"<calcChain><c r="B2" i="1"/></calcChain>"#.into());
    chained
        .insert(types.into(), before[types].replace("</Types>", r#"<Override PartName="/xl/calcChain.xml"/></Types>"#));
    chained.insert("xl/vbaProject.bin".into(), "macros".into());
    let plain = "openxmlformats-officedocument.spreadsheetml.sheet.main";
    chained.insert(types.into(), chained[types].replace(plain, "ms-excel.sheet.macroEnabled.main"));
    for (name, text) in chained {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }

    let (table, gap) = (read(archive.finish().unwrap().into_inner()), f64::NAN);
    let fills = Fills(vec![vec![gap, gap, 3.5, 6.5, gap, gap], vec![3.0, gap, gap, 8.0, 9.0, gap]]);
    let copy = written(&table, "out.xlsx", &fills);
    assert_eq!(written(&read(&copy), "out.csv", &Fills::default()), b"a,b\n1.5,3\n2.5,5\n3.5,7\n6.5,8\n4.5,9\n0.5,2\n");
    let formulas = calamine::Xlsx::new(Cursor::new(&copy)).unwrap().worksheet_formula("Sheet1").unwrap();
    assert_eq!((formulas.start(), formulas.get_size(), &*formulas[(0, 0)]), (Some((2, 1)), (1, 1), "A3/C3"));
    let mut after = parts(&copy);
    let own = after.insert(sheet.into(), SHEET.into()).unwrap();
    assert!(
        after == before
            && own.contains(r#"ht="30""#)
            && own.contains("hidden")
            && !own.contains("cm=")
            && own.contains("D1:E1")
            && own.contains("fullCalcOnLoad")
    );
}

#[test]
fn dates_and_long_identifiers_keep_their_types_in_stacked_workbooks() {
    let text =
        "id,code,day,x\n9007199254740993,007,2024-02-29,1.5\n12,010,2024-03-01 08:30:00.25,\n13,011,1850-01-01,2.5\n";
    let stacked = |table: &Table| {
        let folder = tempfile::tempdir().unwrap();
        let output = Output::new(&folder.path().join("out.xlsx"), &["xlsx"]).unwrap();
        table.write_stacked(&output, std::iter::once(Fills::default()), false).unwrap();
        read(std::fs::read(output.path()).unwrap())
    };
    let (date, label) = (|it: &str| Value::Date(it.parse().unwrap()), |it: &'static str| Value::Text(it.into()));
    let table = read(text);
    assert_eq!([table.value(0, 0), table.value(0, 2)], [Value::Integer(9_007_199_254_740_993), date("2024-02-29")]);

    // The second workbook is written from the typed cells of the first.
    let once = stacked(&table);
    for (table, first) in [(&once, 2), (&stacked(&once), 4)] {
        let cells = [(0, 0), (1, 0), (0, 1), (0, 2), (1, 2), (2, 2), (0, 3), (1, 3)]
            .map(|(row, at)| table.value(row, first + at));
        let (long, late) = (label("9007199254740993"), date("2024-03-01T08:30:00.25"));
        let (twelve, x) = (Value::Number(12.0), Value::Number(1.5));
        assert_eq!(cells, [long, twelve, label("007"), date("2024-02-29"), late, label("1850-01-01"), x, Value::Empty]);
    }
}

#[test]
fn integers_of_64_bits_are_written_with_all_their_digits() {
    let array = Array { shape: vec![2, 2], values: vec![i64::MAX, 1, -9_007_199_254_740_993, 2].into() };
    let table = Data::from_array(array, &Reading::default(), None).unwrap().into_table().unwrap();
    assert_eq!(written(&table, "out.csv", &Fills::default()), b"9223372036854775807,1\n-9007199254740993,2\n");
}
