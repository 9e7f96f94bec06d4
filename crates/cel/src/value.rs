//! Values. All are cheap to clone, and may move to another thread.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::Deref;
use std::sync::Arc;

use jiff::SignedDuration;
use k8s_openapi::api::authorization::v1::{SubjectAccessReviewSpec, SubjectAccessReviewStatus};
use serde_json::Value;

use super::Outcome;
use super::library::{Semver, Timestamp, Url};

const TEXT_BYTES_PER_STEP: usize = 16;

#[derive(Clone, Debug, Default)]
pub enum Val {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    Text(Arc<str>),
    Bytes(Arc<[u8]>),
    List(Arc<Measured<Vec<Val>>>),
    Map(Arc<Measured<BTreeMap<Key, Val>>>),
    /// What `Object.spec{..}` or `JSONPatch{..}` makes: the name of its type, and its fields.
    Struct(Arc<str>, Arc<Measured<BTreeMap<Key, Val>>>),
    Optional(Option<Arc<Measured<Val>>>),
    Timestamp(Timestamp),
    Duration(SignedDuration),
    Type(&'static str),
    /// In billionths.
    Quantity(i128),
    Ip(IpAddr),
    Cidr(IpAddr, u8),
    Url(Arc<Url>),
    Semver(Arc<Semver>),
    Format(&'static str),
    /// `authorizer`, and each stage of a check that is built from it.
    Question(Arc<SubjectAccessReviewSpec>),
    Decision(Arc<SubjectAccessReviewStatus>),
    Variables,
}

/// Contents with their measures. Values share their parts, so a walk can be far longer than the
/// memory held suggests, and has to be paid for before it starts.
#[derive(Debug)]
pub struct Measured<T> {
    contents: T,
    depth: usize,
    weight: usize,
}

impl<T> Deref for Measured<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.contents
    }
}

fn measure<'a>(parts: impl Iterator<Item = (usize, &'a Val)>) -> (usize, usize) {
    parts.fold((1, 1), |(depth, weight), (key_weight, part)| {
        (depth.max(part.depth() + 1), part.weight().saturating_add(key_weight).saturating_add(weight))
    })
}

fn measure_entries(contents: BTreeMap<Key, Val>) -> Arc<Measured<BTreeMap<Key, Val>>> {
    let (depth, weight) = measure(contents.iter().map(|(key, value)| (key.to_val().weight(), value)));
    Arc::new(Measured { contents, depth, weight })
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Bool(bool),
    Int(i64),
    Uint(u64),
    Text(Arc<str>),
}

impl Key {
    pub fn of(value: &Val) -> Outcome<Key> {
        match value {
            Val::Bool(value) => Ok(Key::Bool(*value)),
            Val::Int(value) => Ok(Key::Int(*value)),
            Val::Uint(value) => Ok(Key::Uint(*value)),
            Val::Text(value) => Ok(Key::Text(value.clone())),
            other => Err(format!("unsupported key type: {}", other.type_name())),
        }
    }

    pub fn to_val(&self) -> Val {
        match self {
            Key::Bool(value) => Val::Bool(*value),
            Key::Int(value) => Val::Int(*value),
            Key::Uint(value) => Val::Uint(*value),
            Key::Text(value) => Val::Text(value.clone()),
        }
    }
}

impl Val {
    pub fn text(text: impl Into<Arc<str>>) -> Val {
        Val::Text(text.into())
    }

    pub fn count(count: usize) -> Val {
        Val::Int(i64::try_from(count).unwrap_or(i64::MAX))
    }

    pub fn list(items: impl IntoIterator<Item = Val>) -> Val {
        let contents: Vec<Val> = items.into_iter().collect();
        let (depth, weight) = measure(contents.iter().map(|item| (0, item)));
        Val::List(Arc::new(Measured { contents, depth, weight }))
    }

    pub fn map(contents: BTreeMap<Key, Val>) -> Val {
        Val::Map(measure_entries(contents))
    }

    pub fn structure(type_name: Arc<str>, fields: BTreeMap<Key, Val>) -> Val {
        Val::Struct(type_name, measure_entries(fields))
    }

    pub fn is_struct(&self, wanted: &str) -> bool {
        matches!(self, Val::Struct(type_name, _) if &**type_name == wanted)
    }

