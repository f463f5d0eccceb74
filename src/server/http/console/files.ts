import { readdirSync, readFileSync } from "node:fs";
import { extname, sep } from "node:path";
import { PUBLIC } from "../../rule.js";
import type { Reply } from "../reply.js";
import { route } from "../route.js";
import type { Route } from "../route.js";

/** By way of the package's root, so that it is the same from src/ as from dist/. */
const DIRECTORY = new URL("../../../../dist/console/", import.meta.url);

const TYPES: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".svg": "image/svg+xml",
};

/** The page may load only its own files and call only its own node. No string can become markup or code in it. */
const POLICY = [
  "default-src 'none'",
  ...["script", "style", "img", "connect"].map((kind) => `${kind}-src 'self'`),
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join("; ");

/**
 * A route for each file of the console, so no request's path ever reaches the file system. They are read now, since an
 * upgrade may replace them under a running node. None holds a secret.
 */
export function consoleFiles(): Route[] {
  return readdirSync(DIRECTORY, { recursive: true, encoding: "utf8" }).flatMap((file) => {
    const [path, type] = [file.replaceAll(sep, "/"), TYPES[extname(file)]];
    if (!type) return [];
    const reply: Reply = {
      headers: { "content-type": type, "content-security-policy": POLICY },
      body: readFileSync(new URL(path, DIRECTORY)),
    };
    return route(path === "index.html" ? "GET /" : `GET /console/${path}`, PUBLIC, () => reply);
  });
}
