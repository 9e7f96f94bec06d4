// The JSON of the command `history` for each kind of subject, and the one form in which it is shown.
import { type Health, healthOf } from "./health";

interface ConfigurationEntry {
  release: number;
  created: string;
  writers: string[];
  readyTime?: string | null;
  failure?: string | null;
  running: boolean;
  changes: string[];
}

interface ApplicationEntry {
  revision: number;
  created: string;
  writer?: string | null;
  publishVersion?: string | null;
  outcome: string;
  failure?: string | null;
  current: boolean;
  changes: string[];
}

interface ServiceEntry {
  number: number;
  version: string;
  created: string;
  writer: string;
  action: string;
  phase: string;
}

export type History =
  { revisions: ApplicationEntry[] } | { releases: (ConfigurationEntry | ServiceEntry)[]; current?: number | null };

export interface Release {
  number: number;
  created: string;
  writers: string[];
  outcome: Health;
  failure?: string | null;
  /** Whether it is the one that runs. */
  isCurrent: boolean;
  changes: string[];
}

const WAS_READY: Health = { tone: "good", word: "Was ready" };

function readiness(wasReady: boolean, mayBecomeReady: boolean): Health {
  if (wasReady) {
    return WAS_READY;
  }
  return mayBecomeReady ? { tone: "busy", word: "Not yet ready" } : { tone: "neutral", word: "Never ready" };
}

function ofApplication(entry: ApplicationEntry): Release {
  const { revision, created, writer, publishVersion, failure, current, changes } = entry;
  return {
    number: revision,
    created,
    writers: writer ? [writer] : [],
    outcome: healthOf(entry.outcome),
    failure,
    isCurrent: current,
    changes: publishVersion ? [`published as ${publishVersion}`, ...changes] : changes,
  };
}

function ofConfiguration(entry: ConfigurationEntry): Release {
  const { release, created, writers, failure, running, changes } = entry;
  const outcome = failure ? healthOf("Failed") : readiness(Boolean(entry.readyTime), running);
  return { number: release, created, writers, outcome, failure, isCurrent: running, changes };
}

function serviceChange({ action, version }: ServiceEntry, earlier: ServiceEntry | undefined): string {
  if (action === "install") {
    return `installed version ${version}`;
  }
  if (earlier?.version === version) {
    return `changed within version ${version}`;
  }
  const verb = action === "rollback" ? "rolled back" : "upgraded";
  return earlier ? `${verb} from ${earlier.version} to ${version}` : `${verb} to ${version}`;
}

function ofService(entry: ServiceEntry, all: ServiceEntry[], isCurrent: boolean): Release {
  const { number, created, writer, phase } = entry;
  const earlier = all.find((each) => each.number === number - 1);
  // The release before stays the current one while an upgrade is under way.
  const outcome = readiness(phase === "Ready", isCurrent || entry === all.at(-1));
  return { number, created, writers: [writer], outcome, isCurrent, changes: [serviceChange(entry, earlier)] };
}

/** Returns the releases, the latest first. */
export function releasesOf(history: History): Release[] {
  if ("revisions" in history) {
    return history.revisions.map(ofApplication).reverse();
  }
  const ofServices = history.releases.filter((entry) => "number" in entry);
  const releases = history.releases.map((entry) =>
    "release" in entry ? ofConfiguration(entry) : ofService(entry, ofServices, entry.number === history.current),
  );
  return releases.reverse();
}

/** The history says only that a release has been ready once. Whether the current one still is, the subject's health says. */
export function shownOutcome({ outcome, isCurrent }: Release, health: Health): Health {
  return isCurrent && outcome === WAS_READY && health.tone === "good" ? healthOf("Ready") : outcome;
}
