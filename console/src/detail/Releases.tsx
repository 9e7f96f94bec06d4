// A subject's releases, and the difference between any two.
import { type ReactNode, useRef, useState } from "react";
import { commandPath } from "../api/resources";
import { links, replaceRoute, useRoute } from "../routes";
import { Age, Badge, Button, Empty, Loaded } from "../ui";
import { type Current, useSubjectRefusal } from "./current";
import { Difference } from "./Difference";
import { HealthBadge } from "./HealthIcon";
import { inWords } from "./health";
import { useWhyValuesAreHidden } from "./hiddenValues";
import { at } from "./json";
import { releaseWord, useManifests } from "./manifests";
import { usePolled } from "./polling";
import { RollbackDialog } from "./RollbackDialog";
import { type History, type Release, releasesOf, shownOutcome } from "./releaseList";

const PAGE_SIZE = 20;
const MAX_CHANGES = 6;
const INTERVAL_MS = 4000;

function useRollbackRefusal(current: Current): string | undefined {
  const { subject, object } = current;
  const mayNotPatch = useSubjectRefusal(current, { verb: "patch" });
  const mayNotReadValues = useWhyValuesAreHidden(subject);
  if (mayNotPatch || subject.kind !== "serviceinstance") {
    return mayNotPatch;
  }
  if (at(object.spec, "writtenFor") ?? at(object.spec, "dependencyOf")) {
    return "It belongs to a configuration or to another instance. Roll that back.";
  }
  return mayNotReadValues;
}

function Changes({ release: { changes, failure } }: { release: Release }): ReactNode {
  return (
    <>
      <pre>{changes.slice(0, MAX_CHANGES).join("\n")}</pre>
      {changes.length > MAX_CHANGES && <p className="muted">and {changes.length - MAX_CHANGES} more changes</p>}
      {failure && <p className="detail-failure">{failure}</p>}
    </>
  );
}

type Pair = { from: number; to: number };

interface ComparisonProps {
  current: Current;
  releases: Release[];
  pair: Pair;
  onChange: (pair: Pair) => void;
}

function Comparison({ current, releases, pair, onChange }: ComparisonProps): ReactNode {
  const word = releaseWord(current.subject);
  const before = useManifests(current, pair.from);
  const after = useManifests(current, pair.to);
  const whyHidden = useWhyValuesAreHidden(current.subject);
  const choice = (side: keyof Pair): ReactNode => (
    <select
      aria-label={inWords(side)}
      value={pair[side]}
      onChange={({ target }) => onChange({ ...pair, [side]: Number(target.value) })}
    >
      {releases.map(({ number, isCurrent }) => (
        <option key={number} value={number}>
          {word} {number}
          {isCurrent ? " (current)" : ""}
        </option>
      ))}
    </select>
  );
  const label = `From ${word} ${pair.from} to ${word} ${pair.to}`;
  return (
    <>
      <div className="row">
        <h2>Compare</h2>
        {choice("from")} with {choice("to")}
      </div>
      <Loaded query={before} what={`${word} ${pair.from}`}>
        {(old) => (
          <Loaded query={after} what={`${word} ${pair.to}`}>
            {(changed) => <Difference before={old} after={changed} label={label} whyHidden={whyHidden} />}
          </Loaded>
        )}
      </Loaded>
    </>
  );
}

function ReleaseList({
  current,
  releases,
  latest,
}: {
  current: Current;
  releases: Release[];
  latest: Release;
}): ReactNode {
  const { subject, summary } = current;
  const { query } = useRoute();
  const [shown, setShown] = useState(PAGE_SIZE);
  const [target, setTarget] = useState<Release>();
  const comparison = useRef<HTMLElement>(null);
  const refusal = useRollbackRefusal(current);
  const word = releaseWord(subject);
  // An Application returns to an old revision when its spec comes back. The other kinds always make a new release.
  const written = subject.kind === "application" ? (releases.find(({ isCurrent }) => isCurrent) ?? latest) : latest;
  const pair = {
    from: Number(query.get("from")) || (releases[1] ?? latest).number,
    to: Number(query.get("to")) || latest.number,
  };
  const compare = ({ from, to }: Pair): void =>
    replaceRoute(links.detail(subject, { view: "releases", from: String(from), to: String(to) }));
  const showChanges = (from: Release, to: Release): void => {
    compare({ from: from.number, to: to.number });
    comparison.current?.querySelector("select")?.focus();
    comparison.current?.scrollIntoView();
  };

  return (
    <>
      <div className="card flush">
        <table aria-label={`${inWords(word)}s`} className="detail-releases stacks">
          <thead>
            <tr>
              <th>{inWords(word)}</th>
              <th>Outcome</th>
              <th>Made</th>
              <th>Changes</th>
              <th>
                <span className="visually-hidden">Actions</span>
              </th>
            </tr>
          </thead>
          <tbody>
            {releases.slice(0, shown).map((release, index) => {
              const { number } = release;
              const earlier = releases[index + 1];
              return (
                <tr key={number}>
                  <td className="detail-nowrap">
                    <strong>{number}</strong> {release.isCurrent && <Badge tone="busy">Current</Badge>}
                  </td>
                  <td>
                    <HealthBadge {...shownOutcome(release, summary)} />
                  </td>
                  <td className="detail-made">
                    <Age since={release.created} /> ago
                    {release.writers.length > 0 && <p className="muted">by {release.writers.join(", ")}</p>}
                  </td>
                  <td className="whole-line">
                    <Changes release={release} />
                  </td>
                  <td>
                    {earlier && (
                      <Button
                        variant="quiet"
                        aria-label={`Compare ${word} ${number} with ${earlier.number}`}
                        onClick={() => showChanges(earlier, release)}
                      >
                        Compare
                      </Button>
                    )}
                    {(release !== written || (summary.tone !== "good" && release.outcome.tone === "good")) && (
                      <Button
                        aria-label={`Roll back to ${word} ${number}`}
                        refusal={refusal}
                        onClick={() => setTarget(release)}
                      >
                        Roll back
                      </Button>
                    )}
                  </td>
                </tr>
              );
            })}
          </tbody>
        </table>
      </div>
      {releases.length > shown && (
        <div>
          <Button onClick={() => setShown(shown + PAGE_SIZE)}>Show older {word}s</Button>
        </div>
      )}
      {releases.length > 1 && (
        <section ref={comparison} className="card stack" aria-label="Comparison">
          <Comparison current={current} releases={releases} pair={pair} onChange={compare} />
        </section>
      )}
      {target && (
        <RollbackDialog
          current={current}
          target={target}
          written={written.number}
          onClose={() => setTarget(undefined)}
        />
      )}
    </>
  );
}

export default function ReleasesView({ current }: { current: Current }): ReactNode {
  const word = releaseWord(current.subject);
  const query = usePolled<History>(commandPath(current.subject, "history"), INTERVAL_MS);
  return (
    <Loaded query={query} what={`the ${word}s`}>
      {(history) => {
        const releases = releasesOf(history);
        const [latest] = releases;
        return latest ? (
          <ReleaseList current={current} releases={releases} latest={latest} />
        ) : (
          <Empty title={`There is no ${word} yet`}>
            <p>The controller makes one for each change that it runs.</p>
          </Empty>
        );
      }}
    </Loaded>
  );
}
