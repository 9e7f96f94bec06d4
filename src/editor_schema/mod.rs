//! One draft-07 JSON Schema of all OAM manifests, for editors. `docs/validate.md` says what it checks.
//!
//! A false alarm costs more than a mistake that `validate` finds later. So wherever JSON Schema cannot say exactly what
//! the server accepts, this schema accepts more.

mod applications;
mod capabilities;
mod configurations;
mod descriptions;
mod kinds;
mod patterns;
mod properties;
mod templates;

use std::collections::BTreeMap;

use machinery::kinds::Kinds;
use machinery::metadata::set_field;
use machinery::resource::Resource;
use oam::resolve::{APPLICATION, CONFIGURATION, Offered};
use serde_json::{Map, Value, json};

use self::capabilities::Capabilities;

/// What the manifests' client has the server do about a field that no schema declares.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnknownFields {
    Refused,
    Accepted,
}

/// The schemas that others refer to.
#[derive(Default)]
struct Definitions(Map<String, Value>);

impl Definitions {
    /// Returns a reference to the schema of this name, which `make` gives unless it is there already.
    fn refer(&mut self, name: &str, make: impl FnOnce() -> Value) -> Value {
        self.0.entry(name).or_insert_with(make);
        json!({"$ref": format!("#/definitions/{name}")})
    }
}

/// Returns the schema of a YAML document. It accepts any document that is not of the OAM group.
pub fn document(resources: &[Resource], offered: &Offered, kinds: &dyn Kinds, unknown_fields: UnknownFields) -> Value {
    let mut capabilities = Capabilities::new(kinds, unknown_fields);
    let mut kinds_by_version: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    let mut rules = Vec::new();
    for resource in resources {
        for version in &resource.versions {
            let mut schema = kinds::schema(version, unknown_fields, &mut capabilities.definitions);
            let of_uses = match resource.kind {
                CONFIGURATION => Some(configurations::rules(version.name, offered, &mut capabilities)),
                APPLICATION => applications::rules(offered, &mut capabilities),
                _ => None,
            };
            set_field(&mut schema, "allOf", of_uses.map(|rules| json!([rules])));
            let reference = capabilities.definitions.refer(&format!("{}.{}", version.name, resource.kind), || schema);
            let api_version = resource.api_version(version.name);
            let is_kind = json!({"allOf": [is("apiVersion", &api_version), is("kind", resource.kind)]});
            rules.push(json!({"if": is_kind, "then": reference}));
            kinds_by_version.entry(api_version).or_default().push(resource.kind);
        }
    }
    for (api_version, kinds) in &kinds_by_version {
        rules.push(json!({"if": is("apiVersion", api_version), "then": at(&["kind"], json!({"enum": kinds}))}));
    }
    let is_foreign = json!({"not": {"type": "string", "pattern": format!("^{}/", patterns::literal(oam::GROUP))}});
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "description": "A manifest of the Open Application Model.",
        "properties": {"apiVersion": {"anyOf": [{"enum": Vec::from_iter(kinds_by_version.keys())}, is_foreign]}},
        "allOf": rules,
        "definitions": capabilities.definitions.0,
    })
}

/// Returns a schema that applies `schema` to whatever is at a path. The step `*` stands for every item of a list.
fn at(path: &[&str], schema: Value) -> Value {
    path.iter().rev().fold(schema, |inner, step| match *step {
        "*" => Value::from_iter([("items", inner)]),
        field => Value::from_iter([("properties", Value::from_iter([(field, inner)]))]),
    })
}

/// Returns the condition that something is at a path, and fits `schema`. The step `*` stands for some item of a list.
fn has(path: &[&str], schema: Value) -> Value {
    path.iter().rev().fold(schema, |inner, step| match *step {
        "*" => json!({"type": "array", "contains": inner}),
        field => json!({"type": "object", "required": [field], "properties": {field: inner}}),
    })
}

/// Returns the condition that a field has this value.
fn is(field: &str, value: &str) -> Value {
    has(&[field], json!({"const": value}))
}
