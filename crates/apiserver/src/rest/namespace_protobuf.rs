//! Protobuf bodies for a standalone server's namespaces. `kubectl create namespace` and client-go's
//! typed client send nothing else.

use std::collections::BTreeMap;

use machinery::decode::Decoded;
use machinery::status::ApiError;
use prost::Message;
use serde::Serialize;
use serde_json::json;

pub const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";
const MAGIC: &[u8] = b"k8s\0";

#[derive(Message)]
struct Envelope {
    #[prost(message, required, tag = "1")]
    type_meta: TypeMeta,
    #[prost(bytes = "vec", tag = "2")]
    raw: Vec<u8>,
}

#[derive(Message)]
struct TypeMeta {
    #[prost(string, tag = "1")]
    api_version: String,
    #[prost(string, tag = "2")]
    kind: String,
}

#[derive(Message)]
struct Namespace {
    #[prost(message, required, tag = "1")]
    metadata: Metadata,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    generate_name: String,
    #[prost(string, tag = "5")]
    uid: String,
    #[prost(string, tag = "6")]
    resource_version: String,
    #[prost(btree_map = "string, string", tag = "11")]
    labels: BTreeMap<String, String>,
    #[prost(btree_map = "string, string", tag = "12")]
    annotations: BTreeMap<String, String>,
    #[prost(string, repeated, tag = "14")]
    finalizers: Vec<String>,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct DeleteOptions {
    #[prost(message, optional, tag = "2")]
    preconditions: Option<Preconditions>,
    #[prost(bool, optional, tag = "3")]
    orphan_dependents: Option<bool>,
    #[prost(string, optional, tag = "4")]
    propagation_policy: Option<String>,
    #[prost(string, repeated, tag = "5")]
    dry_run: Vec<String>,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct Preconditions {
    #[prost(string, optional, tag = "1")]
    uid: Option<String>,
    #[prost(string, optional, tag = "2")]
    resource_version: Option<String>,
}

pub fn decode(body: &[u8]) -> Result<Decoded, ApiError> {
    let body = body.strip_prefix(MAGIC).ok_or_else(|| ApiError::bad_request("the body is not Kubernetes protobuf"))?;
    let Envelope { type_meta, raw } = Envelope::decode(body).map_err(ApiError::bad_request)?;
    let value = match type_meta.kind.as_str() {
        "DeleteOptions" => DeleteOptions::decode(raw.as_slice()).map(|options| json!(options)),
        kind => Namespace::decode(raw.as_slice())
            .map(|object| json!({"apiVersion": type_meta.api_version, "kind": kind, "metadata": object.metadata})),
    };
    value.map(Decoded::from).map_err(ApiError::bad_request)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_protobuf_bodies() {
        let seeds: [&[u8]; 2] = [
            b"k8s\0\x0a\x0f\x0a\x02v1\x12\x09Namespace\x12\x10\x0a\x0e\x0a\x01a\x5a\x06\x0a\x01k\x12\x01v\x72\x01f",
            b"k8s\0\x0a\x0f\x12\x0dDeleteOptions\x12\x0c\x12\x03\x0a\x01u\x18\x01\x2a\x03All",
        ];
        fuzz::Fuzzer::new(seeds, "\x01 \x12 \x1b \x1c \x5a \x72 \x7f").bytes(|input| {
            let Ok(decoded) = decode(input).inspect_err(|error| assert_eq!(error.code, 400)) else { return false };
            assert!(decoded.value.to_string().len() <= 200 + 6 * input.len());
            true
        });
    }
}
