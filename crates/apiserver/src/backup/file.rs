//! The backup file. It has one JSON value per line: a header, the objects, and a trailer with their checksum.

use std::io::{self, BufRead, Read, Write};

use aws_lc_rs::digest::{Context, SHA256};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use machinery::encoded::Revision;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::storage::{Identity, StoredObject};

const VERSION: u32 = 1;
/// The longest line, which is several times the largest value that etcd accepts by default.
const MAX_LINE_BYTES: u64 = 16 << 20;

/// Why a backup file cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// Reading the file failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The first line is not a backup's header.
    #[error("it does not begin with the header of a backup")]
    NotABackup,
    /// The header has a version that this build cannot read.
    #[error("it is a backup of version {0}, and this build reads only version {VERSION}: run a newer release")]
    UnsupportedVersion(u32),
    /// The line with this number cannot be parsed, or follows the trailer.
    #[error("line {0} is cut short or damaged")]
    Damaged(u64),
    /// The file ends after the line with this number, and has no trailer.
    #[error("it ends after line {0}, without its trailer")]
    Truncated(u64),
    /// The objects do not match the trailer's checksum.
    #[error("its objects are not those that were exported: the checksum differs")]
    ChecksumMismatch,
}

/// The first line of the file.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    oam_backup: u32,
    #[serde(default)]
    revision: Revision,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    store: Option<Identity>,
}

/// A line after the header. It holds either an object with its key, or the trailer's checksum.
#[derive(Default, Serialize, Deserialize)]
struct Line<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    object: Option<&'a RawValue>,
    /// The value in base64, which is used instead of `object` if the value is not one line of JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sha256: Option<String>,
}

/// The checksum covers keys and values rather than lines, so that a change of line endings does no harm.
#[derive(Clone)]
struct Checksum(Context);

impl Checksum {
    fn new() -> Self {
        Checksum(Context::new(&SHA256))
    }

    fn add(&mut self, object: &StoredObject) {
        for part in [object.key.as_bytes(), &object.value] {
            self.0.update(&(part.len() as u64).to_be_bytes());
            self.0.update(part);
        }
    }

    fn finish(self) -> String {
        STANDARD.encode(self.0.finish())
    }
}

/// Writes a backup file.
pub struct BackupWriter<W> {
    out: W,
    checksum: Checksum,
}

impl<W: Write> BackupWriter<W> {
    /// Writes the header, with the revision of the objects and the identity of their store.
    pub fn new(mut out: W, revision: Revision, store: Option<Identity>) -> io::Result<Self> {
        write_line(&mut out, &Header { oam_backup: VERSION, revision, store })?;
        Ok(BackupWriter { out, checksum: Checksum::new() })
    }

    /// Writes one object.
    pub fn add(&mut self, stored: &StoredObject) -> io::Result<()> {
        self.checksum.add(stored);
        let is_exact = |json: &&RawValue| {
            json.get().len() == stored.value.len() && json.get().starts_with('{') && !json.get().contains(['\n', '\r'])
        };
        let object = serde_json::from_slice(&stored.value).ok().filter(is_exact);
        let base64 = object.is_none().then(|| STANDARD.encode(&stored.value));
        write_line(&mut self.out, &Line { key: Some(stored.key.clone()), object, base64, sha256: None })
    }

    /// Writes the trailer, without which the file cannot be imported.
    pub fn finish(mut self) -> io::Result<()> {
        write_line(&mut self.out, &Line { sha256: Some(self.checksum.finish()), ..Line::default() })?;
        self.out.flush()
    }
}

fn write_line(out: &mut impl Write, line: &impl Serialize) -> io::Result<()> {
    let mut text = serde_json::to_vec(line)?;
    text.push(b'\n');
    if text.len() as u64 >= MAX_LINE_BYTES {
        return Err(io::Error::other(format!("an object takes more than {MAX_LINE_BYTES} bytes")));
    }
    out.write_all(&text)
}

