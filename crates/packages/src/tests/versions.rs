//! The rules for publishing and upgrading.

use serde_json::json;

use super::*;
use crate::names::version_in;
use crate::versions::*;

fn release(version: &str, upgrade: Value, tags: &[&str]) -> Release {
    let definition = (!tags.is_empty()).then(|| json!({"mode": "url", "path": "spec.image", "tags": tags}));
    let fields = json!({"version": version, "type": "operator", "upgrade": upgrade, "versionDefinition": definition});
    serde_json::from_value(fields).unwrap()
}

fn messages(errors: Vec<impl ToString>) -> Vec<String> {
    errors.iter().map(ToString::to_string).collect()
}

#[test]
fn a_version_is_published_once_and_keeps_its_categories() {
    let with = |version, categories: &[&str]| Release {
        categories: categories.iter().map(ToString::to_string).collect(),
        ..release(version, json!({}), &[])
    };
    let published = [with("1.0.0", &["a", "b"]), with("1.1.0", &["a", "b"])];
    assert_eq!(check_publish(&with("2.0.0", &["b", "a"]), &published), []);
    let refused = messages(check_publish(&with("1.0.0", &["a"]), &published));
    assert_findings(&refused, &["already published", "version 1.0.0 has \"a\", \"b\""]);
}

#[test]
fn tags_must_meet_those_of_the_replaced_version_in_either_order_of_publishing() {
    for (old, new, is_allowed) in
        [(&[][..], &["b"][..], true), (&["a", "b"], &["b"], true), (&["a"], &["b"], false), (&["a"], &[], false)]
    {
        let (old, new) = (release("1.0.0", json!({}), old), release("2.0.0", json!({"replaces": "1.0.0"}), new));
        assert_eq!(
            [check_publish(&new, [&old]), check_publish(&old, [&new])].map(|errors| errors.is_empty()),
            [is_allowed; 2]
        );
    }
}

#[test]
fn the_edges_decide_which_versions_may_move() {
    let olm = json!({"replaces": "1.9.0", "olmSkips": ["1.5.0"], "olmSkipRange": "<1.2.0"});
    for (upgrade, allowed) in [
        (json!({}), "1.1.0 1.5.0 1.6.0 1.9.0 2.0.0"),
        (json!({"replaces": "1.9.0"}), "1.9.0 2.0.0"),
        (json!({"replaces": "1.9.0", "skips": ["1.5.0"]}), "1.1.0 1.6.0 1.9.0 2.0.0"),
        (olm, "1.1.0 1.5.0 1.9.0 2.0.0"),
    ] {
        let to = release("2.0.0", upgrade, &[]);
        let mut versions = vec!["1.1.0", "1.5.0", "1.6.0", "1.9.0", "2.0.0", "2.1.0"];
        versions.retain(|from| check_move(&from.parse().unwrap(), &to).is_ok());
        assert_eq!(versions.join(" "), allowed);
    }
}

#[test]
fn an_operator_moves_only_if_it_still_manages_every_instance() {
    let (from, to) = (release("1.0.0", json!({}), &["1", "2"]), release("2.0.0", json!({}), &["2", "3"]));
    let (old, new, none) = (json!({"image": "db:1"}), json!({"image": "db:2"}), json!({}));
    let refused = messages(check_operator_move(&from, &to, [("a", &old), ("b", &new), ("c", &none)]));
    assert_findings(&refused, &["a runs \"1\"", "c runs no known version"]);
    assert_eq!(check_operator_move(&from, &release("2.0.0", json!({}), &[]), [("a", &old)]), []);
}

#[test]
fn a_tag_replaces_the_value_or_only_the_images_tag() {
    let url = release("1.0.0", json!({}), &["1", "2"]).version_definition.unwrap();
    let tag = VersionDefinition { mode: TagMode::Tag, ..url.clone() };
    for (definition, before, after) in [
        (&url, json!("hub:5000/db:1"), json!("hub:5000/db:2")),
        (&url, json!("hub:5000/db"), json!("hub:5000/db:2")),
        (&url, json!("db:1@sha256:ab"), json!("db:2")),
        (&tag, json!("db:1"), json!("2")),
        (&tag, json!(1), json!(2)),
        (&tag, json!(null), json!("2")),
    ] {
        let mut values = json!({"image": before});
        definition.apply(&mut values, "2").unwrap();
        assert_eq!((&values["image"], definition.tag_of(&values).as_deref()), (&after, Some("2")));
    }
    assert!(matches!(url.apply(&mut json!({}), "2"), Err(TagError::NoImage(_))));
    let may_change =
        |old: &str, new: &str| url.check_change(Some(&json!({"image": old})), &json!({"image": new})).is_ok();
    assert!(may_change("db:2", "db:1") && may_change("db:0", "db:0"));
    assert!(!may_change("db:1", "db:3") && !may_change("db:0", "db:1"));
}

#[test]
fn ranges_are_olms() {
    for (range, inside, outside) in [
        (">=1.0.0 <2.0.0", "2.0.0-rc.1", "2.0.0"),
        (">= v1.2 < 1.3.0", "1.2.0", "1.3.0"),
        ("<1.0.0 || 3.1.x", "3.1.9", "3.2.0"),
        (">1.x !3.0.0", "2.0.0", "3.0.0"),
    ] {
        let range: Range = range.parse().unwrap();
        assert!(range.contains(&inside.parse().unwrap()) && !range.contains(&outside.parse().unwrap()), "{range}");
    }
    assert!(["", ">", "1.0.0 ||", "^1.0.0"].iter().all(|text| text.parse::<Range>().is_err()));
}

#[test]
fn a_version_is_found_in_the_name_of_a_csv() {
    for (name, version) in [
        ("db.v1.2.3", "1.2.3"),
        ("db-2.v1.2.3-v4.5.6.final", "1.2.3-v4.5.6.final"),
        ("db.1.2.3", "1.2.3"),
        ("db-v1.2.3", "1.2.3"),
        ("db.v1.2", "1.2.0"),
    ] {
        assert_eq!(version_in(name).unwrap().to_string(), version);
    }
}
