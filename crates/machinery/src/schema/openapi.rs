//! Schemas as OpenAPI publishes them: inline, as for a CRD.

use serde_json::{Map, Value, json};

use super::{Choices, Contents, ListShape, ListType, NumberFormat, ObjectShape, Schema, Shape, StringShape};
use crate::metadata::set_field;

const PRESERVE_UNKNOWN_FIELDS: &str = "x-kubernetes-preserve-unknown-fields";

#[derive(Clone, Copy, PartialEq, Eq)]
enum OpenApi {
    V2,
    V3,
}

#[derive(Default)]
struct Keywords(Map<String, Value>);

impl Keywords {
    fn set(&mut self, keyword: &str, value: impl Into<Value>) {
        self.0.insert(keyword.to_owned(), value.into());
    }

    fn set_some(&mut self, keyword: &str, value: Option<impl Into<Value>>) {
        if let Some(value) = value {
            self.set(keyword, value);
        }
    }
}

impl Schema {
    /// Returns the schema in OpenAPI v3, as a structural schema that a CRD can use.
    pub fn to_openapi_v3(&self) -> Value {
        self.publish(OpenApi::V3)
    }

    /// Returns the schema in OpenAPI v2. It has no defaults, and no properties for an object that takes unknown fields,
    /// because clients of v2 would refuse those fields.
    pub fn to_openapi_v2(&self) -> Value {
        self.publish(OpenApi::V2)
    }

    fn publish(&self, version: OpenApi) -> Value {
        let mut out = Keywords::default();
        out.set_some("description", Some(self.full_description()).filter(|text| !text.is_empty()));
        if version == OpenApi::V3 {
            out.set_some("default", self.default.clone());
            out.set_some("nullable", self.is_nullable().then_some(true));
        }
        if let [type_name] = self.shape.type_names().as_slice() {
            out.set("type", *type_name);
        }
        match &self.shape {
            Shape::Boolean => {}
            Shape::Any => out.set(PRESERVE_UNKNOWN_FIELDS, true),
            Shape::Number(number) => {
                let format = match number.format {
                    NumberFormat::Int32 => "int32",
                    NumberFormat::Int64 => "int64",
                    NumberFormat::Double => "double",
                };
                out.set("format", format);
                out.set_some("minimum", number.minimum.clone());
                out.set_some("maximum", number.maximum.clone());
            }
            Shape::String(string) => string.publish(&mut out),
            Shape::IntOrString => {
                out.set("x-kubernetes-int-or-string", true);
                if version == OpenApi::V3 {
                    out.set("anyOf", json!([{"type": "integer"}, {"type": "string"}]));
                }
            }
            Shape::List(list) => list.publish(version, &mut out),
            Shape::Map(values) => out.set("additionalProperties", values.publish(version)),
            Shape::Object(object) => object.publish(version, &mut out),
            Shape::Union(alternatives) => {
                out.set(PRESERVE_UNKNOWN_FIELDS, true);
                if version == OpenApi::V3 {
                    for alternative in alternatives {
                        match &alternative.shape {
                            Shape::List(list) => out.set("items", list.items.publish(version)),
                            Shape::Object(object) => object.publish_properties(version, &mut out),
                            _ => {}
                        }
                    }
                }
            }
        }
        Value::Object(out.0)
    }

    /// Returns the description with the choices and the default, which `kubectl explain` would not show otherwise.
    fn full_description(&self) -> String {
        let mut text = self.description.clone();
        if let Shape::String(StringShape { choices: Some(Choices::AnyCase { names, .. }), .. }) = &self.shape {
            text.push_str(&format!(" One of {}, in any letter case.", names.join(", ")));
        }
        if let Some(default) = self.default.as_ref().filter(|default| !default.is_object()) {
            text.push_str(&format!(" Defaults to {default}."));
        }
        text.trim_start().to_owned()
    }
}

impl StringShape {
    fn publish(&self, out: &mut Keywords) {
        if let Some(Choices::Exact(names)) = &self.choices {
            out.set("enum", names.as_slice());
        }
        out.set_some("pattern", self.pattern.as_ref().map(|pattern| pattern.as_str()));
        out.set_some("minLength", Some(self.min_length).filter(|&length| length > 0));
        out.set_some("maxLength", self.max_length);
        out.set_some("format", self.date_time.then_some("date-time"));
    }
}

impl ListShape {
    fn publish(&self, version: OpenApi, out: &mut Keywords) {
        out.set("items", self.items.publish(version));
        out.set_some("minItems", Some(self.min_items).filter(|&count| count > 0));
        match &self.list_type {
            ListType::Atomic => {}
            ListType::Set => out.set("x-kubernetes-list-type", "set"),
            ListType::Map(keys) => {
                out.set("x-kubernetes-list-type", "map");
                out.set("x-kubernetes-list-map-keys", keys.as_slice());
            }
        }
    }
}

impl ObjectShape {
    fn publish(&self, version: OpenApi, out: &mut Keywords) {
        let is_open = self.contents != Contents::Declared;
        out.set_some(PRESERVE_UNKNOWN_FIELDS, is_open.then_some(true));
        out.set_some("x-kubernetes-map-type", self.atomic.then_some("atomic"));
        if is_open && version == OpenApi::V2 {
            out.0.remove("type");
        } else {
            self.publish_properties(version, out);
        }
    }

    fn publish_properties(&self, version: OpenApi, out: &mut Keywords) {
        if !self.properties.is_empty() {
            let properties = self.properties.iter().map(|(name, property)| {
                let mut published = property.publish(version);
                // Without `nullable`, a CRD would drop a null that the server keeps.
                if self.contents == Contents::FreeForm {
                    set_field(&mut published, "nullable", Some(true.into()));
                }
                (name.as_str(), published)
            });
            out.set("properties", properties.collect::<Value>());
        }
        if !self.required.is_empty() {
            out.set("required", self.required.as_slice());
        }
    }
}
