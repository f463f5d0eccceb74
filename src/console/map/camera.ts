import type { Box } from "./layout.js";
import type { Point } from "./stress.js";

/** Room for the labels at the edge, in pixels. */
const MARGIN = { x: 70, y: 42 };

/** A small network is not blown up to fill the screen. */
const MAX_FITTED_SCALE = 2;
const MAX_SCALE = 5;

/** Which part of the map is on the screen. Until it is moved, it shows the whole, whatever the size of either. */
export class Camera {
  width = 0;
  height = 0;
  #whole = { x: 0, y: 0, scale: 1 };
  #moved: { x: number; y: number; scale: number } | undefined;

  /** Pixels for each unit of the map. */
  get scale(): number {
    return this.#view.scale;
  }

  frame({ left, top, right, bottom }: Box, width: number, height: number): void {
    const fitting = Math.min(
      (width - 2 * MARGIN.x) / (right - left),
      (height - 2 * MARGIN.y) / (bottom - top),
    );
    this.width = width;
    this.height = height;
    this.#whole = {
      x: (left + right) / 2,
      y: (top + bottom) / 2,
      scale: clamp(fitting, 0.01, MAX_FITTED_SCALE),
    };
  }

  toScreen(point: Point): Point {
    const { x, y, scale } = this.#view;
    return { x: this.width / 2 + (point.x - x) * scale, y: this.height / 2 + (point.y - y) * scale };
  }

  sees({ x, y }: Point): boolean {
    return x >= 0 && x <= this.width && y >= 0 && y <= this.height;
  }

  /** What is at the pixel `about` stays there. */
  zoom(factor: number, about: Point = { x: this.width / 2, y: this.height / 2 }): void {
    const { x, y, scale: before } = this.#view;
    const scale = Math.min(MAX_SCALE, before * factor);
    const shift = 1 / before - 1 / scale;
    const moved = {
      x: x + (about.x - this.width / 2) * shift,
      y: y + (about.y - this.height / 2) * shift,
      scale,
    };
    this.#moved = scale > this.#whole.scale ? moved : undefined;
  }

  pan(dx: number, dy: number): void {
    const { x, y, scale } = this.#view;
    this.#moved = { x: x - dx / scale, y: y - dy / scale, scale };
  }

  /** Brings a point of the map into view, if it is not. */
  reveal(point: Point): void {
    if (!this.sees(this.toScreen(point))) this.#moved = { x: point.x, y: point.y, scale: this.scale };
  }

  reset(): void {
    this.#moved = undefined;
  }

  get #view(): { x: number; y: number; scale: number } {
    return this.#moved ?? this.#whole;
  }
}

export function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(most, value));
}
