// The JSON of the command `operations`, and what is made of it.
import type { Json, JsonObject, KubeObject, Resource } from "../api/resources";
import { type Health, healthOf, NOT_REPORTED } from "./health";
import { at, isObject, itemsAt, textAt } from "./json";

export interface OperationKind extends Resource {
  description?: string;
  schema?: string;
  descriptors?: string;
  sample?: Json;
}

export interface Operations {
  kinds: OperationKind[];
  objects: KubeObject[];
  /** Why some kinds or objects are not listed. */
  notes: string[];
}

const FAILURE = /fail|error/i;
const SUCCESSES = ["complete", "completed", "done", "finished", "success", "successful"];

/** Operators report in many ways. This reads the usual fields, and takes no unknown word for a success. */
export function operationState({ status }: KubeObject): { health: Health; message?: string } {
  const conditions = itemsAt(status, "conditions");
  const allMet = conditions.filter((each) => textAt(each, "status") === "True");
  // Conditions have no order, and an operation that has failed may be `Complete` too.
  const met = allMet.find((each) => FAILURE.test(textAt(each, "type") ?? "")) ?? allMet.at(-1);
  const word = textAt(status, "phase") ?? textAt(status, "state") ?? textAt(met, "type");
  const message = textAt(status, "message") ?? textAt(status, "error") ?? textAt(met ?? conditions.at(-1), "message");
  if (!word) {
    return { health: conditions.length > 0 ? { tone: "neutral", word: "Not done" } : NOT_REPORTED, message };
  }
  const health = healthOf(word);
  if (FAILURE.test(word)) {
    return { health: { ...health, tone: "bad" }, message };
  }
  return { health: SUCCESSES.includes(word.toLowerCase()) ? { ...health, tone: "good" } : health, message };
}

export function sampleSpecOf({ sample }: OperationKind): JsonObject | undefined {
  const spec = at(sample, "spec");
  return isObject(spec) ? spec : undefined;
}
