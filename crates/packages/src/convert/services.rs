//! Makes the CRDs and CSDs of a bundle, and chooses the kind that instances are made of.

use std::cmp::Reverse;
use std::collections::HashSet;

use machinery::decode::{self, footprint};
use machinery::field::shorten;
use machinery::hint::hint;
use machinery::json::items;
use serde_json::Value;

use super::bundle::{Bundle, annotation_path};
use super::{ConvertOptions, Output, as_text, csd};
use crate::crd::{self, Crd};
use crate::document::{Ordered, Reader, at, listed, text, texts};

const SAMPLES: &str = "alm-examples";
const INTERNAL: &str = "operators.operatorframework.io/internal-objects";
/// A kind whose name ends in one of these is seldom the service itself.
const OPERATIONS: [&str; 12] = [
    "Backup",
    "Batch",
    "Binding",
    "Job",
    "Migration",
    "Request",
    "Restore",
    "Schedule",
    "Snapshot",
    "Task",
    "Topic",
    "User",
];
/// Choosing the entity compares every kind with every other, and with every sample.
const MAX_CRDS: usize = 900;
const MAX_SAMPLES: usize = 2000;

/// One CRD, with what the CSV says of it.
struct Kind<'a> {
    crd: Crd,
    object: Ordered,
    /// Its entries among the owned CRDs, one for each version, with their positions there.
    owned: Vec<(usize, &'a Value)>,
    /// Each sample with its version. The one for the default configuration is first, if any is fit for that.
    samples: Vec<(String, Ordered)>,
    is_internal: bool,
}

pub fn convert(
    reader: &mut Reader,
    bundle: &Bundle,
    package: &str,
    options: &ConvertOptions,
    output: &mut Output,
) -> Option<()> {
    if bundle.crds.is_empty() || bundle.crds.len() > MAX_CRDS {
        reader
            .findings
            .error("", format_args!("a package needs 1 to {MAX_CRDS} CRDs, and the bundle has {}", bundle.crds.len()));
        return None;
    }
    let mut kinds = read_kinds(reader, bundle)?;
    add_samples(reader, bundle, &mut kinds);
    let entity = choose_entity(reader, &kinds, package, options)?;
    for kind in &kinds {
        // Two groups may have a kind of the same name.
        let is_unique = kinds.iter().filter(|other| other.crd.plural == kind.crd.plural).count() == 1;
        let stem = if is_unique { &kind.crd.plural } else { &kind.crd.name };
        output.add_yaml(reader, &format!("manifests/{stem}_crd.yaml"), &kind.object)?;
        output.add_yaml(reader, &format!("manifests/{stem}_csd.yaml"), &definition(kind, kind.crd.name == entity))?;
    }
    Some(())
}

fn read_kinds<'a>(reader: &mut Reader, bundle: &'a Bundle) -> Option<Vec<Kind<'a>>> {
    let internal: HashSet<String> = serde_json::from_str(bundle.annotation(INTERNAL)).unwrap_or_default();
    let mut kinds: Vec<Kind<'_>> = Vec::new();
    for document in &bundle.crds {
        let Some((crd, object)) = crd::read(reader, document) else { continue };
        match kinds.iter().find(|kind| kind.crd.name == crd.name) {
            Some(known) if known.crd == crd => {}
            Some(_) => reader.error(document, "metadata.name", "the bundle has another CRD of this name"),
            None => {
                let is_internal = internal.contains(&crd.name);
                kinds.push(Kind { crd, object, owned: Vec::new(), samples: Vec::new(), is_internal });
            }
        }
    }
    if reader.findings.errors() > 0 {
        return None;
    }
    for (position, (field, entry)) in listed(&bundle.written, "spec.customresourcedefinitions.owned").enumerate() {
        let name = text(entry, "/name");
        match kinds.iter_mut().find(|kind| kind.crd.name == name) {
            Some(kind) => kind.owned.push((position, entry)),
            None => reader.warn(&bundle.csv, field, format_args!("the bundle has no CRD {:?}", shorten(name))),
        }
    }
    Some(kinds)
}

