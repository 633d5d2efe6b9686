import * as Scallion from "@scallion/effect";
import { createQueue, defineTask } from "@scallion/queue";
import { createWorkflows, defineWorkflow } from "@scallion/workflow";
import { Context, Effect, Schema } from "effect";
import { expectTypeOf, test } from "vitest";

class Mailer extends Context.Service<Mailer, { send(to: string): Effect.Effect<string> }>()("Mailer") {}
class Declined extends Schema.TaggedError<Declined>()("Declined", { code: Schema.Number }) {}

const Mail = defineTask("mail", {
  input: Scallion.schema(Schema.Struct({ to: Schema.String })),
  output: Scallion.schema(Schema.String),
});
const queue = createQueue({ redis: "" }).use((_ctx, next) => next({ tenant: "acme" }));

test("a handler's services must be provided, but for its Scope and its attempt", () => {
  const registered = Scallion.handle(
    queue,
    Mail,
    ({ to }, ctx) =>
      Effect.gen(function* () {
        expectTypeOf(ctx.tenant).toBeString();
        yield* Effect.addFinalizer(() => Scallion.abortReason);
        return yield* (yield* Mailer).send(to);
      }),
    { perKey: 2 },
  );
  expectTypeOf(registered).toEqualTypeOf<Effect.Effect<void, never, Mailer>>();
  // @ts-expect-error
  Scallion.handle(queue, Mail, () => Effect.succeed(1));
  // @ts-expect-error
  Scallion.handle(queue, Mail, () => Effect.succeed(""), { prKey: 2 });
});

test("a step fails only with what its schema brings back", () => {
  const charge = Effect.fail(new Declined({ code: 1 })).pipe(Effect.as(1));
  expectTypeOf(Scallion.step("charge", charge, { error: Declined })).toEqualTypeOf<
    Effect.Effect<number, Declined, Scallion.Attempt>
  >();
  expectTypeOf(Scallion.step("charge", charge)).toEqualTypeOf<Effect.Effect<number, never, Scallion.Attempt>>();
  Scallion.handle(createWorkflows({ postgres: "" }), defineWorkflow("flow"), (_input, ctx) =>
    Scallion.call(() => ctx.sleep("nap", "1h")),
  );
});
