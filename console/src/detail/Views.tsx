// The tabs of a subject, and the view that the address names.
import { lazy, type ReactNode, Suspense } from "react";
import { useSession } from "../api/queries";
import { links, useRoute } from "../routes";
import { Loading, Tabs } from "../ui";
import type { Current } from "./current";
import { EventsView } from "./Events";
import { GraphView } from "./graph/GraphView";
import { WorkflowView } from "./Workflow";

// These need the editor or the forms, which are large.
const OperationsView = lazy(() => import("./Operations"));
const ReleasesView = lazy(() => import("./Releases"));
const ServiceView = lazy(() => import("./Service"));
export const YamlView = lazy(() => import("./YamlView"));

interface View {
  /** The value of `view` in the address. The first view has none. */
  id?: string;
  label: string;
  content: ReactNode;
}

function furtherViews(current: Current, hasCluster: boolean): View[] {
  const { report, object } = current;
  const views: View[] = [];
  if (report.kind === "application") {
    const content = <WorkflowView current={current} status={report.status} />;
    views.push({ id: "workflow", label: "Workflow", content });
  }
  if (report.kind === "serviceinstance") {
    views.push({ id: "service", label: "Service", content: <ServiceView current={current} status={report.status} /> });
  }
  if (report.kind === "serviceinstance" && report.status.operations?.length) {
    views.push({ id: "operations", label: "Operations", content: <OperationsView current={current} /> });
  }
  if (hasCluster) {
    views.push({ id: "events", label: "Events", content: <EventsView current={current} /> });
  }
  const label = report.kind === "application" ? "Revisions" : "Releases";
  views.push({ id: "releases", label, content: <ReleasesView current={current} /> });
  views.push({ id: "yaml", label: "YAML", content: <YamlView object={object} /> });
  return views;
}

export function Views({ current }: { current: Current }): ReactNode {
  const { hasCluster } = useSession();
  const wanted = useRoute().query.get("view");
  const graph: View = { label: "Graph", content: <GraphView current={current} /> };
  const views = [graph, ...furtherViews(current, hasCluster)];
  const shown = views.find(({ id }) => id === wanted) ?? graph;
  const tabs = views.map(({ id, label }) => ({
    label,
    href: links.detail(current.subject, { view: id }),
    isCurrent: id === shown.id,
  }));
  return (
    <>
      <Tabs tabs={tabs} />
      <Suspense key={shown.label} fallback={<Loading what="the view" />}>
        {shown.content}
      </Suspense>
    </>
  );
}
