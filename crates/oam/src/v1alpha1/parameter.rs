//! Typed parameters, which components, scopes, traits and workload types declare.

use machinery::decode::stored_json;
use machinery::field::{Faults, Node};
use machinery::names;
use machinery::schema::declare::{AnyCase, AnyJson, Either};
use machinery::schema::is_whole_number;
use schemars::JsonSchema;
use serde_json::Value;

use crate::{check, json_schema};

/// The values of a parameter's `type`.
pub const PARAMETER_TYPE: AnyCase = AnyCase {
    names: &["string", "number", "integer", "boolean", "object", "array", "[]string", "null"],
    aliases: &[("int", "integer"), ("double", "number")],
};

/// A JSON Schema as text, or a list of parameters.
pub type SchemaOrParameters = Either<String, Vec<Parameter>>;

#[derive(JsonSchema)]
pub struct Parameter {
    /// The name under which a value is given: up to 63 letters, digits, `-`, `_` and `.`.
    name: String,
    /// What the parameter does, for whoever has to choose its value.
    description: Option<String>,
    /// The type of the value. `int` means integer and `double` means number.
    #[schemars(transform = PARAMETER_TYPE.only())]
    r#type: String,
    /// Whether a value has to be given.
    #[schemars(extend("default" = false))]
    required: Option<bool>,
    /// The value used when none is given. It must be of the declared type, or a string that spells
    /// such a value, as `"8080"` does a number.
    default: Option<AnyJson>,
    /// Another spelling of `default`. Give only one of them.
    value: Option<AnyJson>,
}

/// Validates a list of parameters and their defaults.
pub fn validate_list(parameters: Node<'_>, faults: &mut Faults) {
    check::unique_names(parameters, "name", names::plain_name, faults);
    for parameter in parameters.items() {
        check::at_most_one(parameter, &["default", "value"], faults);
        if let Some(declared) = declared_type(parameter) {
            let spelling = if parameter.field("default").is_set() { "default" } else { "value" };
            validate_value(parameter.field(spelling), declared, faults);
        }
    }
}

/// Validates a field that holds a JSON Schema as text, or a list of parameters.
pub fn validate_schema_or_list(declaration: Node<'_>, faults: &mut Faults) {
    json_schema::validate(declaration, faults);
    validate_list(declaration, faults);
}

/// Returns the canonical name of a parameter's type, if it has a valid one.
pub fn declared_type(parameter: Node<'_>) -> Option<&'static str> {
    parameter.field("type").as_str().and_then(|name| PARAMETER_TYPE.resolve(name))
}

/// Reports a value that is not of the declared type.
pub fn validate_value(value: Node<'_>, declared: &str, faults: &mut Faults) {
    if value.is_set() && typed(value.value, declared).is_none() {
        let advice = if declared == "string" { "; put it in quotes" } else { "" };
        faults.invalid(value.path, value.value, format_args!("must be of the declared type, {declared}{advice}"));
    }
}

/// Returns a parameter's default, under either spelling, as a value of its type.
pub fn default_of(parameter: &Value) -> Option<Value> {
    typed(parameter.get("default").or(parameter.get("value"))?, declared_type(Node::root(parameter))?)
}

/// Returns `value` if it is of the type `declared`, which is a name in [`PARAMETER_TYPE`]. Some clients can only send
/// strings, so a string that holds such a value as JSON gives that value.
pub fn typed(value: &Value, declared: &str) -> Option<Value> {
    let is_of_type = |value: &Value| match declared {
        "string" => value.is_string(),
        "number" => value.is_number(),
        "integer" => is_whole_number(value),
        "boolean" => value.is_boolean(),
        "object" => value.is_object(),
        "array" => value.is_array(),
        "[]string" => value.as_array().is_some_and(|items| items.iter().all(Value::is_string)),
        _ => value.is_null(),
    };
    let spelled = || value.as_str().and_then(|text| stored_json(text.as_bytes()).ok());
    if is_of_type(value) { Some(value.clone()) } else { spelled().filter(is_of_type) }
}
