//! Writing the objects into our storage, which is the only way to keep their UIDs.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use apiserver::storage::{DirectStore, StoredObject};
use aws_lc_rs::digest::{Digest, SHA256, digest};
use futures::{StreamExt, TryStreamExt};
use machinery::decode::stored_json;
use machinery::encoded::Revision;
use machinery::metadata;
use machinery::uid::random_uuid;
use oam::GROUP;
use serde_json::{Value, json};

use super::api::{CONCURRENT_WRITES, JSON, collection_path, escaped, path_of};
use super::objects::is_built_in;
use super::preflight::to_stored;
use super::{Error, Migration, Result, Unmet, record, require, store_record, text};

const PROOF_LABEL: &str = "oam.dev/migration";
const PROOF_VERSION: &str = "v1alpha1";
const PROOF_PLURAL: &str = "traits";
/// How far our revision is taken past the cluster's, which moves on until the old watches end.
const REVISION_MARGIN: Revision = 500;
const MAX_SPENT_REVISIONS: Revision = 20_000;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

/// A stored object that the copy replaces or removes.
struct ExistingObject {
    revision: Revision,
    digest: Digest,
    uid: String,
    is_built_in: bool,
    is_proof: bool,
}

/// What has to be written for the store to hold what the CRDs do.
#[derive(Default)]
pub struct Changes {
    puts: Vec<(StoredObject, Option<Revision>)>,
    removals: Vec<(String, Revision)>,
    /// The keys of objects that are not from these CRDs, and would be replaced or removed.
    pub foreign_objects: Vec<String>,
}

impl Changes {
    pub async fn plan(store: &DirectStore, plurals: &[String], objects: Vec<StoredObject>) -> Result<Changes> {
        let mut held = HashMap::new();
        let mut changes = Changes::default();
        let mut stored = store.objects().await?.1;
        while let Some((StoredObject { key, value }, revision)) = stored.try_next().await? {
            let object = stored_json(&value).unwrap_or_default();
            let is_proof = metadata::get(&object, "labels").is_some_and(|labels| labels.get(PROOF_LABEL).is_some());
            if is_proof || plurals.iter().any(|plural| key.starts_with(&format!("{GROUP}/{plural}/"))) {
                let uid = metadata::text(&object, "uid").to_owned();
                let digest = digest(&SHA256, &value);
                held.insert(key, ExistingObject { revision, digest, uid, is_built_in: is_built_in(&object), is_proof });
            }
        }
        for object in objects {
            match held.remove(&object.key) {
                Some(held) if held.digest.as_ref() == digest(&SHA256, &object.value).as_ref() => {}
                Some(held) => {
                    if !held.is_built_in && held.uid != metadata::text(&stored_json(&object.value)?, "uid") {
                        changes.foreign_objects.push(object.key.clone());
                    }
                    changes.puts.push((object, Some(held.revision)));
                }
                None => changes.puts.push((object, None)),
            }
        }
        for (key, held) in held.into_iter().filter(|(_, held)| !held.is_built_in) {
            if !held.is_proof {
                changes.foreign_objects.push(key.clone());
            }
            changes.removals.push((key, held.revision));
        }
        changes.foreign_objects.sort();
        Ok(changes)
    }

    async fn apply(self, store: &DirectStore) -> Result<()> {
        let raced = |key: &str| Unmet::WrittenMeanwhile { key: key.to_owned() };
        for (key, revision) in self.removals {
            require(store.remove(&key, revision).await?, || raced(&key))?;
        }
        let put = async |(object, expected): (StoredObject, _)| {
            let key = object.key.clone();
            let stored = store.put(object, expected).await;
            require(stored.map_err(|error| Error::Put { key: key.clone(), error })?, || raced(&key))
        };
        let total = self.puts.len();
        let mut count = 0;
        let mut shown = Instant::now();
        let mut writes = futures::stream::iter(self.puts).map(put).buffer_unordered(CONCURRENT_WRITES);
        while writes.try_next().await?.is_some() {
            count += 1;
            if shown.elapsed() >= PROGRESS_INTERVAL || count == total {
                shown = Instant::now();
                eprintln!("copied {count} of {total} objects");
            }
        }
        Ok(())
    }
}

fn proof_name(fingerprint: &str) -> String {
    format!("migration-{fingerprint}")
}

impl Migration {
    /// Opens the server's store. The server has run before, so a store that it has not claimed is the wrong one.
    pub(super) async fn open_store(&self) -> Result<DirectStore> {
        let store = DirectStore::open(self.settings.backend.clone(), &self.settings.prefix, false).await?;
        store_record::check_store(&self.cluster, &store).await?;
        Ok(store)
    }

