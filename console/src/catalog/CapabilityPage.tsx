import type { ReactNode } from "react";
import { useGet } from "../api/queries";
import { CAPABILITIES, type JsonObject, objectPath } from "../api/resources";
import { compareVersions } from "../edit/versions";
import { useCapabilitySchema } from "../forms/capabilities";
import { OperatorNotice } from "../packages/OperatorNotice";
import { links } from "../routes";
import { Badge, LinkButton, Loaded, Page } from "../ui";
import { type Capability, ROLES, writtenName } from "./capability";
import { PublicVersions } from "./Packages";
import { MAX_PROPERTIES, propertiesOf } from "./properties";
import { Users } from "./Users";
import "./catalog.css";

const KINDS_WITH_REVISIONS = ["ComponentDefinition", "TraitDefinition", "PolicyDefinition", "WorkflowStepDefinition"];

function Properties({ schema }: { schema: JsonObject }): ReactNode {
  const properties = propertiesOf(schema);
  if (properties.length === 0) {
    return <p className="muted">It declares no properties.</p>;
  }
  return (
    <table className="properties stacks">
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
            <td className="whole-line">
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

function Versions({ capability, versions }: { capability: Capability; versions: string[] }): ReactNode {
  const name = writtenName(capability);
  const newestFirst = versions.toSorted((left, right) => compareVersions(right, left));
  if (versions.length === 0) {
    return <p className="muted">No versions are kept.</p>;
  }
  if (capability.spec.role === "service") {
    return <PublicVersions namespace={capability.spec.definition.namespace} name={name} versions={newestFirst} />;
  }
  return (
    <div className="row">
      {newestFirst.map((version) => (
        <code key={version}>{`${name}@${version}`}</code>
      ))}
    </div>
  );
}

function About({ capability }: { capability: Capability }): ReactNode {
  const { metadata, spec } = capability;
  const { definition } = spec;
  const original = useCapabilitySchema(metadata.name);
  return (
    <>
      {spec.role === "service" && <OperatorNotice namespace={definition.namespace} objectName={definition.name} />}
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
      {(spec.role === "service" || KINDS_WITH_REVISIONS.includes(definition.kind)) && (
        <section className="card stack">
          <h2>Versions</h2>
          <Loaded query={original} what="the versions">
            {({ versions }) => <Versions capability={capability} versions={versions} />}
          </Loaded>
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
