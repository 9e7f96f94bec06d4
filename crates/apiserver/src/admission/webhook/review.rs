//! AdmissionReview, as it is sent and as it comes back.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::StatusCode;
use machinery::decode;
use machinery::field::shorten;
use machinery::patch::Patch;
use machinery::status::{ApiError, Details};
use machinery::uid::random_uuid;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::admission::subject::View;

const KIND: &str = "AdmissionReview";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    V1,
    V1beta1,
}

impl Dialect {
    pub fn named(version: &str) -> Option<Dialect> {
        match version {
            "v1" => Some(Dialect::V1),
            "v1beta1" => Some(Dialect::V1beta1),
            _ => None,
        }
    }

    fn api_version(self) -> &'static str {
        match self {
            Dialect::V1 => "admission.k8s.io/v1",
            Dialect::V1beta1 => "admission.k8s.io/v1beta1",
        }
    }
}

pub struct Review {
    dialect: Dialect,
    may_patch: bool,
    uid: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Sent<'a> {
    kind: &'static str,
    api_version: &'static str,
    request: Request<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    uid: &'a str,
    #[serde(flatten)]
    attributes: Map<String, Value>,
    object: Option<&'a Value>,
    old_object: Option<&'a Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Received {
    kind: Option<String>,
    api_version: Option<String>,
    response: Option<Answer>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    uid: Option<String>,
    #[serde(default)]
    pub allowed: bool,
    status: Option<Status>,
    patch: Option<String>,
    patch_type: Option<String>,
    pub audit_annotations: Option<BTreeMap<String, String>>,
    pub warnings: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
struct Status {
    code: Option<i32>,
    reason: Option<String>,
    message: Option<String>,
    details: Option<Box<serde_json::value::RawValue>>,
}

impl Review {
    pub fn new(dialect: Dialect, may_patch: bool) -> Self {
        Review { dialect, may_patch, uid: random_uuid() }
    }

    pub fn encode(&self, view: &View<'_>) -> Result<Vec<u8>, String> {
        let (object, old_object) = (view.object.as_deref(), view.old.as_deref());
        let request = Request { uid: &self.uid, attributes: view.request(), object, old_object };
        serde_json::to_vec(&Sent { kind: KIND, api_version: self.dialect.api_version(), request })
            .map_err(|error| format!("could not create admission objects: {error}"))
    }

    pub fn read(&self, body: &[u8]) -> Result<Answer, String> {
        // serde's message may quote the body, and this one is logged.
        let received = serde_json::from_slice(body).map_err(|error| {
            format!("failed to call webhook: the reply is not an AdmissionReview in JSON (column {})", error.column())
        })?;
        self.verify(received).map_err(|why| format!("received invalid webhook response: {why}"))
    }

    fn verify(&self, received: Received) -> Result<Answer, String> {
        let mut answer = received.response.ok_or("webhook response was absent")?;
        answer.patch.take_if(|patch| patch.is_empty());
        // Kubernetes checks nothing more of this version, and old webhooks rely on that.
        if self.dialect == Dialect::V1beta1 {
            return Ok(Answer { patch: answer.patch.filter(|_| self.may_patch), patch_type: None, ..answer });
        }
        let uid = answer.uid.as_deref().unwrap_or_default();
        if uid != self.uid {
            return Err(format!("expected response.uid={:?}, got {:?}", self.uid, shorten(uid)));
        }
        let (version, kind) = (received.api_version.unwrap_or_default(), received.kind.unwrap_or_default());
        let expected = self.dialect.api_version();
        if version != expected || kind != KIND {
            let (version, kind) = (shorten(&version), shorten(&kind));
            return Err(format!("expected webhook response of {expected}, Kind={KIND}, got {version}, Kind={kind}"));
        }
        let problem = match (self.may_patch, &answer.patch, &answer.patch_type) {
            (_, None, None) | (true, Some(_), Some(_)) => return Ok(answer),
            (true, Some(_), None) => "webhook returned response.patch but not response.patchType",
            (true, None, Some(_)) => "webhook returned response.patchType but not response.patch",
            (false, Some(_), _) => "validating webhook may not return response.patch",
            (false, None, Some(_)) => "validating webhook may not return response.patchType",
        };
        Err(problem.to_owned())
    }
}

impl Answer {
    /// `None` if there is none, or it has no operations.
    pub fn patch(&self) -> Result<Option<Patch>, String> {
        let Some(encoded) = &self.patch else { return Ok(None) };
        let undecodable = || "received undecodable patch in webhook response".to_owned();
        let patch = BASE64_STANDARD.decode(encoded.replace(['\r', '\n'], "")).map_err(|_| undecodable())?;
        if serde_json::from_slice::<Option<[(); 0]>>(&patch).is_ok() {
            return Ok(None);
        }
        if let Some(other) = self.patch_type.as_deref().filter(|name| *name != "JSONPatch") {
            return Err(format!("unsupported patch type {:?}", shorten(other)));
        }
        Patch::json(&patch).map(Some).map_err(|error| match error.code {
            StatusCode::PAYLOAD_TOO_LARGE => error.message,
            _ => undecodable(),
        })
    }

    pub fn into_refusal(self, webhook: &str) -> ApiError {
        let Status { code, reason, message, details } = self.status.unwrap_or_default();
        let denied = format!("admission webhook {webhook:?} denied the request");
        let message = match [&message, &reason].into_iter().flatten().find(|text| !text.is_empty()) {
            Some(why) => format!("{denied}: {why}"),
            None => format!("{denied} without explanation"),
        };
        let code = code.filter(|code| *code >= 400).and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
        let details = details.and_then(|details| decode::json(details.get().as_bytes()).ok()).map(|decoded| {
            let seconds = decoded.value.get("retryAfterSeconds").and_then(Value::as_u64);
            let retry_after_seconds =
                seconds.and_then(|seconds| seconds.try_into().ok()).filter(|seconds| *seconds > 0);
            Box::new(Details { retry_after_seconds, verbatim: Some(decoded.value), ..Details::default() })
        });
        ApiError {
            code: code.unwrap_or(StatusCode::BAD_REQUEST),
            reason: reason.unwrap_or_default().into(),
            message,
            details,
        }
    }
}
