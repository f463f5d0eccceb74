import { create, toBinary } from "@bufbuild/protobuf";
import type { MessageInitShape } from "@bufbuild/protobuf";
import { DirectoryNewsSchema } from "../../gen/hopmq/v1/directory_pb.js";
import type { DirectoryNews } from "../../gen/hopmq/v1/directory_pb.js";
import { decode } from "../../model/decode.js";
import { demand } from "../../model/errors.js";
import { MAX_NEWS_BYTES } from "../../model/limits.js";

export type OutgoingNews = Exclude<MessageInitShape<typeof DirectoryNewsSchema>, DirectoryNews>;

export interface Slice {
  readonly bytes: Uint8Array;
  readonly last: boolean;
}

/** Enough for the most offers that one message may have. */
const MAX_NEWS_FIELDS = 2_000_000;

/** Carries news of the directory in slices, so that however much there is, no heartbeat waits behind it. */
export class NewsLine {
  #unsent: Uint8Array | undefined;
  #arrived = Buffer.alloc(0);
  #arrivedBytes = 0;

  /** `compose` is asked for more only once the last has gone, so a slow line gets fewer and fuller messages. */
  nextSlice(sliceBytes: number, compose: () => OutgoingNews | undefined): Slice | undefined {
    const news = this.#unsent ? undefined : compose();
    const unsent = news ? toBinary(DirectoryNewsSchema, create(DirectoryNewsSchema, news)) : this.#unsent;
    if (!unsent) return undefined;
    const last = unsent.length <= sliceBytes;
    this.#unsent = last ? undefined : unsent.subarray(sliceBytes);
    return { bytes: unsent.subarray(0, sliceBytes), last };
  }

  /** Returns the news if that was the last of it. */
  receive({ bytes, last }: Slice): DirectoryNews | undefined {
    const length = this.#arrivedBytes + bytes.length;
    demand(length <= MAX_NEWS_BYTES, "news of the directory is too long");
    if (length > this.#arrived.length)
      this.#arrived = Buffer.concat([this.#arrived], last ? length : 2 * length);
    this.#arrived.set(bytes, this.#arrivedBytes);
    this.#arrivedBytes = length;
    if (!last) return undefined;
    const whole = this.#arrived.subarray(0, length);
    [this.#arrived, this.#arrivedBytes] = [Buffer.alloc(0), 0];
    try {
      return decode(DirectoryNewsSchema, whole, MAX_NEWS_FIELDS);
    } catch {
      demand(false, "news of the directory is malformed");
    }
  }
}
