import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { format } from "prettier";
import { SyntaxKind } from "typescript/ast";
import type { Node } from "typescript/ast";
import { isClassDeclaration, isIdentifier, isInterfaceDeclaration } from "typescript/ast/is";
import { API, ModuleKind, SymbolFlags } from "typescript/sync";
import type { Checker, Symbol } from "typescript/sync";

const ROOT = resolve(import.meta.dirname, "../..");
const DIST = join(ROOT, "dist");

const NAMED = SymbolFlags.Class | SymbolFlags.Interface | SymbolFlags.TypeAlias | SymbolFlags.Enum;
const COMMENT = /\/\*\*[^]*?\*\//g;

/**
 * What a program can name or reach through the package's entry points, from the declarations that were last built. It is
 * sorted, and has neither comments nor paths, so it changes only if a type does.
 */
export async function exportedTypes() {
  const { exports } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  const entries = Object.entries<string>(exports).map(([path, file]) => ({
    name: `hopmq${path.slice(1)}`,
    script: join(ROOT, file),
    types: join(ROOT, file.replace(/\.js$/, ".d.ts")),
  }));
  const api = new API({ cwd: ROOT });
  try {
    const files = entries.map(({ types }) => types);
    const { checker } = api.createProgram(files, { module: ModuleKind.NodeNext, types: [] }).getProject();
    const surface = new Surface(checker);
    const parts = [];
    for (const { name, script, types } of entries) {
      const exported = checker.getExportsOfModule(checker.getSymbolOfSourceFile(types)!);
      parts.push(`// From "${name}"`, ...surface.exported(exported, Object.keys(await import(script))));
    }
    parts.push("// Not exported, but part of the above", ...surface.implied());
    return await format(parts.join("\n\n"), {
      parser: "typescript",
      printWidth: 110,
      objectWrap: "collapse",
    });
  } finally {
    api.close();
  }
}

class Surface {
  readonly #exported = new Set<Symbol>();
  readonly #mentioned = new Set<Symbol>();

  constructor(readonly checker: Checker) {}

  exported(aliases: readonly Symbol[], values: string[]) {
    return aliases.toSorted(byName).map((alias) => {
      const symbol = this.#target(alias);
      this.#exported.add(symbol);
      const text = this.#describe(symbol, values.includes(alias.name));
      return alias.name === symbol.name
        ? `export ${text}`
        : `${text}\nexport { ${symbol.name} as ${alias.name} };`;
    });
  }

  implied() {
    const found = [];
    // Describing one may add others, which the loop then comes to.
    for (const symbol of this.#mentioned) {
      if (!this.#exported.has(symbol)) found.push({ name: symbol.name, text: this.#describe(symbol, false) });
    }
    return found.sort(byName).map(({ text }) => text);
  }

  /** A class that is exported only as a type is an interface to its users, who have no way to its constructor or statics. */
  #describe(symbol: Symbol, isValue: boolean) {
    const describe = (node: Node) => {
      if (!isClassDeclaration(node) && !isInterfaceDeclaration(node)) {
        const text = this.#text(node).replace(/^(export )?(declare )?/, "");
        return node.kind === SyntaxKind.VariableDeclaration ? `const ${text};` : text;
      }
      const parameters = node.typeParameters?.map((each) => this.#text(each)).join(", ");
      const { members, bases } = this.#contents(node, isValue);
      const head = `${isValue ? "declare class" : "interface"} ${symbol.name}${parameters ? `<${parameters}>` : ""}`;
      return `${head} ${bases.length > 0 ? `extends ${bases.join(", ")}` : ""} {\n${members.join("\n")}\n}`;
    };
    return declarationsOf(symbol).map(describe).join("\n");
  }

  /** How a class is split among our base classes is no user's concern, so their members count as its own. */
  #contents(node: Node & { members: readonly Node[]; heritageClauses?: readonly Node[] }, isValue: boolean) {
    const members = node.members
      .filter((member) => !member.getFullText().includes("@internal"))
      .filter((member) => !/^(#|private |protected )/.test(member.getText()))
      .filter((member) => isValue || !/^(constructor\(|static )/.test(member.getText()))
      .map((member) => this.#text(member));
    const bases: string[] = [];
    for (const base of node.heritageClauses?.flatMap(childrenOf) ?? []) {
      const symbol = this.#ownSymbolAt(childrenOf(base)[0]!);
      const [parent] = symbol ? declarationsOf(symbol) : [];
      if (parent && isClassDeclaration(parent)) members.push(...this.#contents(parent, isValue).members);
      else bases.push(this.#text(base));
    }
    const named = [...new Set(members)].map((text) => ({
      text,
      name: /^(?:readonly |get )?(\w*)/.exec(text)![1]!,
    }));
    return { bases, members: named.sort(byName).map(({ text }) => text) };
  }

  #text(node: Node) {
    this.#noteMentions(node);
    return node
      .getText()
      .replace(COMMENT, "")
      .replace(/import\("\.[^"]*"\)\./g, "")
      .replace(/\n\s*/g, " ");
  }

  #noteMentions(node: Node) {
    const symbol = isIdentifier(node) ? this.#ownSymbolAt(node) : undefined;
    const isQueried = node.parent.kind === SyntaxKind.TypeQuery;
    if (symbol && (symbol.flags & NAMED || isQueried)) this.#mentioned.add(symbol);
    for (const child of childrenOf(node)) this.#noteMentions(child);
  }

  #ownSymbolAt(node: Node) {
    const found = this.checker.getSymbolAtLocation(node);
    const symbol = found && this.#target(found);
    const file = symbol?.declarations[0]?.resolve()?.getSourceFile().fileName;
    return file && resolve(file).startsWith(DIST) ? symbol : undefined;
  }

  #target(symbol: Symbol) {
    return symbol.flags & SymbolFlags.Alias ? this.checker.getAliasedSymbol(symbol) : symbol;
  }
}

function declarationsOf(symbol: Symbol): Node[] {
  return symbol.declarations.map((handle) => handle.resolve()!);
}

function childrenOf(node: Node) {
  const children: Node[] = [];
  node.forEachChild((child) => void children.push(child));
  return children;
}

function byName(a: { name: string }, b: { name: string }) {
  return a.name.localeCompare(b.name, "en");
}
