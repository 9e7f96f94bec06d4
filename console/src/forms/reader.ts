// The reading of one field's schema. Anyone may have written it, so the work has a limit.
import type { Json, JsonObject } from "../api/resources";
import { valueAt } from "./paths";
import { stepsToMatch } from "./patterns";

const MAX_STEPS = 50_000;
const MAX_DEPTH = 64;
const SHARE = 0.05;
/** All fields that are rendered at once have this many steps together. */
const MAX_STEPS_AT_ONCE = 500_000;
/** A regular expression takes about this many of its own steps in the time of one of ours. */
const PATTERN_STEPS_PER_STEP = 200;

/** Says that a schema cannot be read within the limits, or at all. */
export class UnreadableSchema extends Error {}

export function unlessUnreadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof UnreadableSchema) return undefined;
    throw error;
  }
}

let stepsAtOnce = 0;

function spendAtOnce(steps: number): boolean {
  if (stepsAtOnce === 0) {
    queueMicrotask(() => {
      stepsAtOnce = 0;
    });
  }
  stepsAtOnce += steps;
  return stepsAtOnce <= MAX_STEPS_AT_ONCE;
}

export class Reader {
  constructor(
    private readonly root: JsonObject,
    private stepsLeft = MAX_STEPS,
  ) {}

  /** Gives a part of the remaining steps to work that the form can do without. */
  share(): Reader {
    const steps = this.stepsLeft * SHARE;
    this.stepsLeft -= steps;
    return new Reader(this.root, steps);
  }

  spend(steps: number, depth = 0): void {
    this.stepsLeft -= steps;
    if (!(this.stepsLeft >= 0) || depth > MAX_DEPTH || !spendAtOnce(steps)) {
      throw new UnreadableSchema("The schema is too complex.");
    }
  }

  /** Returns the target of a `$ref` within the schema. Nothing is fetched. */
  follow(reference: string): Json {
    const [start, ...steps] = reference.split("/");
    const path = steps.map((step) => decodeStep(step));
    const target = start === "#" ? valueAt(this.root, path) : undefined;
    if (target === undefined) {
      throw new UnreadableSchema(`The schema lacks ${reference}.`);
    }
    return target;
  }

  matches(pattern: string, text: string): boolean {
    this.spend(1 + (pattern.length + stepsToMatch(pattern, text.length)) / PATTERN_STEPS_PER_STEP);
    try {
      // Only the Unicode mode knows `\p`, and it refuses escapes such as `\_` that the server takes.
      return new RegExp(pattern, /\\p/i.test(pattern) ? "u" : "").test(text);
    } catch {
      throw new UnreadableSchema(`The browser does not know the pattern ${pattern}.`);
    }
  }
}

function decodeStep(step: string): string {
  const unescaped = step.replaceAll("~1", "/").replaceAll("~0", "~");
  try {
    return decodeURIComponent(unescaped);
  } catch {
    return unescaped;
  }
}
