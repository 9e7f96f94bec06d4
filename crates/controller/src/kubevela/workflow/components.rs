//! Rendering and applying one component in one place, stage by stage.

use std::sync::Arc;

use machinery::budget::Budget;
use machinery::json::{at, items, text};
use machinery::metadata::{self, set_field};
use oam::render::application::{ComponentRenderer, EVALUATION_BUDGET, RenderedObject, RunTimeValues, RunningValues};
use oam::render::{Reference, label, mark};
use oam::resolve::{Clusters, Component, Destination, LOCAL_CLUSTER, Retention, TemplateUse};
use oam::vela::{self, CLUSTER_LABEL, LiveOutput, REVISION_HASH_LABEL, REVISION_LABEL, TRAIT_TYPE_LABEL};
use oam::workflow::{Call, Operation, Reason, Step, StepTemplate};
use serde_json::{Map, Value, json};

use super::{Revision, Run, Stop};
use crate::kubevela::objects::{ObjectError, Source};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Place {
    /// It is empty if nothing names one.
    pub cluster: String,
    pub namespace: String,
    pub env: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Pre,
    Default,
    Post,
}

/// A component as far as it has been applied.
pub(super) struct Applied {
    outputs: Vec<LiveOutput>,
    pub is_healthy: bool,
    /// Whether every stage has been applied.
    pub is_complete: bool,
}

/// A component with its `context.revision`. That may be a label of pods, so it must be the same in every stage.
pub(super) struct Hashed {
    pub component: Component,
    pub hash: String,
}

type Patch<'p> = Option<(&'p mut StepTemplate, &'p Call)>;

fn stage_of(used: &TemplateUse) -> Stage {
    match used.definition.as_ref().map(|defined| &defined.render_settings) {
        Some(settings) if settings.is_pre_dispatch => Stage::Pre,
        Some(settings) if settings.is_post_dispatch => Stage::Post,
        _ => Stage::Default,
    }
}

fn output_of(object: &RenderedObject, live: Arc<Value>) -> LiveOutput {
    let maker = label(&object.value, TRAIT_TYPE_LABEL).unwrap_or_default().to_owned();
    LiveOutput {
        reference: Reference::to(&object.value),
        origin: object.output_name.clone().map(|key| (maker, key)),
        live: Some(live),
    }
}

impl Applied {
    /// Adds the fields `output` and `outputs`.
    pub fn put_into(&self, scope: &mut Value) {
        let mut outputs = Map::new();
        for LiveOutput { origin, live, .. } in &self.outputs {
            match origin {
                Some((_, key)) => outputs.extend(live.as_deref().map(|live| (key.clone(), live.clone()))),
                None => set_field(scope, "output", live.as_deref().cloned()),
            }
        }
        set_field(scope, "outputs", Some(outputs.into()));
    }

    pub fn wait(&self) -> Result<(), Stop> {
        if self.is_healthy { Ok(()) } else { Err(Stop::Wait("wait healthy".to_owned())) }
    }
}

impl Place {
    pub fn of(fields: &Value) -> Self {
        let [cluster, namespace, env] = ["/cluster", "/namespace", "/env"].map(|field| text(fields, field).to_owned());
        Place { cluster, namespace, env }
    }
}

impl Revision<'_> {
    /// Returns the fields of `context` that a rule for health sees.
    pub fn health_context(&self, component: &str) -> Value {
        json!({"name": component, "appName": metadata::text(&self.snapshot.application, "name"), "appRevision": self.name})
    }

    pub fn renderer(
        &self,
        version: &oam::render::application::ClusterVersion,
        running: RunningValues,
    ) -> ComponentRenderer<'_> {
        let running = RunningValues { app_revision: self.name.to_owned(), app_revision_number: self.number, ..running };
        ComponentRenderer::new(&self.snapshot.application, version, RunTimeValues::Empty).with_running(running)
    }

    /// Gives a rendered object what only the controller knows. Fails if it lacks a value.
    pub fn complete(&self, object: &mut RenderedObject) -> Result<(), String> {
        if !object.unknown.is_empty() || !object.value.is_object() {
            let maker = &object.made_by().type_name;
            return Err(format!(
                "the template of {maker:?} calls a vela/ package or has `processing`, and this controller runs such calls only in steps"
            ));
        }
        mark(&mut object.value, "labels", REVISION_LABEL, self.name);
        mark(&mut object.value, "labels", REVISION_HASH_LABEL, self.hash);
        if object.made_by().definition.as_ref().is_some_and(|defined| defined.retention == Some(Retention::Keep)) {
            mark(&mut object.value, "annotations", "oam.dev/retention", "keep");
        }
        Ok(())
    }
}

