//! Reading tar archives that are compressed with gzip, as charts are.

use std::io::Read;

use flate2::bufread::MultiGzDecoder;
use machinery::field::shorten;
use tar::{Archive, EntryType};

use super::files::checked_path;
use super::{Error, Files, MAX_ENTRIES, MAX_UNPACKED_BYTES, damaged, read_at_most};

pub fn unpack(bytes: &[u8], room: &mut usize) -> Result<Files, Error> {
    // The tar crate reads long names and attributes whole, so the limit is applied before it sees anything.
    let tar = read_at_most(MultiGzDecoder::new(bytes), MAX_UNPACKED_BYTES, room)?;
    let mut archive = Archive::new(tar.as_slice());
    let mut files = Files::default();
    for (index, entry) in archive.entries().map_err(damaged)?.enumerate() {
        if index >= MAX_ENTRIES {
            return Err(Error::TooManyEntries);
        }
        let mut entry = entry.map_err(damaged)?;
        let entry_type = entry.header().entry_type();
        if entry_type == EntryType::XGlobalHeader {
            continue;
        }
        let path = checked_path(&entry.path_bytes())?.to_owned();
        match entry_type {
            EntryType::Directory => continue,
            EntryType::Regular => {}
            EntryType::Symlink | EntryType::Link => return Err(Error::Link(shorten(&path).into_owned())),
            _ => return Err(Error::Special(shorten(&path).into_owned())),
        }
        let mut content = Vec::new();
        if entry.read_to_end(&mut content).map_err(damaged)? as u64 != entry.size() {
            return Err(damaged("it ends inside a file"));
        }
        content.shrink_to_fit();
        files.add(&path, content)?;
    }
    Ok(files)
}
