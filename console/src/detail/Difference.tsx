import { type ReactNode, useMemo, useState } from "react";
import type { KubeObject } from "../api/resources";
import { Button } from "../ui";
import YamlDiff from "../yaml/YamlDiff";
import { changedManifests } from "./manifests";

const PAGE_SIZE = 10;

interface Props {
  before: KubeObject[];
  after: KubeObject[];
  label: string;
}

/** Shows how one set of manifests differs from another. */
export function Difference({ before, after, label }: Props): ReactNode {
  const changes = useMemo(() => changedManifests(before, after), [before, after]);
  const [shown, setShown] = useState(PAGE_SIZE);
  return (
    <>
      {changes.length === 0 && <p className="muted">The manifests are the same.</p>}
      {changes.slice(0, shown).map(({ title, ...texts }) => (
        <div key={title} className="detail-field">
          <h3>{title}</h3>
          <YamlDiff {...texts} label={`${label}: ${title}`} />
        </div>
      ))}
      {changes.length > shown && (
        <div>
          <Button onClick={() => setShown(shown + PAGE_SIZE)}>Show more ({changes.length - shown} left)</Button>
        </div>
      )}
    </>
  );
}
