//! One HTTP request with its redirects. Each has a connection of its own, so nothing passes between tenants.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HOST, LOCATION, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, timeout_at};

use super::{CallError, Outside, TlsFiles, Url};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_MAX_BYTES: usize = 1 << 20;
/// Fewer requests may run at once if their responses may be larger than this.
const LARGE_BYTES: usize = 4 << 20;
const MAX_REDIRECTS: usize = 5;

pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub tls: TlsFiles,
    /// This covers the redirects and the response's body too.
    pub timeout: Duration,
    /// The size limit of the response's body.
    pub max_bytes: usize,
}

pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub trailers: HeaderMap,
    pub body: Bytes,
}

/// Returns the header for `USER:PASSWORD`.
pub fn basic_authorization(credentials: &[u8]) -> Option<HeaderValue> {
    format!("Basic {}", STANDARD.encode(credentials)).parse().ok()
}

impl Request {
    pub fn get(url: Url) -> Self {
        Request {
            method: Method::GET,
            url,
            headers: HeaderMap::new(),
            body: Bytes::new(),
            tls: TlsFiles::default(),
            timeout: DEFAULT_TIMEOUT,
            max_bytes: DEFAULT_MAX_BYTES,
        }
    }

    /// Points the request at another address. Another origin gets no header that could hold a credential.
    pub fn move_to(&mut self, url: Url) {
        if !url.has_origin_of(&self.url) {
            let harmless =
                [ACCEPT, CONTENT_TYPE].into_iter().filter_map(|name| Some((name.clone(), self.headers.remove(name)?)));
            self.headers = harmless.collect();
            self.tls = TlsFiles::default();
        }
        self.url = url;
    }

    fn follow(&mut self, status: StatusCode, location: &HeaderValue) -> Result<(), CallError> {
        let from = self.url.endpoint.clone();
        let url = location.to_str().ok().and_then(|link| self.url.join(link));
        let url = url.ok_or_else(|| CallError::Invalid(format!("{from} redirects to an address that is not valid")))?;
        if status.as_u16() <= 303 && self.method != Method::HEAD {
            self.method = Method::GET;
            self.body = Bytes::new();
        }
        if !self.body.is_empty() && !url.has_origin_of(&self.url) {
            let to = url.origin();
            return Err(CallError::Invalid(format!(
                "{from} redirects to {to}, and a body is not sent on to another host"
            )));
        }
        self.move_to(url);
        Ok(())
    }

    fn message(&self) -> Result<http::Request<Full<Bytes>>, CallError> {
        let builder = http::Request::builder().method(&self.method).uri(&self.url.target);
        let built = builder.header(HOST, &self.url.authority).body(Full::new(self.body.clone()));
        let mut message = built.map_err(|_| CallError::Invalid("the URL's path is not valid".to_owned()))?;
        let headers = message.headers_mut();
        headers.insert(USER_AGENT, HeaderValue::from_static(crate::client::FIELD_MANAGER));
        let of_url = self.url.credentials.as_deref().and_then(basic_authorization);
        headers.extend(of_url.map(|value| (AUTHORIZATION, value)));
        headers.extend(self.headers.clone());
        Ok(message)
    }

    async fn exchange(&self, stream: impl AsyncRead + AsyncWrite + Unpin, end: Instant) -> Result<Response, CallError> {
        let endpoint = &self.url.endpoint;
        let interrupted = |why: String| CallError::Interrupted(endpoint.clone(), why);
        let message = self.message()?;
        let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await;
        let (mut sender, connection) = handshake.map_err(|error| interrupted(error.to_string()))?;
        let reading = async {
            let response = sender.send_request(message).await.map_err(|error| interrupted(error.to_string()))?;
            let (head, body) = response.into_parts();
            let body = match Limited::new(body, self.max_bytes).collect().await {
                Err(error) if error.is::<LengthLimitError>() => {
                    let limit = self.max_bytes >> 20;
                    return Err(CallError::Invalid(format!("the response of {endpoint} is larger than {limit} MiB")));
                }
                read => read.map_err(|error| interrupted(error.to_string()))?,
            };
            let trailers = body.trailers().cloned().unwrap_or_default();
            Ok(Response { status: head.status, headers: head.headers, trailers, body: body.to_bytes() })
        };
        // The connection has to be polled meanwhile. If it fails, so does the reading.
        let driving = async {
            let _ = connection.await;
            std::future::pending::<Result<Response, CallError>>().await
        };
        tokio::select! {
            response = timeout_at(end, reading) => {
                response.map_err(|_| interrupted(format!("it has not answered within {:?}", self.timeout)))?
            }
            never = driving => never,
        }
    }
}

impl Outside {
    /// Sends a request for a workflow in `namespace`. A response of any status is a success.
    pub async fn send(&self, namespace: &str, mut request: Request) -> Result<Response, CallError> {
        let first = request.url.endpoint.clone();
        let _running = self.admit(namespace, &first, request.max_bytes > LARGE_BYTES)?;
        let end = Instant::now() + request.timeout;
        for redirects in 0..=MAX_REDIRECTS {
            let response = match self.send_once(&request, end).await {
                Err(error @ CallError::Unreachable(..)) if redirects > 0 => {
                    return Err(CallError::Interrupted(first, format!("after a redirect, {error}")));
                }
                sent => sent?,
            };
            let is_redirect = matches!(response.status.as_u16(), 301..=303 | 307 | 308);
            match response.headers.get(LOCATION).filter(|_| is_redirect) {
                Some(location) => request.follow(response.status, location)?,
                None => return Ok(response),
            }
        }
        Err(CallError::Invalid(format!("{first} redirects more than {MAX_REDIRECTS} times")))
    }

    /// Returns the body of a successful response. `what` names the file for a message.
    pub async fn download(&self, namespace: &str, request: Request, what: &str) -> Result<Bytes, CallError> {
        let endpoint = request.url.endpoint.clone();
        let Response { status, body, .. } = self.send(namespace, request).await?;
        if status.is_success() {
            return Ok(body);
        }
        Err(CallError::Interrupted(endpoint, format!("it has answered {status} for {what}")))
    }

    async fn send_once(&self, request: &Request, end: Instant) -> Result<Response, CallError> {
        let endpoint = &request.url.endpoint;
        let late = || CallError::Unreachable(endpoint.clone(), format!("no connection within {:?}", request.timeout));
        let stream = timeout_at(end, self.connect(endpoint)).await.map_err(|_| late())??;
        if !request.url.is_https {
            return request.exchange(stream, end).await;
        }
        let stream = timeout_at(end, request.tls.secure(stream, endpoint)).await.map_err(|_| late())??;
        request.exchange(stream, end).await
    }
}
