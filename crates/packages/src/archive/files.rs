//! A tree of files in memory, whose paths are safe to write below any folder.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Bound;

use machinery::field::shorten;

use super::{Error, MAX_ENTRIES, MAX_FILE_BYTES, MAX_PATH_BYTES, MAX_UNPACKED_BYTES};

/// File systems allow no longer name.
const MAX_NAME_BYTES: usize = 255;

/// Some of the files of a [`Files`], by their paths from one folder.
pub type Folder<'a> = BTreeMap<&'a str, &'a [u8]>;

/// Returns the files whose paths start with `prefix`, without it.
pub fn below<'a>(folder: &Folder<'a>, prefix: &str) -> Folder<'a> {
    let from_prefix = folder.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
    from_prefix.map_while(|(path, bytes)| Some((path.strip_prefix(prefix)?, *bytes))).collect()
}

/// Files by path. Every path is relative, has `/` between its names, and has no `.` or `..`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Files {
    by_path: BTreeMap<String, Vec<u8>>,
    bytes: usize,
}

impl Files {
    /// Adds a file, unless its path is unsafe or taken, or it exceeds a limit.
    pub fn add(&mut self, path: &str, content: Vec<u8>) -> Result<(), Error> {
        let path = checked_path(path.as_bytes())?;
        let shown = || shorten(path).into_owned();
        if path.is_empty() || path.ends_with('/') {
            return Err(Error::BadPath(shown(), "has an empty name"));
        }
        if content.len() > MAX_FILE_BYTES {
            return Err(Error::FileTooLarge(shown()));
        }
        if self.bytes + content.len() > MAX_UNPACKED_BYTES {
            return Err(Error::UnpacksTooLarge);
        }
        if self.by_path.len() >= MAX_ENTRIES {
            return Err(Error::TooManyEntries);
        }
        if self.by_path.contains_key(path) {
            return Err(Error::Repeated(shown()));
        }
        let as_folder = format!("{path}/");
        if self.by_path.range(as_folder.clone()..).next().is_some_and(|(next, _)| next.starts_with(&as_folder)) {
            return Err(Error::FileAndFolder(shown()));
        }
        let mut parents = path.match_indices('/').filter_map(|(end, _)| path.get(..end));
        if let Some(parent) = parents.find(|parent| self.by_path.contains_key(*parent)) {
            return Err(Error::FileAndFolder(shorten(parent).into_owned()));
        }
        self.bytes += content.len();
        self.by_path.insert(path.to_owned(), content);
        Ok(())
    }

    /// Returns the content of a file.
    pub fn get(&self, path: &str) -> Option<&[u8]> {
        self.by_path.get(path).map(Vec::as_slice)
    }

    /// Returns every path with its content, in the order of the paths.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.by_path.iter().map(|(path, content)| (path.as_str(), content.as_slice()))
    }

    pub(crate) fn root(&self) -> Folder<'_> {
        self.iter().collect()
    }

    /// Keeps the files whose paths start with `prefix`, which ends in `/`, and removes it from them.
    pub(crate) fn into_folder(self, prefix: &str) -> Files {
        let inside = |(path, content): (String, Vec<u8>)| Some((path.strip_prefix(prefix)?.to_owned(), content));
        let by_path: BTreeMap<_, _> = self.by_path.into_iter().filter_map(inside).collect();
        Files { bytes: by_path.values().map(Vec::len).sum(), by_path }
    }

    pub(super) fn without_top_folder(self) -> Files {
        // The archivers of macOS put attributes beside the folder that was packed.
        let mut paths = self.by_path.keys().filter(|path| !path.starts_with("__MACOSX/") && !path.starts_with("._"));
        let top = paths.next().and_then(|path| path.split_once('/')).map(|(top, _)| format!("{top}/"));
        match top.filter(|top| paths.all(|path| path.starts_with(top))) {
            Some(top) => self.into_folder(&top),
            None => self,
        }
    }
}

impl fmt::Debug for Files {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_list().entries(self.by_path.keys()).finish()
    }
}

/// Returns the path of a file or a folder without any leading `./`, if it cannot lead out of the archive.
pub(super) fn checked_path(path: &[u8]) -> Result<&str, Error> {
    let refuse = |reason| Err(Error::BadPath(shorten(&String::from_utf8_lossy(path)).into_owned(), reason));
    let Ok(text) = str::from_utf8(path) else { return refuse("is not UTF-8") };
    let text = if text == "." { "" } else { text.trim_start_matches("./") };
    if text.len() > MAX_PATH_BYTES {
        return refuse("is too long");
    }
    if matches!(text.as_bytes(), [b'/', ..] | [_, b':', b'/', ..]) {
        return refuse("is absolute");
    }
    if text.contains('\\') {
        return refuse("has a backslash; names are separated by /");
    }
    if text.contains(char::is_control) {
        return refuse("has a control character");
    }
    for name in text.split_terminator('/') {
        match name {
            ".." => return refuse("has .., which could lead out of the package"),
            "" | "." => return refuse("has an empty name"),
            _ if name.len() > MAX_NAME_BYTES => return refuse("is too long"),
            _ => {}
        }
    }
    Ok(text)
}
