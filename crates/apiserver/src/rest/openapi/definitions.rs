//! The named schemas of a document.

use machinery::metadata::set_field;
use machinery::schema::Schema;
use serde_json::{Map, Value, json};

use crate::rest::subject::Identity;

/// What differs between the two versions of OpenAPI.
pub struct Dialect {
    pub publish: fn(&Schema) -> Value,
    /// A reference to a definition, with a description of its own.
    pub described_reference: fn(name: &str, description: &Value) -> Value,
    pub reference: fn(name: &str) -> Value,
}

/// Names a definition as for a CRD: the group backwards, then the version and the kind.
pub fn name(resource: &Identity, kind: &str) -> String {
    let group = if resource.group.is_empty() { "core.api.k8s.io" } else { resource.group };
    group.rsplit('.').chain([resource.version, kind]).collect::<Vec<_>>().join(".")
}

pub fn list_kind(resource: &Identity) -> String {
    format!("{}List", resource.kind)
}

pub fn group_version_kind(resource: &Identity, kind: &str) -> Value {
    json!({"group": resource.group, "version": resource.version, "kind": kind})
}

/// Returns the definitions of the kind and its list, and separately the metadata that its group and version share.
pub fn all(resource: &Identity, schema: &Schema, dialect: &Dialect) -> (Map<String, Value>, Map<String, Value>) {
    let mut definitions = Map::new();
    let mut shared = Map::new();
    let mut object = (dialect.publish)(schema);
    if let Some(metadata) = object.pointer_mut("/properties/metadata") {
        let shared_name = name(resource, "ObjectMeta");
        let description = metadata.get("description").unwrap_or(&Value::Null);
        let reference = (dialect.described_reference)(&shared_name, description);
        shared.insert(shared_name, std::mem::replace(metadata, reference));
    }
    for (kind, mut schema) in [(resource.kind.clone(), object), (list_kind(resource), list(resource, dialect))] {
        set_field(&mut schema, "x-kubernetes-group-version-kind", Some(json!([group_version_kind(resource, &kind)])));
        definitions.insert(name(resource, &kind), schema);
    }
    (definitions, shared)
}

fn list(resource: &Identity, dialect: &Dialect) -> Value {
    let kind = &resource.kind;
    json!({
        "description": format!("A list of {kind} objects."),
        "type": "object",
        "required": ["items"],
        "properties": {
            "apiVersion": {"type": "string", "description": format!("Always `{}`.", resource.api_version())},
            "kind": {"type": "string", "description": format!("Always `{kind}List`.")},
            "items": {
                "type": "array",
                "description": "The objects, ordered by namespace and name.",
                "items": (dialect.reference)(&name(resource, kind)),
            },
            "metadata": {
                "type": "object",
                "description": "Which state the list shows, and how to get the rest of it.",
                "properties": {
                    "resourceVersion": {"type": "string", "description": "The state that the list shows. Start a watch from it to see every later change."},
                    "continue": {"type": "string", "description": "Set when more objects remain. Send it as the `continue` parameter to get the next page."},
                    "remainingItemCount": {"type": "integer", "format": "int64", "description": "How many objects remain after this page. Not set when the list has a selector."},
                },
            },
        },
    })
}
