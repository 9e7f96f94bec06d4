//! A JSON value that keeps the order of its keys. Forms show fields in the order in which their author wrote them, and
//! `serde_json::Value` sorts them.

use std::fmt;

use indexmap::IndexMap;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

static NULL: Ordered = Ordered::Scalar(Value::Null);

/// A JSON value. Reading a part that is missing gives null, and changing a field of anything but a map does nothing.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Ordered {
    Map(IndexMap<String, Ordered>),
    List(Vec<Ordered>),
    Scalar(Value),
}

impl Ordered {
    pub fn map<'a>(fields: impl IntoIterator<Item = (&'a str, Ordered)>) -> Ordered {
        Ordered::Map(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }

    /// Makes a map of those fields that are not null or empty.
    pub fn filled<'a>(fields: impl IntoIterator<Item = (&'a str, Ordered)>) -> Ordered {
        Ordered::map(fields.into_iter().filter(|(_, value)| !value.is_empty()))
    }

    pub fn is_null(&self) -> bool {
        *self == NULL
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Ordered::Scalar(Value::Bool(true)))
    }

    pub fn is_map(&self) -> bool {
        matches!(self, Ordered::Map(_))
    }

    /// Whether this is null, or an empty map, list or string.
    pub fn is_empty(&self) -> bool {
        match self {
            Ordered::Map(fields) => fields.is_empty(),
            Ordered::List(items) => items.is_empty(),
            Ordered::Scalar(value) => value.is_null() || value == "",
        }
    }

    /// Returns the string. Anything else counts as empty.
    pub fn text(&self) -> &str {
        if let Ordered::Scalar(Value::String(text)) = self { text } else { "" }
    }

    pub fn has(&self, name: &str) -> bool {
        matches!(self, Ordered::Map(fields) if fields.contains_key(name))
    }

    pub fn get(&self, name: &str) -> &Ordered {
        if let Ordered::Map(fields) = self { fields.get(name).unwrap_or(&NULL) } else { &NULL }
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Ordered> {
        if let Ordered::Map(fields) = self { fields.get_mut(name) } else { None }
    }

    /// Returns the value at a JSON pointer.
    pub fn at(&self, pointer: &str) -> &Ordered {
        pointer.split('/').skip(1).fold(self, |value, token| match value {
            Ordered::List(items) => token.parse().ok().and_then(|index: usize| items.get(index)).unwrap_or(&NULL),
            _ => value.get(&token.replace("~1", "/").replace("~0", "~")),
        })
    }

    pub fn items(&self) -> &[Ordered] {
        if let Ordered::List(items) = self { items } else { &[] }
    }

    pub fn items_mut(&mut self) -> &mut [Ordered] {
        if let Ordered::List(items) = self { items } else { &mut [] }
    }

    pub fn fields(&self) -> impl Iterator<Item = (&str, &Ordered)> {
        let fields = if let Ordered::Map(fields) = self { Some(fields) } else { None };
        fields.into_iter().flatten().map(|(name, value)| (name.as_str(), value))
    }

    pub fn fields_mut(&mut self) -> impl Iterator<Item = (&str, &mut Ordered)> {
        let fields = if let Ordered::Map(fields) = self { Some(fields) } else { None };
        fields.into_iter().flatten().map(|(name, value)| (name.as_str(), value))
    }

    /// Replaces a field where it stands, or adds it at the end.
    pub fn set(&mut self, name: &str, value: impl Into<Ordered>) {
        if let Ordered::Map(fields) = self {
            fields.insert(name.to_owned(), value.into());
        }
    }

    /// Returns a field, which is first added as an empty map if it is missing.
    pub fn field_or_map(&mut self, name: &str) -> Option<&mut Ordered> {
        let Ordered::Map(fields) = self else { return None };
        Some(fields.entry(name.to_owned()).or_insert_with(|| Ordered::map([])))
    }

    /// Adds an item to the list in a field. A field that is no list becomes one.
    pub fn push(&mut self, name: &str, item: Ordered) {
        match self.get_mut(name) {
            Some(Ordered::List(items)) => items.push(item),
            _ => self.set(name, vec![item]),
        }
    }

    /// Removes a field, and returns its value unless that is null.
    pub fn take(&mut self, name: &str) -> Option<Ordered> {
        let Ordered::Map(fields) = self else { return None };
        fields.shift_remove(name).filter(|value| !value.is_null())
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str, &Ordered) -> bool) {
        if let Ordered::Map(fields) = self {
            fields.retain(|name, value| keep(name, value));
        }
    }

    /// Estimates the memory that this takes.
    pub fn weight(&self) -> usize {
        let inner = self.fields().map(|(name, field)| name.len() + field.weight());
        2 * size_of::<Ordered>() + self.text().len() + inner.chain(self.items().iter().map(Self::weight)).sum::<usize>()
    }

    pub fn to_value(&self) -> Value {
        match self {
            Ordered::Map(fields) => fields.iter().map(|(name, field)| (name.clone(), field.to_value())).collect(),
            Ordered::List(items) => items.iter().map(Ordered::to_value).collect(),
            Ordered::Scalar(value) => value.clone(),
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

impl From<&Value> for Ordered {
    fn from(value: &Value) -> Self {
        super::Outline::Unknown.arrange(value)
    }
}

impl From<&str> for Ordered {
    fn from(text: &str) -> Self {
        Ordered::Scalar(text.into())
    }
}

impl From<String> for Ordered {
    fn from(text: String) -> Self {
        Ordered::Scalar(text.into())
    }
}

impl From<bool> for Ordered {
    fn from(truth: bool) -> Self {
        Ordered::Scalar(truth.into())
    }
}

impl<T: Into<Ordered>> From<Vec<T>> for Ordered {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Ordered>> FromIterator<T> for Ordered {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Ordered::List(items.into_iter().map(Into::into).collect())
    }
}

impl<'de> Deserialize<'de> for Ordered {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        parser.deserialize_any(OrderedVisitor)
    }
}

struct OrderedVisitor;

impl<'de> Visitor<'de> for OrderedVisitor {
    type Value = Ordered;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Ordered, E> {
        Ok(NULL.clone())
    }

    fn visit_bool<E>(self, value: bool) -> Result<Ordered, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Ordered, E> {
        Ok(Ordered::Scalar(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Ordered, E> {
        Ok(Ordered::Scalar(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Ordered, E> {
        Ok(Ordered::Scalar(value.into()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Ordered, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Ordered, A::Error> {
        std::iter::from_fn(|| sequence.next_element().transpose()).collect::<Result<_, _>>().map(Ordered::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Ordered, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Ordered::Map)
    }
}
