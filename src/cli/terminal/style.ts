const CODES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 } as const;

export type Style = keyof typeof CODES;

/** Whether the stream is a terminal that understands colours and cursor movements. */
export function isScreen(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY && process.env.TERM !== "dumb";
}

export function styled(style: Style, text: string, stream: NodeJS.WriteStream = process.stdout): string {
  return isScreen(stream) && !process.env.NO_COLOR ? `\x1b[${CODES[style]}m${text}\x1b[0m` : text;
}
