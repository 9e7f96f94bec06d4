// One node of the graph. Its properties are plain values, so that it is drawn again only when it has changed.
import { memo, type ReactNode } from "react";
import type { Tone } from "../../ui";
import { SIGNS } from "../HealthIcon";
import { NODE_HEIGHT, NODE_WIDTH } from "./layout";

const MAX_NAME_LETTERS = 19;
const MAX_CAPTION_LETTERS = 28;
const MIN_KIND_LETTERS = 8;
const SEPARATOR = " · ";
const TEXT_START = 36;

interface Props {
  id: string;
  kind: string;
  name: string;
  tone: Tone;
  word: string;
  x: number;
  y: number;
  level: number;
  position: number;
  siblings: number;
  childCount: number;
  isOpen: boolean;
  isSelected: boolean;
  isTabStop: boolean;
}

/** Leaves out the middle, since generated names differ at their ends. */
function shortened(text: string, limit: number): string {
  const half = Math.floor((limit - 1) / 2);
  return text.length > limit ? `${text.slice(0, half)}…${text.slice(-half)}` : text;
}

/** The health matters more than the kind, which is cut short or left out if both do not fit. */
function captionStart(kind: string, word: string): string {
  const room = MAX_CAPTION_LETTERS - word.length - SEPARATOR.length;
  if (kind.length <= room) {
    return kind + SEPARATOR;
  }
  return room < MIN_KIND_LETTERS ? "" : `${kind.slice(0, room - 1)}…${SEPARATOR}`;
}

export const NodeShape = memo(function NodeShape(props: Props): ReactNode {
  const { kind, name, tone, word, childCount, isOpen } = props;
  return (
    <g
      className={`graph-node ${tone}`}
      transform={`translate(${props.x} ${props.y})`}
      data-id={props.id}
      role="treeitem"
      tabIndex={props.isTabStop ? 0 : -1}
      aria-level={props.level}
      aria-posinset={props.position}
      aria-setsize={props.siblings}
      aria-selected={props.isSelected}
      aria-expanded={childCount > 0 ? isOpen : undefined}
    >
      <title>{`${kind} ${name}: ${word}`}</title>
      {kind === "Group" && <rect className="graph-box" x={4} y={4} width={NODE_WIDTH} height={NODE_HEIGHT} rx={8} />}
      <rect className="graph-box" width={NODE_WIDTH} height={NODE_HEIGHT} rx={8} />
      <path className="health-sign" transform="translate(11 16)" d={SIGNS[tone]} />
      <text className="graph-name" x={TEXT_START} y={21}>
        {shortened(name, MAX_NAME_LETTERS)}
      </text>
      <text className="graph-caption" x={TEXT_START} y={37}>
        {captionStart(kind, word)}
        <tspan>{shortened(word, MAX_CAPTION_LETTERS)}</tspan>
      </text>
      {childCount > 0 && props.level > 1 && (
        <g className="graph-fold" transform={`translate(${NODE_WIDTH} ${NODE_HEIGHT / 2})`}>
          <rect x={-9} y={-9} width={isOpen ? 18 : 19 + 7 * String(childCount).length} height={18} rx={9} />
          <text x={-4} y={4}>
            {isOpen ? "−" : `+${childCount}`}
          </text>
        </g>
      )}
    </g>
  );
});
