//! Exports every stored object to a file, and imports such a file into etcd or an embedded store.

mod file;
#[cfg(test)]
mod fuzz_tests;

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, Seek, Write};

use aws_lc_rs::digest::{Digest, SHA256, digest};
use futures::{StreamExt, TryStreamExt};
use machinery::encoded::Revision;
use machinery::field::shorten;
use machinery::uid::random_uuid;
use serde::Deserialize;

pub use self::file::FileError;
use self::file::{BackupReader, BackupWriter};
use crate::storage::{self, DirectStore, Identity, StoredObject};

/// How many objects are written at once, which is enough for the backend to sync them in batches.
const CONCURRENT_WRITES: usize = 16;

/// Why an export or an import failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The backup file cannot be read.
    #[error("cannot use the backup: {0}")]
    File(#[from] FileError),
    /// The backup file cannot be written.
    #[error("cannot write the backup: {0}")]
    Output(#[from] io::Error),
    /// The store failed.
    #[error(transparent)]
    Storage(#[from] storage::Error),
    /// The backup has a key that is not an object's.
    #[error("the backup has {0:?}, which is not the key of an object")]
    Key(String),
    /// Stored objects differ from those in the backup, and overwriting was not allowed.
    #[error(
        "nothing was imported: {count} stored objects differ from the backup, such as {first:?}; --overwrite replaces them"
    )]
    Differs {
        /// The number of objects that differ.
        count: u64,
        /// The key of the first object that differs.
        first: String,
    },
    /// The import stopped at this key, and can be continued by running it again.
    #[error("cannot import {key:?}: {why}; the same command goes on from here")]
    Interrupted {
        /// The key of the object that was not written.
        key: String,
        /// Why the write failed.
        why: WriteError,
    },
    /// Some objects exceed the backend's size limit. The import was not ended, so the store has no identity.
    #[error(
        "all was imported but {count} objects that are too large for this store, such as {first:?}; \
         a server behind a cluster answers 503 until their loss is accepted"
    )]
    TooLarge {
        /// The number of objects that are too large.
        count: usize,
        /// The key of the first object that is too large.
        first: String,
    },
}

/// Why one object could not be imported.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    /// Another writer changed the key after the import was planned.
    #[error("it was written meanwhile")]
    Conflict,
    /// The store failed.
    #[error(transparent)]
    Storage(storage::Error),
}

/// Writes a backup of `store` to `out`, and calls `added` for each object. Returns the revision of the backup.
pub async fn export(
    store: &DirectStore,
    out: impl Write,
    mut added: impl FnMut(&StoredObject),
) -> Result<Revision, Error> {
    let (revision, mut objects) = store.objects().await?;
    let mut writer = BackupWriter::new(out, revision, store.identity(Some(revision)).await?)?;
    while let Some((object, _)) = objects.try_next().await? {
        writer.add(&object)?;
        added(&object);
    }
    writer.finish()?;
    Ok(revision)
}

/// How the objects in a backup compare with those in the store.
#[derive(Clone, Copy, Default)]
pub struct ImportCounts {
    /// The number of objects that are only in the backup.
    pub new: u64,
    /// The number of objects that are in both, with different values.
    pub differing: u64,
    /// The number of objects that are in both, with the same value.
    pub identical: u64,
    /// The number of objects that are only in the store. An import leaves them as they are.
    pub others: u64,
}

/// What an import has to do with one object of the backup.
enum Action {
    Skip,
    /// The object must be written. The revision is that of the stored object that it replaces, if any.
    Write(Option<Revision>),
}

enum WriteResult {
    Skipped,
    Written,
    TooLarge(String),
}

/// What the store held when the import began, by key.
#[derive(Default)]
struct ExistingObjects(HashMap<String, ExistingObject>);

struct ExistingObject {
    revision: Revision,
    digest: Digest,
    uid: Option<String>,
}

