//! Documents that are joined from encoded pieces as they are sent, and never held whole.
//!
//! With a thousand views each document has megabytes. A change to one resource encodes and
//! hashes only its own pieces.

use std::sync::Arc;

use aws_lc_rs::digest::{self, Digest, SHA256, SHA256_OUTPUT_LEN};
use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use imbl::OrdMap;
use machinery::decode::stored_json;
use serde_json::{Map, Value};

use crate::rest::reply::{self, Response};

const CHUNK_BYTES: usize = 64 << 10;

/// One member of a JSON object.
pub struct Piece {
    name: Arc<str>,
    /// The member is encoded with a comma before it, as `,"name":value`.
    json: Bytes,
    value_start: usize,
    digest: Digest,
}

impl Piece {
    pub fn all_of(members: Map<String, Value>) -> Vec<Arc<Piece>> {
        let encode = |(name, value): (String, Value)| {
            let start = format!(",{}:", Value::from(&*name));
            let json = [&*start, &value.to_string()].concat();
            let digest = digest::digest(&SHA256, json.as_bytes());
            Arc::new(Piece { name: name.into(), json: json.into(), value_start: start.len(), digest })
        };
        members.into_iter().map(encode).collect()
    }
}

/// The members of one object, once each and in order of name.
#[derive(Clone, Default)]
pub struct Section {
    pieces: OrdMap<Arc<str>, Arc<Piece>>,
    /// The XOR of the members' digests. A change to one member updates it without reading the others.
    digest: [u8; SHA256_OUTPUT_LEN],
}

impl Section {
    pub fn insert(&mut self, piece: &Arc<Piece>) {
        let replaced = self.pieces.insert(piece.name.clone(), piece.clone());
        replaced.iter().chain([piece]).for_each(|each| self.toggle(each));
    }

    pub fn remove(&mut self, piece: &Arc<Piece>) {
        self.pieces.remove(&piece.name).inspect(|removed| self.toggle(removed));
    }

    fn toggle(&mut self, piece: &Piece) {
        self.digest.iter_mut().zip(piece.digest.as_ref()).for_each(|(all, its)| *all ^= its);
    }

    pub fn decode(&self) -> impl Iterator<Item = (&str, Value)> {
        let value = |piece: &Piece| stored_json(&piece.json.slice(piece.value_start..)).unwrap_or_default();
        self.pieces.values().map(move |piece| (&*piece.name, value(piece)))
    }
}

#[derive(Clone)]
pub enum Part {
    Text(String),
    Members(Section),
}

pub struct Joined {
    parts: Vec<Part>,
    /// The document's hash, which is the same on every replica.
    pub hash: String,
}

impl Joined {
    pub fn new(parts: Vec<Part>) -> Self {
        let mut hash = digest::Context::new(&SHA256);
        for part in &parts {
            match part {
                Part::Text(text) => hash.update(text.as_bytes()),
                Part::Members(section) => hash.update(&section.digest),
            }
        }
        Joined { parts, hash: reply::hexadecimal(hash.finish()) }
    }

    pub fn chunks(&self) -> impl Iterator<Item = Bytes> + Send + use<> {
        let fragments = self.parts.clone().into_iter().flat_map(|part| -> Box<dyn Iterator<Item = Bytes> + Send> {
            match part {
                Part::Text(text) => Box::new(std::iter::once(text.into())),
                Part::Members(section) => {
                    let members = section.pieces.into_iter().enumerate();
                    Box::new(members.map(|(index, (_, piece))| piece.json.slice(usize::from(index == 0)..)))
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

    fn pieces(objects: &[&Value]) -> Vec<Arc<Piece>> {
        objects.iter().flat_map(|object| Piece::all_of(object.as_object().unwrap().clone())).collect()
    }

    fn joined(objects: &[&Value]) -> (Value, String) {
        joined_without(objects, &[])
    }

    fn joined_without(objects: &[&Value], removed: &[&Value]) -> (Value, String) {
        let mut section = Section::default();
        pieces(objects).iter().for_each(|piece| section.insert(piece));
        pieces(removed).iter().for_each(|piece| section.remove(piece));
        let document = Joined::new(vec![Part::Text("{".into()), Part::Members(section), Part::Text("}".into())]);
        (serde_json::from_slice(&Vec::from_iter(document.chunks()).concat()).unwrap(), document.hash)
    }

    #[test]
    fn a_document_and_its_hash_depend_on_its_members_and_not_their_order() {
        let long = json!({"a": "x".repeat(CHUNK_BYTES)});
        let quoted = json!({"b\"": 1});
        let (document, hash) = joined(&[&long, &quoted]);
        assert_eq!(document, json!({"a": long["a"], "b\"": 1}));
        assert_eq!(joined(&[&quoted, &long, &quoted]), (document, hash.clone()));
        for other in [json!({"b\"": 2}), json!({"c": 1}), json!({})] {
            assert_ne!(joined(&[&long, &other]).1, hash);
            assert_eq!(joined_without(&[&other, &long], &[&other, &other]), joined(&[&long]));
        }
    }
}
