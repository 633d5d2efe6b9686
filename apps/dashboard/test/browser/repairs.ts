import { eventually, range, until } from "@scallion/harness";
import { defineEvent } from "@scallion/sdk";
import { describe, expect, test } from "vitest";
import { Checkout, fussy, Mail, Orders, redisWorld, world } from "../support.ts";
import { act, card, hasRows, row, search, sees, visit } from "./support.ts";

describe("repairs", () => {
  test("dead letters are grouped by error, and replayed or deleted by the group", async () => {
    const { app, operator } = world();
    const { handler } = fussy();
    app.handle(Mail, handler);
    app.handle(Checkout, handler);
    app.subscribe(Orders, handler, { group: "billing" });
    await app.enqueueMany(
      Mail,
      [1, 2, 3].map((n) => ({ error: `No mailbox ${n}` })),
    );
    await app.enqueue(Mail, { error: "Too large" });
    await app.startMany(Checkout, [{ error: "Declined" }, { error: "Declined" }]);
    await app.publish(Orders, { error: "No tax rate" });
    await app.drain();
    const { page } = await visit({ operator }, "/dead");
    await eventually(async () => expect(await page.locator("[data-row]").count()).toBe(4));

    await row(page, "No mailbox").getByRole("button", { name: "Delete" }).click();
    await sees(page.getByRole("dialog"), "Delete 3 dead letters");
    // One that dies while the question is open was not asked about.
    await app.enqueue(Mail, { error: "No mailbox 4" }, { id: "late" });
    await app.drain();
    await page.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
    await sees(page, "Deleted 3 dead letters.");
    expect((await app.queue.deadLetters.list()).map(({ error }) => error.message)).toEqual([
      "Too large",
      "No mailbox 4",
    ]);

    await act(row(page, "Declined"), "Replay");
    await sees(page, "Replayed 2 dead letters.");
    expect(await app.workflows.stats()).toMatchObject({ queued: 2, failed: 0 });

    await row(page, "No tax rate").getByRole("link").first().click();
    await card(page, "Each orders that failed this way").getByRole("link").click();
    await hasRows(page, [{ Group: "billing", Status: "Failed" }]);
    await act(row(page, "billing"), "Delete");
    await sees(page, "Deleted 1 dead letter.");
    expect(await app.broker.deadLetters.list()).toEqual([]);
  });

  test("an error that lies behind thousands of others is found by looking further", async () => {
    const { app, operator } = redisWorld();
    app.handle(Mail, fussy().handler);
    for (const inputs of [
      range(2000).map(() => ({ error: "Bounced" })),
      [{ error: "Blocked" }, { error: "Bounced" }],
    ]) {
      await app.enqueueMany(Mail, inputs);
      await app.queue.drain({ concurrency: 500 });
    }
    const { page } = await visit({ operator }, "/dead");
    await hasRows(page, [{ "At least": "2,000" }]);
    await page.getByRole("button", { name: "Look further" }).click();
    await hasRows(page, [{ Count: "2,001" }, { Error: "PermanentError: Blocked", Count: "1" }]);
  });

  test("an edit keeps what JSON cannot show, and text that is not JSON sends nothing", async () => {
    const { app, operator } = world();
    const { handled, handler } = fussy();
    app.handle(Mail, handler);
    const kept = { at: new Date(0), cents: 10n ** 20n, password: "hunter2" };
    const job = await app.enqueue(Mail, { ...kept, to: "ada@", error: "Bad address" });
    await app.work();
    await until(job, "failed");
    const { page } = await visit({ operator }, `/item?id=${job.id}`);

    await page.getByRole("button", { name: "Edit" }).click();
    const field = page.getByRole("dialog").getByLabel("Input");
    const { error, ...shown } = JSON.parse(await field.inputValue());
    expect(shown.password).not.toBe("hunter2");
    const send = async (text) => {
      await field.fill(text);
      await page.getByRole("button", { name: "Replay with this input" }).click();
    };
    await send("{ to: ada }");
    await sees(page, "This is not JSON, so nothing was sent.");
    await send('{ "account": 12345678901234567891 }');
    await sees(page, "A number is too large to be kept exactly.");
    await send(JSON.stringify({ ...shown, to: "ada@example.com" }));
    await until(job, "completed");
    expect(handled).toEqual([{ ...kept, to: "ada@example.com" }]);
  });

  test("a run is signalled, and a run and a job are cancelled", async () => {
    const { app, operator } = world();
    app.handle(Checkout, (_, ctx) => ctx.waitForSignal("approve", "approval"));
    await app.workflows.work();
    const [approved, dropped] = await app.startMany(Checkout, [{}, {}]);
    const job = await app.enqueue(Mail, {});
    await until(approved, "suspended");
    const { page } = await visit({ operator }, `/item?id=${approved.id}`);

    await sees(page.getByRole("note"), "approval");
    await act(page, "Send signal", { Payload: '{ "by": "ada" }' });
    expect(await approved.result()).toEqual({ by: "ada" });
    for (const [work, button] of [
      [dropped, "Cancel run"],
      [job, "Cancel job"],
    ]) {
      await search(page, work.id);
      await page.getByRole("heading", { name: work.id }).waitFor();
      await act(page, button);
      await until(work, "cancelled");
    }
  });

  test("the event that a run waits for is emitted", async () => {
    const { app, operator } = world();
    app.handle(Checkout, (_, ctx) => ctx.waitForEvent("paid", defineEvent("order.paid"), { match: { order: 7 } }));
    await app.workflows.work();
    const run = await app.start(Checkout, {});
    await until(run, "suspended");
    await act((await visit({ operator }, `/item?id=${run.id}`)).page, "Emit event");
    expect(await run.result()).toEqual({ order: 7 });
  });

  test("a queue, one key of it and a consumer group are paused and resumed", async () => {
    const { app, operator } = world();
    app.subscribe(Orders, () => {}, { group: "billing" });
    await app.broker.work();
    await app.enqueue(Mail, {}, { key: "acme" });
    const { page, go } = await visit({ operator });
    const paused = async () => {
      const { queues, streams } = await operator.overview();
      return [queues[0].paused, queues[0].pausedKeys, streams[0].paused];
    };
    for (const [name, whilePaused] of [
      ["default", [true, [], false]],
      ["billing", [false, [], true]],
    ]) {
      await act(row(page, name), "Pause");
      await row(page, name).getByRole("button", { name: "Resume" }).waitFor();
      expect(await paused()).toEqual(whilePaused);
      await act(row(page, name), "Resume");
      await eventually(async () => expect(await paused()).toEqual([false, [], false]));
    }
    await go("/queues?key=acme");
    await act(page, "Pause this key");
    await sees(page, "Key “acme” of queue “default” is paused");
    expect(await paused()).toEqual([false, ["acme"], false]);
    await act(page.getByRole("note").filter({ hasText: "is paused" }), "Resume");
    await eventually(async () => expect(await paused()).toEqual([false, [], false]));
  });
});
