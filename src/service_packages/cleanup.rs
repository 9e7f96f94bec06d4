//! Deletes the archives that no ServicePackage refers to: those of deleted packages, and uploads that were never used.

use std::collections::HashSet;
use std::time::Duration;

use apiserver::storage::{self, Attachment};
use machinery::status::ApiError;
use tokio::time::sleep;

use super::stored::StoredPackages;

/// An archive is deleted once two passes in a row have found it unused, so it is kept for at least this long.
const PASS_INTERVAL: Duration = Duration::from_secs(600);
/// The most unused archives that a namespace keeps. They count towards no quota, so they need a bound of their own.
const MAX_UNUSED: usize = 16;
/// How often a deletion is tried while other writes keep failing its precondition.
const MAX_TRIES: usize = 20;

/// What the last pass has found and left.
#[derive(Default)]
struct Found {
    archives: HashSet<Attachment>,
    stray_chunks: HashSet<String>,
}

pub async fn run(stored: StoredPackages) {
    let mut found = Found::default();
    loop {
        found = pass(&stored, &found).await.unwrap_or_else(|error| {
            tracing::debug!(%error, "cannot look for unused archives of packages");
            Found::default()
        });
        sleep(PASS_INTERVAL).await;
    }
}

async fn pass(stored: &StoredPackages, last: &Found) -> Result<Found, storage::Error> {
    let mut archives = HashSet::new();
    for archive in stored.unused_archives(&stored.snapshot().await?, None) {
        let is_removed = last.archives.contains(&archive) && remove_if_unused(stored, &archive).await?;
        if !is_removed {
            archives.insert(archive);
        }
    }
    let stray_chunks = stored.archives.remove_stray_chunks(&last.stray_chunks).await?;
    Ok(Found { archives, stray_chunks })
}

/// Deletes a namespace's oldest unused archives, until there is room for one more.
pub async fn make_room(stored: &StoredPackages, namespace: &str) -> Result<(), ApiError> {
    let mut unused = stored.unused_archives(&stored.snapshot().await?, Some(namespace));
    unused.sort_by_key(|archive| std::cmp::Reverse(archive.revision));
    for archive in unused.iter().skip(MAX_UNUSED - 1) {
        if !remove_if_unused(stored, archive).await? {
            return Err(ApiError::too_many_requests("Too many unused archives are stored, please try again later."));
        }
    }
    Ok(())
}

/// Deletes an archive, unless it has come into use or has been uploaded again. Returns false if other writes have kept
/// that from being decided.
async fn remove_if_unused(stored: &StoredPackages, archive: &Attachment) -> Result<bool, storage::Error> {
    for _ in 0..MAX_TRIES {
        let snapshot = stored.snapshot().await?;
        let current = stored.archives.find(&snapshot, &archive.namespace, &archive.digest);
        if current.as_ref() != Some(archive) || stored.is_used(&snapshot, archive) {
            return Ok(true);
        }
        // The precondition keeps the archive if a package that refers to it is created in the meantime.
        if stored.archives.remove(archive, &snapshot.precondition).await? {
            return Ok(true);
        }
    }
    Ok(false)
}
