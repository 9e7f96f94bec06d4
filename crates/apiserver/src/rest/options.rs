//! The options of each verb, from the query or the body, with Kubernetes' rules for combining them.

use std::time::Duration;

use machinery::encoded::Revision;
use machinery::field::{Faults, quote, shorten};
use machinery::selector::{Field, FieldSelector, Filter, LabelSelector};
use machinery::status::{ApiError, Qualified};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::body::PatchType;
use super::paging::ContinueToken;
use super::request::{Query, Target, Verb};
use crate::registry::{DeleteOptions, FieldValidation, Propagation, Write};
use crate::storage::{Freshness, ListAt, PageRequest, WatchStart};

const MAX_FIELD_MANAGER_BYTES: usize = 128;
/// A selector's size is limited, because each of its requirements is tried on every object.
const MAX_REQUIREMENTS: usize = 100;
const MATCH: &str = "resourceVersionMatch";
const NOT_OLDER_THAN: &str = "NotOlderThan";
const EXACT: &str = "Exact";

fn refuse_if_any(options_kind: &str, faults: Faults) -> Result<(), ApiError> {
    if faults.is_empty() {
        return Ok(());
    }
    Err(ApiError::invalid(Qualified { name: options_kind, group: "meta.k8s.io" }, "", faults))
}

fn integer(query: &Query, name: &str) -> Result<i64, ApiError> {
    let Some(text) = query.get(name) else { return Ok(0) };
    text.parse().map_err(|_| ApiError::bad_request(format!("{name} must be an integer, not {:?}", shorten(text))))
}

fn resource_version(query: &Query) -> Result<Option<Revision>, ApiError> {
    match query.text("resourceVersion") {
        "" => Ok(None),
        text => text.parse().map(Some).map_err(|_| ApiError::bad_resource_version(text)),
    }
}

pub fn freshness(query: &Query) -> Result<Freshness, ApiError> {
    Ok(match resource_version(query)? {
        None => Freshness::Latest,
        Some(0) => Freshness::Cached,
        Some(revision) => Freshness::AtLeast(revision),
    })
}

pub fn filter(query: &Query, namespace: &str, name: &str) -> Result<Filter, ApiError> {
    let labels = LabelSelector::parse(query.text("labelSelector")).map_err(ApiError::bad_request)?;
    let mut fields = FieldSelector::parse(query.text("fieldSelector")).map_err(ApiError::bad_request)?;
    if labels.requirements().len().max(fields.terms().len()) > MAX_REQUIREMENTS {
        return Err(ApiError::bad_request(format!("a selector may have at most {MAX_REQUIREMENTS} requirements")));
    }
    if !name.is_empty() && fields.terms().is_empty() {
        fields = FieldSelector::named(name);
    }
    if !name.is_empty() && fields.exact(Field::Name) != Some(name) {
        return Err(ApiError::bad_request("fieldSelector metadata.name doesn't match requested name"));
    }
    Ok(Filter { namespace: (!namespace.is_empty()).then(|| namespace.to_owned()), labels, fields })
}

/// Reads the options of a list. With a limit, the list is read at exactly its resourceVersion, unless it selects one
/// key (`is_of_one_key`) and so has no pages.
pub fn list(query: &Query, is_of_one_key: bool) -> Result<(ListAt, PageRequest), ApiError> {
    let limit = usize::try_from(integer(query, "limit")?).ok().filter(|limit| *limit > 0);
    let matching = query.text(MATCH);
    let token = query.text("continue");
    let given = query.text("resourceVersion");
    let mut faults = Faults::default();
    if !matching.is_empty() {
        if given.is_empty() {
            faults.forbidden(MATCH, "resourceVersionMatch is forbidden unless resourceVersion is provided");
        }
        if !token.is_empty() {
            faults.forbidden(MATCH, "resourceVersionMatch is forbidden when continue is provided");
        }
        if ![EXACT, NOT_OLDER_THAN].contains(&matching) {
            faults.unsupported(MATCH, &matching.into(), &[EXACT, NOT_OLDER_THAN, ""]);
        }
        if matching == EXACT && given == "0" {
            faults.forbidden(MATCH, "resourceVersionMatch \"exact\" is forbidden for resourceVersion \"0\"");
        }
    }
    if query.get("sendInitialEvents").is_some() {
        faults.forbidden("sendInitialEvents", "sendInitialEvents is forbidden for list");
    }
    refuse_if_any("ListOptions", faults)?;

    if !token.is_empty() {
        if !matches!(given, "" | "0") {
            return Err(ApiError::bad_request("specifying resource version is not allowed when using continue"));
        }
        let ContinueToken { revision, after } = ContinueToken::decode(token)?;
        let at = revision.map_or(ListAt::Fresh(Freshness::Latest), ListAt::Exactly);
        return Ok((at, PageRequest { after: Some(after.into()), limit }));
    }
    let (at, limit) = match freshness(query).map_err(|error| ApiError::bad_request(error.message))? {
        Freshness::Cached => (ListAt::Fresh(Freshness::Cached), None),
        Freshness::AtLeast(revision)
            if matching == EXACT || (matching.is_empty() && limit.is_some() && !is_of_one_key) =>
        {
            (ListAt::Exactly(revision), limit)
        }
        freshness => (ListAt::Fresh(freshness), limit),
    };
    Ok((at, PageRequest { after: None, limit }))
}

