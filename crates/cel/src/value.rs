//! The values of CEL. All are cheap to clone, and may move to another thread.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::Deref;
use std::sync::Arc;

use jiff::SignedDuration;
use k8s_openapi::api::authorization::v1::{SubjectAccessReviewSpec, SubjectAccessReviewStatus};
use serde_json::Value as Json;

use super::library::{Semver, Timestamp, Url};
use super::{Error, Result};

const TEXT_BYTES_PER_STEP: usize = 16;

#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Arc<str>),
    Bytes(Arc<[u8]>),
    List(Arc<Measured<Vec<Value>>>),
    Map(Arc<Measured<BTreeMap<Key, Value>>>),
    /// The result of `Object.spec{..}` or `JSONPatch{..}`, with the name of its type, and its fields.
    Struct(Arc<str>, Arc<Measured<BTreeMap<Key, Value>>>),
    Optional(Option<Arc<Measured<Value>>>),
    Timestamp(Timestamp),
    Duration(SignedDuration),
    Type(&'static str),
    /// A Kubernetes quantity, in billionths of a unit.
    Quantity(i128),
    Ip(IpAddr),
    Cidr(IpAddr, u8),
    Url(Arc<Url>),
    Semver(Arc<Semver>),
    Format(&'static str),
    /// The variable `authorizer`, or any stage of a check that is built from it.
    Authorizer(Arc<SubjectAccessReviewSpec>),
    Decision(Arc<SubjectAccessReviewStatus>),
    Variables,
}

/// The contents of a container, with their depth and the steps that a walk over them takes. Values share their parts,
/// so a walk can be far longer than the memory held suggests, and has to be paid for before it starts.
#[derive(Debug)]
pub struct Measured<T> {
    contents: T,
    depth: usize,
    walk_steps: usize,
}

impl<T> Deref for Measured<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.contents
    }
}

fn measure<'a>(parts: impl Iterator<Item = (usize, &'a Value)>) -> (usize, usize) {
    parts.fold((1, 1), |(depth, walk_steps), (key_steps, part)| {
        (depth.max(part.depth() + 1), part.walk_steps().saturating_add(key_steps).saturating_add(walk_steps))
    })
}

fn measure_entries(contents: BTreeMap<Key, Value>) -> Arc<Measured<BTreeMap<Key, Value>>> {
    let (depth, walk_steps) = measure(contents.iter().map(|(key, value)| (key.to_value().walk_steps(), value)));
    Arc::new(Measured { contents, depth, walk_steps })
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Bool(bool),
    Int(i64),
    Uint(u64),
    String(Arc<str>),
}

impl Key {
    pub fn of(value: &Value) -> Result<Key> {
        match value {
            Value::Bool(value) => Ok(Key::Bool(*value)),
            Value::Int(value) => Ok(Key::Int(*value)),
            Value::Uint(value) => Ok(Key::Uint(*value)),
            Value::String(value) => Ok(Key::String(value.clone())),
            other => Err(Error::KeyType(other.type_name())),
        }
    }

    pub fn to_value(&self) -> Value {
        match self {
            Key::Bool(value) => Value::Bool(*value),
            Key::Int(value) => Value::Int(*value),
            Key::Uint(value) => Value::Uint(*value),
            Key::String(value) => Value::String(value.clone()),
        }
    }
}

impl Value {
    pub fn string(text: impl Into<Arc<str>>) -> Value {
        Value::String(text.into())
    }

    pub fn count(count: usize) -> Value {
        Value::Int(i64::try_from(count).unwrap_or(i64::MAX))
    }

    pub fn list(items: impl IntoIterator<Item = Value>) -> Value {
        let contents: Vec<Value> = items.into_iter().collect();
        let (depth, walk_steps) = measure(contents.iter().map(|item| (0, item)));
        Value::List(Arc::new(Measured { contents, depth, walk_steps }))
    }

    pub fn map(contents: BTreeMap<Key, Value>) -> Value {
        Value::Map(measure_entries(contents))
    }

    pub fn structure(type_name: Arc<str>, fields: BTreeMap<Key, Value>) -> Value {
        Value::Struct(type_name, measure_entries(fields))
    }

    pub fn is_struct(&self, wanted: &str) -> bool {
        matches!(self, Value::Struct(type_name, _) if &**type_name == wanted)
    }

