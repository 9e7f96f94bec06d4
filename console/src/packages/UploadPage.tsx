import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useId, useState } from "react";
import { ApiError, request } from "../api/http";
import { useRefusal, useSession } from "../api/queries";
import { PACKAGES } from "../api/resources";
import { links, useRoute } from "../routes";
import { Button, Loading, Notice, Page } from "../ui";
import { NamespaceInput } from "../ui/NamespaceInput";

interface Upload {
  file: File;
  namespace: string;
  isDryRun: boolean;
}

interface Outcome {
  name: string;
  warnings: string[];
}

function sendUpload({ file, namespace, isDryRun }: Upload): Promise<Outcome> {
  const path = `packages?namespace=${encodeURIComponent(namespace)}${isDryRun ? "&dryRun=All" : ""}`;
  return request(path, { method: "POST", body: file, contentType: "application/octet-stream" });
}

function Refusal({ error }: { error: Error }): ReactNode {
  const causes = error instanceof ApiError ? error.causes : [];
  const lines = new Set(causes.map(({ field, message }) => (field ? `${field}: ${message}` : message)));
  return (
    <Notice tone="bad" title="The package is refused">
      {lines.size === 0 && <p>{error.message}</p>}
      {[...lines].map((line) => (
        <p key={line}>{line}</p>
      ))}
    </Notice>
  );
}

function Verdict({ upload, outcome }: { upload: Upload; outcome: Outcome }): ReactNode {
  return (
    <>
      <Notice
        tone="good"
        title={`${outcome.name} ${upload.isDryRun ? "can be" : "is"} published in ${upload.namespace}`}
      >
        {upload.isDryRun ? (
          <p>A published version cannot be changed.</p>
        ) : (
          <a href={links.catalog({ role: "service", namespace: upload.namespace })}>See it in the catalog</a>
        )}
      </Notice>
      {outcome.warnings.length > 0 && (
        <Notice tone="warning" title="Warnings">
          {[...new Set(outcome.warnings)].map((warning) => (
            <p key={warning}>{warning}</p>
          ))}
        </Notice>
      )}
    </>
  );
}

export default function UploadPage(): ReactNode {
  const id = useId();
  const session = useSession();
  const [namespace, setNamespace] = useState(
    useRoute().query.get("namespace") ?? session.platformNamespaces[0] ?? session.namespace,
  );
  const [file, setFile] = useState<File>();
  const upload = useMutation({ mutationFn: sendUpload });
  const refusal = useRefusal({ verb: "create", resource: PACKAGES, namespace });
  const check = (chosenFile: File | undefined, chosenNamespace: string): void => {
    setFile(chosenFile);
    setNamespace(chosenNamespace);
    upload.reset();
    if (chosenFile && chosenNamespace) {
      upload.mutate({ file: chosenFile, namespace: chosenNamespace, isDryRun: true });
    }
  };
  const checked = upload.isSuccess && upload.variables.isDryRun ? upload.variables : undefined;
  const audience = session.platformNamespaces.includes(namespace) ? "Every namespace" : "Only that namespace";
  return (
    <Page title="Upload a package" above={<a href={links.catalog({ role: "service" })}>Catalog</a>}>
      <section className="card stack">
        <p>
          A package is a zip file. <code>oam-apiserver package convert</code> makes one of a Helm chart or an operator's
          bundle.
        </p>
        <div className="row">
          <NamespaceInput value={namespace} onChange={(chosen) => check(file, chosen)} />
          <span className="muted">{audience} can use it.</span>
        </div>
        <div className="row">
          <label htmlFor={id} className="muted">
            Package
          </label>
          <input id={id} type="file" accept=".zip" onChange={({ target }) => check(target.files?.[0], namespace)} />
        </div>
        {upload.isPending && <Loading what="the server's verdict" />}
        {upload.error && <Refusal error={upload.error} />}
        {upload.isSuccess && <Verdict upload={upload.variables} outcome={upload.data} />}
        <div className="row">
          <Button
            variant="primary"
            refusal={refusal}
            disabled={!refusal && !checked}
            onClick={() => checked && upload.mutate({ ...checked, isDryRun: false })}
          >
            Publish
          </Button>
        </div>
      </section>
    </Page>
  );
}
