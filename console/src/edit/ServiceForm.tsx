// The form of a ServiceInstance.
import { type ReactNode, useEffect, useState } from "react";
import { useGet, useSession } from "../api/queries";
import { collectionPath, type JsonObject, type KubeObject, type List, SECRETS } from "../api/resources";
import { usePackageSchema } from "../forms/capabilities";
import { Button, Failure, Loading, Notice } from "../ui";
import { isNamespace } from "./checks";
import { listAt, textAt } from "./document";
import { useEditing } from "./editing";
import { Section, TextField } from "./fields";
import { Picker } from "./Picker";
import { ANY_OBJECT, CapabilityProperties, LoadedProperties, Properties } from "./Properties";
import { type PackageVersion, usePackages, useVersions } from "./packages";
import { Rows } from "./Rows";
import { VersionField } from "./VersionField";
import { isPreRelease } from "./versions";

const VALUES = { path: ["spec", "values"], label: "Values" };

function PackageValues({ namespace, name }: { namespace: string; name: string }): ReactNode {
  return <LoadedProperties {...VALUES} query={usePackageSchema(namespace, name)} />;
}

function Values({ versions, version }: { versions: PackageVersion[]; version: string }): ReactNode {
  const exact = versions.find((each) => each.version === version);
  if (exact?.object) {
    return <PackageValues key={version} {...exact.object} />;
  }
  if (exact?.capability) {
    return <CapabilityProperties key={version} {...VALUES} capability={exact.capability} />;
  }
  return (
    <>
      <p className="muted">The schema of this version is not known here.</p>
      <Properties {...VALUES} schema={ANY_OBJECT} />
    </>
  );
}

function ValuesFromSecrets(): ReactNode {
  const { manifest, namespace } = useEditing();
  const isNeeded =
    useSession().hasCluster && isNamespace(namespace) && listAt(manifest, "spec", "valuesFrom").length > 0;
  const secrets = useGet<List<KubeObject>>(isNeeded ? `${collectionPath(SECRETS, namespace)}?limit=1000` : undefined);
  const names = secrets.data?.items.map(({ metadata }) => metadata.name);
  return (
    <Section
      title="Values from Secrets"
      hint="Each takes the place of a value above, and is not stored in the instance."
    >
      <Rows
        path={["spec", "valuesFrom"]}
        noun="value from a Secret"
        blank={{ path: "", secretKeyRef: { name: "", key: "" } }}
      >
        {(path) => (
          <>
            <TextField path={[...path, "path"]} label="Path of the value" placeholder="auth.password" isRequired />
            <TextField
              path={[...path, "secretKeyRef", "name"]}
              label="Secret"
              isRequired
              suggestions={names}
              hint={secrets.error ? "The Secrets cannot be listed, so type the name." : undefined}
            />
            <TextField path={[...path, "secretKeyRef", "key"]} label="Key" isRequired />
          </>
        )}
      </Rows>
    </Section>
  );
}

/** `base` is the stored instance, unless a new one is made. */
export function ServiceForm({ base }: { base: JsonObject | undefined }): ReactNode {
  const { manifest, namespace, change } = useEditing();
  const packages = usePackages(namespace);
  const [isPicking, setPicking] = useState(false);
  const name = textAt(manifest, "spec", "package");
  const version = textAt(manifest, "spec", "version");
  const current = textAt(base, "spec", "version");
  const { items: versions, isPending, error } = useVersions(packages, name);
  const latest = versions.find((each) => !isPreRelease(each.version)) ?? versions[0];
  const choices = new Map(packages.items.toReversed().map((each) => [each.name, each]));

  // A new instance starts at the latest version. An existing one moves only if its user chooses to.
  const suggested = !base && version === "" && !isPending ? latest?.version : undefined;
  const [suggestedFor, setSuggestedFor] = useState("");
  useEffect(() => {
    if (suggested && suggestedFor !== name) {
      setSuggestedFor(name);
      change(["spec", "version"], suggested);
    }
  }, [suggested, suggestedFor, name, change]);

  function choose(chosen: string): void {
    if (chosen !== name) {
      change(["spec", "package"], chosen);
      change(["spec", "version"], "");
    }
  }

  return (
    <>
      <Section title="Package" hint={versions.find(({ description }) => description)?.description}>
        {error && <Failure title="Cannot list the packages" error={error} />}
        <div className="edit-columns">
          <TextField
            path={["spec", "package"]}
            label="Package"
            isRequired
            isReadOnly={base !== undefined}
            onChange={choose}
          />
          <VersionField versions={versions} current={current} />
        </div>
        {!base && (
          <div className="row">
            <Button onClick={() => setPicking(true)}>Choose a package</Button>
          </div>
        )}
        {base && version !== current && (
          <Notice tone="busy" title={`From ${current} to ${version}`}>
            Your values are kept. Those that you have not set take the defaults of {version}.
          </Notice>
        )}
      </Section>
      {name && (
        <Section
          title="Values"
          hint="Set only what differs from the defaults. Everyone who can read the instance sees these."
        >
          {packages.isPending ? <Loading what="the form" /> : <Values versions={versions} version={version} />}
        </Section>
      )}
      {name && <ValuesFromSecrets />}
      {isPicking && (
        <Picker
          title="Choose a package"
          offers={{ ...packages, items: [...choices.values()] }}
          onPick={choose}
          onClose={() => setPicking(false)}
        />
      )}
    </>
  );
}
