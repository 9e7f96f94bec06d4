//! The paths and operations of a resource, in a form that both versions of OpenAPI are written from.

use serde_json::{Map, Value, json};

use super::definitions;
use crate::rest::body::{OBJECT_TYPES, PATCH_TYPES};
use crate::rest::subject::{Identity, Verbs};

#[derive(Clone, Copy)]
pub struct Parameter {
    pub name: &'static str,
    pub value_type: &'static str,
    pub description: &'static str,
}

const fn parameter(name: &'static str, value_type: &'static str, description: &'static str) -> Parameter {
    Parameter { name, value_type, description }
}

const NAMESPACE: Parameter = parameter("namespace", "string", "The namespace of the objects.");
const NAME: Parameter = parameter("name", "string", "The name of the object.");
const DRY_RUN: Parameter = parameter("dryRun", "string", "`All` runs every check and stores nothing.");
const RESOURCE_VERSION: Parameter = parameter(
    "resourceVersion",
    "string",
    "Unset reads the latest state, `0` any state, and N a state no older than N.",
);
const SELECT: [Parameter; 6] = [
    parameter("labelSelector", "string", "Only objects whose labels match, as in `tier=web,!canary`."),
    parameter("fieldSelector", "string", "Only objects whose `metadata.name` or `metadata.namespace` match."),
    parameter("limit", "integer", "The most objects to return in one page."),
    parameter("continue", "string", "The token from the previous page."),
    RESOURCE_VERSION,
    parameter("resourceVersionMatch", "string", "How to read resourceVersion: `Exact` or `NotOlderThan`."),
];
const WATCH: [Parameter; 4] = [
    parameter("watch", "boolean", "Stream changes in place of returning a list."),
    parameter("allowWatchBookmarks", "boolean", "Send BOOKMARK events, which give a recent point to resume from."),
    parameter("sendInitialEvents", "boolean", "Begin a watch with the current objects, then a bookmark."),
    parameter("timeoutSeconds", "integer", "End a watch after this long."),
];
const WRITE: [Parameter; 3] = [
    DRY_RUN,
    parameter("fieldManager", "string", "A name for the writer, of at most 128 characters."),
    // kubectl leaves validation to the server only if it finds this on the PATCH operation.
    parameter(
        "fieldValidation",
        "string",
        "What unknown and duplicate fields cause: `Ignore`, `Warn` (the default) or `Strict`.",
    ),
];
const FORCE: Parameter = parameter("force", "boolean", "Lets an apply take fields that other managers own.");
const DELETE: [Parameter; 2] = [
    DRY_RUN,
    parameter("propagationPolicy", "string", "What happens to dependents: `Background`, `Foreground` or `Orphan`."),
];

pub struct Path {
    pub url: String,
    pub parameters: Vec<Parameter>,
    pub operations: Vec<Operation>,
}

pub struct Operation {
    pub method: &'static str,
    /// The fields that both versions of OpenAPI spell alike.
    pub common: Map<String, Value>,
    pub query: Vec<Parameter>,
    /// The media types of the request body, and its definition if it has one.
    pub body: Option<(&'static [&'static str], Option<String>)>,
    pub success_code: &'static str,
    pub reply: Option<String>,
}

#[derive(Clone, Copy)]
enum Action {
    List,
    Create,
    DeleteCollection,
    Get,
    Replace,
    Patch,
    Delete,
}

