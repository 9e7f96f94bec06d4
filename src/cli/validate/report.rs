//! The diagnostics of one run, as text and as JSON.

use std::fmt;
use std::io::{self, Write};

use machinery::field::{Diagnostic, FieldPath, Reason, Within, quote, shorten};
use machinery::json::kind_of;
use machinery::metadata;
use serde::Serialize;
use serde_json::Value;

use super::recognize::api_version_of;
use crate::manifests::{Location, Origin};

/// This many of each severity are listed, so that a flood of warnings cannot hide an error. All are counted.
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

/// A diagnostic with the object and the position in the files that it is about.
struct Entry {
    /// There is no location for the input as a whole.
    location: Option<Location>,
    severity: Severity,
    object: Option<Label>,
    diagnostic: Diagnostic,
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
    entries: Vec<Entry>,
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
    field: String,
    path: &'a FieldPath,
    within: &'a [Within],
    message: &'a str,
}

impl Report {
    /// Adds an error that is about no object.
    pub fn add_error(&mut self, location: Option<Location>, message: String) {
        let severity = Severity::Error;
        if self.count(severity) {
            let diagnostic = Diagnostic::new(Reason::Invalid, FieldPath::ROOT, message);
            self.entries.push(Entry { location, severity, object: None, diagnostic });
        }
    }

    pub fn add(&mut self, severity: Severity, subject: &Subject, diagnostic: Diagnostic) {
        if self.count(severity) {
            let location = Some(subject.origin.locate(diagnostic.field(), |key| blames_key(&diagnostic, key)));
            self.entries.push(Entry { location, severity, object: Some(subject.label.shortened()), diagnostic });
        }
    }

    /// Counts a diagnostic, and returns whether there is room to list it.
    fn count(&mut self, severity: Severity) -> bool {
        let count = if severity == Severity::Error { &mut self.summary.errors } else { &mut self.summary.warnings };
        *count += 1;
        *count <= MAX_LISTED
    }

    fn sorted(&self) -> Vec<&Entry> {
        let mut sorted: Vec<_> = self.entries.iter().collect();
        sorted.sort_by_cached_key(|&Entry { location, severity, object, diagnostic }| {
            (location, severity, object, diagnostic.field().to_string(), &diagnostic.message)
        });
        sorted
    }

    pub fn write_text(&self, is_valid: bool, out: &mut impl Write) -> io::Result<()> {
        for Entry { location, severity, object, diagnostic } in self.sorted() {
            let field = diagnostic.field().to_string();
            let severity = if *severity == Severity::Error { "error" } else { "warning" };
            let [location, object] =
                [location.as_ref().map(Location::to_string), object.as_ref().map(Label::to_string)];
            let parts =
                [&location.unwrap_or_default(), severity, &object.unwrap_or_default(), &field, &diagnostic.message];
            let parts: Vec<&str> = parts.into_iter().filter(|part| !part.is_empty()).collect();
            writeln!(out, "{}", printable(&parts.join(": ")))?;
        }
        let Summary { files, objects, skipped, errors, warnings, .. } = self.summary;
        let verdict = if is_valid { "valid" } else { "not valid" };
        write!(out, "{verdict}: {} in {}", count(objects, "object"), count(files, "file"))?;
        write!(out, ", {}, {}", count(errors, "error"), count(warnings, "warning"))?;
        let unlisted = errors + warnings - self.entries.len();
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
            field: each.diagnostic.field().to_string(),
            path: each.diagnostic.field(),
            within: &each.diagnostic.place.within,
            message: &each.diagnostic.message,
        });
        let report = JsonReport { valid, summary: &self.summary, diagnostics: diagnostics.collect() };
        serde_json::to_writer_pretty(&mut *out, &report)?;
        writeln!(out)
    }
}

/// Whether a field should not be there at all, as against having the wrong value. The message about
/// an unknown field, property or parameter quotes its name or its path.
fn blames_key(diagnostic: &Diagnostic, key: &str) -> bool {
    let message = &diagnostic.message;
    let field = &diagnostic.field().to_string();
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
