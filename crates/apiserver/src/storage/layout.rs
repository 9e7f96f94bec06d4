//! The layout of keys in the backend.

use std::ops::Range;

use bytes::Bytes;

use super::backend::{Change, Write};
use super::{OpenError, Tagger};

/// The version of this layout and of the values in it.
pub const FORMAT: &str = "1";

// These keys cannot collide with those of objects: a group is a DNS name, so it never starts with an underscore.
const FORMAT_NAME: &str = "_format";
const MARKER_NAME: &str = "_marker";
const IDENTITY_NAME: &str = "_identity";
const FENCE_NAME: &str = "_fence";
const UNCOUNTED_NAME: &str = "_uncounted";
/// The folder of the chunks of attachments. It sorts after every group, so that the cache's range can end before it.
const CHUNKS_FOLDER: &str = "~chunks";

/// What a backend key holds. For an object, `collection` is `GROUP/PLURAL` and `key` is the rest.
#[derive(Debug, PartialEq, Eq)]
pub enum KeyKind<'a> {
    Format,
    Marker,
    Identity,
    Object { collection: &'a str, key: &'a str },
    Other,
}

impl<'a> KeyKind<'a> {
    /// Classifies a key from which the prefix has been removed.
    pub fn of_relative_key(name: &'a str) -> Self {
        match name {
            FORMAT_NAME => KeyKind::Format,
            MARKER_NAME => KeyKind::Marker,
            IDENTITY_NAME => KeyKind::Identity,
            name => {
                let second_slash = name.match_indices('/').nth(1).map(|(index, _)| index);
                let parts = second_slash.and_then(|index| name.get(..index).zip(name.get(index + 1..)));
                parts.map_or(KeyKind::Other, |(collection, key)| KeyKind::Object { collection, key })
            }
        }
    }
}

/// Builds and classifies the keys under one prefix.
#[derive(Clone)]
pub struct Layout {
    /// The prefix, with a slash at each end.
    root: String,
    /// Computes the tags of each object that is decoded for the cache.
    pub tagger: Tagger,
}

impl Layout {
    /// Fails if the prefix is empty.
    pub fn new(prefix: &str) -> Result<Self, OpenError> {
        match prefix.trim_matches('/') {
            // With an empty prefix, the store would load all of Kubernetes' keys from a shared etcd.
            "" => Err(OpenError::EmptyPrefix),
            folder => Ok(Layout { root: format!("/{folder}/"), tagger: Tagger::NONE }),
        }
    }

    /// Returns `GROUP/PLURAL`, with `core` for the core group.
    pub fn collection_name(group: &str, plural: &str) -> String {
        format!("{}/{plural}", if group.is_empty() { "core" } else { group })
    }

    /// The key that holds the store's [`FORMAT`].
    pub fn format_key(&self) -> Bytes {
        self.key(FORMAT_NAME)
    }

    /// The marker key, which every write also puts.
    pub fn marker_key(&self) -> Bytes {
        self.key(MARKER_NAME)
    }

    /// The key that holds the store's identity.
    pub fn identity_key(&self) -> Bytes {
        self.key(IDENTITY_NAME)
    }

    /// A key that is written only to advance the revision.
    pub fn fence_key(&self) -> Bytes {
        self.key(FENCE_NAME)
    }

    /// The backend key of an object.
    pub fn object_key(&self, collection: &str, key: &str) -> Bytes {
        format!("{}{collection}/{key}", self.root).into()
    }

    /// Puts the prefix before `name`.
    pub fn key(&self, name: &str) -> Bytes {
        format!("{}{name}", self.root).into()
    }

    /// The range of all keys under the prefix.
    pub fn all_keys(&self) -> Range<Bytes> {
        self.key("")..end_of_folder(&self.root).into()
    }

    /// The range of the keys that the cache lists and watches, which are all but the chunks of attachments.
    pub fn cached_keys(&self) -> Range<Bytes> {
        self.key("")..self.key(CHUNKS_FOLDER)
    }

    /// The key of one chunk of an attachment. The keys in a folder sort by their index.
    pub fn chunk_key(&self, folder: &str, index: usize) -> Bytes {
        self.key(&format!("{CHUNKS_FOLDER}/{folder}/{index:06}"))
    }

