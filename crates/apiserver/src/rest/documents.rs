//! Discovery and OpenAPI as ready bytes. Each resource is encoded once, and the documents are
//! joined from those pieces, so a change to one resource encodes no other.

use std::sync::Arc;

use http::{HeaderMap, Method};
use machinery::schema::Schema;
use machinery::status::ApiError;

use super::discovery::{self, Discovery};
use super::openapi::{self, OpenApi};
use super::reply::Response;
use super::request::{RequestInfo, method_not_allowed};
use super::subject::Identity;
use crate::product::Product;

/// One resource's part of every document.
pub struct Description {
    pub identity: Identity,
    pub discovery: discovery::Entries,
    pub openapi: openapi::Pieces,
}

impl Description {
    /// Only a permanent resource carries the OpenAPI definitions that its group and version share, so that
    /// removing any other resource cannot remove them.
    pub fn new(identity: Identity, schema: &Schema, is_permanent: bool) -> Self {
        let discovery = discovery::Entries::new(&identity);
        let openapi = openapi::Pieces::new(&identity, schema, is_permanent);
        Description { identity, discovery, openapi }
    }
}

pub struct Documents {
    discovery: Arc<Discovery>,
    pub openapi: OpenApi,
}

/// Sorts resources by plural, so that the same resources give the same bytes in whatever order they come.
fn sorted<'a>(resources: impl IntoIterator<Item = &'a Description>) -> Vec<&'a Description> {
    let mut resources = Vec::from_iter(resources);
    resources.sort_by(|left, right| left.identity.plural.cmp(&right.identity.plural));
    resources
}

impl Documents {
    pub fn new<'a>(product: Product, resources: impl IntoIterator<Item = &'a Description>) -> Self {
        let resources = sorted(resources);
        Documents { discovery: Arc::new(Discovery::new(&resources)), openapi: OpenApi::new(product, &resources) }
    }

    /// Returns the documents without `gone` and with `new`. `all` lists every resource after the change, and is
    /// read only if discovery changes too.
    pub fn changed<'a>(
        &self,
        gone: impl IntoIterator<Item = &'a Description>,
        new: impl IntoIterator<Item = &'a Description>,
        all: impl IntoIterator<Item = &'a Description>,
    ) -> Self {
        let gone = sorted(gone);
        let new = sorted(new);
        let discovery = match gone.iter().map(|each| &each.discovery).eq(new.iter().map(|each| &each.discovery)) {
            true => self.discovery.clone(),
            false => Arc::new(Discovery::new(&sorted(all))),
        };
        Documents { discovery, openapi: self.openapi.changed(&gone, &new) }
    }

    pub fn reply(&self, info: &RequestInfo, headers: &HeaderMap) -> Result<Response, ApiError> {
        let path = info.path.trim_end_matches('/');
        let found = self.discovery.reply(path, headers).or_else(|| self.openapi.reply(path, &info.query, headers));
        let response = found.ok_or_else(ApiError::no_such_path)?;
        if matches!(info.method, Method::GET | Method::HEAD) { response } else { Err(method_not_allowed()) }
    }
}

/// Appends one member, which is JSON already, to the encoding of an object that has others.
pub fn with_member(object: impl ToString, name: &str, json: &str) -> String {
    let mut text = object.to_string();
    text.pop();
    text.extend([",\"", name, "\":", json, "}"]);
    text
}

/// A JSON array of items that are JSON already.
pub fn array<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<T> = items.into_iter().collect();
    format!("[{}]", items.iter().map(T::as_ref).collect::<Vec<_>>().join(","))
}
