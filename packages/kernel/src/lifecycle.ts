import type { Plugin } from "./plugin.ts";

interface Life {
  users: number;
  /** The latest `start` or `stop`, which the next one waits for. */
  transition: Promise<unknown>;
}

const lives = new WeakMap<Plugin, Life>();

/** The plugins that one worker has started. A plugin that several workers share starts and stops once. */
export class Lifecycle {
  readonly #started: Plugin[] = [];

  /** Starts, in order, those of `plugins` that this worker has not started yet. */
  async start(plugins: Iterable<Plugin>): Promise<void> {
    for (const plugin of plugins) {
      if (this.#started.includes(plugin)) continue;
      const life = lives.get(plugin) ?? { users: 0, transition: Promise.resolve() };
      lives.set(plugin, life);
      const start = () => plugin.start?.();
      if (life.users++ === 0) life.transition = life.transition.then(start, start);
      try {
        await life.transition;
      } catch (error) {
        life.users--;
        throw error;
      }
      this.#started.push(plugin);
    }
  }

  /** Stops them in reverse order. One that throws does not keep the rest from stopping. */
  async stop(onError: (error: unknown) => void): Promise<void> {
    for (const plugin of this.#started.splice(0).reverse()) {
      const life = lives.get(plugin) as Life;
      if (--life.users > 0) continue;
      life.transition = life.transition.then(() => plugin.stop?.()).catch(onError);
      await life.transition;
    }
  }
}
