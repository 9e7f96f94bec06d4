import { type ReactNode, useMemo, useState } from "react";
import type { KubeObject } from "../api/resources";
import { Button, Notice } from "../ui";
import YamlDiff from "../yaml/YamlDiff";
import { changedManifests, versionsOf } from "./manifests";

const PAGE_SIZE = 10;

interface Props {
  before: KubeObject[];
  after: KubeObject[];
  label: string;
  /** Why an instance's values are not known. Only its package and version are then compared. */
  whyHidden?: string;
}

/** Shows how one set of manifests differs from another. */
export function Difference({ before, after, label, whyHidden }: Props): ReactNode {
  const changes = useMemo(
    () => (whyHidden ? changedManifests(versionsOf(before), versionsOf(after)) : changedManifests(before, after)),
    [before, after, whyHidden],
  );
  const [shown, setShown] = useState(PAGE_SIZE);
  return (
    <>
      {whyHidden && (
        <Notice tone="warning" title="The values are not shown, and may differ">
          <p>Only the package and the version are compared. {whyHidden}</p>
        </Notice>
      )}
      {changes.length === 0 && (
        <p className="muted">
          {whyHidden ? "The package and the version are the same." : "The manifests are the same."}
        </p>
      )}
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
