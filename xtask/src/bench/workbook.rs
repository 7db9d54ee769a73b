//! `lineitem` as a workbook, stored as Excel stores one, and pandas reading it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use bucket_rig::folders::scratch;
use bucket_rig::process::{output, run};
use bucket_rig::tools;
use tpchgen::generators::LineItemGenerator;

use super::meter::Sample;

const MAIN: &str = r#"xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main""#;
const RELATION: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
/// 1970-01-01, as a cell holds it.
const SERIAL_1970: i32 = 25_569;

pub fn write(file: &Path, scale: f64) -> Result<()> {
    let folder = scratch("workbook")?;
    for part in ["_rels", "xl/_rels", "xl/worksheets"] {
        fs::create_dir_all(folder.join(part))?;
    }
    let mut sheet = BufWriter::new(File::create(folder.join("xl/worksheets/sheet1.xml"))?);
    let (mut strings, mut numbers) = (String::new(), HashMap::new());
    write!(sheet, "<worksheet {MAIN}><sheetData>")?;
    let items = LineItemGenerator::new(1.0, 1, 1)
        .iter()
        .take((1e6 * scale.min(1.0)) as usize);
    for (item, row) in items.zip(1..) {
        write!(sheet, r#"<row r="{row}">"#)?;
        let dates = [item.l_shipdate, item.l_commitdate, item.l_receiptdate];
        for (text, column) in item.to_string().split_terminator('|').zip('A'..) {
            let (kind, value) = match column {
                'A'..='H' => ("", text.to_owned()),
                'K'..='M' => (
                    r#" s="1""#,
                    (dates[column as usize - 'K' as usize].to_unix_epoch() + SERIAL_1970)
                        .to_string(),
                ),
                _ => {
                    let next = numbers.len();
                    let number = numbers.entry(text.to_owned()).or_insert_with(|| {
                        strings += &format!(r#"<si><t xml:space="preserve">{text}</t></si>"#);
                        next
                    });
                    (r#" t="s""#, number.to_string())
                }
            };
            write!(sheet, r#"<c r="{column}{row}"{kind}><v>{value}</v></c>"#)?;
        }
        write!(sheet, "</row>")?;
    }
    write!(sheet, "</sheetData></worksheet>")?;
    sheet.flush()?;
    let links = |targets: &[(&str, &str)]| {
        let link = |(kind, target): &(&str, &str)| {
            format!(r#"<Relationship Id="{kind}" Type="{RELATION}/{kind}" Target="{target}"/>"#)
        };
        format!(
            r#"<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{}</Relationships>"#,
            String::from_iter(targets.iter().map(link))
        )
    };
    for (name, content) in [
        (
            "[Content_Types].xml",
            r#"<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types"/>"#
                .to_owned(),
        ),
        (
            "_rels/.rels",
            links(&[("officeDocument", "xl/workbook.xml")]),
        ),
        (
            "xl/_rels/workbook.xml.rels",
            links(&[
                ("worksheet", "worksheets/sheet1.xml"),
                ("styles", "styles.xml"),
                ("sharedStrings", "sharedStrings.xml"),
            ]),
        ),
        (
            "xl/workbook.xml",
            format!(
                r#"<workbook {MAIN} xmlns:r="{RELATION}"><sheets><sheet name="lineitem" sheetId="1" r:id="worksheet"/></sheets></workbook>"#
            ),
        ),
        (
            "xl/styles.xml",
            format!(
                r#"<styleSheet {MAIN}><cellXfs count="2"><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>"#
            ),
        ),
        (
            "xl/sharedStrings.xml",
            format!("<sst {MAIN}>{strings}</sst>"),
        ),
    ] {
        fs::write(folder.join(name), content)?;
    }
    run(Command::new("zip")
        .args(["-qrmD"])
        .arg(file)
        .arg(".")
        .current_dir(folder))
}

/// With its quickest engine, by its own timer.
pub fn read_with_pandas(file: &Path) -> Result<Sample> {
    const PROGRAM: &str = "import sys, time, pandas
start = time.perf_counter()
pandas.read_excel(sys.argv[1], header=None, engine='calamine')
print(time.perf_counter() - start)";
    let python = tools::python_with("pandas", &["pandas", "python-calamine"])?;
    Ok(Sample {
        seconds: output(Command::new(python).args(["-c", PROGRAM]).arg(file))?
            .trim()
            .parse()?,
        ..Sample::default()
    })
}
