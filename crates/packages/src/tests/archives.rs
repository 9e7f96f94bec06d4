//! What an archive may hold.

use std::io::Write;

use rawzip::ZipArchiveWriter;
use rawzip::path::EntryPath;

use super::*;
use crate::archive::{
    Error, MAX_ARCHIVE_BYTES, MAX_ENTRIES, MAX_FILE_BYTES, MAX_UNPACKED_BYTES, pack, unpack, unpack_within,
};

const FILE: u32 = 0o100_644;

/// Returns an uncompressed zip archive whose names and modes are not checked.
pub fn raw_zip<'a>(entries: impl IntoIterator<Item = (&'a str, u32, &'a [u8])>) -> Vec<u8> {
    let mut archive = ZipArchiveWriter::new(Vec::new());
    for (path, mode, content) in entries {
        let (mut entry, config) =
            archive.new_file(EntryPath::verbatim(path.as_bytes())).unix_permissions(mode).start().unwrap();
        let mut writer = config.wrap(&mut entry);
        writer.write_all(content).unwrap();
        let (_, descriptor) = writer.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap()
}

fn refusal(paths: &[&str]) -> String {
    unpack(&raw_zip(paths.iter().map(|path| (*path, FILE, &b"x"[..])))).unwrap_err().to_string()
}

#[test]
fn both_formats_give_the_files_inside_their_folder() {
    let files = files(&format!("{OPERATOR}\n== system:role/é.yaml"));
    assert_eq!(unpack(&pack("top", &files).unwrap()).unwrap(), files);
    assert_eq!(unpack(&tgz(&files)).unwrap(), files);
    assert_eq!(unpack(&raw_zip(files.iter().map(|(path, content)| (path, FILE, content)))).unwrap(), files);
}

#[test]
fn unsafe_and_repeated_names_are_refused() {
    for (paths, wanted) in [
        (&["a/../../b"][..], "has .."),
        (&["/a"], "is absolute"),
        (&["C:/a"], "is absolute"),
        (&["a\\b"], "backslash"),
        (&["a//b"], "empty name"),
        (&["a\nb"], "control character"),
        (&["a", "./a"], "is repeated"),
        (&["a", "a/b"], "both a file and a folder"),
        (&["a/b", "a"], "both a file and a folder"),
    ] {
        assert!(refusal(paths).contains(wanted), "{paths:?}: {}", refusal(paths));
    }
}

#[test]
fn links_and_devices_are_refused() {
    assert_eq!(unpack(&raw_zip([("a", 0o120_777, &b"b"[..])])), Err(Error::Link("a".into())));
    for (kind, wanted) in
        [(b'1', Error::Link("a".into())), (b'2', Error::Link("a".into())), (b'6', Error::Special("a".into()))]
    {
        let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        let mut header = tar::Header::new_gnu();
        header.set_size(0);
        header.set_entry_type(tar::EntryType::new(kind));
        tar.append_data(&mut header, "a", &[][..]).unwrap();
        assert_eq!(unpack(&tar.into_inner().unwrap().finish().unwrap()), Err(wanted));
    }
}

#[test]
fn every_limit_is_enforced() {
    assert_eq!(unpack(&vec![0; MAX_ARCHIVE_BYTES + 1]), Err(Error::TooLarge));
    assert_eq!(unpack(b"name: a"), Err(Error::UnknownFormat));
    let names: Vec<String> = (0..=MAX_ENTRIES).map(|index| index.to_string()).collect();
    assert_eq!(unpack(&raw_zip(names.iter().map(|name| (&**name, FILE, &[][..])))), Err(Error::TooManyEntries));
    for archive in [pack("top", &files(OPERATOR)).unwrap(), tgz(&files(OPERATOR))] {
        assert_eq!(unpack_within(&archive, &mut 1000), Err(Error::UnpacksTooLarge));
        assert!(matches!(unpack(&archive[..archive.len() - 30]), Err(Error::Damaged(_))));
    }
    let mut large = Files::default();
    assert_eq!(large.add("a", vec![0; MAX_FILE_BYTES + 1]), Err(Error::FileTooLarge("a".into())));
    for name in names.iter().take(MAX_UNPACKED_BYTES / MAX_FILE_BYTES) {
        large.add(name, vec![0; MAX_FILE_BYTES]).unwrap();
    }
    assert_eq!(large.add("a", vec![0]), Err(Error::UnpacksTooLarge));
}

#[test]
fn a_changed_byte_is_noticed() {
    let mut archive = raw_zip([("a", FILE, &b"content"[..])]);
    let at = archive.windows(7).position(|bytes| bytes == b"content").unwrap();
    archive[at] = b'C';
    assert!(matches!(unpack(&archive), Err(Error::Damaged(_))));
}
