//! Nobody gains a right through an instance. Its writers must be allowed to write each kind of object that it has.

use std::cell::RefCell;
use std::collections::BTreeSet;

use machinery::field::shorten;
use machinery::kinds::Kinds;
use oam::render::Reference;
use oam::resolve::{is_granted, resource_of};

use super::Reconcile;
use crate::applier::{Authority, ObjectStatus};
use crate::client::{Kind, Observed, RequestError};
use crate::instance_releases::Rendering;
use crate::package_objects::RBAC_GROUP;
use crate::reconcilers::configuration::RecordingLibrary;

/// The kinds for which RBAC's answer is enough, as groups and kinds. For any other, admission may look at who writes,
/// as it does to keep a role from granting more than its writer has.
const ORDINARY_KINDS: [(&str, &[&str]); 6] = [
    ("", &["ConfigMap", "PersistentVolumeClaim", "Pod", "Secret", "Service", "ServiceAccount"]),
    ("apps", &["DaemonSet", "Deployment", "StatefulSet"]),
    ("autoscaling", &["HorizontalPodAutoscaler"]),
    ("batch", &["CronJob", "Job"]),
    ("networking.k8s.io", &["Ingress", "NetworkPolicy"]),
    ("policy", &["PodDisruptionBudget"]),
];

impl Reconcile<'_> {
    /// Says why a release may not be applied. It is asked once, before the first of its objects is written.
    pub(super) async fn refusal(
        &self,
        rendering: &Rendering,
        kinds: &BTreeSet<Kind>,
    ) -> Result<Option<ObjectStatus>, RequestError> {
        for kind in kinds {
            if oam::carries_writer_identity(kind.group(), kind.name()) {
                let why = "which would run with the controller's rights instead of its writer's";
                return Ok(Some(ObjectStatus::stalled(format_args!("the package makes a {}, {why}", kind.name()))));
            }
            let any = Observed::named(self.namespace(), "");
            for (writer, verb) in rendering.writers.iter().flat_map(|writer| [(writer, "create"), (writer, "patch")]) {
                if !self.context.api().may(writer, verb, kind, any).await? {
                    self.context.retry();
                    let (writer, resource) = (shorten(&writer.name), resource_of(kind.plural(), kind.group()));
                    return Ok(Some(ObjectStatus::stalled(format_args!(
                        "the package makes {resource}, which {writer} may not {verb}"
                    ))));
                }
            }
        }
        Ok(self.inability_to_try_roles(rendering, kinds).await)
    }

    /// Says so if the release has roles, and the controller may not act as their writers to try them.
    async fn inability_to_try_roles(&self, rendering: &Rendering, kinds: &BTreeSet<Kind>) -> Option<ObjectStatus> {
        let kind = kinds.iter().find(|kind| kind.group() == RBAC_GROUP)?;
        let as_writer = self.context.api().acting_as(rendering.writers.first()?);
        let error = as_writer.find(kind, self.namespace(), self.name()).await.err()?;
        if !error.is_impersonation_refused() {
            return None;
        }
        self.context.retry();
        let why = "for which the controller needs the component controller-any-kind";
        Some(ObjectStatus::stalled(format_args!("the package makes a {}, {why}", kind.name())))
    }

    /// Returns the ground on which an object of an authorized release is applied.
    pub(super) async fn authority(&self, rendering: &Rendering, object: &Reference) -> Authority {
        let [group, kind, _] = object.identity();
        let is_ordinary = ORDINARY_KINDS.iter().any(|(known, kinds)| *known == group && kinds.contains(&kind.as_str()));
        if rendering.is_public && rendering.monitors.iter().any(|monitor| Reference::to(monitor) == *object) {
            return Authority::Granted;
        }
        // A granted role would be checked against the controller's rights, and could hand those out.
        if group != RBAC_GROUP
            && (is_ordinary || rendering.is_public_entity || self.is_granted_by_platform(object).await)
        {
            return Authority::Granted;
        }
        Authority::Writers(Ok(rendering.writers.clone()))
    }

    async fn is_granted_by_platform(&self, object: &Reference) -> bool {
        let served = self.context.discovery().with_kinds(|kinds: &dyn Kinds| kinds.kinds(&object.api_version)).await;
        let library = RecordingLibrary {
            reader: self.context.reader(),
            platform_namespaces: &self.shared.platform_namespaces,
            definitions: &self.shared.definitions,
            lookups: RefCell::default(),
        };
        served.into_iter().flatten().any(|served| served.kind == object.kind && is_granted(&served, &library))
    }
}
