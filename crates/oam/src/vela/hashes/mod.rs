//! The hashes that KubeVela computes of components, definitions, revisions and charts' values.
//!
//! Ours have to be the same. A component's may become a label of its pods, and KubeVela's controller makes a new revision
//! or runs a workflow again if it finds another hash than its own.

mod go_types;
mod go_value;

use machinery::json::{at, text};
use machinery::metadata::set_field;
use serde_json::{Value, json};

use self::go_value::{Encoder, GoType};
use crate::render::names;
use crate::resolve::{Component, TemplateUse};

/// Precedes the hash of the charts' values in the name of a run.
const VALUES_SEPARATOR: &str = "-vf-";

fn hash(go_type: GoType, value: &Value) -> String {
    format!("{:x}", go_type.hash(value, Encoder::Go))
}

/// Returns the `context.revision` that the step `apply-component` gives a component.
pub fn component_revision(component: &Component) -> String {
    format!("{:x}", go_types::COMPONENT.hash(&with_uses(component, json!({})), Encoder::Cue))
}

impl Component {
    /// Returns the `context.revision` that a `deploy` step gives the component. `written` is its entry in the Application,
    /// whose dependencies, inputs and outputs count here.
    pub fn deployed_revision(&self, written: &Value) -> String {
        let entry = if written.is_object() { written.clone() } else { json!({}) };
        hash(go_types::COMPONENT, &with_uses(self, entry))
    }
}

/// Gives an entry of an Application the type, the properties and the traits that the component has after its policies.
fn with_uses(component: &Component, mut entry: Value) -> Value {
    let attached = |used: &TemplateUse| json!({"type": used.type_name, "properties": used.properties.value.as_deref()});
    for (field, value) in [
        ("name", json!(component.name)),
        ("type", json!(component.workload.type_name)),
        ("properties", json!(component.workload.properties.value.as_deref())),
        ("traits", component.traits.iter().map(attached).collect()),
        ("replicaKey", json!(component.replica_key)),
    ] {
        set_field(&mut entry, field, Some(value));
    }
    entry
}

/// Returns the `revisionHash` of a DefinitionRevision.
pub fn definition_hash(kind: &str, definition: &Value) -> String {
    let go_type = match kind {
        "ComponentDefinition" => go_types::COMPONENT_DEFINITION_SPEC,
        "WorkloadDefinition" => go_types::WORKLOAD_DEFINITION_SPEC,
        "TraitDefinition" => go_types::TRAIT_DEFINITION_SPEC,
        "PolicyDefinition" => go_types::POLICY_DEFINITION_SPEC,
        _ => go_types::STEP_DEFINITION_SPEC,
    };
    hash(go_type, at(definition, "/spec"))
}

/// What counts for the hash of an ApplicationRevision.
pub(super) struct RevisionParts<'a> {
    pub application: &'a Value,
    /// The kind, the key and the content of each definition.
    pub definitions: Vec<(&'a str, String, &'a Value)>,
    /// The Policy objects, each with its key.
    pub policies: Vec<(String, &'a Value)>,
    pub workflow: Option<&'a Value>,
    /// The list of copies for `ref-objects`.
    pub referred_objects: &'a Value,
}

impl RevisionParts<'_> {
    pub fn hash(&self) -> String {
        let of_policy = |policy| hash(GoType::Json, at(policy, "/properties")) + text(policy, "/type");
        let mut parts = json!({
            "application": hash(go_types::APPLICATION_SPEC, at(self.application, "/spec")),
            "policies": Value::from_iter(self.policies.iter().map(|(key, policy)| (key, of_policy(policy)))),
            "workflow": self.workflow.map(|workflow| hash(GoType::List(&go_types::STEP), at(workflow, "/steps"))),
            "referredObjects": hash(GoType::List(&go_types::REFERRED_OBJECT), self.referred_objects),
        });
        for (kind, _) in super::revision::KINDS {
            let of_kind = self.definitions.iter().filter(|(own, ..)| *own == kind);
            let hashes = of_kind.map(|(_, key, definition)| (key, definition_hash(kind, definition)));
            set_field(&mut parts, kind, Some(hashes.collect()));
        }
        hash(go_types::REVISION, &parts)
    }
}

/// An entry of a chart's `valuesFrom`, with what it has given.
pub struct ChartValues {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub key: String,
    /// `None` stands for an optional entry that is missing.
    pub values: Option<Value>,
}

/// Returns the `appRevision` in the status of a workflow whose charts have these values.
pub fn run_name_with_values(revision: &str, sources: &[ChartValues]) -> String {
    let line = |ChartValues { kind, namespace, name, key, values }: &ChartValues| {
        let digest = values.as_ref().map(|values| names::sha256(&Encoder::Go.encode(values)));
        format!("{kind}:{namespace}/{name}/{key}={}", digest.as_deref().unwrap_or("<missing>"))
    };
    let mut lines = Vec::from_iter(sources.iter().map(line));
    lines.sort();
    format!("{revision}{VALUES_SEPARATOR}{}", names::hash(&lines.join("\n")))
}

/// Whether the `appRevision` in a workflow's status is that of a revision. The revision's name may be followed by a hash:
/// of the charts' values, or in old releases of KubeVela of the revision.
pub fn is_run_of(recorded: &str, revision: &str, publish_version: Option<&str>) -> bool {
    let is_hash_or_nothing =
        |rest: &str| rest.is_empty() || rest.starts_with(':') || rest.starts_with(VALUES_SEPARATOR);
    match publish_version {
        Some(version) => recorded == version,
        None => recorded.strip_prefix(revision).is_some_and(is_hash_or_nothing),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vela::Snapshot;

    fn component(written: &Value) -> Component {
        let snapshot = Snapshot::of_revision(&json!({"spec": {"application": {"spec": {}}}})).unwrap();
        snapshot.plain_components(std::slice::from_ref(written)).unwrap().remove(0)
    }

    /// The expected values are those that KubeVela's controller gave to a template.
    #[test]
    fn revisions_are_those_of_kubevela() {
        assert_eq!(component_revision(&component(&json!({"name": "p-a", "type": "show"}))), "e7c8ccfe0b97c543");

        let properties = json!({"z": 1, "cmd": ["a && b <c>", "é"], "m": {"q": 0.5, "b": true}});
        let traits = json!([{"type": "extra", "properties": {"k": 2}}]);
        let applied = json!({"name": "p-b", "type": "show", "properties": properties, "traits": traits});
        assert_eq!(component_revision(&component(&applied)), "6549a2a3c8af6ec7");

        let outputs = json!([{"name": "o", "valueFrom": "output.kind"}]);
        let traits = json!([{"type": "extra"}]);
        let deployed = json!({"name": "q-c", "type": "show", "properties": {}, "outputs": outputs, "traits": traits});
        assert_eq!(component(&deployed).deployed_revision(&deployed), "bd0dd0322365ec84");
    }

    /// The expected values are those that KubeVela's code gives for the same revision.
    #[test]
    fn the_hashes_of_revisions_are_those_of_kubevela() {
        let revision: Value = serde_json::from_str(include_str!("revision.json")).unwrap();
        assert_eq!(Snapshot::of_revision(&revision).unwrap().hash(), "881eb3d1a129eb14");
        assert_eq!(
            definition_hash("TraitDefinition", &revision["spec"]["traitDefinitions"]["wide"]),
            "7309fd7b53406c55"
        );
    }
}
