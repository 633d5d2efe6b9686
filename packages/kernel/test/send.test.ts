import fc from "fast-check";
import { expect, test } from "vitest";
import { sendTogether } from "../dist/engine.js";
import { onEnqueue } from "../dist/index.js";
import { hooksFor, seeded, ticks } from "./support.ts";

test("a bulk send is written whole and in order, or not at all", async () => {
  const item = fc.record({
    pause: fc.nat(8),
    refusedBy: fc.oneof({ arbitrary: fc.constant("nobody"), weight: 12 }, fc.constantFrom("hook", "schema")),
  });
  const property = fc.asyncProperty(fc.array(item, { maxLength: 8 }), fc.boolean(), async (items, hooked) => {
    const refuse = (send, who) => {
      if (send.input.refusedBy === who) throw new Error(who);
    };
    const hook = onEnqueue((send) => ticks(send.input.pause).then(() => refuse(send, "hook")));
    const written = [];
    const sent = sendTogether(
      hooksFor(hooked ? [hook] : []).aroundSend,
      items.map((input, place) => ({ id: String(place), input })),
      {
        prepare(send) {
          const check = () => refuse(send, "schema") ?? send.id;
          return send.input.pause % 2 ? ticks(send.input.pause).then(check) : check();
        },
        write: async (id) => written.push(id) && { id },
      },
    );
    const [{ status, value }] = await Promise.allSettled([sent]);
    await ticks(50);

    const ids = items.map((_, place) => String(place));
    const refused = items.some(({ refusedBy }) => refusedBy === "schema" || (hooked && refusedBy === "hook"));
    expect([status, written]).toEqual(refused ? ["rejected", []] : ["fulfilled", ids]);
    expect(value?.map(({ id }) => id)).toEqual(refused ? undefined : ids);
  });
  await fc.assert(property, seeded(1000));
});

test("a hook that catches a failed write cannot make it look sent", async () => {
  const { aroundSend } = hooksFor([{ aroundSend: (_send, next) => next().catch(() => "made-up id") }]);
  const transport = { prepare: (send) => send, write: () => Promise.reject(new Error("refused")) };
  await expect(sendTogether(aroundSend, [{ name: "work" }], transport)).rejects.toThrow("refused");
});
