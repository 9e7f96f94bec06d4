// The rules by which traits are offered.
import type { JsonObject } from "../api/resources";
import { resourceOf, resourceOfType, type Target, type Type } from "./types";

function matchesSelector(selector: string, labels: JsonObject): boolean {
  return selector.split(/,(?![^(]*\))/).every((term) => {
    const [, not, key = "", operator, list = ""] =
      /^\s*(!?)([^\s!=]+)\s*(==?|!=|in|notin)?\s*\(?([^)]*)/.exec(term) ?? [];
    const value = labels[key];
    if (!operator) {
      return (value === undefined) === (not === "!");
    }
    const isListed = list.split(",").some((item) => item.trim() === value);
    return isListed !== ["!=", "notin"].includes(operator);
  });
}

function matches(rule: string, target: Target): boolean {
  if (rule.startsWith("labelSelector:")) {
    return matchesSelector(rule.slice("labelSelector:".length), target.labels ?? {});
  }
  if (rule === "*" || rule === target.name) {
    return true;
  }
  const resource = resourceOf(target);
  if (resource === undefined) {
    return false;
  }
  const isOfGroup = rule === resource.replace(/^[^.]*/, "*");
  return isOfGroup || rule === resource || resourceOfType(rule) === resource;
}

/** A template patches the object that a core workload type is rendered as. */
const RENDERED_AS: Record<string, string> = {
  "servers.core.oam.dev": "deployments.apps",
  "workers.core.oam.dev": "deployments.apps",
  "containerizedworkloads.core.oam.dev": "deployments.apps",
  "singletonservers.core.oam.dev": "statefulsets.apps",
  "singletonworkers.core.oam.dev": "statefulsets.apps",
  "tasks.core.oam.dev": "jobs.batch",
  "singletontasks.core.oam.dev": "jobs.batch",
};

function applies(trait: Type, workload: Target, workloads: Type[]): boolean {
  const resource = resourceOf(workload);
  const hasTemplate = trait.kind === "TraitDefinition" && trait.resource === undefined;
  const appliesBy = (rule: string): boolean => {
    const named = workloads.find(({ name }) => name === rule);
    if (resource === undefined) {
      // The workload may be of any kind, so only a rule that names another definition is sure to miss.
      return named === undefined || rule === workload.name;
    }
    const definesSameKind = workload.name === undefined && named?.resource === resource;
    return matches(rule, workload) || definesSameKind || (hasTemplate && RENDERED_AS[resource] === rule);
  };
  return trait.appliesTo.length === 0 || trait.appliesTo.some(appliesBy);
}

/** Returns the traits that apply to a workload and conflict with none that it has. */
export function offeredTraits(
  traits: Type[],
  workload: Target,
  attached: (Target & Partial<Type>)[],
  workloads: Type[],
): Type[] {
  const conflicts = (trait: Type): boolean =>
    attached.some(
      (other) =>
        trait.conflictsWith.some((rule) => matches(rule, other)) ||
        other.conflictsWith?.some((rule) => matches(rule, trait)),
    );
  return traits.filter((trait) => applies(trait, workload, workloads) && !conflicts(trait));
}
