import { once } from "node:events";
import { createServer } from "node:net";

const FIRST_PORT = 7400;
const LAST_PORT = 9400;

/**
 * Ports at these distances from 7400, or the same in the next hundred that is free. Ports that the system picks would
 * not do: it may give one to another program while its site is down.
 */
export async function choosePorts(offsets: readonly number[]): Promise<number[]> {
  for (let first = FIRST_PORT; first < LAST_PORT; first += 100) {
    const ports = offsets.map((offset) => first + offset);
    if ((await Promise.all(ports.map(isFree))).every(Boolean)) return ports;
  }
  throw new Error(`Cannot listen on 127.0.0.1 at any of the ports tried from ${FIRST_PORT} to ${LAST_PORT}.`);
}

async function isFree(port: number): Promise<boolean> {
  const server = createServer((socket) => socket.destroy()).listen(port, "127.0.0.1");
  try {
    await once(server, "listening");
  } catch {
    return false;
  }
  await once(server.close(), "close");
  return true;
}
