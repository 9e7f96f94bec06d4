//! API errors, which travel as `v1` `Status` objects.

use std::fmt::{self, Display};

use http::StatusCode;
use serde::Serialize;
use serde_json::{Value, json};

use super::encoded::Undecodable;
use super::field::{Diagnostic, Faults, Within, shorten};

/// A resource or kind with its group, as messages name it: `components.core.oam.dev`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Qualified<'a> {
    pub name: &'a str,
    pub group: &'a str,
}

impl Display for Qualified<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group {
            "" => out.write_str(self.name),
            group => write!(out, "{}.{group}", self.name),
        }
    }
}

/// One entry of a Status's `details.causes`, as it is sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct StatusCause {
    pub reason: &'static str,
    pub message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub field: String,
    /// The position inside what `field` refers to. Kubernetes has no such key, and its clients ignore it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub within: Vec<Within>,
}

impl StatusCause {
    /// Makes a cause that has no inner position.
    pub fn new(reason: &'static str, message: impl Display, field: impl Display) -> Self {
        StatusCause { reason, message: message.to_string(), field: field.to_string(), within: Vec::new() }
    }
}

impl From<Diagnostic> for StatusCause {
    fn from(fault: Diagnostic) -> Self {
        let field = fault.field_text();
        StatusCause { reason: fault.reason.as_str(), message: fault.message, field, within: fault.place.within }
    }
}

/// The `details` of a Status.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub group: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<StatusCause>,
    /// The delay is also sent as `Retry-After`, which makes client-go resend even a POST.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after_seconds: Option<u32>,
    /// The token with which a list whose snapshot has expired can continue from a newer one.
    #[serde(skip)]
    pub continue_token: Option<String>,
    /// This value is sent in place of the fields above. An admission webhook may give details of any shape.
    #[serde(skip)]
    pub verbatim: Option<Value>,
}

impl Details {
    /// Returns details that name one object.
    pub fn about(subject: Qualified<'_>, name: &str) -> Self {
        Details {
            name: name.to_owned(),
            group: subject.group.to_owned(),
            kind: subject.name.to_owned(),
            ..Details::default()
        }
    }
}

/// A failed request, which is sent as a Status.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    pub code: StatusCode,
    pub reason: std::borrow::Cow<'static, str>,
    pub message: String,
    pub details: Option<Box<Details>>,
}

impl ApiError {
    /// Makes an error without details.
    pub fn new(code: StatusCode, reason: &'static str, message: impl Display) -> Self {
        ApiError { code, reason: reason.into(), message: message.to_string(), details: None }
    }

