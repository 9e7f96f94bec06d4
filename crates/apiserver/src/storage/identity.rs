//! The key that tells one store from another, and how many writes a store has had.
//!
//! The marker's version counts writes. Unlike a revision, it is not moved by other users of etcd or by a
//! restore with `--bump-revision`, so a store that is older than another always shows it.

use machinery::encoded::Revision;
use serde::{Deserialize, Serialize};

use super::backend::{Backend, BackendError, Change, Commit, Record};
use super::layout::Layout;

/// Which store this is, and how far it has got.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub id: String,
    pub writes: u64,
}

/// The value of the key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Value {
    /// An import has begun and not ended, so the store may hold only a part of the objects.
    Importing,
    #[serde(untagged)]
    Settled {
        id: String,
        /// Added to the marker's version, it gives the writes. An import carries the count over with it.
        offset: i64,
    },
}

/// The key as it was read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct StoredIdentity {
    /// `None` if the key is absent.
    revision: Option<Revision>,
    /// `None` also if the value cannot be decoded.
    value: Option<Value>,
}

impl From<&Record> for StoredIdentity {
    fn from(record: &Record) -> Self {
        StoredIdentity { revision: Some(record.revision), value: serde_json::from_slice(&record.value).ok() }
    }
}

impl StoredIdentity {
    /// Reads the key, and then the marker's version.
    pub async fn read(
        backend: &dyn Backend,
        layout: &Layout,
        at: Option<Revision>,
    ) -> Result<(Self, u64), BackendError> {
        let identity = backend.get(layout.identity_key(), at).await?.record;
        let marker = backend.get(layout.marker_key(), at).await?.record;
        Ok((identity.as_ref().map(Self::from).unwrap_or_default(), marker.map_or(0, |marker| marker.version)))
    }

    pub fn value(&self) -> Option<&Value> {
        self.value.as_ref()
    }

    pub fn is_importing(&self) -> bool {
        self.value == Some(Value::Importing)
    }

    pub fn at(&self, marker_version: u64) -> Option<Identity> {
        match self.value.as_ref()? {
            Value::Importing => None,
            Value::Settled { id, offset } => {
                Some(Identity { id: id.clone(), writes: marker_version.saturating_add_signed(*offset) })
            }
        }
    }

    /// False if the key has changed since it was read. Otherwise every running server refills its cache.
    pub async fn replace(&self, backend: &dyn Backend, layout: &Layout, value: &Value) -> Result<bool, BackendError> {
        let value = serde_json::to_vec(value).map_err(|error| BackendError::Unavailable(error.to_string()))?.into();
        let change = match self.revision {
            Some(expected) => Change::Update { expected, value },
            None => Change::Create(value),
        };
        Ok(matches!(backend.write(layout.write(layout.identity_key(), change)).await?, Commit::Done(_)))
    }
}

impl Value {
    pub fn new(id: String) -> Self {
        Value::Settled { id, offset: 0 }
    }

    /// The value that gives `identity` once it is written to a store whose marker has this version.
    pub fn continuing(identity: &Identity, marker_version: u64) -> Self {
        let offset = identity.writes.checked_signed_diff(marker_version + 1).unwrap_or(i64::MAX);
        Value::Settled { id: identity.id.clone(), offset }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_forms_are_those_in_the_manual() {
        for (value, text) in
            [(Value::Importing, r#""importing""#), (Value::new("a".into()), r#"{"id":"a","offset":0}"#)]
        {
            assert_eq!(serde_json::to_string(&value).unwrap(), text);
            assert_eq!(serde_json::from_str::<Value>(text).unwrap(), value);
        }
    }

    #[test]
    fn a_count_of_writes_carries_over_to_a_store_that_has_had_fewer_or_more() {
        let identity = Identity { id: "a".into(), writes: 100 };
        for marker_version in [3, 5000] {
            let stored = StoredIdentity { revision: None, value: Some(Value::continuing(&identity, marker_version)) };
            assert_eq!(stored.at(marker_version + 1), Some(identity.clone()));
            assert_eq!(stored.at(marker_version + 3).unwrap().writes, 102);
        }
    }
}
