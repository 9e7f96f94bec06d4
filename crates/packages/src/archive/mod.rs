//! Zip and tgz archives, unpacked into memory within fixed limits.

mod files;
mod tgz;
mod zip;

use std::io::Read;

pub use files::Files;
pub(crate) use files::{Folder, below};
pub use zip::pack;

/// The specification's limit on the size of an archive.
pub const MAX_ARCHIVE_BYTES: usize = 4 << 20;
/// The size limit of all files together, once unpacked.
pub const MAX_UNPACKED_BYTES: usize = 32 << 20;
/// The size limit of one file, once unpacked.
pub const MAX_FILE_BYTES: usize = 8 << 20;
/// An archive may have this many files and folders.
pub const MAX_ENTRIES: usize = 5000;
/// The length limit of a path.
pub const MAX_PATH_BYTES: usize = 512;

/// Why an archive or a set of files is refused. A path in an error is shortened.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the archive is larger than {} MiB", MAX_ARCHIVE_BYTES >> 20)]
    TooLarge,
    #[error("the files take more than {} MiB once unpacked", MAX_UNPACKED_BYTES >> 20)]
    UnpacksTooLarge,
    #[error("{0:?} is larger than {limit} MiB", limit = MAX_FILE_BYTES >> 20)]
    FileTooLarge(String),
    #[error("there are more than {MAX_ENTRIES} files and folders")]
    TooManyEntries,
    #[error("this is neither a zip nor a tgz archive")]
    UnknownFormat,
    #[error("the archive is damaged: {0}")]
    Damaged(String),
    #[error("{0:?} is a link, and a package may hold only files and folders")]
    Link(String),
    #[error("{0:?} is neither a plain file nor a folder")]
    Special(String),
    #[error("{0:?} is encrypted, or compressed by another method than deflate")]
    Unreadable(String),
    #[error("the path {0:?} {1}")]
    BadPath(String, &'static str),
    #[error("the name {0:?} is repeated")]
    Repeated(String),
    #[error("{0:?} is both a file and a folder")]
    FileAndFolder(String),
}

fn damaged(cause: impl ToString) -> Error {
    Error::Damaged(machinery::field::shorten(&cause.to_string()).into_owned())
}

/// Unpacks a zip or a tgz archive. If one folder holds everything, the paths start inside it.
pub fn unpack(archive: &[u8]) -> Result<Files, Error> {
    let mut room = MAX_UNPACKED_BYTES;
    unpack_within(archive, &mut room)
}

/// Works like [`unpack`], and takes what it decompresses from `room`, whether or not it succeeds.
pub(crate) fn unpack_within(archive: &[u8], room: &mut usize) -> Result<Files, Error> {
    let files = match archive {
        _ if archive.len() > MAX_ARCHIVE_BYTES => Err(Error::TooLarge),
        [b'P', b'K', ..] => zip::unpack(archive, room),
        [0x1f, 0x8b, ..] => tgz::unpack(archive, room),
        _ => Err(Error::UnknownFormat),
    };
    files.map(Files::without_top_folder)
}

/// Reads to the end, or to one byte past `limit`. The sizes that an archive declares are never trusted.
fn read_at_most(reader: impl Read, limit: usize, room: &mut usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let read = reader.take(limit.min(*room) as u64 + 1).read_to_end(&mut bytes);
    let left = room.checked_sub(bytes.len());
    *room = left.unwrap_or(0);
    left.ok_or(Error::UnpacksTooLarge)?;
    read.map_err(damaged)?;
    bytes.shrink_to_fit();
    Ok(bytes)
}
