//! What a URL asks for. Routing and authorization share this one reading of it.

use http::{Method, Uri};
use machinery::field::shorten;
use machinery::names;
use machinery::selector::{Field, FieldSelector};
use machinery::status::ApiError;

const SELECTORS: [&str; 2] = ["labelSelector", "fieldSelector"];
const MAX_SELECTOR_BYTES: usize = 16 << 10;

/// A request's verb, as RBAC rules name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// Reads one object.
    Get,
    /// Reads a collection.
    List,
    /// Streams the changes to a collection.
    Watch,
    /// Creates an object.
    Create,
    /// Replaces an object.
    Update,
    /// Patches an object, or applies a configuration to it.
    Patch,
    /// Deletes one object.
    Delete,
    /// Deletes every object that the selectors match.
    DeleteCollection,
}

impl Verb {
    /// Returns the verb as it is spelt in an RBAC rule.
    pub fn as_str(self) -> &'static str {
        match self {
            Verb::Get => "get",
            Verb::List => "list",
            Verb::Watch => "watch",
            Verb::Create => "create",
            Verb::Update => "update",
            Verb::Patch => "patch",
            Verb::Delete => "delete",
            Verb::DeleteCollection => "deletecollection",
        }
    }

    /// Whether the verb is get, list or watch.
    pub fn is_read(self) -> bool {
        matches!(self, Verb::Get | Verb::List | Verb::Watch)
    }
}

/// The decoded query parameters of a request.
#[derive(Clone, Debug, Default)]
pub struct Query(Vec<(String, String)>);

impl Query {
    /// Returns the first value given for `name`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Returns the first value given for `name`, or an empty string.
    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    /// Returns every value given for `name`.
    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Reads a boolean parameter. Any value but `false` and `0` is true, as in Kubernetes.
    pub fn flag(&self, name: &str) -> Option<bool> {
        self.get(name).map(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
    }
}

/// The objects that a request is about. Absent parts are empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// What the request does.
    pub verb: Verb,
    /// The API group.
    pub group: String,
    /// The API version, without the group.
    pub version: String,
    /// The namespace in the path.
    pub namespace: String,
    /// The resource's plural name.
    pub resource: String,
    /// The object's name, from the path or from a field selector that fixes it.
    pub name: String,
    /// The subresource, such as `status`.
    pub subresource: String,
}

#[derive(Clone, Debug)]
pub(crate) struct RequestInfo {
    pub method: Method,
    /// The path is already percent-decoded.
    pub path: String,
    pub query: Query,
    /// The target is `None` for discovery, health and other paths that name no objects.
    pub target: Option<Target>,
}

impl RequestInfo {
    pub fn parse(method: &Method, uri: &Uri) -> Result<Self, ApiError> {
        let path = percent_encoding::percent_decode_str(uri.path()).decode_utf8();
        let path = path.map_err(|_| ApiError::bad_request("the request path is not UTF-8"))?.into_owned();
        let query = Query(form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect());
        if let Some(name) = SELECTORS.into_iter().find(|name| query.text(name).len() > MAX_SELECTOR_BYTES) {
            return Err(ApiError::bad_request(format!("{name} may have at most {MAX_SELECTOR_BYTES} bytes")));
        }
        let target = parse_target(method, &path, &query)?;
        Ok(RequestInfo { method: method.clone(), path, query, target })
    }

    pub fn verb(&self) -> Option<Verb> {
        self.target.as_ref().map(|target| target.verb)
    }
}

fn parse_target(method: &Method, path: &str, query: &Query) -> Result<Option<Target>, ApiError> {
    let segments: Vec<&str> = path.trim_matches('/').split('/').collect();
    let (group, version, rest) = match segments.as_slice() {
        ["apis", group, version, rest @ ..] if !rest.is_empty() => (*group, *version, rest),
        ["api", version, rest @ ..] if !rest.is_empty() => ("", *version, rest),
        _ => return Ok(None),
    };
    let (is_watch_path, rest) = match rest {
        ["watch", rest @ ..] if !rest.is_empty() => (true, rest),
        _ => (false, rest),
    };
    let (namespace, rest) = match rest {
        ["namespaces", name] | ["namespaces", name, "status" | "finalize"] => (*name, rest),
        ["namespaces", namespace, rest @ ..] => (*namespace, rest),
        _ => ("", rest),
    };
    if rest.len() > 3 || segments.contains(&"") {
        return Err(ApiError::no_such_path());
    }
    let [resource, name, subresource] = [0, 1, 2].map(|index| rest.get(index).copied().unwrap_or_default());
    for (what, segment) in [("Namespace", namespace), ("Name", name)] {
        if let Some(why) = names::path_segment(segment) {
            return Err(ApiError::bad_request(format!("{what} parameter invalid: {:?}: {why}", shorten(segment))));
        }
    }

    let verb = match *method {
        Method::GET | Method::HEAD if is_watch_path => Verb::Watch,
        _ if is_watch_path => return Err(method_not_allowed()),
        Method::GET | Method::HEAD if !name.is_empty() => Verb::Get,
        Method::GET | Method::HEAD if query.flag("watch") == Some(true) => Verb::Watch,
        Method::GET | Method::HEAD => Verb::List,
        Method::POST => Verb::Create,
        Method::PUT => Verb::Update,
        Method::PATCH => Verb::Patch,
        Method::DELETE if name.is_empty() => Verb::DeleteCollection,
        Method::DELETE => Verb::Delete,
        _ => return Err(method_not_allowed()),
    };
    let name = if name.is_empty() && verb.is_read() { selected_name(query) } else { name.to_owned() };
    let [group, version, namespace, resource, subresource] =
        [group, version, namespace, resource, subresource].map(str::to_owned);
    Ok(Some(Target { verb, group, version, namespace, resource, name, subresource }))
}

