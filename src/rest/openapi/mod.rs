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
use std::sync::Arc;

use http::header::CACHE_CONTROL;
use http::{HeaderMap, HeaderValue};
use serde_json::{Map, Value, json};

use super::negotiate::{self, Syntax};
use super::reply::{Fixed, Response};
use super::request::Query;
use super::version_path;
use crate::machinery::status::ApiError;
use crate::registry::Endpoint;

const V2_PROTOBUF: &str = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf";
const V2_PROTOBUF_OLDER_NAME: &str = "application/com.github.proto-openapi.spec.v2@v1.0+protobuf";

pub struct OpenApi {
    v2: Fixed,
    v2_protobuf: Fixed,
    /// The index, and a document for each group and version, by path.
    v3: HashMap<String, Fixed>,
}

fn info() -> Value {
    json!({"title": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION")})
}

impl OpenApi {
    pub fn new(endpoints: &[Arc<Endpoint>]) -> Result<Self, serde_json::Error> {
        let mut by_version: BTreeMap<String, Vec<&Endpoint>> = BTreeMap::new();
        for endpoint in endpoints {
            by_version.entry(version_path(endpoint)).or_default().push(endpoint);
        }
        let (mut v3, mut index) = (HashMap::new(), Map::new());
        for (path, endpoints) in by_version {
            let document = Fixed::new(v3::document(&endpoints)?);
            let url = format!("/openapi/v3{path}");
            let entry = json!({"serverRelativeURL": format!("{url}?hash={}", document.hash)});
            index.insert(path.trim_start_matches('/').to_owned(), entry);
            v3.insert(url, document);
        }
        v3.insert("/openapi/v3".to_owned(), Fixed::new(json!({"paths": index}).to_string()));

        let v2 = v2::document(&endpoints.iter().map(Arc::as_ref).collect::<Vec<_>>());
        Ok(OpenApi { v2_protobuf: Fixed::new(protobuf::encode(&v2)), v2: Fixed::new(v2.to_string()), v3 })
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
                if query.text("hash") == document.hash {
                    let forever = HeaderValue::from_static("public, max-age=31536000, immutable");
                    response.headers_mut().insert(CACHE_CONTROL, forever);
                }
                return Some(Ok(response));
            }
        }
        Some(Err(negotiate::not_acceptable()))
    }
}
