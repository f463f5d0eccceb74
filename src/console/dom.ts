/** What an element should be like. Views return these, and `patch` makes the page agree. */
export interface Sketch {
  readonly tag: string;
  readonly props: Props;
  readonly children: readonly (Sketch | string)[];
}

/** A string only ever becomes a text node, so nothing that a user has named or sent can become markup. */
export type Child = Sketch | string | false | undefined | readonly Child[];

type Handlers = { readonly [Type in keyof HTMLElementEventMap]?: (event: HTMLElementEventMap[Type]) => void };

interface Props {
  /** Tells siblings apart, so that focus and selection stay with an element when its list changes. */
  readonly key?: string;
  readonly on?: Handlers;
  readonly [attribute: string]: string | number | boolean | undefined | Handlers;
}

const SVG = "http://www.w3.org/2000/svg";

const sketches = new WeakMap<Node, Sketch>();

/** `selector` is a tag with its classes, as in "td.number". */
export function h(selector: string, props: Props = {}, ...children: Child[]): Sketch {
  const [tag = "div", ...classes] = selector.split(".");
  if (typeof props.class === "string") classes.push(props.class);
  return { tag, props: { ...props, class: classes.join(" ") || undefined }, children: flatten(children) };
}

/** Changes as little as it can. */
export function patch(parent: Element, ...children: Child[]): void {
  const spare = Map.groupBy(parent.childNodes, (node) => identityOf(sketches.get(node) ?? ""));
  const wanted = flatten(children).map((child) => {
    const node = spare.get(identityOf(child))?.shift() ?? create(parent, child);
    if (typeof child !== "string") update(node as Element, child);
    else if (node.nodeValue !== child) node.nodeValue = child;
    return node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function flatten(children: readonly Child[]): (Sketch | string)[] {
  return children.flatMap((child) => (isList(child) ? flatten(child) : child || []));
}

function isList(child: Child): child is readonly Child[] {
  return Array.isArray(child);
}

function identityOf(child: Sketch | string): string {
  return typeof child === "string" ? "" : `${child.tag} ${child.props.key ?? ""}`;
}

function create(parent: Element, child: Sketch | string): ChildNode {
  if (typeof child === "string") return document.createTextNode(child);
  return document.createElementNS(child.tag === "svg" ? SVG : parent.namespaceURI, child.tag);
}

function update(element: Element, sketch: Sketch): void {
  const before = sketches.get(element)?.props ?? {};
  sketches.set(element, sketch);
  for (const name in { ...before, ...sketch.props }) {
    const value = sketch.props[name];
    if (name === "key" || typeof value === "object" || value === before[name]) continue;
    if (value === undefined || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
    // Once somebody has typed in a field, its attribute no longer sets what it shows.
    if (name === "value" && element instanceof HTMLInputElement) element.value = element.defaultValue;
  }
  for (const type in sketch.props.on) element.addEventListener(type, dispatch, { passive: false });
  patch(element, sketch.children);
}

function dispatch(this: Element, event: Event): void {
  sketches.get(this)?.props.on?.[event.type as keyof Handlers]?.(event as never);
}
