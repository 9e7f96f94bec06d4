//! Makes `lifecycle.yaml` of a bundle.

use indexmap::IndexSet;
use machinery::field::{FieldPath, quote};
use machinery::json::items;
use serde_json::Value;

use super::bundle::{Bundle, annotation_path};
use crate::archive::Folder;
use crate::document::{Document, Ordered, Reader, at, listed, text};
use crate::names::{package_name, version_in};
use crate::versions::Range;

const SKIP_RANGE: &str = "olm.skipRange";

pub fn convert(reader: &mut Reader, root: &Folder<'_>, bundle: &Bundle, version: &str) -> Ordered {
    let Bundle { csv, ordered, written, .. } = bundle;
    if !items(written, "/spec/apiservicedefinitions/owned").is_empty() {
        reader.error(csv, "spec.apiservicedefinitions.owned", "a package cannot install an aggregated API");
    }
    if items(written, "/spec/install/spec/deployments").is_empty() {
        reader.error(csv, "spec.install.spec.deployments", "at least one deployment is required");
    }
    let part = |pointer| ordered.at(pointer).clone();
    let install = Ordered::filled([
        ("strategy", "deployment".into()),
        ("minKubeVersion", text(written, "/spec/minKubeVersion").into()),
        ("suggestedNamespace", bundle.annotation("operatorframework.io/suggested-namespace").into()),
        ("installModes", part("/spec/installModes")),
        ("requires", requirements(reader, root, bundle)),
        ("clusterPermissions", part("/spec/install/spec/clusterPermissions")),
        ("permissions", part("/spec/install/spec/permissions")),
        ("deployments", part("/spec/install/spec/deployments")),
        ("webhooks", part("/spec/webhookdefinitions")),
        ("manifests", bundle.others.iter().map(Document::ordered).collect()),
    ]);
    Ordered::filled([("upgrade", upgrade(reader, bundle, version)), ("install", install)])
}

/// OLM's `skips` allows what the specification's forbids, so it goes under a key of its own.
fn upgrade(reader: &mut Reader, bundle: &Bundle, own: &str) -> Ordered {
    let Bundle { csv, written, .. } = bundle;
    let mut version = |(field, name): (FieldPath, &Value)| {
        let version =
            name.as_str().and_then(version_in).map(|version| version.to_string()).filter(|version| version != own);
        if version.is_none() && !name.is_null() && name != "" {
            reader.warn(csv, field, format_args!("is left out, because {} names no other version", quote(name)));
        }
        version
    };
    let replaces = version(("spec.replaces".into(), at(written, "/spec/replaces"))).unwrap_or_default();
    let skips = listed(written, "spec.skips").filter_map(version).collect();
    let mut range = bundle.annotation(SKIP_RANGE);
    if let Some(error) = range.parse::<Range>().err().filter(|_| !range.is_empty()) {
        reader.warn(csv, annotation_path(SKIP_RANGE), format_args!("is left out, because it {error}"));
        range = "";
    }
    Ordered::filled([
        ("replaces", replaces.into()),
        ("olm", Ordered::filled([("skips", skips), ("skipRange", range.into())])),
    ])
}

/// Returns what the operator needs of other operators. Those are installed once, and not for each instance, so they are
/// no `serviceEntityDependencies`.
fn requirements(reader: &mut Reader, root: &Folder<'_>, bundle: &Bundle) -> Ordered {
    let kind = |group: &str, entry: &Value| {
        [("apiVersion", format!("{group}/{}", text(entry, "/version"))), ("kind", text(entry, "/kind").to_owned())]
    };
    let mut all = IndexSet::new();
    for crd in items(&bundle.written, "/spec/customresourcedefinitions/required") {
        all.insert(kind(text(crd, "/name").split_once('.').map_or("", |(_, group)| group), crd));
    }
    for api in items(&bundle.written, "/spec/apiservicedefinitions/required") {
        all.insert(kind(text(api, "/group"), api));
    }
    for (path, bytes) in ["metadata/dependencies.yaml", "metadata/dependencies.yml"]
        .into_iter()
        .filter_map(|path| root.get_key_value(path))
    {
        // Some published bundles have a file that is not YAML, and can be installed all the same.
        let Some(document) = Reader::default().document(path, bytes) else {
            reader.findings.warn(path, "is not YAML, so what it requires is not known");
            continue;
        };
        for (field, dependency) in listed(&document.as_written(""), "dependencies") {
            let value = at(dependency, "/value");
            match (text(dependency, "/type"), package_name(text(value, "/packageName"))) {
                ("olm.package", Some(name)) => {
                    _ = all.insert([("package", name), ("versions", text(value, "/version").to_owned())])
                }
                ("olm.gvk", _) => _ = all.insert(kind(text(value, "/group"), value)),
                _ => {
                    reader.warn(&document, field, "is left out, because a package can require only packages and kinds")
                }
            }
        }
    }
    let entries = all.into_iter().map(|fields| Ordered::filled(fields.map(|(name, text)| (name, text.into()))));
    entries.filter(|entry| entry.has("package") || entry.has("kind")).collect()
}
