import type { ReactNode } from "react";
import { Button, Notice } from "../ui";
import { downloadYaml } from "./download";
import { type AnyObject, managerOf, sourceOf } from "./manager";
import { nameOf } from "./manifest";

export { managerOf };

/** Says which tool manages an object, if one does, and offers the object's YAML unless `onDownload` offers another. */
export function ManagedNotice({ object, onDownload }: { object: AnyObject; onDownload?: () => void }): ReactNode {
  const manager = managerOf(object);
  if (!manager) {
    return null;
  }
  async function download(): Promise<void> {
    const { toYaml } = await import("../yaml/text");
    const source = sourceOf(object);
    downloadYaml(nameOf(source), toYaml(source));
  }
  const [when, where] = manager.tool === "Helm" ? ["upgrade", "chart"] : ["sync", "repository"];
  return (
    <Notice tone="warning" title={`Managed by ${manager.tool}`}>
      <p>
        This object comes from {manager.source}, whose next {when} may undo a change that is made here. Make lasting
        changes in the {where}.
      </p>
      <Button onClick={onDownload ?? download}>Download YAML</Button>
    </Notice>
  );
}
