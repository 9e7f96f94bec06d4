//! Reading and writing zip archives.

use std::io::{self, Write};

use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;
use machinery::field::shorten;
use rawzip::path::EntryPath;
use rawzip::time::UtcDateTime;
use rawzip::{CompressionMethod, ZipArchive, ZipArchiveWriter};

use super::files::checked_path;
use super::{Error, Files, MAX_ARCHIVE_BYTES, MAX_ENTRIES, MAX_FILE_BYTES, damaged, read_at_most};

/// The bits of a Unix mode that give the type of a file, and their values.
const FILE_TYPE: u32 = 0o170_000;
const PLAIN_FILE: u32 = 0o100_000;
const FOLDER: u32 = 0o040_000;
/// Every file is dated 2 January 1980, which a zip archive can express in any time zone.
const FIXED_TIME: i64 = 315_619_200;

pub fn unpack(bytes: &[u8], room: &mut usize) -> Result<Files, Error> {
    let archive = ZipArchive::from_slice(bytes).map_err(damaged)?;
    let mut entries = archive.entries();
    let mut files = Files::default();
    let mut count = 0;
    let mut compressed_bytes = 0;
    while let Some(entry) = entries.next_entry().map_err(damaged)? {
        count += 1;
        if count > MAX_ENTRIES {
            return Err(Error::TooManyEntries);
        }
        let path = checked_path(entry.file_path().as_bytes())?;
        let shown = || shorten(path).into_owned();
        match entry.mode().value() & FILE_TYPE {
            _ if entry.mode().is_symlink() => return Err(Error::Link(shown())),
            _ if entry.is_dir() => continue,
            0 | PLAIN_FILE => {}
            FOLDER => continue,
            _ => return Err(Error::Special(shown())),
        }
        if entry.uncompressed_size_hint() > MAX_FILE_BYTES as u64 {
            return Err(Error::FileTooLarge(shown()));
        }
        let stored = archive.get_entry(entry.wayfinder()).map_err(damaged)?;
        // Entries that share their data would have it decompressed once for each of them.
        compressed_bytes += stored.data().len();
        if compressed_bytes > bytes.len() {
            return Err(damaged("its files overlap"));
        }
        // Other programs go by this second copy of the name, and would see another package than we do.
        if stored.local_header().file_path().as_bytes() != entry.file_path().as_bytes() {
            return Err(damaged(format_args!("{:?} has two different names", shown())));
        }
        let content = match entry.compression_method() {
            _ if entry.flags().is_encrypted() => return Err(Error::Unreadable(shown())),
            CompressionMethod::STORE => read_at_most(stored.verifying_reader(stored.data()), MAX_FILE_BYTES, room),
            CompressionMethod::DEFLATE => {
                read_at_most(stored.verifying_reader(DeflateDecoder::new(stored.data())), MAX_FILE_BYTES, room)
            }
            _ => return Err(Error::Unreadable(shown())),
        };
        files.add(path, content?)?;
    }
    if archive.entries_hint() != count as u64 {
        return Err(damaged("its directory lists another number of files than it has"));
    }
    Ok(files)
}

/// Packs files into a zip archive, inside one folder. The same files always give the same bytes.
pub fn pack(folder: &str, files: &Files) -> Result<Vec<u8>, Error> {
    let mut archive = ZipArchiveWriter::new(Vec::new());
    for (path, content) in files.iter() {
        write(&mut archive, &format!("{folder}/{path}"), content).map_err(damaged)?;
    }
    let bytes = archive.finish().map_err(damaged)?;
    if bytes.len() > MAX_ARCHIVE_BYTES { Err(Error::TooLarge) } else { Ok(bytes) }
}

fn write(archive: &mut ZipArchiveWriter<Vec<u8>>, path: &str, content: &[u8]) -> io::Result<()> {
    // The writer would take all that is before a colon for a drive, and drop it.
    let path = if path.contains(':') { EntryPath::verbatim(path.as_bytes()) } else { EntryPath::conformant(path) };
    let file = archive.new_file(path).compression_method(CompressionMethod::DEFLATE).unix_permissions(0o644);
    let (mut entry, config) =
        file.last_modified(UtcDateTime::from_unix(FIXED_TIME)).start().map_err(io::Error::other)?;
    let mut writer = config.wrap(DeflateEncoder::new(&mut entry, Compression::default()));
    writer.write_all(content)?;
    let (encoder, descriptor) = writer.finish().map_err(io::Error::other)?;
    encoder.finish()?;
    entry.finish(descriptor).map(drop).map_err(io::Error::other)
}
