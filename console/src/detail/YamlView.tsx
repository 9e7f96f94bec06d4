// The subject as it is stored.
import { type ReactNode, useMemo, useState } from "react";
import type { JsonObject, KubeObject } from "../api/resources";
import { downloadRefusal, downloadYaml } from "../edit/download";
import { ManagedNotice } from "../edit/Managed";
import { sourceOf } from "../edit/manager";
import { Button, Notice } from "../ui";
import { toYaml } from "../yaml/text";
import YamlEditor from "../yaml/YamlEditor";

function wholeOf(object: KubeObject): JsonObject {
  return JSON.parse(JSON.stringify({ ...object, metadata: { ...object.metadata, managedFields: undefined } }));
}

export default function YamlView({ object }: { object: KubeObject }): ReactNode {
  const [isWhole, setWhole] = useState(false);
  const shown = useMemo(() => (isWhole ? wholeOf(object) : sourceOf(object)), [object, isWhole]);
  const text = useMemo(() => toYaml(shown), [shown]);
  const refusal = downloadRefusal(shown);
  return (
    <>
      <ManagedNotice object={object} />
      <div className="row">
        <label className="row">
          <input type="checkbox" checked={isWhole} onChange={() => setWhole(!isWhole)} />
          With the status and all metadata
        </label>
        <span className="detail-end">
          <Button refusal={refusal} onClick={() => downloadYaml(object.metadata.name, text)}>
            Download
          </Button>
        </span>
      </div>
      {refusal && <Notice tone="warning">{refusal}</Notice>}
      <YamlEditor text={text} label={`The YAML of ${object.metadata.name}`} />
    </>
  );
}
