use std::fs;
use std::os::unix::fs::symlink;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// Returns each entry as its kind with that field's location, or as the location and the text of its error.
fn read(bytes: impl AsRef<[u8]>) -> Vec<String> {
    let describe = |entry: Entry| match entry {
        Ok(Manifest { content, origin }) => {
            format!("{} {}", content.value["kind"].as_str().unwrap_or("?"), origin.value("kind"))
        }
        Err(Unreadable { location, message }) => format!("{location} {message}"),
    };
    Reader::default().parse("f".into(), bytes.as_ref()).unwrap().into_iter().map(describe).collect()
}

#[test]
fn documents_are_found_between_markers_comments_and_directives() {
    let text = "# head\n%YAML 1.1\n---\nkind: A\n--- # next\n# nothing\n---\n---\nkind: B\ntext: |\n  ---\n...\nkind: C\n--- {kind: D}\n---";
    assert_eq!(read(text), ["A f:4:7", "B f:9:7", "C f:13:7", "D f:14:12"]);
    assert_eq!(read(""), [""; 0]);
}

#[test]
fn line_endings_marks_and_utf_16_change_nothing() {
    let text = "kind: Ä\n---\n# note\nkind: B\n";
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let variants = [
        marked.clone().into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        text.replace("---\n", "---\n\u{feff}").into_bytes(),
        text.replace("---", "\u{feff}--- ").into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for variant in variants {
        assert_eq!(read(&variant), ["Ä f:1:7", "B f:4:7"], "{variant:?}");
    }
}

#[test]
fn other_encodings_are_refused_by_name() {
    assert_eq!(
        read(b"kind: A\nnote: caf\xe9\n---\nkind: B"),
        ["f:2:10 these bytes are not text: save the file as UTF-8", "B f:4:7"]
    );
    let unmarked: Vec<u8> = "kind: A\n---\nkind: B".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(matches!(read(unmarked).as_slice(), [only] if only.starts_with("f:1:2 a NUL character")));
}

#[test]
fn json_objects_may_follow_each_other() {
    let text = "{\"kind\":\"Ä\"}{\"kind\":\"B\"}\n\u{feff}{\n\t\"kind\": \"C\"\n}\n# note\n---\n{\"kind\": \"D\",}";
    assert_eq!(read(text), ["Ä f:1:9", "B f:1:21", "C f:3:10", "D f:7:10"]);
}

#[test]
fn a_syntax_error_affects_only_one_document() {
    let entries = read("kind: A\n---\nkind: B\né: a: b\n---\nkind: \"C\n---\nkind: D\n");
    assert!(entries[1].starts_with("f:4:5 ") && entries[2].starts_with("f:6:7 "), "{entries:?}");
    assert_eq!([&entries[0], &entries[3]], ["A f:1:7", "D f:8:7"]);
    assert_eq!(
        read("{\"kind\":\"A\"}\n{\"é\":\"B\" \"a\":1}\n{\"kind\":\"C\"\n{\"kind\":\"D\"}"),
        ["A f:1:9", "f:2:10 expected `,` or `}`", "f:4:1 expected `,` or `}`", "D f:4:9"]
    );
}

#[test]
fn lists_give_their_items() {
    let text = "kind: List\nitems:\n- kind: A\n- kind: BList\n  apiVersion: v1\n  items:\n  - {a: 1, a: 2}\n- kind: AllowList\n";
    assert_eq!(read(text), ["A f:3:9", "B f:7:5", "AllowList f:8:9"]);
    let inner = Reader::default().parse("f".into(), text.as_bytes()).unwrap().remove(1).unwrap().content;
    assert_eq!((&inner.value["apiVersion"], inner.duplicates), (&"v1".into(), vec!["a".into()]));
    assert_eq!(read("kind: List\nitems: []\n---\nkind: List\nitems:\n"), [""; 0]);
}

#[test]
fn objects_in_a_malformed_list_are_an_error() {
    for (text, expected) in [
        ("kind: List\nitems: {kind: A}", "f:2:8 a List must have an array of items, and has object"),
        ("kind: List\nitem: [{kind: A}]", "f:1:1 a List must have an array of items, and has none"),
        ("kind: List\nitems: [{kind: A}]\nkind: List\nitems: []", "f:4:8 items is given twice"),
        ("kind: LIST\nitems: [{apiVersion: v1, kind: A, metadata: {}}]", "f:1:7 these items are objects"),
        ("items: [{apiVersion: v1, kind: A, metadata: {}}]", "f:1:1 these items are objects"),
        ("// note\n{\"kind\": \"A\"}", "f:1:1 JSON has no comments"),
        ("- {apiVersion: v1, kind: A, metadata: {}}", "f:1:1 objects cannot stand in a bare array"),
    ] {
        assert!(read(text)[0].starts_with(expected), "{:?}", read(text));
    }
}

#[test]
fn the_input_is_bounded_as_a_whole() {
    let refusal = |mut reader: Reader| reader.parse("f".into(), b"a: 1\n---\nb: 2").err().unwrap().to_string();
    assert!(refusal(Reader { entries: MAX_ENTRIES - 1, ..Reader::default() }).contains("past 200000 objects"));
    assert!(refusal(Reader { bytes: MAX_TOTAL_BYTES - 200, ..Reader::default() }).contains("past 512 MiB"));
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(MAX_FILE_BYTES as u64 + 1).unwrap();
    let source = sources(&[file.path().to_owned()]).unwrap().remove(0);
    assert!(matches!(Reader::default().read(&source), Err(Error::FileTooLarge(_))));
}

#[test]
fn a_folder_gives_each_manifest_once_and_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    for name in ["b.yml", "a/z.JSON", "a/deep/c.yaml", "a/notes.txt", ".git/d.yaml"] {
        fs::create_dir_all(at(name).parent().unwrap()).unwrap();
        fs::write(at(name), "").unwrap();
    }
    for (target, link) in [("..", "a/up"), ("../b.yml", "a/again.yaml"), ("self", "self"), ("gone", ".#b.yml")] {
        symlink(target, at(link)).unwrap();
    }
    let found = sources(&[at("a/notes.txt"), at(""), at("b.yml")]).unwrap();
    let expected = ["a/deep/c.yaml", "a/notes.txt", "a/z.JSON", "b.yml"].map(|name| at(name).display().to_string());
    assert_eq!(found.iter().map(Source::name).collect::<Vec<_>>(), expected);

    symlink("gone", at("broken.yaml")).unwrap();
    assert!(sources(&[at("")]).unwrap_err().to_string().contains("broken.yaml"));
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_document_hides_the_next(parts in prop::collection::vec(prop::sample::select(vec![
        "{", "}", "[", "]", "\"", "'", "\n", "\r", "  ", "\t", "- ", "a: ", "\"a\":", "é", "&x ", "*x", "<<: ", "|", "#",
        "---", "...", ",", "\u{feff}", "kind: List\n", "items: ", "!!", "? ",
    ]), 0..16)) {
        let entries = read(format!("{}\n---\nkind: Last", parts.concat()));
        prop_assert!(entries.last().is_some_and(|last| last.starts_with("Last ")), "{entries:?}");
    }
}

