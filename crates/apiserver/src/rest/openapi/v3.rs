//! A resource in OpenAPI v3.

use machinery::schema::Schema;
use serde_json::{Value, json};

use super::Sections;
use super::definitions::{self, Dialect};
use super::operations::{self, Operation, Parameter};
use crate::rest::body::OBJECT_TYPES;
use crate::rest::subject::Identity;

pub fn sections(resource: &Identity, schema: &Schema) -> Sections {
    let dialect = Dialect {
        publish: Schema::to_openapi_v3,
        described_reference: |name, description| json!({"allOf": [reference(name)], "description": description}),
        reference,
    };
    let (definitions, shared) = definitions::all(resource, schema, &dialect);
    Sections {
        paths: operations::write_paths(resource, |each| parameter(each, "path"), operation),
        definitions,
        shared,
    }
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn parameter(parameter: &Parameter, place: &str) -> Value {
    let Parameter { name, value_type, description } = parameter;
    json!({"name": name, "in": place, "required": place == "path", "description": description, "schema": {"type": value_type}})
}

fn content(media_types: &[&str], definition: Option<String>) -> Value {
    let schema = definition.map_or_else(|| json!({"type": "object"}), |name| reference(&name));
    media_types.iter().map(|media_type| (*media_type, json!({"schema": schema}))).collect()
}

fn operation(operation: Operation) -> Value {
    let mut fields = operation.common;
    fields.insert("parameters".to_owned(), operation.query.iter().map(|each| parameter(each, "query")).collect());
    let success = json!({"description": "Success.", "content": content(&OBJECT_TYPES, operation.reply)});
    fields.insert("responses".to_owned(), json!({operation.success_code: success}));
    if let Some((media_types, definition)) = operation.body {
        fields.insert("requestBody".to_owned(), json!({"required": true, "content": content(media_types, definition)}));
    }
    fields.into()
}
