//! The backup file: JSON lines, from a header through the objects to a trailer that vouches for them.

use std::io::{self, BufRead, Read, Write};

use aws_lc_rs::digest::{Context, SHA256};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use machinery::encoded::Revision;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::storage::{Identity, Stored};

const VERSION: u32 = 1;
/// Several times the largest value that etcd takes by default.
const MAX_LINE_BYTES: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it was not written by `oam-apiserver export`; if it is compressed, unpack it first")]
    Foreign,
    #[error("it is a backup of version {0}, and this build reads only version {VERSION}: run a newer release")]
    Newer(u32),
    #[error("line {0} is cut short or damaged")]
    Damaged(u64),
    #[error("it ends after line {0}, without its trailer")]
    CutShort(u64),
    #[error("its objects are not those that were exported: the checksum differs")]
    Altered,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    oam_backup: u32,
    #[serde(default)]
    revision: Revision,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    store: Option<Identity>,
}

/// An object, or else the trailer.
#[derive(Default, Serialize, Deserialize)]
struct Line<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    object: Option<&'a RawValue>,
    /// For a value that is not one line of JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sha256: Option<String>,
}

/// Of keys and values, not of lines, so that a change of line endings does no harm.
#[derive(Clone)]
struct Checksum(Context);

impl Checksum {
    fn new() -> Self {
        Checksum(Context::new(&SHA256))
    }

    fn add(&mut self, object: &Stored) {
        for part in [object.key.as_bytes(), &object.value] {
            self.0.update(&(part.len() as u64).to_be_bytes());
            self.0.update(part);
        }
    }

    fn finish(self) -> String {
        STANDARD.encode(self.0.finish())
    }
}

pub struct Writer<W> {
    out: W,
    checksum: Checksum,
}

impl<W: Write> Writer<W> {
    pub fn new(mut out: W, revision: Revision, store: Option<Identity>) -> io::Result<Self> {
        write_line(&mut out, &Header { oam_backup: VERSION, revision, store })?;
        Ok(Writer { out, checksum: Checksum::new() })
    }

    pub fn add(&mut self, stored: &Stored) -> io::Result<()> {
        self.checksum.add(stored);
        let is_exact = |json: &&RawValue| {
            json.get().len() == stored.value.len() && json.get().starts_with('{') && !json.get().contains(['\n', '\r'])
        };
        let object = serde_json::from_slice(&stored.value).ok().filter(is_exact);
        let base64 = object.is_none().then(|| STANDARD.encode(&stored.value));
        write_line(&mut self.out, &Line { key: Some(stored.key.clone()), object, base64, sha256: None })
    }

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

pub struct Reader<R> {
    input: R,
    line: Vec<u8>,
    number: u64,
    checksum: Checksum,
    /// Of the store that was exported, if it had one.
    pub identity: Option<Identity>,
}

impl<R: BufRead> Reader<R> {
    pub fn new(input: R) -> Result<Self, FileError> {
        let mut reader = Reader { input, line: Vec::new(), number: 0, checksum: Checksum::new(), identity: None };
        reader.advance()?;
        match serde_json::from_slice(reader.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&reader.line)) {
            Ok(Header { oam_backup: VERSION, store, .. }) => Ok(Reader { identity: store, ..reader }),
            Ok(Header { oam_backup, .. }) => Err(FileError::Newer(oam_backup)),
            Err(_) => Err(FileError::Foreign),
        }
    }

    /// Reads the next line that is not blank. False at the end.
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

    /// `None` after the last object, if the whole file was sound.
    pub fn next(&mut self) -> Result<Option<Stored>, FileError> {
        if !self.advance()? {
            return Err(FileError::CutShort(self.number));
        }
        let damaged = FileError::Damaged(self.number);
        let (key, value) = match serde_json::from_slice(&self.line) {
            Ok(Line { key: Some(key), object: Some(object), .. }) => (key, object.get().as_bytes().to_vec()),
            Ok(Line { key: Some(key), base64: Some(text), .. }) => (key, STANDARD.decode(text).map_err(|_| damaged)?),
            Ok(Line { sha256: Some(sum), .. }) if sum != self.checksum.clone().finish() => {
                return Err(FileError::Altered);
            }
            Ok(Line { sha256: Some(_), .. }) => {
                return if self.advance()? { Err(FileError::Damaged(self.number)) } else { Ok(None) };
            }
            _ => return Err(damaged),
        };
        let stored = Stored { key, value: value.into() };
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
        let mut writer = Writer::new(&mut file, 7, None).unwrap();
        VALUES.iter().for_each(|value| writer.add(&Stored { key: "g/p/\"\n".into(), value: (*value).into() }).unwrap());
        writer.finish().unwrap();
        String::from_utf8(file).unwrap()
    }

    fn read(file: &[u8]) -> Result<Vec<bytes::Bytes>, FileError> {
        let mut reader = Reader::new(file)?;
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
        assert!(matches!(refusal(file.replace('é', "e")), FileError::Altered));
        assert!(matches!(refusal(file.replace("Backup\":1", "Backup\":2")), FileError::Newer(2)));
        assert!(matches!(refusal(file.repeat(2)), FileError::Damaged(10)));
    }
}
