// YAML as Kubernetes and the server read it: version 1.1, in which dates and times such as `12:30` stay text.
import { LineCounter, parseDocument, type ScalarTag, stringify, type Tags, visit } from "yaml";
import type { Json } from "../api/resources";

const CORE = "tag:yaml.org,2002:";
const KEPT_TAGS = ["map", "seq", "str", "null", "bool", "merge"].map((name) => CORE + name);

export class YamlError extends Error {
  constructor(
    readonly line: number,
    readonly reason: string,
  ) {
    super(`Line ${line}: ${reason}`);
  }
}

function toNumber(text: string, onError: (message: string) => void): number {
  const digits = text.replace(/^[-+]|_/g, "").replace(/^0(?=[0-7]+$)/, "0o");
  const size = Number(digits);
  if (!Number.isFinite(size)) {
    onError(`${text} is not a number that JSON can hold`);
  } else if (/^\d+$/.test(digits) && BigInt(digits) !== BigInt(size) && String(size) !== digits) {
    onError(`${text} has too many digits to be kept exactly; put it in quotes`);
  }
  return text.startsWith("-") ? -size : size;
}

/** The library's own patterns for 1.1 also take `e5` and `.` for numbers. */
const NUMBERS: ScalarTag[] = [
  { tag: `${CORE}int`, test: /^[-+]?(?:0[xX][\da-fA-F_]+|0[oO][0-7_]+|0[bB][01_]+|\d[\d_]*)$/ },
  { tag: `${CORE}float`, test: /^[-+]?(?:\.\d[\d_]*|\d[\d_]*(?:\.[\d_]*)?)(?:[eE][-+]?\d+)?$/ },
  { tag: `${CORE}float`, test: /^(?:[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/ },
].map((tag) => ({ ...tag, default: true, resolve: toNumber }));

/** The library would write the string `<<` without quotes, as a merge key. */
const MERGE_KEY: ScalarTag = { tag: `${CORE}merge`, test: /^<<$/, default: true, resolve: String };

function tagsForReading(tags: Tags): Tags {
  return [...tags.filter((tag) => typeof tag !== "string" && KEPT_TAGS.includes(tag.tag)), ...NUMBERS];
}

/** Writes a value, with quotes around every string that a reader of YAML could take for something else. */
export function toYaml(value: unknown): string {
  if (value === undefined) {
    return "";
  }
  return stringify(value, {
    version: "1.1",
    customTags: (tags) => tags.filter((tag) => typeof tag === "string" || tag.tag !== MERGE_KEY.tag),
    compat: [...NUMBERS, MERGE_KEY],
    aliasDuplicateObjects: false,
    lineWidth: 0,
  });
}

/** Reads one document, which is null if it is empty. It throws a `YamlError`. */
export function fromYaml(text: string): Json {
  const lineCounter = new LineCounter();
  const errorAt = (offset: number, reason: string): YamlError =>
    new YamlError(lineCounter.linePos(offset).line, reason);
  const document = parseDocument(text, {
    version: "1.1",
    customTags: tagsForReading,
    lineCounter,
    prettyErrors: false,
    logLevel: "error",
  });
  const [fault] = document.errors;
  if (fault) {
    throw errorAt(fault.pos[0], fault.code === "MULTIPLE_DOCS" ? "Only one document is allowed here" : fault.message);
  }
  let firstAlias: number | undefined;
  visit(document, {
    Alias(_, alias) {
      firstAlias = alias.range?.[0];
      return visit.BREAK;
    },
  });
  try {
    // The copy shares no parts between aliases, and cannot be made if an alias contains itself.
    return JSON.parse(JSON.stringify(document.toJS()));
  } catch (error) {
    const reason = error instanceof TypeError || !(error instanceof Error) ? "An alias contains itself" : error.message;
    throw errorAt(firstAlias ?? 0, reason);
  }
}
