//! A stored object: its JSON, ready to send, beside the few fields that reads look at.

pub mod escaping;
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

/// Returns the key of an object. `namespace` is empty for a cluster-scoped one.
pub fn key(namespace: &str, name: &str) -> Key {
    if namespace.is_empty() { name.into() } else { format!("{namespace}/{name}").into() }
}

/// An object's labels, sorted by key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels(Box<[(Box<str>, Box<str>)]>);

impl Labels {
    /// Returns the value of a label.
    pub fn get(&self, key: &str) -> Option<&str> {
        let index = self.0.binary_search_by(|(own, _)| (**own).cmp(key)).ok()?;
        self.0.get(index).map(|(_, value)| &**value)
    }

    /// Returns each key with its value, in key order.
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

/// A stored value that cannot be read. The message gives a column but no content, because it is logged.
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
struct MetadataFields<'a> {
    #[serde(borrow)]
    labels: Option<BTreeMap<Cow<'a, str>, Cow<'a, str>>>,
    creation_timestamp: Option<&'a str>,
    resource_version: Option<serde::de::IgnoredAny>,
}

/// An object as storage will hold it, without a resourceVersion. Encoding notes the offsets of its fields, so that it
/// need not be parsed again.
pub struct WithoutRevision {
    json: Bytes,
    index: FieldIndex,
}

/// The byte ranges and the metadata that are noted while an object is encoded or read.
struct FieldIndex {
    api_version: Range<usize>,
    metadata: Range<usize>,
    labels: Labels,
    created: Option<jiff::Timestamp>,
}

impl FieldIndex {
    fn new(api_version: Range<usize>, metadata: Range<usize>, metadata_fields: MetadataFields<'_>) -> Self {
        let created = metadata_fields.creation_timestamp.and_then(|time| time.parse().ok());
        FieldIndex { api_version, metadata, labels: metadata_fields.labels.into_iter().flatten().collect(), created }
    }
}

impl WithoutRevision {
    /// Encodes `object`, after removing any resourceVersion from it.
    pub fn of(object: &mut Value) -> Result<Self, Undecodable> {
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("resourceVersion");
        }
        // Most objects fit this capacity, which saves growing the buffer five times.
        let mut json = Vec::with_capacity(4096);
        let mut api_version = None;
        let mut metadata = None;
        for (name, field) in object.as_object().into_iter().flatten() {
            json.push(if json.is_empty() { b'{' } else { b',' });
            serde_json::to_writer(&mut json, name)?;
            json.push(b':');
            let start = json.len();
            escaping::write(&mut json, field)?;
            match (name.as_str(), field) {
                ("apiVersion", Value::String(_)) => api_version = Some(start + 1..json.len() - 1),
                ("metadata", Value::Object(_)) => {
                    metadata = Some((start..json.len(), MetadataFields::deserialize(field)?))
                }
                _ => {}
            }
        }
        json.push(b'}');
        let (api_version, (metadata, metadata_fields)) = api_version.zip(metadata).ok_or(Undecodable { column: 0 })?;
        Ok(WithoutRevision { json: json.into(), index: FieldIndex::new(api_version, metadata, metadata_fields) })
    }

    /// Returns the bytes to store.
    pub fn json(&self) -> Bytes {
        self.json.clone()
    }

    /// Adds `revision` as the resourceVersion.
    pub fn stamp(self, key: Key, revision: Revision) -> Encoded {
        Encoded::stamped(key, revision, &self.json, self.index)
    }
}

/// An object as JSON with its resourceVersion, ready to be sent.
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
    fn stamped(key: Key, revision: Revision, stored: &[u8], index: FieldIndex) -> Self {
        let FieldIndex { mut api_version, mut metadata, labels, created } = index;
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
        Ok(WithoutRevision::of(&mut object)?.stamp(key, revision))
    }

    /// Returns the same content at another revision, as a DELETED event carries it.
    pub fn restamped(&self, revision: Revision) -> Result<Self, Undecodable> {
        Self::from_value(self.key.clone(), revision, self.decode()?)
    }

    /// Parses the whole object.
    pub fn decode(&self) -> Result<Value, Undecodable> {
        Ok(stored_json(&self.json)?)
    }

    /// Returns the object's key.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// Returns the object's namespace, which is empty for a cluster-scoped object.
    pub fn namespace(&self) -> &str {
        self.key.split_once('/').map_or("", |(namespace, _)| namespace)
    }

    /// Returns the object's name.
    pub fn name(&self) -> &str {
        self.key.split_once('/').map_or(&self.key, |(_, name)| name)
    }

    /// Returns the revision at which the object was last written.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// Returns the object's labels.
    pub fn labels(&self) -> &Labels {
        &self.labels
    }

    /// Sets the hashes by which the cache indexes the object, beside its name and labels.
    pub fn with_tags(self, tags: impl IntoIterator<Item = u64>) -> Self {
        Encoded { tags: tags.into_iter().collect(), ..self }
    }

    /// Returns the hashes that [`Self::with_tags`] set.
    pub fn tags(&self) -> &[u64] {
        &self.tags
    }

    /// Returns the object's `creationTimestamp`.
    pub fn created(&self) -> Option<jiff::Timestamp> {
        self.created
    }

    /// Returns the JSON of the whole object.
    pub fn json(&self) -> &Bytes {
        &self.json
    }

    /// Returns the JSON of the object's `metadata`.
    pub fn metadata_json(&self) -> &[u8] {
        self.json.get(self.metadata.clone()).unwrap_or(b"{}")
    }

    /// Returns this object in `api_version`. The result of `convert` is kept for later readers of that version.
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

    /// Returns the encoded cells of this object's table row. `render` runs only for the first caller.
    pub fn table_cells(&self, render: impl FnOnce() -> Vec<u8>) -> &[u8] {
        self.table_cells.get_or_init(|| render().into())
    }
}