/// Reads a backup file.
pub struct BackupReader<R> {
    input: R,
    line: Vec<u8>,
    number: u64,
    checksum: Checksum,
    /// The identity of the store that was exported, if it had one.
    pub identity: Option<Identity>,
}

impl<R: BufRead> BackupReader<R> {
    /// Reads and checks the header.
    pub fn new(input: R) -> Result<Self, FileError> {
        let mut reader = BackupReader { input, line: Vec::new(), number: 0, checksum: Checksum::new(), identity: None };
        reader.advance()?;
        match serde_json::from_slice(reader.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&reader.line)) {
            Ok(Header { oam_backup: VERSION, store, .. }) => Ok(BackupReader { identity: store, ..reader }),
            Ok(Header { oam_backup, .. }) => Err(FileError::UnsupportedVersion(oam_backup)),
            Err(_) => Err(FileError::NotABackup),
        }
    }

    /// Reads the next line that is not blank. Returns false at the end of the file.
    fn advance(&mut self) -> io::Result<bool> {
        loop {
            self.line.clear();
            if self.input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut self.line)? == 0 {
                return Ok(false);
            }
            self.number += 1;
            if !self.line.trim_ascii().is_empty() {
                return Ok(true);
            }
        }
    }

    /// Returns the next object, or `None` after the last one if the trailer's checksum matches.
    pub fn next(&mut self) -> Result<Option<StoredObject>, FileError> {
        if !self.advance()? {
            return Err(FileError::Truncated(self.number));
        }
        let damaged = FileError::Damaged(self.number);
        let (key, value) = match serde_json::from_slice(&self.line) {
            Ok(Line { key: Some(key), object: Some(object), .. }) => (key, object.get().as_bytes().to_vec()),
            Ok(Line { key: Some(key), base64: Some(text), .. }) => (key, STANDARD.decode(text).map_err(|_| damaged)?),
            Ok(Line { sha256: Some(sum), .. }) if sum != self.checksum.clone().finish() => {
                return Err(FileError::ChecksumMismatch);
            }
            Ok(Line { sha256: Some(_), .. }) => {
                return if self.advance()? { Err(FileError::Damaged(self.number)) } else { Ok(None) };
            }
            _ => return Err(damaged),
        };
        let stored = StoredObject { key, value: value.into() };
        self.checksum.add(&stored);
        Ok(Some(stored))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUES: [&[u8]; 7] = [b"{\"a\": \"\xc3\xa9\"}", b"{\n}", b" {}", b"null", b"", b"\xff{", b"{}"];

    fn written() -> String {
        let mut file = Vec::new();
        let mut writer = BackupWriter::new(&mut file, 7, None).unwrap();
        VALUES
            .iter()
            .for_each(|value| writer.add(&StoredObject { key: "g/p/\"\n".into(), value: (*value).into() }).unwrap());
        writer.finish().unwrap();
        String::from_utf8(file).unwrap()
    }

    fn read(file: &[u8]) -> Result<Vec<bytes::Bytes>, FileError> {
        let mut reader = BackupReader::new(file)?;
        std::iter::from_fn(|| reader.next().transpose()).map(|stored| Ok(stored?.value)).collect()
    }

    #[test]
    fn any_value_comes_back_exactly_even_from_a_file_saved_on_windows() {
        for file in [written(), format!("\u{feff}{}\r\n", written().replace('\n', "\r\n"))] {
            assert_eq!(read(file.as_bytes()).unwrap(), VALUES);
        }
    }

    #[test]
    fn a_file_that_is_cut_anywhere_or_changed_is_refused() {
        let file = written();
        for length in 0..file.len() - 1 {
            assert!(read(&file.as_bytes()[..length]).is_err(), "{length}");
        }
        let refusal = |file: String| read(file.as_bytes()).unwrap_err();
        assert!(matches!(refusal(file.replace('é', "e")), FileError::ChecksumMismatch));
        assert!(matches!(refusal(file.replace("Backup\":1", "Backup\":2")), FileError::UnsupportedVersion(2)));
        assert!(matches!(refusal(file.repeat(2)), FileError::Damaged(10)));
    }
}
