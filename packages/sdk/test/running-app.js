// A worker process whose job ends with whatever its parent sends.
import { once } from "node:events";
import { createApp, defineTask, defineWorkflow } from "@scallion/sdk";

const app = createApp(JSON.parse(process.argv[2]));
app.handle(defineWorkflow("checkout"), () => {});
app.handle(defineTask("mail"), async () => {
  // The parent takes the workflow worker's leaving as the sign that the app is stopping.
  while ((await app.workflows.workers()).length === 0);
  process.send("started");
  return (await once(process, "message"))[0];
});
await app.run();
