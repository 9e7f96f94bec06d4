//! Reading a value as storage holds it. A restart does this for every object, so it takes one pass.

use std::fmt;

use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::{Encoded, Header, Key, Parts, Revision, Undecodable};
use crate::decode::{FieldName, Wanted, stored_json};

impl Encoded {
    /// Takes a value as storage holds it, without a resourceVersion, and stamps it with `revision`.
    /// Revision 0 stands for an object that was never stored, and leaves no stamp.
    pub fn from_stored(key: Key, revision: Revision, stored: &[u8]) -> Result<Self, Undecodable> {
        Ok(Self::with_excerpt(key, revision, stored, Wanted::TEXT)?.0)
    }

    /// Reads a stored object, and also gives the wanted fields other than `apiVersion` and `metadata`.
    pub fn with_excerpt(
        key: Key,
        revision: Revision,
        stored: &[u8],
        wanted: Wanted,
    ) -> Result<(Self, Value), Undecodable> {
        // serde_json would skip over bytes that are not text.
        let text = str::from_utf8(stored).map_err(|error| Undecodable { column: error.valid_up_to() + 1 })?;
        // A number or an escape that can be skipped but not read costs only the excerpt.
        let outline = Outline::of(text, wanted).or_else(|_| Outline::of(text, Wanted::TEXT))?;
        let span = |part: &str| {
            let start = part.as_ptr().addr() - stored.as_ptr().addr();
            start..start + part.len()
        };
        let metadata = span(outline.metadata);
        // It would read a list as a struct.
        if !outline.metadata.starts_with('{') {
            return Err(Undecodable { column: metadata.start });
        }
        let header: Header<'_> = serde_json::from_str(outline.metadata)?;
        let object = match header.resource_version {
            // Only a value put there by hand has one. Two would leave clients to pick either.
            Some(_) => Self::from_value(key, revision, stored_json(stored)?)?,
            None => Self::stamped(key, revision, stored, Parts::new(span(outline.api_version), metadata, header)),
        };
        Ok((object, outline.excerpt.into()))
    }
}

struct Outline<'a> {
    api_version: &'a str,
    metadata: &'a str,
    excerpt: Map<String, Value>,
}

impl<'a> Outline<'a> {
    fn of(text: &'a str, wanted: Wanted) -> Result<Self, serde_json::Error> {
        let mut parser = serde_json::Deserializer::from_str(text);
        let outline = parser.deserialize_map(Reader(wanted))?;
        parser.end().map(|()| outline)
    }
}

struct Reader(Wanted);

impl<'de> Visitor<'de> for Reader {
    type Value = Outline<'de>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Outline<'de>, A::Error> {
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
        Ok(Outline { api_version, metadata, excerpt })
    }
}
