import type { Answer } from "@scallion/runtime";
import type { Errand, ErrandExchange, OutboxStore } from "../outbox/store.ts";
import type { Database } from "./database.ts";
import type { Notifier } from "./notifier.ts";
import type { Session } from "./session.ts";

export function outboxOf(database: Database, session: Session, notifier: Notifier): OutboxStore {
  return {
    listen: (onPosted) => void session.join({ outbox: onPosted }),
    post: (tx, parcels) => database.inside(tx).write("post_parcels", { parcels }),
    has: (numbers) => database.readOne("has_errands", { numbers }),
    async exchange(request: ErrandExchange) {
      type Summary = { holder: string; lookAgain: boolean };
      const [summary, ...errands] = await database.read<[Summary, ...Errand[]]>("exchange_errands", request);
      return { ...summary, errands };
    },
    async answer(answers: readonly Answer[]) {
      type Reply = { woke: boolean; unheeded: string[] };
      const { woke, unheeded } = await database.readOne<Reply>("answer_calls", { answers });
      if (woke) notifier.tell("work");
      return unheeded;
    },
  };
}
