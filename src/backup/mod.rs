//! Copying every stored object to a file, and back into a store of either kind.

mod file;

use std::collections::HashMap;
use std::io::{self, BufRead, Seek, Write};

use futures::{StreamExt, TryStreamExt};
use ring::digest::{Digest, SHA256, digest};

use self::file::{FileError, Reader, Writer};
use crate::machinery::encoded::Revision;
use crate::machinery::field::shorten;
use crate::storage::{self, Direct, Stored};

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
    #[error("all was imported but {count} objects that are too large for this store, such as {first:?}")]
    TooLarge { count: usize, first: String },
}

/// Returns the revision that all the objects are from. `added` is shown each.
pub async fn export(store: &Direct, out: impl Write, mut added: impl FnMut(&Stored)) -> Result<Revision, Error> {
    let (revision, mut objects) = store.objects().await?;
    let mut writer = Writer::new(out, revision)?;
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

/// What the store held when the import began.
struct Held(HashMap<String, (Revision, Digest)>);

impl Held {
    fn need(&self, object: &Stored) -> Need {
        match self.0.get(&object.key) {
            Some((_, held)) if held.as_ref() == digest(&SHA256, &object.value).as_ref() => Need::Nothing,
            held => Need::Write(held.map(|(revision, _)| *revision)),
        }
    }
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

/// Writes nothing if a stored object is in the way. `progress` gets each count, and the total.
pub async fn import(
    store: &Direct,
    file: &mut (impl BufRead + Seek),
    overwrite: bool,
    mut progress: impl FnMut(u64, u64),
) -> Result<Survey, Error> {
    let (_, stored) = store.objects().await?;
    let stored = stored.map_ok(|(object, revision)| (object.key, (revision, digest(&SHA256, &object.value))));
    let held = Held(stored.try_collect().await?);
    let survey = survey(store, objects_in(file)?, &held, overwrite)?;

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
    too_large.first().map_or(Ok(survey), |first| Err(Error::TooLarge { count: too_large.len(), first: first.clone() }))
}

fn survey(
    store: &Direct,
    objects: impl Iterator<Item = Result<Stored, Error>>,
    held: &Held,
    overwrite: bool,
) -> Result<Survey, Error> {
    let (mut survey, mut first_differing) = (Survey::default(), None);
    for object in objects {
        let object = object?;
        let name = || shorten(&object.key).into_owned();
        match held.need(&object) {
            _ if !store.is_object_key(&object.key) => return Err(Error::Key(name())),
            Need::Nothing => survey.identical += 1,
            Need::Write(None) => survey.new += 1,
            Need::Write(Some(_)) => {
                survey.differing += 1;
                first_differing.get_or_insert_with(name);
            }
        }
    }
    survey.others = (held.0.len() as u64).saturating_sub(survey.identical + survey.differing);
    match first_differing.filter(|_| !overwrite) {
        Some(first) => Err(Error::Differs { count: survey.differing, first }),
        None => Ok(survey),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::{BackendConfig, MAX_VALUE_BYTES};

    fn file_of(objects: &[(&str, usize)]) -> io::Cursor<Vec<u8>> {
        let mut file = io::Cursor::new(Vec::new());
        let mut writer = Writer::new(&mut file, 1).unwrap();
        for (key, bytes) in objects {
            writer.add(&Stored { key: (*key).to_owned(), value: vec![b' '; *bytes].into() }).unwrap();
        }
        writer.finish().unwrap();
        file
    }

    #[tokio::test]
    async fn a_foreign_key_stops_an_import_and_a_large_object_only_itself() {
        let folder = tempfile::TempDir::new().unwrap();
        let config = BackendConfig::Embedded { data_dir: folder.path().to_owned() };
        let store = Direct::open(config, "/oam", true).await.unwrap();
        let refusal = async |objects| import(&store, &mut file_of(objects), true, |_, _| {}).await.err().unwrap();
        assert!(matches!(refusal(&[("g/p/first", 1), ("_format", 1)]).await, Error::Key(_)));
        let large = refusal(&[("g/p/large", MAX_VALUE_BYTES + 1), ("g/p/small", 1)]).await;
        assert!(matches!(large, Error::TooLarge { count: 1, first } if first == "g/p/large"));
        let keys = store.objects().await.unwrap().1.map_ok(|(object, _)| object.key);
        assert_eq!(keys.try_collect::<Vec<_>>().await.unwrap(), ["g/p/small"]);
    }
}