impl ExistingObjects {
    async fn read(store: &DirectStore) -> Result<Self, Error> {
        let describe = |(object, revision): (StoredObject, Revision)| {
            let existing = ExistingObject { revision, digest: digest(&SHA256, &object.value), uid: uid_of(&object) };
            (object.key, existing)
        };
        let (_, stored) = store.objects().await?;
        Ok(ExistingObjects(stored.map_ok(describe).try_collect().await?))
    }

    fn action_for(&self, object: &StoredObject) -> Action {
        match self.0.get(&object.key) {
            Some(existing) if existing.digest.as_ref() == digest(&SHA256, &object.value).as_ref() => Action::Skip,
            existing => Action::Write(existing.map(|existing| existing.revision)),
        }
    }
}

fn uid_of(object: &StoredObject) -> Option<String> {
    #[derive(Deserialize)]
    struct Object {
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    struct Metadata {
        uid: String,
    }
    serde_json::from_slice::<Object>(&object.value).ok().map(|object| object.metadata.uid)
}

/// An import that has been checked, and has written nothing yet.
pub struct ImportPlan {
    existing: ExistingObjects,
    /// How the backup compares with the store.
    pub counts: ImportCounts,
    /// The UIDs of all objects that the store will hold after the import.
    pub uids: HashSet<String>,
    /// Whether a stored object is replaced by one with another UID, which leaves its dependents without their owner.
    replaces_uid: bool,
}

/// Checks the whole file, so that a bad one is found before any store is opened.
pub fn verify(file: &mut (impl BufRead + Seek)) -> Result<(), Error> {
    objects_in(file)?.try_for_each(|object| object.map(drop))
}

fn objects_in(
    file: &mut (impl BufRead + Seek),
) -> Result<impl Iterator<Item = Result<StoredObject, Error>>, FileError> {
    file.rewind()?;
    let mut reader = BackupReader::new(file)?;
    Ok(std::iter::from_fn(move || reader.next().map_err(Error::from).transpose()))
}

/// Compares the backup with the store, and writes nothing. It fails if a stored object differs from the backup's and
/// `overwrite` is not set. `store` is `None` if the store does not exist yet.
pub async fn plan(
    store: Option<&DirectStore>,
    file: &mut (impl BufRead + Seek),
    overwrite: bool,
) -> Result<ImportPlan, Error> {
    let existing = match store {
        Some(store) => ExistingObjects::read(store).await?,
        None => ExistingObjects::default(),
    };
    let mut counts = ImportCounts::default();
    let mut first_differing = None;
    let mut replaces_uid = false;
    let mut uids: HashSet<String> = existing.0.values().filter_map(|existing| existing.uid.clone()).collect();
    for object in objects_in(file)? {
        let object = object?;
        let name = || shorten(&object.key).into_owned();
        if !DirectStore::is_object_key(&object.key) {
            return Err(Error::Key(name()));
        }
        match existing.action_for(&object) {
            Action::Skip => counts.identical += 1,
            Action::Write(None) => counts.new += 1,
            Action::Write(Some(_)) => {
                counts.differing += 1;
                first_differing.get_or_insert_with(name);
            }
        }
        let uid = uid_of(&object);
        if let Some(replaced) = existing.0.get(&object.key).and_then(|existing| existing.uid.as_ref()) {
            uids.remove(replaced);
            replaces_uid |= uid.as_ref() != Some(replaced);
        }
        uids.extend(uid);
    }
    counts.others = (existing.0.len() as u64).saturating_sub(counts.identical + counts.differing);
    if !overwrite && let Some(first) = first_differing {
        return Err(Error::Differs { count: counts.differing, first });
    }
    Ok(ImportPlan { existing, counts, uids, replaces_uid })
}

/// Whether the backup has no identity, or was taken from this same store no later than its current state.
fn covers(stored: &Identity, backup: Option<&Identity>) -> bool {
    backup.is_none_or(|backup| backup.id == stored.id && backup.writes <= stored.writes)
}

/// Writes the backup's objects to the store, and calls `progress` with the number written and the total.
///
/// The store keeps its identity if the backup is not from another store or a later state, and no object is replaced
/// by one with another UID. Otherwise the store gets the backup's identity, or a new one if the backup has none.
pub async fn import(
    store: &DirectStore,
    file: &mut (impl BufRead + Seek),
    plan: &ImportPlan,
    progress: impl FnMut(u64, u64),
) -> Result<(), Error> {
    file.rewind().map_err(FileError::from)?;
    let backup_identity = BackupReader::new(&mut *file)?.identity;
    let can_keep = |stored: &Identity| !plan.replaces_uid && covers(stored, backup_identity.as_ref());
    if plan.counts.new + plan.counts.differing == 0 && store.identity(None).await?.as_ref().is_some_and(can_keep) {
        return Ok(());
    }
    let kept = store.begin_import().await?.filter(can_keep);
    let identity = kept.or(backup_identity).unwrap_or_else(|| Identity { id: random_uuid(), writes: 0 });
    write_objects(store, file, plan, progress).await?;
    Ok(store.end_import(&identity).await?)
}

async fn write_objects(
    store: &DirectStore,
    file: &mut (impl BufRead + Seek),
    ImportPlan { existing, counts, .. }: &ImportPlan,
    mut progress: impl FnMut(u64, u64),
) -> Result<(), Error> {
    let write = async |object: Result<StoredObject, Error>| {
        let object = object?;
        let Action::Write(expected) = existing.action_for(&object) else { return Ok(WriteResult::Skipped) };
        let key = shorten(&object.key).into_owned();
        match store.put(object, expected).await {
            Ok(true) => Ok(WriteResult::Written),
            // A retry would fail too, so the import continues with the other objects.
            Err(storage::Error::TooLarge) => Ok(WriteResult::TooLarge(key)),
            Ok(false) => Err(Error::Interrupted { key, why: WriteError::Conflict }),
            Err(error) => Err(Error::Interrupted { key, why: WriteError::Storage(error) }),
        }
    };
    let mut writes = futures::stream::iter(objects_in(file)?).map(write).buffer_unordered(CONCURRENT_WRITES);
    let mut count = 0;
    let mut too_large = Vec::new();
    while let Some(result) = writes.try_next().await? {
        match result {
            WriteResult::Skipped => {}
            WriteResult::Written => count += 1,
            WriteResult::TooLarge(key) => too_large.push(key),
        }
        progress(count, counts.new + counts.differing);
    }
    match too_large.first() {
        Some(first) => Err(Error::TooLarge { count: too_large.len(), first: first.clone() }),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::{BackendConfig, MAX_VALUE_BYTES};

    fn file_of(objects: &[(&str, usize)]) -> io::Cursor<Vec<u8>> {
        let mut file = io::Cursor::new(Vec::new());
        let mut writer = BackupWriter::new(&mut file, 1, None).unwrap();
        for (key, bytes) in objects {
            writer.add(&StoredObject { key: (*key).to_owned(), value: vec![b' '; *bytes].into() }).unwrap();
        }
        writer.finish().unwrap();
        file
    }

    async fn empty_store() -> (DirectStore, tempfile::TempDir) {
        let folder = tempfile::TempDir::new().unwrap();
        let config = BackendConfig::Embedded { data_dir: folder.path().to_owned() };
        (DirectStore::open(config, "/oam", true).await.unwrap(), folder)
    }

    async fn import_file(store: &DirectStore, mut file: io::Cursor<Vec<u8>>) -> Result<(), Error> {
        let plan = plan(Some(store), &mut file, true).await?;
        import(store, &mut file, &plan, |_, _| {}).await
    }

    #[tokio::test]
    async fn an_invalid_key_stops_an_import_and_an_oversized_object_is_skipped() {
        let (store, _folder) = empty_store().await;
        let refusal = async |objects| import_file(&store, file_of(objects)).await.unwrap_err();
        assert!(matches!(refusal(&[("g/p/first", 1), ("_format", 1)]).await, Error::Key(_)));
        let large = refusal(&[("g/p/large", MAX_VALUE_BYTES + 1), ("g/p/small", 1)]).await;
        assert!(matches!(large, Error::TooLarge { count: 1, first } if first == "g/p/large"));
        let keys = store.objects().await.unwrap().1.map_ok(|(object, _)| object.key);
        assert_eq!(keys.try_collect::<Vec<_>>().await.unwrap(), ["g/p/small"]);
        assert_eq!(store.identity(None).await.unwrap(), None);
    }

    #[tokio::test]
    async fn the_identity_moves_with_the_objects_and_the_import_s_own_writes_do_not_count() {
        let (source, _source_folder) = empty_store().await;
        import_file(&source, file_of(&[("g/p/a", 1), ("g/p/b", 1)])).await.unwrap();
        source.put(StoredObject { key: "g/p/c".to_owned(), value: "{}".into() }, None).await.unwrap();
        let identity = source.identity(None).await.unwrap().unwrap();
        assert_eq!(identity.writes, 1);

        let mut file = io::Cursor::new(Vec::new());
        export(&source, &mut file, |_| {}).await.unwrap();
        let (target, _target_folder) = empty_store().await;
        import_file(&target, file).await.unwrap();
        assert_eq!(target.identity(None).await.unwrap(), Some(identity));
    }

    /// Returns a backup of `objects`, each of which is given as a name and a UID.
    fn backup_of(identity: Option<Identity>, objects: &[(&str, &str)]) -> io::Cursor<Vec<u8>> {
        let mut file = io::Cursor::new(Vec::new());
        let mut writer = BackupWriter::new(&mut file, 1, identity).unwrap();
        for (name, uid) in objects {
            let value = format!(r#"{{"metadata":{{"uid":"{uid}"}}}}"#).into();
            writer.add(&StoredObject { key: format!("g/p/{name}"), value }).unwrap();
        }
        writer.finish().unwrap();
        file
    }

    #[tokio::test]
    async fn a_store_keeps_its_identity_unless_the_backup_is_newer_or_foreign_or_replaces_an_owner() {
        let identity = |id: &str, writes| Some(Identity { id: id.to_owned(), writes });
        for (case, backup_identity, object, expected) in [
            ("an older backup brings an object back", identity("a", 40), ("deleted", "2"), identity("a", 50)),
            ("so does one without an identity", None, ("deleted", "2"), identity("a", 50)),
            ("an older backup brings nothing", identity("a", 40), ("web", "1"), identity("a", 50)),
            ("an older backup replaces an owner", identity("a", 40), ("web", "2"), identity("a", 40)),
            ("a newer backup brings an object", identity("a", 60), ("new", "2"), identity("a", 60)),
            ("a newer backup follows only deletions", identity("a", 60), ("web", "1"), identity("a", 60)),
            ("a backup is of another store", identity("b", 40), ("web", "1"), identity("b", 40)),
        ] {
            let (store, _folder) = empty_store().await;
            import_file(&store, backup_of(identity("a", 50), &[("web", "1")])).await.unwrap();
            import_file(&store, backup_of(backup_identity, &[object])).await.unwrap();
            assert_eq!(store.identity(None).await.unwrap(), expected, "{case}");
        }
    }

    #[tokio::test]
    async fn an_object_that_is_replaced_no_longer_counts_as_an_owner() {
        let object = |name: &str, uid: &str| StoredObject {
            key: format!("g/p/{name}"),
            value: format!(r#"{{"metadata":{{"uid":"{uid}"}}}}"#).into(),
        };
        let (store, _folder) = empty_store().await;
        store.put(object("stays", "1"), None).await.unwrap();
        store.put(object("replaced", "2"), None).await.unwrap();
        let mut file = io::Cursor::new(Vec::new());
        let mut writer = BackupWriter::new(&mut file, 1, None).unwrap();
        writer.add(&object("replaced", "3")).unwrap();
        writer.finish().unwrap();
        let uids = plan(Some(&store), &mut file, true).await.unwrap().uids;
        assert_eq!(uids, HashSet::from(["1".to_owned(), "3".to_owned()]));
    }
}
