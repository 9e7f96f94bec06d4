//! What a user is asking to do, and how that is written in a SubjectAccessReview and in a 403.

use k8s_openapi::api::authorization::v1::{
    FieldSelectorAttributes, LabelSelectorAttributes, NonResourceAttributes, ResourceAttributes,
    SubjectAccessReviewSpec,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{FieldSelectorRequirement, LabelSelectorRequirement};
use machinery::selector::{FieldSelector, LabelSelector, Operator};
use machinery::status::{ApiError, Qualified};
use machinery::user::User;

use crate::rest::request::{Query, RequestInfo, Verb};

/// What a user is asking to do.
pub enum Access<'a> {
    /// A request for a path that names no objects, such as `/metrics`.
    Path {
        /// The HTTP method, in lower case.
        verb: String,
        /// The decoded path of the URL.
        path: &'a str,
    },
    /// A request for objects.
    Objects(ObjectAccess<'a>),
}

/// The `resourceAttributes` of a SubjectAccessReview. An empty field is left out of the review.
#[derive(Default)]
pub struct ObjectAccess<'a> {
    /// The verb, as RBAC rules spell it.
    pub verb: &'a str,
    /// The API group, which is empty for the core group.
    pub group: &'a str,
    /// The API version, without the group.
    pub version: &'a str,
    /// The namespace. An empty one stands for all namespaces.
    pub namespace: &'a str,
    /// The resource's plural name.
    pub resource: &'a str,
    /// The subresource, such as `status`.
    pub subresource: &'a str,
    /// The object's name. An empty one stands for all objects.
    pub name: &'a str,
    /// The request's query, if its verb obeys selectors. An authorizer may then rely on them.
    pub selectors: Option<&'a Query>,
}

impl<'a> Access<'a> {
    pub(super) fn of(info: &'a RequestInfo) -> Self {
        let Some(target) = &info.target else {
            return Access::Path { verb: info.method.as_str().to_ascii_lowercase(), path: &info.path };
        };
        Access::Objects(ObjectAccess {
            verb: target.verb.as_str(),
            group: &target.group,
            version: &target.version,
            namespace: &target.namespace,
            resource: &target.resource,
            subresource: &target.subresource,
            name: &target.name,
            selectors: matches!(target.verb, Verb::List | Verb::Watch | Verb::DeleteCollection).then_some(&info.query),
        })
    }

    /// Returns a key that is equal for two requests only if their reviews are. It is far cheaper to make than a review.
    pub(super) fn cache_key(&self, user: &User) -> Vec<u8> {
        let User { name, uid, groups, extra } = user;
        let mut cache_key = Vec::with_capacity(512);
        add_list(&mut cache_key, [name, uid].into_iter().chain(groups));
        match self {
            Access::Path { verb, path } => add_list(&mut cache_key, [verb.as_str(), *path]),
            Access::Objects(ObjectAccess {
                verb,
                group,
                version,
                namespace,
                resource,
                subresource,
                name,
                selectors,
            }) => {
                let selector = |name: &str| selectors.map_or("", |query| query.text(name));
                let labels = selector("labelSelector");
                let fields = selector("fieldSelector");
                add_list(
                    &mut cache_key,
                    [verb, group, version, namespace, resource, subresource, name, &labels, &fields],
                );
            }
        }
        for (key, values) in extra {
            add_list(&mut cache_key, [key].into_iter().chain(values));
        }
        cache_key
    }

    pub(super) fn review_spec(&self, user: &User) -> SubjectAccessReviewSpec {
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let mut spec = SubjectAccessReviewSpec {
            user: given(&user.name),
            uid: given(&user.uid),
            groups: Some(user.groups.clone()),
            extra: Some(user.extra.clone()),
            ..SubjectAccessReviewSpec::default()
        };
        match self {
            Access::Path { verb, path } => {
                spec.non_resource_attributes = Some(NonResourceAttributes { path: given(path), verb: given(verb) });
            }
            Access::Objects(access) => {
                spec.resource_attributes = Some(ResourceAttributes {
                    verb: given(access.verb),
                    group: given(access.group),
                    version: given(access.version),
                    namespace: given(access.namespace),
                    resource: given(access.resource),
                    subresource: given(access.subresource),
                    name: given(access.name),
                    label_selector: access.selectors.and_then(label_selector),
                    field_selector: access.selectors.and_then(field_selector),
                });
            }
        }
        spec
    }

