//! The schemas of our own kinds, as draft-07.

use machinery::metadata::set_field;
use machinery::resource::Version;
use machinery::schema::{Choices, Contents, NumberFormat, ObjectShape, Schema, Shape, StringShape};
use serde_json::{Value, json};

use super::{Definitions, UnknownFields, patterns};

/// Returns the schema of a manifest of one kind.
pub fn schema(version: &Version, unknown_fields: UnknownFields, definitions: &mut Definitions) -> Value {
    let mut schema = translate(&version.schema, unknown_fields);
    // A field that the strategy fills in is required only of what is stored.
    let mut prepared = json!({"spec": {}});
    (version.strategy.prepare)(&mut prepared);
    if let Some(Value::Array(required)) = schema.pointer_mut("/properties/spec/required") {
        let is_filled = |name: &str| prepared.get("spec").is_some_and(|spec| spec.get(name).is_some());
        required.retain(|name| !name.as_str().is_some_and(is_filled));
    }
    if let Some(metadata) = schema.pointer_mut("/properties/metadata") {
        *metadata = definitions.refer("metadata", || metadata.take());
    }
    if let Some(status) = schema.pointer_mut("/properties/status") {
        *status = json!({"description": "The server ignores the status of a manifest."});
    }
    schema
}

fn translate(schema: &Schema, unknown_fields: UnknownFields) -> Value {
    let mut translated = match &schema.shape {
        Shape::Any => json!({}),
        Shape::Boolean => json!({"type": "boolean"}),
        Shape::IntOrString => json!({"type": ["string", "integer"]}),
        Shape::String(string) => of_string(string),
        Shape::Number(number) => {
            let mut rules = json!({"type": if number.format == NumberFormat::Double { "number" } else { "integer" }});
            set_field(&mut rules, "minimum", number.minimum.clone().map(Value::from));
            set_field(&mut rules, "maximum", number.maximum.clone().map(Value::from));
            rules
        }
        Shape::List(list) => {
            let mut rules = json!({"type": "array", "items": translate(&list.items, unknown_fields)});
            set_field(&mut rules, "minItems", (list.min_items > 0).then(|| list.min_items.into()));
            rules
        }
        Shape::Map(values) => json!({"type": "object", "additionalProperties": of_field(values, unknown_fields)}),
        Shape::Object(object) => of_object(object, unknown_fields),
        Shape::Union(forms) => {
            json!({"anyOf": Vec::from_iter(forms.iter().map(|form| translate(form, unknown_fields)))})
        }
    };
    set_field(
        &mut translated,
        "description",
        (!schema.description.is_empty()).then(|| schema.description.as_str().into()),
    );
    set_field(&mut translated, "default", schema.default.clone());
    translated
}

/// The server takes a field that is null for one that is left out.
fn of_field(schema: &Schema, unknown_fields: UnknownFields) -> Value {
    let mut translated = translate(schema, unknown_fields);
    match translated.get_mut("type") {
        Some(Value::Array(types)) => types.push("null".into()),
        Some(only) => *only = json!([only.take(), "null"]),
        None => {}
    }
    for (keyword, null) in [("enum", Value::Null), ("anyOf", json!({"type": "null"}))] {
        if let Some(Value::Array(choices)) = translated.get_mut(keyword) {
            choices.push(null);
        }
    }
    translated
}

fn of_object(object: &ObjectShape, unknown_fields: UnknownFields) -> Value {
    // Nothing inside free-form content is pruned, so nothing in there is unknown.
    let unknown_fields = if object.contents == Contents::Declared { unknown_fields } else { UnknownFields::Accepted };
    let properties = object.properties.iter().map(|(name, field)| (name.as_str(), of_field(field, unknown_fields)));
    let has_no_default = |name: &&String| object.properties.get(*name).is_none_or(|field| field.default.is_none());
    let required = Vec::from_iter(object.required.iter().filter(has_no_default));
    let mut rules = json!({"type": "object"});
    set_field(&mut rules, "properties", (!object.properties.is_empty()).then(|| properties.collect()));
    set_field(&mut rules, "required", (!required.is_empty()).then(|| json!(required)));
    set_field(&mut rules, "additionalProperties", (unknown_fields == UnknownFields::Refused).then_some(false.into()));
    rules
}

fn of_string(string: &StringShape) -> Value {
    let mut rules = match &string.choices {
        None => json!({"type": "string"}),
        Some(Choices::Exact(names)) => json!({"type": "string", "enum": names}),
        Some(Choices::AnyCase { names, aliases }) => {
            let spellings = patterns::any_case(names.iter().chain(aliases));
            json!({"type": "string", "anyOf": [{"enum": names}, {"pattern": spellings}]})
        }
    };
    let pattern = string.pattern.as_ref().map(|pattern| pattern.as_str()).filter(|text| patterns::is_portable(text));
    set_field(&mut rules, "pattern", pattern.map(Value::from));
    set_field(&mut rules, "minLength", (string.min_length > 0).then(|| string.min_length.into()));
    set_field(&mut rules, "maxLength", string.max_length.map(Value::from));
    rules
}