impl<'r> Run<'r, '_> {
    pub(super) fn revision(&self) -> Result<Revision<'r>, Stop> {
        self.revision.ok_or_else(|| {
            Stop::Fail(Reason::Rendering, "only the workflow of an Application has components".to_owned())
        })
    }

    pub(super) fn written_components(&self) -> Result<&'r [Value], Stop> {
        Ok(items(&self.revision()?.snapshot.application, "/spec/components"))
    }

    fn linked(&self, written: &Value) -> Result<Hashed, Stop> {
        let linked = self.revision()?.snapshot.plain_components(std::slice::from_ref(written))?;
        let component = linked.into_iter().next().ok_or_else(|| Stop::Error("the component is empty".to_owned()))?;
        Ok(Hashed { hash: vela::component_revision(&component), component })
    }

    /// Runs the step `apply-component`. Returns the component with its inputs, and what has become of it.
    pub(super) async fn apply_component_step(&mut self, step: &Step) -> Result<(Value, Applied), Stop> {
        let name = text(&step.properties, "/component");
        let found = self.written_components()?.iter().find(|component| component["name"] == name);
        let mut written =
            found.cloned().ok_or_else(|| Stop::Fail(Reason::Rendering, format!("there is no component {name:?}")))?;
        self.set_inputs(step, &mut written, oam::workflow::Input::key_in_component)?;
        let source = if step.inputs.is_empty() { Source::Component } else { Source::Step };
        let applied = self.apply_component(self.linked(&written)?, &Place::of(&step.properties), source, None).await?;
        Ok((written, applied))
    }

    pub(super) async fn component_call(&mut self, template: &mut StepTemplate, call: &Call) -> Result<Value, Stop> {
        let hashed = self.linked(call.get("value")?)?;
        let place = Place::of(&call.parameters);
        let mut results = json!({});
        if call.operation == Operation::RenderComponent {
            let Hashed { mut component, hash } = hashed;
            self.fill_referenced(&mut component).await?;
            // The template may write these objects itself, so a chart's publisher stays a writer for this pass.
            self.fill_chart(&mut component, &place).await?;
            let rendered = self.render(&component, &hash, &place, &[], &mut Some((template, call))).await?;
            let outputs = rendered.iter().map(|object| output_of(object, Arc::new(object.value.clone()))).collect();
            Applied { outputs, is_healthy: true, is_complete: true }.put_into(&mut results);
            return Ok(results);
        }
        let source = if self.written_components()?.contains(call.get("value")?) && !call.has_patch {
            Source::Component
        } else {
            Source::Step
        };
        let applied = self.apply_component(hashed, &place, source, Some((template, call))).await?;
        if *at(&call.parameters, "/waitHealthy") != false || !applied.is_complete {
            applied.wait()?;
        }
        applied.put_into(&mut results);
        Ok(results)
    }

    pub(super) async fn apply_all_call(&mut self, call: &Call) -> Result<Value, Stop> {
        let exceptions = items(&call.parameters, "/exceptions");
        let mut result = Ok(());
        for written in self.written_components()?.iter().filter(|component| !exceptions.contains(&component["name"])) {
            let applied =
                self.apply_component(self.linked(written)?, &Place::default(), Source::Component, None).await?;
            match call.operation {
                Operation::ApplyComponents => applied.wait()?,
                _ if applied.is_complete => {}
                _ => result = applied.wait(),
            }
        }
        result.map(|()| Value::Null)
    }

    pub(super) async fn load_call(&mut self, call: &Call) -> Result<Value, Stop> {
        let snapshot = self.revision()?.snapshot;
        let mut application = snapshot.application.clone();
        if !["", self.objects.owner.reference.name.as_str()].contains(&call.text("app")) {
            let address =
                self.objects.address("", &crate::client::Kind::APPLICATION.reference(call.text("app")), "").await?;
            application =
                self.objects.read(&address).await?.ok_or_else(|| Stop::Error(format!("there is no {address}")))?;
        }
        let field = if call.operation == Operation::LoadPolicies { "/spec/policies" } else { "/spec/components" };
        let entries = items(&application, field).iter().cloned();
        let by_name = |entry: Value| (text(&entry, "/name").to_owned(), entry);
        Ok(json!({"value": match call.operation {
            Operation::LoadComponentsInOrder => entries.collect::<Value>(),
            _ => Map::from_iter(entries.map(by_name)).into(),
        }}))
    }

    async fn render(
        &self,
        component: &Component,
        hash: &str,
        place: &Place,
        live: &[LiveOutput],
        patch: &mut Patch<'_>,
    ) -> Result<Vec<RenderedObject>, Stop> {
        let revision = self.revision()?;
        self.objects.rights.require_cluster(&place.cluster).await.map_err(ObjectError::from)?;
        let version =
            self.objects.rights.runtime.clusters.get(&place.cluster).await.map_err(ObjectError::from)?.version().await;
        let status_of = |each: &LiveOutput| {
            Some((each.origin.clone().map(|(_, key)| key), each.live.as_ref()?.get("status")?.clone()))
        };
        let running = RunningValues {
            revision: hash.to_owned(),
            statuses: live.iter().filter_map(status_of).collect(),
            ..RunningValues::default()
        };
        let cluster = Some(place.cluster.as_str()).filter(|name| !name.is_empty());
        let clusters = cluster.map_or(Clusters::Unnamed, |name| Clusters::Named(vec![name.to_owned()]));
        let destination =
            Destination { clusters, namespace: Some(place.namespace.clone()).filter(|name| !name.is_empty()) };
        let render = || {
            let rendered = revision.renderer(&version, running).component(
                component,
                &destination,
                cluster,
                &mut Budget::new(EVALUATION_BUDGET),
            );
            let failed = |why: String| Stop::Error(format!("the component {}: {why}", component.name));
            let mut objects = rendered.map_err(|error| failed(error.diagnostic.message))?;
            for object in &mut objects {
                revision.complete(object).map_err(|why| Stop::Fail(Reason::Rendering, why))?;
                if let Some((template, call)) = patch {
                    let within = object.output_name.as_deref().map_or(vec!["workload"], |key| vec!["traits", key]);
                    object.value = template.patched(call, &within, object.value.take())?;
                }
            }
            Ok(objects)
        };
        self.objects.rights.runtime.evaluations.run(render).await
    }

    pub(super) async fn apply_component(
        &mut self,
        mut hashed: Hashed,
        place: &Place,
        source: Source,
        patch: Patch<'_>,
    ) -> Result<Applied, Stop> {
        let writers = self.objects.rights.writers.clone();
        let applied = match self.fill_chart(&mut hashed.component, place).await {
            Ok(of_chart) => self.apply_stages(hashed, place, of_chart.unwrap_or(source), patch).await,
            Err(stop) => Err(stop),
        };
        // The publisher of a chart has a say only in its own component.
        self.objects.rights.writers = writers;
        applied
    }

    /// Applies each stage once the one before it is healthy, and notes the component's health.
    async fn apply_stages(
        &mut self,
        Hashed { mut component, hash }: Hashed,
        place: &Place,
        mut source: Source,
        mut patch: Patch<'_>,
    ) -> Result<Applied, Stop> {
        if let Some(count) = self.fill_referenced(&mut component).await? {
            source = Source::Step;
            if count == 0 && !component.traits.is_empty() {
                return Err(Stop::Error(format!("the component {} has traits, and selects no object", component.name)));
            } else if count == 0 {
                return Ok(Applied { outputs: Vec::new(), is_healthy: true, is_complete: true });
            }
        }
        let context = self.revision()?.health_context(&component.name);
        let mut early = component.clone();
        early.traits.retain(|used| stage_of(used) != Stage::Post);
        let mut rendered = self.render(&early, &hash, place, &[], &mut patch).await?;
        let last = component.uses().map(stage_of).max().unwrap_or(Stage::Default);
        let mut outputs = Vec::new();
        let mut status = vela::ServiceStatus::default();
        let mut reached = Stage::Pre;
        for stage in [Stage::Pre, Stage::Default, Stage::Post]
            .into_iter()
            .filter(|stage| component.uses().any(|used| stage_of(used) == *stage))
        {
            if stage == Stage::Post {
                rendered = self.render(&component, &hash, place, &outputs, &mut patch).await?;
            }
            let due = Vec::from_iter(
                rendered.iter().filter(|object| stage_of(object.made_by()) == stage && !object.is_withheld),
            );
            // A trait may keep its objects in our own cluster.
            for is_at_hub in [false, true] {
                let is_moved = |object: &RenderedObject| {
                    label(&object.value, CLUSTER_LABEL) == Some(LOCAL_CLUSTER) && place.cluster != LOCAL_CLUSTER
                };
                let batch = Vec::from_iter(due.iter().filter(|object| is_moved(object) == is_at_hub));
                let values = Vec::from_iter(batch.iter().map(|object| object.value.clone()));
                if !values.is_empty() {
                    let live = self
                        .objects
                        .dispatch(if is_at_hub { LOCAL_CLUSTER } else { &place.cluster }, values, source)
                        .await?;
                    outputs.extend(batch.into_iter().zip(live).map(|(object, live)| output_of(object, live)));
                }
            }
            let judge = || vela::judge(&component, &outputs, &context, |used| stage_of(used) > stage);
            status = self.objects.rights.runtime.evaluations.run(judge).await;
            reached = stage;
            let is_workload_ready = status.workload_healthy || stage == Stage::Pre;
            if !is_workload_ready || status.traits.iter().any(|each| !each.healthy && !each.pending) {
                break;
            }
        }
        let applied = Applied { outputs, is_healthy: status.healthy, is_complete: reached == last };
        status.namespace =
            if place.namespace.is_empty() { self.objects.owner.namespace.clone() } else { place.namespace.clone() };
        status.cluster.clone_from(&place.cluster);
        status.env.clone_from(&place.env);
        let is_same = |other: &&mut vela::ServiceStatus| {
            (&other.name, &other.namespace, &other.cluster) == (&status.name, &status.namespace, &status.cluster)
        };
        match self.services.iter_mut().find(is_same) {
            Some(earlier) => *earlier = status,
            None => self.services.push(status),
        }
        Ok(applied)
    }
}
