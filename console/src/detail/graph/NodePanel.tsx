// What is known of the selected node: its message, its dependencies, its events and its logs.
import type { ReactNode } from "react";
import { useSession } from "../../api/queries";
import { links } from "../../routes";
import { Button } from "../../ui";
import { ObjectEvents } from "../Events";
import { Facts } from "../Facts";
import { HealthBadge, HealthIcon } from "../HealthIcon";
import { Logs } from "../Logs";
import { descendants, type GraphNode, type Model } from "./model";

const MAX_RELATED = 50;

interface Props {
  id: string;
  model: Model;
  onSelect: (id: string) => void;
  onClose: () => void;
}

interface RelatedProps extends Pick<Props, "onSelect"> {
  title: string;
  related: { node: GraphNode | undefined; values: string[] }[];
}

function Related({ title, related, onSelect }: RelatedProps): ReactNode {
  if (related.length === 0) {
    return null;
  }
  return (
    <section>
      <h3>{title}</h3>
      <ul className="detail-list">
        {related.slice(0, MAX_RELATED).map(
          ({ node, values }) =>
            node && (
              <li key={node.id} className="row">
                <HealthIcon tone={node.health.tone} />
                <Button variant="quiet" onClick={() => onSelect(node.id)}>
                  {node.name}
                </Button>
                <span className="muted">
                  {node.health.word}
                  {values.length > 0 && `, passes ${values.join(", ")}`}
                </span>
              </li>
            ),
        )}
        {related.length > MAX_RELATED && <li className="muted">and {related.length - MAX_RELATED} more</li>}
      </ul>
    </section>
  );
}

export function NodePanel({ id, model, onSelect, onClose }: Props): ReactNode {
  const { hasCluster } = useSession();
  const nodes = new Map([model.root, ...descendants(model.root)].map((each) => [each.id, each]));
  const node = nodes.get(id);
  const object = hasCluster ? node?.object : undefined;
  const awaited = model.dependencies.filter(({ from }) => from === id);
  const waiting = model.dependencies.filter(({ to }) => to === id);
  return (
    <aside className="card stack graph-panel" aria-label="Selected node">
      <header>
        <div>
          <div className="muted">{node?.kind}</div>
          <h2>{node?.name ?? "Not in the graph"}</h2>
        </div>
        <Button variant="quiet" onClick={onClose}>
          Close
        </Button>
      </header>
      {node ? (
        <>
          <div className="row">
            <HealthBadge {...node.health} />
            {node.page && <a href={links.detail(node.page)}>Open its page</a>}
          </div>
          {node.message && <p>{node.message}</p>}
          <Facts facts={node.facts} />
        </>
      ) : (
        <p className="muted">The status does not list {id} now. It may have been replaced or deleted.</p>
      )}
      <Related
        title="Waits for"
        related={awaited.map(({ to, values }) => ({ node: nodes.get(to), values }))}
        onSelect={onSelect}
      />
      <Related
        title="Needed by"
        related={waiting.map(({ from, values }) => ({ node: nodes.get(from), values }))}
        onSelect={onSelect}
      />
      {object?.kind === "Pod" && object.namespace && <Logs namespace={object.namespace} name={object.name} />}
      {object && <ObjectEvents object={object} />}
    </aside>
  );
}
