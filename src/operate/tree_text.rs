//! Draws the tree of a configuration for a terminal.

use std::fmt::{self, Display, Formatter};

use oam::status::{OpenEnum, State};

use super::tree::{InstanceNode, ObjectNode, PodNode, TraitNode, Tree};
use crate::manifests::report::printable;

const MAX_SHOWN_PODS: usize = 10;

pub(super) struct Line {
    pub text: String,
    pub children: Vec<Line>,
}

impl Line {
    pub fn leaf(text: String) -> Self {
        Line { text, children: Vec::new() }
    }
}

fn described(subject: impl Display, status: &OpenEnum<State>, message: Option<&str>) -> String {
    let status = match status {
        OpenEnum::Known(state) => state.word(),
        OpenEnum::Other(word) => word.clone(),
    };
    format!("{subject}  {status}{}", message.map(|message| format!(": {message}")).unwrap_or_default())
}

/// A part's message usually repeats that of one of its objects, which is shown beneath it.
fn own_message<'a>(message: Option<&'a str>, objects: &[ObjectNode]) -> Option<&'a str> {
    message.filter(|message| {
        !objects.iter().filter_map(|object| object.message.as_ref()).any(|said| message.ends_with(said))
    })
}

fn of_pod(pod: &PodNode, shows_image: bool) -> Line {
    let image = if shows_image { format!(" ({})", pod.image) } else { String::new() };
    let restarts = if pod.restarts > 0 { format!(" (restarts: {})", pod.restarts) } else { String::new() };
    let message = pod.message.as_ref().map(|message| format!(": {message}")).unwrap_or_default();
    Line::leaf(format!("Pod {}{image}  {}{restarts}{message}", pod.name, pod.status))
}

pub(super) fn of_pods(pods: &[PodNode], note: Option<&str>) -> Vec<Line> {
    // The images tell the old pods of a rollout from the new ones.
    let images_differ = pods.iter().zip(pods.iter().skip(1)).any(|(one, next)| one.image != next.image);
    let mut lines = Vec::from_iter(pods.iter().take(MAX_SHOWN_PODS).map(|pod| of_pod(pod, images_differ)));
    if pods.len() > MAX_SHOWN_PODS {
        lines.push(Line::leaf(format!("and {} more pods", pods.len() - MAX_SHOWN_PODS)));
    }
    lines.extend(note.map(|note| Line::leaf(format!("({note})"))));
    lines
}

fn of_object(object: &ObjectNode) -> Line {
    let children = of_pods(&object.pods, object.note.as_deref());
    let subject = format_args!("{} {}", object.kind, object.name);
    Line { text: described(subject, &object.status, object.message.as_deref()), children }
}

fn of_trait(attached: &TraitNode) -> Line {
    let message = own_message(attached.message.as_deref(), &attached.objects);
    let text = described(format_args!("trait {}", attached.name), &attached.status, message);
    Line { text, children: attached.objects.iter().map(of_object).collect() }
}

fn of_instance(instance: &InstanceNode) -> Line {
    let revision = instance.revision.as_ref().map(|revision| format!(" ({revision})")).unwrap_or_default();
    let message = own_message(instance.message.as_deref(), &instance.objects);
    let text = described(format_args!("{}{revision}", instance.name), &instance.status, message);
    let children = instance.objects.iter().map(of_object).chain(instance.traits.iter().map(of_trait));
    Line { text, children: children.collect() }
}

pub(super) fn draw(out: &mut Formatter<'_>, lines: &[Line], indent: &str) -> fmt::Result {
    for (position, line) in lines.iter().enumerate() {
        let (branch, below) = if position + 1 == lines.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        writeln!(out, "{indent}{branch}{}", printable(&line.text))?;
        draw(out, &line.children, &format!("{indent}{below}"))?;
    }
    Ok(())
}

impl Display for Tree {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let name = printable(&self.name);
        match &self.cause {
            Some(cause) => writeln!(out, "{name} is not Ready: {}", printable(cause))?,
            None => writeln!(out, "{name} is Ready")?,
        }
        if self.suspended {
            writeln!(
                out,
                "It is suspended, so nothing is changed or repaired until: kubectl oam resume {name} -n {}",
                self.namespace
            )?;
        }
        for note in &self.notes {
            writeln!(out, "Note: {}", printable(note))?;
        }
        match (self.release, self.rolled_back_to) {
            (Some(failed), Some(running)) => {
                writeln!(
                    out,
                    "To try release {failed} again: kubectl oam resume {name} -n {} --retry",
                    self.namespace
                )?;
                writeln!(out, "\nrelease {running}, in place of release {failed}")?;
            }
            (Some(release), None) => writeln!(out, "\nrelease {release}")?,
            (None, _) => {}
        }
        let lines = self.instances.iter().map(of_instance).chain(self.other_objects.iter().map(of_object));
        draw(out, &Vec::from_iter(lines), "")
    }
}
