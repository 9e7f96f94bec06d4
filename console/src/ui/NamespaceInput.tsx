import { type ReactNode, useId, useState } from "react";
import { useGet, useSession } from "../api/queries";
import type { KubeObject, List } from "../api/resources";

/** The key in `localStorage` of the namespace whose applications were listed last. */
export const LAST_NAMESPACE = "oam-console-namespace";

interface Props {
  value: string;
  onChange: (namespace: string) => void;
  placeholder?: string;
}

/** Suggests the cluster's namespaces. Any name can be typed, since few users may list them. */
export function NamespaceInput({ value, onChange, placeholder }: Props): ReactNode {
  const id = useId();
  const [typed, setTyped] = useState<string>();
  const namespaces = useGet<List<KubeObject>>(
    useSession().hasCluster ? "cluster/api/v1/namespaces?limit=1000" : undefined,
  );
  const commit = (text: string | undefined): void => {
    setTyped(undefined);
    if (text !== undefined) {
      onChange(text.trim());
    }
  };
  return (
    <label className="row">
      <span className="muted">Namespace</span>
      <input
        list={id}
        value={typed ?? value}
        placeholder={placeholder}
        // A suggestion that is picked has no letters typed, and counts at once.
        onChange={({ target, nativeEvent }) => {
          const isTyped = nativeEvent instanceof InputEvent && nativeEvent.inputType !== "insertReplacementText";
          (isTyped ? setTyped : commit)(target.value);
        }}
        onBlur={() => commit(typed)}
        onKeyDown={({ key }) => key === "Enter" && commit(typed)}
      />
      <datalist id={id}>
        {namespaces.data?.items.map(({ metadata }) => (
          <option key={metadata.name} value={metadata.name} />
        ))}
      </datalist>
    </label>
  );
}
