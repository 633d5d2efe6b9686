import { type Addresses, startServices } from "@scallion/services";
import type { TestProject } from "vitest/node";

declare module "vitest" {
  interface ProvidedContext {
    addresses: Addresses;
  }
}

export default async function setUp(project: TestProject): Promise<() => Promise<void>> {
  const { stop, ...addresses } = await startServices();
  project.provide("addresses", addresses);
  return stop;
}
