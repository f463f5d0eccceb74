import { afterAll, expect, test } from "vitest";
import { cleanUp } from "../support/processes.js";
import { httpNode } from "./support.js";

afterAll(cleanUp);

test("a node says that it is alive and ready, and what it does not have", async () => {
  const { call, node } = await httpNode();
  expect(await call("GET /healthz")).toMatchObject({ status: 200, json: { status: "alive" } });
  expect(await call("HEAD /readyz?x=1")).toMatchObject({ status: 200, text: "" });
  expect(await call("GET /nothing")).toMatchObject({ status: 404, json: { code: "NOT_FOUND" } });
  expect(await call("POST /healthz")).toMatchObject({ status: 405, headers: { allow: "GET" } });
  await node.stop();
  await expect(call("GET /healthz")).rejects.toThrow("ECONNREFUSED");
});
