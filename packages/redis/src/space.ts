import { StoreError } from "@scallion/kernel";
import { type Call, once, TOKEN_TTL } from "@scallion/runtime";
import type { Link, Payloads } from "./link.ts";
import { sources } from "./lua.generated.ts";
import { type LuaList, list, type Script, script } from "./script.ts";

/** The layout that this code writes, and the oldest code that can read it. */
export interface Format {
  readonly format: number;
  readonly oldestReader: number;
}

interface Probe {
  oldestReader: number;
  version?: string;
  appendOnly?: string;
  maxMemory?: string;
  evictionPolicy?: string;
}

export type WithCall<Args> = Args & { readonly call: Call };

export interface ShelfArgs {
  readonly cursor: number;
  readonly ids: readonly string[] | undefined;
}

export interface ShelfPage<Letter> {
  readonly letters: LuaList<Letter & { cursor: number }>;
  readonly cursor?: number;
}

const probe = script<Format, Probe>("probes", [], sources.open);
const retire = script<{ tokens: readonly string[]; ttl: number }, true>("moves", [], sources.retire);
const warned = new WeakSet<Link>();

/** The keys of one queue, stream or group. The server and the format are checked before the first call. */
export class Space {
  readonly link: Link;
  readonly base: string;
  readonly open: () => Promise<void>;
  readonly #common: object;

  private constructor(link: Link, base: string, common: object, open: () => Promise<void>) {
    this.link = link;
    this.base = base;
    this.#common = common;
    this.open = open;
  }

  /** `common` joins the arguments of every script. */
  static at(link: Link, base: string, format: Format, common: object = {}): Space {
    const open = async () => check(link, base, format, await link.courier.greet(link.run(probe, base, format)));
    return new Space(link, base, common, once(open));
  }

  /** A part of this space, which its format covers. */
  within(base: string, common: object): Space {
    return new Space(this.link, base, { ...this.#common, ...common }, this.open);
  }

  /** One try, for the worker's loops, which do their own resending. */
  try<Args, Reply>(script: Script<Args, Reply>, args: Args): Promise<Reply> {
    return this.link.courier.try(this.#run(script, args));
  }

  /** Runs a script that is safe to repeat as it is. */
  async read<Args, Reply>(script: Script<Args, Reply>, args: Args, payloads?: Payloads): Promise<Reply> {
    await this.open();
    return this.link.courier.read(() => this.#run(script, args, payloads));
  }

  /** Runs a script that uses `once`. */
  async write<Args, Reply>(script: Script<WithCall<Args>, Reply>, args: Args, payloads?: Payloads): Promise<Reply> {
    await this.open();
    const { link } = this;
    return await link.courier.write((call) => this.#run(script, { call: link.receipt(call), ...args }, payloads));
  }

  /** The sends that these tokens guard are on record elsewhere, so the tokens need only outlast a straggler. */
  async retire(tokens: readonly string[]): Promise<void> {
    await this.read(retire, { tokens, ttl: TOKEN_TTL.retired });
  }

  /** Pages through a script that uses `read_shelf`. */
  async *readShelf<Letter, Opened>(
    script: Script<ShelfArgs, ShelfPage<Letter>>,
    ids: readonly string[] | undefined,
    toRecord: (letter: Letter & { cursor: number }) => Opened,
    after = 0,
  ): AsyncIterable<readonly Opened[]> {
    for (let cursor: number | undefined = after; cursor !== undefined; ) {
      const page: ShelfPage<Letter> = await this.read(script, { cursor, ids });
      yield list(page.letters).map(toRecord);
      cursor = page.cursor;
    }
  }

  #run<Args, Reply>(script: Script<Args, Reply>, args: Args, payloads?: Payloads): Promise<Reply> {
    return this.link.run(script, this.base, { ...args, ...this.#common }, payloads);
  }
}

function check(link: Link, base: string, { format }: Format, found: Probe): void {
  if (Number.parseInt(found.version ?? "7", 10) < 7)
    throw new StoreError(`Scallion needs Redis 7 or later, not ${found.version}`);
  if (found.oldestReader > format) {
    throw new StoreError(
      `The data under ${base} needs a reader of format ${found.oldestReader}, and this is ${format}. Upgrade Scallion`,
    );
  }
  if (warned.has(link)) return;
  warned.add(link);
  if (found.appendOnly === "0")
    link.logger.warn("Redis has appendonly off, so a restart loses work. Set appendonly yes");
  if (Number(found.maxMemory) > 0 && found.evictionPolicy !== "noeviction") {
    link.logger.warn(
      `Redis evicts keys when it is full (${found.evictionPolicy}), which loses work. Set maxmemory-policy noeviction`,
    );
  }
}