    /// Writes the changes and then the proof: a Trait that shows in the catalog, which can be read before the switch.
    pub(super) async fn copy(&self, store: &DirectStore, changes: Changes, fingerprint: &str) -> Result<()> {
        changes.apply(store).await?;
        let proof = json!({
            "apiVersion": format!("{GROUP}/{PROOF_VERSION}"),
            "kind": "Trait",
            "metadata": {
                "namespace": self.home(),
                "name": proof_name(fingerprint),
                "uid": random_uuid(),
                "creationTimestamp": metadata::timestamp(jiff::Timestamp::now()),
                "labels": {PROOF_LABEL: "true"},
                "annotations": {"description": "Shows that the server has the migrated objects."},
            },
            "spec": {"appliesTo": ["*"]},
        });
        store.put(to_stored(PROOF_PLURAL, proof)?, None).await?;
        self.advance_store_revision(store).await
    }

    /// Advances the store's revision past any that a client may hold, if it is a little behind the cluster's. A watch
    /// expires only if it resumes from before the server's history or from beyond its current revision.
    pub(super) async fn advance_store_revision(&self, store: &DirectStore) -> Result<()> {
        let theirs = record::cluster_revision(&self.cluster).await?;
        let ours = store.revision().await?;
        // A store in the cluster's own etcd is never behind the cluster.
        if ours < theirs && theirs - ours <= MAX_SPENT_REVISIONS {
            store.advance_revision(theirs - ours + REVISION_MARGIN).await?;
        }
        Ok(())
    }

    /// Waits until the server shows the last object of the copy. That proves at once that the store, the platform
    /// namespace, the Service and the caBundle are right.
    pub(super) async fn await_proof(&self, fingerprint: &str) -> Result<()> {
        let catalog = crate::catalog::api_service();
        let (version, group) = catalog.split_once('.').unwrap_or_default();
        let path = format!("/apis/{group}/{version}/capabilities/trait-{}", proof_name(fingerprint));
        let check = async || require(self.cluster.find(&path).await?.is_some(), || Unmet::CopyNotServed);
        self.cluster.until("the server has the copied objects", check).await
    }

    pub(super) async fn remove_proof(&self) -> Result<()> {
        let traits = collection_path(&format!("{GROUP}/{PROOF_VERSION}"), "", PROOF_PLURAL);
        let attempt = async || {
            let labelled = format!("{traits}?labelSelector={}", escaped(PROOF_LABEL));
            for proof in self.cluster.list(&labelled, JSON, |_: &Value| true).await? {
                self.cluster.delete(&path_of(text(&proof, "/apiVersion"), PROOF_PLURAL, &proof)).await?;
            }
            Ok(())
        };
        self.cluster.until("the server takes writes", attempt).await
    }
}

#[cfg(test)]
mod tests {
    use apiserver::storage::BackendConfig;

    use super::*;

    fn object(plural: &str, name: &str, uid: &str, label: &str) -> StoredObject {
        let metadata = json!({"namespace": "ns", "name": name, "uid": uid, "labels": {label: "true"}});
        to_stored(plural, json!({"apiVersion": "v", "metadata": metadata})).unwrap()
    }

    #[tokio::test]
    async fn only_what_is_neither_built_in_nor_an_earlier_copy_is_foreign() {
        let folder = tempfile::TempDir::new().unwrap();
        let config = BackendConfig::Embedded { data_dir: folder.path().to_owned() };
        let store = DirectStore::open(config, "/oam", true).await.unwrap();
        let held = [
            object("a", "same", "1", "x"),
            object("a", "older", "2", "x"),
            object("a", "shadowed", "3", "oam.dev/built-in"),
            object("a", "built-in", "4", "oam.dev/built-in"),
            object("a", "namesake", "5", "x"),
            object("a", "deleted", "6", "x"),
            object("ab", "other", "7", "x"),
            object("traits", "proof", "8", PROOF_LABEL),
        ];
        for object in held {
            store.put(object, None).await.unwrap();
        }
        let plan = async || {
            let wanted = [("same", "1", "x"), ("older", "2", "y"), ("shadowed", "9", "x"), ("namesake", "10", "x")];
            let wanted = wanted.map(|(name, uid, label)| object("a", name, uid, label));
            Changes::plan(&store, &["a".to_owned()], wanted.into()).await.unwrap()
        };
        let changes = plan().await;
        assert_eq!(changes.foreign_objects, ["core.oam.dev/a/ns/deleted", "core.oam.dev/a/ns/namesake"]);
        assert_eq!((changes.puts.len(), changes.removals.len()), (3, 2));
        changes.apply(&store).await.unwrap();
        let again = plan().await;
        assert_eq!((again.puts.len(), again.removals.len()), (0, 0));

        let before = store.revision().await.unwrap();
        store.advance_revision(100).await.unwrap();
        assert!(store.revision().await.unwrap() >= before + 100);
        assert_eq!(store.objects().await.unwrap().1.count().await, 6);
    }
}
