// Run by the server matrix, with the rest of the suite, behind PgBouncer in transaction mode.
import { addresses, faultyLink, forever, latch, own } from "@scallion/harness";
import { startPgBouncer, startPostgres } from "@scallion/services";
import { expect, test } from "vitest";
import { Flow, setUp } from "./support.ts";

async function loseWorker(doomed, links, rescuer) {
  const started = latch();
  const run = await rescuer.start(Flow);
  await doomed.handle(Flow, () => started.open() || forever()).work();
  await started;
  for (const link of links) link.cut();
  await rescuer.handle(Flow, () => "rescued").work();
  return run;
}

test("a lost worker's run comes back by its heartbeat alone, and the pooler is warned of", async () => {
  const [link, { workflows, twin, lines }] = [await faultyLink(addresses.postgres), setUp()];
  const run = await loseWorker(twin({ postgres: link.url }), [link], workflows);
  expect(await run.result()).toBe("rescued");
  expect(lines).toContainEqual(
    expect.objectContaining({ level: "warn", message: expect.stringContaining("directPostgres") }),
  );
});

test("with directPostgres it comes back long before that", async () => {
  const directPostgres = await own(startPostgres);
  const postgres = await own((sandbox) => startPgBouncer(sandbox, directPostgres));
  const [pooled, direct] = [await faultyLink(postgres), await faultyLink(directPostgres)];
  const { workflows, twin } = setUp({ postgres, directPostgres });
  const run = await loseWorker(twin({ postgres: pooled.url, directPostgres: direct.url }), [pooled, direct], workflows);
  expect(await run.result({ timeout: "30s" })).toBe("rescued");
});
