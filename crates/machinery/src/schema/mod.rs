//! Structural schemas.
//!
//! A kind is declared once, as Rust types with doc comments that derive `JsonSchema`, helped by
//! [`declare`]. It is compiled into a [`Schema`], from which pruning, defaults, structural
//! validation and OpenAPI all derive.

mod compile;
pub mod declare;
mod metadata;
mod normalize;
mod openapi;
#[cfg(test)]
mod tests;
mod validate;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use regex::Regex;
use serde_json::{Number, Value};

pub use self::normalize::Nulls;

/// The values that one position in an object may hold.
#[derive(Clone, Debug)]
pub struct Schema {
    pub description: String,
    pub default: Option<Value>,
    pub shape: Shape,
}

/// The type of a value, with the rules for that type.
#[derive(Clone, Debug)]
pub enum Shape {
    /// Free-form JSON.
    Any,
    Boolean,
    Number(NumberShape),
    String(StringShape),
    IntOrString,
    List(ListShape),
    /// An object with any keys, each with a value of this schema.
    Map(Box<Schema>),
    Object(ObjectShape),
    /// Alternative forms of one field. No two take the same JSON type, so the value's type selects one.
    Union(Vec<Schema>),
}

/// The rules for a number. Both bounds are inclusive.
#[derive(Clone, Debug)]
pub struct NumberShape {
    pub format: NumberFormat,
    pub minimum: Option<Number>,
    pub maximum: Option<Number>,
}

/// The OpenAPI `format` of a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberFormat {
    Int32,
    Int64,
    Double,
}

/// The rules for a string.
#[derive(Clone, Debug)]
pub struct StringShape {
    pub choices: Option<Choices>,
    pub pattern: Option<Regex>,
    pub min_length: usize,
    pub max_length: Option<usize>,
    pub date_time: bool,
    /// Whether a null is kept, as Go writes one for a time that is not set.
    pub nullable: bool,
}

/// The values that a string enum allows.
#[derive(Clone, Debug)]
pub enum Choices {
    Exact(Vec<String>),
    /// Any letter case is accepted. So are the aliases, but they are not published.
    AnyCase {
        names: Vec<String>,
        aliases: Vec<String>,
    },
}

/// The rules for a list.
#[derive(Clone, Debug)]
pub struct ListShape {
    pub items: Box<Schema>,
    pub list_type: ListType,
    /// Whether a set or map list may repeat an entry, as those in `metadata` may.
    pub tolerates_duplicates: bool,
    pub min_items: usize,
}

/// How a list is merged and owned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ListType {
    Atomic,
    Set,
    /// Entries are identified by these fields.
    Map(Vec<String>),
}

/// The rules for an object with named properties.
#[derive(Clone, Debug)]
pub struct ObjectShape {
    /// The schemas are shared, because every kind has the same metadata.
    pub properties: BTreeMap<String, Arc<Schema>>,
    pub required: Vec<String>,
    pub contents: Contents,
    /// Whether the object is merged and owned as a whole.
    pub atomic: bool,
    /// The few properties that have a default in or below them, found when defaults are first applied.
    pub defaulted: OnceLock<Vec<(String, Arc<Schema>)>>,
}

/// What an object may hold beside its declared properties.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    /// The object holds nothing else, so other fields are pruned.
    Declared,
    /// The object may hold anything. Declared properties are checked unless null, and nothing inside is pruned or
    /// defaulted.
    FreeForm,
}

/// Why a declaration has no structural schema. This is always a bug in the declaration.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot compile the schema of {path}: {problem}")]
pub struct SchemaError {
    path: String,
    problem: String,
}

impl Schema {
    /// Returns the schema of a declared property.
    pub fn property(&self, name: &str) -> Option<&Schema> {
        match &self.shape {
            Shape::Object(object) => object.properties.get(name).map(Arc::as_ref),
            Shape::Union(alternatives) => alternatives.iter().find_map(|alternative| alternative.property(name)),
            _ => None,
        }
    }

    fn is_nullable(&self) -> bool {
        matches!(&self.shape, Shape::String(string) if string.nullable)
    }

    /// Returns the names of the required properties.
    pub fn required(&self) -> &[String] {
        match &self.shape {
            Shape::Object(object) => &object.required,
            _ => &[],
        }
    }

    /// Returns the shape that applies to `value`, which is never a union, or `None` if the value's type is wrong.
    pub fn shape_for(&self, value: &Value) -> Option<&Shape> {
        let fits = match &self.shape {
            Shape::Union(alternatives) => return alternatives.iter().find_map(|choice| choice.shape_for(value)),
            Shape::Any => true,
            Shape::Boolean => value.is_boolean(),
            Shape::Number(NumberShape { format: NumberFormat::Double, .. }) => value.is_number(),
            Shape::Number(_) => is_whole_number(value),
            Shape::String(_) => value.is_string(),
            Shape::IntOrString => value.is_string() || is_whole_number(value),
            Shape::List(_) => value.is_array(),
            Shape::Map(_) | Shape::Object(_) => value.is_object(),
        };
        fits.then_some(&self.shape)
    }
}

impl Shape {
    /// Returns the JSON Schema types that the shape takes. The list is empty for free-form JSON.
    fn type_names(&self) -> Vec<&'static str> {
        match self {
            Shape::Any => vec![],
            Shape::Boolean => vec!["boolean"],
            Shape::Number(NumberShape { format: NumberFormat::Double, .. }) => vec!["number"],
            Shape::Number(_) => vec!["integer"],
            Shape::String(_) => vec!["string"],
            Shape::IntOrString => vec!["integer", "string"],
            Shape::List(_) => vec!["array"],
            Shape::Map(_) | Shape::Object(_) => vec!["object"],
            Shape::Union(alternatives) => alternatives.iter().flat_map(|choice| choice.shape.type_names()).collect(),
        }
    }
}

/// Whether `value` is an integer to Kubernetes, for which `2.0` is one.
pub fn is_whole_number(value: &Value) -> bool {
    const LARGEST_EXACT_FLOAT: f64 = ((1_u64 << 53) - 1) as f64;
    value.is_i64()
        || value.is_u64()
        || value.as_f64().is_some_and(|number| number.fract() == 0.0 && number.abs() <= LARGEST_EXACT_FLOAT)
}
