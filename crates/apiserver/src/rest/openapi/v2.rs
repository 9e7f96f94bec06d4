//! A resource in OpenAPI v2.

use machinery::schema::Schema;
use serde_json::{Value, json};

use super::Sections;
use super::definitions::{self, Dialect};
use super::operations::{self, Operation, Parameter};
use crate::rest::body::OBJECT_TYPES;
use crate::rest::subject::Identity;

pub fn sections(resource: &Identity, schema: &Schema) -> Sections {
    let dialect = Dialect {
        publish: Schema::to_openapi_v2,
        described_reference: |name, description| json!({"$ref": pointer(name), "description": description}),
        reference: |name| json!({"$ref": pointer(name)}),
    };
    let (definitions, shared) = definitions::all(resource, schema, &dialect);
    Sections {
        paths: operations::write_paths(resource, |each| parameter(each, "path"), operation),
        definitions,
        shared,
    }
}

fn pointer(name: &str) -> String {
    format!("#/definitions/{name}")
}

fn parameter(parameter: &Parameter, place: &str) -> Value {
    let Parameter { name, value_type, description } = parameter;
    json!({"name": name, "in": place, "required": place == "path", "description": description, "type": value_type})
}

fn schema(definition: Option<String>) -> Value {
    definition.map_or_else(|| json!({"type": "object"}), |name| json!({"$ref": pointer(&name)}))
}

fn operation(operation: Operation) -> Value {
    let mut fields = operation.common;
    let mut parameters: Vec<Value> = operation.query.iter().map(|each| parameter(each, "query")).collect();
    if let Some((media_types, definition)) = operation.body {
        fields.insert("consumes".to_owned(), json!(media_types));
        parameters.push(json!({"name": "body", "in": "body", "required": true, "schema": schema(definition)}));
    }
    fields.insert("parameters".to_owned(), parameters.into());
    fields.insert("produces".to_owned(), json!(OBJECT_TYPES));
    let success = json!({"description": "Success.", "schema": schema(operation.reply)});
    fields.insert("responses".to_owned(), json!({operation.success_code: success}));
    fields.into()
}
