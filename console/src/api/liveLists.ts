// Lists that follow the cluster. All share one connection, because a browser allows only six to a host.
import { ApiError, request, send } from "./http";
import { collectionPath, type KubeObject, type List, type Resource } from "./resources";

const PAGE_SIZE = 500;
const MAX_OBJECTS = 20_000;
const MAX_PAUSE_MS = 15_000;
const MIN_PAUSE_MS = 1000;

export interface LiveState<T> {
  items: T[];
  /** The kinds that the cluster refuses to list, each with its answer. */
  refusals: Map<Resource, ApiError>;
  /** Why the items may be out of date. */
  failure?: Error;
}

interface WatchEvent {
  source: number;
  type: string;
  object: KubeObject & { code?: number; message?: string };
}

interface Source<T> {
  resource: Resource;
  path: string;
  resourceVersion: string;
  items: Map<string, T>;
}

export interface Following<T> {
  resources: Resource[];
  namespace: string | undefined;
  /** Only this much of each object is kept. */
  summarize: (resource: Resource, object: KubeObject) => T;
  /** This is told of each change, with a function that gives the state. */
  onChange: (state: () => LiveState<T>) => void;
  signal: AbortSignal;
}

function keyOf({ metadata }: KubeObject): string {
  return `${metadata.namespace}/${metadata.name}`;
}

async function list<T>(resource: Resource, { namespace, summarize, signal }: Following<T>): Promise<Source<T>> {
  const source = {
    resource,
    path: collectionPath(resource, namespace),
    resourceVersion: "",
    items: new Map<string, T>(),
  };
  let next = "";
  do {
    signal.throwIfAborted();
    const page = await request<List<KubeObject>>(
      `${source.path}?limit=${PAGE_SIZE}&continue=${encodeURIComponent(next)}`,
    );
    for (const object of page.items) {
      source.items.set(keyOf(object), summarize(resource, object));
    }
    source.resourceVersion = page.metadata.resourceVersion ?? "";
    next = page.metadata.continue ?? "";
    if (next && source.items.size >= MAX_OBJECTS) {
      throw new ApiError(413, `There are more than ${MAX_OBJECTS} ${resource.plural}. Choose a namespace.`);
    }
  } while (next);
  return source;
}

async function* linesOf(response: Response): AsyncGenerator<string> {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let read = await reader?.read(); read && !read.done; read = await reader?.read()) {
    const lines = (unfinished + read.value).split("\n");
    unfinished = lines.pop() ?? "";
    yield* lines.filter(Boolean);
  }
}

/** Applies changes to the sources until the server ends the watch. */
async function watch<T>(sources: Source<T>[], following: Following<T>, report: () => void): Promise<void> {
  const paths = sources.map((each) => `${each.path}?resourceVersion=${each.resourceVersion}`);
  const response = await send("watch", { method: "POST", body: { paths }, signal: following.signal });
  for await (const line of linesOf(response)) {
    const { source: index, type, object }: WatchEvent = JSON.parse(line);
    const source = sources[index];
    if (type === "ERROR" || !source) {
      throw new ApiError(object.code ?? 500, object.message ?? "The watch has failed.");
    }
    source.resourceVersion = object.metadata.resourceVersion ?? source.resourceVersion;
    if (type === "DELETED") {
      source.items.delete(keyOf(object));
    } else if (type !== "BOOKMARK") {
      source.items.set(keyOf(object), following.summarize(source.resource, object));
    }
    report();
  }
}

function pause(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** Lists and watches until the signal is aborted. After a failure it lists again, and the earlier items stay meanwhile. */
export async function follow<T>(following: Following<T>): Promise<void> {
  let sources: Source<T>[] = [];
  let refusals = new Map<Resource, ApiError>();
  let failures = 0;
  const report = (failure?: Error): void =>
    following.onChange(() => ({ items: sources.flatMap((source) => [...source.items.values()]), refusals, failure }));
  while (!following.signal.aborted) {
    try {
      const refused = new Map<Resource, ApiError>();
      const lists = following.resources.map((resource) =>
        list(resource, following).catch((error) => {
          if (!(error instanceof ApiError && [403, 404, 413].includes(error.code))) throw error;
          refused.set(resource, error);
          return [];
        }),
      );
      sources = (await Promise.all(lists)).flat();
      refusals = refused;
      report();
      while (sources.length > 0) {
        await watch(sources, following, report);
        failures = 0;
        await pause(MIN_PAUSE_MS);
      }
      return;
    } catch (error) {
      const isExpired = error instanceof ApiError && error.code === 410;
      if (!isExpired && error instanceof Error) {
        report(error);
      }
      await pause(Math.min(MAX_PAUSE_MS, MIN_PAUSE_MS * 2 ** failures));
      failures += 1;
    }
  }
}
