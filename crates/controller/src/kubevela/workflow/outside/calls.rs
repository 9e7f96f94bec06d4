//! The calls of the packages `vela/http` and `vela/email`, and those for chat services.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, HOST, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use machinery::field::shorten;
use machinery::metadata::set_field;
use oam::workflow::{Call, Reason};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::http_client::Response;
use super::{CallError, Request, TlsFiles, Url, mail};
use crate::client::Kind;
use crate::kubevela::workflow::step::Current;
use crate::kubevela::workflow::{Run, Stop};

const MAX_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_HEADERS: usize = 100;
const METHODS: [Method; 6] = [Method::GET, Method::HEAD, Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
/// These would choose another host behind the allowed one, or change where the request ends.
const OWN_HEADERS: [HeaderName; 5] = [HOST, CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING, UPGRADE];
const JSON: HeaderValue = HeaderValue::from_static("application/json");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HttpParameters {
    method: Option<String>,
    url: String,
    #[serde(default)]
    request: Content,
    tls_config: Option<TlsSecret>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Content {
    timeout: String,
    body: String,
    header: BTreeMap<String, String>,
    headers_from_secret: Vec<SecretHeader>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SecretHeader {
    header: String,
    secret: String,
    key: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TlsSecret {
    secret: String,
    #[serde(default)]
    namespace: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ChatParameters {
    #[serde(alias = "dingUrl", alias = "larkUrl", alias = "slackUrl")]
    url: String,
    message: Value,
}

fn invalid(message: String) -> Stop {
    Stop::Fail(Reason::Rendering, message)
}

/// Reads the parameters of the call `name`. The message names a field that is not honoured, and quotes no value.
pub fn read_parameters<T: DeserializeOwned>(name: &str, parameters: Value) -> Result<T, Stop> {
    serde_json::from_value(parameters).map_err(|error| {
        let error = error.to_string();
        let field_after = |start: &str| Some(shorten(error.strip_prefix(start)?.split('`').next()?).into_owned());
        invalid(match (field_after("unknown field `"), field_after("missing field `")) {
            (Some(field), _) => format!("this controller does not honour the parameter {field} of {name}"),
            (_, Some(field)) => format!("{name} needs the parameter {field}"),
            _ => {
                let expected = error.rsplit_once(", expected ").map_or("valid", |(_, expected)| expected);
                format!("a parameter of {name} is not {expected}")
            }
        })
    })
}

pub(super) fn parameters_of<T: DeserializeOwned>(call: &Call) -> Result<T, Stop> {
    let mut parameters = call.parameters.clone();
    // In the older form, these stand beside the parameters.
    for field in ["response", "stepID"].into_iter().filter(|_| call.is_legacy()) {
        set_field(&mut parameters, field, None);
    }
    read_parameters(&call.name, parameters)
}

/// Returns the value of a key in a Secret.
pub fn secret_bytes(secret: &Value, key: &str) -> Option<Vec<u8>> {
    STANDARD.decode(secret.get("data")?.get(key)?.as_str()?).ok()
}

fn add_header(headers: &mut HeaderMap, name: &str, value: &[u8]) -> Result<(), Stop> {
    let refused = |why: &str| invalid(format!("the header {:?} {why}", shorten(name)));
    let parsed = name.parse::<HeaderName>().map_err(|_| refused("has no valid name"))?;
    if OWN_HEADERS.contains(&parsed) {
        return Err(refused("may not be set"));
    } else if headers.len() >= MAX_HEADERS {
        return Err(refused(&format!("is one more than the {MAX_HEADERS} that a request may have")));
    }
    headers.insert(parsed, HeaderValue::from_bytes(value.trim_ascii()).map_err(|_| refused("has no valid value"))?);
    Ok(())
}

/// Returns the values by their names as Go spells those, such as `Content-Type`.
fn header_lists(headers: &HeaderMap) -> Value {
    let capitalized = |word: &str| {
        let mut letters = word.chars();
        String::from_iter(letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters))
    };
    let entry = |name: &HeaderName| {
        let values = headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
        (Vec::from_iter(name.as_str().split('-').map(capitalized)).join("-"), values.collect::<Value>())
    };
    headers.keys().map(entry).collect()
}

fn results_of(response: Response) -> Value {
    json!({
        "statusCode": response.status.as_u16(),
        "body": String::from_utf8_lossy(&response.body),
        "header": header_lists(&response.headers),
        "trailer": header_lists(&response.trailers),
    })
}

impl Run<'_, '_> {
    /// Reads a Secret or a ConfigMap of our own cluster, if the writers may.
    pub(in crate::kubevela::workflow) async fn read_named(
        &self,
        kind: &Kind,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, Stop> {
        let address = self.objects.address("", &kind.reference(name), namespace).await?;
        Ok(self.objects.read(&address).await?)
    }

    pub(in crate::kubevela::workflow) async fn read_secret(&self, namespace: &str, name: &str) -> Result<Value, Stop> {
        let secret = self.read_named(&Kind::SECRET, namespace, name).await?;
        secret.ok_or_else(|| Stop::Error(format!("there is no Secret {:?}", shorten(name))))
    }

    async fn tls_files(&self, named: &TlsSecret) -> Result<TlsFiles, Stop> {
        let (namespace, name) = named.secret.split_once('/').unwrap_or((&named.namespace, &named.secret));
        let secret = self.read_secret(namespace, name).await?;
        // KubeVela expects each file to be in base64 once more.
        let file = |key| secret_bytes(&secret, key).map(|bytes| STANDARD.decode(bytes.trim_ascii()).unwrap_or(bytes));
        let files = TlsFiles { authorities: file("ca.crt"), certificate: file("client.crt"), key: file("client.key") };
        if files.is_empty() {
            return Err(invalid(format!("the Secret {name} has none of ca.crt, client.crt and client.key")));
        }
        Ok(files)
    }

    async fn request_of(&self, parameters: HttpParameters, method: Option<&str>) -> Result<Request, Stop> {
        let HttpParameters { method: written, url, request: content, tls_config } = parameters;
        let mut request = Request::get(Url::parse(&url)?);
        let name = written.as_deref().or(method).unwrap_or("GET");
        let known = METHODS.into_iter().find(|known| known.as_str() == name && method.is_none_or(|own| own == name));
        request.method =
            known.ok_or_else(|| invalid(format!("the call cannot have the method {:?}", shorten(name))))?;
        if !content.timeout.is_empty() {
            let timeout = machinery::duration::parse(&content.timeout).ok();
            request.timeout = timeout.filter(|it| !it.is_zero() && *it <= MAX_TIMEOUT).ok_or_else(|| {
                invalid(format!("the parameter request.timeout must be a duration of up to {MAX_TIMEOUT:?}"))
            })?;
        }
        for (name, value) in &content.header {
            add_header(&mut request.headers, name, value.as_bytes())?;
        }
        if request.headers.is_empty() {
            request.headers.insert(CONTENT_TYPE, JSON);
        }
        if content.headers_from_secret.len() > MAX_HEADERS {
            return Err(invalid(format!(
                "the parameter request.headersFromSecret has more than {MAX_HEADERS} entries"
            )));
        }
        for SecretHeader { header, secret, key } in &content.headers_from_secret {
            let value = secret_bytes(&self.read_secret("", secret).await?, key);
            let value =
                value.ok_or_else(|| Stop::Error(format!("the Secret {secret} has no key {:?}", shorten(key))))?;
            add_header(&mut request.headers, header, &value)?;
        }
        if let Some(named) = &tls_config {
            if !request.url.is_https {
                return Err(invalid("the parameter tls_config needs a URL that begins with https://".to_owned()));
            }
            request.tls = self.tls_files(named).await?;
        }
        request.body = content.body.into();
        Ok(request)
    }

    /// A GET or a HEAD changes nothing, and a step that waits sends it again to see whether the answer has changed.
    pub(in crate::kubevela::workflow) async fn http_call(
        &mut self,
        current: &Current<'_>,
        call: &Call,
        method: Option<&str>,
    ) -> Result<Value, Stop> {
        let request = self.request_of(parameters_of(call)?, method).await?;
        let attempt = self.attempts.by_step.entry(current.id.clone()).or_default();
        attempt.last_url = Some((call.text("url").to_owned(), request.url.origin()));
        let (runtime, owner) = (self.objects.rights.runtime, self.objects.owner);
        let is_poll = request.method.is_safe();
        let send = async { runtime.outside.send(&owner.namespace, request).await.map(results_of) };
        let mut results = if is_poll { send.await? } else { self.once(current, call, send).await? };
        if call.is_legacy() {
            let response = results.clone();
            set_field(&mut results, "response", Some(response));
        }
        Ok(results)
    }

    /// Returns a template's message with only the origin of the URL that it has last called.
    pub(in crate::kubevela::workflow) fn without_url(&self, current: &Current<'_>, message: &str) -> String {
        let called = self.attempts.by_step.get(&current.id).and_then(|attempt| attempt.last_url.as_ref());
        called.map_or_else(|| message.to_owned(), |(url, origin)| message.replace(url.trim(), origin))
    }

    pub(in crate::kubevela::workflow) async fn chat_call(
        &mut self,
        current: &Current<'_>,
        call: &Call,
        url_field: &str,
    ) -> Result<Value, Stop> {
        call.get(url_field)?;
        let ChatParameters { url, message } = parameters_of(call)?;
        let mut request =
            Request { method: Method::POST, body: message.to_string().into(), ..Request::get(Url::parse(&url)?) };
        request.headers.insert(CONTENT_TYPE, JSON);
        let (runtime, owner) = (self.objects.rights.runtime, self.objects.owner);
        let send = async {
            let endpoint = request.url.endpoint.clone();
            let status = runtime.outside.send(&owner.namespace, request).await?.status;
            let refused = || CallError::Invalid(format!("{endpoint} has answered {status} to the message"));
            status.is_success().then_some(Value::Null).ok_or_else(refused)
        };
        self.once(current, call, send).await
    }

    pub(in crate::kubevela::workflow) async fn email_call(
        &mut self,
        current: &Current<'_>,
        call: &Call,
    ) -> Result<Value, Stop> {
        let mail = parameters_of::<mail::Parameters>(call)?.into_mail()?;
        let (runtime, owner) = (self.objects.rights.runtime, self.objects.owner);
        let send = async { runtime.outside.send_mail(&owner.namespace, &mail).await.map(|()| Value::Null) };
        self.once(current, call, send).await
    }
}
