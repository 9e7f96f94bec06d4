//! Which backend key holds what.

use std::ops::Range;

use bytes::Bytes;

use super::backend::{Change, Write};
use super::{OpenError, Tagger};

/// The version of this layout and of the values in it.
pub const FORMAT: &str = "1";

// A group is a DNS name, so none starts with an underscore.
const FORMAT_NAME: &str = "_format";
const MARKER_NAME: &str = "_marker";
const IDENTITY_NAME: &str = "_identity";
const FENCE_NAME: &str = "_fence";
const UNCOUNTED_NAME: &str = "_uncounted";

#[derive(Debug, PartialEq, Eq)]
pub enum Place<'a> {
    Format,
    Marker,
    Identity,
    Object { collection: &'a str, key: &'a str },
    Other,
}

impl<'a> Place<'a> {
    /// `name` is a key without the prefix.
    pub fn of_name(name: &'a str) -> Self {
        match name {
            FORMAT_NAME => Place::Format,
            MARKER_NAME => Place::Marker,
            IDENTITY_NAME => Place::Identity,
            name => {
                let second_slash = name.match_indices('/').nth(1).map(|(index, _)| index);
                let parts = second_slash.and_then(|index| name.get(..index).zip(name.get(index + 1..)));
                parts.map_or(Place::Other, |(collection, key)| Place::Object { collection, key })
            }
        }
    }
}

#[derive(Clone)]
pub struct Layout {
    /// The prefix, with a slash at each end.
    root: String,
    pub tagger: Tagger,
}

impl Layout {
    pub fn new(prefix: &str) -> Result<Self, OpenError> {
        match prefix.trim_matches('/') {
            // The root of a shared etcd would take in all of Kubernetes.
            "" => Err(OpenError::EmptyPrefix),
            folder => Ok(Layout { root: format!("/{folder}/"), tagger: Tagger::NONE }),
        }
    }

    pub fn collection_name(group: &str, plural: &str) -> String {
        format!("{}/{plural}", if group.is_empty() { "core" } else { group })
    }

    pub fn format_key(&self) -> Bytes {
        self.key(FORMAT_NAME)
    }

    pub fn marker_key(&self) -> Bytes {
        self.key(MARKER_NAME)
    }

    pub fn identity_key(&self) -> Bytes {
        self.key(IDENTITY_NAME)
    }

    /// Written only to use up a revision.
    pub fn fence_key(&self) -> Bytes {
        self.key(FENCE_NAME)
    }

    pub fn object_key(&self, collection: &str, key: &str) -> Bytes {
        format!("{}{collection}/{key}", self.root).into()
    }

    pub fn key(&self, name: &str) -> Bytes {
        format!("{}{name}", self.root).into()
    }

    pub fn everything(&self) -> Range<Bytes> {
        self.key("")..end_of_folder(&self.root).into()
    }

    /// The keys of a collection, or of one namespace in it, that follow `after`. May be inverted.
    pub fn objects(&self, collection: &str, namespace: Option<&str>, after: Option<&str>) -> Range<Bytes> {
        let folder = match namespace {
            None | Some("") => format!("{}{collection}/", self.root),
            Some(namespace) => format!("{}{collection}/{namespace}/", self.root),
        };
        let end = end_of_folder(&folder).into();
        let resume = after.map(|key| self.object_key(collection, &format!("{key}\0")));
        Bytes::from(folder).max(resume.unwrap_or_default())..end
    }

    pub fn place<'a>(&self, key: &'a [u8]) -> Place<'a> {
        let name = key.strip_prefix(self.root.as_bytes()).and_then(|name| str::from_utf8(name).ok());
        Place::of_name(name.unwrap_or_default())
    }

    /// The marker's value is random so that two histories, before and after a restore, differ
    /// even where their revisions are the same.
    pub fn write(&self, key: Bytes, change: Change) -> Write {
        let marker_value = format!("{:016x}", rand::random::<u64>()).into();
        Write {
            key,
            change,
            marker_key: self.marker_key(),
            marker_value,
            marker_expected: None,
            least_marker_version: 0,
        }
    }

    /// Puts another key in the marker's place, so that the write does not count towards the store's progress.
    /// Only for a key that no cache holds.
    pub fn uncounted_write(&self, key: Bytes, change: Change) -> Write {
        Write { marker_key: self.key(UNCOUNTED_NAME), marker_value: Bytes::new(), ..self.write(key, change) }
    }
}

/// The first key past those that start with `folder/`: `0` follows `/` in ASCII.
pub fn end_of_folder(folder: &str) -> String {
    format!("{}0", folder.strip_suffix('/').unwrap_or(folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_placed_by_their_path() {
        let layout = Layout::new("oam/").unwrap();
        let key = layout.object_key(&Layout::collection_name("", "pods"), "ns/a");
        assert_eq!(key, "/oam/core/pods/ns/a");
        assert_eq!(layout.place(&key), Place::Object { collection: "core/pods", key: "ns/a" });
        assert_eq!(layout.place(b"/oam/_marker"), Place::Marker);
        assert_eq!(layout.place(b"/oam/_format"), Place::Format);
        for key in [&b"/oam/_fence"[..], b"/oam/a/b", b"/oam/a/b/\xff", b"/oam2/a/b/c"] {
            assert_eq!(layout.place(key), Place::Other);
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
        let (everything, folder) = (layout.everything(), layout.objects("g/p", Some("ns"), None));
        fuzz::Fuzzer::new(["/oam/g/p/ns/a", "/oam/_marker", "ns/a"], "/ .. 0 _format /oam ns").bytes(move |input| {
            let page = layout.objects("g/p", Some("ns"), Some(&String::from_utf8_lossy(input)));
            assert!(page.start >= folder.start && page.end == folder.end);
            let Place::Object { collection, key } = layout.place(input) else { return false };
            assert!(layout.object_key(collection, key) == input && everything.contains(&Bytes::copy_from_slice(input)));
            true
        });
    }
}
