//! An xlsx workbook: its sheets, and the strings and number formats that they share.

use std::collections::HashMap;
use std::sync::Arc;

use percent_encoding::percent_decode_str;

use super::book::{Book, Rows, Tab, add_tab};
use super::package::Package;
use super::values::{Epoch, Shown};
use super::xml::{Xml, whole_number};
use super::xml_sheet::{XmlSheet, read_string};
use super::{damaged, exceeds_memory, too_large};
use crate::memory::{self, Reservation};
use crate::{Error, Result};

/// Excel allows 65,490 cell formats.
const MAX_STYLES: usize = 1 << 20;
const MAX_RELATIONS: usize = 1 << 14;
const MAX_NAME_BYTES: usize = 1 << 10;

pub struct XmlBook {
    package: Package,
    tabs: Vec<Tab>,
    /// For each tab, its part.
    parts: Vec<String>,
    shared: Arc<Shared>,
}

#[derive(Default)]
pub struct Shared {
    pub strings: Strings,
    pub styles: Vec<Shown>,
    pub epoch: Epoch,
    /// Its writer has left the formulas for a spreadsheet to compute, and may have stored 0 for each.
    pub awaits_computing: bool,
}

#[derive(Default)]
pub struct Strings {
    text: Vec<u8>,
    ends: Vec<usize>,
    memory: Reservation,
}

struct Relation {
    id: String,
    /// The last word of its type.
    kind: String,
    part: String,
}

impl XmlBook {
    pub fn open(package: Package) -> Result<Self> {
        let main = main_part(&package)?;
        let relations = relations(&package, &main)?;
        let (mut tabs, mut parts, mut shared) = (Vec::new(), Vec::new(), Shared::default());
        let mut xml = package.xml(&main)?;
        xml.visit(|tag| {
            match tag.name() {
                b"workbookPr" if tag.is_true("date1904")? => shared.epoch = Epoch::Of1904,
                b"calcPr" => shared.awaits_computing = tag.is_true("fullCalcOnLoad")?,
                b"sheet" => {
                    let id = tag.get("id")?;
                    // A module of macros has no part.
                    if id.is_empty() {
                        return Ok(());
                    }
                    let relation = relations.iter().find(|it| it.id == id);
                    let relation = relation.ok_or_else(|| damaged("a sheet has no part"))?;
                    let is_hidden = !matches!(&*tag.get("state")?, "" | "visible");
                    add_tab(&mut tabs, &tag.get("name")?, is_hidden)?;
                    parts.push(relation.part.clone());
                }
                _ => {}
            }
            Ok(())
        })?;
        xml.finish()?;
        if tabs.is_empty() {
            return Err(no_workbook());
        }
        let part = |kind: &str| {
            let relation = relations.iter().find(|it| it.kind == kind);
            relation.map(|it| it.part.as_str())
        };
        if let Some(styles) = part("styles") {
            shared.styles = read_styles(package.xml(styles)?)?;
        }
        // Some writers name this part though they have no strings for it.
        if let Some(strings) = part("sharedStrings").filter(|it| package.has(it)) {
            shared.strings = Strings::read(package.xml(strings)?)?;
        }
        Ok(Self {
            package,
            tabs,
            parts,
            shared: Arc::new(shared),
        })
    }
}

impl Book for XmlBook {
    fn tabs(&self) -> &[Tab] {
        &self.tabs
    }

    fn rows(&self, sheet: usize) -> Result<Box<dyn Rows>> {
        let xml = self.package.xml(&self.parts[sheet])?;
        Ok(Box::new(XmlSheet::new(xml, self.shared.clone())?))
    }
}

fn no_workbook() -> Error {
    Error::bad_file("the object is a ZIP archive, but not an xlsx or ods workbook")
}

fn main_part(package: &Package) -> Result<String> {
    if !package.has("_rels/.rels") {
        return Err(no_workbook());
    }
    let mut relations = relations(package, "")?.into_iter();
    match relations.find(|it| it.kind == "officeDocument") {
        Some(main) if main.part.ends_with(".bin") => {
            Err(Error::unsupported("binary workbooks (xlsb) cannot be read")
                .with_hint("Have it saved as xlsx."))
        }
        Some(main) if !main.part.starts_with("word/") => Ok(main.part),
        _ => Err(no_workbook()),
    }
}

/// The parts that this one refers to.
fn relations(package: &Package, part: &str) -> Result<Vec<Relation>> {
    let (folder, name) = part.rsplit_once('/').unwrap_or(("", part));
    let mut xml = package.xml(&format!("{folder}/_rels/{name}.rels"))?;
    let mut relations = Vec::new();
    xml.visit(|tag| {
        let (id, kind, target) = (tag.get("Id")?, tag.get("Type")?, tag.get("Target")?);
        if relations.len() == MAX_RELATIONS {
            return Err(too_large(format_args!("more than {MAX_RELATIONS} parts")));
        }
        if id.len() + kind.len() + target.len() + folder.len() <= MAX_NAME_BYTES {
            relations.push(Relation {
                id,
                kind: kind.rsplit('/').next().unwrap_or_default().to_owned(),
                part: resolve(folder, &percent_decode_str(&target).decode_utf8_lossy()),
            });
        }
        Ok(())
    })?;
    xml.finish()?;
    Ok(relations)
}

fn resolve(folder: &str, target: &str) -> String {
    let base = if target.starts_with('/') { "" } else { folder };
    let mut steps = Vec::new();
    for step in base.split('/').chain(target.split('/')) {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop()),
            step => steps.push(step),
        }
    }
    steps.join("/")
}

fn read_styles(mut xml: Xml) -> Result<Vec<Shown>> {
    let (mut custom, mut formats) = (HashMap::new(), Vec::new());
    while let Some(is_wanted) =
        xml.enter(|tag| Ok(matches!(tag.name(), b"numFmts" | b"cellXfs")))?
    {
        xml.visit(|tag| {
            let id = || match &*tag.get("numFmtId")? {
                "" => Ok(0),
                id => whole_number(id.as_bytes()),
            };
            match tag.name() {
                b"numFmt" if is_wanted => {
                    custom.insert(id()?, Shown::of_code(&tag.get("formatCode")?));
                }
                b"xf" if is_wanted => formats.push(id()?),
                _ => {}
            }
            match custom.len() + formats.len() > MAX_STYLES {
                true => Err(too_large(format_args!("more than {MAX_STYLES} styles"))),
                false => Ok(()),
            }
        })?;
    }
    xml.finish()?;
    Ok(Shown::of_styles(&formats, &custom))
}

impl Strings {
    fn read(mut xml: Xml) -> Result<Self> {
        let (mut strings, mut string) = (Self::default(), Vec::new());
        while xml.find(b"si")? {
            string.clear();
            read_string(&mut xml, &mut string)?;
            let held = strings.text.len() + string.len() + size_of_val(&strings.ends[..]);
            if held > memory::limit() {
                return Err(exceeds_memory("shared strings"));
            }
            if held >= strings.memory.bytes() {
                strings.memory.require(held + held / 4 + (64 << 10))?;
            }
            strings.text.extend_from_slice(&string);
            strings.ends.push(strings.text.len());
        }
        xml.finish()?;
        Ok(strings)
    }

    #[inline]
    pub fn get(&self, index: usize) -> Result<&[u8]> {
        let end = (self.ends.get(index)).ok_or_else(|| damaged("a cell's string is missing"))?;
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        Ok(&self.text[start..*end])
    }
}
