//! Our own kinds as workloads and traits, whose schemas and rules need no cluster.

use std::sync::LazyLock;

use machinery::field::{Faults, Node, Reason};
use machinery::json_schema::{Finding, FindingKind, JsonSchema};
use machinery::kinds::{Kinds, KnownKinds, ServedKind};
use machinery::resource::{Resource, Version};
use machinery::schema::Nulls;
use serde_json::Value;

use crate::{GROUP, V1ALPHA1};

// The server does not start if the schemas fail to compile, so the empty default is never used.
fn resources() -> &'static [Resource] {
    crate::resources().unwrap_or_default()
}

static KINDS: LazyLock<KnownKinds> = LazyLock::new(|| {
    let mut kinds = KnownKinds::default();
    add_kinds(&mut kinds, resources());
    kinds
});

/// Adds the kinds of resources that this program serves.
pub fn add_kinds(kinds: &mut KnownKinds, resources: &'static [Resource]) {
    for resource in resources {
        for version in &resource.versions {
            kinds.add(ServedKind {
                api_version: resource.api_version(version.name),
                kind: resource.kind.to_owned(),
                plural: resource.plural.to_owned(),
                is_namespaced: resource.namespaced,
                schema: JsonSchema::kubernetes_on_demand(|| version.schema.to_openapi_v3()),
            });
        }
    }
}

/// Returns the kinds of core.oam.dev with their schemas.
pub fn own_kinds() -> KnownKinds {
    KINDS.clone()
}

/// Returns the schema of a ComponentSchematic's spec.
pub(super) fn schematic_spec() -> Option<JsonSchema> {
    let kinds = KINDS.kinds(&format!("{GROUP}/{V1ALPHA1}")).ok()?;
    kinds.iter().find(|served| served.kind == "ComponentSchematic")?.schema.property("spec")
}

fn version_of(served: &ServedKind) -> Option<&'static Version> {
    let name = served.api_version.strip_prefix(GROUP)?.strip_prefix('/')?;
    let resource = resources().iter().find(|resource| resource.kind == served.kind)?;
    resource.versions.iter().find(|version| version.name == name)
}

/// Returns the object pruned and defaulted as for a write, and whether all its fields are known.
fn normalized(version: &Version, object: &Value) -> (Value, bool) {
    let mut object = object.clone();
    let is_all_known = version.schema.prune(&mut object, Nulls::Drop).is_empty();
    version.schema.apply_defaults(&mut object);
    (object, is_all_known)
}

/// Whether a write with strict field validation would accept `object`. If so, the slower check against the published
/// schema finds nothing either.
pub(super) fn passes_strict_validation(served: &ServedKind, object: &Value) -> bool {
    let Some(version) = version_of(served) else { return false };
    let (object, is_all_known) = normalized(version, object);
    let root = Node::root(&object);
    let mut faults = Faults::default();
    version.schema.validate(root, &mut faults);
    (version.strategy.validate)(root, &mut faults);
    is_all_known && faults.is_empty()
}

/// Returns the faults for which a write of `object` would be refused, including rules that OpenAPI cannot state.
pub(super) fn rule_violations(served: &ServedKind, object: &Value) -> Vec<Finding> {
    let Some(version) = version_of(served) else { return Vec::new() };
    let (object, _) = normalized(version, object);
    let root = Node::root(&object);
    let mut faults = Faults::default();
    if root.field("spec").is_set()
        && let Some(schema) = version.schema.property("spec")
    {
        schema.validate(root.field("spec"), &mut faults);
    }
    (version.strategy.validate)(root, &mut faults);
    let findings = faults.into_vec().into_iter().map(|fault| {
        let flaw = if fault.reason == Reason::Required { FindingKind::Missing } else { FindingKind::Invalid };
        Finding { at: fault.field().steps().to_vec(), flaw, message: fault.message }
    });
    findings.collect()
}

#[cfg(test)]
mod tests {
    use machinery::budget::Budget;
    use serde_json::json;

    use super::*;
    use crate::tests::yaml;

    fn pointers(value: &Value, at: String) -> Vec<String> {
        let fields = value.as_object().into_iter().flatten().map(|(name, field)| (name.clone(), field));
        let items = value.as_array().into_iter().flatten().enumerate().map(|(index, item)| (index.to_string(), item));
        let below = fields.chain(items).flat_map(|(step, inner)| pointers(inner, format!("{at}/{step}")));
        below.chain([at.clone()]).collect()
    }

    #[test]
    fn the_published_schema_finds_nothing_in_an_object_that_passes_strict_validation() {
        let examples = [
            include_str!("../../../../examples/1-platform-v1alpha1.yaml"),
            include_str!("../../../../examples/2-components-v1alpha1.yaml"),
            include_str!("../../../../examples/4-workload-v1alpha2.yaml"),
        ];
        let others = json!([null, true, -1, 1.5, 70000, "", "x", [], [null], [{}], {}, {"x": 1}]);
        let mut results = [0, 0];
        for example in examples.iter().flat_map(|file| file.split("\n---")).map(yaml) {
            let kinds = KINDS.kinds(example["apiVersion"].as_str().unwrap()).unwrap();
            let served = kinds.iter().find(|served| example["kind"] == served.kind).unwrap();
            for pointer in pointers(&example, String::new()) {
                for other in others.as_array().unwrap() {
                    let mut object = example.clone();
                    *object.pointer_mut(&pointer).unwrap() = other.clone();
                    let is_valid = passes_strict_validation(served, &object);
                    let findings = served.schema.check(&object, &[], &mut Budget::new(1 << 20)).unwrap();
                    assert!(!is_valid || findings.is_empty(), "{pointer} = {other}: {findings:?}");
                    results[usize::from(is_valid)] += 1;
                }
            }
        }
        assert!(results.iter().all(|count| *count > 100), "{results:?}");
    }
}