    pub(super) fn denial(&self, user: &User, reason: &str) -> ApiError {
        let user = &user.name;
        let reason = if reason.is_empty() { String::new() } else { format!(": {reason}") };
        match self {
            Access::Path { verb, path } => {
                let why = format!("User {user:?} cannot {verb} path {path:?}{reason}");
                ApiError::forbidden(Qualified { name: "", group: "" }, "", why)
            }
            Access::Objects(ObjectAccess { verb, group, namespace, resource, subresource, name, .. }) => {
                let whole =
                    if subresource.is_empty() { (*resource).to_owned() } else { format!("{resource}/{subresource}") };
                let scope = match *namespace {
                    "" => "at the cluster scope".to_owned(),
                    namespace => format!("in the namespace {namespace:?}"),
                };
                let why =
                    format!("User {user:?} cannot {verb} resource {whole:?} in API group {group:?} {scope}{reason}");
                ApiError::forbidden(Qualified { name: resource, group }, name, why)
            }
        }
    }
}

/// Appends texts to a cache key. The two separators never occur in UTF-8, so no text can imitate them.
fn add_list(cache_key: &mut Vec<u8>, texts: impl IntoIterator<Item = impl AsRef<str>>) {
    for text in texts {
        cache_key.extend_from_slice(text.as_ref().as_bytes());
        cache_key.push(0xFE);
    }
    cache_key.push(0xFF);
}

/// Leaves out the requirements that a review cannot express. That is safe, because the review then asks for more.
fn label_selector(query: &Query) -> Option<LabelSelectorAttributes> {
    let selector = LabelSelector::parse(query.text("labelSelector")).ok()?;
    let requirements = selector.requirements().iter().filter_map(|requirement| {
        let operator = match requirement.operator {
            Operator::In => "In",
            Operator::NotIn => "NotIn",
            Operator::Exists => "Exists",
            Operator::DoesNotExist => "DoesNotExist",
            Operator::GreaterThan(_) | Operator::LessThan(_) => return None,
        };
        let values = Some(requirement.values.iter().cloned().collect());
        Some(LabelSelectorRequirement { key: requirement.key.clone(), operator: operator.to_owned(), values })
    });
    let requirements: Vec<_> = requirements.collect();
    (!requirements.is_empty())
        .then_some(LabelSelectorAttributes { raw_selector: None, requirements: Some(requirements) })
}

fn field_selector(query: &Query) -> Option<FieldSelectorAttributes> {
    let selector = FieldSelector::parse(query.text("fieldSelector")).ok()?;
    let requirements = selector.terms().iter().map(|term| FieldSelectorRequirement {
        key: term.field.label().to_owned(),
        operator: if term.equal { "In" } else { "NotIn" }.to_owned(),
        values: Some(vec![term.value.clone()]),
    });
    let requirements: Vec<_> = requirements.collect();
    (!requirements.is_empty())
        .then_some(FieldSelectorAttributes { raw_selector: None, requirements: Some(requirements) })
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn different_reviews_have_different_cache_keys() {
        let user = |name: &str, uid: &str, groups: &[&str], extra: &[(&str, &[&str])]| {
            let owned = |texts: &[&str]| texts.iter().map(|text| text.to_string()).collect();
            let extra = extra.iter().map(|(key, values)| (key.to_string(), owned(values))).collect();
            User { name: name.into(), uid: uid.into(), groups: owned(groups), extra }
        };
        let users = [
            user("ab", "", &[], &[]),
            user("a", "b", &[], &[]),
            user("a", "", &["b"], &[]),
            user("a", "", &["b", "c"], &[]),
            user("a", "", &["bc"], &[]),
            user("a", "", &[], &[("b", &["c"])]),
            user("a", "", &[], &[("b", &[]), ("c", &[])]),
        ];
        let urls = [
            "/get",
            "/apis/g/v/r",
            "/apis/g/w/r",
            "/apis/h/v/r",
            "/apis/g/v/s",
            "/apis/g/v/r?watch",
            "/apis/g/v/r/a",
            "/apis/g/v/r/a/status",
            "/apis/g/v/namespaces/a/r",
            "/apis/g/v/r?labelSelector=metadata.namespace%3Da",
            "/apis/g/v/r?fieldSelector=metadata.namespace%3Da",
        ];
        let requests = urls.map(|url| RequestInfo::parse(&http::Method::GET, &url.parse().unwrap()).unwrap());
        let keys = users.iter().flat_map(|user| requests.iter().map(|info| Access::of(info).cache_key(user)));
        assert_eq!(keys.collect::<HashSet<_>>().len(), users.len() * urls.len());
    }
}
