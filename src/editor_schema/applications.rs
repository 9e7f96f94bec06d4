//! The rules for the components and traits of a KubeVela Application.

use std::sync::Arc;

use machinery::metadata::set_field;
use oam::resolve::{Capability, Offered};
use serde_json::{Value, json};

use super::capabilities::{Capabilities, Usage, name_among};
use super::{at, has, is};

const COMPONENTS: [&str; 3] = ["spec", "components", "*"];
/// The policies that add to the properties of components and traits.
const PATCHING_POLICIES: [&str; 2] = ["override", "env-binding"];

/// Returns what an Application must satisfy besides the schema of its kind. Without any component type, the
/// definitions cannot be those that it is written for, and there are no such rules.
pub fn rules(offered: &Offered, capabilities: &mut Capabilities<'_>) -> Option<Value> {
    if offered.application_components.is_empty() {
        return None;
    }
    let mut component = |name: &str, usage: Usage| {
        let of_traits = at(&["traits", "*"], entry(&offered.application_traits, usage, capabilities));
        let own = entry(&offered.application_components, usage, capabilities);
        capabilities.definitions.refer(name, || json!({"allOf": [own, of_traits]}))
    };
    let whole = component("component.whole", Usage::Application);
    let partial = component("component.partial", Usage::PartOfApplication);
    let unchecked = component("component.unchecked", Usage::WithInputs);

    let with_inputs = has(&["inputs"], json!({}));
    let has_inputs = json!({"anyOf": [
        has(&COMPONENTS, with_inputs.clone()),
        has(&["spec", "workflow", "steps", "*"], with_inputs.clone()),
        has(&["spec", "workflow", "steps", "*", "subSteps", "*"], with_inputs),
    ]});
    // A workflow can bring in policies and steps that are objects of their own.
    let may_be_added_to = json!({"anyOf": [
        has(&["spec", "workflow"], json!({})),
        has(&["spec", "policies", "*", "type"], json!({"enum": PATCHING_POLICIES})),
    ]});
    Some(json!({
        "if": has_inputs,
        "then": at(&COMPONENTS, unchecked),
        "else": {"if": may_be_added_to, "then": at(&COMPONENTS, partial), "else": at(&COMPONENTS, whole)},
    }))
}

/// Returns the rules for an entry whose `type` names one of the `offered` capabilities.
fn entry(offered: &[Arc<Capability>], usage: Usage, capabilities: &mut Capabilities<'_>) -> Value {
    // A type such as `worker@v2` names a revision, whose properties may differ.
    let mut rules = vec![at(&["type"], name_among(offered, json!({"pattern": "@v"})))];
    for capability in offered {
        let Some(properties) = capabilities.properties(capability, usage) else { continue };
        let mut rule = at(&["properties"], json!({"anyOf": [properties.reference, {"type": "null"}]}));
        set_field(&mut rule, "required", properties.has_required.then(|| json!(["properties"])));
        rules.push(json!({"if": is("type", &capability.name), "then": rule}));
    }
    json!({"allOf": rules})
}
