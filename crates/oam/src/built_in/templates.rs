//! The built-in traits that are CUE templates.
//!
//! Each is stored as a v1alpha1 Trait, which KubeVela does not see, with the schema of its template's `parameter`. The
//! template itself stays in the program, so that an upgrade can correct it.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::resolve::Template;

const WITH_SERVICE: &[&str] = &[
    "core.oam.dev/v1alpha1.Server",
    "core.oam.dev/v1alpha1.SingletonServer",
    "core.oam.dev/v1alpha2.ContainerizedWorkload",
    "apps/v1.Deployment",
    "apps/v1.StatefulSet",
];
const WORKERS: &[&str] = &["core.oam.dev/v1alpha1.Worker", "core.oam.dev/v1alpha1.SingletonWorker"];
const OTHER_PODS: &[&str] =
    &["core.oam.dev/v1alpha1.Task", "core.oam.dev/v1alpha1.SingletonTask", "apps/v1.DaemonSet", "batch/v1.Job"];
const WITH_PODS: &[&[&str]] = &[WITH_SERVICE, WORKERS, OTHER_PODS];
const ONE_CONTAINER: &str = include_str!("templates/container.cue");
const ADDED_CONTAINER: &str = include_str!("templates/added-container.cue");

struct TemplateTrait {
    name: &'static str,
    description: &'static str,
    applies_to: &'static [&'static [&'static str]],
    /// The pieces of CUE that together are the template.
    pieces: &'static [&'static str],
}

const TRAITS: [TemplateTrait; 12] = [
    TemplateTrait {
        name: "env",
        description: "Sets environment variables, to values or from Secrets and ConfigMaps.",
        applies_to: WITH_PODS,
        pieces: &[include_str!("templates/env.cue"), ONE_CONTAINER],
    },
    TemplateTrait {
        name: "files",
        description: "Mounts Secrets and ConfigMaps as read-only files.",
        applies_to: WITH_PODS,
        pieces: &[include_str!("templates/files.cue"), ONE_CONTAINER],
    },
    TemplateTrait {
        name: "resources",
        description: "Sets a container's requests and limits.",
        applies_to: WITH_PODS,
        pieces: &[include_str!("templates/resources.cue"), ONE_CONTAINER],
    },
    TemplateTrait {
        name: "security-context",
        description: "Runs every container without privileges, as restricted Pod Security requires.",
        applies_to: WITH_PODS,
        pieces: &[include_str!("templates/security-context.cue")],
    },
    TemplateTrait {
        name: "service-account",
        description: "Runs the pods under a ServiceAccount.",
        applies_to: WITH_PODS,
        pieces: &[include_str!("templates/service-account.cue")],
    },
    TemplateTrait {
        name: "sidecar",
        description: "Adds a container that starts before the others and runs beside them.",
        applies_to: WITH_PODS,
        pieces: &[include_str!("templates/sidecar.cue"), ADDED_CONTAINER],
    },
    TemplateTrait {
        name: "init-container",
        description: "Adds a container that has to finish before the others start.",
        applies_to: WITH_PODS,
        pieces: &[ADDED_CONTAINER],
    },
    TemplateTrait {
        name: "placement",
        description: "Chooses the nodes on which the pods run.",
        applies_to: WITH_PODS,
        pieces: &[include_str!("templates/placement.cue")],
    },
    TemplateTrait {
        name: "disruption-budget",
        description: "Limits how many pods a drain of nodes may stop at once.",
        applies_to: &[WITH_SERVICE, WORKERS],
        pieces: &[include_str!("templates/disruption-budget.cue")],
    },
    TemplateTrait {
        name: "http-route",
        description: "Sends HTTP requests from a Gateway to the workload's Service.",
        applies_to: &[WITH_SERVICE],
        pieces: &[include_str!("templates/http-route.cue")],
    },
    TemplateTrait {
        name: "labels",
        description: "Adds each property as a label to the workload, its pods and its Service.",
        applies_to: WITH_PODS,
        pieces: &[include_str!("templates/labels.cue")],
    },
    TemplateTrait {
        name: "annotations",
        description: "Adds each property as an annotation to the workload, its pods and its Service.",
        applies_to: WITH_PODS,
        pieces: &[include_str!("templates/annotations.cue")],
    },
];

static TEMPLATES: LazyLock<HashMap<&str, Template>> =
    LazyLock::new(|| TRAITS.iter().map(|each| (each.name, Template::built_in(each.pieces.join("\n")))).collect());

/// Returns the template of the built-in trait of this name, if that is one.
pub fn template_of(name: &str) -> Option<&'static Template> {
    TEMPLATES.get(name)
}

/// Returns the Traits, without a namespace. Each has its schema as a map.
pub(super) fn definitions() -> impl Iterator<Item = Value> {
    TRAITS.iter().map(|TemplateTrait { name, description, applies_to, .. }| {
        let schema = template_of(name).and_then(Template::pin).and_then(|translated| translated.schema());
        json!({
            "apiVersion": "core.oam.dev/v1alpha1",
            "kind": "Trait",
            "metadata": {"name": name, "annotations": {"description": description}},
            "spec": {"appliesTo": applies_to.concat(), "properties": schema.map(|schema| schema.value())},
        })
    })
}
