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

use super::error::{CallError, InvalidResponse};
use crate::admission::pending_write::VersionedAttributes;

const KIND: &str = "AdmissionReview";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReviewVersion {
    V1,
    V1beta1,
}

impl ReviewVersion {
    pub fn named(version: &str) -> Option<ReviewVersion> {
        match version {
            "v1" => Some(ReviewVersion::V1),
            "v1beta1" => Some(ReviewVersion::V1beta1),
            _ => None,
        }
    }

    fn api_version(self) -> &'static str {
        match self {
            ReviewVersion::V1 => "admission.k8s.io/v1",
            ReviewVersion::V1beta1 => "admission.k8s.io/v1beta1",
        }
    }
}

pub struct Review {
    review_version: ReviewVersion,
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
    response: Option<AdmissionResponse>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionResponse {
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
    pub fn new(review_version: ReviewVersion, may_patch: bool) -> Self {
        Review { review_version, may_patch, uid: random_uuid() }
    }

    pub fn encode(&self, view: &VersionedAttributes<'_>) -> Result<Vec<u8>, CallError> {
        let object = view.object.as_deref();
        let old_object = view.old.as_deref();
        let request = Request { uid: &self.uid, attributes: view.request(), object, old_object };
        serde_json::to_vec(&Sent { kind: KIND, api_version: self.review_version.api_version(), request })
            .map_err(CallError::Encode)
    }

    pub fn read(&self, body: &[u8]) -> Result<AdmissionResponse, CallError> {
        // serde's message may quote the body, which must not reach the log.
        let received = serde_json::from_slice(body).map_err(|error| CallError::NotJson { column: error.column() })?;
        Ok(self.verify(received)?)
    }

    fn verify(&self, received: Received) -> Result<AdmissionResponse, InvalidResponse> {
        let mut response = received.response.ok_or(InvalidResponse::Absent)?;
        response.patch.take_if(|patch| patch.is_empty());
        // Kubernetes checks nothing more of this version, and old webhooks rely on that.
        if self.review_version == ReviewVersion::V1beta1 {
            return Ok(AdmissionResponse {
                patch: response.patch.filter(|_| self.may_patch),
                patch_type: None,
                ..response
            });
        }
        let uid = response.uid.as_deref().unwrap_or_default();
        if uid != self.uid {
            return Err(InvalidResponse::WrongUid { expected: self.uid.clone(), found: shorten(uid).into_owned() });
        }
        let version = received.api_version.unwrap_or_default();
        let kind = received.kind.unwrap_or_default();
        let expected = self.review_version.api_version();
        if version != expected || kind != KIND {
            let api_version = shorten(&version).into_owned();
            return Err(InvalidResponse::WrongType { expected, api_version, kind: shorten(&kind).into_owned() });
        }
        match (self.may_patch, &response.patch, &response.patch_type) {
            (_, None, None) | (true, Some(_), Some(_)) => Ok(response),
            (true, Some(_), None) => Err(InvalidResponse::PatchWithoutType),
            (true, None, Some(_)) => Err(InvalidResponse::TypeWithoutPatch),
            (false, Some(_), _) => Err(InvalidResponse::PatchNotAllowed),
            (false, None, Some(_)) => Err(InvalidResponse::PatchTypeNotAllowed),
        }
    }
}

impl AdmissionResponse {
    /// Returns `None` if the response has no patch, or the patch has no operations.
    pub fn patch(&self) -> Result<Option<Patch>, CallError> {
        let Some(encoded) = &self.patch else { return Ok(None) };
        let patch =
            BASE64_STANDARD.decode(encoded.replace(['\r', '\n'], "")).map_err(|_| CallError::UndecodablePatch)?;
        if serde_json::from_slice::<Option<[(); 0]>>(&patch).is_ok() {
            return Ok(None);
        }
        if let Some(other) = self.patch_type.as_deref().filter(|name| *name != "JSONPatch") {
            return Err(CallError::UnsupportedPatchType(shorten(other).into_owned()));
        }
        Patch::json(&patch).map(Some).map_err(|error| match error.code {
            StatusCode::PAYLOAD_TOO_LARGE => CallError::PatchTooLarge(error.message),
            _ => CallError::UndecodablePatch,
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
