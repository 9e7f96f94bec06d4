//! A stored object: its JSON, ready to send, beside the few fields that reads look at.

mod stored;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value;

use super::decode::stored_json;

/// A storage revision. In decimal it is a resourceVersion.
pub type Revision = u64;

/// `namespace/name`, or the name alone for a cluster-scoped object. Lists are in this key's order.
pub type Key = Arc<str>;

pub fn key(namespace: &str, name: &str) -> Key {
    if namespace.is_empty() { name.into() } else { format!("{namespace}/{name}").into() }
}

/// Labels in key order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels(Box<[(Box<str>, Box<str>)]>);

impl Labels {
    pub fn get(&self, key: &str) -> Option<&str> {
        let index = self.0.binary_search_by(|(held, _)| (**held).cmp(key)).ok()?;
        self.0.get(index).map(|(_, value)| &**value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }
}

impl<K: Into<Box<str>>, V: Into<Box<str>>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let sorted: BTreeMap<_, _> = pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        Labels(sorted.into_iter().collect())
    }
}

/// Says where the value is broken, but never what it holds: this text goes to the log.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the stored value is not an object with apiVersion and metadata (column {column})")]
pub struct Undecodable {
    column: usize,
}

impl From<serde_json::Error> for Undecodable {
    fn from(error: serde_json::Error) -> Self {
        Undecodable { column: error.column() }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header<'a> {
    #[serde(borrow)]
    labels: Option<BTreeMap<Cow<'a, str>, Cow<'a, str>>>,
    creation_timestamp: Option<&'a str>,
    resource_version: Option<serde::de::IgnoredAny>,
}

/// An object as storage will hold it. Encoding notes where its parts are, so that it need not be parsed.
pub struct Unstamped {
    json: Bytes,
    parts: Parts,
}

struct Parts {
    api_version: Range<usize>,
    metadata: Range<usize>,
    labels: Labels,
    created: Option<jiff::Timestamp>,
}

impl Parts {
    fn new(api_version: Range<usize>, metadata: Range<usize>, header: Header<'_>) -> Self {
        let created = header.creation_timestamp.and_then(|time| time.parse().ok());
        Parts { api_version, metadata, labels: header.labels.into_iter().flatten().collect(), created }
    }
}

impl Unstamped {
    /// Takes any resourceVersion out of `object`.
    pub fn of(object: &mut Value) -> Result<Self, Undecodable> {
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("resourceVersion");
        }
        // Room for most objects, which saves growing to it in five steps.
        let mut json = Vec::with_capacity(4096);
        let mut api_version = None;
        let mut metadata = None;
        for (name, field) in object.as_object().into_iter().flatten() {
            json.push(if json.is_empty() { b'{' } else { b',' });
            serde_json::to_writer(&mut json, name)?;
            json.push(b':');
            let start = json.len();
            serde_json::to_writer(&mut json, field)?;
            match (name.as_str(), field) {
                ("apiVersion", Value::String(_)) => api_version = Some(start + 1..json.len() - 1),
                ("metadata", Value::Object(_)) => metadata = Some((start..json.len(), Header::deserialize(field)?)),
                _ => {}
            }
        }
        json.push(b'}');
        let (api_version, (metadata, header)) = api_version.zip(metadata).ok_or(Undecodable { column: 0 })?;
        Ok(Unstamped { json: json.into(), parts: Parts::new(api_version, metadata, header) })
    }

    pub fn json(&self) -> Bytes {
        self.json.clone()
    }

    pub fn stamp(self, key: Key, revision: Revision) -> Encoded {
        Encoded::stamped(key, revision, &self.json, self.parts)
    }
}

#[derive(Debug)]
pub struct Encoded {
    key: Key,
    revision: Revision,
    labels: Labels,
    /// Hashes by which the cache indexes the object, beside its name and labels.
    tags: Box<[u64]>,
    created: Option<jiff::Timestamp>,
    json: Bytes,
    api_version: Range<usize>,
    metadata: Range<usize>,
    /// The same object in another API version, which may in turn link to a third.
    converted: OnceLock<Arc<Encoded>>,
    table_cells: OnceLock<Box<[u8]>>,
}

impl Encoded {
    fn stamped(key: Key, revision: Revision, stored: &[u8], parts: Parts) -> Self {
        let Parts { mut api_version, mut metadata, labels, created } = parts;
        let (before, after) = stored.split_at(metadata.start + 1);
        let separator = if after.trim_ascii_start().starts_with(b"}") { "" } else { "," };
        let stamp = match revision {
            0 => String::new(),
            _ => format!("\"resourceVersion\":\"{revision}\"{separator}"),
        };
        if api_version.start > metadata.start {
            api_version = api_version.start + stamp.len()..api_version.end + stamp.len();
        }
        metadata.end += stamp.len();
        Encoded {
            key,
            revision,
            labels,
            tags: Box::default(),
            created,
            json: [before, stamp.as_bytes(), after].concat().into(),
            api_version,
            metadata,
            converted: OnceLock::new(),
            table_cells: OnceLock::new(),
        }
    }

    /// Encodes `object`, replacing any resourceVersion that it has.
    pub fn from_value(key: Key, revision: Revision, mut object: Value) -> Result<Self, Undecodable> {
        Ok(Unstamped::of(&mut object)?.stamp(key, revision))
    }

    /// The same content at another revision, as a DELETED event carries it.
    pub fn restamped(&self, revision: Revision) -> Result<Self, Undecodable> {
        Self::from_value(self.key.clone(), revision, self.decode()?)
    }

    pub fn decode(&self) -> Result<Value, Undecodable> {
        Ok(stored_json(&self.json)?)
    }

    pub fn key(&self) -> &Key {
        &self.key
    }

    /// The namespace is empty for a cluster-scoped object.
    pub fn namespace(&self) -> &str {
        self.key.split_once('/').map_or("", |(namespace, _)| namespace)
    }

    pub fn name(&self) -> &str {
        self.key.split_once('/').map_or(&self.key, |(_, name)| name)
    }

    pub fn revision(&self) -> Revision {
        self.revision
    }

    pub fn labels(&self) -> &Labels {
        &self.labels
    }

    pub fn with_tags(self, tags: impl IntoIterator<Item = u64>) -> Self {
        Encoded { tags: tags.into_iter().collect(), ..self }
    }

    pub fn tags(&self) -> &[u64] {
        &self.tags
    }

    pub fn created(&self) -> Option<jiff::Timestamp> {
        self.created
    }

    pub fn json(&self) -> &Bytes {
        &self.json
    }

    pub fn metadata_json(&self) -> &[u8] {
        self.json.get(self.metadata.clone()).unwrap_or(b"{}")
    }

    /// This object in `api_version`. `convert` runs once for each version, however many read it.
    pub fn in_version(
        self: &Arc<Self>,
        api_version: &str,
        convert: impl FnOnce(Value) -> Value,
    ) -> Result<Arc<Self>, Undecodable> {
        let mut last = self;
        loop {
            if last.json.get(last.api_version.clone()) == Some(api_version.as_bytes()) {
                return Ok(last.clone());
            }
            match last.converted.get() {
                Some(next) => last = next,
                None => break,
            }
        }
        let converted = Arc::new(Self::from_value(self.key.clone(), self.revision, convert(self.decode()?))?);
        // Losing a race here only means that the next reader converts again.
        let _ = last.converted.set(converted.clone());
        Ok(converted)
    }

    /// The encoded cells of this object's table row. `render` runs once.
    pub fn table_cells(&self, render: impl FnOnce() -> Vec<u8>) -> &[u8] {
        self.table_cells.get_or_init(|| render().into())
    }
}
