use serde_json::json;

use super::*;
use crate::decode::WantedFields;

fn stored(text: &str) -> Result<Encoded, Undecodable> {
    Encoded::from_stored(key("ns", "a"), 7, text.as_bytes())
}

#[test]
fn the_revision_is_stamped_into_any_layout() {
    for text in [
        r#"{"apiVersion":"g/v1","metadata":{"name":"a"}}"#,
        r#"{ "metadata" : { } , "apiVersion":"g/v1"}"#,
        r#"{"apiVersion":"g/v1","metadata":{"resourceVersion":"1"}}"#,
    ] {
        let object = Arc::new(stored(text).unwrap());
        let metadata: Value = serde_json::from_slice(object.metadata_json()).unwrap();
        assert_eq!(metadata["resourceVersion"], "7");
        assert_eq!(object.decode().unwrap()["metadata"], metadata);
        assert!(Arc::ptr_eq(&object, &object.in_version("g/v1", |_| panic!("converted")).unwrap()));
        assert_eq!(object.restamped(9).unwrap().decode().unwrap()["metadata"]["resourceVersion"], "9");
    }
}

#[test]
fn an_object_is_the_same_as_it_is_written_and_as_it_is_read_back() {
    let labelled = json!({"labels": {"a": "\"b"}, "creationTimestamp": "2020-01-02T03:04:05Z"});
    for metadata in [json!({}), json!({"resourceVersion": "1", "labels": null}), labelled] {
        let mut object = json!({"\n": [1], "apiVersion": "g/v1", "metadata": metadata, "spec": {"metadata": {}}});
        let written = WithoutRevision::of(&mut object).unwrap();
        assert_eq!(written.json(), object.to_string());
        let read = stored(&object.to_string()).unwrap();
        assert_eq!(format!("{:?}", written.stamp(key("ns", "a"), 7)), format!("{read:?}"));
    }
    for mut broken in [json!([]), json!({"metadata": {}}), json!({"apiVersion": "v", "metadata": {"labels": 1}})] {
        assert!(WithoutRevision::of(&mut broken).is_err());
    }
}

#[test]
fn broken_values_are_reported_without_their_content() {
    for text in
        ["secret", r#"{"apiVersion":"v","metadata":"secret"}"#, r#"{"apiVersion":"v","metadata":[null,null,null]}"#]
    {
        assert!(!stored(text).unwrap_err().to_string().contains("secret"));
    }
}

#[test]
fn a_value_that_would_make_a_list_invalid_is_undecodable() {
    for value in [&br#"["g/v1",{}]"#[..], b"{\"apiVersion\":\"g/v1\",\"metadata\":{},\"spec\":\"\xd2\"}"] {
        assert!(Encoded::from_stored(key("ns", "a"), 7, value).is_err());
    }
}

#[test]
fn wanted_fields_never_decide_whether_a_value_is_served() {
    const WANTED: WantedFields = WantedFields(&[("spec", WantedFields::TEXT)]);
    let read = |text: &str| Encoded::with_excerpt(key("ns", "a"), 7, text.as_bytes(), WANTED).map(|(_, found)| found);
    for (spec, expected) in [(r#""a""#, json!({"spec": "a"})), ("1e999", json!({})), (r#""\ud800""#, json!({}))] {
        assert_eq!(read(&format!(r#"{{"apiVersion":"v","metadata":{{}},"spec":{spec}}}"#)).unwrap(), expected);
    }
    let stamped_by_hand = r#"{"apiVersion":"v","metadata":{"resourceVersion":"1"},"spec":"a"}"#;
    assert_eq!(read(stamped_by_hand).unwrap(), json!({"spec": "a"}));
    for repeated in [r#""metadata":{}"#, r#""apiVersion":"v""#] {
        assert!(read(&format!(r#"{{"apiVersion":"v","metadata":{{}},{repeated}}}"#)).is_err());
    }
}

#[test]
fn a_version_is_converted_once() {
    let object = Arc::new(stored(r#"{"apiVersion":"g/v1","metadata":{}}"#).unwrap());
    let first = object.in_version("g/v2", |_| json!({"apiVersion": "g/v2", "metadata": {}})).unwrap();
    let second = object.in_version("g/v2", |_| panic!("converted twice")).unwrap();
    assert!(Arc::ptr_eq(&first, &second));
    assert_eq!(second.decode().unwrap()["metadata"]["resourceVersion"], "7");
}

/// No-op detection and conversion compare encodings. A dependency that turned on serde_json's
/// `preserve_order` would break that.
#[test]
fn encoding_is_canonical() {
    let value: Value = serde_json::from_str(r#"{"b":1,"a":2}"#).unwrap();
    assert_eq!(value.to_string(), r#"{"a":2,"b":1}"#);
}
