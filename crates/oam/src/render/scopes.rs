//! The objects of the scopes that a configuration creates, and what joining a scope does to a workload.

use machinery::budget::Exhausted;
use machinery::metadata::set_field;
use serde_json::{Value, json};

use super::names::{self, SCOPE_LABEL};
use super::object::{compact, mark};
use super::quota::{self, QuotaUsage};
use super::{Obstacle, Part, Reference, RenderError, Renderer, network};
use crate::pod_template::{pod_spec, pod_template};
use crate::resolve::{self, BuiltInScope, CONFIGURATION, HEALTH_SCOPE, InstanceNames, Membership, Scope};
use crate::{GROUP, V1ALPHA2};

/// The annotation of a HealthScope that holds the `percentage` of members, and the `required` instances, that must be
/// healthy.
pub const HEALTH_RULE: &str = "runtime.oam.dev/health-rule";
/// The field in which a HealthScope lists its members.
pub const HEALTH_MEMBERS: &str = "spec.workloadRefs";

/// A workload's membership in a scope.
#[derive(Clone, Debug)]
pub struct Join {
    pub scope: Reference,
    /// The list in the scope's object that is to name the workload.
    pub path: Option<String>,
    /// Whether a platform namespace defines the scope's type.
    pub is_granted: bool,
    /// What the scope cannot do for this workload.
    pub note: Option<String>,
}

fn health_scope(name: &str, properties: &Value, instances: &InstanceNames) -> Value {
    let either = |names: [&str; 2]| names.into_iter().find_map(|name| properties.get(name));
    let required: Vec<&str> = match either(["requiredHealthyComponents", "required-healthy-components"]) {
        Some(Value::String(list)) => list.split(',').map(str::trim).filter(|name| !name.is_empty()).collect(),
        other => other.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).collect(),
    };
    // An instance of this configuration may be named by its pin, and its objects have its actual name.
    let actual = |name| instances.position(name).map_or(name, |position| instances.name(position));
    let required: Vec<&str> = required.into_iter().map(actual).collect();
    let rule = json!({"percentage": either(["healthThresholdPercentage", "health-threshold-percentage"]), "required": required});
    let mut scope =
        json!({"apiVersion": format!("{GROUP}/{V1ALPHA2}"), "kind": HEALTH_SCOPE, "metadata": {"name": name}});
    mark(&mut scope, "annotations", HEALTH_RULE, &compact(rule).to_string());
    scope
}

impl Renderer<'_> {
    /// Renders a scope that the configuration creates.
    pub(super) fn scope(&mut self, scope: &Scope, instances: &InstanceNames) -> Result<Part, RenderError> {
        let name = names::of_scope(self.name(), &scope.name);
        let objects = match BuiltInScope::of(&scope.target) {
            Some(BuiltInScope::Network) => vec![network::policy(&name, &name, &scope.properties)],
            Some(BuiltInScope::Health) => vec![health_scope(&name, &scope.properties, instances)],
            Some(BuiltInScope::Quota) => {
                // A quota scope has no object, but its amounts must be valid.
                quota::bound(&scope.properties)?;
                Vec::new()
            }
            None => return Err(RenderError::UnimplementedScope),
        };
        let mut part = Part { objects, is_granted: self.is_from_platform(&scope.target), ..Part::default() };
        self.label_as_owned(&mut part, SCOPE_LABEL, &scope.name)?;
        Ok(part)
    }

    /// Returns the resolved properties of a scope that any configuration of the namespace creates.
    pub(super) fn properties_of_scope(&mut self, creator: &str, scope: &str) -> Result<Option<Value>, Exhausted> {
        let mut creator = if creator == self.name() {
            self.configuration.clone()
        } else {
            self.library.get(CONFIGURATION, self.namespace(), creator).unwrap_or_default()
        };
        if let Some(spec) = creator.get_mut("spec") {
            set_field(spec, "components", None);
        }
        let (resolved, _) = resolve::resolve(&creator, self.library, self.kinds, self.budget)?;
        Ok(resolved.scopes.into_iter().find(|each| each.name == scope).map(|found| found.properties))
    }

    /// Adds a workload to its scopes. That labels it for networks and counts it against quotas.
    pub(super) fn join_all(
        &mut self,
        memberships: &[Membership],
        (workload, traits): (&mut Part, &mut [Part]),
        max_replicas: Option<i64>,
        quota_usage: &mut QuotaUsage,
    ) -> Result<Vec<Join>, RenderError> {
        let mut joins = Vec::new();
        let Some((main, others)) = workload.objects.split_first_mut() else { return Ok(joins) };
        let of_templates = traits.iter_mut().filter(|part| !part.outputs.is_empty()).flat_map(|part| &mut part.objects);
        let mut others = Vec::from_iter(others.iter_mut().chain(of_templates));
        for Membership { target, name, configuration } in memberships {
            let Some(kind) = &target.type_name else { continue };
            let scope = Reference { api_version: kind.api_version(), kind: kind.kind.clone(), name: name.clone() };
            let mut join = Join { scope, path: None, is_granted: self.is_from_platform(target), note: None };
            let Some(creator) = configuration else {
                join.path = target.capability.as_ref().and_then(|capability| capability.reference_path.clone());
                joins.push(Join { is_granted: self.grants_own_kind(target), ..join });
                continue;
            };
            let id = names::of_scope(creator, name);
            match BuiltInScope::of(target) {
                Some(BuiltInScope::Network) => {
                    mark(main, "labels", &network::member_label(&id), "true");
                    for pods in others.iter_mut().filter_map(|object| pod_template(object)) {
                        mark(pods, "labels", &network::member_label(&id), "true");
                    }
                    match pod_template(main) {
                        Some(pods) => mark(pods, "labels", &network::member_label(&id), "true"),
                        None => {
                            join.note =
                                Some("the workload has no pod template, so its pods are not isolated".to_owned())
                        }
                    }
                }
                Some(BuiltInScope::Health) => {
                    join.scope = Reference::to(&health_scope(&id, &Value::Null, &InstanceNames::default()));
                    join.path = Some(HEALTH_MEMBERS.to_owned());
                }
                Some(BuiltInScope::Quota) => {
                    let uncounted =
                        others.iter().find(|object| pod_spec(object).is_some()).map(|object| Reference::to(object));
                    join.note = uncounted.map(|object| format!("the pods of the {object} are not counted"));
                    if let Some(why) = self.count(quota_usage, (creator, name), main, max_replicas)? {
                        workload.obstacle.get_or_insert(Obstacle::Failed(why));
                    }
                }
                None => join.note = Some("nothing implements its type".to_owned()),
            }
            joins.push(join);
        }
        Ok(joins)
    }
}
