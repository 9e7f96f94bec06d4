//! Finds the files that the paths on a command line stand for.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::{Error, MAX_FILE_BYTES};

const STANDARD_INPUT: &str = "-";
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
/// One search looks at no more than this many files and folders.
const MAX_VISITED: usize = 1_000_000;

/// A file to read, or standard input.
#[derive(Debug)]
pub struct Source {
    path: PathBuf,
    /// The canonical path, which is the same for all paths to one file.
    pub canonical_path: PathBuf,
    /// The number of levels below the path on the command line, which is 0 if that path names the file.
    pub depth: usize,
}

impl Source {
    fn new(path: PathBuf, depth: usize) -> Source {
        // A pipe, such as a shell's `<(command)`, has no canonical path.
        let canonical = if path == Path::new(STANDARD_INPUT) { None } else { fs::canonicalize(&path).ok() };
        Source { canonical_path: canonical.unwrap_or_else(|| path.clone()), path, depth }
    }

    /// Returns the path if this is a service package, as an archive or as a folder in the package format.
    pub fn package(&self) -> Option<&Path> {
        (is_archive(&self.path) || is_package_folder(&self.path)).then_some(&self.path)
    }

    fn is_standard_input(&self) -> bool {
        self.path == Path::new(STANDARD_INPUT)
    }

    /// Returns the name that messages use.
    pub fn name(&self) -> String {
        if self.is_standard_input() { "<stdin>".to_owned() } else { self.path.display().to_string() }
    }

    /// Reads the whole content, within the size limit of a file.
    pub(super) fn bytes(&self) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        let limit = MAX_FILE_BYTES as u64 + 1;
        let read = match self.is_standard_input() {
            true => io::stdin().take(limit).read_to_end(&mut bytes),
            false => File::open(&self.path).and_then(|file| file.take(limit).read_to_end(&mut bytes)),
        };
        match read.map_err(|error| self.failed(error))? {
            ..=MAX_FILE_BYTES => Ok(bytes),
            _ => Err(Error::FileTooLarge(self.name())),
        }
    }

    fn failed(&self, error: io::Error) -> Error {
        Error::Io(self.name(), error)
    }
}

/// Returns each file once, in the order of their paths. A folder stands for the YAML and JSON files in it at any depth,
/// outside hidden folders. A package's folder is one source, and `-` stands for standard input.
pub fn sources(paths: &[PathBuf]) -> Result<Vec<Source>, Error> {
    let mut level: Vec<Source> = paths.iter().map(|path| Source::new(path.clone(), 0)).collect();
    let mut files = Vec::new();
    let mut seen = HashSet::new();
    let mut visited = 0;
    // The search is breadth-first, so that a file keeps its shortest path and a link back to a folder is not followed
    // again.
    while !level.is_empty() {
        level.sort_by(|a, b| a.path.cmp(&b.path));
        for source in std::mem::take(&mut level).into_iter().filter(|source| seen.insert(source.canonical_path.clone()))
        {
            if source.is_standard_input()
                || !fs::metadata(&source.path).map_err(|error| source.failed(error))?.is_dir()
                || is_package_folder(&source.path)
            {
                files.push(source);
                continue;
            }
            for entry in fs::read_dir(&source.path).map_err(|error| source.failed(error))? {
                let path = entry.map_err(|error| source.failed(error))?.path();
                visited += 1;
                if visited > MAX_VISITED {
                    return Err(Error::TooMuch(source.name(), MAX_VISITED, "files and folders"));
                }
                if is_wanted(&path) {
                    level.push(Source::new(path, source.depth + 1));
                }
            }
        }
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(files)
}

fn is_archive(path: &Path) -> bool {
    path.extension().is_some_and(|own| ["zip", "tgz"].iter().any(|each| own.eq_ignore_ascii_case(each)))
}

fn is_package_folder(path: &Path) -> bool {
    ["metadata.yaml", "lifecycle.yaml", "manifests"].iter().all(|name| path.join(name).exists())
}

fn is_wanted(path: &Path) -> bool {
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_manifest = path.extension().is_some_and(|own| EXTENSIONS.iter().any(|each| own.eq_ignore_ascii_case(each)));
    match fs::metadata(path) {
        Ok(found) if found.is_dir() => !is_hidden,
        // Opening a named pipe would wait for a writer.
        Ok(found) => found.is_file() && is_manifest,
        // A broken link is reported, unless it is hidden like an editor's lock.
        Err(_) => is_manifest && !is_hidden,
    }
}
