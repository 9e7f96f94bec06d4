// Joins the forms that are made from schemas to a place in the manifest.
import { type ReactNode, useMemo } from "react";
import type { JsonObject } from "../api/resources";
import { type FormSchema, useCapabilitySchema, useDefinitionSchema } from "../forms/capabilities";
import type { Descriptor } from "../forms/descriptors";
import { SchemaForm, type SchemaFormProps } from "../forms/SchemaForm";
import { RootReaderContext, UnparsedContext } from "../forms/unparsed";
import { Failure, Loading } from "../ui";
import {
  isObject,
  listAt,
  objectAt,
  only,
  type Path,
  textsAt,
  unlessEmpty,
  type Value,
  valueAt,
  withField,
  without,
} from "./document";
import { unparsedUnder, useEditing } from "./editing";
import { faultsUnder } from "./faults";
import { Fold } from "./fields";
import { faultsInMap, namesSetElsewhere, readAsEntries, readAsMap, toMap, withMap } from "./namedValues";
import type { Type } from "./types";

/** A form shows the values of an empty schema as YAML. */
export const ANY_OBJECT: JsonObject = {};

interface Place {
  path: Path;
  label: string;
  allowsVariables?: boolean;
  /** Whether the values are written as a list of `{name, value}` even if there are none yet. */
  isList?: boolean;
  /** The fields of the schema that are not to be set here. */
  omitted?: string[];
  /** The values to offer for some of the fields. */
  suggestions?: Record<string, string[]>;
}

interface Described {
  schema: JsonObject;
  descriptors?: Descriptor[];
}

function FormAt({ path, ...props }: { path: Path } & Omit<SchemaFormProps, "namespace">): ReactNode {
  const { namespace, unparsed } = useEditing();
  const prefix = JSON.stringify(path);
  const texts = useMemo(() => unparsedUnder(unparsed, JSON.parse(prefix)), [unparsed, prefix]);
  return (
    <UnparsedContext value={texts}>
      <SchemaForm {...props} namespace={namespace} root={path} />
    </UnparsedContext>
  );
}

function withoutFields(schema: JsonObject, names: string[]): JsonObject {
  if (names.length === 0 || schema.properties === undefined) {
    return schema;
  }
  const required = textsAt(schema, "required").filter((name) => !names.includes(name));
  return { ...schema, properties: without(objectAt(schema, "properties"), names), required };
}

function withExamples(schema: JsonObject, suggestions: Record<string, string[]>): JsonObject {
  const declared = Object.entries(suggestions).filter(([name]) => isObject(valueAt(schema, ["properties", name])));
  return declared.reduce(
    (result, [name, values]) => withField(result, ["properties", name, "examples"], values),
    schema,
  );
}

/** Edits the values at a path, and keeps them a map or a list of `{name, value}`, as they were written. */
export function Properties({
  path,
  label,
  schema,
  descriptors,
  allowsVariables,
  isList,
  omitted = [],
  suggestions = {},
}: Place & Described): ReactNode {
  const { manifest, faults, change } = useEditing();
  const value = valueAt(manifest, path);
  const asList = Array.isArray(value) || (isList === true && value === undefined);
  const entries = listAt(value);
  const setElsewhere = namesSetElsewhere(entries);
  const hidden = JSON.stringify([...omitted, ...setElsewhere]);
  const offered = JSON.stringify(suggestions);
  const shownSchema = useMemo(
    () => withExamples(withoutFields(schema, JSON.parse(hidden)), JSON.parse(offered)),
    [schema, hidden, offered],
  );
  const own = faultsUnder(faults, path);
  const onChange = (next: Value): void => change(path, asList ? unlessEmpty(withMap(entries, objectAt(next))) : next);
  return (
    <RootReaderContext value={asList ? (typed) => readAsEntries(entries, typed) : readAsMap}>
      <FormAt
        path={path}
        label={label}
        schema={shownSchema}
        descriptors={descriptors}
        allowsVariables={allowsVariables}
        value={asList ? unlessEmpty(toMap(entries)) : value}
        faults={asList ? faultsInMap(entries, own) : own}
        onChange={onChange}
      />
      {setElsewhere.length > 0 && (
        <p className="muted">
          Taken from a parameter or another instance, as the YAML view shows: {setElsewhere.join(", ")}.
        </p>
      )}
    </RootReaderContext>
  );
}