#[test]
fn fuzz_files() {
    let list = r#"{"apiVersion":"v1","kind":"AList","items":[{"metadata":{}},{"kind":"List","items":[{"kind":"B"}]}]}"#;
    let seeds = [
        fuzz::documents()[..2].join("\n---\n"),
        "%YAML 1.1\n---\nkind: &k A\nb: *k\n...\n--- {kind: B}\r\n---# c\nkind: List\nitems:\n- kind: C\n".to_owned(),
        "{\"kind\": \"A\"}\n{\"kind\": [\n{\"kind\": \"B\"} {\"kind\": \"C\"}\n".to_owned(),
        list.to_owned(),
    ];
    let tokens = r#"--- ... { } [ ] " : , # % // {"a": kind items List"#;
    fuzz::Fuzzer::new(seeds, tokens).short_run(500).bytes(|input| {
        let Ok(entries) = Reader::default().parse("f".into(), input) else { return false };
        let lines = input.iter().filter(|byte| b"\r\n".contains(byte)).count() + 2;
        assert!(entries.len() <= input.len());
        for entry in entries.iter().take(100) {
            let location = entry.as_ref().map_or_else(|bad| bad.location.clone(), |good| good.origin.value("kind"));
            assert!(location.at.line <= lines && location.at.column <= input.len() + 2, "{location}");
        }
        entries.iter().any(Result::is_ok)
    });
}

#[test]
fn reading_stops_after_many_broken_json_objects() {
    let entries = read(format!("{}---\nkind: A", "{\"a\": tru]\n".repeat(1000)));
    assert_eq!(entries[100..], ["f:101:1 too many syntax errors; the JSON from here on is not read", "A f:1002:7"]);
}

#[test]
fn the_items_of_a_list_do_not_inherit_a_type_that_cannot_be_one() {
    let long = "a".repeat(1000);
    for list in
        [format!("{{kind: {long}List, items: [{{}}]}}"), format!("{{kind: AList, apiVersion: {long}, items: [{{}}]}}")]
    {
        assert!(read(list)[0].starts_with("? "));
    }
}
