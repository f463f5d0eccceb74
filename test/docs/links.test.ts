import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../package/shell.js";

const manual = readdirSync(join(ROOT, "docs"))
  .filter((name) => name.endsWith(".md"))
  .map((name) => `docs/${name}`);

function proseOf(page: string) {
  return readFileSync(join(ROOT, page), "utf8").replace(/^```[^]*?^```/gm, "");
}

function linksOf(page: string) {
  const targets = Array.from(proseOf(page).matchAll(/\]\(([^)\s]+)\)/g), ([, target]) => target!);
  return targets.filter((target) => !/^[a-z]+:/.test(target));
}

/** As GitHub names them. */
function anchorsOf(page: string) {
  return Array.from(proseOf(page).matchAll(/^#+ (.*)$/gm), ([, title]) =>
    title!
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );
}

test.each(["README.md", ...manual])("every link in %s leads somewhere", (page) => {
  const broken = linksOf(page).filter((link) => {
    const [path, anchor] = link.split("#");
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(join(ROOT, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
  expect(broken).toEqual([]);
});

test("the README leads to every page", () => {
  expect(linksOf("README.md")).toEqual(expect.arrayContaining(manual));
});
