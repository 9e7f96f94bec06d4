//! The rules for the traits of an ApplicationConfiguration.

use machinery::metadata::set_field;
use oam::resolve::Offered;
use serde_json::{Value, json};

use super::capabilities::{Capabilities, Properties, Usage, name_among};
use super::{at, has, is};

const TRAITS: [&str; 5] = ["spec", "components", "*", "traits", "*"];
/// In v1alpha1, this annotation can give a trait its data inputs, and a name that stands for an embedded object.
const HIDDEN_FIELDS: [&str; 3] = ["metadata", "annotations", "core.oam.dev/v1alpha2-fields"];

/// Returns what a configuration of this version must satisfy besides the schema of its kind.
pub fn rules(version: &str, offered: &Offered, capabilities: &mut Capabilities<'_>) -> Value {
    let mut named = |name: &str, usage: Usage| {
        let rules = named_trait(offered, usage, capabilities);
        capabilities.definitions.refer(name, || rules)
    };
    let checked = named("trait", Usage::Configuration);
    if version == "v1alpha1" {
        return json!({"if": has(&HIDDEN_FIELDS, json!({})), "else": at(&TRAITS, checked)});
    }
    let unchecked = named("trait.unchecked", Usage::WithInputs);
    let has_inputs = has(&["dataInputs"], json!({}));
    at(&TRAITS, json!({"if": has_inputs, "then": at(&["trait"], unchecked), "else": at(&["trait"], checked)}))
}

fn named_trait(offered: &Offered, usage: Usage, capabilities: &mut Capabilities<'_>) -> Value {
    let mut rules = vec![at(&["name"], name_among(&offered.configuration_traits, json!({"not": {"type": "string"}})))];
    for capability in &offered.configuration_traits {
        let Some(properties) = capabilities.properties(capability, usage) else { continue };
        let forms = json!({"anyOf": [properties.reference, as_list(&properties), {"type": "null"}]});
        let mut rule = json!({"properties": {"properties": forms, "parameterValues": forms}});
        if properties.has_required {
            set_field(&mut rule, "if", Some(has(&["parameterValues"], json!({}))));
            set_field(&mut rule, "else", Some(json!({"required": ["properties"]})));
        }
        rules.push(json!({"if": is("name", &capability.name), "then": rule}));
    }
    json!({"allOf": rules})
}

/// In a list of `{name, value}`, any value may be text that holds JSON, so only the names are checked.
fn as_list(properties: &Properties) -> Value {
    let mut list = json!({"type": "array"});
    if !properties.names.is_empty() {
        let names = json!({"enum": properties.names});
        set_field(
            &mut list,
            "items",
            Some(at(&["name"], if properties.is_closed { names } else { json!({"anyOf": [names, {}]}) })),
        );
    }
    list
}
