//! Describes a resource as a CustomResourceDefinition.

use machinery::metadata::set_field;
use machinery::resource::{Column, Resource, Version};
use serde_json::{Value, json};

/// Returns a CustomResourceDefinition in `group` with the resource's names, schema, defaults and columns. A CRD cannot
/// express the resource's strategy.
pub fn definition(resource: &Resource, group: &str) -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{group}", resource.plural)},
        "spec": {
            "group": group,
            "scope": if resource.namespaced { "Namespaced" } else { "Cluster" },
            "names": {
                "kind": resource.kind,
                "listKind": format!("{}List", resource.kind),
                "plural": resource.plural,
                "singular": resource.singular(),
                "shortNames": resource.short_names,
                "categories": resource.categories,
            },
            "versions": resource.versions.iter().map(|each| version(resource, each)).collect::<Value>(),
        },
    })
}

fn version(resource: &Resource, version: &Version) -> Value {
    let mut schema = version.schema.to_openapi_v3();
    if let Some(properties) = schema.get_mut("properties") {
        set_field(properties, "metadata", Some(json!({"type": "object"})));
    }
    let columns = Column::with_age(version.columns).filter_map(|column| {
        Some(json!({
            "name": column.name,
            "type": column.cell_type,
            "description": column.description,
            "priority": u8::from(column.wide),
            "jsonPath": column.cell.json_path()?,
        }))
    });
    // Without a webhook a CRD cannot convert, and would prune one version's fields by another's schema.
    let is_stored = version.name == resource.storage_version;
    json!({
        "name": version.name,
        "served": is_stored || resource.conversion.is_none(),
        "storage": is_stored,
        "schema": {"openAPIV3Schema": schema},
        "subresources": if version.has_status { json!({"status": {}}) } else { json!({}) },
        "additionalPrinterColumns": columns.collect::<Value>(),
    })
}
