//! `capabilities/NAME/schema`: a capability's schema as its author wrote it, for forms. The schemas that `kubectl explain`
//! shows are simplified, and their fields are sorted.

use std::collections::HashSet;

use machinery::json::items;
use machinery::json_schema::JsonSchema;
use machinery::metadata::{annotation, set_field};
use machinery::resource::Subresource;
use oam::resolve::{Capability, Declaration, Role};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Map, Value, json};

use super::kind_schemas::Found;
use crate::cross_checks::Snapshot;

pub const SUBRESOURCE: Subresource = Subresource::new("schema", "catalog.oam.dev/v1alpha1", "CapabilitySchema");
/// A definition gives its descriptors in this annotation, in the form of a package's.
const DESCRIPTORS_ANNOTATION: &str = "oam.dev/descriptors";

/// A schema that is written with its properties in the order that their [`cue::ORDER`] keyword gives.
struct InOrder<'a> {
    value: &'a Value,
    first: &'a [Value],
}

impl Serialize for InOrder<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = match self.value {
            Value::Object(fields) => fields,
            Value::Array(all) => return serializer.collect_seq(all.iter().map(|value| InOrder { value, first: &[] })),
            other => return other.serialize(serializer),
        };
        let order = fields.get(cue::ORDER).and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let listed: Vec<&str> = self.first.iter().filter_map(Value::as_str).collect();
        let is_listed = HashSet::<&str>::from_iter(listed.iter().copied());
        let others = fields.keys().map(String::as_str).filter(|name| !is_listed.contains(name));
        let mut map = serializer.serialize_map(None)?;
        for name in listed.iter().copied().chain(others).filter(|name| order.is_empty() || *name != cue::ORDER) {
            if let Some(value) = fields.get(name) {
                map.serialize_entry(name, &InOrder { value, first: if name == "properties" { order } else { &[] } })?;
            }
        }
        map.end()
    }
}

fn text_of(schema: &Value) -> Option<String> {
    serde_json::to_string(&InOrder { value: schema, first: &[] }).ok()
}

/// Returns a kind's schema together with the definitions in OpenAPI that it refers to.
fn with_referenced(schema: &JsonSchema) -> Value {
    let mut referenced = Map::new();
    let mut pending = vec![schema.value()];
    while let Some(value) = pending.pop() {
        pending.extend(value.as_array().into_iter().flatten());
        pending.extend(value.as_object().into_iter().flat_map(Map::values));
        let reference = value.get("$ref").and_then(Value::as_str).unwrap_or_default();
        if let Some(name) =
            reference.strip_prefix("#/components/schemas/").filter(|name| !referenced.contains_key(*name))
            && let Some(target) = schema.follow(reference)
        {
            referenced.insert(name.to_owned(), target.clone());
            pending.push(target);
        }
    }
    let mut whole = schema.value().clone();
    if !referenced.is_empty() {
        set_field(&mut whole, "components", Some(json!({"schemas": referenced})));
    }
    whole
}

/// What a form is made from. The schema is text, because a client's decoder need not keep the order of an object's fields.
#[derive(serde::Serialize)]
pub struct Texts {
    #[serde(skip_serializing_if = "Option::is_none")]
    schema: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    descriptors: Option<String>,
}

/// `of_kind` gives the schema of a capability that has none of its own.
pub fn texts(capability: &Capability, definition: &Value, of_kind: impl FnOnce() -> Option<JsonSchema>) -> Texts {
    let text = |pointer: &str| Some(definition.pointer(pointer)?.as_str()?.to_owned());
    let spec = definition.get("spec").unwrap_or(&Value::Null);
    let schema = match &capability.declaration {
        _ if capability.role == Role::Service => text("/spec/schema"),
        Declaration::Template(template) => {
            let translation = cue::Template::parse(template.text()).and_then(|parsed| parsed.translate_in_order());
            translation.ok().and_then(|translation| text_of(&translation.schema?))
        }
        Declaration::Schema(_) => {
            oam::resolve::declared_fields(spec).and_then(Value::as_str).map(oam::json_schema::as_json)
        }
        Declaration::Parameters(schema) => {
            let declared = oam::resolve::declared_fields(spec).map_or(&[][..], |list| items(list, ""));
            let mut schema = schema.value().clone();
            let order = declared.iter().filter_map(|parameter| parameter.get("name").cloned());
            set_field(&mut schema, cue::ORDER, Some(order.collect()));
            text_of(&schema)
        }
        Declaration::Resource | Declaration::Open => of_kind().and_then(|schema| text_of(&with_referenced(&schema))),
    };
    let of_annotation = || annotation(definition, DESCRIPTORS_ANNOTATION).map(str::to_owned);
    Texts {
        schema,
        descriptors: if capability.role == Role::Service { text("/spec/descriptors") } else { of_annotation() },
    }
}

/// Returns the subresource.
pub(super) fn of(name: &str, capability: &Capability, snapshot: &Snapshot, found: &Found) -> Value {
    let definition = snapshot.definition_of(capability).unwrap_or_default();
    let Texts { schema, descriptors } = texts(capability, &definition, || found.schema(capability));
    oam::render::compact(json!({
        "apiVersion": SUBRESOURCE.api_version,
        "kind": SUBRESOURCE.kind,
        "metadata": {"name": name},
        "schema": schema,
        "descriptors": descriptors,
        "versions": snapshot.versions_of(capability),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_templates_parameters_keep_their_order_at_every_depth() {
        let template =
            cue::Template::parse("parameter: {z: int, b: [...{y?: int, properties?: int}], a?: int}").unwrap();
        let text = text_of(&template.translate_in_order().unwrap().schema.unwrap()).unwrap();
        let positions =
            [r#""z":"#, r#""b":"#, r#""y":"#, r#""properties":{"type""#, r#""a":"#].map(|key| text.find(key).unwrap());
        assert!(positions.is_sorted(), "{text}");
        assert_eq!(Some(serde_json::from_str::<Value>(&text).unwrap()), template.translate().unwrap().schema);
    }
}
