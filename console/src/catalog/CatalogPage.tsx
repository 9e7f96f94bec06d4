import type { ReactNode } from "react";
import { useGet } from "../api/queries";
import { CAPABILITIES, collectionPath, type List } from "../api/resources";
import { links, replaceRoute, useRoute } from "../routes";
import { Badge, Empty, LinkButton, Loaded, Page, Tabs } from "../ui";
import { type Capability, ROLES, writtenName } from "./capability";
import { PrivatePackages } from "./Packages";
import "./catalog.css";

const MAX_CARDS = 300;
const REFRESH_MS = 15_000;

function Card({ capability }: { capability: Capability }): ReactNode {
  const { metadata, spec, status } = capability;
  const uses = status?.uses ?? 0;
  return (
    <li className="card">
      <h2>
        <a href={links.capability(metadata.name)}>{writtenName(capability)}</a>
      </h2>
      <p className="summary">{spec.description ?? "It has no description."}</p>
      <div className="row muted">
        <Badge>{ROLES[spec.role]?.one ?? spec.role}</Badge>
        {metadata.labels?.["oam.dev/built-in"] && <Badge>Built in</Badge>}
        {uses === 1 ? "1 use" : `${uses} uses`}
      </div>
    </li>
  );
}

function Cards({ found }: { found: Capability[] }): ReactNode {
  if (found.length === 0) {
    return (
      <Empty title="Nothing in the catalog matches">
        The catalog has what is defined or published in the platform's namespaces.
      </Empty>
    );
  }
  const order = Object.keys(ROLES);
  const sorted = found.toSorted((one, other) => order.indexOf(one.spec.role) - order.indexOf(other.spec.role));
  return (
    <>
      <ul className="capabilities">
        {sorted.slice(0, MAX_CARDS).map((capability) => (
          <Card key={capability.metadata.name} capability={capability} />
        ))}
      </ul>
      {found.length > MAX_CARDS && (
        <p className="muted">There are {found.length - MAX_CARDS} more. Search to find them.</p>
      )}
    </>
  );
}

export default function CatalogPage(): ReactNode {
  const { role, search = "", namespace } = Object.fromEntries(useRoute().query);
  const catalog = useGet<List<Capability>>(collectionPath(CAPABILITIES), REFRESH_MS);
  const isFound = ({ metadata, spec }: Capability): boolean =>
    (!role || spec.role === role) &&
    `${metadata.name} ${spec.description ?? ""}`.toLowerCase().includes(search.trim().toLowerCase());
  const tabs = [{ label: "All", href: links.catalog({ search }), isCurrent: !role }];
  for (const [own, { many }] of Object.entries(ROLES)) {
    tabs.push({ label: many, href: links.catalog({ role: own, search }), isCurrent: own === role });
  }
  return (
    <Page title="Catalog" actions={<LinkButton href={links.upload()}>Upload a package</LinkButton>}>
      <search className="row filters">
        <input
          type="search"
          aria-label="Search"
          placeholder="Search names and descriptions"
          value={search}
          onChange={({ target }) => replaceRoute(links.catalog({ role, namespace, search: target.value }))}
        />
      </search>
      <Tabs tabs={tabs} />
      <Loaded query={catalog} what="the catalog">
        {({ items }) => <Cards found={items.filter(isFound)} />}
      </Loaded>
      {role === "service" && (
        <PrivatePackages
          namespace={namespace}
          onNamespace={(chosen) => replaceRoute(links.catalog({ role, search, namespace: chosen }))}
        />
      )}
    </Page>
  );
}