    pub fn optional(value: Option<Value>) -> Value {
        Value::Optional(value.map(|contents| {
            let (depth, walk_steps) = measure([(0, &contents)].into_iter());
            Arc::new(Measured { contents, depth, walk_steps })
        }))
    }

    pub fn from_json(json: &Json) -> Value {
        match json {
            Json::Null => Value::Null,
            Json::Bool(value) => Value::Bool(*value),
            Json::Number(number) => {
                number.as_i64().map_or_else(|| Value::Double(number.as_f64().unwrap_or(f64::NAN)), Value::Int)
            }
            Json::String(text) => Value::string(text.as_str()),
            Json::Array(items) => Value::list(items.iter().map(Value::from_json)),
            Json::Object(fields) => Value::map(
                fields
                    .iter()
                    .map(|(name, field)| (Key::String(name.as_str().into()), Value::from_json(field)))
                    .collect(),
            ),
        }
    }

    /// Returns what an optional holds, and fails for a value of any other type.
    pub fn optional_value(&self) -> Result<Option<Value>> {
        match self {
            Value::Optional(inner) => Ok(inner.as_ref().map(|inner| inner.contents.clone())),
            _ => super::no_overload(),
        }
    }

    /// Returns the value of a number of any type, if it has no fraction.
    pub fn as_integer(&self) -> Option<i128> {
        match self {
            Value::Int(value) => Some((*value).into()),
            Value::Uint(value) => Some((*value).into()),
            Value::Double(value) if value.fract() == 0.0 => Some(*value as i128),
            _ => None,
        }
    }

    pub fn depth(&self) -> usize {
        match self {
            Value::List(list) => list.depth,
            Value::Map(map) | Value::Struct(_, map) => map.depth,
            Value::Optional(Some(inner)) => inner.depth,
            _ => 0,
        }
    }

    /// The steps that a walk over the whole value takes.
    pub fn walk_steps(&self) -> usize {
        match self {
            Value::List(list) => list.walk_steps,
            Value::Map(map) => map.walk_steps,
            Value::Struct(type_name, fields) => fields.walk_steps.saturating_add(type_name.len() / TEXT_BYTES_PER_STEP),
            Value::Optional(Some(inner)) => inner.walk_steps,
            other => 1 + other.own_bytes() / TEXT_BYTES_PER_STEP,
        }
    }

    /// The memory that the value takes, without that of the values in it.
    pub fn own_bytes(&self) -> usize {
        const HEADER: usize = size_of::<Measured<Value>>();
        match self {
            Value::String(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::List(list) => HEADER + list.len() * size_of::<Value>(),
            // A tree's nodes have room for eleven entries, and may be half empty.
            Value::Map(map) | Value::Struct(_, map) => HEADER + (2 * map.len()).max(11) * size_of::<(Key, Value)>(),
            Value::Optional(Some(_)) => HEADER,
            Value::Url(url) => url.bytes(),
            Value::Semver(version) => version.bytes(),
            _ => 0,
        }
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Value::Null => "null_type",
            Value::Bool(_) => "bool",
            Value::Int(_) => "int",
            Value::Uint(_) => "uint",
            Value::Double(_) => "double",
            Value::String(_) => "string",
            Value::Bytes(_) => "bytes",
            Value::List(_) => "list",
            Value::Map(_) => "map",
            Value::Struct(type_name, _) if &**type_name == "JSONPatch" => "JSONPatch",
            Value::Struct(..) => "Object",
            Value::Optional(_) => "optional_type",
            Value::Timestamp(_) => "google.protobuf.Timestamp",
            Value::Duration(_) => "google.protobuf.Duration",
            Value::Type(_) => "type",
            Value::Quantity(_) => "kubernetes.Quantity",
            Value::Ip(_) => "net.IP",
            Value::Cidr(..) => "net.CIDR",
            Value::Url(_) => "kubernetes.URL",
            Value::Semver(_) => "kubernetes.Semver",
            Value::Format(_) => "kubernetes.NamedFormat",
            Value::Authorizer(_) => "kubernetes.authorization.Authorizer",
            Value::Decision(_) => "kubernetes.authorization.Decision",
            Value::Variables => "kubernetes.variables",
        }
    }
}