/// Returns the one name that a field selector fixes, so that a role with `resourceNames` covers a list or watch of it.
fn selected_name(query: &Query) -> String {
    let selector = FieldSelector::parse(query.text("fieldSelector")).unwrap_or_default();
    selector.exact(Field::Name).filter(|name| names::path_segment(name).is_none()).unwrap_or_default().to_owned()
}

pub(super) fn method_not_allowed() -> ApiError {
    ApiError::method_not_allowed("the server does not allow this method on the requested resource")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(method: &str, uri: &str) -> String {
        match RequestInfo::parse(&method.parse().unwrap(), &uri.parse().unwrap()).map(|info| info.target) {
            Ok(Some(t)) => [t.verb.as_str(), &t.group, &t.namespace, &t.resource, &t.name, &t.subresource].join("|"),
            Ok(None) => "no objects".to_owned(),
            Err(error) => error.code.as_str().to_owned(),
        }
    }

    #[test]
    fn urls_read_as_in_kubernetes() {
        for (method, uri, expected) in [
            ("GET", "/apis/g/v1", "no objects"),
            ("GET", "/apis/g/v1/things/", "list|g||things||"),
            ("GET", "/apis/g/v1/things?watch", "watch|g||things||"),
            ("GET", "/apis/g/v1/things?watch=False", "list|g||things||"),
            ("GET", "/apis/g/v1/namespaces/n/things?fieldSelector=metadata.name%3Da", "list|g|n|things|a|"),
            (
                "DELETE",
                "/apis/g/v1/namespaces/n/things?fieldSelector=metadata.name%3Da",
                "deletecollection|g|n|things||",
            ),
            ("GET", "/apis/g/v1/watch/namespaces/n/things/a", "watch|g|n|things|a|"),
            ("PUT", "/apis/g/v1/namespaces/n/things/a%2Fstatus", "update|g|n|things|a|status"),
            ("DELETE", "/api/v1/namespaces/n", "delete||n|namespaces|n|"),
            ("GET", "/apis/g/v1/namespaces//things", "404"),
            ("GET", "/apis/g/v1/namespaces/../things", "400"),
            ("DELETE", "/apis/g/v1/watch/things", "405"),
            ("TRACE", "/apis/g/v1/things", "405"),
        ] {
            assert_eq!(read(method, uri), expected, "{method} {uri}");
        }
    }

    #[test]
    fn a_refusal_repeats_only_the_start_of_a_long_name() {
        let uri = format!("/apis/g/v1/things/{}", "%25".repeat(2000)).parse().unwrap();
        assert!(RequestInfo::parse(&Method::GET, &uri).unwrap_err().message.len() < 500);
    }

    #[test]
    fn fuzz_urls_and_options() {
        use fuzz::{Fuzzer, assert_brief};

        use crate::rest::options;
        let seeds = [
            "/apis/g/v1/namespaces/n/things/a/status?fieldManager=m&dryRun=All&fieldValidation=Strict",
            "/apis/g/v1/things?limit=5&resourceVersion=7&resourceVersionMatch=Exact&labelSelector=a+in+(b)",
            "/api/v1/watch/namespaces?fieldSelector=metadata.name%3Da&timeoutSeconds=9&sendInitialEvents=true",
            "/apis/g/v1/namespaces/n/things?gracePeriodSeconds=0&propagationPolicy=Orphan&uid=1&continue=e30",
        ];
        let tokens = "/ . .. % %2F %2e %25 %00 %ff ? & = + watch namespaces status &resourceVersion= &watch";
        Fuzzer::new(seeds, tokens).max_bytes(64 << 10).bytes(|input| {
            let Ok(uri) = Uri::try_from(input) else { return false };
            let refused = |error: ApiError| {
                // That one is a 500 in Kubernetes too.
                assert!(
                    error.code.is_client_error() || error.message.starts_with("invalid resource version"),
                    "{error:?}"
                );
                assert_brief(&error.message);
            };
            let read = RequestInfo::parse(&Method::GET, &uri).map_err(refused);
            let Ok(RequestInfo { query, target: Some(target), .. }) = read else { return false };
            assert_eq!([&target.namespace, &target.name].map(|part| names::path_segment(part)), [None; 2]);
            // A list that was authorized for one name can show no other.
            if let Ok(filter) = options::filter(&query, &target.namespace, &target.name).map_err(refused) {
                assert!(target.name.is_empty() || filter.only_name() == Some(&target.name));
            }
            let write = &mut crate::registry::Write::default();
            let errors = [
                options::list(&query, false).err(),
                options::watch(&query).err(),
                options::write(&query, &target, None, "", write).err(),
                options::delete(&query, None, write).err(),
            ];
            errors.into_iter().flatten().for_each(refused);
            true
        });
    }
}
