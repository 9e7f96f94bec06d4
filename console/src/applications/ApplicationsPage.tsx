import { type ReactNode, useMemo, useState } from "react";
import type { LiveState } from "../api/liveLists";
import { useRefusal, useSession } from "../api/queries";
import { SUBJECT_RESOURCES } from "../api/resources";
import { links, type Query, replaceRoute, useRoute } from "../routes";
import { Button, Empty, Loading, Notice, Page, useNow } from "../ui";
import { LAST_NAMESPACE, NamespaceInput } from "../ui/NamespaceInput";
import { NewDialog } from "./NewDialog";
import { KIND_LABELS, RowTable, TONES } from "./RowTable";
import { HEALTHS, matches, type Row, rowAt } from "./rows";
import { useRows } from "./useRows";
import "./applications.css";

function Obstacles({ state: { refusals, failure } }: { state: LiveState<Row> }): ReactNode {
  // A kind that the cluster does not serve has no objects to miss.
  const refused = [...refusals].filter(([, error]) => error.code !== 404);
  return (
    <>
      {failure && (
        <Notice tone="warning" title="This list is not up to date, and is read again shortly">
          {failure.message}
        </Notice>
      )}
      {refused.length > 0 && (
        <Notice tone="warning" title="Some kinds are not listed. Is this the right namespace?">
          {refused.map(([resource, error]) => (
            <p key={resource.kind}>{error.message}</p>
          ))}
        </Notice>
      )}
    </>
  );
}

function byPlace(one: Row, other: Row): number {
  return `${one.namespace} ${one.name}` < `${other.namespace} ${other.name}` ? -1 : 1;
}

export function ApplicationsPage(): ReactNode {
  const query: Query = Object.fromEntries(useRoute().query);
  const session = useSession();
  const [isCreating, setCreating] = useState(false);
  const needsNamespace = useRefusal({ verb: "list", resource: SUBJECT_RESOURCES.applicationconfiguration });
  const usual = needsNamespace ? (localStorage.getItem(LAST_NAMESPACE) ?? session.namespace) : undefined;
  const namespace = query.namespace ?? usual;
  const state = useRows(namespace);
  const sorted = useMemo(() => state?.items.toSorted(byPlace) ?? [], [state]);
  const now = useNow();
  const found = sorted
    .map((row) => rowAt(row, now))
    .filter((row) => (!query.kind || row.kind === query.kind) && matches(row, query.search ?? ""));
  const rows = found.filter((row) => !query.health || row.health === query.health);
  const filter = (changes: Query): void => replaceRoute(links.applications({ ...query, page: undefined, ...changes }));
  const chooseNamespace = (chosen: string): void => {
    if (chosen) {
      localStorage.setItem(LAST_NAMESPACE, chosen);
    }
    filter({ namespace: chosen });
  };
  const isKnownEmpty = state && !state.failure && state.refusals.size < Object.keys(SUBJECT_RESOURCES).length;

  return (
    <Page
      title="Applications"
      actions={
        <Button variant="primary" onClick={() => setCreating(true)}>
          Create
        </Button>
      }
    >
      <search className="row filters">
        <input
          type="search"
          aria-label="Search"
          placeholder="Search names and components"
          value={query.search ?? ""}
          onChange={({ target }) => filter({ search: target.value })}
        />
        <NamespaceInput value={namespace ?? ""} onChange={chooseNamespace} placeholder="All namespaces" />
        <select aria-label="Kind" value={query.kind ?? ""} onChange={({ target }) => filter({ kind: target.value })}>
          <option value="">All kinds</option>
          {Object.entries(KIND_LABELS).map(([kind, label]) => (
            <option key={kind} value={kind}>
              {label}
            </option>
          ))}
        </select>
      </search>
      <div className="health-counts">
        {HEALTHS.map((health) => (
          <button
            key={health}
            type="button"
            className={`card ${TONES[health]}`}
            aria-pressed={query.health === health}
            onClick={() => filter({ health: query.health === health ? undefined : health })}
          >
            <strong>{found.filter((row) => row.health === health).length}</strong> {health}
          </button>
        ))}
      </div>
      {state ? <Obstacles state={state} /> : <Loading what="the applications" />}
      {rows.length > 0 && (
        <RowTable rows={rows} page={Number(query.page) || 1} onPage={(page) => filter({ page: String(page) })} />
      )}
      {rows.length === 0 && sorted.length > 0 && (
        <Empty title="No application matches">
          <a href={links.applications({ namespace: query.namespace })}>Clear the search and the filters</a>
        </Empty>
      )}
      {sorted.length === 0 && isKnownEmpty && (
        <Empty title={namespace ? `There are no applications in ${namespace}` : "There are no applications yet"}>
          <p>
            Create one, or see what <a href={links.catalog()}>the catalog</a> offers.
          </p>
        </Empty>
      )}
      {isCreating && <NewDialog namespace={namespace} onClose={() => setCreating(false)} />}
    </Page>
  );
}