    pub fn optional(value: Option<Val>) -> Val {
        Val::Optional(value.map(|contents| {
            let (depth, weight) = measure([(0, &contents)].into_iter());
            Arc::new(Measured { contents, depth, weight })
        }))
    }

    pub fn from_json(json: &Value) -> Val {
        match json {
            Value::Null => Val::Null,
            Value::Bool(value) => Val::Bool(*value),
            Value::Number(number) => {
                number.as_i64().map_or_else(|| Val::Double(number.as_f64().unwrap_or(f64::NAN)), Val::Int)
            }
            Value::String(text) => Val::text(text.as_str()),
            Value::Array(items) => Val::list(items.iter().map(Val::from_json)),
            Value::Object(fields) => Val::map(
                fields.iter().map(|(name, field)| (Key::Text(name.as_str().into()), Val::from_json(field))).collect(),
            ),
        }
    }

    /// What an optional holds. `Err` for any other type.
    pub fn held(&self) -> Outcome<Option<Val>> {
        match self {
            Val::Optional(held) => Ok(held.as_ref().map(|held| held.contents.clone())),
            _ => super::no_overload(),
        }
    }

    /// The value of any number that has no fraction.
    pub fn whole(&self) -> Option<i128> {
        match self {
            Val::Int(value) => Some((*value).into()),
            Val::Uint(value) => Some((*value).into()),
            Val::Double(value) if value.fract() == 0.0 => Some(*value as i128),
            _ => None,
        }
    }

    pub fn depth(&self) -> usize {
        match self {
            Val::List(list) => list.depth,
            Val::Map(map) | Val::Struct(_, map) => map.depth,
            Val::Optional(Some(held)) => held.depth,
            _ => 0,
        }
    }

    /// The steps that a walk over the whole value takes.
    pub fn weight(&self) -> usize {
        match self {
            Val::List(list) => list.weight,
            Val::Map(map) => map.weight,
            Val::Struct(type_name, fields) => fields.weight.saturating_add(type_name.len() / TEXT_BYTES_PER_STEP),
            Val::Optional(Some(held)) => held.weight,
            other => 1 + other.own_bytes() / TEXT_BYTES_PER_STEP,
        }
    }

    /// The memory that the value takes, without that of the values in it.
    pub fn own_bytes(&self) -> usize {
        const HEADER: usize = size_of::<Measured<Val>>();
        match self {
            Val::Text(text) => text.len(),
            Val::Bytes(bytes) => bytes.len(),
            Val::List(list) => HEADER + list.len() * size_of::<Val>(),
            // A tree's nodes have room for eleven entries, and may be half empty.
            Val::Map(map) | Val::Struct(_, map) => HEADER + (2 * map.len()).max(11) * size_of::<(Key, Val)>(),
            Val::Optional(Some(_)) => HEADER,
            Val::Url(url) => url.bytes(),
            Val::Semver(version) => version.bytes(),
            _ => 0,
        }
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Val::Null => "null_type",
            Val::Bool(_) => "bool",
            Val::Int(_) => "int",
            Val::Uint(_) => "uint",
            Val::Double(_) => "double",
            Val::Text(_) => "string",
            Val::Bytes(_) => "bytes",
            Val::List(_) => "list",
            Val::Map(_) => "map",
            Val::Struct(type_name, _) if &**type_name == "JSONPatch" => "JSONPatch",
            Val::Struct(..) => "Object",
            Val::Optional(_) => "optional_type",
            Val::Timestamp(_) => "google.protobuf.Timestamp",
            Val::Duration(_) => "google.protobuf.Duration",
            Val::Type(_) => "type",
            Val::Quantity(_) => "kubernetes.Quantity",
            Val::Ip(_) => "net.IP",
            Val::Cidr(..) => "net.CIDR",
            Val::Url(_) => "kubernetes.URL",
            Val::Semver(_) => "kubernetes.Semver",
            Val::Format(_) => "kubernetes.NamedFormat",
            Val::Question(_) => "kubernetes.authorization.Authorizer",
            Val::Decision(_) => "kubernetes.authorization.Decision",
            Val::Variables => "kubernetes.variables",
        }
    }
}
