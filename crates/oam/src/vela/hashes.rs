//! A template's `context.revision`, which may become a label of pods and so has to be the one that KubeVela computes.
//!
//! It is the hash that the Go package `hashstructure`, in its second format, makes of KubeVela's struct for a component.
//! The names of that struct's types and fields are part of it, and properties count as the bytes of their JSON.

use machinery::json::{at, items, text};
use serde_json::Value;

use crate::resolve::{Component, TemplateUse};

const FNV_OFFSET: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x0100_0000_01b3;
/// The characters that CUE's encoder of JSON escapes, beyond those that JSON demands.
const ESCAPED_BY_CUE: &[char] = &['\u{2028}', '\u{2029}'];
/// Go also escapes those of HTML. It has encoded the properties that come from a CRD or from an override.
const ESCAPED_BY_GO: &[char] = &['\u{2028}', '\u{2029}', '<', '>', '&'];

/// Returns the `context.revision` that the step `apply-component` gives a component.
pub fn component_revision(component: &Component) -> String {
    revision(component, &Value::Null, ESCAPED_BY_CUE)
}

impl Component {
    /// Returns the `context.revision` that a `deploy` step gives the component. `written` is its entry in the Application,
    /// whose dependencies, inputs and outputs count here.
    pub fn deployed_revision(&self, written: &Value) -> String {
        revision(self, written, ESCAPED_BY_GO)
    }
}

fn revision(component: &Component, written: &Value, escaped: &[char]) -> String {
    let field = |object: &Value, pointer: &str| string(text(object, pointer));
    let input = |each: &Value| {
        structure("InputItem", &[("ParameterKey", field(each, "/parameterKey")), ("From", field(each, "/from"))])
    };
    let output = |each: &Value| {
        structure("OutputItem", &[("ValueFrom", field(each, "/valueFrom")), ("Name", field(each, "/name"))])
    };
    let attached = |each: &TemplateUse| {
        structure("ApplicationTrait", &[("Type", string(&each.type_name)), ("Properties", properties(each, escaped))])
    };
    let fields = [
        ("Name", string(&component.name)),
        ("Type", string(&component.workload.type_name)),
        ("ExternalRevision", field(written, "/externalRevision")),
        ("Properties", properties(&component.workload, escaped)),
        ("DependsOn", list(items(written, "/dependsOn").iter().map(|name| field(name, "")))),
        ("Inputs", list(items(written, "/inputs").iter().map(input))),
        ("Outputs", list(items(written, "/outputs").iter().map(output))),
        ("Traits", list(component.traits.iter().map(attached))),
        ("Scopes", map(at(written, "/scopes"))),
        ("ReplicaKey", string(&component.replica_key)),
    ];
    format!("{:x}", structure("ApplicationComponent", &fields))
}

fn properties(used: &TemplateUse, escaped: &[char]) -> u64 {
    let Some(given) = &used.properties.value else { return nil() };
    let escape = |json: String, letter: &char| json.replace(*letter, &format!("\\u{:04x}", u32::from(*letter)));
    let json = escaped.iter().fold(given.to_string(), escape);
    structure("RawExtension", &[("Raw", list(json.bytes().map(|byte| fnv(&[byte])))), ("Object", nil())])
}

/// The 64-bit FNV-1 hash.
fn fnv(bytes: &[u8]) -> u64 {
    bytes.iter().fold(FNV_OFFSET, |hash, byte| hash.wrapping_mul(FNV_PRIME) ^ u64::from(*byte))
}

fn number(value: u64) -> u64 {
    fnv(&value.to_le_bytes())
}

fn nil() -> u64 {
    number(0)
}

fn string(text: &str) -> u64 {
    fnv(text.as_bytes())
}

fn pair(first: u64, second: u64) -> u64 {
    fnv([first.to_le_bytes(), second.to_le_bytes()].as_flattened())
}

fn list(hashes: impl Iterator<Item = u64>) -> u64 {
    hashes.fold(0, pair)
}

fn map(texts: &Value) -> u64 {
    let entries = texts.as_object().into_iter().flatten();
    number(entries.fold(0, |hash, (key, value)| hash ^ pair(string(key), string(text(value, "")))))
}

fn structure(name: &str, fields: &[(&str, u64)]) -> u64 {
    fields.iter().fold(string(name), |hash, (field, value)| number(hash ^ pair(string(field), *value)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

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
}