fn add_samples(reader: &mut Reader, bundle: &Bundle, kinds: &mut [Kind<'_>]) {
    let json = bundle.annotation(SAMPLES);
    let mut warn = |message: String| reader.warn(&bundle.csv, annotation_path(SAMPLES), message);
    let samples = match decode::json_within(json.as_bytes(), footprint::MAX) {
        _ if json.is_empty() => return,
        Ok(decoded) if decoded.value.as_array().is_some_and(|list| list.len() <= MAX_SAMPLES) => {
            serde_json::from_str(json).unwrap_or_else(|_| Ordered::from(&decoded.value))
        }
        Ok(_) => return warn(format!("is left out, because it is no list of at most {MAX_SAMPLES} objects")),
        Err(error) => return warn(format!("is left out, because it is not JSON: {error}")),
    };
    for (index, sample) in samples.items().iter().enumerate() {
        let value = sample.to_value();
        let has_spec = matches!(at(&value, "/spec"), Value::Null | Value::Object(_));
        match kinds.iter_mut().find_map(|kind| Some((kind.crd.version_of(&value)?, kind))) {
            Some((version, kind)) if has_spec => kind.samples.push((version.to_owned(), sample.clone())),
            Some(_) => warn(format!("sample {} is left out, because its spec is no object", index + 1)),
            None => {
                let kind = format!("{} {}", text(&value, "/apiVersion"), text(&value, "/kind"));
                warn(format!(
                    "sample {} is left out, because the bundle has no CRD for {:?}",
                    index + 1,
                    shorten(&kind)
                ));
            }
        }
    }
    for Kind { crd, samples, .. } in kinds {
        samples.sort_by_key(|(version, _)| {
            crd.served_versions.iter().position(|served| served == version).unwrap_or(usize::MAX)
        });
    }
}

/// Returns the name of the CRD that instances are made of. OLM treats all kinds alike, so this is a guess unless the
/// publisher names the kind.
fn choose_entity(reader: &mut Reader, kinds: &[Kind<'_>], package: &str, options: &ConvertOptions) -> Option<String> {
    if let Some(wanted) = &options.entity {
        let found = kinds.iter().find(|kind| kind.crd.kind.eq_ignore_ascii_case(wanted) || kind.crd.name == *wanted);
        if found.is_none() {
            let known: Vec<&str> = kinds.iter().map(|kind| kind.crd.kind.as_str()).collect();
            reader.findings.error("", format_args!("the bundle has no kind {wanted:?}; {}", hint(wanted, &known)));
        }
        return found.map(|kind| kind.crd.name.clone());
    }
    let subject = package.replace("operator", "").replace('-', "");
    let likelihood = |kind: &&Kind<'_>| {
        let name = &kind.crd.kind;
        let lower = name.to_ascii_lowercase();
        let is_namesake =
            ["", "cluster", "server", "instance"].iter().any(|ending| lower == format!("{subject}{ending}"));
        (
            !kind.is_internal && !kind.crd.served_versions.is_empty(),
            is_namesake,
            !OPERATIONS.iter().any(|ending| name.ends_with(ending)),
            !kind.samples.is_empty(),
            // An instance lives in a namespace.
            kind.crd.is_namespaced,
            // The other kinds are often named after the main one.
            kinds.iter().filter(|other| other.crd.kind.starts_with(name)).count(),
            name.ends_with("Cluster"),
            Reverse(kind.owned.first().map_or(usize::MAX, |(position, _)| *position)),
        )
    };
    kinds.iter().max_by_key(likelihood).map(|kind| kind.crd.name.clone())
}

fn definition(kind: &Kind<'_>, is_entity: bool) -> Ordered {
    let default = kind.samples.first().filter(|(version, _)| kind.crd.serves(version));
    let version = default.map(|(version, _)| version).or(kind.crd.served_versions.first()).map_or("", String::as_str);
    let entries = || kind.owned.iter().map(|(_, entry)| *entry);
    let entry = entries().find(|entry| text(entry, "/version") == version).or(entries().next()).unwrap_or(&Value::Null);
    let descriptors = |pointer| items(entry, pointer).iter().map(descriptor).collect();
    let mut spec = vec![
        ("displayName", text(entry, "/displayName").into()),
        ("description", text(entry, "/description").into()),
        ("role", if is_entity { "serviceEntity" } else { "operation" }.into()),
    ];
    spec.extend(kind.is_internal.then(|| ("internal", true.into())));
    spec.extend(default.map(|(_, sample)| ("defaultConfiguration", as_text(sample))));
    spec.extend([
        (
            "samples",
            kind.samples.iter().skip(usize::from(default.is_some())).map(|(_, sample)| as_text(sample)).collect(),
        ),
        (
            "descriptors",
            Ordered::filled([("spec", descriptors("/specDescriptors")), ("status", descriptors("/statusDescriptors"))]),
        ),
    ]);
    csd(&kind.crd.kind.to_ascii_lowercase(), &kind.crd.name, spec)
}

/// OLM requires only the path, and the specification every field.
fn descriptor(given: &Value) -> Ordered {
    let path = text(given, "/path");
    let name = Some(text(given, "/displayName")).filter(|name| !name.is_empty()).or(path.rsplit('.').next());
    Ordered::map([
        ("path", path.into()),
        ("displayName", name.unwrap_or_default().into()),
        ("description", text(given, "/description").into()),
        ("x-descriptors", texts(given, "/x-descriptors").into()),
    ])
}
