//! Components whose templates call `helm.#Render`, as that of the type `helmchart` does.
//!
//! Helm only renders the chart. The objects then take the path of any component's, and there is no Helm release.

mod parameters;
mod render;
mod repository;
mod source;
mod template;
mod values;
mod versions;

use std::collections::HashMap;
use std::sync::Arc;

use machinery::metadata::set_field;
use machinery::user::User;
use oam::render::application::shared_fields;
use oam::render::names;
use oam::resolve::{Component, Role};
use oam::workflow::Reason;
use serde_json::{Value, json};
use tokio::task::block_in_place;

use self::parameters::Parameters;
pub use self::parameters::ValueSource;
use self::template::ChartTemplate;
pub use self::values::values_in;
use super::components::Place;
use super::{Run, Stop};
use crate::kubevela::objects::{ObjectError, Source};

/// The charts that a running workflow has rendered, so that a step which waits neither fetches nor renders again.
/// There is one for each component and place, with a digest of its parameters.
#[derive(Default)]
pub(super) struct RenderedCharts(HashMap<[String; 4], (String, Arc<RenderedChart>)>);

struct RenderedChart {
    objects: Vec<Value>,
    /// Whether a Secret may hold more than follows from the Application.
    is_private: bool,
    /// Who has published the package, unless it is the platform's.
    publisher: Option<User>,
}

fn invalid(message: impl Into<String>) -> Stop {
    Stop::Fail(Reason::Rendering, message.into())
}

impl Run<'_, '_> {
    /// Gives a component the objects of its chart, if it has one, and returns how they have to be recorded.
    ///
    /// The publisher of a private package joins the writers. The caller ends that once the objects are written.
    pub(super) async fn fill_chart(
        &mut self,
        component: &mut Component,
        place: &Place,
    ) -> Result<Option<Source>, Stop> {
        let snapshot = self.revision()?.snapshot;
        let definition = snapshot.definition(Role::Workload, &component.workload.type_name);
        let Some(text) = definition.map(|it| it.text()).filter(|text| text.contains("\"vela/helm\"")) else {
            return Ok(None);
        };
        let context = self.chart_context(component, place).await?;
        let properties = component.workload.properties.value.clone().unwrap_or_else(|| Arc::new(json!({})));
        let template = block_in_place(|| ChartTemplate::new(text, properties, context))?;
        let Some((path, written)) = block_in_place(|| template.call())? else { return Ok(None) };
        let digest = names::hash(&written.to_string());
        let key = [&component.name, &component.replica_key, &place.cluster, &place.namespace].map(String::clone);
        let known = self.attempts.charts.0.get(&key).filter(|(own, _)| *own == digest).map(|(_, chart)| chart.clone());
        let chart = match known {
            Some(chart) => chart,
            None => {
                let parameters = Parameters::read(written, &component.name, self.namespace_of(place))?;
                Arc::new(Box::pin(self.render_chart(&parameters, place)).await?)
            }
        };
        self.attempts.charts.0.insert(key, (digest, chart.clone()));
        self.add_writer(chart.publisher.as_ref());
        block_in_place(|| template.fill(&path, &chart.objects, &mut component.workload))?;
        Ok(chart.is_private.then_some(Source::Step))
    }

    /// Whoever has chosen a chart's templates must not gain the rights of those who use it.
    fn add_writer(&mut self, publisher: Option<&User>) {
        if let Some(writers) = &mut self.objects.rights.writers {
            let new = publisher.filter(|publisher| !writers.contains(publisher)).cloned();
            writers.extend(new);
        }
    }

    fn namespace_of<'p>(&'p self, place: &'p Place) -> &'p str {
        if place.namespace.is_empty() { &self.objects.owner.namespace } else { &place.namespace }
    }

    async fn chart_context(&self, component: &Component, place: &Place) -> Result<Value, Stop> {
        let revision = self.revision()?;
        let rights = &self.objects.rights;
        rights.require_cluster(&place.cluster).await.map_err(ObjectError::from)?;
        let version = rights.runtime.clusters.get(&place.cluster).await.map_err(ObjectError::from)?.version().await;
        let mut context = shared_fields(&revision.snapshot.application, &version);
        for (field, value) in [
            ("name", json!(component.name)),
            ("namespace", json!(self.namespace_of(place))),
            ("cluster", json!(place.cluster)),
            ("replicaKey", json!(component.replica_key)),
            ("appRevision", json!(revision.name)),
            ("appRevisionNum", json!(revision.number)),
            ("revision", json!(oam::vela::component_revision(component))),
        ] {
            set_field(&mut context, field, Some(value));
        }
        Ok(context)
    }
}
