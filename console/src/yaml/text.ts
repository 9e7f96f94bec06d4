// YAML as Kubernetes and the server read it: version 1.1, in which dates and times such as `12:30` stay text.
import {
  Composer,
  type CST,
  type Document,
  isAlias,
  isNode,
  isScalar,
  Lexer,
  LineCounter,
  Parser,
  type ScalarTag,
  stringify,
  type Tags,
  visit,
  type YAMLMap,
} from "yaml";
import type { Json } from "../api/resources";

const MAX_DEPTH = 200;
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

/** JSON leaves these characters as they are, but a reader of YAML takes them for line breaks or a byte order mark. */
const INVISIBLE = /[\u0085\u2028\u2029\ufeff]/g;
/** The library's block scalars do not always keep the spaces at the start of their first line. */
const INDENTED = /^\n* /;

function escaped(letter: string): string {
  return `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

const QUOTED_TEXT: ScalarTag = {
  tag: `${CORE}str`,
  default: true,
  identify: (value) => typeof value === "string" && (INDENTED.test(value) || value.search(INVISIBLE) >= 0),
  resolve: String,
  stringify: ({ value }) => JSON.stringify(value).replace(INVISIBLE, escaped),
};

function tagsForWriting(tags: Tags): Tags {
  return [QUOTED_TEXT, ...tags.filter((tag) => typeof tag === "string" || tag.tag !== MERGE_KEY.tag)];
}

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
    customTags: tagsForWriting,
    compat: [...NUMBERS, MERGE_KEY],
    aliasDuplicateObjects: false,
    lineWidth: 0,
    // The library adds a backslash to a line of spaces when it breaks a quoted text into lines.
    doubleQuotedMinMultiLineLength: Infinity,
  });
}

type ErrorAt = (offset: number | undefined, reason: string) => YamlError;

/** The library builds a document by recursion, so the depth is checked first. */
function tokensOf(text: string, lineCounter: LineCounter, errorAt: ErrorAt): CST.Token[] {
  const parser = new Parser(lineCounter.addNewLine);
  const tokens: CST.Token[] = [];
  lineCounter.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    tokens.push(...parser.next(lexeme));
    if (parser.stack.length > MAX_DEPTH) {
      throw errorAt(parser.offset, `This is nested more than ${MAX_DEPTH} levels deep`);
    }
  }
  return [...tokens, ...parser.end()];
}

function isBlank({ contents }: Document.Parsed): boolean {
  return contents === null || (isScalar(contents) && contents.value === null && contents.source === "");
}

/** As kubectl does, this skips the blank documents that a `---` at the start or the end makes. */
function onlyDocument(tokens: CST.Token[], errorAt: ErrorAt): Document.Parsed | undefined {
  const composer = new Composer({ version: "1.1", customTags: tagsForReading, uniqueKeys: false, logLevel: "error" });
  let found: Document.Parsed | undefined;
  for (const document of composer.compose(tokens, true)) {
    if (found && !isBlank(document)) {
      throw errorAt(document.range[0], "Only one document is allowed here");
    }
    // The library would drop a tag such as `!!binary`, and keep the value as it is written.
    const fault = document.errors[0] ?? document.warnings.find(({ code }) => code === "TAG_RESOLVE_FAILED");
    if (fault) {
      throw errorAt(fault.pos[0], fault.message);
    }
    if (!isBlank(document)) {
      found = document;
    }
  }
  return found;
}

/** Keys are compared as the texts that they become in JSON, where `1` and `"1"` are the same. */
function checkKeys(map: YAMLMap, document: Document, errorAt: ErrorAt): void {
  const names = new Set<unknown>();
  for (const { key } of map.items) {
    const offset = (isNode(key) ? key : map).range?.[0];
    const scalar = isAlias(key) ? key.resolve(document) : key;
    if (!isScalar(scalar) || scalar.value === null) {
      throw errorAt(offset, "A key has to be a text. Put a text that starts with {{ in quotes");
    }
    // Each merge key is a symbol of its own.
    const name = typeof scalar.value === "symbol" ? scalar.value : String(scalar.value);
    if (names.has(name)) {
      throw errorAt(offset, `The key ${String(name)} is given twice`);
    }
    names.add(name);
  }
}

/** Reads one document, which is null if it is empty. It throws a `YamlError`. */
export function fromYaml(text: string): Json {
  const lineCounter = new LineCounter();
  const errorAt: ErrorAt = (offset, reason) => new YamlError(lineCounter.linePos(offset ?? 0).line, reason);
  const document = onlyDocument(tokensOf(text, lineCounter, errorAt), errorAt);
  if (!document) {
    return null;
  }
  let firstAlias: number | undefined;
  visit(document, {
    Map: (_, map) => checkKeys(map, document, errorAt),
    Alias(_, alias) {
      firstAlias ??= alias.range?.[0];
    },
  });
  try {
    // The copy shares no parts between aliases, and cannot be made if an alias contains itself.
    return JSON.parse(JSON.stringify(document.toJS()));
  } catch (error) {
    const reason = error instanceof TypeError || !(error instanceof Error) ? "An alias contains itself" : error.message;
    throw errorAt(firstAlias, reason);
  }
}