pub fn paths(resource: &Identity) -> Vec<Path> {
    use Action::{Create, Delete, DeleteCollection, Get, List, Patch, Replace};

    let root = resource.version_path();
    let plural = &resource.plural;
    let is_served = |action: &&Action| resource.verbs != Verbs::GetAndList || matches!(action, Get | List);
    let path = |url: String, parameters: &[Parameter], actions: &[Action], suffix: &str| Path {
        url,
        parameters: parameters.to_vec(),
        operations: actions.iter().filter(is_served).map(|action| operation(resource, *action, suffix)).collect(),
    };
    let mut paths = Vec::new();
    let (collection, scope) = if resource.namespaced {
        paths.push(path(format!("{root}/{plural}"), &[], &[List], "ForAllNamespaces"));
        (format!("{root}/namespaces/{{namespace}}/{plural}"), vec![NAMESPACE])
    } else {
        (format!("{root}/{plural}"), Vec::new())
    };
    let named = [scope.as_slice(), &[NAME]].concat();
    paths.push(path(format!("{collection}/{{name}}"), &named, &[Get, Replace, Patch, Delete], ""));
    if resource.verbs == Verbs::AllWithStatus {
        paths.push(path(format!("{collection}/{{name}}/status"), &named, &[Get, Replace, Patch], "Status"));
    }
    paths.push(path(collection, &scope, &[List, Create, DeleteCollection], ""));
    paths
}

fn operation(resource: &Identity, action: Action, suffix: &str) -> Operation {
    let kind = &resource.kind;
    let (method, id, kubernetes_action, summary, query) = match action {
        Action::List if resource.verbs == Verbs::GetAndList => ("get", "list", "list", "Lists", SELECT.to_vec()),
        Action::List => ("get", "list", "list", "Lists or watches", [SELECT.as_slice(), &WATCH].concat()),
        Action::Create => ("post", "create", "post", "Creates", WRITE.to_vec()),
        Action::DeleteCollection => (
            "delete",
            "deleteCollection",
            "deletecollection",
            "Deletes each matching",
            [SELECT.as_slice(), &DELETE].concat(),
        ),
        Action::Get => ("get", "read", "get", "Reads", vec![RESOURCE_VERSION]),
        Action::Replace => ("put", "replace", "put", "Replaces", WRITE.to_vec()),
        Action::Patch => ("patch", "patch", "patch", "Changes part of", [WRITE.as_slice(), &[FORCE]].concat()),
        Action::Delete => ("delete", "delete", "delete", "Deletes", DELETE.to_vec()),
    };
    let object = definitions::name(resource, kind);
    let api_version = resource.api_version();
    let words = api_version.split(['.', '/', '-']).flat_map(|word| {
        let mut letters = word.chars();
        letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters)
    });
    let part = if suffix == "Status" { " status" } else { "" };
    let common = [
        ("operationId", format!("{id}{}{kind}{suffix}", words.collect::<String>()).into()),
        ("description", format!("{summary} {kind}{part}.").into()),
        ("x-kubernetes-action", kubernetes_action.into()),
        ("x-kubernetes-group-version-kind", definitions::group_version_kind(resource, kind)),
        ("tags", json!([api_version])),
    ];
    Operation {
        method,
        common: common.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
        query,
        body: match action {
            Action::Create | Action::Replace => Some((&OBJECT_TYPES, Some(object.clone()))),
            Action::Patch => Some((&PATCH_TYPES, None)),
            _ => None,
        },
        success_code: if matches!(action, Action::Create) { "201" } else { "200" },
        reply: match action {
            Action::List | Action::DeleteCollection => {
                Some(definitions::name(resource, &definitions::list_kind(resource)))
            }
            Action::Delete => None,
            _ => Some(object),
        },
    }
}

/// Writes a resource's paths, given how a version of OpenAPI writes a path parameter and an operation.
pub fn write_paths(
    resource: &Identity,
    path_parameter: fn(&Parameter) -> Value,
    operation: fn(Operation) -> Value,
) -> Map<String, Value> {
    let paths = paths(resource).into_iter().map(|path| {
        let mut item: Map<String, Value> =
            path.operations.into_iter().map(|each| (each.method.to_owned(), operation(each))).collect();
        if !path.parameters.is_empty() {
            item.insert("parameters".to_owned(), path.parameters.iter().map(path_parameter).collect());
        }
        (path.url, item.into())
    });
    paths.collect()
}