pub struct WatchOptions {
    pub start: WatchStart,
    pub bookmarks: bool,
    /// Whether to mark the end of the initial events with a bookmark.
    pub marks_initial_end: bool,
    pub timeout: Option<Duration>,
}

pub fn watch(query: &Query) -> Result<WatchOptions, ApiError> {
    let matching = query.text(MATCH);
    let send_initial = query.flag("sendInitialEvents");
    let seconds = integer(query, "timeoutSeconds")?;
    let mut faults = Faults::default();
    if send_initial.is_some() && matching != NOT_OLDER_THAN {
        faults.forbidden(MATCH, "sendInitialEvents requires setting resourceVersionMatch to NotOlderThan");
    }
    if !matching.is_empty() {
        if send_initial.is_none() {
            faults.forbidden(MATCH, "resourceVersionMatch is forbidden for watch unless sendInitialEvents is provided");
        }
        if matching != NOT_OLDER_THAN {
            faults.unsupported(MATCH, &matching.into(), &[NOT_OLDER_THAN]);
        }
        if !query.text("continue").is_empty() {
            faults.forbidden(MATCH, "resourceVersionMatch is forbidden when continue is provided");
        }
    }
    refuse_if_any("ListOptions", faults)?;

    let start = match (send_initial, freshness(query)?) {
        (Some(true), freshness) => WatchStart::Snapshot(freshness),
        (_, Freshness::AtLeast(revision)) => WatchStart::After(revision),
        (Some(false), freshness) => WatchStart::Now(freshness),
        (None, freshness) => WatchStart::Snapshot(freshness),
    };
    let bookmarks = query.flag("allowWatchBookmarks") == Some(true);
    let timeout = u64::try_from(seconds).ok().filter(|seconds| *seconds > 0).map(Duration::from_secs);
    Ok(WatchOptions { start, bookmarks, marks_initial_end: bookmarks && send_initial == Some(true), timeout })
}

fn dry_run(given: &[&str], faults: &mut Faults) -> bool {
    if given.iter().any(|value| *value != "All") {
        faults.unsupported("dryRun", &given.into(), &["All"]);
    }
    !given.is_empty()
}

/// Reads the options of a create, update or patch into `write`.
pub fn write(
    query: &Query,
    target: &Target,
    patch: Option<PatchType>,
    user_agent: &str,
    write: &mut Write,
) -> Result<(), ApiError> {
    let mut faults = Faults::default();
    let manager = query.text("fieldManager");
    match patch {
        Some(PatchType::Apply) if manager.is_empty() => faults.required("fieldManager", "is required for apply patch"),
        Some(PatchType::Json | PatchType::Merge) if query.get("force").is_some() => {
            faults.forbidden("force", "may not be specified for non-apply patch");
        }
        _ => {}
    }
    write.manager = if manager.is_empty() { default_manager(user_agent) } else { manager.to_owned() };
    let given = ["fieldManager", "fieldValidation"].into_iter().filter(|name| !query.text(name).is_empty());
    write.given_options = given.map(|name| (name.to_owned(), query.text(name).into())).collect();
    if manager.len() > MAX_FIELD_MANAGER_BYTES {
        faults.too_long("fieldManager", MAX_FIELD_MANAGER_BYTES);
    }
    if manager.chars().any(char::is_control) {
        faults.invalid("fieldManager", &manager.into(), "must hold only printable characters");
    }
    write.dry_run = dry_run(&query.all("dryRun").collect::<Vec<_>>(), &mut faults);
    match query.text("fieldValidation") {
        "" | "Warn" => write.field_validation = FieldValidation::Warn,
        "Ignore" => write.field_validation = FieldValidation::Ignore,
        "Strict" => write.field_validation = FieldValidation::Strict,
        other => faults.unsupported("fieldValidation", &other.into(), &["", "Ignore", "Strict", "Warn"]),
    }
    let kind = match target.verb {
        Verb::Create => "CreateOptions",
        Verb::Patch => "PatchOptions",
        _ => "UpdateOptions",
    };
    refuse_if_any(kind, faults)
}

