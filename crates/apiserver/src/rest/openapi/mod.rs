//! OpenAPI v3 and v2, derived from the kinds' declarations.
//!
//! The v2 document is merged into the cluster's, where one bad schema makes clients reject all of
//! it. So every definition has a name of our own, and none of Kubernetes' types is republished.

mod definitions;
mod operations;
mod pieces;
mod protobuf;
mod v2;
mod v3;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use http::header::CACHE_CONTROL;
use http::{HeaderMap, HeaderValue};
use machinery::schema::Schema;
use machinery::status::ApiError;
use serde_json::{Map, Value, json};

use self::pieces::{Joined, Part, Piece, Section};
use super::documents::Description;
use super::negotiate::{self, Syntax};
use super::reply::{Fixed, Response};
use super::request::Query;
use super::subject::{Identity, Verbs};
use crate::product::Product;

const V2_PROTOBUF: &str = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf";
const V2_PROTOBUF_OLDER_NAME: &str = "application/com.github.proto-openapi.spec.v2@v1.0+protobuf";
const V3_INDEX: &str = "/openapi/v3";

/// What one resource adds to a document.
struct Sections {
    paths: Map<String, Value>,
    definitions: Map<String, Value>,
    /// The definitions that all resources of its group and version have.
    shared: Map<String, Value>,
}

struct Encoded {
    paths: Vec<Arc<Piece>>,
    definitions: Vec<Arc<Piece>>,
}

/// One resource's part of each document.
pub struct Pieces {
    v2: Encoded,
    v3: Encoded,
}

impl Pieces {
    /// One resource of each group and version must have the shared definitions.
    pub fn new(resource: &Identity, schema: &Schema, with_shared: bool) -> Self {
        let encode = |Sections { paths, mut definitions, shared }| {
            definitions.extend(shared.into_iter().filter(|_| with_shared));
            Encoded { paths: Piece::all_of(paths), definitions: Piece::all_of(definitions) }
        };
        Pieces { v2: encode(v2::sections(resource, schema)), v3: encode(v3::sections(resource, schema)) }
    }
}

/// The paths and the definitions of each document.
#[derive(Clone, Default)]
struct Contents {
    v2: [Section; 2],
    /// Each v3 document is found by the path of its group and version.
    v3: BTreeMap<String, [Section; 2]>,
    /// The path of the v3 document that changes while the server runs.
    views_path: String,
}

impl Contents {
    fn edit(&mut self, resource: &Description, edit: fn(&mut Section, &Arc<Piece>)) {
        let path = resource.identity.version_path();
        let Pieces { v2, v3 } = &resource.openapi;
        if resource.identity.verbs == Verbs::GetAndList {
            self.views_path = format!("{V3_INDEX}{path}");
        }
        for ([paths, definitions], encoded) in [(&mut self.v2, v2), (self.v3.entry(path).or_default(), v3)] {
            encoded.paths.iter().for_each(|piece| edit(paths, piece));
            encoded.definitions.iter().for_each(|piece| edit(definitions, piece));
        }
    }
}

fn info(product: Product) -> Value {
    json!({"title": product.name, "version": product.version})
}

/// `definitions_in` has the names of the objects that hold the definitions, from the outermost on.
fn document(product: Product, version: &str, [paths, definitions]: [Section; 2], definitions_in: &[&str]) -> Joined {
    let opening: String = definitions_in.iter().map(|name| format!("\"{name}\":{{")).collect();
    Joined::new(vec![
        Part::Text(format!("{{\"info\":{},{version},\"paths\":{{", info(product))),
        Part::Members(paths),
        Part::Text(format!("}},{opening}")),
        Part::Members(definitions),
        Part::Text("}".repeat(definitions_in.len() + 1)),
    ])
}

pub struct OpenApi {
    product: Product,
    contents: Contents,
    v2: Joined,
    /// The protobuf encoding is made on the first request for it, because the aggregator never asks for it.
    v2_protobuf: OnceLock<Fixed>,
    /// The index, and a document for each group and version, by path.
    v3: HashMap<String, Joined>,
}

impl OpenApi {
    pub fn new(product: Product, resources: &[&Description]) -> Self {
        Self::of(product, Contents::default(), resources)
    }

    /// None of `gone` may have shared definitions.
    pub fn changed(&self, gone: &[&Description], new: &[&Description]) -> Self {
        let mut contents = self.contents.clone();
        gone.iter().for_each(|resource| contents.edit(resource, Section::remove));
        Self::of(self.product, contents, new)
    }

    fn of(product: Product, mut contents: Contents, more: &[&Description]) -> Self {
        more.iter().for_each(|resource| contents.edit(resource, Section::insert));
        let mut v3 = HashMap::new();
        let mut index = Map::new();
        for (path, sections) in &contents.v3 {
            let document = document(product, r#""openapi":"3.0.0""#, sections.clone(), &["components", "schemas"]);
            let url = format!("{V3_INDEX}{path}");
            let entry = json!({"serverRelativeURL": format!("{url}?hash={}", document.hash)});
            index.insert(path.trim_start_matches('/').to_owned(), entry);
            v3.insert(url, document);
        }
        v3.insert(V3_INDEX.to_owned(), Joined::new(vec![Part::Text(json!({"paths": index}).to_string())]));
        let v2 = document(product, r#""swagger":"2.0""#, contents.v2.clone(), &["definitions"]);
        OpenApi { product, contents, v2, v2_protobuf: OnceLock::new(), v3 }
    }

    fn v2_protobuf(&self) -> &Fixed {
        let encode = |section: &Section, encode: fn(&str, &Value) -> Vec<u8>| {
            section.decode().flat_map(|(name, value)| encode(name, &value)).collect()
        };
        let make = || {
            let header = json!({"swagger": "2.0", "info": info(self.product)});
            let [paths, definitions] = &self.contents.v2;
            let paths = encode(paths, protobuf::named_path);
            let definitions = encode(definitions, protobuf::named_definition);
            Fixed::new(protobuf::document(&header, paths, definitions))
        };
        self.v2_protobuf.get().unwrap_or_else(|| tokio::task::block_in_place(|| self.v2_protobuf.get_or_init(make)))
    }

    pub fn hash_of_views(&self) -> &str {
        self.v3.get(&self.contents.views_path).map_or("", |document| &document.hash)
    }

    /// Returns `None` if the path is not one of OpenAPI's.
    pub fn reply(&self, path: &str, query: &Query, headers: &HeaderMap) -> Option<Result<Response, ApiError>> {
        let is_v2 = path == "/openapi/v2";
        let document = if is_v2 { &self.v2 } else { self.v3.get(path)? };
        for range in negotiate::accepted(headers) {
            if is_v2 && [V2_PROTOBUF, V2_PROTOBUF_OLDER_NAME].contains(&range.media_type) {
                return Some(Ok(self.v2_protobuf().reply(V2_PROTOBUF, headers)));
            }
            if range.syntax() == Some(Syntax::Json) {
                let mut response = document.reply(headers);
                // A stale hash gets the current document, uncached. The proxy turns a redirect into a 502.
                // The views' document is never cached for good: the cluster's index goes on naming
                // its old hash for up to a minute, and kubectl would not look again.
                if query.text("hash") == document.hash && path != self.contents.views_path {
                    let forever = HeaderValue::from_static("public, max-age=31536000, immutable");
                    response.headers_mut().insert(CACHE_CONTROL, forever);
                }
                return Some(Ok(response));
            }
        }
        Some(Err(negotiate::not_acceptable()))
    }
}
