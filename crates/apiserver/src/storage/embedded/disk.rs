//! The embedded store's file. Every call blocks.
//!
//! Only plain bytes and integers are stored, because redb's encodings of other types have changed
//! between releases.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use bytes::{Buf, Bytes};
use machinery::encoded::Revision;
use redb::backends::FileBackend;
use redb::{Database, OwnedRange, ReadableDatabase, ReadableTable, Table, TableDefinition};

use crate::storage::backend::{Commit, Event, Record, Write};

/// Each value is the revision and the version, as big-endian 64-bit integers, then the content.
const RECORDS: TableDefinition<'_, &[u8], &[u8]> = TableDefinition::new("records");
const COUNTERS: TableDefinition<'_, &[u8], u64> = TableDefinition::new("counters");
const REVISION: &[u8] = b"revision";

/// The first revision is 1, as in etcd, because resourceVersion 0 means "any" to a client.
const FIRST_REVISION: Revision = 1;
/// redb's page cache is small, because reads are served from the watch cache.
const PAGE_CACHE_BYTES: usize = 8 << 20;
const SCAN_PAGE_BYTES: usize = 1 << 20;

/// The open redb file and its current revision.
pub struct Disk {
    database: Database,
    revision: Revision,
}

impl Disk {
    /// Initializes an empty file as an empty store.
    pub fn create(file: File) -> Result<Self, redb::Error> {
        Self::from_database(
            Database::builder().set_cache_size(PAGE_CACHE_BYTES).create_with_backend(FileBackend::new(file))?,
        )
    }

    /// Locks the file, and recovers it if it was not closed. A missing or empty file is an error.
    pub fn open(path: &Path) -> Result<Self, redb::Error> {
        Self::from_database(Database::builder().set_cache_size(PAGE_CACHE_BYTES).open(path)?)
    }

    fn from_database(database: Database) -> Result<Self, redb::Error> {
        if database.begin_read()?.list_tables()?.next().is_none() {
            let transaction = database.begin_write()?;
            transaction.open_table(RECORDS)?;
            transaction.open_table(COUNTERS)?.insert(REVISION, FIRST_REVISION)?;
            transaction.commit()?;
        }
        let revision = database.begin_read()?.open_table(COUNTERS)?.get(REVISION)?.map(|revision| revision.value());
        let revision = revision.ok_or_else(|| redb::Error::Corrupted("the store has no revision".to_owned()))?;
        Ok(Disk { database, revision })
    }

    /// The revision of the last committed write.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// Reads one key.
    pub fn get(&self, key: &[u8]) -> Result<Option<Record>, redb::Error> {
        let records = self.database.begin_read()?.open_table(RECORDS)?;
        records.get(key)?.map(|stored| decode(key, stored.value(), false)).transpose()
    }

    /// Starts a scan of `keys`. The scan does not see later writes.
    pub fn cursor(&self, keys: &Range<Bytes>, keys_only: bool) -> Result<ScanCursor, redb::Error> {
        let records = self.database.begin_read()?.open_table(RECORDS)?;
        let end = (&keys.end).max(&keys.start);
        Ok(ScanCursor { range: records.range_owned(&*keys.start..&**end)?, keys_only })
    }

    /// Gives each write that succeeds its own revision, and syncs once for all of them. Returns the result of each
    /// write, and the events of those that succeeded.
    pub fn commit(&mut self, writes: &[Write]) -> Result<(Vec<Commit>, Vec<Event>), redb::Error> {
        let transaction = self.database.begin_write()?;
        let mut records = transaction.open_table(RECORDS)?;
        let mut revision = self.revision;
        let mut results = Vec::new();
        let mut events = Vec::new();
        for write in writes {
            if without_value(&records, &write.key)?.map(|stored| stored.revision) != write.change.expected() {
                results.push(Commit::Conflict);
                continue;
            }
            if let Some(expected) = &write.expected_marker_value
                && record(&records, &write.marker_key, false)?.is_none_or(|marker| marker.value != expected)
            {
                results.push(Commit::Outdated);
                continue;
            }
            revision += 1;
            events.push(match write.change.value() {
                Some(value) => put(&mut records, &write.key, value, revision)?,
                None => {
                    records.remove(&*write.key)?;
                    Event::Delete { key: write.key.clone(), revision }
                }
            });
            events.push(put(&mut records, &write.marker_key, &write.marker_value, revision)?);
            results.push(Commit::Done(revision));
        }
        drop(records);
        if events.is_empty() {
            transaction.abort()?;
        } else {
            transaction.open_table(COUNTERS)?.insert(REVISION, revision)?;
            transaction.commit()?;
            self.revision = revision;
        }
        Ok((results, events))
    }
}

/// A scan in progress.
pub struct ScanCursor {
    range: OwnedRange<&'static [u8], &'static [u8]>,
    keys_only: bool,
}

impl ScanCursor {
    /// Reads the next page, which is empty at the end of the scan.
    pub fn next_page(&mut self) -> Result<Vec<Record>, redb::Error> {
        let mut page = Vec::new();
        let mut bytes = 0;
        while bytes < SCAN_PAGE_BYTES
            && let Some((key, stored)) = self.range.next().transpose()?
        {
            bytes += key.value().len() + stored.value().len();
            page.push(decode(key.value(), stored.value(), self.keys_only)?);
        }
        Ok(page)
    }
}

type Records<'a> = Table<'a, &'static [u8], &'static [u8]>;

/// Reads a key's revision and version, and leaves its value empty.
fn without_value(records: &Records<'_>, key: &[u8]) -> Result<Option<Record>, redb::Error> {
    record(records, key, true)
}

fn record(records: &Records<'_>, key: &[u8], keys_only: bool) -> Result<Option<Record>, redb::Error> {
    records.get(key)?.map(|stored| decode(key, stored.value(), keys_only)).transpose()
}

fn put(records: &mut Records<'_>, key: &Bytes, value: &Bytes, revision: Revision) -> Result<Event, redb::Error> {
    let version = without_value(records, key)?.map_or(0, |stored| stored.version) + 1;
    records.insert(&**key, &*[&revision.to_be_bytes(), &version.to_be_bytes(), &**value].concat())?;
    Ok(Event::Put(Record { key: key.clone(), value: value.clone(), revision, version }))
}

fn decode(key: &[u8], mut stored: &[u8], keys_only: bool) -> Result<Record, redb::Error> {
    let (Ok(revision), Ok(version)) = (stored.try_get_u64(), stored.try_get_u64()) else {
        return Err(redb::Error::Corrupted(format!("the record of {} is cut short", key.escape_ascii())));
    };
    let value = if keys_only { Bytes::new() } else { Bytes::copy_from_slice(stored) };
    Ok(Record { key: Bytes::copy_from_slice(key), value, revision, version })
}
