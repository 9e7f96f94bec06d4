//! Reads an archive or a folder from disk, within the limits of a package.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use packages::archive::{self, MAX_ARCHIVE_BYTES, MAX_ENTRIES, MAX_FILE_BYTES};
use packages::{Files, Finding, HelmIgnore, Package, Severity};

#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {error}", path.display())]
pub struct ReadError {
    path: PathBuf,
    error: io::Error,
}

/// The files of an input, or the reason why they can be no package.
type Unpacked = Result<Files, Finding>;

enum Failure {
    Unreadable(ReadError),
    Refused(archive::Error),
    LinkLeadsOut(String),
}

impl From<archive::Error> for Failure {
    fn from(error: archive::Error) -> Self {
        Failure::Refused(error)
    }
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> Failure {
    move |error| Failure::Unreadable(ReadError { path: path.to_owned(), error })
}

/// Reads the package in an archive or a folder.
pub fn package(path: &Path) -> Result<(Option<Package>, Vec<Finding>), ReadError> {
    Ok(files(path, None)?.map_or_else(|refusal| (None, vec![refusal]), Package::from_files))
}

/// Reads the files of an archive or a folder. `output` is the canonical path of a file to leave out.
pub fn files(path: &Path, output: Option<&Path>) -> Result<Unpacked, ReadError> {
    let read = match path.is_dir() {
        true => folder(path, output),
        false => read_at_most(path, MAX_ARCHIVE_BYTES).and_then(|bytes| Ok(archive::unpack(&bytes)?)),
    };
    with_refusal_as_finding(read)
}

/// Returns the bytes of an archive, or those of a zip archive that is made of a folder.
pub fn archive(path: &Path) -> Result<Result<Vec<u8>, Finding>, ReadError> {
    let read = match path.is_dir() {
        true => folder(path, None).and_then(|files| Ok(archive::pack("package", &files)?)),
        false => read_at_most(path, MAX_ARCHIVE_BYTES),
    };
    with_refusal_as_finding(read)
}

fn with_refusal_as_finding<T>(read: Result<T, Failure>) -> Result<Result<T, Finding>, ReadError> {
    let (file, message) = match read {
        Ok(contents) => return Ok(Ok(contents)),
        Err(Failure::Unreadable(error)) => return Err(error),
        Err(Failure::Refused(error)) => (String::new(), error.to_string()),
        Err(Failure::LinkLeadsOut(file)) => (file, "the link leads out of the folder; put a copy in its place".into()),
    };
    Ok(Err(Finding { file, at: None, severity: Severity::Error, message }))
}

/// Reads one byte more than `limit` at most, which is enough for the file to be refused.
fn read_at_most(path: &Path, limit: usize) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes)).map_err(unreadable(path))?;
    Ok(bytes)
}

fn folder(path: &Path, output: Option<&Path>) -> Result<Files, Failure> {
    let root = fs::canonicalize(path).map_err(unreadable(path))?;
    let rules = root.join(".helmignore");
    let rules = if rules.is_file() { read_at_most(&rules, MAX_FILE_BYTES)? } else { Vec::new() };
    let ignore = root.join("Chart.yaml").exists().then(|| HelmIgnore::new(&String::from_utf8_lossy(&rules)));
    let mut files = Files::default();
    let mut count = 0;
    let mut pending: Vec<(PathBuf, String)> = vec![(root.clone(), String::new())];
    while let Some((folder, prefix)) = pending.pop() {
        let entries = fs::read_dir(&folder).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let mut names: Vec<_> = entries.map_err(unreadable(&folder))?;
        names.sort();
        for name in names.iter().filter(|name| *name != ".git") {
            let (on_disk, inside) = (folder.join(name), format!("{prefix}{}", name.to_string_lossy()));
            if ignore.as_ref().is_some_and(|ignore| ignore.ignores(&inside, on_disk.is_dir())) {
                continue;
            }
            // This also ends a link that leads back to a folder above it.
            count += 1;
            if count > MAX_ENTRIES {
                return Err(archive::Error::TooManyEntries.into());
            }
            // Helm would follow any link, and so publish whatever file of the publisher's a chart points at.
            let target = fs::canonicalize(&on_disk).map_err(unreadable(&on_disk))?;
            if !target.starts_with(&root) {
                return Err(Failure::LinkLeadsOut(inside));
            } else if name.to_str().is_none() {
                return Err(archive::Error::BadPath(inside, "is not UTF-8").into());
            } else if target.is_dir() {
                pending.push((target, inside + "/"));
            } else if !target.is_file() {
                return Err(archive::Error::Special(inside).into());
            } else if Some(target.as_path()) != output {
                files.add(&inside, read_at_most(&target, MAX_FILE_BYTES)?)?;
            }
        }
    }
    Ok(files)
}