fn default_manager(user_agent: &str) -> String {
    let mut name: String =
        user_agent.chars().take_while(|next| *next != '/').filter(|next| !next.is_control()).collect();
    name.truncate(name.floor_char_boundary(MAX_FIELD_MANAGER_BYTES));
    name
}

#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct GivenDeleteOptions {
    kind: Option<String>,
    dry_run: Option<Vec<String>>,
    grace_period_seconds: Option<i64>,
    orphan_dependents: Option<bool>,
    propagation_policy: Option<String>,
    preconditions: Option<Preconditions>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Preconditions {
    #[serde(skip_serializing_if = "Option::is_none")]
    uid: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_version: Option<String>,
}

const IGNORE_READ_ERRORS: &str = "ignoreStoreReadErrorWithClusterBreakingPotential";

pub struct DeleteRequest {
    pub options: DeleteOptions,
    /// `orphanDependents=false` asks for 202 in place of 200 when finalizers delay the deletion.
    pub pending_is_accepted: bool,
    /// Whether a value that cannot be decoded is to be removed all the same.
    pub ignores_read_errors: bool,
}

/// Reads the options of a delete from the body if there is one, and otherwise from the query.
pub fn delete(query: &Query, body: Option<Value>, write: &mut Write) -> Result<DeleteRequest, ApiError> {
    let owned = |name: &str| query.get(name).map(str::to_owned);
    let [uid, resource_version] = ["uid", "resourceVersion"].map(|name| owned(name).filter(|text| !text.is_empty()));
    let ignores_read_errors = match &body {
        Some(body) => body.get(IGNORE_READ_ERRORS) == Some(&Value::Bool(true)),
        None => query.flag(IGNORE_READ_ERRORS) == Some(true),
    };
    let given = match body {
        Some(Value::Null) => GivenDeleteOptions::default(),
        Some(body @ Value::Array(_)) => {
            return Err(ApiError::bad_request(format!("the body is not DeleteOptions: {}", quote(&body))));
        }
        Some(body) => serde_json::from_value(body).map_err(|error| {
            ApiError::bad_request(format!("the body is not DeleteOptions: {}", shorten(&error.to_string())))
        })?,
        None => GivenDeleteOptions {
            kind: None,
            dry_run: Some(query.all("dryRun").map(str::to_owned).collect()),
            grace_period_seconds: query
                .get("gracePeriodSeconds")
                .map(|_| integer(query, "gracePeriodSeconds"))
                .transpose()?,
            orphan_dependents: query.flag("orphanDependents"),
            propagation_policy: owned("propagationPolicy"),
            preconditions: (uid.is_some() || resource_version.is_some())
                .then_some(Preconditions { uid, resource_version }),
        },
    };
    if let Value::Object(mut fields) = serde_json::json!(given) {
        fields.retain(|_, value| !value.is_null());
        write.given_options = fields;
    }
    if let Some(kind) = given.kind.filter(|kind| !matches!(kind.as_str(), "" | "DeleteOptions")) {
        return Err(ApiError::bad_request(format!("the body must be DeleteOptions, not {}", shorten(&kind))));
    }

    let mut faults = Faults::default();
    let policy = given.propagation_policy.as_deref();
    if let (Some(policy), Some(_)) = (policy, given.orphan_dependents) {
        faults.invalid(
            "propagationPolicy",
            &policy.into(),
            "orphanDependents and deletionPropagation cannot be both set",
        );
    }
    let propagation = match (policy, given.orphan_dependents) {
        (Some("Orphan"), _) | (None, Some(true)) => Some(Propagation::Orphan),
        (Some("Background"), _) | (None, Some(false)) => Some(Propagation::Background),
        (Some("Foreground"), _) => Some(Propagation::Foreground),
        (None, None) => None,
        (Some(other), _) => {
            faults.unsupported("propagationPolicy", &other.into(), &["Foreground", "Background", "Orphan", "nil"]);
            None
        }
    };
    write.dry_run = dry_run(&given.dry_run.iter().flatten().map(String::as_str).collect::<Vec<_>>(), &mut faults);
    refuse_if_any("DeleteOptions", faults)?;
    let Preconditions { uid, resource_version } = given.preconditions.unwrap_or_default();
    Ok(DeleteRequest {
        options: DeleteOptions { propagation, uid, resource_version },
        pending_is_accepted: given.orphan_dependents == Some(false),
        ignores_read_errors,
    })
}
