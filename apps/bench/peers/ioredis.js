// A hand-written loop with no retries and no recovery. It reads 100 entries at a time, and acknowledges each one
// at concurrency 1, or all 100 in one command.
import { Redis } from "ioredis";

export async function connect({ redis, concurrency }) {
  const client = new Redis(redis, { enableAutoPipelining: true });
  await client.xgroup("CREATE", "work", "workers", "0", "MKSTREAM").catch(() => {});
  const send = (payload) => client.xadd("work", "*", "data", JSON.stringify(payload));
  return {
    send,
    sendMany: (payloads) => Promise.all(payloads.map(send)),
    async work(handle) {
      const reader = new Redis(redis);
      const take = async ([id, [, data]]) => (await handle(JSON.parse(data))) ?? id;
      let stopped = false;
      async function loop() {
        while (!stopped) {
          const read = await reader.xreadgroup(
            "GROUP",
            "workers",
            "one",
            "COUNT",
            100,
            "BLOCK",
            100,
            "STREAMS",
            "work",
            ">",
          );
          if (!read) continue;
          const [[, entries]] = read;
          if (concurrency > 1) await reader.xack("work", "workers", await Promise.all(entries.map(take)));
          else for (const entry of entries) await reader.xack("work", "workers", await take(entry));
        }
      }
      const looping = loop();
      return () => {
        stopped = true;
        return looping;
      };
    },
    async unfinished() {
      const [group] = await client.xinfo("GROUPS", "work");
      return group[group.indexOf("lag") + 1] + group[group.indexOf("pending") + 1];
    },
  };
}
