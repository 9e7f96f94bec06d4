// RJSF's field for one level of an object or a list. It renders each child with the registry's `SchemaField`.
import { type RJSFSchema, toFieldPathId } from "@rjsf/utils";
import type { ReactNode } from "react";
import type { JsonObject } from "../api/resources";
import { useForm } from "./context";
import type { Path } from "./paths";

/** The positions of a list's items. An item that has just been added has none. */
export type Positions = (number | undefined)[];

interface Props {
  field: "ObjectField" | "ArrayField";
  path: Path;
  schema: JsonObject;
  positions?: Positions;
  onRearrange?: (positions: Positions) => void;
}

function ignore(): void {}

export function RjsfField({ field, path, schema, positions, onRearrange = ignore }: Props): ReactNode {
  const { registry } = useForm();
  const Component = registry.fields[field];
  return (
    Component && (
      <Component
        name=""
        schema={schema as RJSFSchema}
        uiSchema={{}}
        formData={positions}
        fieldPathId={toFieldPathId("", registry.globalFormOptions, path)}
        registry={registry}
        onChange={onRearrange}
        onBlur={ignore}
        onFocus={ignore}
      />
    )
  );
}
