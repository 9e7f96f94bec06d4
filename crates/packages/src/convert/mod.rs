//! Makes a package of a Helm chart or an OLM bundle. The same input always gives the same files.

mod bundle;
mod chart;
mod chart_crd;
mod lifecycle;
mod services;

use indexmap::IndexSet;
use machinery::field::{FieldPath, shorten};
use serde_json::Value;

use crate::archive::{self, Files};
use crate::chart::CHART_FILE;
use crate::document::{Document, Ordered, Reader, to_yaml};
use crate::finding::{Finding, Severity};
use crate::package::{METADATA_FILE, Package, RAW};
use crate::{crd, names};

/// The choices that a publisher can make.
#[derive(Clone, Debug, Default)]
pub struct ConvertOptions {
    /// The kind of a bundle that instances are made of. Without it, the likeliest is chosen.
    pub entity: Option<String>,
}

/// The result of a conversion.
#[derive(Debug, Default)]
pub struct Converted {
    /// The package, unless a finding is an error.
    pub package: Option<Package>,
    /// Its zip archive, which is empty if there is no package.
    pub archive: Vec<u8>,
    /// The findings about files of the input.
    pub input_findings: Vec<Finding>,
    /// The findings about files that the conversion wrote.
    pub output_findings: Vec<Finding>,
}

/// Converts a chart or a bundle, and checks the result. Files that already have a package's layout are only packed.
pub fn convert(input: Files, options: &ConvertOptions) -> Converted {
    let is_chart = input.get(CHART_FILE).is_some();
    let is_package = !is_chart && input.get(METADATA_FILE).is_some();
    let mut reader = Reader::default();
    if options.entity.is_some() && (is_chart || is_package) {
        reader.findings.error("", "the entity can be chosen only for a bundle");
    }
    let files = match (is_chart, is_package) {
        (true, _) => chart::convert(&mut reader, &input),
        (_, true) => Some(input),
        _ => bundle::convert(&mut reader, &input, options),
    };
    let files = files.filter(|_| reader.findings.errors() == 0);
    let mut converted = Converted { input_findings: reader.findings.into_vec(), ..Converted::default() };
    let Some(files) = files else { return converted };

    let (package, findings) = Package::from_files(files.clone());
    for mut finding in findings {
        match finding.file.strip_prefix(RAW).filter(|_| is_chart) {
            Some(file) => {
                finding.file = file.to_owned();
                converted.input_findings.push(finding);
            }
            None if is_package => converted.input_findings.push(finding),
            None => converted.output_findings.push(finding),
        }
    }
    if is_chart {
        // The chart has now been read twice.
        converted.input_findings.sort();
        converted.input_findings.dedup();
    }
    let Some(package) = package else { return converted };
    // The folder around the files makes their paths longer, which only unpacking checks.
    match archive::pack(&package.metadata.file_stem(), &files).and_then(|zip| archive::unpack(&zip).map(|_| zip)) {
        Ok(archive) => Converted { package: Some(package), archive, ..converted },
        Err(error) => {
            let message = error.to_string();
            converted.output_findings.push(Finding {
                file: String::new(),
                at: None,
                severity: Severity::Error,
                message,
            });
            converted
        }
    }
}

/// The files of the package that is being made.
#[derive(Default)]
struct Output {
    files: Files,
}

impl Output {
    fn add(&mut self, reader: &mut Reader, path: &str, content: &[u8]) -> Option<()> {
        self.files.add(path, content.to_vec()).map_err(|error| reader.findings.error("", error)).ok()
    }

    fn add_yaml(&mut self, reader: &mut Reader, path: &str, map: &Ordered) -> Option<()> {
        self.add(reader, path, to_yaml(map).as_bytes())
    }
}

/// Returns the nearest name that a package may have, and says so if it is not the one that was given.
fn package_name(reader: &mut Reader, document: &Document, field: FieldPath, given: &str) -> Option<String> {
    let name = names::package_name(given);
    match &name {
        Some(name) if name == given => {}
        Some(name) => {
            reader.warn(document, field, format_args!("a package cannot have this name, so it is called {name:?}"))
        }
        None => {
            reader.error(document, field, format_args!("{:?} cannot be made the name of a package", shorten(given)))
        }
    }
    name
}

/// Returns the nearest version that a package may have, and says so if it is not the one that was given.
fn package_version(reader: &mut Reader, document: &Document, field: &'static str, given: &str) -> Option<String> {
    let version = names::package_version(given).map(|version| version.to_string());
    match &version {
        Some(version) if version == given => {}
        Some(version) => {
            reader.warn(document, field, format_args!("a package cannot have this version, so it has {version}"))
        }
        None => {
            reader.error(document, field, format_args!("must be a version such as 1.2.3, not {:?}", shorten(given)))
        }
    }
    version
}

/// Returns the entries of a text that lists them between commas, each once.
fn comma_separated(text: &str) -> Vec<&str> {
    let entries: IndexSet<&str> = text.split(',').map(str::trim).filter(|entry| !entry.is_empty()).collect();
    entries.into_iter().collect()
}

/// Returns the named strings of a map, without those that are missing or empty.
fn pick(from: &Value, names: &[&str]) -> Ordered {
    Ordered::filled(names.iter().map(|name| (*name, from.get(name).and_then(Value::as_str).unwrap_or_default().into())))
}

/// Returns a CSD for the CRD of this name. `spec` has the fields that follow `CRDRef`.
fn csd(name: &str, crd_name: &str, spec: Vec<(&str, Ordered)>) -> Ordered {
    let named = |name: &str| Ordered::map([("name", name.into())]);
    let reference =
        Ordered::map([("apiVersion", crd::V1.into()), ("kind", crd::KIND.into()), ("metadata", named(crd_name))]);
    Ordered::map([
        ("apiVersion", "osc.io/v1beta1".into()),
        ("kind", "CustomServiceDefinition".into()),
        ("metadata", named(&format!("{name}-csd"))),
        ("spec", Ordered::filled([("CRDRef", reference)].into_iter().chain(spec))),
    ])
}

/// Returns an object as the JSON text that a CSD holds.
fn as_text(object: &Ordered) -> Ordered {
    serde_json::to_string_pretty(object).unwrap_or_default().into()
}
