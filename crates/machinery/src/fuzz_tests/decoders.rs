//! JSON, YAML, patches and stored values.

use std::sync::Arc;

use fuzz::{Fuzzer, assert_brief, documents, objects};
use serde_json::{Value, json};

use crate::decode::{self, Extent, MAX_BODY_BYTES, MAX_DEPTH, Position, RESERVED_KEY, SourceMap, WantedFields};
use crate::encoded::{Encoded, WithoutRevision, key};
use crate::field::FieldPath;
use crate::patch::Patch;

const JSON: &str = r#"{ } [ ] , : " \ \u0061 \ud83d \ude00 \u0000 null true 1.0 -0.0 e {"a": "a":1,"a":2, apiVersion
    metadata labels resourceVersion creationTimestamp "resourceVersion":"1", spec name $serde_json::private::RawValue"#;
const YAML: &str = r#"{ } [ ] , : ? - " ' \ # | > |+9 >- &a *a &b *b <<: !!str !!int !!binary ! --- ... %YAML %TAG ~ on
    0x 0o _ .inf .nan {a: [*a,*a] \x41 \U0010FFFF"#;

/// Compares values as Kubernetes does, to which `1.0` is `1`.
fn is_same(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| is_same(a, b))
        }
        _ if theirs.is_f64() => ours.as_f64() == theirs.as_f64(),
        _ => ours == theirs,
    }
}

/// Asserts that a decoded value can be encoded as JSON, and then decodes to the same.
fn assert_round_trips(value: &Value) {
    assert!(decode::json(value.to_string().as_bytes()).unwrap().value == *value);
}

#[test]
fn fuzz_json() {
    Fuzzer::new(objects(), JSON).bytes(|input| match (decode::json(input), serde_json::from_slice::<Value>(input)) {
        (Ok(ours), theirs) => {
            assert!(is_same(&ours.value, &theirs.unwrap()));
            assert!(decode::footprint::of_json(input) >= input.len());
            assert_round_trips(&ours.value);
            true
        }
        (Err(error), theirs) => {
            assert_brief(&error.to_string());
            assert!(theirs.is_err() || error.what.contains("levels deep") || error.what.contains(RESERVED_KEY));
            false
        }
    });
}

/// Returns the path of the last value in `value`, as far as its keys are plain words.
fn last_path(value: &Value) -> FieldPath {
    match value {
        Value::Array(items) => items.last().map(|item| FieldPath::ROOT.index(items.len() - 1).join(last_path(item))),
        Value::Object(fields) => {
            let is_word = |name: &str| (1..100).contains(&name.len()) && name.chars().all(char::is_alphanumeric);
            let last = fields.iter().rfind(|(name, _)| is_word(name));
            last.map(|(name, field)| FieldPath::ROOT.field(name).join(last_path(field)))
        }
        _ => None,
    }
    .unwrap_or_default()
}

#[test]
fn fuzz_yaml_and_source_map() {
    let anchors = "a: &a {p: 0755, q: [Y, ~]}\nb: &b\n  <<: [*a]\n  ? k\n  : !!str 1\nz: [*a, *b]\nt: >-\n  text\n";
    let seeds = documents().into_iter().chain(vec![anchors.to_owned(); 8]).chain(objects().into_iter().take(2));
    Fuzzer::new(seeds, YAML).short_run(500).bytes(|input| {
        let Ok(decoded) = decode::yaml(input).inspect_err(|error| assert_brief(&error.to_string())) else {
            return false;
        };
        assert_round_trips(&decoded.value);
        assert!(Extent::of(&decoded.value).bytes <= 256 * (input.len() + 1) + MAX_BODY_BYTES);
        if let Ok(as_json) = decode::json(input) {
            assert!(as_json.value == decoded.value, "it reads differently as JSON");
        }
        let text = str::from_utf8(input).unwrap();
        let path = last_path(&decoded.value);
        let source_map = SourceMap::of(text);
        let found = source_map.find(&path);
        // A source map covers one document, and the decoder skips empty ones.
        assert!(found.missing.is_empty() || text.contains("---") || text.contains("..."), "{found:?}");
        assert!(found.value_at.line <= Position::after(&text.replace('\r', "\n")).line + 1);
        true
    });
}

fn excerpt_of(value: &Value, wanted: WantedFields) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| excerpt_of(item, wanted)).collect(),
        Value::Object(fields) => {
            wanted.0.iter().filter_map(|(name, below)| Some((*name, excerpt_of(fields.get(*name)?, *below)))).collect()
        }
        Value::String(_) => value.clone(),
        _ => Value::Null,
    }
}

