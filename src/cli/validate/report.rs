//! The diagnostics of one run, as text and as JSON.

use std::fmt;
use std::io::{self, Write};

use apiserver::registry::Remark;
use machinery::field::{quote, shorten};
use machinery::json::kind_of;
use machinery::metadata;
use serde::Serialize;
use serde_json::Value;

use super::recognize::api_version_of;
use crate::manifests::{Location, Origin};

/// Listed of each severity, so that a flood of warnings cannot hide an error. All are counted.
const MAX_LISTED: usize = 10_000;
/// No valid name is longer, so none is cut short.
const MAX_NAME_BYTES: usize = 253;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

/// An object as its file names it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Label {
    api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    generate_name: String,
}

impl Label {
    pub fn is_namesake(&self, other: &Label) -> bool {
        !self.name.is_empty()
            && (&self.kind, &self.namespace, &self.name) == (&other.kind, &other.namespace, &other.name)
    }

    /// Every diagnostic about the object repeats this.
    fn shortened(&self) -> Label {
        let [api_version, kind, namespace, name, generate_name] =
            [&self.api_version, &self.kind, &self.namespace, &self.name, &self.generate_name]
                .map(|text| if text.len() <= MAX_NAME_BYTES { text.clone() } else { shorten(text).into_owned() });
        Label { api_version, kind, namespace, name, generate_name }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Label { kind, namespace, name, generate_name, .. } = self;
        out.write_str(if kind.is_empty() { "object" } else { kind })?;
        let slash = if namespace.is_empty() { "" } else { "/" };
        match (name.as_str(), generate_name.as_str()) {
            ("", "") => Ok(()),
            ("", prefix) => write!(out, " {namespace}{slash}{prefix}*"),
            (name, _) => write!(out, " {namespace}{slash}{name}"),
        }
    }
}

/// What a diagnostic is about.
pub struct Subject {
    pub label: Label,
    pub origin: Origin,
}

impl Subject {
    /// `namespace` is for an object that names none, and is empty for a kind that has none.
    pub fn new(object: &Value, namespace: &str, origin: Origin) -> Subject {
        let own = metadata::text(object, "namespace");
        let label = Label {
            api_version: api_version_of(object).to_owned(),
            kind: kind_of(object).to_owned(),
            namespace: if own.is_empty() || namespace.is_empty() { namespace } else { own }.to_owned(),
            name: metadata::text(object, "name").to_owned(),
            generate_name: metadata::text(object, "generateName").to_owned(),
        };
        Subject { label, origin }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Diagnostic {
    /// `None` for the input as a whole.
    location: Option<Location>,
    severity: Severity,
    object: Option<Label>,
    field: String,
    message: String,
}

#[derive(Default, Serialize)]
pub struct Summary {
    pub files: usize,
    pub objects: usize,
    /// Always 0. It stays for the programs that read it.
    unchecked: usize,
    pub skipped: usize,
    pub errors: usize,
    pub warnings: usize,
}

#[derive(Default)]
pub struct Report {
    pub summary: Summary,
    diagnostics: Vec<Diagnostic>,
}

#[derive(Serialize)]
struct JsonReport<'a> {
    valid: bool,
    summary: &'a Summary,
    diagnostics: Vec<JsonDiagnostic<'a>>,
}

#[derive(Serialize)]
struct JsonDiagnostic<'a> {
    file: Option<&'a str>,
    line: Option<usize>,
    column: Option<usize>,
    severity: Severity,
    object: Option<&'a Label>,
    field: &'a str,
    message: &'a str,
}

impl Report {
    /// One that is about no object.
    pub fn add_error(&mut self, location: Option<Location>, message: String) {
        let severity = Severity::Error;
        self.add(severity, || Diagnostic { location, severity, object: None, field: String::new(), message });
    }

    pub fn remark(&mut self, severity: Severity, subject: &Subject, Remark { field, message }: Remark) {
        self.add(severity, || {
            let location = Some(subject.origin.locate(&field, |key| blames_key(&message, &field, key)));
            Diagnostic { location, severity, object: Some(subject.label.shortened()), field, message }
        });
    }

    fn add(&mut self, severity: Severity, diagnostic: impl FnOnce() -> Diagnostic) {
        let count = if severity == Severity::Error { &mut self.summary.errors } else { &mut self.summary.warnings };
        *count += 1;
        self.diagnostics.extend((*count <= MAX_LISTED).then(diagnostic));
    }

    fn sorted(&self) -> Vec<&Diagnostic> {
        let mut sorted: Vec<_> = self.diagnostics.iter().collect();
        sorted.sort();
        sorted
    }

    pub fn write_text(&self, is_valid: bool, out: &mut impl Write) -> io::Result<()> {
        for Diagnostic { location, severity, object, field, message } in self.sorted() {
            let severity = if *severity == Severity::Error { "error" } else { "warning" };
            let [location, object] =
                [location.as_ref().map(Location::to_string), object.as_ref().map(Label::to_string)];
            let parts = [&location.unwrap_or_default(), severity, &object.unwrap_or_default(), field, message];
            let parts: Vec<&str> = parts.into_iter().filter(|part| !part.is_empty()).collect();
            writeln!(out, "{}", printable(&parts.join(": ")))?;
        }
        let Summary { files, objects, skipped, errors, warnings, .. } = self.summary;
        let verdict = if is_valid { "valid" } else { "not valid" };
        write!(out, "{verdict}: {} in {}", count(objects, "object"), count(files, "file"))?;
        write!(out, ", {}, {}", count(errors, "error"), count(warnings, "warning"))?;
        let unlisted = errors + warnings - self.diagnostics.len();
        for (number, what) in [(unlisted, "not listed"), (skipped, "skipped as not OAM")] {
            if number > 0 {
                write!(out, "; {number} {what}")?;
            }
        }
        writeln!(out)
    }

    pub fn write_json(&self, valid: bool, out: &mut impl Write) -> io::Result<()> {
        let diagnostics = self.sorted().into_iter().map(|each| JsonDiagnostic {
            file: each.location.as_ref().map(|location| &*location.file),
            line: each.location.as_ref().map(|location| location.at.line),
            column: each.location.as_ref().map(|location| location.at.column),
            severity: each.severity,
            object: each.object.as_ref(),
            field: &each.field,
            message: &each.message,
        });
        let report = JsonReport { valid, summary: &self.summary, diagnostics: diagnostics.collect() };
        serde_json::to_writer_pretty(&mut *out, &report)?;
        writeln!(out)
    }
}

/// Whether a field should not be there at all, as against having the wrong value. The message about
/// an unknown field, property or parameter quotes its name or its path.
fn blames_key(message: &str, field: &str, key: &str) -> bool {
    let quotes = |text: &str| message.contains(&format!("{text:?}")) || message.contains(&quote(&text.into()));
    !message.starts_with("Invalid value") && (message.starts_with("Forbidden") || quotes(field) || quotes(key))
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Escapes what would break a line, steer a terminal, or reorder the text around it.
pub fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}') {
            true => printable.extend(letter.escape_default()),
            false => printable.push(letter),
        }
    }
    printable
}
