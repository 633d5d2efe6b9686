// A crash takes the whole process, so all its lanes, of whichever engine, hold one suspect between them. Any lane may
// ask for one while none is held. The first to get one starts it, once the others have handed theirs back.
import { Conditions, within } from "../timing.ts";
import type { Claim } from "./source.ts";

/** How long a suspect waits for lanes whose server does not answer. */
const CLEARING_TIME = 5000;

/** The wards that hold a suspect, or have a call in flight that may bring one. */
const exposed = new Set<Ward>();
/** The wards that could not ask. */
const waiting = new Set<Ward>();
const conditions = new Conditions();
let occupied: Ward | undefined;

/** One lane's part in that. */
export class Ward {
  readonly #wake: () => void;
  #suspect: Claim | undefined;
  /** Its suspect has ended, and only the store has yet to hear of that. */
  #ended = false;

  /** `wake` is called once the lane may ask again. */
  constructor(wake: () => void) {
    this.#wake = wake;
  }

  /** Whether the call that is leaving may bring a suspect. If so, `admit` or `clear` must follow its reply. */
  ask(): boolean {
    if (occupied) waiting.add(this);
    if (occupied || exposed.has(this)) return false;
    exposed.add(this);
    return true;
  }

  /** Gives true once the suspect may start, or false if it must be handed back. */
  async admit(suspect: Claim): Promise<boolean> {
    this.#suspect = suspect;
    this.#ended = false;
    exposed.add(this);
    if (occupied) return false;
    occupied = this;
    const alone = conditions.until(() => occupied !== this || exposed.size === 1);
    await within(CLEARING_TIME, alone, () => {}, { unref: true });
    return true;
  }

  /** The settlement of `claim` is ready to go. */
  end(claim: Claim): void {
    if (claim === this.#suspect) this.#ended = true;
  }

  /** A call has failed. Other lanes' suspects do not wait for a server that is away. */
  standAside(): void {
    if (!this.#suspect || this.#ended) this.clear();
  }

  /** The store has answered the settlement of `claim`. */
  discharge(claim: Claim): void {
    if (claim !== this.#suspect) return;
    this.clear();
    this.#wake();
  }

  /** The lane holds no suspect, and expects none. */
  clear(): void {
    this.#suspect = undefined;
    exposed.delete(this);
    if (occupied === this) {
      occupied = undefined;
      for (const ward of waiting) ward.#wake();
      waiting.clear();
    }
    conditions.check();
  }
}
