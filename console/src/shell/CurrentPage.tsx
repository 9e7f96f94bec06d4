import { Component, lazy, type ReactNode, Suspense } from "react";
import { isSubjectKind } from "../api/resources";
import { ApplicationsPage } from "../applications/ApplicationsPage";
import { links, useRoute } from "../routes";
import { Empty, Failure, Loading, Page } from "../ui";

const CapabilityPage = lazy(() => import("../catalog/CapabilityPage"));
const CatalogPage = lazy(() => import("../catalog/CatalogPage"));
const DetailPage = lazy(() => import("../detail/DetailPage"));
const EditPage = lazy(() => import("../edit/EditPage"));
const UploadPage = lazy(() => import("../packages/UploadPage"));

/** Keeps the navigation usable if a page fails, as when its code cannot be fetched. */
class ErrorBoundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override render(): ReactNode {
    const { error } = this.state;
    return error ? (
      <Failure title="This page cannot be shown" error={error} onRetry={() => location.reload()} />
    ) : (
      this.props.children
    );
  }
}

function pageAt([page = "applications", second, kind, name]: string[]): ReactNode {
  const subject = second && isSubjectKind(kind) && name ? { kind, namespace: second, name } : undefined;
  if (page === "applications" && !second) return <ApplicationsPage />;
  if (page === "applications" && subject) return <DetailPage subject={subject} />;
  if (page === "edit" && subject) return <EditPage kind={subject.kind} subject={subject} />;
  if (page === "new" && isSubjectKind(second)) return <EditPage kind={second} />;
  if (page === "catalog") return second ? <CapabilityPage name={second} /> : <CatalogPage />;
  if (page === "upload") return <UploadPage />;
  return (
    <Page title="Not found">
      <Empty title="There is no page at this address">
        <a href={links.applications()}>Go to the applications</a>
      </Empty>
    </Page>
  );
}

export function CurrentPage(): ReactNode {
  const { segments } = useRoute();
  return (
    <ErrorBoundary key={segments.join("/")}>
      <Suspense fallback={<Loading what="the page" />}>{pageAt(segments)}</Suspense>
    </ErrorBoundary>
  );
}
