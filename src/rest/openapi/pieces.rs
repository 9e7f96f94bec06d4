//! Documents that are joined from encoded pieces as they are sent, and never held whole.
//!
//! With a thousand capabilities each document has megabytes. A change to one resource encodes and
//! hashes only its own pieces.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use ring::digest::{self, Digest, SHA256};
use serde_json::{Map, Value};

use crate::machinery::decode::stored_json;
use crate::rest::reply::{self, Response};

const CHUNK_BYTES: usize = 64 << 10;

/// One member of a JSON object.
pub struct Piece {
    name: Box<str>,
    value: Bytes,
    digest: Digest,
}

impl Piece {
    pub fn all_of(members: Map<String, Value>) -> Vec<Arc<Piece>> {
        let encode = |(name, value): (String, Value)| {
            let value = value.to_string().into_bytes().into_boxed_slice();
            let digest = digest::digest(&SHA256, &[name.as_bytes(), b"\0", &value].concat());
            Arc::new(Piece { name: name.into(), value: value.into(), digest })
        };
        members.into_iter().map(encode).collect()
    }

    pub fn decode(&self) -> (&str, Value) {
        (&self.name, stored_json(&self.value).unwrap_or_default())
    }
}

/// The members of one object, once each and in order of name.
#[derive(Clone)]
pub struct Section(pub Arc<[Arc<Piece>]>);

impl<'a> FromIterator<&'a Arc<Piece>> for Section {
    fn from_iter<I: IntoIterator<Item = &'a Arc<Piece>>>(pieces: I) -> Self {
        let by_name: BTreeMap<_, _> = pieces.into_iter().map(|piece| (&piece.name, piece)).collect();
        Section(by_name.into_values().cloned().collect())
    }
}

#[derive(Clone)]
pub enum Part {
    Text(String),
    Members(Section),
}

pub struct Joined {
    parts: Vec<Part>,
    /// The same on every replica.
    pub hash: String,
}

impl Joined {
    pub fn new(parts: Vec<Part>) -> Self {
        let mut hash = digest::Context::new(&SHA256);
        for part in &parts {
            match part {
                Part::Text(text) => hash.update(text.as_bytes()),
                Part::Members(section) => section.0.iter().for_each(|piece| hash.update(piece.digest.as_ref())),
            }
        }
        Joined { parts, hash: reply::hexadecimal(hash.finish()) }
    }

    pub fn chunks(&self) -> impl Iterator<Item = Bytes> + Send + use<> {
        let fragments = self.parts.clone().into_iter().flat_map(|part| -> Box<dyn Iterator<Item = Bytes> + Send> {
            match part {
                Part::Text(text) => Box::new(std::iter::once(text.into())),
                Part::Members(Section(pieces)) => {
                    let member = move |index: usize| {
                        let (piece, comma) = (pieces.get(index)?, if index == 0 { "" } else { "," });
                        Some([format!("{comma}{}:", Value::from(&*piece.name)).into(), piece.value.clone()])
                    };
                    Box::new((0..).map_while(member).flatten())
                }
            }
        });
        let mut fragments = fragments.peekable();
        std::iter::from_fn(move || {
            fragments.peek()?;
            let mut chunk = Vec::with_capacity(CHUNK_BYTES + CHUNK_BYTES / 4);
            while chunk.len() < CHUNK_BYTES
                && let Some(fragment) = fragments.next()
            {
                chunk.extend_from_slice(&fragment);
            }
            Some(chunk.into())
        })
    }

    pub fn reply(&self, request: &HeaderMap) -> Response {
        const JSON: &str = "application/json";
        reply::unless_held(&self.hash, JSON, request, || match self.parts.as_slice() {
            [Part::Text(text)] => reply::bytes(StatusCode::OK, JSON, text.clone()),
            _ => reply::stream(JSON, futures::stream::iter(self.chunks().map(Ok))),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn joined(objects: &[&Value]) -> (Value, String) {
        let pieces = objects.iter().flat_map(|object| Piece::all_of(object.as_object().unwrap().clone()));
        let members = Part::Members(Vec::from_iter(pieces).iter().collect());
        let document = Joined::new(vec![Part::Text("{".into()), members, Part::Text("}".into())]);
        (serde_json::from_slice(&Vec::from_iter(document.chunks()).concat()).unwrap(), document.hash)
    }

    #[test]
    fn a_document_and_its_hash_depend_on_its_members_and_not_their_order() {
        let (long, quoted) = (json!({"a": "x".repeat(CHUNK_BYTES)}), json!({"b\"": 1}));
        let (document, hash) = joined(&[&long, &quoted]);
        assert_eq!(document, json!({"a": long["a"], "b\"": 1}));
        assert_eq!(joined(&[&quoted, &long, &quoted]), (document, hash.clone()));
        for other in [json!({"b\"": 2}), json!({"c": 1}), json!({})] {
            assert_ne!(joined(&[&long, &other]).1, hash);
        }
    }
}
