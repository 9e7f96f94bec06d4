//! Serves the console's pages, which anyone may read.

use std::io::{self, Write};
use std::path::PathBuf;

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use http::header::{CACHE_CONTROL, CONTENT_ENCODING, CONTENT_SECURITY_POLICY, ETAG, IF_NONE_MATCH, VARY};
use http::{HeaderValue, Method, StatusCode};
use machinery::status::ApiError;
use moka::sync::Cache;
use tokio::task::block_in_place;

use super::replies::{self, Response};
use super::requests::{Request, accepts_gzip};

/// The name and the content of each file that `build.rs` has found.
static EMBEDDED: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/pages.rs"));

const INDEX: &str = "index.html";
const POLICY: &str = "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; \
                      form-action 'self'; frame-ancestors 'none'";
const MEDIA_TYPES: [(&str, &str); 6] = [
    ("css", "text/css; charset=utf-8"),
    ("html", "text/html; charset=utf-8"),
    ("js", "text/javascript; charset=utf-8"),
    ("png", "image/png"),
    ("svg", "image/svg+xml"),
    ("woff2", "font/woff2"),
];
const MAX_COMPRESSED_FILES: u64 = 256;

pub struct Pages {
    /// This folder takes the place of the embedded files, and is read at each request.
    folder: Option<PathBuf>,
    /// Each file in gzip, by the tag of its content.
    compressed: Cache<String, Bytes>,
}

impl Pages {
    /// Returns `None` if there is no folder, and this program was built without the pages.
    pub fn new(folder: Option<PathBuf>) -> Option<Self> {
        let has_pages = folder.is_some() || EMBEDDED.iter().any(|(name, _)| *name == INDEX);
        has_pages.then(|| Pages { folder, compressed: Cache::new(MAX_COMPRESSED_FILES) })
    }

    fn content(&self, name: &str) -> Option<Bytes> {
        match &self.folder {
            Some(folder) => block_in_place(|| std::fs::read(folder.join(name))).ok().map(Bytes::from),
            None => EMBEDDED.iter().find(|(own, _)| *own == name).map(|(_, content)| Bytes::from_static(content)),
        }
    }

    pub(super) fn serve(&self, request: &Request, path: &str) -> Result<Response, ApiError> {
        let name = if path.is_empty() { INDEX } else { path };
        let media_type = media_type_of(name).ok_or_else(ApiError::no_such_path)?;
        if ![Method::GET, Method::HEAD].contains(request.method()) {
            return Err(ApiError::method_not_allowed("a page can only be read"));
        }
        let content = self.content(name).ok_or_else(ApiError::no_such_path)?;
        let tag = tag_of(&content);
        let mut response;
        if request.headers().get(IF_NONE_MATCH).is_some_and(|known| *known == *tag) {
            response = replies::bytes(media_type, "");
            *response.status_mut() = StatusCode::NOT_MODIFIED;
        } else if accepts_gzip(request.headers()) {
            let compressed = block_in_place(|| self.compressed.try_get_with_by_ref(&tag, || compress(&content)));
            response = replies::bytes(media_type, compressed.map_err(ApiError::internal)?);
            response.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        } else {
            response = replies::bytes(media_type, content);
        }
        let headers = response.headers_mut();
        headers.insert(ETAG, HeaderValue::from_str(&tag).map_err(ApiError::internal)?);
        for (name, value) in [(CONTENT_SECURITY_POLICY, POLICY), (CACHE_CONTROL, "no-cache"), (VARY, "Accept-Encoding")]
        {
            headers.insert(name, HeaderValue::from_static(value));
        }
        Ok(response)
    }
}

/// Returns `None` for a name that no page has, such as one that leads out of the folder.
fn media_type_of(name: &str) -> Option<&'static str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    let is_name = |segment: &str| !segment.is_empty() && !segment.starts_with('.') && segment.bytes().all(is_plain);
    let (_, extension) = name.rsplit_once('.').filter(|_| name.split('/').all(is_name))?;
    MEDIA_TYPES.iter().find(|(own, _)| *own == extension).map(|(_, media_type)| *media_type)
}

/// The tag is weak, because a file has the same one with and without gzip.
fn tag_of(content: &[u8]) -> String {
    let hex: String = digest(&SHA256, content).as_ref().iter().take(16).map(|byte| format!("{byte:02x}")).collect();
    format!("W/\"{hex}\"")
}

fn compress(content: &[u8]) -> io::Result<Bytes> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(content)?;
    Ok(encoder.finish()?.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_lead_out_of_the_folder() {
        assert!(media_type_of("chunks/editor-A1.js").is_some());
        for name in ["../a.js", "chunks/../../a.js", "/a.js", "%2e%2e/a.js", "a\\b.js", ".a.js", "kubeconfig", "a.key"]
        {
            assert_eq!(media_type_of(name), None, "{name}");
        }
    }
}
