import { type ReactNode, useId } from "react";
import { textAt } from "./document";
import { useEditing } from "./editing";
import { faultsUnder } from "./faults";
import { FaultMessages, TextField } from "./fields";
import type { PackageVersion } from "./packages";
import { compareVersions } from "./versions";

const PATH = ["spec", "version"];

/** Chooses among a package's versions. `current` is that of the stored instance, or empty. */
export function VersionField({ versions, current }: { versions: PackageVersion[]; current: string }): ReactNode {
  const id = useId();
  const { manifest, faults, change } = useEditing();
  const chosen = textAt(manifest, ...PATH);
  const known = versions.map(({ version }) => version);
  if (known.length === 0) {
    return <TextField path={PATH} label="Version" isRequired />;
  }
  const own = faultsUnder(faults, PATH);
  const options = [...new Set([...known, current || chosen, chosen])].toSorted((left, right) =>
    compareVersions(right, left),
  );
  function labelOf(version: string): string {
    if (!current) {
      return version;
    }
    return `${version} (${version === current ? "current" : compareVersions(version, current) > 0 ? "newer" : "older"})`;
  }
  return (
    <div className="edit-field" data-path={JSON.stringify(["spec", "version"])}>
      <label htmlFor={id}>Version</label>
      <select
        id={id}
        value={chosen}
        aria-invalid={own.length > 0}
        aria-describedby={`${id}-faults`}
        onChange={({ target }) => change(PATH, target.value)}
      >
        {options.map((version) => (
          <option key={version} value={version}>
            {labelOf(version)}
          </option>
        ))}
      </select>
      <FaultMessages id={`${id}-faults`} faults={own} />
    </div>
  );
}
