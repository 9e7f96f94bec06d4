//! Decodes the files of one package within shared limits, and collects what is wrong with them.

use std::cell::OnceCell;
use std::fmt::Display;

use machinery::budget::Budget;
use machinery::decode::footprint::{MAP, MEMBER};
use machinery::decode::{self, Position};
use machinery::field::FieldPath;
use machinery::json_schema::JsonSchema;
use serde_json::Value;

use super::Document;
use crate::archive::MAX_UNPACKED_BYTES;
use crate::finding::{Findings, Severity};

/// All documents of a package may take this much memory once decoded.
const MAX_DECODED_BYTES: usize = 128 << 20;
const MAX_DOCUMENTS: usize = 2000;
/// The steps for all checks against schemas.
const MAX_STEPS: u64 = 50_000_000;

/// The state of reading one package.
pub struct Reader {
    pub findings: Findings,
    pub budget: Budget,
    /// How many bytes the archives inside the package may still unpack to.
    pub room_to_unpack: usize,
    /// The memory that is left for decoded documents, or `None` once a limit has been reported.
    room: Option<usize>,
    documents: usize,
}

/// Estimates the memory that a value takes.
pub fn weight(value: &Value) -> usize {
    match value {
        Value::String(text) => MEMBER + text.len(),
        Value::Array(items) => MEMBER + items.iter().map(weight).sum::<usize>(),
        Value::Object(fields) => MAP + fields.iter().map(|(name, field)| name.len() + weight(field)).sum::<usize>(),
        _ => MEMBER,
    }
}

impl Default for Reader {
    fn default() -> Self {
        Reader {
            findings: Findings::default(),
            budget: Budget::new(MAX_STEPS),
            room_to_unpack: MAX_UNPACKED_BYTES,
            room: Some(MAX_DECODED_BYTES),
            documents: 0,
        }
    }
}

impl Reader {
    /// Takes memory from what the package may use. Returns `None` if too little is left, which is reported once.
    pub fn charge(&mut self, file: &str, bytes: usize) -> Option<()> {
        self.room = self.room?.checked_sub(bytes);
        if self.room.is_none() {
            let limit = MAX_DECODED_BYTES >> 20;
            self.findings.error(file, format_args!("the package would take more than {limit} MiB once decoded"));
        }
        self.room.map(drop)
    }

    /// Returns the documents of a file that are not empty, or `None` if any cannot be read.
    pub fn documents(&mut self, file: &str, bytes: &[u8]) -> Option<Vec<Document>> {
        self.charge(file, bytes.len())?;
        let Ok(text) = str::from_utf8(bytes) else {
            let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            let message = "these bytes are not text: save the file as UTF-8";
            self.findings.add(Severity::Error, file, || Some(Position::after(valid)), message);
            return None;
        };
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let mut documents = Vec::new();
        let mut rest = text.as_str();
        let mut start = Position::START;
        while !rest.is_empty() {
            let (section, tail) = rest.split_at_checked(section_length(rest))?;
            documents.extend(Some(self.decode(file, section, start)?).filter(|document| !document.value.is_null()));
            start = Position::after(section).counted_from(start);
            rest = tail;
        }
        Some(documents)
    }

    /// Returns the only document of a file. That of an empty file is null.
    pub fn document(&mut self, file: &str, bytes: &[u8]) -> Option<Document> {
        let mut documents = self.documents(file, bytes)?.into_iter();
        let first = documents.next();
        if let Some(second) = documents.next() {
            self.error(&second, FieldPath::ROOT, "the file may hold only one document");
        }
        first.or_else(|| self.decode(file, "", Position::START))
    }

    fn decode(&mut self, file: &str, text: &str, start: Position) -> Option<Document> {
        self.room?;
        self.documents += 1;
        if self.documents > MAX_DOCUMENTS {
            self.findings.error(file, format_args!("the package has more than {MAX_DOCUMENTS} documents"));
            self.room = None;
            return None;
        }
        // YAML's parser refuses some JSON, such as a character that is escaped as two halves.
        let json =
            text.trim_start().starts_with('{').then(|| decode::json_within(text.as_bytes(), decode::footprint::MAX));
        let (decoded, is_json) = match json {
            Some(json) if json.is_ok() || file.ends_with(".json") => (json, true),
            _ => (decode::yaml(text.as_bytes()), false),
        };
        let decoded = match decoded {
            Ok(decoded) => decoded,
            Err(error) => {
                self.findings.add(Severity::Error, file, || Some(error.at.counted_from(start)), &error.what);
                return None;
            }
        };
        self.charge(file, weight(&decoded.value))?;
        let document = Document {
            file: file.to_owned(),
            text: text.to_owned(),
            value: decoded.value,
            start,
            is_json,
            source_map: OnceCell::new(),
            outline: OnceCell::new(),
        };
        for path in decoded.duplicates {
            self.warn(&document, path, "is given twice, and only the last value counts");
        }
        Some(document)
    }

    /// Records a finding about a field. The message is worded to follow the field's path and a colon.
    pub fn report(&mut self, severity: Severity, document: &Document, path: &FieldPath, message: impl Display) {
        let colon = if path.is_root() { "" } else { ": " };
        let message = format_args!("{path}{colon}{message}");
        self.findings.add(severity, &document.file, || Some(document.locate(path)), message);
    }

    /// Records a fault of a field.
    pub fn error(&mut self, document: &Document, path: impl Into<FieldPath>, message: impl Display) {
        self.report(Severity::Error, document, &path.into(), message);
    }

    /// Records a warning about a field.
    pub fn warn(&mut self, document: &Document, path: impl Into<FieldPath>, message: impl Display) {
        self.report(Severity::Warning, document, &path.into(), message);
    }

    /// Checks a whole document against its shape. Returns whether it has no fault.
    pub fn check(&mut self, document: &Document, shape: &JsonSchema) -> bool {
        self.check_part(document, &FieldPath::ROOT, &document.value, shape, Severity::Error)
    }

    /// Checks the value at `path` against a shape, and reports its faults with `severity`. An unknown field only warns.
    pub fn check_part(
        &mut self,
        document: &Document,
        path: &FieldPath,
        value: &Value,
        shape: &JsonSchema,
        severity: Severity,
    ) -> bool {
        // Null fits every shape, which would hide the fields that an empty file lacks.
        let empty = Value::Object(Default::default());
        let Ok(findings) = shape.check(if value.is_null() { &empty } else { value }, &[], &mut self.budget) else {
            self.report(severity, document, path, "is too large to check");
            return false;
        };
        for finding in &findings {
            let severity = if finding.flaw.is_undeclared() { Severity::Warning } else { severity };
            self.report(severity, document, &path.clone().join(finding.at.as_slice()), &finding.message);
        }
        findings.iter().all(|finding| finding.flaw.is_undeclared())
    }
}

/// Returns the length of the text up to the `---` that starts its second document.
fn section_length(text: &str) -> usize {
    let mut length = 0;
    let mut has_begun = false;
    for line in text.split_inclusive('\n') {
        let is_marker =
            line.strip_prefix("---").is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace));
        if has_begun && is_marker {
            break;
        }
        length += line.len();
        // Comments and directives belong to the document that follows them.
        has_begun |= !(line.starts_with('%') || line.trim_start().starts_with('#') || line.trim().is_empty());
    }
    length
}
