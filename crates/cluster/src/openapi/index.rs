//! The list at `/openapi/v3` of the cluster's API versions and the URLs of their documents.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use machinery::kinds::{Unavailable, sort_versions, split_api_version};
use serde::Deserialize;

pub const URL: &str = "/openapi/v3";
const MAX_URL_BYTES: usize = 1024;

#[derive(Default, PartialEq, Eq)]
pub struct Index {
    /// The URL of each API version. It is `None` if we will not fetch it.
    urls: HashMap<String, Option<Arc<str>>>,
    /// The versions of each group, with the preferred version first.
    versions: HashMap<String, Vec<String>>,
}

#[derive(Deserialize)]
struct Listing {
    paths: BTreeMap<String, Entry>,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(default, rename = "serverRelativeURL")]
    url: String,
}

impl Index {
    pub fn parse(body: &[u8]) -> Result<Index, serde_json::Error> {
        let mut index = Index::default();
        for (path, Entry { url }) in serde_json::from_slice::<Listing>(body)?.paths {
            let api_version = match path.split_once('/') {
                Some(("api", version)) if !version.contains('/') => version,
                Some(("apis", rest)) if rest.matches('/').count() == 1 && !rest.starts_with('/') => rest,
                _ => continue,
            };
            let (group, version) = split_api_version(api_version);
            index.versions.entry(group.to_owned()).or_default().push(version.to_owned());
            index.urls.insert(api_version.to_owned(), is_document_url(&url).then(|| url.into()));
        }
        index.versions.values_mut().for_each(|versions| sort_versions(versions));
        Ok(index)
    }

    pub fn versions(&self, group: &str) -> Vec<String> {
        self.versions.get(group).cloned().unwrap_or_default()
    }

    /// Returns `None` if the API version is not served.
    pub fn url(&self, api_version: &str) -> Option<Result<Arc<str>, Unavailable>> {
        Some(self.urls.get(api_version)?.clone().ok_or(Unavailable::ForeignUrl))
    }
}

/// Aggregated servers write their own entries, which must not steer our credentials elsewhere.
fn is_document_url(url: &str) -> bool {
    url.len() <= MAX_URL_BYTES
        && url.strip_prefix(URL).is_some_and(|rest| rest.starts_with('/'))
        && url.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/.-_?=&".contains(&byte))
        && !url.contains("..")
}
