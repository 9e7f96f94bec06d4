//! The hashes that KubeVela gives to templates and puts into names.

use serde_json::json;

use crate::render::names;
use crate::resolve::Component;

/// Returns a template's `context.revision`.
pub fn component_revision(component: &Component) -> String {
    let uses = Vec::from_iter(component.uses().map(|used| json!([used.type_name, used.properties.value.as_deref()])));
    names::hash(&json!([component.name, uses]).to_string()).chars().take(16).collect()
}
