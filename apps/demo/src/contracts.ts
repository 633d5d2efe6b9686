import { defineStream, defineTask, defineWorkflow } from "@scallion/sdk";
import { z } from "zod";

const Order = z.object({ id: z.string(), email: z.email(), cents: z.int().positive() });

export const Checkout = defineWorkflow("checkout", { input: Order, output: z.string() });
export const SendReceipt = defineTask("send-receipt", { input: Order });
export const PaidOrders = defineStream("paid-orders", { body: Order });
