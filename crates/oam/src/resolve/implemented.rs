//! The traits and scope types that the renderer implements itself, and the properties that it reads.

use super::target::Target;
use crate::GROUP;

const MANUAL_SCALER_KIND: &str = "ManualScalerTrait";
/// The kinds that set their workload's replicas themselves, each with the field that holds its maximum.
pub const AUTOSCALER_KINDS: [(&str, &str); 2] =
    [("HorizontalPodAutoscaler", "/spec/maxReplicas"), ("ScaledObject", "/spec/maxReplicaCount")];

/// A trait that the renderer implements itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BuiltInTrait {
    ManualScaler,
    AutoScaler,
    Ingress,
    VolumeMounter,
    Schedule,
    Rollout,
}

impl BuiltInTrait {
    /// Returns the built-in trait that a target is. Case and dashes are ignored, because a platform may have installed
    /// its own copy as `Ingress` or `ManualScaler`.
    pub fn of(target: &Target) -> Option<Self> {
        let capability = target.capability.as_ref().filter(|capability| capability.is_older_kind())?;
        let name = match &capability.type_name {
            Some(name) if name.group != GROUP => return None,
            Some(name) => &name.kind,
            None => &capability.name,
        };
        match name.to_ascii_lowercase().replace('-', "").as_str() {
            "manualscaler" => Some(BuiltInTrait::ManualScaler),
            "autoscaler" => Some(BuiltInTrait::AutoScaler),
            "ingress" => Some(BuiltInTrait::Ingress),
            "volumemounter" => Some(BuiltInTrait::VolumeMounter),
            // The specification has no such traits, so a platform's own of these names mean something else.
            "schedule" if capability.is_built_in => Some(BuiltInTrait::Schedule),
            "rollout" if capability.is_built_in => Some(BuiltInTrait::Rollout),
            _ => None,
        }
    }

    /// Returns the properties that the renderer reads.
    pub(super) fn properties(self) -> &'static [&'static str] {
        match self {
            BuiltInTrait::ManualScaler => &["replicaCount"],
            BuiltInTrait::AutoScaler => &["minimum", "maximum", "cpu", "memory"],
            BuiltInTrait::Ingress => &[
                "hostname",
                "host",
                "path",
                "servicePort",
                "service_port",
                "tlsHosts",
                "tlsSecretName",
                "className",
                "annotations",
            ],
            BuiltInTrait::VolumeMounter => &["volumeName", "storageClass"],
            BuiltInTrait::Schedule => &["cron", "timeZone", "suspend"],
            BuiltInTrait::Rollout => &["batches", "pause", "approval", "deadline"],
        }
    }
}

/// A scope type that the renderer implements itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BuiltInScope {
    Network,
    Health,
    Quota,
}

impl BuiltInScope {
    /// The property of a Network scope whose empty value cuts its members off from the internet.
    pub const GATEWAY: &str = "internet-gateway-type";

    /// Returns the built-in scope type that a target is.
    pub fn of(target: &Target) -> Option<Self> {
        let name = target.type_name.as_ref()?;
        Self::of_kind(&name.group, &name.kind)
    }

    /// Returns the built-in scope type that has this group and kind.
    pub(super) fn of_kind(group: &str, kind: &str) -> Option<Self> {
        match (group, kind) {
            (GROUP, "Network") => Some(BuiltInScope::Network),
            (GROUP, "Health") => Some(BuiltInScope::Health),
            ("resources.oam.dev", "ResourceQuotaScope") => Some(BuiltInScope::Quota),
            _ => None,
        }
    }

    /// Returns the properties that the renderer reads.
    pub(super) fn properties(self) -> &'static [&'static str] {
        match self {
            BuiltInScope::Network => &[Self::GATEWAY],
            BuiltInScope::Health => &[
                "healthThresholdPercentage",
                "health-threshold-percentage",
                "requiredHealthyComponents",
                "required-healthy-components",
            ],
            BuiltInScope::Quota => &["CPU", "Memory"],
        }
    }
}

impl Target {
    /// Whether the target is a ManualScalerTrait, which both is an object and sets the number of replicas.
    pub fn is_manual_scaler_object(&self) -> bool {
        self.type_name.as_ref().is_some_and(|name| name.group == GROUP && name.kind == MANUAL_SCALER_KIND)
    }

    /// Returns the resource of the object that runs the pods, if the target is a core workload type.
    pub(super) fn resource_of_core_type(&self) -> Option<&'static str> {
        match self.type_name.as_ref().filter(|name| name.group == GROUP)?.kind.as_str() {
            "Server" | "Worker" | "ContainerizedWorkload" => Some("deployments.apps"),
            "SingletonServer" | "SingletonWorker" => Some("statefulsets.apps"),
            "Task" | "SingletonTask" => Some("jobs.batch"),
            _ => None,
        }
    }

    /// Whether the target is a trait that sets a fixed number of replicas.
    pub(super) fn sets_replicas(&self) -> bool {
        self.is_manual_scaler_object() || BuiltInTrait::of(self) == Some(BuiltInTrait::ManualScaler)
    }

    /// Whether the target is a trait that scales its workload automatically.
    pub(super) fn is_autoscaler(&self) -> bool {
        let kind = self.type_name.as_ref().map(|name| name.kind.as_str());
        BuiltInTrait::of(self) == Some(BuiltInTrait::AutoScaler)
            || AUTOSCALER_KINDS.iter().any(|(autoscaler, _)| kind == Some(autoscaler))
    }
}
