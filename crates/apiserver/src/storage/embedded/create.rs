//! Creates the store's file. The file gets its final name only when it is complete, so a file of that name that does
//! not open is a damaged store, and never an unfinished one.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use super::FILE_NAME;
use super::disk::Disk;

/// The file's name while it is being created. No object is ever stored in a file of this name.
const TEMPORARY_NAME: &str = "objects.redb.new";

/// Creates the data directory and an empty store, unless the store exists. An existing directory keeps its mode,
/// because it may be a mount point or shared. The file is private either way.
pub fn create_if_absent(data_dir: &Path) -> Result<(), redb::Error> {
    let path = data_dir.join(FILE_NAME);
    if exists(&path)? {
        return Ok(());
    }
    DirBuilder::new().recursive(true).mode(0o700).create(data_dir)?;
    let temporary_path = data_dir.join(TEMPORARY_NAME);
    let temporary =
        OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(&temporary_path)?;
    temporary.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => redb::Error::DatabaseAlreadyOpen,
        TryLockError::Error(error) => error.into(),
    })?;
    // Another process may have created the store meanwhile, and then `temporary` may even be that store's file.
    if exists(&path)? {
        let _ = fs::remove_file(&temporary_path);
        return Ok(());
    }

    temporary.set_len(0)?;
    // The store stays open, and therefore locked, until it has its final name.
    let _store = Disk::create(temporary)?;
    fs::rename(&temporary_path, &path)?;
    // Syncing a file does not make its name durable.
    Ok(File::open(data_dir)?.sync_all()?)
}

/// Whether `path` exists. A broken symbolic link counts, because it may lead to a volume that is not mounted.
fn exists(path: &Path) -> std::io::Result<bool> {
    Ok(path.is_symlink() || path.try_exists()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(data_dir: &Path) -> Result<Disk, redb::Error> {
        create_if_absent(data_dir)?;
        Disk::open(&data_dir.join(FILE_NAME))
    }

    #[test]
    fn a_creation_that_was_cut_short_starts_over() {
        for left_behind in [Vec::new(), vec![0; 1 << 20], b"redb".to_vec()] {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join(TEMPORARY_NAME), left_behind).unwrap();
            assert_eq!(open(folder.path()).unwrap().revision(), 1);
            assert!(!folder.path().join(TEMPORARY_NAME).exists());
        }
    }

    #[test]
    fn a_creation_in_progress_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let temporary_path = folder.path().join(TEMPORARY_NAME);
        fs::write(&temporary_path, "begun").unwrap();
        let other_process = File::options().write(true).open(&temporary_path).unwrap();
        other_process.lock().unwrap();
        assert!(matches!(open(folder.path()), Err(redb::Error::DatabaseAlreadyOpen)));
        assert_eq!(fs::read(&temporary_path).unwrap(), b"begun");
    }

    #[test]
    fn a_link_to_a_missing_store_is_not_replaced() {
        let folder = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink("elsewhere", folder.path().join(FILE_NAME)).unwrap();
        assert!(open(folder.path()).is_err());
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
