// The fields of an object.
import { type ReactNode, use } from "react";
import type { Json } from "../api/resources";
import { AllowanceContext, useForm } from "./context";
import { Entries } from "./Entries";
import { faultsAt, faultsWithin } from "./faults";
import { areDependenciesMet, type Hint, NO_HINT } from "./hints";
import { layoutOf } from "./layout";
import { Faults, PAGE_SIZE, usePages } from "./parts";
import { childOf, type Path } from "./paths";
import { RjsfField } from "./RjsfField";
import { Section } from "./Section";
import { childSchema, needsValue, type Shape } from "./shape";

interface Props {
  path: Path;
  title: string;
  shape: Shape;
  hint: Hint;
  value: Json | undefined;
}

function DeclaredFields({ path, shape, names }: Props & { names: string[] }): ReactNode {
  const form = useForm();
  const [shown, more] = usePages(names, (name) => faultsWithin(form.faults, [...path, name]).length > 0);
  const properties = Object.fromEntries(shown.map((name) => [name, childSchema(form.schema, shape, name)]));
  const required = shown.filter((name) => needsValue(form.schema, shape, name));
  return (
    <>
      <RjsfField field="ObjectField" path={path} schema={{ type: "object", properties, required }} />
      {more}
    </>
  );
}

function Group({ groupTitle, ...props }: Props & { groupTitle: string; names: string[] }): ReactNode {
  const { path, value, names } = props;
  const form = useForm();
  const count = names.filter((name) => childOf(value, name) !== undefined).length;
  return (
    <Section
      heading={{ title: groupTitle, isRequired: false }}
      summary={count > 0 ? `${count} set` : ""}
      faults={names.flatMap((name) => faultsWithin(form.faults, [...path, name]))}
      startsOpen={false}
      size={names.length}
    >
      <DeclaredFields {...props} />
    </Section>
  );
}

export function ObjectFields(props: Props): ReactNode {
  const { path, title, shape, hint, value } = props;
  const form = useForm();
  const allowance = use(AllowanceContext);
  const layout = layoutOf(shape, hint, value, {
    isRequired: (name) => needsValue(form.schema, shape, name),
    isActive: (name) => areDependenciesMet(hint.fields.get(name) ?? NO_HINT, [...path, name], form.settingAt),
  });
  const groups = [...layout.groups].slice(0, PAGE_SIZE);
  // The fields of further groups are shown without them.
  const plain = [...layout.plain, ...[...layout.groups.values()].slice(PAGE_SIZE).flat()];
  const direct = [...plain, ...layout.others];
  const all = [...direct, ...groups.flatMap(([, names]) => names), ...layout.inactive];
  const mayOpen = direct.filter((name) => shape.required.has(name) || typeof childOf(value, name) === "object");
  const isMap = shape.others === "described" || shape.others === "accepted";
  return (
    <AllowanceContext value={(allowance - Math.min(direct.length, PAGE_SIZE)) / Math.max(mayOpen.length, 1)}>
      <Faults faults={faultsAt(form.faults, path, all)} path={path} />
      {all.length === 0 && !isMap && <p className="muted">There is nothing to fill in.</p>}
      <DeclaredFields {...props} names={plain} />
      {groups.map(([groupTitle, names]) => (
        <Group key={groupTitle} {...props} groupTitle={groupTitle} names={names} />
      ))}
      {layout.inactive.length > 0 && (
        <Group {...props} groupTitle="Fields that do not apply now" names={layout.inactive} />
      )}
      <Entries path={path} title={title} shape={shape} value={value} names={layout.others} />
    </AllowanceContext>
  );
}
