import { type Logger, NotFoundError } from "@scallion/kernel";
import { createQueue, type Queue } from "@scallion/queue";
import { Engine, orNothing, type Server } from "@scallion/runtime";
import { type Broker, createBroker } from "@scallion/streams";
import { createWorkflows, type Workflows } from "@scallion/workflow";
import type { App } from "../app.ts";
import { inspect, type WorkTree } from "../inspect.ts";
import { openLineage } from "../lineage/stores.ts";
import type { ServerSettings } from "./options.ts";
import { isWithin, labelOf, noServer, nothingCalled, type Place, placeOf, type Scope } from "./places.ts";

/** A queue or a schema, and the engine that reaches it. */
export type WorkSource =
  | { readonly kind: "task"; readonly source: string; readonly engine: Queue }
  | { readonly kind: "workflow"; readonly source: string; readonly engine: Workflows };

/** All the queues, or all the schemas. */
export interface Family {
  readonly kind: WorkSource["kind"];
  readonly server: Server | undefined;
  /** The one that an app uses unless it says otherwise. */
  readonly usual: string;
  /** Those that are there. */
  names(): Promise<readonly string[]>;
  /** The one that the operator was given, whether or not it is set up. Until it is, it holds no work. */
  readonly given?: string;
  open(name: string): WorkSource;
}

const quiet: Logger = { debug() {}, info() {}, warn() {}, error() {} };

interface Parts {
  readonly families: readonly Family[];
  readonly broker: Broker | undefined;
  /** `homes` are the queues and the schema that the tree may reach into. */
  trace(root: Place & { id: string }, homes: readonly WorkSource[]): Promise<WorkTree>;
  close(): Promise<void>;
}

const whereIs = ({ kind, source }: Place) => ({ kind, ...(kind !== "workflow" && { queue: source }) });

/** Every place that an operator can see. */
export class Sources {
  readonly trace: Parts["trace"];
  readonly close: Parts["close"];
  readonly #families: readonly Family[];
  readonly #broker: Broker | undefined;

  private constructor({ families, broker, trace, close }: Parts) {
    this.trace = trace;
    this.close = close;
    this.#families = families;
    this.#broker = broker;
  }

  static onServers({ redis, prefix, postgres, schema, ...rest }: ServerSettings): Sources {
    const shared = { ...rest, logger: quiet };
    const owned = new Map<string, Queue | Workflows | Broker>();
    const family = (kind: Family["kind"], usual: string, make: (name: string) => Queue | Workflows): Family => {
      const open = (source: string) => {
        const engine = owned.get(`${kind} ${source}`) ?? make(source);
        owned.set(`${kind} ${source}`, engine);
        return { kind, source, engine } as WorkSource;
      };
      const server = open(usual).engine.server as Server;
      return { kind, server, usual, open, names: () => server.sources() };
    };

    const families: Family[] = [];
    if (redis !== undefined) {
      families.push(family("task", "default", (name) => createQueue({ ...shared, redis, prefix, name } as never)));
      owned.set("broker", createBroker({ ...shared, redis, prefix } as never));
    }
    if (postgres !== undefined) {
      const schemas = family("workflow", schema ?? "scallion", (name) =>
        // Looking must never create a schema, or move one to a format that its workers do not have yet.
        createWorkflows({ ...shared, postgres, schema: name, migrate: false } as never),
      );
      const names = async () => (await schemas.names()).filter((name) => name === schema);
      families.push(schema === undefined ? schemas : { ...schemas, names, given: schema });
    }
    const broker = owned.get("broker") as Broker | undefined;
    const lineage = broker && openLineage({ ...shared, redis, prefix } as never, 0);
    return new Sources({
      families,
      broker,
      trace(root, homes) {
        const queues = homes.flatMap((home) => (home.kind === "task" ? home.engine : []));
        const workflows = homes.find((home) => home.kind === "workflow")?.engine;
        return inspect({ queues, workflows, broker, lineage }, root.id, whereIs(root));
      },
      async close() {
        await Promise.all([Engine.closeAll([...owned.values()], undefined), lineage?.close()]);
      },
    });
  }

  static ofApp(app: App): Sources {
    const only = (source: WorkSource): Family => ({
      kind: source.kind,
      server: source.engine.server,
      usual: source.source,
      names: async () => [source.source],
      open(name) {
        if (name === source.source) return source;
        throw new NotFoundError(`This app has no ${labelOf({ kind: source.kind, source: name })}`);
      },
    });
    const families = [
      orNothing(() => only({ kind: "task", source: app.queue.name, engine: app.queue })),
      orNothing(() => only({ kind: "workflow", source: app.workflows.schema, engine: app.workflows })),
    ];
    return new Sources({
      families: families.filter((family) => family !== undefined),
      broker: orNothing(() => app.broker),
      trace: (root) => app.inspect(root.id, whereIs(root)),
      close: async () => {},
    });
  }

  /** Those that `scope` takes in. It throws if that asks for a kind of work whose server was not given. */
  families({ kind, group }: Scope): Family[] {
    if (group !== undefined || kind === "message") return [];
    const found = this.#families.filter((family) => (kind ?? family.kind) === family.kind);
    if (kind !== undefined && found.length === 0) throw noServer(kind);
    return found;
  }

  /** The broker, if `scope` takes in streams. */
  broker({ kind, group }: Scope): Broker | undefined {
    const wanted = kind === "message" || (kind === undefined && group !== undefined);
    if (wanted && !this.#broker) throw noServer("message");
    return wanted || kind === undefined ? this.#broker : undefined;
  }

  /** The queues and schemas within `scope`. A name that nothing has is an error, and not an empty list. */
  async work(scope: Scope): Promise<WorkSource[]> {
    const found = (await Promise.all(this.families(scope).map((family) => membersOf(family, scope)))).flat();
    if (found.length === 0 && (scope.source ?? scope.group) !== undefined && (await this.groups(scope)).length === 0)
      throw nothingCalled(scope);
    return found;
  }

  /** The consumer groups within `scope`. A stream that has none is one place, with no group. */
  async groups(scope: Scope): Promise<Place[]> {
    const rows = (await this.broker(scope)?.stats()) ?? [];
    return rows
      .map(({ stream, group }) => placeOf({ kind: "message", source: stream, group }))
      .filter((place) => isWithin(place, scope));
  }

  async streams(scope: Scope): Promise<string[]> {
    return [...new Set((await this.groups(scope)).map(({ source }) => source))];
  }

  /** The queues, and the one schema, that a tree from `root` may reach into. What is out of reach is left out. */
  async around(root: Place): Promise<WorkSource[]> {
    const scopeOf = ({ kind }: Family) => (kind === "workflow" && root.kind === kind ? root : {});
    return (await gather(this.#families.map((family) => membersOf(family, scopeOf(family) as Scope)))).found;
  }
}

export async function membersOf(family: Family, { source }: Scope): Promise<WorkSource[]> {
  return (await family.names()).filter((name) => (source ?? name) === name).map(family.open);
}

/** The family as it ought to be, for reports that must say what is missing. */
export const expected = ({ given, ...family }: Family): Family =>
  given === undefined ? family : { ...family, names: async () => [given] };

/** Runs each, so that one that fails hides none of the others. */
export async function gather<T>(calls: ReadonlyArray<Promise<readonly T[]>>): Promise<{ found: T[]; errors: Error[] }> {
  const settled = await Promise.allSettled(calls);
  return {
    found: settled.flatMap((each) => (each.status === "fulfilled" ? each.value : [])),
    errors: settled.flatMap((each) => (each.status === "rejected" ? [each.reason as Error] : [])),
  };
}
