import { HopmqError } from "../model/errors.js";
import type { Pipe, PipeListener } from "./network.js";

/** A caller says little before it is answered: its opening, and perhaps the first chunks of a body. */
const MAX_HELD_FRAMES = 4;

/** Keeps a call waiting until `ready`, and then hands it on as if it had just come. */
export function holdPipe(pipe: Pipe, ready: Promise<void>, accept: (pipe: Pipe) => void): void {
  const frames: Uint8Array[] = [];
  let listener: PipeListener | undefined;
  let isOpen = true;
  const end = (reason?: HopmqError): void => {
    isOpen = false;
    pipe.end(reason);
  };
  pipe.listen({
    frame(frame) {
      if (listener) listener.frame(frame);
      else if (frames.push(frame) > MAX_HELD_FRAMES)
        end(new HopmqError("UNREACHABLE", "The node is not ready."));
    },
    ended(reason) {
      isOpen = false;
      listener?.ended(reason);
    },
  });
  void ready.then(() => {
    if (!isOpen) return;
    const { remote, party } = pipe;
    accept({ remote, party, end, write: pipe.write.bind(pipe), listen: (heir) => (listener = heir) });
    for (const frame of frames.splice(0)) if (isOpen) listener?.frame(frame);
  });
}
