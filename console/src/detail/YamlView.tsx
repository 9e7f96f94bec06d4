// The subject as it is stored.
import { type ReactNode, useMemo, useState } from "react";
import type { KubeObject } from "../api/resources";
import { downloadYaml } from "../edit/download";
import { ManagedNotice } from "../edit/Managed";
import { sourceOf } from "../edit/manager";
import { Button } from "../ui";
import { toYaml } from "../yaml/text";
import YamlEditor from "../yaml/YamlEditor";

export default function YamlView({ object }: { object: KubeObject }): ReactNode {
  const [isWhole, setWhole] = useState(false);
  const text = useMemo(
    () =>
      toYaml(isWhole ? { ...object, metadata: { ...object.metadata, managedFields: undefined } } : sourceOf(object)),
    [object, isWhole],
  );
  return (
    <>
      <ManagedNotice object={object} />
      <div className="row">
        <label className="row">
          <input type="checkbox" checked={isWhole} onChange={() => setWhole(!isWhole)} />
          With the status and all metadata
        </label>
        <span className="detail-end">
          <Button onClick={() => downloadYaml(object.metadata.name, text)}>Download</Button>
        </span>
      </div>
      <YamlEditor text={text} label={`The YAML of ${object.metadata.name}`} />
    </>
  );
}
