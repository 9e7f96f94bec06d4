//! Downloads a chart from an allowed host.

use std::time::Duration;

use bytes::Bytes;
use http::HeaderValue;
use http::header::AUTHORIZATION;
use machinery::decode;
use machinery::field::shorten;
use machinery::json::{items, text};
use packages::archive::MAX_ARCHIVE_BYTES;
use serde_json::Value;
use tokio::task::block_in_place;

use super::parameters::{Chart, Parameters};
use super::{Run, Stop, invalid, versions};
use crate::kubevela::workflow::outside::{Request, TlsFiles, Url, basic_authorization, secret_bytes};

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_INDEX_BYTES: usize = 32 << 20;

/// Cuts one chart's entries out of an index as Helm writes it. The whole may be too large to decode.
fn excerpt(index: &str, chart: &str) -> Option<String> {
    let heading = format!("  {chart}:");
    let mut lines = index.lines().skip_while(|line| *line != heading);
    lines.next()?;
    let own = lines.take_while(|line| line.is_empty() || line.starts_with("   ") || line.starts_with("  -"));
    Some(Vec::from_iter(["entries:", heading.as_str()].into_iter().chain(own)).join("\n"))
}

/// Returns the link to the archive of the wanted version.
fn link_in(index: &[u8], chart: &Chart) -> Result<String, Stop> {
    let own = str::from_utf8(index).ok().and_then(|index| excerpt(index, &chart.source));
    let decoded = own.and_then(|own| decode::yaml(own.as_bytes()).ok()).map_or_else(|| decode::yaml(index), Ok);
    let wanted = format!("{} {}", shorten(&chart.source), shorten(&chart.version));
    let missing = |why: &str| Stop::Error(format!("the repository has no chart {}{why}", wanted.trim_end()));
    let index = decoded.map_err(|_| missing(", or its index.yaml cannot be read"))?.value;
    let entries = items(index.get("entries").and_then(|all| all.get(&chart.source)).unwrap_or(&Value::Null), "");
    let entry = versions::choose(entries, |entry| text(entry, "/version"), &chart.version);
    let link = entry.map(|entry| text(entry, "/urls/0")).filter(|link| !link.is_empty());
    link.map(str::to_owned).ok_or_else(|| missing(""))
}

fn authorize(request: &mut Request, secret: &Value) -> Result<(), Stop> {
    let first_of = |keys: &[&str]| keys.iter().find_map(|key| secret_bytes(secret, key).filter(|it| !it.is_empty()));
    let refused = |why: &str| invalid(format!("the Secret in chart.auth {why}"));
    if first_of(&["insecureSkipTLS"]).is_some_and(|value| value == b"true") {
        return Err(refused("has insecureSkipTLS, which this controller does not honour; give it ca.crt"));
    }
    request.tls = TlsFiles {
        authorities: first_of(&["caFile", "ca.crt"]),
        certificate: first_of(&["certFile", "tls.crt"]),
        key: first_of(&["keyFile", "tls.key"]),
    };
    let header = match (first_of(&["username"]), first_of(&["password"]), first_of(&["token"])) {
        (None, None, None) if request.tls.is_empty() => return Err(refused("has no username, token or certificate")),
        (None, None, None) => return Ok(()),
        (None, None, Some(_)) if !request.url.is_https => return Err(refused("has a token, which needs https://")),
        (None, None, Some(token)) => {
            HeaderValue::from_bytes(&[b"Bearer ".as_slice(), token.trim_ascii()].concat()).ok()
        }
        (user, password, None) => basic_authorization(&[user, password].map(Option::unwrap_or_default).join(&b':')),
        _ => return Err(refused("has both a token and a username or a password")),
    };
    request.headers.insert(AUTHORIZATION, header.ok_or_else(|| refused("has a token that is not valid"))?);
    Ok(())
}

impl Run<'_, '_> {
    async fn chart_request(&self, parameters: &Parameters, url: Url, max_bytes: usize) -> Result<Request, Stop> {
        let mut request = Request { timeout: TIMEOUT, max_bytes, ..Request::get(url) };
        if let Some(named) = &parameters.chart.auth.secret_ref {
            authorize(&mut request, &self.read_secret(parameters.namespace_or(&named.namespace), &named.name).await?)?;
        }
        Ok(request)
    }

    async fn download(&self, request: Request, what: &str) -> Result<Bytes, Stop> {
        Ok(self.objects.rights.runtime.outside.download(&self.objects.owner.namespace, request, what).await?)
    }

    pub(super) async fn archive_at_url(&self, parameters: &Parameters) -> Result<Bytes, Stop> {
        let request = self.chart_request(parameters, Url::parse(&parameters.chart.source)?, MAX_ARCHIVE_BYTES).await?;
        self.download(request, "the chart").await
    }

    pub(super) async fn archive_in_repository(&self, parameters: &Parameters) -> Result<Bytes, Stop> {
        let index_url = Url::parse(&parameters.chart.repository)?.child("index.yaml");
        let request = self.chart_request(parameters, index_url.clone(), MAX_INDEX_BYTES).await?;
        let index = self.download(request, "index.yaml").await?;
        let link = block_in_place(move || link_in(&index, &parameters.chart))?;
        let url = index_url.join(&link).ok_or_else(|| invalid("the repository has no valid URL for the chart"))?;
        let mut request = self.chart_request(parameters, index_url, MAX_ARCHIVE_BYTES).await?;
        request.move_to(url);
        self.download(request, "the chart").await
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn one_chart_is_cut_out_of_an_index() {
        let index = "entries:\n  a:\n  - version: 1.0.0\n  b:\n  - urls:\n    - b.tgz\n  c:\n  - {}\ngenerated: now\n";
        assert_eq!(super::excerpt(index, "b").unwrap(), "entries:\n  b:\n  - urls:\n    - b.tgz");
        assert_eq!(super::excerpt(index, "d"), None);
    }
}
