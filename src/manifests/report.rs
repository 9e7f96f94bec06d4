//! The diagnostics of one run, as text and as JSON.

use std::fmt;
use std::io::{self, Write};

use machinery::field::{Diagnostic, FieldPath, Reason, Within, shorten};
use machinery::json::kind_of;
use machinery::metadata;
use serde::Serialize;
use serde_json::Value;

use super::recognize::api_version_of;
use super::{Location, Origin};

/// This many diagnostics of each severity are listed, so that many warnings cannot hide an error. All are counted.
const MAX_LISTED: usize = 10_000;
/// Longer names are shortened. No valid name is that long.
const MAX_NAME_BYTES: usize = 253;

/// Whether a diagnostic makes the input invalid.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

/// An object as its file names it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectName {
    api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    generate_name: String,
}

impl ObjectName {
    /// Whether both refer to the same object. An object without a name is the same as no other.
    pub fn is_same_object(&self, other: &ObjectName) -> bool {
        !self.name.is_empty()
            && (&self.kind, &self.namespace, &self.name) == (&other.kind, &other.namespace, &other.name)
    }

    /// Returns a copy with overlong names shortened, because every diagnostic about the object repeats them.
    fn shortened(&self) -> ObjectName {
        let bounded =
            |text: &str| if text.len() <= MAX_NAME_BYTES { text.to_owned() } else { shorten(text).into_owned() };
        ObjectName {
            api_version: bounded(&self.api_version),
            kind: bounded(&self.kind),
            namespace: bounded(&self.namespace),
            name: bounded(&self.name),
            generate_name: bounded(&self.generate_name),
        }
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ObjectName { kind, namespace, name, generate_name, .. } = self;
        out.write_str(if kind.is_empty() { "object" } else { kind })?;
        let slash = if namespace.is_empty() { "" } else { "/" };
        match (name.as_str(), generate_name.as_str()) {
            ("", "") => Ok(()),
            ("", prefix) => write!(out, " {namespace}{slash}{prefix}*"),
            (name, _) => write!(out, " {namespace}{slash}{name}"),
        }
    }
}

/// The object that a diagnostic is about, and where it was read from.
pub struct Subject {
    pub object: ObjectName,
    pub origin: Origin,
}

impl Subject {
    /// Names an object. `namespace` is the default for an object that has none, and is empty for a cluster-scoped kind.
    pub fn new(object: &Value, namespace: &str, origin: Origin) -> Subject {
        let own = metadata::text(object, "namespace");
        let object = ObjectName {
            api_version: api_version_of(object).to_owned(),
            kind: kind_of(object).to_owned(),
            namespace: if own.is_empty() || namespace.is_empty() { namespace } else { own }.to_owned(),
            name: metadata::text(object, "name").to_owned(),
            generate_name: metadata::text(object, "generateName").to_owned(),
        };
        Subject { object, origin }
    }
}

/// A diagnostic with the object and the position in the files that it is about.
struct LocatedDiagnostic {
    /// There is no location for the input as a whole.
    location: Option<Location>,
    severity: Severity,
    object: Option<ObjectName>,
    diagnostic: Diagnostic,
}

/// The counts that end a report.
#[derive(Default, Serialize)]
pub struct Summary {
    pub files: usize,
    pub objects: usize,
    /// This count is always 0. It stays in the JSON for the programs that read it.
    unchecked: usize,
    pub skipped: usize,
    pub errors: usize,
    pub warnings: usize,
}

/// The diagnostics and the counts of one run.
#[derive(Default)]
pub struct Report {
    pub summary: Summary,
    entries: Vec<LocatedDiagnostic>,
}

#[derive(Serialize)]
struct JsonReport<'a> {
    valid: bool,
    summary: &'a Summary,
    diagnostics: Vec<JsonDiagnostic<'a>>,
}

#[derive(Serialize)]
pub struct JsonDiagnostic<'a> {
    file: Option<&'a str>,
    line: Option<usize>,
    column: Option<usize>,
    severity: Severity,
    object: Option<&'a ObjectName>,
    field: String,
    path: &'a FieldPath,
    within: &'a [Within],
    message: &'a str,
}

impl Report {
    /// Adds an error that is about no object.
    pub fn add_error(&mut self, location: Option<Location>, message: String) {
        self.add_general(Severity::Error, location, message);
    }

    /// Adds a warning that is about the input as a whole.
    pub fn add_warning(&mut self, message: String) {
        self.add_general(Severity::Warning, None, message);
    }

    fn add_general(&mut self, severity: Severity, location: Option<Location>, message: String) {
        if self.count(severity) {
            let diagnostic = Diagnostic::new(Reason::Invalid, FieldPath::ROOT, message);
            self.entries.push(LocatedDiagnostic { location, severity, object: None, diagnostic });
        }
    }

    /// Adds a diagnostic about an object, and locates its field in the file.
    pub fn add(&mut self, severity: Severity, subject: &Subject, diagnostic: Diagnostic) {
        if self.count(severity) {
            let location = Some(subject.origin.locate(&diagnostic.place));
            self.entries.push(LocatedDiagnostic {
                location,
                severity,
                object: Some(subject.object.shortened()),
                diagnostic,
            });
        }
    }

    /// Counts a diagnostic, and returns whether there is room to list it.
    fn count(&mut self, severity: Severity) -> bool {
        let count = if severity == Severity::Error { &mut self.summary.errors } else { &mut self.summary.warnings };
        *count += 1;
        *count <= MAX_LISTED
    }

    fn sorted(&self) -> Vec<&LocatedDiagnostic> {
        let mut sorted: Vec<_> = self.entries.iter().collect();
        sorted.sort_by_cached_key(|&LocatedDiagnostic { location, severity, object, diagnostic }| {
            (location, severity, object, diagnostic.field().to_string(), &diagnostic.message)
        });
        sorted
    }

    /// Writes one line for each diagnostic.
    pub fn write_diagnostics(&self, out: &mut impl Write) -> io::Result<()> {
        for LocatedDiagnostic { location, severity, object, diagnostic } in self.sorted() {
            let field = diagnostic.field().to_string();
            let severity = if *severity == Severity::Error { "error" } else { "warning" };
            let location = location.as_ref().map(Location::to_string).unwrap_or_default();
            let object = object.as_ref().map(ObjectName::to_string).unwrap_or_default();
            let parts = [&location, severity, &object, &field, &diagnostic.message];
            let parts: Vec<&str> = parts.into_iter().filter(|part| !part.is_empty()).collect();
            writeln!(out, "{}", printable(&parts.join(": ")))?;
        }
        Ok(())
    }

    /// Writes the diagnostics, and then the summary.
    pub fn write_text(&self, is_valid: bool, out: &mut impl Write) -> io::Result<()> {
        self.write_diagnostics(out)?;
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

    pub fn json_diagnostics(&self) -> Vec<JsonDiagnostic<'_>> {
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
        diagnostics.collect()
    }

    /// Writes the report as one JSON object.
    pub fn write_json(&self, valid: bool, out: &mut impl Write) -> io::Result<()> {
        let report = JsonReport { valid, summary: &self.summary, diagnostics: self.json_diagnostics() };
        serde_json::to_writer_pretty(&mut *out, &report)?;
        writeln!(out)
    }
}

/// Returns a number with its noun, in the plural if need be.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Escapes the characters that would break a line, control a terminal, or reorder the text around them.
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
