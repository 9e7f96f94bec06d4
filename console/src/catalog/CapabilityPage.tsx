import type { ReactNode } from "react";
import { useGet } from "../api/queries";
import { CAPABILITIES, collectionPath, type KubeObject, type List, objectPath } from "../api/resources";
import { links } from "../routes";
import { Badge, LinkButton, Loaded, Page } from "../ui";
import { type Capability, ROLES, writtenName } from "./capability";
import { PackageVersions } from "./Packages";
import { MAX_PROPERTIES, propertiesOf } from "./properties";
import { Users } from "./Users";
import "./catalog.css";

const DEFINITION_REVISIONS = { apiVersion: "core.oam.dev/v1beta1", plural: "definitionrevisions" };
/** The kinds that have DefinitionRevisions, each with the label that names the definition. */
const REVISION_LABELS: Record<string, string> = {
  ComponentDefinition: "componentdefinition.oam.dev/name",
  TraitDefinition: "trait.oam.dev/name",
  PolicyDefinition: "policydefinition.oam.dev/name",
  WorkflowStepDefinition: "workflowstepdefinition.oam.dev/name",
};

function Properties({ schema }: { schema: string | undefined }): ReactNode {
  const properties = propertiesOf(JSON.parse(schema ?? "{}"));
  if (properties.length === 0) {
    return <p className="muted">It declares no properties.</p>;
  }
  return (
    <table className="properties">
      {properties.length === MAX_PROPERTIES && (
        <caption>
          These are the first {MAX_PROPERTIES}. <code>kubectl explain</code> has them all.
        </caption>
      )}
      <thead>
        <tr>
          <th>Name</th>
          <th>Type</th>
          <th>Description</th>
        </tr>
      </thead>
      <tbody>
        {properties.map(({ path, type, isRequired, defaultValue, description }) => (
          <tr key={path}>
            <td>
              <code>{path}</code> {isRequired && <Badge tone="warning">required</Badge>}
            </td>
            <td>
              <code>{type}</code>
            </td>
            <td>
              {description}
              {defaultValue && (
                <div className="muted">
                  The default is <code>{defaultValue}</code>.
                </div>
              )}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function DefinitionVersions({
  definition: { kind, namespace, name },
}: {
  definition: Capability["spec"]["definition"];
}): ReactNode {
  const selector = encodeURIComponent(`${REVISION_LABELS[kind]}=${name}`);
  const revisions = useGet<List<KubeObject>>(
    `${collectionPath(DEFINITION_REVISIONS, namespace)}?labelSelector=${selector}&limit=200`,
  );
  return (
    <Loaded query={revisions} what="the versions">
      {({ items }) => (
        <div className="row">
          {items.length === 0 && <p className="muted">No versions are kept.</p>}
          {items.map(({ metadata }) => (
            <code key={metadata.name}>{`${name}@${metadata.name.slice(name.length + 1)}`}</code>
          ))}
        </div>
      )}
    </Loaded>
  );
}

function About({ capability: { metadata, spec } }: { capability: Capability }): ReactNode {
  const { definition } = spec;
  const original = useGet<{ schema?: string }>(`${objectPath(CAPABILITIES, undefined, metadata.name)}/schema`);
  return (
    <>
      <section className="card stack">
        {spec.description && <p>{spec.description}</p>}
        <dl className="capability-facts">
          <dt>Defined by</dt>
          <dd>
            {definition.kind} {definition.namespace}/{definition.name}
          </dd>
          {spec.appliesTo && (
            <>
              <dt>Applies to</dt>
              <dd>{spec.appliesTo.join(", ")}</dd>
            </>
          )}
          {spec.conflictsWith && (
            <>
              <dt>Conflicts with</dt>
              <dd>{spec.conflictsWith.join(", ")}</dd>
            </>
          )}
        </dl>
      </section>
      <section className="card stack">
        <h2>Properties</h2>
        <Loaded query={original} what="its properties">
          {({ schema }) => <Properties schema={schema} />}
        </Loaded>
      </section>
      {(spec.role === "service" || definition.kind in REVISION_LABELS) && (
        <section className="card stack">
          <h2>Versions</h2>
          {spec.role === "service" ? (
            <PackageVersions namespace={definition.namespace} sameAs={definition.name} />
          ) : (
            <DefinitionVersions definition={definition} />
          )}
        </section>
      )}
      <Users name={metadata.name} />
    </>
  );
}

function UseButton({ capability }: { capability: Capability }): ReactNode {
  const name = writtenName(capability);
  if (capability.spec.role === "service") {
    return (
      <LinkButton variant="primary" href={links.create("serviceinstance", { package: name })}>
        Create an instance
      </LinkButton>
    );
  }
  const isComponentType = capability.spec.definition.kind === "ComponentDefinition";
  return (
    isComponentType && (
      <LinkButton variant="primary" href={links.create("application", { type: name })}>
        Create an application
      </LinkButton>
    )
  );
}

export default function CapabilityPage({ name }: { name: string }): ReactNode {
  const query = useGet<Capability>(objectPath(CAPABILITIES, undefined, name));
  const known = query.data;
  return (
    <Page
      title={known ? writtenName(known) : name}
      above={<a href={links.catalog()}>Catalog</a>}
      beside={known && <Badge>{ROLES[known.spec.role]?.one}</Badge>}
      actions={known && <UseButton capability={known} />}
    >
      <Loaded query={query} what="the capability">
        {(capability) => <About capability={capability} />}
      </Loaded>
    </Page>
  );
}
