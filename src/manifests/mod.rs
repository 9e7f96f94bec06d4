//! Reads Kubernetes objects from files as kubectl does, and reports problems at the line and column of their fields.

mod documents;
mod lists;
mod origin;
pub mod recognize;
pub mod report;
mod sources;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use machinery::decode::{Decoded, Extent};

use self::origin::SourceMapCache;
pub use self::origin::{Location, Origin};
pub use self::sources::{Source, sources};

const MAX_FILE_BYTES: usize = 64 << 20;
/// All files together may have this many objects and unreadable documents.
const MAX_ENTRIES: usize = 200_000;
/// All files together may have this much text and [`Extent`], which counts what aliases expand to.
const MAX_TOTAL_BYTES: usize = 512 << 20;

/// A document or an item of a List. It is not null, but need not be an object.
pub struct Manifest {
    pub content: Decoded,
    pub origin: Origin,
}

/// A document that cannot be read. The other documents of its file are still read.
#[derive(Debug)]
pub struct Unreadable {
    pub location: Location,
    pub message: String,
}

/// The result of reading one document or one item of a List.
pub type Entry = Result<Manifest, Unreadable>;

/// A failure that stops all reading.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {0}: {1}")]
    Io(String, std::io::Error),
    #[error(transparent)]
    Package(#[from] crate::service_packages::files::ReadError),
    #[error("{0} is larger than {limit} MiB; split it", limit = MAX_FILE_BYTES >> 20)]
    FileTooLarge(String),
    #[error("{0} takes the input past {1} {2}; give fewer files at a time")]
    TooMuch(String, usize, &'static str),
}

/// Reads files, and applies one set of limits to all of them together.
#[derive(Default)]
pub struct Reader {
    entries: usize,
    bytes: usize,
    source_map_cache: SourceMapCache,
}

impl Reader {
    /// Returns all entries of a file. A package has none.
    pub fn read(&mut self, source: &Source) -> Result<Vec<Entry>, Error> {
        if source.package().is_some() {
            return Ok(Vec::new());
        }
        self.parse(source.name().into(), &source.bytes()?)
    }

    /// Passes each entry of a file to `sink`. Unlike [`Reader::read`], this holds only one decoded document at a time.
    pub fn read_into(&mut self, source: &Source, sink: &mut Sink<'_>) -> Result<(), Error> {
        self.parse_into(source.name().into(), &source.bytes()?, sink)
    }

    /// Returns all entries of a text. `file` is the name that messages use.
    pub fn parse(&mut self, file: Rc<str>, bytes: &[u8]) -> Result<Vec<Entry>, Error> {
        let mut entries = Vec::new();
        self.parse_into(file, bytes, &mut |entry| {
            entries.push(entry);
            Ok(())
        })?;
        Ok(entries)
    }

    fn parse_into(&mut self, file: Rc<str>, bytes: &[u8], sink: &mut Sink<'_>) -> Result<(), Error> {
        self.bytes += bytes.len();
        documents::each(&file, bytes, &self.source_map_cache, &mut |document| {
            lists::each_object(document, &mut |entry| {
                self.entries += 1;
                self.bytes += entry.as_ref().map_or(0, |manifest| Extent::of(&manifest.content.value).bytes);
                if self.entries > MAX_ENTRIES {
                    return Err(Error::TooMuch(file.to_string(), MAX_ENTRIES, "objects"));
                }
                if self.bytes > MAX_TOTAL_BYTES {
                    return Err(Error::TooMuch(file.to_string(), MAX_TOTAL_BYTES >> 20, "MiB"));
                }
                sink(entry)
            })
        })
    }
}

/// Receives entries as they are read. It stops the reading by returning an error.
pub type Sink<'a> = dyn FnMut(Entry) -> Result<(), Error> + 'a;
