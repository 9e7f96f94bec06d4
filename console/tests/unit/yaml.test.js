import assert from "node:assert/strict";
import { test } from "node:test";
import { parse } from "yaml";
import { changedLines } from "../../src/yaml/changedLines";
import { fromYaml, toYaml } from "../../src/yaml/text";

test("scalars are read as Kubernetes reads them", () => {
  const read = { yes: true, Off: false, n: false, "0755": 493, "0o17": 15, "-0x1F": -31, "1_000": 1000, "1e3": 1000 };
  for (const [text, value] of Object.entries({ ...read, "~": null, "1.10": 1.1, ".5": 0.5, "089": 89 })) {
    assert.equal(fromYaml(text), value, text);
  }
  for (const text of ["2027-01-02", "2027-01-02T03:04:05Z", "12:30", "e5", ".", "1.2.3", "500m"]) {
    assert.equal(fromYaml(text), text);
  }
});

test("strings that look like something else survive, also with another reader", () => {
  const strings = [
    "yes",
    "on",
    "y",
    "0755",
    "0o17",
    "1e3",
    "1_0",
    "12:30",
    "2027-01-02",
    "null",
    "",
    "<<",
    " a",
    "a\r\n",
  ];
  const value = { list: strings, map: Object.fromEntries(strings.map((text) => [text, { [text]: text }])) };
  assert.deepEqual(fromYaml(toYaml(value)), value);
  assert.deepEqual(parse(toYaml(strings)), strings);
});

test("white space in a string survives, wherever the string stands", () => {
  const long = "x".repeat(50);
  for (const text of [" \n", "\n \n", `\n ${long}`, `a\n \n\r${long}`, "\ufeffa", "a\u2028b", "a\u0085b", "a\n\n"]) {
    for (const value of [text, { [text]: [text] }]) {
      assert.deepEqual(fromYaml(toYaml(value)), value);
      assert.doesNotMatch(toYaml(value), /[\u0085\u2028\ufeff]/);
    }
  }
});

test("a document is read as it is pasted from a file", () => {
  const texts = ["\ufeff---\r\na: 1\r\n", "---\n# Source: chart\na: 1\n---\n", "---\n# Empty\n---\na: 1\n...\n"];
  for (const text of texts) {
    assert.deepEqual(fromYaml(text), { a: 1 }, text);
  }
  assert.equal(fromYaml("# Empty\n---\n"), null);
  assert.deepEqual(fromYaml("{<<: {a: 1}, <<: {b: 2}, a: 3}"), { a: 3, b: 2 });
});

test("numbers survive", () => {
  const numbers = [0, -1, 0.1, 1e21, 1e-7, 2 ** 53, JSON.parse("9223372036854775807")];
  assert.deepEqual(fromYaml(toYaml(numbers)), numbers);
});

test("a field named __proto__ is a field", () => {
  const json = '{"__proto__":{"admin":true}}';
  assert.equal(JSON.stringify(fromYaml(toYaml(JSON.parse(json)))), json);
});

test("aliases are copied when read, and never written", () => {
  const value = fromYaml("a: &a {x: [1]}\nb: {<<: *a, z: 2}");
  assert.deepEqual(value.b, { x: [1], z: 2 });
  assert.notEqual(value.a.x, value.b.x);
  assert.doesNotMatch(toYaml([value.a, value.a]), /[&*]/);
});

test("what cannot be kept exactly is an error with its line", () => {
  const texts = [
    "a: 1\na: 2",
    "a: 1\n---\nb: 2",
    "a:\n  b: .inf",
    "a:\n  b: 9007199254740993",
    "a: &a\n  - *a",
    "a:\n\tb: 1",
    "1: a\n'1': b",
    "on: a\n'true': b",
    "a:\n  image: {{ .Values.image }}",
    "a:\n  ~: 1",
    "a:\n  b: !!binary aGk=",
    "a:\n  b: !Ref c",
    `a:\n  b: ${"[".repeat(20_000)}`,
  ];
  for (const text of texts) {
    assert.throws(() => fromYaml(text), { line: 2, message: /^Line 2: / }, text);
  }
});

test("aliases that multiply are refused", () => {
  const levels = Array.from({ length: 12 }, (_, level) => `l${level + 1}: &l${level + 1} [${`*l${level},`.repeat(9)}]`);
  assert.throws(() => fromYaml(["l0: &l0 x", ...levels].join("\n")), /alias/i);
});

test("a comparison has whole lines, and leaves out those between changes", () => {
  const before = "image: a\nold: 1\nsame: 1\n";
  const after = "image: b\nsame: 1\nnew: 1";
  const texts = ({ fromA, toA, fromB, toB }) => [before.slice(fromA, toA), after.slice(fromB, toB)];
  assert.deepEqual(changedLines(before, after).map(texts), [
    ["image: a\nold: 1\n", "image: b\n"],
    ["", "new: 1"],
  ]);
});
