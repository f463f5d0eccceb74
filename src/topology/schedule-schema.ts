import * as z from "zod";
import { parseAddress } from "../model/address.js";
import { MAX_PRIORITY, MAX_TTL_MS } from "../model/limits.js";
import { parseNodeNames } from "./node-names.js";
import { choice, duration, TEXT_OR_NUMBER, value, wholeNumber } from "./values.js";

const text = value((written) => written, { type: ["string", "number", "boolean"] });

/** The pattern and the zone are read later, by those who need more than the nodes' addresses. */
export const scheduleSchema = z.strictObject({
  at: z
    .array(value(parseNodeNames, TEXT_OR_NUMBER))
    .describe("The node that sends. With a range or a list, each does."),
  cron: z
    .string()
    .describe('When: minute, hour, day, month and weekday, such as "30 2 * * *". A second may come first.'),
  to: z.array(value(parseAddress, TEXT_OR_NUMBER)).describe("Where the message goes."),
  timezone: z
    .string()
    .describe("Whose clocks the pattern means, such as Europe/Paris. Default: UTC.")
    .optional(),
  missed: choice("latest", "skip")
    .describe("What is sent for due times that were missed. Default: latest.")
    .optional(),
  body: text.describe("The message's body. Default: empty.").optional(),
  headers: z.record(z.string(), text).describe("The message's headers.").optional(),
  type: text.describe("What kind of message it is.").optional(),
  content_type: text.describe("The media type of the body.").optional(),
  priority: wholeNumber(MAX_PRIORITY, 0).describe("Default: that of the topic, or 4.").optional(),
  ttl: duration(1, MAX_TTL_MS).describe("The message's time to live. Default: no limit.").optional(),
});
