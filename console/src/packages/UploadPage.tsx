import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useId, useState } from "react";
import { ApiError, request } from "../api/http";
import { useSession } from "../api/queries";
import { links, useRoute } from "../routes";
import { Button, Loading, Notice, Page } from "../ui";
import { NamespaceInput } from "../ui/NamespaceInput";
import { OperatorNotice } from "./OperatorNotice";
import { useDefaultNamespace, usePublishRefusal } from "./rights";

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
      {!upload.isDryRun && <OperatorNotice namespace={upload.namespace} objectName={outcome.name} />}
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

function UploadForm({ firstNamespace }: { firstNamespace: string }): ReactNode {
  const id = useId();
  const session = useSession();
  const [namespace, setNamespace] = useState(firstNamespace);
  const [file, setFile] = useState<File>();
  const upload = useMutation({ mutationFn: sendUpload });
  const refusal = usePublishRefusal(namespace);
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
    <section className="card stack">
      <p>
        This page takes the zip archive that <code>oam-apiserver package convert</code> makes of a Helm chart or an
        operator's bundle, and not the chart or the bundle itself.
      </p>
      <div className="row">
        <NamespaceInput value={namespace} onChange={(chosen) => check(file, chosen)} />
        <span className="muted">{audience} can use it.</span>
      </div>
      <div className="row">
        <label htmlFor={id} className="muted">
          Package
        </label>
        <input
          id={id}
          type="file"
          accept=".zip"
          disabled={Boolean(refusal)}
          onChange={({ target }) => check(target.files?.[0], namespace)}
        />
      </div>
      {upload.isPending && <Loading what="the server's verdict" />}
      {refusal && (
        <Notice tone="warning" title="You cannot publish here">
          <p>{refusal}</p>
          {namespace && (
            <p>
              Choose another namespace, or ask for the role <code>oam:platform-operator</code> in this one.
            </p>
          )}
        </Notice>
      )}
      {upload.error && !refusal && <Refusal error={upload.error} />}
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
  );
}

export default function UploadPage(): ReactNode {
  const usual = useDefaultNamespace();
  const namespace = useRoute().query.get("namespace") ?? usual;
  return (
    <Page title="Upload a package" above={<a href={links.catalog({ role: "service" })}>Catalog</a>}>
      {namespace === undefined ? <Loading what="your rights" /> : <UploadForm firstNamespace={namespace} />}
    </Page>
  );
}
