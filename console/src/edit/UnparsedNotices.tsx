import type { ReactNode } from "react";
import { Button, Notice } from "../ui";

interface Props {
  texts: Record<string, string> | undefined;
  onDiscard: (field: string) => void;
}

/** Shows each text that keeps a draft from being reviewed, since its field may be folded or gone by now. */
export function UnparsedNotices({ texts = {}, onDiscard }: Props): ReactNode {
  return Object.entries(texts).map(([field, text]) => (
    <Notice key={field} tone="warning" title={`The YAML that you have typed at ${field} cannot be read`}>
      <pre>{text}</pre>
      <Button onClick={() => onDiscard(field)}>Discard this text</Button>
    </Notice>
  ));
}
