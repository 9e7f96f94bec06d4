//! One instance: its workload, edited by its traits in the order written, and then by its scopes.

use machinery::budget::Exhausted;
use machinery::metadata::set_field;

use super::flow::Flow;
use super::names::INSTANCE_LABEL;
use super::quota::QuotaUsage;
use super::{Instance, Obstacle, Part, PartId, RenderError, Renderer, Wait, network, or_failed, traits, workload};
use crate::resolve::{self, BuiltInTrait};

/// What the renderer needs to know of an instance, beyond what it resolved to.
pub struct InstanceContext<'a> {
    pub index: usize,
    pub flow: &'a Flow,
    /// The first blocking problem that the resolver found in the instance.
    pub obstacle: Option<Obstacle>,
}

impl Renderer<'_> {
    /// Renders one instance. If its workload cannot be rendered, the result has no objects at all.
    pub(super) fn instance(
        &mut self,
        resolved: &resolve::Instance,
        context: InstanceContext<'_>,
        quota_usage: &mut QuotaUsage,
    ) -> Result<Instance, Exhausted> {
        let mut instance = Instance {
            name: resolved.name.clone(),
            component_name: resolved.component_name.clone(),
            pin: resolved.pin.clone(),
            component: resolved.component.clone(),
            own_definitions: self.own_definitions(resolved),
            dependencies: resolved.dependencies.clone(),
            ..Instance::default()
        };
        let workload = match &context.obstacle {
            Some(obstacle) => Ok(Part { obstacle: Some(obstacle.clone()), ..Part::default() }),
            None => self.parts(resolved, &context, quota_usage, &mut instance),
        };
        instance.workload = or_failed(&resolved.name, workload)?;
        if instance.workload.objects.is_empty() {
            instance.traits.clear();
            instance.joins.clear();
        }
        Ok(instance)
    }

    /// Returns the workload, and adds the rest to `instance`.
    fn parts(
        &mut self,
        resolved: &resolve::Instance,
        context: &InstanceContext<'_>,
        quota_usage: &mut QuotaUsage,
        instance: &mut Instance,
    ) -> Result<Part, RenderError> {
        let Some(workload) = resolved.workload.as_ref().filter(|_| resolved.has_all_traits) else {
            return Err(if resolved.pin.is_some() { RenderError::UnresolvedPin } else { RenderError::Unresolved });
        };
        if resolved.has_ref_name {
            return Err(RenderError::RefName);
        }
        if workload.is_from_schematic() && workload::is_core(workload) && resolved.has_data_inputs {
            return Err(RenderError::DataInputsOnCoreType);
        }
        let id = PartId { instance: context.index, attached: None };
        let mut content = workload.content.to_object();
        context.flow.apply_data_inputs(id, &mut content)?;
        let mut draft = self.draft(resolved, workload, content)?;
        draft.network_label = resolved.memberships.iter().find_map(network::label_of_membership);
        context.flow.annotate(id, &mut draft.part);

        for (index, attached) in resolved.traits.iter().enumerate() {
            let id = PartId { attached: Some(index), ..id };
            let (name, object_name) = traits::names_of(attached, &resolved.name, &instance.traits);
            self.budget.spend(index as u64)?;
            let rendered = (|| {
                let mut content = attached.content.to_object();
                if let Some(metadata) = &attached.metadata {
                    set_field(&mut content, "metadata", Some(metadata.clone()));
                }
                context.flow.apply_data_inputs(id, &mut content)?;
                let mut part = self.attach(attached, content, &object_name, &mut draft)?;
                // Of all traits' objects, only the claim for a volume comes from the component too.
                let is_volume = BuiltInTrait::of(&attached.target) == Some(BuiltInTrait::VolumeMounter);
                self.label_retention(&mut part, resolved.retention.filter(|_| is_volume), &attached.target);
                self.label_as_owned(&mut part, INSTANCE_LABEL, &resolved.name)?;
                Ok(part)
            })();
            let mut part = or_failed(&name, rendered)?;
            context.flow.annotate(id, &mut part);
            // Without the trait's edit the workload would lose its replicas or its storage, so it waits for the trait.
            if traits::edits_workload(&attached.target) {
                context.flow.annotate(id, &mut draft.part);
                if matches!(part.obstacle, Some(Obstacle::Failed(_))) && draft.pods.is_some() {
                    draft.part.obstacle.get_or_insert(Obstacle::Waiting(Wait::FailedTrait(name)));
                }
            }
            instance.traits.push(part);
        }

        let max_replicas = draft.max_replicas;
        let mut part = draft.finish();
        instance.joins = self.join_all(&resolved.memberships, &mut part, max_replicas, quota_usage)?;
        self.label_retention(&mut part, resolved.retention, &workload.target);
        self.label_as_owned(&mut part, INSTANCE_LABEL, &resolved.name)?;
        Ok(part)
    }
}
