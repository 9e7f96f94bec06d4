//! Reading a value as storage holds it. A restart does this for every object, so it takes one pass.

use std::fmt;

use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::{Encoded, FieldIndex, Key, MetadataFields, Revision, Undecodable};
use crate::decode::{FieldName, WantedFields, stored_json};

impl Encoded {
    /// Reads a value as storage holds it, and adds `revision` as its resourceVersion. Revision 0 stands for an object
    /// that was never stored, which gets none.
    pub fn from_stored(key: Key, revision: Revision, stored: &[u8]) -> Result<Self, Undecodable> {
        Ok(Self::with_excerpt(key, revision, stored, WantedFields::TEXT)?.0)
    }

    /// Reads a stored object, and also gives the wanted fields other than `apiVersion` and `metadata`.
    pub fn with_excerpt(
        key: Key,
        revision: Revision,
        stored: &[u8],
        wanted: WantedFields,
    ) -> Result<(Self, Value), Undecodable> {
        // The text is checked first, because serde_json accepts invalid UTF-8 in the values that it skips.
        let text = str::from_utf8(stored).map_err(|error| Undecodable { column: error.valid_up_to() + 1 })?;
        // If a wanted field has a number or an escape that can be skipped but not read, the object is served without an
        // excerpt.
        let fields = TopLevelFields::of(text, wanted).or_else(|_| TopLevelFields::of(text, WantedFields::TEXT))?;
        let span = |slice: &str| {
            let start = slice.as_ptr().addr() - stored.as_ptr().addr();
            start..start + slice.len()
        };
        let metadata = span(fields.metadata);
        // serde would also accept a list for the struct below.
        if !fields.metadata.starts_with('{') {
            return Err(Undecodable { column: metadata.start });
        }
        let metadata_fields: MetadataFields<'_> = serde_json::from_str(fields.metadata)?;
        let object = match metadata_fields.resource_version {
            // Only a value that was put into storage by hand has a resourceVersion. It is replaced, because clients
            // could pick either of two.
            Some(_) => Self::from_value(key, revision, stored_json(stored)?)?,
            None => Self::stamped(
                key,
                revision,
                stored,
                FieldIndex::new(span(fields.api_version), metadata, metadata_fields),
            ),
        };
        Ok((object, fields.excerpt.into()))
    }
}

/// The fields of a stored object that one pass over its text yields.
struct TopLevelFields<'a> {
    api_version: &'a str,
    metadata: &'a str,
    excerpt: Map<String, Value>,
}

impl<'a> TopLevelFields<'a> {
    fn of(text: &'a str, wanted: WantedFields) -> Result<Self, serde_json::Error> {
        let mut parser = serde_json::Deserializer::from_str(text);
        let fields = parser.deserialize_map(TopLevelVisitor(wanted))?;
        parser.end().map(|()| fields)
    }
}

struct TopLevelVisitor(WantedFields);

impl<'de> Visitor<'de> for TopLevelVisitor {
    type Value = TopLevelFields<'de>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<TopLevelFields<'de>, A::Error> {
        let mut api_version = None;
        let mut metadata = None;
        let mut excerpt = Map::new();
        while let Some(name) = map.next_key::<FieldName<'_>>()? {
            match &*name.0 {
                "apiVersion" if api_version.is_none() => api_version = Some(map.next_value()?),
                "metadata" if metadata.is_none() => metadata = Some(map.next_value::<&RawValue>()?.get()),
                "apiVersion" | "metadata" => return Err(A::Error::custom("a field is repeated")),
                _ => self.0.read_field(name, &mut map, &mut excerpt)?,
            }
        }
        let (api_version, metadata) =
            api_version.zip(metadata).ok_or_else(|| A::Error::custom("a field is missing"))?;
        Ok(TopLevelFields { api_version, metadata, excerpt })
    }
}
