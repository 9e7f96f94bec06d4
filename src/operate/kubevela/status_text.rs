//! Draws the status of an Application or a WorkflowRun for a terminal.

use std::fmt::{self, Display, Formatter};

use oam::vela::{ServiceStatus, TraitStatus};
use oam::workflow::StepStatus;

use super::status::{ObjectNode, Status};
use super::steps;
use crate::manifests::report::printable;
use crate::operate::Kind;
use crate::operate::tree_text::{Line, draw, of_pods};

fn of_step(step: &StepStatus) -> Line {
    let text = format!("{} ({})  {}", step.name, step.r#type, steps::outcome(step));
    Line { text, children: step.sub_steps.iter().map(of_step).collect() }
}

fn health(is_healthy: bool, message: &str) -> String {
    let word = if is_healthy { "Healthy" } else { "Unhealthy" };
    if message.is_empty() { word.to_owned() } else { format!("{word}: {message}") }
}

fn of_trait(attached: &TraitStatus) -> Line {
    let state = if attached.pending { "Waiting".to_owned() } else { health(attached.healthy, &attached.message) };
    Line::leaf(format!("trait {}  {state}", attached.r#type))
}

impl Status {
    /// Puts the namespace in front of a name, unless it is the Application's.
    fn located(&self, namespace: &str, name: &str) -> String {
        if ["", self.namespace.as_str()].contains(&namespace) { name.to_owned() } else { format!("{namespace}/{name}") }
    }

    fn component_line(&self, component: &ServiceStatus) -> Line {
        let name = self.located(&component.namespace, &component.name);
        let text = format!("component {name}  {}", health(component.healthy, &component.message));
        Line { text, children: component.traits.iter().map(of_trait).collect() }
    }

    fn object_line(&self, object: &ObjectNode) -> Line {
        let text = format!("{} {}", object.kind, self.located(&object.namespace, &object.name));
        Line { text, children: of_pods(&object.pods, object.note.as_deref()) }
    }

    fn headline(&self) -> String {
        let verdict = match (self.kind, self.ready) {
            (Kind::Application, true) => "is Ready",
            (Kind::Application, false) => "is not Ready",
            (_, true) => return format!("{} has succeeded", self.name),
            (_, false) => "has not succeeded",
        };
        let phase = if self.phase.is_empty() { String::new() } else { format!(" ({})", self.phase) };
        let cause = self.cause.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
        format!("{} {verdict}{phase}{cause}", self.name)
    }
}

impl Display for Status {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}", printable(&self.headline()))?;
        if self.suspended {
            let subject = format!("{}/{} -n {}", self.kind.singular(), self.name, self.namespace);
            writeln!(out, "Its workflow is suspended. To go on: kubectl oam resume {}", printable(&subject))?;
        }
        for note in &self.notes {
            writeln!(out, "Note: {}", printable(note))?;
        }
        if let Some(revision) = &self.revision {
            let version = self.publish_version.as_ref().map(|it| format!(", published as {it}")).unwrap_or_default();
            writeln!(out, "\n{}", printable(&format!("revision {revision}{version}")))?;
        }
        let workflow = Line { text: "workflow".to_owned(), children: self.steps.iter().map(of_step).collect() };
        let clusters = self.clusters.iter().map(|(name, cluster)| {
            let components = cluster.components.iter().map(|component| self.component_line(component));
            let objects = cluster.objects.iter().map(|object| self.object_line(object));
            Line { text: format!("cluster {name}"), children: components.chain(objects).collect() }
        });
        let lines = std::iter::once(workflow).chain(clusters).filter(|line| !line.children.is_empty());
        draw(out, &Vec::from_iter(lines), "")
    }
}
