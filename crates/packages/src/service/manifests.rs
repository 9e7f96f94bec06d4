//! Finds the CRDs and CSDs in `manifests/`, and pairs them.

use std::collections::{BTreeMap, HashSet};

use machinery::field::shorten;
use machinery::hint::hint;

use super::vendor::Vendor;
use super::{Descriptors, Role, Service, definition};
use crate::archive::Folder;
use crate::crd::{self, Crd};
use crate::document::{Document, Ordered, Reader, text};
use crate::metadata::PackageType;
use crate::shapes;
use crate::values::{Dialect, ValuesSchema};

/// Conversion keeps a bundle's own files here. Nothing reads them.
pub const ORIGINALS: &str = "manifests/vendor/olm/";

/// The services of a package, in the order of their CRDs' files.
pub struct Services {
    pub all: Vec<Service>,
    /// The index of the service that instances are made of, and its CSD if it has one.
    pub entity: Option<(usize, Option<Document>)>,
}

fn has_ending(path: &str, kind: &str) -> bool {
    let stem = path.strip_suffix(".yaml").or(path.strip_suffix(".yml"));
    stem.is_some_and(|stem| stem.ends_with(kind)) && !path.contains("/vendor/")
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// Reads all that is in `manifests/`. `package` is the package's name.
pub fn read_all(reader: &mut Reader, root: &Folder<'_>, package: &str, package_type: PackageType) -> Services {
    let manifests =
        || root.iter().map(|(path, bytes)| (*path, *bytes)).filter(|(path, _)| path.starts_with("manifests/"));
    let errors_before = reader.findings.errors();
    let mut crds = Vec::new();
    let mut seen = HashSet::new();
    for (path, bytes) in manifests().filter(|(path, _)| has_ending(path, "_crd")) {
        for document in reader.documents(path, bytes).unwrap_or_default() {
            match crd::read(reader, &document) {
                Some((crd, _)) if !seen.insert(crd.name.clone()) => {
                    reader.error(&document, "metadata.name", "the package has another CRD of this name");
                }
                read => crds.extend(read.map(|(crd, ordered)| (folder_of(path), crd, ordered))),
            }
        }
    }
    let has_broken_crd = reader.findings.errors() > errors_before;
    if crds.is_empty() && !has_broken_crd {
        reader.findings.error("manifests/", "at least one CRD is required, in a file named NAME_crd.yaml");
    }
    let mut definitions = BTreeMap::new();
    for (path, bytes) in manifests().filter(|(path, _)| has_ending(path, "_csd")) {
        let Some(document) = reader.document(path, bytes) else { continue };
        reader.check(&document, &shapes::CSD);
        let name = text(&document.value, "/spec/CRDRef/metadata/name");
        let beside = || crds.iter().enumerate().filter(|(_, (folder, ..))| *folder == folder_of(path));
        match beside().find(|(_, (_, crd, _))| crd.name == name) {
            Some((index, _)) if definitions.contains_key(&index) => {
                reader.error(&document, "spec.CRDRef.metadata.name", "this CRD has another CSD");
            }
            Some((index, _)) => drop(definitions.insert(index, document)),
            None if name.is_empty() && document.value.pointer("/spec/CRDRef/metadata/name").is_none() => {}
            None if has_broken_crd => {}
            None => {
                let known: Vec<&str> = beside().map(|(_, (_, crd, _))| crd.name.as_str()).collect();
                let missing =
                    format_args!("there is no CRD {:?} in this folder; {}", shorten(name), hint(name, &known));
                reader.error(&document, "spec.CRDRef.metadata.name", missing);
            }
        }
    }
    let mut vendor = Vendor::new(root, package);
    let mut all = Vec::new();
    for (index, (_, crd, ordered)) in crds.into_iter().enumerate() {
        let mut service = bare(crd);
        if let Some(document) = definitions.get(&index) {
            definition::read(reader, document, &mut service, &mut vendor, package_type);
        }
        service.spec_schema.json = spec_schema(&ordered, &service.version).into();
        all.push(service);
    }
    // After an error, a file may be unused only because what names it could not be read.
    if reader.findings.errors() == errors_before {
        let is_read = |path: &str| has_ending(path, "_crd") || has_ending(path, "_csd") || vendor.is_used(path);
        for (path, _) in manifests().filter(|(path, _)| !is_read(path) && !path.starts_with(ORIGINALS)) {
            reader.findings.warn(path, "is not read: it is no NAME_crd.yaml or NAME_csd.yaml, and no CSD names it");
        }
    }
    let entity = choose_entity(reader, &all, &definitions, package_type);
    if entity.is_none() && reader.findings.errors() == errors_before {
        let message = "no CSD has the role serviceEntity, so the package can have no instances";
        match package_type {
            PackageType::Chart => reader.findings.error("manifests/", message),
            PackageType::Operator => reader.findings.warn("manifests/", message),
        }
    }
    Services { all, entity: entity.map(|index| (index, definitions.remove(&index))) }
}

fn bare(crd: Crd) -> Service {
    Service {
        role: None,
        is_internal: false,
        display_name: crd.kind.clone(),
        description: String::new(),
        version: crd.served_versions.first().cloned().unwrap_or_default(),
        spec_schema: ValuesSchema { json: "{}".into(), dialect: Dialect::Kubernetes },
        default_configuration: None,
        samples: Vec::new(),
        descriptors: Descriptors::default(),
        version_definition: None,
        capabilities: Vec::new(),
        dependencies: Vec::new(),
        crd,
    }
}

fn spec_schema(crd: &Ordered, version: &str) -> String {
    let entry = crd.at("/spec/versions").items().iter().find(|entry| entry.get("name").text() == version);
    match entry.map(|entry| entry.at("/schema/openAPIV3Schema/properties/spec")).filter(|spec| spec.is_map()) {
        Some(spec) => spec.to_json(),
        None => Ordered::map([("type", "object".into()), (crd::PRESERVE_UNKNOWN, true.into())]).to_json(),
    }
}

/// Returns the first service entity. If there is none, the first CRD without a CSD serves as one.
fn choose_entity(
    reader: &mut Reader,
    services: &[Service],
    definitions: &BTreeMap<usize, Document>,
    package_type: PackageType,
) -> Option<usize> {
    let with_role = |role| {
        let usable = move |(_, service): &(usize, &Service)| service.role == role && !service.version.is_empty();
        services.iter().enumerate().filter(usable)
    };
    let (chosen, entity) = with_role(Some(Role::ServiceEntity)).chain(with_role(None)).next()?;
    for document in with_role(Some(Role::ServiceEntity)).skip(1).filter_map(|(index, _)| definitions.get(&index)) {
        match package_type {
            PackageType::Chart => reader.error(document, "spec.role", "a chart has only one serviceEntity"),
            PackageType::Operator => {
                let first = format_args!("instances are made of the first serviceEntity, which is {}", entity.crd.kind);
                reader.warn(document, "spec.role", first);
            }
        }
    }
    Some(chosen)
}
