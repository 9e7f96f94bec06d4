//! The identity key, which tells one store from another, and the count of a store's writes.
//!
//! The marker's version counts writes. Unlike the revision, it is not advanced by other users of etcd or by a restore
//! with `--bump-revision`, so an older copy of a store always has a lower count.

use machinery::encoded::Revision;
use serde::{Deserialize, Serialize};

use super::Cause;
use super::backend::{Backend, BackendError, Change, Commit, Record};
use super::layout::Layout;

/// Identifies a store, and tells an older copy of it from a newer one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// A random ID, which copies of the store share.
    pub id: String,
    /// How many writes the store has had.
    pub writes: u64,
}

/// The value of the identity key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum IdentityValue {
    /// An import has begun and not ended, so the store may hold only some of the objects.
    Importing,
    #[serde(untagged)]
    Assigned {
        id: String,
        /// The number of writes is the marker's version plus this offset. An import sets the offset so that the count
        /// continues from the backup's.
        offset: i64,
    },
}

/// The identity key as it was read from the backend.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct StoredIdentity {
    /// The key's revision, or `None` if the key is absent.
    revision: Option<Revision>,
    /// The key's value, or `None` if the key is absent or cannot be decoded.
    value: Option<IdentityValue>,
}

impl From<&Record> for StoredIdentity {
    fn from(record: &Record) -> Self {
        StoredIdentity { revision: Some(record.revision), value: serde_json::from_slice(&record.value).ok() }
    }
}

impl StoredIdentity {
    /// Reads the identity key, and then the marker's version.
    pub async fn read(
        backend: &dyn Backend,
        layout: &Layout,
        at: Option<Revision>,
    ) -> Result<(Self, u64), BackendError> {
        let identity = backend.get(layout.identity_key(), at).await?.record;
        let marker = backend.get(layout.marker_key(), at).await?.record;
        Ok((identity.as_ref().map(Self::from).unwrap_or_default(), marker.map_or(0, |marker| marker.version)))
    }

    /// The decoded value, if there is one.
    pub fn value(&self) -> Option<&IdentityValue> {
        self.value.as_ref()
    }

    /// Whether an import has begun and not ended.
    pub fn is_importing(&self) -> bool {
        self.value == Some(IdentityValue::Importing)
    }

    /// The identity of the store when its marker has this version.
    pub fn at(&self, marker_version: u64) -> Option<Identity> {
        match self.value.as_ref()? {
            IdentityValue::Importing => None,
            IdentityValue::Assigned { id, offset } => {
                Some(Identity { id: id.clone(), writes: marker_version.saturating_add_signed(*offset) })
            }
        }
    }

    /// Overwrites the key, which makes every running server reload its cache. Returns false, and writes nothing, if
    /// the key has changed since it was read.
    pub async fn replace(
        &self,
        backend: &dyn Backend,
        layout: &Layout,
        value: &IdentityValue,
    ) -> Result<bool, BackendError> {
        let encoded = serde_json::to_vec(value).map_err(|error| Cause::IdentityNotEncoded(error.into()));
        let value = encoded.map_err(BackendError::Unavailable)?.into();
        let change = match self.revision {
            Some(expected) => Change::Update { expected, value },
            None => Change::Create(value),
        };
        Ok(matches!(backend.write(layout.write(layout.identity_key(), change)).await?, Commit::Done(_)))
    }
}

impl IdentityValue {
    /// The value for a store whose count of writes is its marker's version.
    pub fn new(id: String) -> Self {
        IdentityValue::Assigned { id, offset: 0 }
    }

    /// The value that gives `identity` once it is written to a store whose marker has this version.
    pub fn continuing(identity: &Identity, marker_version: u64) -> Self {
        let offset = identity.writes.checked_signed_diff(marker_version + 1).unwrap_or(i64::MAX);
        IdentityValue::Assigned { id: identity.id.clone(), offset }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_forms_are_those_in_the_manual() {
        for (value, text) in
            [(IdentityValue::Importing, r#""importing""#), (IdentityValue::new("a".into()), r#"{"id":"a","offset":0}"#)]
        {
            assert_eq!(serde_json::to_string(&value).unwrap(), text);
            assert_eq!(serde_json::from_str::<IdentityValue>(text).unwrap(), value);
        }
    }

    #[test]
    fn a_count_of_writes_carries_over_to_a_store_that_has_had_fewer_or_more() {
        let identity = Identity { id: "a".into(), writes: 100 };
        for marker_version in [3, 5000] {
            let stored =
                StoredIdentity { revision: None, value: Some(IdentityValue::continuing(&identity, marker_version)) };
            assert_eq!(stored.at(marker_version + 1), Some(identity.clone()));
            assert_eq!(stored.at(marker_version + 3).unwrap().writes, 102);
        }
    }
}
