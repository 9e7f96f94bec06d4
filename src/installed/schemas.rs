//! Reads the OpenAPI documents of a cluster, without the parts that no check needs.

use futures::{StreamExt, TryStreamExt};
use machinery::kinds::split_api_version;
use serde_json::Value;

use super::{Api, Error};

const CONCURRENT_READS: usize = 4;
const KIND_KEYWORD: &str = "x-kubernetes-group-version-kind";

/// Returns each API version that has kinds, except our own, with its document.
pub async fn schemas(api: &Api) -> Result<Vec<(String, Value)>, Error> {
    let index = api.get("/openapi/v3").await?;
    let paths = index.get("paths").and_then(Value::as_object).into_iter().flat_map(|paths| paths.keys());
    let reads = paths.filter_map(|path| Some((path, api_version_of(path)?))).map(async |(path, api_version)| {
        let mut document = api.get(&format!("/openapi/v3/{path}")).await?;
        reduce(&mut document);
        Ok((api_version.to_owned(), document))
    });
    let mut all: Vec<(String, Value)> = futures::stream::iter(reads).buffered(CONCURRENT_READS).try_collect().await?;
    all.retain(|(_, document)| {
        machinery::kinds::ServedKind::all_in_openapi(document.to_string().as_bytes()).is_ok_and(|all| !all.is_empty())
    });
    Ok(all)
}

/// The result becomes a part of a file's name, so it may have only the characters of a valid API version.
fn api_version_of(path: &str) -> Option<&str> {
    let of_group = path.strip_prefix("apis/").filter(|rest| rest.matches('/').count() == 1);
    let api_version = of_group.or(path.strip_prefix("api/").filter(|version| !version.contains('/')))?;
    let is_valid = api_version.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/.-".contains(&byte));
    let is_ours = [oam::GROUP, crate::catalog::GROUP.name].contains(&split_api_version(api_version).0);
    (is_valid && !is_ours).then_some(api_version)
}

/// Keeps the schemas, and of the operations only the kind that each is for. That leaves about a tenth.
fn reduce(document: &mut Value) {
    let paths = document.get_mut("paths").and_then(Value::as_object_mut);
    for operations in paths.into_iter().flat_map(|paths| paths.values_mut()).filter_map(Value::as_object_mut) {
        operations.retain(|method, _| method == "get" || method == "post");
        for operation in operations.values_mut().filter_map(Value::as_object_mut) {
            operation.retain(|keyword, _| keyword == KIND_KEYWORD);
        }
    }
    document.get_mut("components").into_iter().for_each(drop_descriptions);
}

fn drop_descriptions(schema: &mut Value) {
    match schema {
        Value::Object(fields) => {
            // A property may itself be called `description`, and then has a schema as its value.
            fields.retain(|name, field| name != "description" || !field.is_string());
            let is_schema = |(name, field): &(&String, &mut Value)| *name != "enum" || field.is_object();
            fields.iter_mut().filter(is_schema).for_each(|(_, field)| drop_descriptions(field));
        }
        Value::Array(items) => items.iter_mut().for_each(drop_descriptions),
        _ => {}
    }
}
