// RJSF's registry, with this console's fields and templates.
//
// RJSF's `Form` is not used. It keeps a copy of the value, into which it writes defaults and from which it drops the
// fields of other branches. Nor does RJSF resolve schemas here, since it has no limit on that work.
import ArrayField from "@rjsf/core/lib/components/fields/ArrayField.js";
import ObjectField from "@rjsf/core/lib/components/fields/ObjectField.js";
import {
  englishStringTranslator,
  type FieldProps,
  type ObjectFieldTemplateProps,
  type Registry,
  type SchemaUtilsType,
} from "@rjsf/utils";
import { type ReactNode, use } from "react";
import type { JsonObject } from "../api/resources";
import { Field } from "./Field";
import { ItemTemplate, ListTemplate, ListTitleContext } from "./ListItems";

function PropertyField({ schema, fieldPathId, required }: FieldProps): ReactNode {
  return <Field schema={schema as JsonObject} path={fieldPathId.path} isRequired={required} />;
}

function ItemField({ schema, fieldPathId: { path } }: FieldProps): ReactNode {
  const title = `${use(ListTitleContext)} ${Number(path.at(-1)) + 1}`;
  return <Field schema={schema as JsonObject} path={path} title={title} isMember />;
}

function ObjectTemplate({ properties }: ObjectFieldTemplateProps): ReactNode {
  return properties.map(({ content }) => content);
}

/** All that the two fields ask of a schema, which reaches them resolved. */
const schemaUtils: Partial<SchemaUtilsType> = {
  retrieveSchema: (schema) => schema,
  getDefaultFormState: () => undefined,
  getDisplayLabel: () => true,
  isMultiSelect: () => false,
  isFilesArray: () => false,
};

const templates: Partial<Registry["templates"]> = {
  ObjectFieldTemplate: ObjectTemplate,
  ArrayFieldTemplate: ListTemplate,
  ArrayFieldItemTemplate: ItemTemplate,
};

export const registry: Registry = {
  fields: { ObjectField, ArrayField, SchemaField: PropertyField, ArraySchemaField: ItemField },
  templates: templates as Registry["templates"],
  widgets: {},
  schemaUtils: schemaUtils as SchemaUtilsType,
  rootSchema: {},
  formContext: {},
  translateString: englishStringTranslator,
  globalFormOptions: { idPrefix: "form", idSeparator: "_" },
};
