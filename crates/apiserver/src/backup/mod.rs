//! Copying every stored object to a file, and back into a store of either kind.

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

use self::file::{FileError, Reader, Writer};
use crate::storage::{self, Direct, Identity, Stored};

/// Enough for storage to sync them in batches.
const CONCURRENT_WRITES: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the backup: {0}")]
    File(#[from] FileError),
    #[error("cannot write the backup: {0}")]
    Output(#[from] io::Error),
    #[error(transparent)]
    Storage(#[from] storage::Error),
    #[error("the backup has {0:?}, which is not the key of an object")]
    Key(String),
    #[error(
        "nothing was imported: {count} stored objects differ from the backup, such as {first:?}; --overwrite replaces them"
    )]
    Differs { count: u64, first: String },
    #[error("cannot import {key:?}: {why}; the same command goes on from here")]
    Interrupted { key: String, why: String },
    #[error(
        "all was imported but {count} objects that are too large for this store, such as {first:?}; \
         a server behind a cluster answers 503 until their loss is accepted"
    )]
    TooLarge { count: usize, first: String },
}

/// Returns the revision that all the objects are from. `added` is shown each.
pub async fn export(store: &Direct, out: impl Write, mut added: impl FnMut(&Stored)) -> Result<Revision, Error> {
    let (revision, mut objects) = store.objects().await?;
    let mut writer = Writer::new(out, revision, store.identity(Some(revision)).await?)?;
    while let Some((object, _)) = objects.try_next().await? {
        writer.add(&object)?;
        added(&object);
    }
    writer.finish()?;
    Ok(revision)
}

/// What an import has to do, in objects.
#[derive(Clone, Copy, Default)]
pub struct Survey {
    pub new: u64,
    pub differing: u64,
    pub identical: u64,
    /// Stored, but not in the backup. They stay.
    pub others: u64,
}

enum Need {
    Nothing,
    /// With the revision of what it replaces.
    Write(Option<Revision>),
}

enum Outcome {
    Kept,
    Written,
    TooLarge(String),
}

/// What the store held when the import began, by key.
#[derive(Default)]
struct Held(HashMap<String, HeldObject>);

struct HeldObject {
    revision: Revision,
    digest: Digest,
    uid: Option<String>,
}

impl Held {
    async fn read(store: &Direct) -> Result<Self, Error> {
        let describe = |(object, revision): (Stored, Revision)| {
            let held = HeldObject { revision, digest: digest(&SHA256, &object.value), uid: uid_of(&object) };
            (object.key, held)
        };
        let (_, stored) = store.objects().await?;
        Ok(Held(stored.map_ok(describe).try_collect().await?))
    }

    fn need(&self, object: &Stored) -> Need {
        match self.0.get(&object.key) {
            Some(held) if held.digest.as_ref() == digest(&SHA256, &object.value).as_ref() => Need::Nothing,
            held => Need::Write(held.map(|held| held.revision)),
        }
    }
}

