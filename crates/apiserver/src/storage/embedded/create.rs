//! Making the store's file. It gets its name only when it is complete, so a file of that name that does not open is
//! a damaged store, and never an unfinished one.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use super::FILE_NAME;
use super::disk::Disk;

/// The file's name while it is being made. Nothing is ever stored under it.
const DRAFT_NAME: &str = "objects.redb.new";

/// A folder that exists keeps its mode, as it may be a mount or shared. The file is private either way.
pub fn create_if_absent(data_dir: &Path) -> Result<(), redb::Error> {
    let path = data_dir.join(FILE_NAME);
    if exists(&path)? {
        return Ok(());
    }
    DirBuilder::new().recursive(true).mode(0o700).create(data_dir)?;
    let draft_path = data_dir.join(DRAFT_NAME);
    let draft = OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(&draft_path)?;
    draft.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => redb::Error::DatabaseAlreadyOpen,
        TryLockError::Error(error) => error.into(),
    })?;
    // Another process may have finished meanwhile, and then `draft` may even be its store.
    if exists(&path)? {
        let _ = fs::remove_file(&draft_path);
        return Ok(());
    }

    draft.set_len(0)?;
    // The store stays open, and so locked, until it has its name.
    let _store = Disk::create(draft)?;
    fs::rename(&draft_path, &path)?;
    // Syncing a file does not make its name durable.
    Ok(File::open(data_dir)?.sync_all()?)
}

/// A broken symbolic link counts, because it may lead to a volume that is not mounted.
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
            fs::write(folder.path().join(DRAFT_NAME), left_behind).unwrap();
            assert_eq!(open(folder.path()).unwrap().revision(), 1);
            assert!(!folder.path().join(DRAFT_NAME).exists());
        }
    }

    #[test]
    fn a_creation_in_progress_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let draft_path = folder.path().join(DRAFT_NAME);
        fs::write(&draft_path, "begun").unwrap();
        let other_process = File::options().write(true).open(&draft_path).unwrap();
        other_process.lock().unwrap();
        assert!(matches!(open(folder.path()), Err(redb::Error::DatabaseAlreadyOpen)));
        assert_eq!(fs::read(&draft_path).unwrap(), b"begun");
    }

    #[test]
    fn a_link_to_a_missing_store_is_not_replaced() {
        let folder = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink("elsewhere", folder.path().join(FILE_NAME)).unwrap();
        assert!(open(folder.path()).is_err());
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
