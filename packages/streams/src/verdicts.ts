import { type Duration, PermanentError, Retry, Skip } from "@scallion/kernel";
import { brand } from "@scallion/kernel/engine";

/** Throw it from any middleware or handler to acknowledge the message and do no more with it. */
export class AckMessage extends Skip {
  static {
    brand(AckMessage, "AckMessage");
  }
}

/** Throw it to spend an attempt and have the message delivered again. */
export class NackMessage extends Retry {
  static {
    brand(NackMessage, "NackMessage");
  }

  constructor(options: { delay?: Duration; message?: string; cause?: unknown } = {}) {
    super({ message: "The message was not acknowledged", ...options });
  }
}

/** Throw it to send the message straight to the group's dead letters. */
export class RejectMessage extends PermanentError {
  static {
    brand(RejectMessage, "RejectMessage");
  }

  constructor(message = "The message was rejected", options?: ErrorOptions) {
    super(message, options);
  }
}
