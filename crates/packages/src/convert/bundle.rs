//! Converts an OLM bundle: sorts its files, and makes the metadata of its ClusterServiceVersion (CSV).

use std::collections::BTreeSet;

use machinery::field::FieldPath;
use machinery::json::{items, kind_of};
use serde_json::Value;

use super::{ConvertOptions, Output, comma_separated, lifecycle, package_name, package_version, pick, services};
use crate::archive::{Files, Folder};
use crate::crd;
use crate::document::{Document, Ordered, Reader, at, text};
use crate::names;
use crate::package::{LIFECYCLE_FILE, METADATA_FILE};
use crate::service::ORIGINALS;

const CSV_KIND: &str = "ClusterServiceVersion";
const PACKAGE_ANNOTATION: &str = "operators.operatorframework.io.bundle.package.v1";

/// The manifests of a bundle.
pub struct Bundle {
    pub csv: Document,
    /// The CSV with its fields in the author's order, and with each scalar as the text that was written.
    pub ordered: Ordered,
    pub written: Value,
    pub crds: Vec<Document>,
    pub others: Vec<Document>,
}

impl Bundle {
    /// Returns an annotation of the CSV, which is empty if it is missing.
    pub fn annotation(&self, name: &str) -> &str {
        at(&self.written, "/metadata/annotations").get(name).and_then(Value::as_str).unwrap_or_default().trim()
    }
}

/// Returns the path of an annotation of the CSV.
pub fn annotation_path(name: &str) -> FieldPath {
    FieldPath::from("metadata.annotations").key(name)
}

pub fn convert(reader: &mut Reader, input: &Files, options: &ConvertOptions) -> Option<Files> {
    let root = input.root();
    let bundle = read(reader, &root)?;
    let name = name(reader, &root, &bundle);
    let version = package_version(reader, &bundle.csv, "spec.version", text(&bundle.written, "/spec/version"));
    let (name, version) = name.zip(version)?;
    let mut output = Output::default();
    output.add_yaml(reader, METADATA_FILE, &metadata(&bundle, &name, &version))?;
    let lifecycle = lifecycle::convert(reader, &root, &bundle, &version);
    output.add_yaml(reader, LIFECYCLE_FILE, &lifecycle)?;
    services::convert(reader, &bundle, &name, options, &mut output)?;
    // The specification has no place for much of a CSV, such as its keywords and related images.
    output.add(reader, &format!("{ORIGINALS}clusterserviceversion.yaml"), bundle.csv.text.as_bytes())?;
    for (path, content) in input.iter().filter(|(path, _)| path.starts_with("metadata/")) {
        output.add(reader, &format!("{ORIGINALS}{path}"), content)?;
    }
    Some(output.files)
}

fn read(reader: &mut Reader, root: &Folder<'_>) -> Option<Bundle> {
    // Before there were bundles, the manifests of a version lay directly in its folder.
    let folder = if root.keys().any(|path| path.starts_with("manifests/")) { "manifests/" } else { "" };
    let is_manifest = |path: &str| {
        let is_inside = path.strip_prefix(folder).is_some_and(|rest| !folder.is_empty() || !rest.contains('/'));
        is_inside && [".yaml", ".yml", ".json"].iter().any(|ending| path.ends_with(ending))
    };
    let (mut csvs, mut crds, mut others) = (Vec::new(), Vec::new(), Vec::new());
    let mut left_out = BTreeSet::new();
    for (path, bytes) in root.iter().filter(|(path, _)| !path.starts_with("metadata/")) {
        if !is_manifest(path) {
            left_out.extend(if path.starts_with("manifests/") {
                Some(*path)
            } else {
                path.split_inclusive('/').next()
            });
            continue;
        }
        for document in reader.documents(path, bytes).unwrap_or_default() {
            match kind_of(&document.value) {
                CSV_KIND => csvs.push(document),
                crd::KIND => crds.push(document),
                _ => others.push(document),
            }
        }
    }
    let mut csvs = csvs.into_iter();
    let Some(csv) = csvs.next() else {
        if reader.findings.errors() == 0 {
            let expected = "a chart has Chart.yaml, and a bundle has a ClusterServiceVersion in manifests/";
            reader.findings.error("", format_args!("this is neither a chart nor a bundle: {expected}"));
        }
        return None;
    };
    for second in csvs {
        reader.error(
            &second,
            "kind",
            format_args!("a bundle has one {CSV_KIND}, and there is another in {}", csv.file),
        );
    }
    for path in left_out {
        reader.findings.warn(path, "is left out, because it is no manifest of the bundle");
    }
    others.retain(|document| {
        let is_object =
            ["/apiVersion", "/kind", "/metadata/name"].iter().all(|field| !text(&document.value, field).is_empty());
        if !is_object {
            reader.warn(document, FieldPath::ROOT, "is left out, because it lacks an apiVersion, a kind or a name");
        }
        is_object
    });
    Some(Bundle { ordered: csv.ordered(), written: csv.as_written(""), csv, crds, others })
}

