//! Our own kinds as workloads and traits, whose schemas and rules need no cluster.

use std::sync::LazyLock;

use serde_json::Value;

use crate::machinery::field::{Faults, Node};
use crate::machinery::json_schema::{Finding, Flaw, JsonSchema};
use crate::machinery::kinds::{Kinds, KnownKinds, ServedKind};
use crate::oam::{self, GROUP, V1ALPHA1, field_path};
use crate::registry::resource::Resource;

// The server does not start if these fail to compile.
fn resources() -> &'static [Resource] {
    oam::resources().unwrap_or_default()
}

static KINDS: LazyLock<KnownKinds> = LazyLock::new(|| {
    let mut kinds = KnownKinds::default();
    for resource in resources() {
        for version in &resource.versions {
            kinds.add(ServedKind {
                api_version: resource.api_version(version.name),
                kind: resource.kind.to_owned(),
                plural: resource.plural.to_owned(),
                schema: JsonSchema::kubernetes(version.schema.to_openapi_v3()),
            });
        }
    }
    kinds
});

pub fn own_kinds() -> KnownKinds {
    KINDS.clone()
}

pub(super) fn schematic_spec() -> Option<JsonSchema> {
    let kinds = KINDS.kinds(&format!("{GROUP}/{V1ALPHA1}")).ok()?;
    kinds.iter().find(|served| served.kind == "ComponentSchematic")?.schema.property("spec")
}

/// What a write of `object` would be refused for, including the rules that OpenAPI cannot state.
pub(super) fn broken_rules(served: &ServedKind, object: &Value) -> Vec<Finding> {
    let resource = resources().iter().find(|resource| resource.kind == served.kind);
    let version = resource.and_then(|resource| {
        resource.versions.iter().find(|version| resource.api_version(version.name) == served.api_version)
    });
    let Some(version) = version else { return Vec::new() };
    let mut object = object.clone();
    version.schema.prune(&mut object);
    version.schema.apply_defaults(&mut object);
    let (root, mut faults) = (Node::root(&object), Faults::default());
    if let Some(schema) = version.schema.property("spec").filter(|_| root.field("spec").is_set()) {
        schema.validate(root.field("spec"), &mut faults);
    }
    (version.strategy.validate)(root, &mut faults);
    let findings = faults.into_vec().into_iter().filter_map(|fault| {
        let flaw = if fault.reason == super::problems::REQUIRED { Flaw::Missing } else { Flaw::Invalid };
        Some(Finding { at: field_path::parse(&fault.field).ok()?, flaw, message: fault.message })
    });
    findings.collect()
}
