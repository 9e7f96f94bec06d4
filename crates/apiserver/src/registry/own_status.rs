//! The changes that the server itself makes to a status, for what no controller can say in time, or at all.

use std::sync::Arc;

use machinery::encoded::Encoded;
use machinery::metadata;
use machinery::status::ApiError;
use serde_json::Value;

use super::Endpoint;
use super::guaranteed_update::ObjectToStore;

/// Decides the status with which a new generation of an object is stored.
///
/// A controller learns of a write only after its client has the reply. What a client must find in the status from the
/// start, such as that the object is not ready yet, can therefore come only from the server.
pub trait StatusPreparer: Send + Sync {
    /// Edits the status of an object that is new, or whose generation has changed. The object is in the storage
    /// version, and has passed validation and admission, which do not run again. No field manager owns the edits.
    fn prepare(&self, object: &mut Value);
}

impl Endpoint {
    pub(super) fn prepare_status(&self, object: &mut Value) {
        if let Some(preparer) = &self.status_preparer {
            preparer.prepare(object);
        }
    }

    /// Stores `object`, which is `current` decoded, with another status. Returns false after a conflict.
    pub(crate) async fn replace_status(
        &self,
        current: &Arc<Encoded>,
        mut object: Value,
        status: Option<Value>,
    ) -> Result<bool, ApiError> {
        metadata::set_field(&mut object, "status", status);
        let to_store = ObjectToStore::unconditional(object);
        Ok(self.store(&self.own_write(), current.key(), Some(current), to_store, &mut Vec::new()).await?.is_some())
    }
}
