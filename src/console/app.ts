import { ask } from "./api.js";
import type { Failure } from "./api.js";
import { h, patch } from "./dom.js";
import type { Child } from "./dom.js";
import { timeOfDay } from "./format.js";
import { History } from "./history.js";
import { readNetwork } from "./network.js";
import type { Network } from "./network.js";
import type { Page, Shell } from "./page.js";
import { poll } from "./poll.js";
import { SYSTEM_IS_DARK } from "./theme.js";
import { DeadLettersPage } from "./views/dead-letters.js";
import { header } from "./views/header.js";
import { NodesPage } from "./views/nodes.js";
import { OverviewPage } from "./views/overview.js";
import { notice } from "./views/parts.js";
import { QueuePage } from "./views/queue.js";
import { QueuesPage } from "./views/queues.js";
import { signIn } from "./views/sign-in.js";

/** Every report crosses the links, so the nodes of a large network are asked less often. */
const REPORT_AGE_MS_PER_NODE = 30;

/** Keeps the network's status fresh, and shows the page that the address names. */
export class App implements Shell {
  readonly history = new History();
  query = new URLSearchParams();
  readonly #root: Element;
  #path = "";
  #place: string | undefined;
  #page: Page | undefined;
  #pageFailure: Failure | undefined;
  #network: Network | undefined;
  #heardAtMs = 0;
  #failure: Failure | undefined;
  #stopPage = (): void => {};
  #stopStatus = (): void => {};
  #isDrawn = true;

  constructor(root: Element) {
    this.#root = root;
    addEventListener("hashchange", () => this.#navigate());
    addEventListener("resize", this.redraw);
    SYSTEM_IS_DARK.addEventListener("change", this.redraw);
  }

  /** Begins afresh, as it must when the token has changed. */
  readonly start = (): void => {
    this.#stopStatus();
    this.#stopPage();
    this.#network = this.#place = this.#failure = undefined;
    this.#stopStatus = poll(
      () => this.#askStatus(),
      (failure) => {
        this.#failure = failure;
        if (isRefusal(failure)) for (const stop of [this.#stopStatus, this.#stopPage]) stop();
        else if (this.#place === undefined) this.#navigate();
        this.redraw();
      },
    );
  };

  readonly redraw = (): void => {
    if (!this.#isDrawn) return;
    this.#isDrawn = false;
    requestAnimationFrame(() => {
      this.#isDrawn = true;
      patch(this.#root, this.#view());
    });
  };

  async #askStatus(): Promise<void> {
    const maxAgeMs = Math.max(1000, REPORT_AGE_MS_PER_NODE * (this.#network?.sites.size ?? 0));
    const status = await ask("GetStatus", { maxAgeMs });
    this.#network = readNetwork(status, this.#network);
    this.#heardAtMs = Date.now();
  }

  #navigate(): void {
    const [path = "", search] = location.hash.replace(/^#\/?/, "").split("?");
    [this.#path, this.query] = [path, new URLSearchParams(search)];
    this.redraw();
    if (!this.#network) return;
    const [at, queue] = [this.query.get("at") ?? this.#network.home, this.query.get("queue") ?? ""];
    const place = JSON.stringify([path, at, queue]);
    if (place === this.#place) return;
    const page = this.#pageFor(at, queue);
    // Somebody who cannot see the page has to be told that it is another.
    if (this.#place !== undefined) document.querySelector("main")?.focus();
    [this.#place, this.#page, this.#pageFailure] = [place, page, undefined];
    document.title = `${page.title} · ${this.#network.name} · hopmq`;
    this.#stopPage();
    this.#stopPage = poll(
      async () => page.refresh?.(),
      (failure) => {
        this.#pageFailure = failure;
        this.redraw();
      },
    );
  }

  #pageFor(at: string, queue: string): Page {
    switch (this.#path) {
      case "nodes":
        return new NodesPage(this);
      case "queues":
        return new QueuesPage(this, at);
      case "queue":
        return new QueuePage(this, at, queue);
      case "dead-letters":
        return new DeadLettersPage(this, at);
      default:
        return new OverviewPage(this);
    }
  }

  #view(): Child {
    const [network, failure] = [this.#network, this.#failure];
    if (failure && isRefusal(failure)) return signIn(failure, this.start);
    if (!network)
      return h("main.splash", {}, failure ? notice(`${failure.message} Trying again.`) : "Asking the nodes…");
    const trouble = failure
      ? `${failure.message} This is how things stood at ${timeOfDay(this.#heardAtMs)}. Trying again.`
      : this.#pageFailure?.message;
    return [
      header({
        network,
        path: this.#path,
        at: this.query.get("at") ?? undefined,
        live: !failure,
        restart: this.start,
        redraw: this.redraw,
      }),
      h(
        "main",
        { tabindex: -1, class: failure && "stale" },
        trouble !== undefined && notice(trouble),
        h("div.page", { key: this.#place }, this.#page?.view(network)),
      ),
    ];
  }
}

function isRefusal(failure: Failure | undefined): boolean {
  return ["BAD_TOKEN", "BAD_CERTIFICATE", "ACCESS_DENIED"].includes(failure?.code ?? "");
}
