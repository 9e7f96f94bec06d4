//! The health of an Application whose workflow has succeeded. It is judged from the trackers, without rendering.

use machinery::json::items;
use oam::render::label;
use oam::resolve::Component;
use oam::vela::{self, LiveOutput, OUTPUT_LABEL, ServiceStatus};
use serde_json::json;

use super::Reconcile;
use crate::kubevela::objects::{ObjectError, Tracked, Trackers};

fn is_same_cluster(one: &str, other: &str) -> bool {
    one == other || [one, other].into_iter().all(crate::kubevela::clusters::is_local)
}

impl Reconcile<'_> {
    /// Brings `status.services` up to date. Returns what is wrong with the first that is not healthy.
    pub(super) async fn update_health(&mut self) -> Option<String> {
        let snapshot = self.revision.snapshot;
        let components =
            snapshot.plain_components(items(&snapshot.application, "/spec/components")).unwrap_or_default();
        let earlier: Vec<ServiceStatus> = oam::status::read_list(&self.writer.status, "services").unwrap_or_default();
        let mut services = Vec::new();
        for service in &earlier {
            let places = earlier
                .iter()
                .filter(|other| other.name == service.name && is_same_cluster(&other.cluster, &service.cluster));
            let other_namespaces =
                Vec::from_iter(places.map(|other| &other.namespace).filter(|it| **it != service.namespace));
            let is_its = |entry: &&Tracked| {
                entry.component == service.name
                    && is_same_cluster(&entry.cluster, &service.cluster)
                    && !other_namespaces.contains(&&entry.namespace)
            };
            let entries = Vec::from_iter(self.objects.trackers.iter().flat_map(Trackers::wanted).filter(is_its));
            services.push(match self.judge(service, &components, &entries).await {
                Ok(judged) => judged.unwrap_or_else(|| service.clone()),
                Err(error) => {
                    self.objects.context.retry();
                    ServiceStatus { healthy: false, message: error.to_string(), ..service.clone() }
                }
            });
        }
        self.writer.set("services", json!(services));
        let unhealthy = services.iter().find(|service| !service.healthy)?;
        Some(
            format!("the component {} is not healthy: {}", unhealthy.name, unhealthy.message)
                .trim_end_matches([':', ' '])
                .to_owned(),
        )
    }

    /// Returns `None` if the status has to stay as the workflow has left it.
    async fn judge(
        &self,
        service: &ServiceStatus,
        components: &[Component],
        entries: &[&Tracked],
    ) -> Result<Option<ServiceStatus>, ObjectError> {
        let has_local_types = self.digest_of_local_types().is_some();
        let mut outputs = Vec::new();
        for entry in entries {
            let address = self.objects.address(&entry.cluster, &entry.reference(), &entry.namespace).await?;
            let live = self.objects.live(&address).await?;
            // The health check may be by a writer who has joined since the object was written.
            if has_local_types {
                self.objects.require_visible(&address, live.as_deref()).await?;
            }
            // A finished Job may have been removed by its TTL.
            if live.is_none() && ["Job", "Pod"].contains(&entry.kind.as_str()) {
                return Ok(None);
            }
            let key = entry
                .raw
                .as_ref()
                .or(live.as_deref())
                .and_then(|object| label(object, OUTPUT_LABEL))
                .unwrap_or_default();
            let origin = (!entry.r#trait.is_empty()).then(|| (entry.r#trait.clone(), key.to_owned()));
            outputs.push(LiveOutput { reference: entry.reference(), origin, live });
        }
        let Some(component) = self.as_deployed(service, components, entries) else { return Ok(None) };
        let context = self.revision.health_context(&service.name);
        let judge = || vela::judge(&component, &outputs, &context, |_| false);
        let judged = self.objects.rights.runtime.evaluations.run(judge).await;
        let ServiceStatus { namespace, cluster, env, .. } = service.clone();
        Ok(Some(ServiceStatus { namespace, cluster, env, ..judged }))
    }

    /// Returns the component with the type and the traits that it was deployed with, which an override may have changed.
    fn as_deployed(
        &self,
        service: &ServiceStatus,
        components: &[Component],
        entries: &[&Tracked],
    ) -> Option<Component> {
        let written = components.iter().find(|component| component.name == service.name);
        let workload_type = entries.iter().find_map(|entry| label(entry.raw.as_ref()?, "workload.oam.dev/type"));
        let has_type = |it: &&Component| workload_type.is_none_or(|own| own == it.workload.label());
        let has_traits = |it: &&Component| {
            it.traits.iter().map(|used| used.label()).eq(service.traits.iter().map(|each| each.r#type.clone()))
        };
        if let Some(unchanged) = written.filter(has_type).filter(has_traits) {
            return Some(unchanged.clone());
        }
        let traits = Vec::from_iter(service.traits.iter().map(|each| json!({"type": each.r#type})));
        let outline = json!({"name": service.name, "type": workload_type?, "traits": traits});
        let mut deployed = self.revision.snapshot.plain_components(&[outline]).ok()?.pop()?;
        for used in std::iter::once(&mut deployed.workload).chain(&mut deployed.traits) {
            if let Some(own) = written.and_then(|written| written.uses().find(|own| own.label() == used.type_name)) {
                used.clone_from(own);
            }
        }
        Some(deployed)
    }
}
