import type { DescEnum, DescFile, DescMessage, DescService } from "@bufbuild/protobuf";
import { nestedTypes } from "@bufbuild/protobuf/reflect";

/** The files that declare some services, with all that those import, and no others. */
export class Catalogue {
  readonly #byName = new Map<string, DescFile>();
  readonly #bySymbol = new Map<string, DescFile>();

  constructor(services: readonly DescService[]) {
    for (const file of new Set(services.flatMap((service) => withImports(service.file)))) {
      this.#byName.set(file.proto.name, file);
      for (const symbol of symbolsOf(file)) this.#bySymbol.set(symbol, file);
    }
  }

  /** As in "hopmq/v1/simple.proto". */
  named(name: string): DescFile | undefined {
    return this.#byName.get(name);
  }

  /** As in "hopmq.v1.SimpleService.SendMessage". */
  declaring(symbol: string): DescFile | undefined {
    return this.#bySymbol.get(symbol);
  }
}

/** The file comes first. */
export function withImports(file: DescFile): DescFile[] {
  return [...new Set([file, ...file.dependencies.flatMap(withImports)])];
}

function symbolsOf(file: DescFile): string[] {
  return [...nestedTypes(file)].flatMap((type) =>
    type.kind === "extension" ? type.typeName : [type.typeName, ...membersOf(type)],
  );
}

function membersOf(type: DescService | DescMessage | DescEnum): string[] {
  // The values of an enum are named beside it, and not within it.
  if (type.kind === "enum") return type.values.map(({ name }) => type.typeName.replace(/\w+$/, name));
  const members = type.kind === "service" ? type.methods : [...type.fields, ...type.oneofs];
  return members.map(({ name }) => `${type.typeName}.${name}`);
}
