//! Who has sent a request, and the client that acts for them.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use aws_lc_rs::digest::{SHA256, digest};
use cluster::json_client::{JSON, JsonClient, Request, RequestError};
use controller::HelmOptions;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue, Method};
use machinery::json::text;
use machinery::status::ApiError;
use moka::sync::Cache;
use serde_json::json;

use super::guards::{self, Token};
use super::limits::Limits;
use super::replies::{failure, from_cluster};

const REVIEW_TIMEOUT: Duration = Duration::from_secs(15);
/// A token is confirmed again after this time. The cluster also checks it for each request that it gets.
const CONFIRMATION_LIFETIME: Duration = Duration::from_secs(10);
/// A name is remembered for longer, so that strangers who keep the checks of new tokens busy do not lock out its user.
const NAME_LIFETIME: Duration = Duration::from_secs(3600);
const MAX_NAMES: u64 = 10_000;

pub enum Mode {
    /// Whoever has the token acts with the rights of the client's kubeconfig.
    Local { client: kube::Client, token: Token, helm: HelmOptions },
    /// The client has no credentials. `names` has the user of each recent token and when that was confirmed, by the
    /// token's digest.
    Shared { client: kube::Client, names: Cache<Vec<u8>, (String, Instant)> },
}

pub struct Caller {
    pub client: kube::Client,
    /// The name is empty in a local console, which has only one user.
    pub name: String,
}

impl Mode {
    pub fn shared(client: kube::Client) -> Self {
        Mode::Shared { client, names: Cache::builder().max_capacity(MAX_NAMES).time_to_live(NAME_LIFETIME).build() }
    }

    pub(super) fn is_shared(&self) -> bool {
        matches!(self, Mode::Shared { .. })
    }

    /// A shared console has no Helm, since a chart would run in a process beside everyone's tokens.
    pub(super) fn helm(&self) -> Option<HelmOptions> {
        if let Mode::Local { helm, .. } = self { Some(helm.clone()) } else { None }
    }

    /// This comes before any body is read, so that a stranger cannot make the console work or hold memory.
    pub(super) async fn authenticate(
        &self,
        headers: &HeaderMap,
        limits: &Limits,
        from: IpAddr,
    ) -> Result<Caller, ApiError> {
        let given = guards::bearer_token(headers);
        match (self, given) {
            (Mode::Local { client, token, .. }, Some(given)) if token.matches(given) => {
                Ok(Caller { client: client.clone(), name: String::new() })
            }
            (Mode::Local { .. }, _) => Err(failure(Some(401), "open the link that the console has printed")),
            (Mode::Shared { .. }, None) => Err(failure(Some(401), "the request has no bearer token")),
            (Mode::Shared { client, names }, Some(given)) => {
                let client = with_token(client, given)?;
                let key = digest(&SHA256, given.as_bytes()).as_ref().to_vec();
                let _slot = match names.get(&key) {
                    Some((name, confirmed)) if confirmed.elapsed() < CONFIRMATION_LIFETIME => {
                        return Ok(Caller { client, name });
                    }
                    Some((name, _)) => limits.requests.take(&name)?,
                    None => limits.reviews.take(&from.to_string())?,
                };
                let name = user_name(&client).await.inspect_err(|_| names.invalidate(&key)).map_err(from_cluster)?;
                names.insert(key, (name.clone(), Instant::now()));
                Ok(Caller { client, name })
            }
        }
    }
}

/// Returns a client that sends a token over the connections of `client`.
fn with_token(client: &kube::Client, token: &str) -> Result<kube::Client, ApiError> {
    let mut header = HeaderValue::from_str(&format!("Bearer {token}")).map_err(|_| ApiError::unauthorized())?;
    header.set_sensitive(true);
    let inner = client.clone();
    let service = tower::service_fn(move |mut request: http::Request<kube::client::Body>| {
        request.headers_mut().insert(AUTHORIZATION, header.clone());
        let inner = inner.clone();
        async move { inner.send(request).await }
    });
    Ok(kube::Client::new(service, client.default_namespace()))
}

/// Asks the cluster as whom a client acts.
pub async fn user_name(client: &kube::Client) -> Result<String, RequestError> {
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
    let path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
    let request = Request { method: Method::POST, path, media_type: JSON, body: Some(&review), impersonated: None };
    let reply = JsonClient::new(client.clone(), REVIEW_TIMEOUT).send(request).await?;
    Ok(text(&reply.json()?, "/status/userInfo/username").to_owned())
}