interface SchemaQuery {
  data?: FormSchema;
  error: Error | null;
  refetch: () => unknown;
}

/** Shows the form of a schema that is being read. If it cannot be, the values can still be edited. */
export function LoadedProperties({ query, ...place }: Place & { query: SchemaQuery }): ReactNode {
  if (!query.data && !query.error) {
    return <Loading what="the form" />;
  }
  return (
    <>
      {!query.data && query.error && (
        <Failure title="Cannot read the schema" error={query.error} onRetry={query.refetch} />
      )}
      <Properties {...place} schema={query.data?.schema ?? ANY_OBJECT} descriptors={query.data?.descriptors.spec} />
    </>
  );
}

export function CapabilityProperties({ capability, ...place }: Place & { capability: string }): ReactNode {
  return <LoadedProperties {...place} query={useCapabilitySchema(capability)} />;
}

function DefinitionProperties({ definition, ...place }: Place & { definition: JsonObject }): ReactNode {
  return <LoadedProperties {...place} query={useDefinitionSchema(definition)} />;
}

function PropertiesOfType({ type, ...place }: Place & { type: Type | undefined }): ReactNode {
  if (type?.capability) {
    return <CapabilityProperties {...place} capability={type.capability} />;
  }
  if (type?.definition) {
    return <DefinitionProperties {...place} definition={type.definition} />;
  }
  return <Properties {...place} schema={ANY_OBJECT} />;
}

/** Edits the properties of something that has a type. */
export function TypedProperties({
  type,
  isPending,
  ...place
}: Place & { type: Type | undefined; isPending: boolean }): ReactNode {
  if (isPending) {
    return <Loading what="the form" />;
  }
  const note = type ? type.description : "No definition of this type is known here.";
  return (
    <>
      {note && <p className="muted">{note}</p>}
      <PropertiesOfType key={`${type?.namespace}/${type?.name}`} {...place} type={type} />
    </>
  );
}

interface FieldsProps extends Described {
  path: Path;
  label: string;
}

/** Edits those fields of an object that a schema has, and leaves its others alone. */
export function Fields({ path, label, schema, descriptors }: FieldsProps): ReactNode {
  const { manifest, faults, change } = useEditing();
  const names = Object.keys(objectAt(schema, "properties"));
  const value = only(objectAt(manifest, ...path), names);
  function onChange(next: Value): void {
    for (const name of names.filter((each) => valueAt(next, [each]) !== value[each])) {
      change([...path, name], valueAt(next, [name]));
    }
  }
  return (
    <FormAt
      path={path}
      label={label}
      schema={schema}
      descriptors={descriptors}
      value={value}
      faults={faultsUnder(faults, path).filter(({ path: [first] }) => names.includes(String(first)))}
      onChange={onChange}
    />
  );
}

/** The same for fields that are seldom needed. */
export function FoldedFields(props: FieldsProps): ReactNode {
  const { manifest, faults } = useEditing();
  const names = Object.keys(objectAt(props.schema, "properties"));
  const faultCount = names.flatMap((name) => faultsUnder(faults, [...props.path, name])).length;
  const isSet = names.some((name) => valueAt(manifest, [...props.path, name]) !== undefined);
  const title = (
    <>
      {props.label} {isSet && <span className="muted">(set)</span>}
    </>
  );
  return (
    <Fold title={title} faultCount={faultCount}>
      <Fields {...props} />
    </Fold>
  );
}
