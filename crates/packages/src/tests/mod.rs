//! Tests through the public API, and the small inputs that they share.

mod archives;
mod bundles;
mod charts;
mod format;
mod fuzzing;
mod versions;

use machinery::budget::Budget;
use machinery::field::FieldPath;
use serde_json::Value;

use crate::{ConvertOptions, Converted, Files, Finding, Package};

/// Returns the files of a text in which each starts with a line `== path`.
fn try_files(text: &str) -> Option<Files> {
    let mut files = Files::default();
    for part in format!("\n{text}").split("\n== ").skip(1) {
        let (path, content) = part.split_once('\n').unwrap_or((part, ""));
        files.add(path, format!("{content}\n").into_bytes()).ok()?;
    }
    Some(files)
}

fn files(text: &str) -> Files {
    try_files(text).unwrap()
}

/// Returns `text` with its first `from` replaced.
#[track_caller]
fn changed(text: &str, from: &str, to: &str) -> String {
    assert!(text.contains(from), "{from}");
    text.replacen(from, to, 1)
}

fn lines(findings: &[Finding]) -> Vec<String> {
    findings.iter().map(ToString::to_string).collect()
}

/// Asserts that there is one finding for each wanted text, which it contains.
#[track_caller]
fn assert_findings(found: &[String], wanted: &[&str]) {
    let fits = found.len() == wanted.len() && found.iter().zip(wanted).all(|(line, wanted)| line.contains(wanted));
    assert!(fits, "found {found:#?}\nwanted {wanted:#?}");
}

fn convert(text: &str) -> (Option<Package>, Vec<String>) {
    let Converted { package, input_findings, output_findings, .. } =
        crate::convert(files(text), &ConvertOptions::default());
    (package, lines(&[input_findings, output_findings].concat()))
}

/// Converts an input that must give no finding.
#[track_caller]
fn converted(text: &str) -> Package {
    let (package, findings) = convert(text);
    assert_findings(&findings, &[]);
    package.unwrap()
}

/// Returns what a package refuses in some values.
fn faults(package: &Package, values: Value) -> Vec<String> {
    let checked = package.values.as_ref().unwrap().check(&values, &[], &mut Budget::new(1_000_000)).unwrap();
    checked.findings.iter().map(|one| format!("{}: {}", FieldPath::from(one.at.as_slice()), one.message)).collect()
}

fn tgz(files: &Files) -> Vec<u8> {
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (path, content) in files.iter() {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        tar.append_data(&mut header, format!("top/{path}"), content).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

const OPERATOR: &str = include_str!("operator.txt");
const BUNDLE: &str = include_str!("bundle.txt");
const CHART: &str = include_str!("chart.txt");