    /// 400: the request is malformed.
    pub fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "BadRequest", message)
    }

    /// 401: the request is not authenticated.
    pub fn unauthorized() -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "Unauthorized", "Unauthorized")
    }

    /// 403: the request is not allowed. The resource and the name may be empty.
    pub fn forbidden(resource: Qualified<'_>, name: &str, why: impl Display) -> Self {
        let message = match (resource.name, name) {
            ("", _) => format!("forbidden: {why}"),
            (_, "") => format!("{resource} is forbidden: {why}"),
            _ => format!("{resource} {name:?} is forbidden: {why}"),
        };
        Self::new(StatusCode::FORBIDDEN, "Forbidden", message).about(resource, name)
    }

    /// 404: the named object does not exist.
    pub fn not_found(resource: Qualified<'_>, name: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, "NotFound", format!("{resource} {name:?} not found")).about(resource, name)
    }

    /// 404: nothing is served at the URL.
    pub fn no_such_path() -> Self {
        Self::new(StatusCode::NOT_FOUND, "NotFound", "the server could not find the requested resource")
    }

    /// 405: the URL does not support the method.
    pub fn method_not_allowed(message: impl Display) -> Self {
        Self::new(StatusCode::METHOD_NOT_ALLOWED, "MethodNotAllowed", message)
    }

    /// 406: no media type in `Accept` can be produced.
    pub fn not_acceptable(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_ACCEPTABLE, "NotAcceptable", message)
    }

    /// 409: an object of this name exists.
    pub fn already_exists(resource: Qualified<'_>, name: &str) -> Self {
        Self::new(StatusCode::CONFLICT, "AlreadyExists", format!("{resource} {name:?} already exists"))
            .about(resource, name)
    }

    /// 409: the write conflicts with the object's current state.
    pub fn conflict(resource: Qualified<'_>, name: &str, why: impl Display) -> Self {
        let message = format!("Operation cannot be fulfilled on {resource} {name:?}: {why}");
        Self::new(StatusCode::CONFLICT, "Conflict", message).about(resource, name)
    }

    /// 410: a resourceVersion or a continue token is too old.
    pub fn expired(message: impl Display) -> Self {
        Self::new(StatusCode::GONE, "Expired", message)
    }

    /// 413: the body or the object exceeds a limit.
    pub fn too_large(message: impl Display) -> Self {
        let message = format!("Request entity too large: {message}");
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "RequestEntityTooLarge", message)
    }

    /// 415: the body's `Content-Type` is not among `accepted`.
    pub fn unsupported_media_type(accepted: &[&str]) -> Self {
        let message = format!(
            "the body of the request was in an unknown format - accepted media types include: {}",
            accepted.join(", ")
        );
        Self::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "UnsupportedMediaType", message)
    }

    /// 422: the object failed validation. Each fault becomes a cause.
    pub fn invalid(kind: Qualified<'_>, name: &str, faults: Faults) -> Self {
        let faults = faults.into_vec();
        let listed: Vec<String> = faults.iter().map(Diagnostic::to_string).collect();
        let message = match listed.as_slice() {
            [only] => format!("{kind} {name:?} is invalid: {only}"),
            _ => format!("{kind} {name:?} is invalid: [{}]", listed.join(", ")),
        };
        let mut error = Self::new(StatusCode::UNPROCESSABLE_ENTITY, "Invalid", message).about(kind, name);
        error.details_mut().causes = faults.into_iter().map(StatusCause::from).collect();
        error
    }

    /// 429: the client should retry after a second.
    pub fn too_many_requests(message: impl Display) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, "TooManyRequests", message).retry_after(1)
    }

    /// 500: the server failed.
    pub fn internal(message: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "InternalError", format!("Internal error occurred: {message}"))
    }

    /// 500: a resourceVersion is malformed. It has no reason, as kube-apiserver answers to anything but a list.
    pub fn bad_resource_version(given: &str) -> Self {
        let message = format!("invalid resource version: {:?} is not one that the server gave out", shorten(given));
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "", message)
    }

    /// 503: the server cannot serve the request now.
    pub fn unavailable(message: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "ServiceUnavailable", message)
    }

    /// 504: the request did not finish in time.
    pub fn timeout(message: impl Display) -> Self {
        Self::new(StatusCode::GATEWAY_TIMEOUT, "Timeout", format!("Timeout: {message}"))
    }

    /// Replaces the details by ones that name an object.
    pub fn about(mut self, subject: Qualified<'_>, name: &str) -> Self {
        self.details = Some(Box::new(Details::about(subject, name)));
        self
    }

    /// Adds a cause to the details.
    pub fn with_cause(mut self, reason: &'static str, message: impl Display, field: &str) -> Self {
        self.details_mut().causes.push(StatusCause::new(reason, message, field));
        self
    }

    /// Asks the client to send the request again. Never use this for a write that may have been stored.
    pub fn retry_after(mut self, seconds: u32) -> Self {
        self.details_mut().retry_after_seconds = Some(seconds);
        self
    }

    /// Returns the details, adding empty ones if there are none.
    pub fn details_mut(&mut self) -> &mut Details {
        self.details.get_or_insert_default()
    }

    /// Returns the Status object to send.
    pub fn to_status(&self) -> Value {
        let token = self.details.as_ref().and_then(|details| details.continue_token.as_ref());
        let mut status = json!({
            "kind": "Status",
            "apiVersion": "v1",
            "metadata": token.map_or_else(|| json!({}), |token| json!({"continue": token})),
            "status": "Failure",
            "message": self.message,
            "code": self.code.as_u16(),
        });
        if let Some(fields) = status.as_object_mut() {
            if !self.reason.is_empty() {
                fields.insert("reason".to_owned(), json!(self.reason));
            }
            if let Some(details) = &self.details {
                let details = details.verbatim.clone().unwrap_or_else(|| json!(details));
                fields.insert("details".to_owned(), details);
            }
        }
        status
    }
}

impl From<Undecodable> for ApiError {
    fn from(error: Undecodable) -> Self {
        ApiError::internal(error)
    }
}
