//! OpenAPI v3 and v2, derived from the kinds' declarations.
//!
//! The v2 document is merged into the cluster's, where one bad schema makes clients reject all of
//! it. So every definition has a name of our own, and none of Kubernetes' types is republished.

mod definitions;
mod operations;
mod protobuf;
mod v2;
mod v3;

use std::collections::{BTreeMap, HashMap};
use std::ops::Deref;

use http::header::CACHE_CONTROL;
use http::{HeaderMap, HeaderValue};
use serde_json::{Map, Value, json};

use super::documents::{Description, with_member};
use super::negotiate::{self, Syntax};
use super::reply::{Fixed, Response};
use super::request::Query;
use super::subject::{Identity, Verbs};
use crate::machinery::schema::Schema;
use crate::machinery::status::ApiError;

const V2_PROTOBUF: &str = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf";
const V2_PROTOBUF_OLDER_NAME: &str = "application/com.github.proto-openapi.spec.v2@v1.0+protobuf";
const V3_INDEX: &str = "/openapi/v3";

/// What one resource adds to a document.
struct Sections {
    paths: Map<String, Value>,
    definitions: Map<String, Value>,
}

/// Encoded entries by name. Resources that share a definition each have a copy of it.
type Entries<T> = Vec<(String, T)>;

fn encode<T>(section: &Map<String, Value>, encode: fn(&str, &Value) -> T) -> Entries<T> {
    section.iter().map(|(name, value)| (name.clone(), encode(name, value))).collect()
}

/// One resource's part of each document, encoded.
pub struct Pieces {
    v3_paths: Entries<String>,
    v3_definitions: Entries<String>,
    v2_paths: Entries<String>,
    v2_definitions: Entries<String>,
    protobuf_paths: Entries<Vec<u8>>,
    protobuf_definitions: Entries<Vec<u8>>,
}

impl Pieces {
    pub fn new(resource: &Identity, schema: &Schema) -> Self {
        let member = |name: &str, value: &Value| format!("{}:{value}", Value::from(name));
        let (v3, v2) = (v3::sections(resource, schema), v2::sections(resource, schema));
        Pieces {
            v3_paths: encode(&v3.paths, member),
            v3_definitions: encode(&v3.definitions, member),
            v2_paths: encode(&v2.paths, member),
            v2_definitions: encode(&v2.definitions, member),
            protobuf_paths: encode(&v2.paths, protobuf::named_path),
            protobuf_definitions: encode(&v2.definitions, protobuf::named_definition),
        }
    }
}

/// One section's entries from all the resources, once each and in order of name.
fn gather<'a, T: Deref + 'a>(resources: &[&'a Description], section: fn(&Pieces) -> &Entries<T>) -> Vec<&'a T::Target> {
    let entries = resources.iter().flat_map(|resource| section(&resource.openapi));
    entries.map(|(name, entry)| (name, &**entry)).collect::<BTreeMap<_, _>>().into_values().collect()
}

fn json_object(resources: &[&Description], section: fn(&Pieces) -> &Entries<String>) -> String {
    format!("{{{}}}", gather(resources, section).join(","))
}

pub struct OpenApi {
    v2: Fixed,
    v2_protobuf: Fixed,
    /// The index, and a document for each group and version, by path.
    v3: HashMap<String, Fixed>,
    /// The path of the one that changes while the server runs.
    views_path: String,
}

impl OpenApi {
    pub fn new(resources: &[&Description]) -> Self {
        let info = json!({"title": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION")});
        let mut by_version: BTreeMap<String, Vec<&Description>> = BTreeMap::new();
        for resource in resources {
            by_version.entry(resource.identity.version_path()).or_default().push(resource);
        }
        let (mut v3, mut index, mut views_path) = (HashMap::new(), Map::new(), String::new());
        for (path, resources) in by_version {
            let header = json!({"openapi": "3.0.0", "info": info});
            let components = format!("{{\"schemas\":{}}}", json_object(&resources, |pieces| &pieces.v3_definitions));
            let document = with_member(header, "paths", &json_object(&resources, |pieces| &pieces.v3_paths));
            let document = Fixed::new(with_member(document, "components", &components));
            let url = format!("{V3_INDEX}{path}");
            let entry = json!({"serverRelativeURL": format!("{url}?hash={}", document.hash)});
            index.insert(path.trim_start_matches('/').to_owned(), entry);
            if resources.iter().any(|resource| resource.identity.verbs == Verbs::GetAndList) {
                views_path.clone_from(&url);
            }
            v3.insert(url, document);
        }
        v3.insert(V3_INDEX.to_owned(), Fixed::new(json!({"paths": index}).to_string()));

        let header = json!({"swagger": "2.0", "info": info});
        let v2 = with_member(&header, "paths", &json_object(resources, |pieces| &pieces.v2_paths));
        let v2 = with_member(v2, "definitions", &json_object(resources, |pieces| &pieces.v2_definitions));
        let v2_protobuf = protobuf::document(
            &header,
            gather(resources, |pieces| &pieces.protobuf_paths).concat(),
            gather(resources, |pieces| &pieces.protobuf_definitions).concat(),
        );
        OpenApi { v2: Fixed::new(v2), v2_protobuf: Fixed::new(v2_protobuf), v3, views_path }
    }

    /// Whether the v3 documents are well formed.
    pub fn check(&self) -> Result<(), serde_json::Error> {
        let mut documents = self.v3.iter().filter(|(path, _)| *path != V3_INDEX);
        documents.try_for_each(|(_, document)| serde_json::from_slice::<openapiv3::OpenAPI>(&document.body).map(drop))
    }

    pub fn hash_of_views(&self) -> &str {
        self.v3.get(&self.views_path).map_or("", |document| &document.hash)
    }

    /// `None` if the path is not one of OpenAPI's.
    pub fn reply(&self, path: &str, query: &Query, headers: &HeaderMap) -> Option<Result<Response, ApiError>> {
        let is_v2 = path == "/openapi/v2";
        let document = if is_v2 { &self.v2 } else { self.v3.get(path)? };
        for range in negotiate::accepted(headers) {
            if is_v2 && [V2_PROTOBUF, V2_PROTOBUF_OLDER_NAME].contains(&range.media_type) {
                return Some(Ok(self.v2_protobuf.reply(V2_PROTOBUF, headers)));
            }
            if range.syntax() == Some(Syntax::Json) {
                let mut response = document.reply("application/json", headers);
                // A stale hash gets the current document, uncached. The proxy turns a redirect into a 502.
                // The views' document is never cached for good: the cluster's index goes on naming
                // its old hash for up to a minute, and kubectl would not look again.
                if query.text("hash") == document.hash && path != self.views_path {
                    let forever = HeaderValue::from_static("public, max-age=31536000, immutable");
                    response.headers_mut().insert(CACHE_CONTROL, forever);
                }
                return Some(Ok(response));
            }
        }
        Some(Err(negotiate::not_acceptable()))
    }
}
