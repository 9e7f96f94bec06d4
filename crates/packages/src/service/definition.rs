//! Reads a CustomServiceDefinition, and checks it against its CRD.

use std::collections::HashMap;

use machinery::decode::{self, footprint};
use machinery::field::{FieldPath, quote, shorten};
use machinery::json_schema::JsonSchema;
use serde_json::{Value, json};

use super::vendor::Vendor;
use super::{Role, Service, descriptors};
use crate::crd::Crd;
use crate::document::{Document, Reader, at, listed, text, weight};
use crate::metadata::PackageType;
use crate::versions::{TagMode, VersionDefinition};

const DEFAULT_CONFIGURATION: &str = "spec.defaultConfiguration";
/// An image's tag has at most this many characters.
const MAX_TAG_BYTES: usize = 128;

/// Adds what a CSD says to the service of its CRD. The CSD's shape has been checked, but may be wrong.
pub fn read(
    reader: &mut Reader,
    document: &Document,
    service: &mut Service,
    vendor: &mut Vendor<'_>,
    package_type: PackageType,
) {
    let spec = at(&document.value, "/spec");
    service.role = Some(if text(spec, "/role") == "operation" { Role::Operation } else { Role::ServiceEntity });
    service.is_internal = at(spec, "/internal") == true;
    service.description = text(spec, "/description").to_owned();
    if let Some(name) = at(spec, "/displayName").as_str().filter(|name| !name.is_empty()) {
        service.display_name = name.to_owned();
    }
    // A chart's CRD only illustrates its values, which are checked against the chart's own schema.
    let is_operator = package_type == PackageType::Operator;
    let mut samples = Samples { reader, document, crd: &service.crd, schemas: is_operator.then(HashMap::new) };
    service.default_configuration = samples.read(DEFAULT_CONFIGURATION.into(), at(spec, "/defaultConfiguration"));
    service.samples =
        listed(&document.value, "spec.samples").filter_map(|(path, json)| samples.read(path, json)).collect();
    match service.default_configuration.as_ref().and_then(|object| service.crd.version_of(object)) {
        Some(version) if service.crd.serves(version) => service.version = version.to_owned(),
        Some(_) => reader.error(document, DEFAULT_CONFIGURATION, "must be in a version that the CRD serves"),
        None => {}
    }
    service.descriptors =
        descriptors::read(reader, document, is_operator.then(|| service.crd.schema(&service.version)));
    service.version_definition = read_version_definition(reader, document);
    service.capabilities = vendor.capabilities(reader, document);
    service.dependencies = vendor.dependencies(reader, document);
}

/// Reads the objects that a CSD holds as JSON text.
struct Samples<'a> {
    reader: &'a mut Reader,
    document: &'a Document,
    crd: &'a Crd,
    /// The schemas by version, or `None` if the objects are not to be checked.
    schemas: Option<HashMap<String, JsonSchema>>,
}

impl Samples<'_> {
    fn read(&mut self, path: FieldPath, json: &Value) -> Option<Value> {
        let json = json.as_str().filter(|json| !json.trim().is_empty())?;
        let object = match decode::json_within(json.as_bytes(), footprint::MAX) {
            Ok(decoded) => decoded.value,
            Err(error) => {
                let fault = format_args!("is not JSON: {} on line {} of the text", error.what, error.at.line);
                self.reader.error(self.document, path, fault);
                return None;
            }
        };
        self.reader.charge(&self.document.file, weight(&object))?;
        let Some(version) = self.crd.version_of(&object) else {
            let Crd { kind, group, .. } = self.crd;
            self.reader.error(
                self.document,
                path,
                format_args!("must be an object of the kind {kind} in the group {group}"),
            );
            return None;
        };
        if !matches!(at(&object, "/spec"), Value::Null | Value::Object(_)) {
            self.reader.error(self.document, path, "its spec must be an object");
            return None;
        }
        self.check(&path, &object, version);
        Some(object)
    }

    /// Only warns, because an instance's own values can mend a sample.
    fn check(&mut self, path: &FieldPath, object: &Value, version: &str) {
        let Some(schemas) = &mut self.schemas else { return };
        if !self.crd.serves(version) {
            let unserved = format_args!("the CRD does not serve the version {:?}", shorten(version));
            return self.reader.warn(self.document, path.clone(), unserved);
        }
        let decode = || JsonSchema::kubernetes(self.crd.schema(version).clone());
        let schema = schemas.entry(version.to_owned()).or_insert_with(decode);
        let Ok(findings) = schema.check(object, &[], &mut self.reader.budget) else {
            return self.reader.warn(self.document, path.clone(), "is too large to check");
        };
        for finding in findings {
            let field = FieldPath::from(finding.at.as_slice());
            // Every object has these, whether or not its schema says so, and its status is not the user's to write.
            let is_in = |name| field.strip_prefix(name).is_some();
            let is_common = finding.flaw.is_undeclared() && ["apiVersion", "kind", "metadata"].into_iter().any(is_in);
            if !is_common && !is_in("status") {
                let unfit = format_args!("does not fit the CRD at {field}: {}", finding.message);
                self.reader.warn(self.document, path.clone(), unfit);
            }
        }
    }
}

fn read_version_definition(reader: &mut Reader, document: &Document) -> Option<VersionDefinition> {
    let given = at(&document.value, "/spec/versionDefinition");
    let path = at(given, "/path").as_str()?;
    let written = json!({"tags": document.as_written("/spec/versionDefinition/tags")});
    let mut tags = Vec::new();
    for ((field, decoded), (_, tag)) in
        listed(&document.value, "spec.versionDefinition.tags").zip(listed(&written, "tags"))
    {
        match tag.as_str().filter(|tag| (1..=MAX_TAG_BYTES).contains(&tag.len())) {
            Some(tag) if decoded.is_string() => tags.push(tag.to_owned()),
            Some(tag) => {
                reader.warn(document, field, format_args!("put {tag} in quotes, since YAML does not read it as text"));
                tags.push(tag.to_owned());
            }
            None => {
                let rule = format_args!("must be a text of 1 to {MAX_TAG_BYTES} characters, not {}", quote(tag));
                reader.error(document, field, rule);
            }
        }
    }
    let definition = VersionDefinition {
        mode: match text(given, "/mode") {
            "url" => TagMode::Url,
            "tag" => TagMode::Tag,
            _ => return None,
        },
        path: path.to_owned(),
        tags,
        description: text(given, "/description").to_owned(),
    };
    if definition.steps().is_none() {
        reader.error(document, "spec.versionDefinition.path", "must be a dotted path below spec, such as spec.image");
        return None;
    }
    Some(definition)
}
