//! The OpenAPI v3 document of one group and version.

use serde::Deserialize;
use serde_json::{Value, json};

use super::definitions::{self, Dialect};
use super::operations::{self, Operation, Parameter};
use crate::machinery::schema::Schema;
use crate::registry::Endpoint;
use crate::rest::body::OBJECT_TYPES;

pub fn document(endpoints: &[&Endpoint]) -> Result<String, serde_json::Error> {
    let dialect = Dialect {
        publish: Schema::to_openapi_v3,
        described_reference: |name, description| json!({"allOf": [reference(name)], "description": description}),
        reference,
    };
    let document = json!({
        "openapi": "3.0.0",
        "info": super::info(),
        "paths": operations::write_paths(endpoints, |each| parameter(each, "path"), operation),
        "components": {"schemas": definitions::all(endpoints, &dialect)},
    });
    // A malformed document stops the server here, before the cluster can fetch it.
    openapiv3::OpenAPI::deserialize(&document)?;
    Ok(document.to_string())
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
