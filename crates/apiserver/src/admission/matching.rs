//! Which writes a webhook, a policy or a binding is for.

use k8s_openapi::api::admissionregistration::v1::{MatchResources, NamedRuleWithOperations};
use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use machinery::encoded::Labels;
use machinery::metadata;
use machinery::selector::LabelSelector;
use machinery::status::ApiError;
use serde_json::Value;

use super::Attributes;
use super::pending_write::PendingWrite;

pub struct Matcher {
    /// Without rules, every write matches.
    rules: Option<Vec<NamedRuleWithOperations>>,
    exclusions: Vec<NamedRuleWithOperations>,
    exact_version: bool,
    namespaces: Selector,
    objects: Selector,
}

impl From<MatchResources> for Matcher {
    fn from(resources: MatchResources) -> Self {
        Matcher {
            rules: resources.resource_rules,
            exclusions: resources.exclude_resource_rules.unwrap_or_default(),
            exact_version: resources.match_policy.as_deref() == Some("Exact"),
            namespaces: resources.namespace_selector.unwrap_or_default().into(),
            objects: resources.object_selector.unwrap_or_default().into(),
        }
    }
}

impl Matcher {
    /// Returns the version in which the rules match the write, or `None` if they do not match it.
    pub fn version<'a>(&self, write: &Attributes<'a>) -> Option<&'a str> {
        let version = self.rules.as_ref().map_or(Some(write.version), |rules| self.first_match(rules, write))?;
        self.first_match(&self.exclusions, write).is_none().then_some(version)
    }

    fn first_match<'a>(&self, rules: &[NamedRuleWithOperations], write: &Attributes<'a>) -> Option<&'a str> {
        let mut rules = rules.iter().filter(|rule| covers_in_some_version(rule, write));
        if rules.clone().any(|rule| lists(&rule.api_versions, write.version)) {
            return Some(write.version);
        }
        if self.exact_version {
            return None;
        }
        rules.find_map(|rule| write.versions.names().into_iter().find(|name| lists(&rule.api_versions, name)))
    }

    /// Whether both selectors match. A selector that does not match decides, even if the other one fails.
    pub async fn selects(&self, pending: &PendingWrite<'_>) -> Result<bool, ApiError> {
        let by_object = self.selects_object(pending);
        let namespace = pending.write.namespace;
        if matches!(by_object, Ok(false)) || self.namespaces.is_empty() || namespace.is_empty() {
            return by_object;
        }
        let namespace = pending.services.namespaces.get(namespace).await?;
        if self.namespaces.matches(&namespace.labels).map_err(ApiError::internal)? { by_object } else { Ok(false) }
    }

    fn selects_object(&self, pending: &PendingWrite<'_>) -> Result<bool, ApiError> {
        if self.objects.is_empty() {
            return Ok(true);
        }
        let matches = |object: Option<&Value>| {
            object.map_or(Ok(false), |object| self.objects.matches(&labels_of(object)).map_err(ApiError::internal))
        };
        Ok(matches(pending.object)? || matches(pending.write.old)?)
    }
}

fn lists(items: &Option<Vec<String>>, wanted: &str) -> bool {
    items.iter().flatten().any(|item| item == "*" || item == wanted)
}

fn covers_in_some_version(rule: &NamedRuleWithOperations, write: &Attributes<'_>) -> bool {
    let covers_resource = |pattern: &String| {
        let (resource, subresource) = pattern.split_once('/').unwrap_or((pattern, ""));
        ["*", write.resource.name].contains(&resource) && ["*", write.subresource].contains(&subresource)
    };
    let scope = if write.namespace.is_empty() { "Cluster" } else { "Namespaced" };
    let names = rule.resource_names.as_deref().unwrap_or_default();
    lists(&rule.api_groups, write.resource.group)
        && lists(&rule.operations, write.operation.as_str())
        && rule.resources.iter().flatten().any(covers_resource)
        && rule.scope.as_deref().is_none_or(|wanted| wanted == "*" || wanted == scope)
        && (names.is_empty() || names.iter().any(|name| name == write.name))
}

pub fn labels_of(object: &Value) -> Labels {
    let labels = metadata::get(object, "labels").and_then(Value::as_object).into_iter().flatten();
    labels.map(|(key, value)| (key.as_str(), value.as_str().unwrap_or_default())).collect()
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidSelector(String);

/// A selector that cannot be read is kept, and fails each write that depends on it.
pub struct Selector(Result<LabelSelector, InvalidSelector>);

impl From<meta::LabelSelector> for Selector {
    fn from(selector: meta::LabelSelector) -> Self {
        let equalities = selector.match_labels.into_iter().flatten().map(|(key, value)| format!("{key}={value}"));
        let expressions = selector.match_expressions.into_iter().flatten().map(|expression| {
            let key = expression.key;
            let values = expression.values.unwrap_or_default().join(",");
            match expression.operator.as_str() {
                "Exists" => key,
                "DoesNotExist" => format!("!{key}"),
                operator => format!("{key} {} ({values})", operator.to_ascii_lowercase()),
            }
        });
        let text = equalities.chain(expressions).collect::<Vec<_>>().join(",");
        Selector(LabelSelector::parse(&text).map_err(|error| InvalidSelector(error.to_string())))
    }
}

impl Selector {
    fn is_empty(&self) -> bool {
        self.0.as_ref().is_ok_and(|selector| selector.requirements().is_empty())
    }

    pub fn matches(&self, labels: &Labels) -> Result<bool, InvalidSelector> {
        self.0.as_ref().map(|selector| selector.matches(labels)).map_err(Clone::clone)
    }
}
