//! The CRD that the specification wants in a chart's package.
//!
//! A structural schema cannot say all that a JSON Schema can, so this one only names and describes the values. It has a
//! type where the chart's schema insists on one, and keeps every unknown field.

use crate::crd::{self, PRESERVE_UNKNOWN};
use crate::document::Ordered;

pub const GROUP: &str = "helm.osc.huawei.com";
pub const VERSION: &str = "v1alpha1";
/// Kubernetes adds `List` to a kind, and the result may have 63 characters.
const MAX_KIND_CHARS: usize = 59;
const MAX_LEVELS: usize = 16;
/// The fields that would make the CRD larger than this are left out, so that a cluster could store it.
const MAX_BYTES: usize = 768 << 10;
const BYTES_PER_FIELD: usize = 100;

/// Returns the CRD for the package of this name, whose values have this schema.
pub fn describe(name: &str, schema: &Ordered) -> Ordered {
    let capitalized = |word: &str| {
        word.chars().take(1).map(|first| first.to_ascii_uppercase()).chain(word.chars().skip(1)).collect::<Vec<_>>()
    };
    let kind: String = name.split('-').flat_map(capitalized).take(MAX_KIND_CHARS).collect();
    let singular = kind.to_ascii_lowercase();
    let plural = format!("{singular}{}", if singular.ends_with(['s', 'x']) { "es" } else { "s" });
    let mut room = MAX_BYTES;
    let parts = Ordered::map([("spec", project(schema, 0, &mut room)), ("status", crd::any_value())]);
    let root = Ordered::map([("type", "object".into()), ("properties", parts)]);
    let version = Ordered::map([
        ("name", VERSION.into()),
        ("served", true.into()),
        ("storage", true.into()),
        ("schema", Ordered::map([("openAPIV3Schema", root)])),
    ]);
    let metadata = Ordered::map([("name", format!("{plural}.{GROUP}").into())]);
    let spec = Ordered::map([
        ("group", GROUP.into()),
        ("names", Ordered::map([("kind", kind.into()), ("plural", plural.into()), ("singular", singular.into())])),
        ("scope", "Namespaced".into()),
        ("versions", vec![version].into()),
    ]);
    Ordered::map([("apiVersion", crd::V1.into()), ("kind", crd::KIND.into()), ("metadata", metadata), ("spec", spec)])
}

fn project(schema: &Ordered, level: usize, room: &mut usize) -> Ordered {
    let mut projected = Ordered::filled([("description", schema.get("description").text().into())]);
    // Draft-07 ignores a type beside a reference.
    match if schema.has("$ref") { "" } else { schema.get("type").text() } {
        scalar @ ("boolean" | "integer" | "number" | "string") => {
            projected.set("type", scalar);
            return projected;
        }
        "array" => {
            projected.set("type", "array");
            projected.set("items", crd::any_value());
            return projected;
        }
        "object" => projected.set("type", "object"),
        _ => {}
    }
    projected.set(PRESERVE_UNKNOWN, true);
    let mut properties = Vec::new();
    for (name, property) in schema.get("properties").fields().filter(|_| level < MAX_LEVELS) {
        *room = room.saturating_sub(BYTES_PER_FIELD + name.len() + property.get("description").text().len());
        if *room > 0 {
            properties.push((name, project(property, level + 1, room)));
        }
    }
    if !properties.is_empty() {
        projected.set("properties", Ordered::map(properties));
    }
    projected
}
