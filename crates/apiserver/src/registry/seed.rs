//! Creates the objects that come with the server.

use machinery::status::ApiError;
use machinery::{encoded, metadata};
use serde_json::Value;

use super::Endpoint;
use super::guaranteed_update::ObjectToStore;
use crate::storage::Freshness;

impl Endpoint {
    /// Creates a valid object of the storage version, unless its name is taken. It passes no
    /// admission, because a webhook that is down must not keep the server from starting.
    pub async fn create_if_missing(&self, mut object: Value) -> Result<(), ApiError> {
        let key = encoded::key(metadata::text(&object, "namespace"), metadata::text(&object, "name"));
        if self.objects.get(&key, Freshness::Cached).await?.is_some() {
            return Ok(());
        }
        let write = self.own_write();
        self.version.normalize(&mut object);
        self.rules.record_ownership(&write, None, &mut object);
        self.rules.fill_system_fields(&mut object);
        self.store(&write, &key, None, ObjectToStore::unconditional(object), &mut Vec::new()).await?;
        Ok(())
    }
}
