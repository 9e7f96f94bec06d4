import { lazy, type ReactNode, Suspense } from "react";
import { useSessionQuery } from "../api/queries";
import { isSubjectKind } from "../api/resources";
import { useRoute } from "../routes";
import { Loaded } from "../ui";

const DetailPage = lazy(() => import("../detail/DetailPage"));
const EditPage = lazy(() => import("../edit/EditPage"));

function CurrentPage(): ReactNode {
  const [page, namespace, kind, name] = useRoute().segments;
  if (page === "new" && isSubjectKind(namespace)) {
    return <EditPage key={namespace} kind={namespace} />;
  }
  if (!namespace || !isSubjectKind(kind) || !name) {
    return null;
  }
  const subject = { kind, namespace, name };
  const key = `${namespace}/${kind}/${name}`;
  return page === "edit" ? (
    <EditPage key={key} kind={kind} subject={subject} />
  ) : (
    <DetailPage key={key} subject={subject} />
  );
}

export function Shell(): ReactNode {
  return (
    <Loaded query={useSessionQuery()} what="the session">
      {() => (
        <main>
          <Suspense>
            <CurrentPage />
          </Suspense>
        </main>
      )}
    </Loaded>
  );
}
