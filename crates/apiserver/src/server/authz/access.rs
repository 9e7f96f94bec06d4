//! What a user is asking to do, as a review's question and as a refusal's words.

use k8s_openapi::api::authorization::v1::{
    FieldSelectorAttributes, LabelSelectorAttributes, NonResourceAttributes, ResourceAttributes,
    SubjectAccessReviewSpec,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{FieldSelectorRequirement, LabelSelectorRequirement};
use machinery::selector::{FieldSelector, LabelSelector, Operator};
use machinery::status::{ApiError, Qualified};
use machinery::user::User;

use crate::rest::request::{Query, RequestInfo, Verb};

pub enum Access<'a> {
    Path { verb: String, path: &'a str },
    Objects(ObjectAccess<'a>),
}

#[derive(Default)]
pub struct ObjectAccess<'a> {
    pub verb: &'a str,
    pub group: &'a str,
    pub version: &'a str,
    pub namespace: &'a str,
    pub resource: &'a str,
    pub subresource: &'a str,
    pub name: &'a str,
    /// Set for the verbs that obey selectors, which an authorizer may then rely on.
    pub selectors: Option<&'a Query>,
}

impl<'a> Access<'a> {
    pub fn of(info: &'a RequestInfo) -> Self {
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

    /// Equal for two requests only if their reviews are. It is far cheaper to make than the review.
    pub(super) fn question(&self, user: &User) -> Vec<u8> {
        let User { name, uid, groups, extra } = user;
        let mut question = Vec::with_capacity(512);
        add_list(&mut question, [name, uid].into_iter().chain(groups));
        match self {
            Access::Path { verb, path } => add_list(&mut question, [verb.as_str(), *path]),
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
                let (labels, fields) = (selector("labelSelector"), selector("fieldSelector"));
                add_list(
                    &mut question,
                    [verb, group, version, namespace, resource, subresource, name, &labels, &fields],
                );
            }
        }
        for (key, values) in extra {
            add_list(&mut question, [key].into_iter().chain(values));
        }
        question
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
        let (user, reason) = (&user.name, if reason.is_empty() { String::new() } else { format!(": {reason}") });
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

/// No UTF-8 has either of these bytes, so no text can pass for the end of itself or of its list.
fn add_list(question: &mut Vec<u8>, texts: impl IntoIterator<Item = impl AsRef<str>>) {
    for text in texts {
        question.extend_from_slice(text.as_ref().as_bytes());
        question.push(0xFE);
    }
    question.push(0xFF);
}

/// What a review cannot express is left out, which only widens the question.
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
    fn different_reviews_are_different_questions() {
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
        let questions = users.iter().flat_map(|user| requests.iter().map(|info| Access::of(info).question(user)));
        assert_eq!(questions.collect::<HashSet<_>>().len(), users.len() * urls.len());
    }
}