    /// The range of the chunks in a folder and below it.
    pub fn chunks_in(&self, folder: &str) -> Range<Bytes> {
        let folder = format!("{}{CHUNKS_FOLDER}/{folder}/", self.root);
        let end = end_of_folder(&folder).into();
        folder.into()..end
    }

    /// Whether a key, from which the prefix has been removed, lies past the [cached keys](Self::cached_keys).
    pub fn is_uncached(name: &str) -> bool {
        name >= CHUNKS_FOLDER
    }

    /// The range of a collection's keys, or of those in one namespace, that follow `after`. The range's start may be
    /// past its end.
    pub fn objects(&self, collection: &str, namespace: Option<&str>, after: Option<&str>) -> Range<Bytes> {
        let folder = match namespace {
            None | Some("") => format!("{}{collection}/", self.root),
            Some(namespace) => format!("{}{collection}/{namespace}/", self.root),
        };
        let end = end_of_folder(&folder).into();
        let resume = after.map(|key| self.object_key(collection, &format!("{key}\0")));
        Bytes::from(folder).max(resume.unwrap_or_default())..end
    }

    /// Tells what a backend key holds.
    pub fn classify<'a>(&self, key: &'a [u8]) -> KeyKind<'a> {
        let name = key.strip_prefix(self.root.as_bytes()).and_then(|name| str::from_utf8(name).ok());
        KeyKind::of_relative_key(name.unwrap_or_default())
    }

    /// Builds a write that also puts the marker key. The marker's value is random, so that the histories before and
    /// after a restore differ even where their revisions are the same.
    pub fn write(&self, key: Bytes, change: Change) -> Write {
        let marker_value = format!("{:016x}", rand::random::<u64>()).into();
        Write {
            key,
            change,
            marker_key: self.marker_key(),
            marker_value,
            expected_marker_value: None,
            min_marker_version: 0,
        }
    }

    /// Builds a write that puts another key instead of the marker, so that it does not add to the store's count of
    /// writes. Use it only for a key that the cache does not hold.
    pub fn uncounted_write(&self, key: Bytes, change: Change) -> Write {
        Write { marker_key: self.key(UNCOUNTED_NAME), marker_value: Bytes::new(), ..self.write(key, change) }
    }
}

/// Returns the first key after all those that start with `folder/`. In ASCII, `0` follows `/`.
pub fn end_of_folder(folder: &str) -> String {
    format!("{}0", folder.strip_suffix('/').unwrap_or(folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_classified_by_their_path() {
        let layout = Layout::new("oam/").unwrap();
        let key = layout.object_key(&Layout::collection_name("", "pods"), "ns/a");
        assert_eq!(key, "/oam/core/pods/ns/a");
        assert_eq!(layout.classify(&key), KeyKind::Object { collection: "core/pods", key: "ns/a" });
        assert_eq!(layout.classify(b"/oam/_marker"), KeyKind::Marker);
        assert_eq!(layout.classify(b"/oam/_format"), KeyKind::Format);
        for key in [&b"/oam/_fence"[..], b"/oam/a/b", b"/oam/a/b/\xff", b"/oam2/a/b/c"] {
            assert_eq!(layout.classify(key), KeyKind::Other);
        }
        assert!(Layout::new("/").is_err());
    }

    #[test]
    fn a_page_cannot_leave_its_namespace() {
        let layout = Layout::new("/oam").unwrap();
        let keys = |after| layout.objects("g/p", Some("ns"), Some(after));
        assert_eq!(keys("../x"), Bytes::from("/oam/g/p/ns/")..Bytes::from("/oam/g/p/ns0"));
        assert_eq!(keys("ns/a").start, "/oam/g/p/ns/a\0");
        assert!(keys("other/a").is_empty());
    }

    #[test]
    fn fuzz_keys() {
        let layout = Layout::new("/oam").unwrap();
        let all_keys = layout.all_keys();
        let folder = layout.objects("g/p", Some("ns"), None);
        fuzz::Fuzzer::new(["/oam/g/p/ns/a", "/oam/_marker", "ns/a"], "/ .. 0 _format /oam ns").bytes(move |input| {
            let page = layout.objects("g/p", Some("ns"), Some(&String::from_utf8_lossy(input)));
            assert!(page.start >= folder.start && page.end == folder.end);
            let KeyKind::Object { collection, key } = layout.classify(input) else { return false };
            assert!(layout.object_key(collection, key) == input && all_keys.contains(&Bytes::copy_from_slice(input)));
            true
        });
    }
}
