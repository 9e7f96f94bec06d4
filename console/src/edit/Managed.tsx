import type { ReactNode } from "react";
import { Button, Notice } from "../ui";
import { type Download, downloadRefusal, downloadYaml } from "./download";
import { type AnyObject, managerOf, sourceOf } from "./manager";
import { nameOf } from "./manifest";

export { managerOf };

/** Says which tool manages an object, if one does, and offers the object's YAML unless `download` offers another. */
export function ManagedNotice({ object, download }: { object: AnyObject; download?: Download }): ReactNode {
  const manager = managerOf(object);
  if (!manager) {
    return null;
  }
  const source = sourceOf(object);
  async function downloadSource(): Promise<void> {
    const { toYaml } = await import("../yaml/text");
    downloadYaml(nameOf(source), toYaml(source));
  }
  const { start, refusal } = download ?? { start: downloadSource, refusal: downloadRefusal(source) };
  const [when, where] = manager.tool === "Helm" ? ["upgrade", "chart"] : ["sync", "repository"];
  return (
    <Notice tone="warning" title={`Managed by ${manager.tool}`}>
      <p>
        This object comes from {manager.source}, whose next {when} may undo a change that is made here. Make lasting
        changes in the {where}.
      </p>
      <Button refusal={refusal} onClick={start}>
        Download YAML
      </Button>
    </Notice>
  );
}