#[test]
fn fuzz_stored_values_and_excerpts() {
    const NAME: WantedFields = WantedFields(&[("name", WantedFields::TEXT)]);
    const WANTED: WantedFields = WantedFields(&[
        ("kind", WantedFields::TEXT),
        ("spec", WantedFields(&[("components", NAME), ("scopes", NAME)])),
    ]);
    let odd =
        r#"{ "metadata" : {"labels":{"a":"\n"},"creationTimestamp":"2020-01-02T03:04:05Z"} , "apiVersion":"g/v1"}"#;
    Fuzzer::new(objects().into_iter().chain([odd, odd, odd, r#"["g/v1",{}]"#].map(str::to_owned)), JSON).bytes(
        |input| {
            let Ok((read, excerpt)) = Encoded::with_excerpt(key("ns", "a"), 7, input, WANTED) else { return false };
            let read = Arc::new(read);
            // The bytes must be a valid object, because they are copied into lists as they are.
            assert!(read.json().trim_ascii_start().starts_with(b"{"), "it is not an object");
            serde_json::from_str::<serde::de::IgnoredAny>(str::from_utf8(read.json()).unwrap()).unwrap();
            let Ok(mut object) = read.decode() else { return false };
            assert_eq!(object["metadata"]["resourceVersion"], "7");
            assert!(decode::stored_json(read.metadata_json()).unwrap() == object["metadata"]);
            assert!(excerpt == excerpt_of(&object, WANTED));
            let same = read.in_version(object["apiVersion"].as_str().unwrap(), |_| panic!("converted")).unwrap();
            assert!(Arc::ptr_eq(&read, &same));
            let written = WithoutRevision::of(&mut object).unwrap().stamp(key("ns", "a"), 7);
            assert!((written.labels(), written.created()) == (read.labels(), read.created()));
            assert!(written.decode().unwrap() == read.decode().unwrap());
            true
        },
    );
}

fn patched_object() -> Value {
    json!({"a": {"b": [1, {"c": null}, [2]], "d/~": "e"}, "list": [1, 2, 3], "": {}})
}

#[test]
fn fuzz_json_patch() {
    let seeds = [
        json!([{"op": "copy", "from": "/a", "path": "/a/b/-"}, {"op": "move", "from": "/list/0", "path": "/a/d~1~0"}]),
        json!([{"op": "test", "path": "/list/-1", "value": 3}, {"op": "add", "path": "/list/0", "value": {"x": []}}]),
        json!([{"op": "remove", "path": "/a/b/1/c"}, {"op": "replace", "path": "/a/b/2/0", "value": "x"}]),
    ];
    let tokens = "/ /a /b /list /0 /- /-1 ~0 ~1 ~ op path from value add remove replace copy move test";
    Fuzzer::new(seeds.map(|seed| seed.to_string()), tokens).bytes(|input| {
        let patched = Patch::json(input).and_then(|patch| patch.apply(patched_object()));
        let Ok(patched) = patched.inspect_err(|error| assert_brief(&error.message)) else { return false };
        assert_round_trips(&patched.value);
        assert!(Extent::of(&patched.value).bytes <= 1000 + 128 * input.len() + MAX_BODY_BYTES);
        // An addition to a map is there afterwards, by serde_json's reading of the pointer.
        let operations = decode::json(input).unwrap().value;
        let last = operations.as_array().and_then(|operations| operations.last()).filter(|last| last["op"] == "add");
        if let Some((last, path)) = last.and_then(|last| Some((last, last["path"].as_str()?)))
            && patched.value.pointer(path.rsplit_once('/').unwrap().0).is_some_and(Value::is_object)
            && path.starts_with('/')
        {
            assert!(patched.value.pointer(path) == Some(&last["value"]));
        }
        true
    });
}

#[test]
fn fuzz_merge_patch() {
    let seeds = [patched_object(), json!({"a": {"b": null, "x": {"y": null}}, "list": {"z": [{"n": null}]}})];
    Fuzzer::new(seeds.map(|seed| seed.to_string()), "a b list null {} []").bytes(|input| {
        let Ok(patch) = Patch::merge(input) else { return false };
        let merged = patch.apply(patched_object()).unwrap().value;
        let given = decode::json(input).unwrap().value;
        assert!(Extent::of(&merged).depth <= MAX_DEPTH);
        for (name, change) in given.as_object().unwrap() {
            assert_eq!(merged.get(name).is_none(), change.is_null());
            assert!(!change.is_string() || merged[name] == *change);
        }
        true
    });
}
