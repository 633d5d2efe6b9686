import type { GlobalRule, Rule, Rules } from "@scallion/runtime";
import { type Haul, Limit, Lines, upsert } from "@scallion/runtime/memory";
import type { MemoryJob } from "./job.ts";

/** The due jobs of one task. */
class TaskLines {
  readonly limit = new Limit();
  readonly plain = new Lines<MemoryJob>();
  readonly ranked = new Lines<MemoryJob>();
  /** When a ranked job of it last started, in turns. */
  served = 0;
}

interface Candidate {
  readonly item: MemoryJob;
  readonly priority: number;
  readonly served: number;
}

/** A job that has been taken, and counts against its limits until it is released. */
export interface Taken {
  readonly job: MemoryJob;
  readonly limited: boolean;
  release(): void;
}

const isAnySet = (rule: Rule) => Object.values(rule).some((limit) => limit !== undefined);

/**
 * The jobs that are due, and which goes next. The best priority goes first. Within it, the plain jobs of all tasks
 * together and each task's other jobs get equal shares.
 */
export class Backlog {
  /** Keys, with "" for the whole queue. */
  readonly paused = new Set<string>();
  readonly #tasks = new Map<string, TaskLines>();
  readonly #limit = new Limit();
  #turn = 0;
  #plainServed = 0;

  /** The tasks that have any. */
  get names(): string[] {
    return [...this.#tasks].flatMap(([name, { plain, ranked }]) => (plain.isEmpty && ranked.isEmpty ? [] : name));
  }

  linesOf(job: MemoryJob): Lines<MemoryJob> {
    const task = this.#taskOf(job);
    return job.plain ? task.plain : task.ranked;
  }

  /** Takes jobs one by one, for as long as the haul has room and the limits allow. */
  *take(rules: Rules, limits: GlobalRule, haul: Haul): Generator<Taken, void> {
    while (!haul.full && !this.paused.has("")) {
      const job = this.#choose(rules, haul);
      if (!job || !this.#limit.admits(limits, haul)) return;
      const rule = rules[job.name] as Rule;
      const limited =
        isAnySet(limits) || isAnySet(job.plain ? { rate: rule.rate, globalConcurrency: rule.globalConcurrency } : rule);
      if (limited) haul.tighten();
      if (!haul.full) yield { job, limited, release: this.#start(job, rule, limits, haul.now) };
    }
  }

  #taskOf({ name }: MemoryJob): TaskLines {
    return upsert(this.#tasks, name, () => new TaskLines());
  }

  #choose(rules: Rules, haul: Haul): MemoryJob | undefined {
    const candidates: Candidate[] = [];
    for (const [name, task] of this.#tasks) {
      if (!Object.hasOwn(rules, name)) continue;
      const rule = rules[name] as Rule;
      const plain = task.plain.peek(rule, haul);
      const ranked = task.ranked.peek(rule, haul, (key) => this.paused.has(key));
      if (!(plain ?? ranked) || !task.limit.admits(rule, haul)) continue;
      if (plain) candidates.push({ ...plain, served: this.#plainServed });
      if (ranked) candidates.push({ ...ranked, served: task.served });
    }
    return candidates.sort((a, b) => b.priority - a.priority || a.served - b.served || a.item.rank - b.item.rank)[0]
      ?.item;
  }

  #start(job: MemoryJob, rule: Rule, limits: GlobalRule, now: number): () => void {
    const task = this.#taskOf(job);
    if (job.plain) this.#plainServed = ++this.#turn;
    else task.served = ++this.#turn;
    this.#limit.start(limits, now);
    task.limit.start(rule, now);
    const freeKey = this.linesOf(job).start(job, rule, now);
    return () => {
      this.#limit.running--;
      task.limit.running--;
      freeKey();
    };
  }
}