/// Returns the name of the bundle's package, which may differ from that of its CSV.
fn name(reader: &mut Reader, root: &Folder<'_>, bundle: &Bundle) -> Option<String> {
    let files = ["metadata/annotations.yaml", "metadata/annotations.yml"];
    if let Some((path, bytes)) = files.into_iter().find_map(|path| root.get_key_value(path)) {
        let document = reader.document(path, bytes)?;
        if let Some(given) = at(&document.value, "/annotations").get(PACKAGE_ANNOTATION).and_then(Value::as_str) {
            return package_name(reader, &document, FieldPath::from("annotations").key(PACKAGE_ANNOTATION), given);
        }
    }
    let given = text(&bundle.written, "/metadata/name").split('.').next().unwrap_or_default();
    package_name(reader, &bundle.csv, "metadata.name".into(), given)
}

fn metadata(bundle: &Bundle, name: &str, version: &str) -> Ordered {
    let spec = at(&bundle.written, "/spec");
    let (summary, description) = (bundle.annotation("description"), text(spec, "/description").trim());
    let brief = names::brief(if summary.is_empty() { description } else { summary });
    // A summary that had to be cut is kept whole in front of the description.
    let is_kept = brief == summary || description.contains(summary);
    let detail = if is_kept { description.to_owned() } else { format!("{summary}\n\n{description}") };
    let labels = at(&bundle.written, "/metadata/labels");
    let is_supported = |architecture| {
        labels.get(format!("operatorframework.io/arch.{architecture}")).is_some_and(|label| label == "supported")
    };
    let architectures =
        [("amd64", "x86_64"), ("arm64", "aarch64")].into_iter().filter(|(go_name, _)| is_supported(*go_name));
    let each = |pointer, names: &[&str]| {
        items(spec, pointer).iter().map(|one| pick(one, names)).filter(|one| !one.is_empty()).collect()
    };
    Ordered::filled([
        ("name", name.into()),
        ("version", version.into()),
        ("appVersion", version.into()),
        ("type", "operator".into()),
        ("displayName", text(spec, "/displayName").into()),
        ("briefDescription", brief.into()),
        ("source", "OpenSource".into()),
        ("containerImage", bundle.annotation("containerImage").into()),
        ("repository", bundle.annotation("repository").into()),
        ("architecture", architectures.map(|(_, name)| name).collect()),
        ("capabilities", comma_separated(bundle.annotation("capabilities")).into()),
        ("categories", comma_separated(bundle.annotation("categories")).into()),
        ("provider", pick(at(spec, "/provider"), &["name", "url"])),
        ("maintainers", each("/maintainers", &["name", "email"])),
        ("links", each("/links", &["name", "url"])),
        ("detail", detail.trim_end().into()),
        ("logo", pick(at(spec, "/icon/0"), &["mediatype", "base64data"])),
    ])
}
