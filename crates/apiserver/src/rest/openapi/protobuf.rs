//! The v2 document as gnostic's `openapi.v2.Document` message, which kubectl asks for when it talks
//! to us directly. It covers the keywords that our documents use; the numbers are field tags.

use prost::encoding::{bool, bytes, double, int64};
use serde_json::Value;

/// A message being written from a JSON object.
struct Message<'a> {
    source: &'a Value,
    out: Vec<u8>,
}

type Encoder = fn(&Value) -> Vec<u8>;

/// Encodes a message whose only field is `inner`.
fn wrap(tag: u32, inner: Vec<u8>) -> Vec<u8> {
    let mut out = Vec::new();
    bytes::encode(tag, &inner, &mut out);
    out
}

fn pair(tag: u32, name: &str, value: Vec<u8>) -> Vec<u8> {
    wrap(tag, [wrap(1, name.into()), wrap(2, value)].concat())
}

fn text(value: &Value) -> Vec<u8> {
    value.as_str().unwrap_or_default().into()
}

/// Encodes gnostic's `Any`. It holds YAML, and JSON is valid YAML.
fn any(value: &Value) -> Vec<u8> {
    wrap(2, value.to_string().into())
}

impl<'a> Message<'a> {
    fn from(source: &'a Value) -> Self {
        Message { source, out: Vec::new() }
    }

    fn one(mut self, tag: u32, key: &str, encode: Encoder) -> Self {
        self.out.extend(self.source.get(key).into_iter().flat_map(|value| wrap(tag, encode(value))));
        self
    }

    fn each(mut self, tag: u32, key: &str, encode: Encoder) -> Self {
        let items = self.source.get(key).and_then(Value::as_array).into_iter().flatten();
        self.out.extend(items.flat_map(|item| wrap(tag, encode(item))));
        self
    }

    fn scalar<T>(
        mut self,
        tag: u32,
        key: &str,
        read: fn(&Value) -> Option<T>,
        write: fn(u32, &T, &mut Vec<u8>),
    ) -> Self {
        if let Some(value) = self.source.get(key).and_then(read) {
            write(tag, &value, &mut self.out);
        }
        self
    }

    fn flag(self, tag: u32, key: &str) -> Self {
        self.scalar(tag, key, Value::as_bool, bool::encode)
    }

    /// Adds a name and value pair for each key that starts with `prefix`.
    fn named(mut self, tag: u32, prefix: &str, encode: Encoder) -> Self {
        for (name, value) in self.source.as_object().into_iter().flatten().filter(|(name, _)| name.starts_with(prefix))
        {
            self.out.extend(pair(tag, name, encode(value)));
        }
        self
    }
}

/// Joins the results of [`named_path`] and [`named_definition`].
pub fn document(header: &Value, paths: Vec<u8>, definitions: Vec<u8>) -> Vec<u8> {
    let header = Message::from(header)
        .one(1, "swagger", text)
        .one(2, "info", |info| Message::from(info).one(1, "title", text).one(2, "version", text).out);
    [header.out, wrap(8, paths), wrap(9, definitions)].concat()
}

pub fn named_path(url: &str, item: &Value) -> Vec<u8> {
    pair(2, url, path(item))
}

pub fn named_definition(name: &str, definition: &Value) -> Vec<u8> {
    pair(1, name, schema(definition))
}

fn path(path: &Value) -> Vec<u8> {
    let methods = [(2, "get"), (3, "put"), (4, "post"), (5, "delete"), (8, "patch")];
    let message = methods.into_iter().fold(Message::from(path), |message, (tag, key)| message.one(tag, key, operation));
    message.each(9, "parameters", parameter).out
}

fn operation(operation: &Value) -> Vec<u8> {
    Message::from(operation)
        .each(1, "tags", text)
        .one(3, "description", text)
        .one(5, "operationId", text)
        .each(6, "produces", text)
        .each(7, "consumes", text)
        .each(8, "parameters", parameter)
        .one(9, "responses", |responses| Message::from(responses).named(1, "", response).out)
        .named(13, "x-", any)
        .out
}

fn response(response: &Value) -> Vec<u8> {
    wrap(1, Message::from(response).one(1, "description", text).one(2, "schema", |body| wrap(1, schema(body))).out)
}

fn parameter(parameter: &Value) -> Vec<u8> {
    let message = Message::from(parameter);
    let outside_body = |message: Message<'_>, type_tag: u32| {
        let named = message.flag(1, "required").one(2, "in", text).one(3, "description", text).one(4, "name", text);
        named.one(type_tag, "type", text).out
    };
    let choice = match parameter.get("in").and_then(Value::as_str) {
        Some("query") => wrap(2, wrap(3, outside_body(message, 6))),
        Some("path") => wrap(2, wrap(4, outside_body(message, 5))),
        _ => wrap(1, message.one(2, "name", text).one(3, "in", text).flag(4, "required").one(5, "schema", schema).out),
    };
    wrap(1, choice)
}

fn schemas(by_name: &Value) -> Vec<u8> {
    Message::from(by_name).named(1, "", schema).out
}

fn schema(source: &Value) -> Vec<u8> {
    Message::from(source)
        .one(1, "$ref", text)
        .one(2, "format", text)
        .one(4, "description", text)
        .one(5, "default", any)
        .scalar(7, "maximum", Value::as_f64, double::encode)
        .scalar(9, "minimum", Value::as_f64, double::encode)
        .scalar(11, "maxLength", Value::as_i64, int64::encode)
        .scalar(12, "minLength", Value::as_i64, int64::encode)
        .one(13, "pattern", text)
        .scalar(14, "maxItems", Value::as_i64, int64::encode)
        .scalar(15, "minItems", Value::as_i64, int64::encode)
        .each(19, "required", text)
        .each(20, "enum", any)
        .one(21, "additionalProperties", |values| wrap(1, schema(values)))
        .one(22, "type", |name| wrap(1, text(name)))
        .one(23, "items", |items| wrap(1, schema(items)))
        .one(25, "properties", schemas)
        .named(31, "x-", any)
        .out
}