fn uid_of(object: &Stored) -> Option<String> {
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
pub struct Plan {
    held: Held,
    pub survey: Survey,
    /// Of every object that the store will hold afterwards.
    pub uids: HashSet<String>,
    /// Whether a stored object gives way to one with another UID, and so stops being an owner.
    replaces_uid: bool,
}

/// Reads the whole file, so that a bad one is found before any store is opened.
pub fn verify(file: &mut (impl BufRead + Seek)) -> Result<(), Error> {
    objects_in(file)?.try_for_each(|object| object.map(drop))
}

fn objects_in(file: &mut (impl BufRead + Seek)) -> Result<impl Iterator<Item = Result<Stored, Error>>, FileError> {
    file.rewind()?;
    let mut reader = Reader::new(file)?;
    Ok(std::iter::from_fn(move || reader.next().map_err(Error::from).transpose()))
}

/// Fails if a stored object is in the way. `store` is `None` if nothing has been stored there yet.
pub async fn plan(store: Option<&Direct>, file: &mut (impl BufRead + Seek), overwrite: bool) -> Result<Plan, Error> {
    let held = match store {
        Some(store) => Held::read(store).await?,
        None => Held::default(),
    };
    let mut survey = Survey::default();
    let mut first_differing = None;
    let mut replaces_uid = false;
    let mut uids: HashSet<String> = held.0.values().filter_map(|held| held.uid.clone()).collect();
    for object in objects_in(file)? {
        let object = object?;
        let name = || shorten(&object.key).into_owned();
        match held.need(&object) {
            _ if !Direct::is_object_key(&object.key) => return Err(Error::Key(name())),
            Need::Nothing => survey.identical += 1,
            Need::Write(None) => survey.new += 1,
            Need::Write(Some(_)) => {
                survey.differing += 1;
                first_differing.get_or_insert_with(name);
            }
        }
        let uid = uid_of(&object);
        if let Some(replaced) = held.0.get(&object.key).and_then(|held| held.uid.as_ref()) {
            uids.remove(replaced);
            replaces_uid |= uid.as_ref() != Some(replaced);
        }
        uids.extend(uid);
    }
    survey.others = (held.0.len() as u64).saturating_sub(survey.identical + survey.differing);
    match first_differing.filter(|_| !overwrite) {
        Some(first) => Err(Error::Differs { count: survey.differing, first }),
        None => Ok(Plan { held, survey, uids, replaces_uid }),
    }
}

/// Whether the backup's identity tells nothing that the store's does not.
fn covers(stored: &Identity, backup: Option<&Identity>) -> bool {
    backup.is_none_or(|backup| backup.id == stored.id && backup.writes <= stored.writes)
}

/// The store keeps its identity if that [`covers`] the backup's and no owner is lost. Otherwise it gets the
/// backup's, or a new one if the backup has none. `progress` gets each count, and the total.
pub async fn import(
    store: &Direct,
    file: &mut (impl BufRead + Seek),
    plan: &Plan,
    progress: impl FnMut(u64, u64),
) -> Result<(), Error> {
    file.rewind().map_err(FileError::from)?;
    let of_backup = Reader::new(&mut *file)?.identity;
    let can_stay = |stored: &Identity| !plan.replaces_uid && covers(stored, of_backup.as_ref());
    if plan.survey.new + plan.survey.differing == 0 && store.identity(None).await?.as_ref().is_some_and(can_stay) {
        return Ok(());
    }
    let kept = store.begin_import().await?.filter(can_stay);
    let identity = kept.or(of_backup).unwrap_or_else(|| Identity { id: random_uuid(), writes: 0 });
    write_objects(store, file, plan, progress).await?;
    Ok(store.end_import(&identity).await?)
}

async fn write_objects(
    store: &Direct,
    file: &mut (impl BufRead + Seek),
    Plan { held, survey, .. }: &Plan,
    mut progress: impl FnMut(u64, u64),
) -> Result<(), Error> {
    let write = async |object: Result<Stored, Error>| {
        let object = object?;
        let Need::Write(expected) = held.need(&object) else { return Ok(Outcome::Kept) };
        let key = shorten(&object.key).into_owned();
        match store.put(object, expected).await {
            Ok(true) => Ok(Outcome::Written),
            // No second try would get past it.
            Err(storage::Error::TooLarge) => Ok(Outcome::TooLarge(key)),
            Ok(false) => Err(Error::Interrupted { key, why: "it was written meanwhile".to_owned() }),
            Err(error) => Err(Error::Interrupted { key, why: error.to_string() }),
        }
    };
    let mut writes = futures::stream::iter(objects_in(file)?).map(write).buffer_unordered(CONCURRENT_WRITES);
    let (mut count, mut too_large) = (0, Vec::new());
    while let Some(outcome) = writes.try_next().await? {
        match outcome {
            Outcome::Kept => {}
            Outcome::Written => count += 1,
            Outcome::TooLarge(key) => too_large.push(key),
        }
        progress(count, survey.new + survey.differing);
    }
    too_large.first().map_or(Ok(()), |first| Err(Error::TooLarge { count: too_large.len(), first: first.clone() }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::{BackendConfig, MAX_VALUE_BYTES};

    fn file_of(objects: &[(&str, usize)]) -> io::Cursor<Vec<u8>> {
        let mut file = io::Cursor::new(Vec::new());
        let mut writer = Writer::new(&mut file, 1, None).unwrap();
        for (key, bytes) in objects {
            writer.add(&Stored { key: (*key).to_owned(), value: vec![b' '; *bytes].into() }).unwrap();
        }
        writer.finish().unwrap();
        file
    }

    async fn empty_store() -> (Direct, tempfile::TempDir) {
        let folder = tempfile::TempDir::new().unwrap();
        let config = BackendConfig::Embedded { data_dir: folder.path().to_owned() };
        (Direct::open(config, "/oam", true).await.unwrap(), folder)
    }

    async fn import_file(store: &Direct, mut file: io::Cursor<Vec<u8>>) -> Result<(), Error> {
        let plan = plan(Some(store), &mut file, true).await?;
        import(store, &mut file, &plan, |_, _| {}).await
    }

    #[tokio::test]
    async fn a_foreign_key_stops_an_import_and_a_large_object_only_itself() {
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
        source.put(Stored { key: "g/p/c".to_owned(), value: "{}".into() }, None).await.unwrap();
        let identity = source.identity(None).await.unwrap().unwrap();
        assert_eq!(identity.writes, 1);

        let mut file = io::Cursor::new(Vec::new());
        export(&source, &mut file, |_| {}).await.unwrap();
        let (target, _target_folder) = empty_store().await;
        import_file(&target, file).await.unwrap();
        assert_eq!(target.identity(None).await.unwrap(), Some(identity));
    }

    /// Each object is a name and a UID.
    fn backup_of(identity: Option<Identity>, objects: &[(&str, &str)]) -> io::Cursor<Vec<u8>> {
        let mut file = io::Cursor::new(Vec::new());
        let mut writer = Writer::new(&mut file, 1, identity).unwrap();
        for (name, uid) in objects {
            let value = format!(r#"{{"metadata":{{"uid":"{uid}"}}}}"#).into();
            writer.add(&Stored { key: format!("g/p/{name}"), value }).unwrap();
        }
        writer.finish().unwrap();
        file
    }

    #[tokio::test]
    async fn a_store_keeps_its_identity_unless_the_backup_knows_more_or_replaces_an_owner() {
        let identity = |id: &str, writes| Some(Identity { id: id.to_owned(), writes });
        for (case, of_backup, object, expected) in [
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
            import_file(&store, backup_of(of_backup, &[object])).await.unwrap();
            assert_eq!(store.identity(None).await.unwrap(), expected, "{case}");
        }
    }

    #[tokio::test]
    async fn an_object_that_is_replaced_no_longer_counts_as_an_owner() {
        let object = |name: &str, uid: &str| Stored {
            key: format!("g/p/{name}"),
            value: format!(r#"{{"metadata":{{"uid":"{uid}"}}}}"#).into(),
        };
        let (store, _folder) = empty_store().await;
        store.put(object("stays", "1"), None).await.unwrap();
        store.put(object("replaced", "2"), None).await.unwrap();
        let mut file = io::Cursor::new(Vec::new());
        let mut writer = Writer::new(&mut file, 1, None).unwrap();
        writer.add(&object("replaced", "3")).unwrap();
        writer.finish().unwrap();
        let uids = plan(Some(&store), &mut file, true).await.unwrap().uids;
        assert_eq!(uids, HashSet::from(["1".to_owned(), "3".to_owned()]));
    }
}
