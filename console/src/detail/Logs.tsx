// The end of a container's log.
import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useLayoutEffect, useRef, useState } from "react";
import { send } from "../api/http";
import { useGet, useRefusal } from "../api/queries";
import { objectPath } from "../api/resources";
import { Button, Loaded } from "../ui";
import { containersOf, PODS, type Pod } from "./pods";

const TAILS = [100, 500, 2000];
const MAX_BYTES = 1 << 20;
const FOLLOW_INTERVAL_MS = 3000;
/** The log follows its end while it is scrolled to within this many pixels of it. */
const END_MARGIN = 24;
// biome-ignore lint/suspicious/noControlCharactersInRegex: A terminal's colour codes begin with the escape character.
const TERMINAL_CODES = /\u001b\[[\d;?]*[A-Za-z]/g;

interface Log {
  text: string;
  isCut: boolean;
}

async function readLog(path: string): Promise<Log> {
  const response = await send(path, { accept: "*/*" });
  const bytes = await response.arrayBuffer();
  return { text: new TextDecoder().decode(bytes).replace(TERMINAL_CODES, ""), isCut: bytes.byteLength >= MAX_BYTES };
}

function LogText({ text, isCut }: Log): ReactNode {
  const element = useRef<HTMLDivElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (text && isAtEnd.current) element.current?.scrollTo(0, element.current.scrollHeight);
  }, [text]);
  if (!text) {
    return <p className="muted">The container has written nothing.</p>;
  }
  return (
    <>
      <div
        ref={element}
        className="detail-log"
        role="log"
        aria-label="Log"
        aria-live="off"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: The keyboard has to be able to scroll it.
        tabIndex={0}
        onScroll={({ currentTarget: log }) => {
          isAtEnd.current = log.scrollHeight - log.scrollTop - log.clientHeight < END_MARGIN;
        }}
      >
        <pre>{text}</pre>
      </div>
      {isCut && <p className="muted">These lines take more than 1 MiB, so the latest are missing. Choose fewer.</p>}
    </>
  );
}

function ContainerLog({ podPath, containers }: { podPath: string; containers: string[] }): ReactNode {
  const [container, setContainer] = useState(containers[0] ?? "");
  const [tailLines, setTailLines] = useState(String(TAILS[0]));
  const [isPrevious, setPrevious] = useState(false);
  const [isFollowing, setFollowing] = useState(false);
  const options = { container, tailLines, limitBytes: String(MAX_BYTES), previous: String(isPrevious) };
  const path = `${podPath}/log?${new URLSearchParams(options)}`;
  const query = useQuery({
    queryKey: [path],
    queryFn: () => readLog(path),
    gcTime: 0,
    retry: false,
    refetchOnWindowFocus: false,
    refetchInterval: isFollowing && FOLLOW_INTERVAL_MS,
  });
  return (
    <>
      <div className="row">
        <select aria-label="Container" value={container} onChange={({ target }) => setContainer(target.value)}>
          {containers.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
        <select aria-label="Lines" value={tailLines} onChange={({ target }) => setTailLines(target.value)}>
          {TAILS.map((count) => (
            <option key={count} value={count}>
              Last {count} lines
            </option>
          ))}
        </select>
        <Button onClick={() => query.refetch()}>Refresh</Button>
      </div>
      <div className="row">
        <label className="row">
          <input type="checkbox" checked={isPrevious} onChange={() => setPrevious(!isPrevious)} />
          Before the last restart
        </label>
        <label className="row">
          <input type="checkbox" checked={isFollowing} onChange={() => setFollowing(!isFollowing)} />
          Follow
        </label>
      </div>
      <Loaded query={query} what="the log">
        {(log) => <LogText key={path} {...log} />}
      </Loaded>
    </>
  );
}

export function Logs({ namespace, name }: { namespace: string; name: string }): ReactNode {
  const refusal = useRefusal({ verb: "get", resource: PODS, subresource: "log", namespace, name });
  const podPath = objectPath(PODS, namespace, name);
  const pod = useGet<Pod>(podPath);
  return (
    <section aria-label="Logs">
      <h3>Logs</h3>
      {refusal ? (
        <p className="muted">{refusal}</p>
      ) : (
        <Loaded query={pod} what="the pod">
          {(found) => <ContainerLog podPath={podPath} containers={containersOf(found)} />}
        </Loaded>
      )}
    </section>
  );
}
