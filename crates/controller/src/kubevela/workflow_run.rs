//! Reconciling one WorkflowRun, which runs its steps once and owns nothing.

use std::collections::HashMap;
use std::sync::Arc;

use machinery::json::text;
use machinery::metadata::{self, annotation, set_field};
use oam::resolve::Role;
use oam::vela::{Installed, Policies, StepDefinition, VOUCHED, find_definition, writers_of};
use oam::workflow::{Progress, Workflow};
use serde_json::{Value, json};

use super::Runtime;
use super::application::is_paused;
use super::indexes::Cached;
use super::objects::{Objects, Settled};
use super::rights::Rights;
use super::status_writer::StatusWriter;
use super::workflow::{Attempts, Memory, Run};
use crate::applier::{Owner, OwnerKind};
use crate::client::{Kind, RequestError};
use crate::engine::cache::Key;
use crate::engine::{ReconcileContext, Reconciler};

pub(super) static OWNER_KIND: OwnerKind =
    OwnerKind { noun: "workflow run", part_noun: "step", name_label: "", part_labels: &[], can_adopt: false };

/// Returns a digest of all that the users of the run's namespace can change about its steps.
fn digest_of_steps(run: &Value, workflow: &Workflow, definitions: &HashMap<String, Arc<StepDefinition>>) -> String {
    let is_local = |definition: &&Arc<StepDefinition>| {
        metadata::text(&definition.copy, "namespace") == metadata::text(run, "namespace")
    };
    let used = workflow.all_steps().filter_map(|step| definitions.get(&step.r#type));
    let templates = Vec::from_iter(used.filter(is_local).map(|definition| definition.text()));
    oam::render::names::hash(&json!([run.get("spec"), workflow.steps, templates]).to_string())
}

pub(super) struct RunReconciler(pub Arc<Runtime>);

impl Reconciler for RunReconciler {
    type WorkerCache = (Attempts, Settled);

    const TRIGGERS: &[Kind] = &[Kind::WORKFLOW_RUN];

    async fn reconcile(
        &self,
        context: &ReconcileContext<'_>,
        key: &Key,
        cache: &mut Self::WorkerCache,
    ) -> Result<(), RequestError> {
        let Some(run) = context.reader().object_at(key.id()) else { return Ok(()) };
        let mut writer = StatusWriter::new(context, Kind::WORKFLOW_RUN, run.clone());
        let progress = Progress::of(&writer.status);
        if progress.finished || progress.start_time.is_none() {
            *cache = Default::default();
        }
        if progress.finished || metadata::is_deleting(&run) || is_paused(&run) {
            return Ok(());
        }
        let owner = Owner::of(&run, &OWNER_KIND);
        let installed = Cached { reader: context.reader(), platform_namespaces: &self.0.platform_namespaces };
        let reference = Some(text(&run, "/spec/workflowRef")).filter(|name| !name.is_empty());
        let stored = reference.and_then(|name| installed.get("Workflow", &owner.namespace, name));
        if let Some(name) = reference.filter(|_| stored.is_none()) {
            writer.status =
                json!({"status": "initializing", "mode": {}, "suspend": false, "terminated": false, "finished": false});
            machinery::patch::merge(&mut writer.status, run.get("status").unwrap_or(&json!({})));
            writer.set_condition("WorkflowRun", Some(&format!("there is no Workflow {name:?}")));
            return writer.save().await;
        }
        let workflow = Workflow::of_run(&run, stored.as_deref());
        let find = |step: &oam::workflow::Step| {
            Some((step.r#type.clone(), find_definition(&installed, &run, Role::Step, &step.r#type)?.1))
        };
        let definitions: HashMap<_, _> = workflow.all_steps().filter_map(find).collect();
        let others = stored.as_deref().into_iter().chain(definitions.values().map(|definition| &definition.copy));
        // Whoever vouches answers for what has no writer, but not for what someone writes later.
        let others = others
            .filter(|other| annotation(&run, VOUCHED).is_none() || annotation(other, oam::WRITER_ANNOTATION).is_some());
        let writers = writers_of(std::iter::once(&*run).chain(others), &self.0.platform_namespaces);
        let rights =
            Rights { runtime: &self.0, namespace: &owner.namespace, writers, account: None, is_inherited: false };
        let (attempts, settled) = cache;
        let mut objects = Objects {
            context,
            owner: &owner,
            rights,
            policies: Policies::of(&Value::Null),
            trackers: None,
            settled,
            has_seen_secret: false.into(),
        };

        let mut fields = run.pointer("/spec/context").filter(|it| it.is_object()).cloned().unwrap_or_else(|| json!({}));
        set_field(&mut fields, "name", Some(owner.reference.name.as_str().into()));
        set_field(&mut fields, "namespace", Some(owner.namespace.as_str().into()));
        writer.set("mode", json!({"steps": workflow.modes.steps.name(), "subSteps": workflow.modes.sub_steps.name()}));
        writer.set_condition("WorkflowRun", None);
        let run = Run {
            objects: &mut objects,
            writer: &mut writer,
            attempts,
            workflow: &workflow,
            definitions: &|name| definitions.get(name).cloned(),
            revision: None,
            context: fields,
            progress,
            memory: Memory::for_steps(digest_of_steps(&run, &workflow, &definitions)),
            services: Vec::new(),
            have_run: Default::default(),
        };
        run.advance().await?;
        writer.save().await
    }
}
