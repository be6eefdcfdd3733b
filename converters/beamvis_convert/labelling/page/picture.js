// The picture: zooming, panning, dragging a box, and showing boxes. Boxes are [x0, y0, x1, y1] in its pixels.

const MIN_SIDE_PX = 2.5; // less is a click
const MAX_ZOOM = 16;
const CLOSE_ZOOM = 4;
const WHEEL_PER_DOUBLING = 300;
const LABEL_PX = 14;

export class Picture {
  #svg;
  #size = [1, 1];
  #corner = [0, 0];
  #zoom = 1;
  #pointer = null; // where it last was, in the picture
  #drag = null;
  #marks = [];
  onbox = () => {};
  deviceFor = () => ""; // which radio a box that is being dragged would be

  constructor(svg) {
    this.#svg = svg;
    svg.onpointerdown = (event) => this.#press(event);
    svg.onpointermove = (event) => this.#move(event);
    svg.onpointerup = () => this.#release();
    svg.onpointercancel = () => this.cancelDrag();
    svg.oncontextmenu = (event) => event.preventDefault();
    svg.onwheel = (event) => {
      event.preventDefault();
      this.#zoomTo(this.#zoom * 2 ** (-event.deltaY / WHEEL_PER_DOUBLING), this.#pointAt(event));
    };
    new ResizeObserver(() => this.#draw()).observe(svg);
  }

  // The zoom stays from one frame to the next, since the radios are often near to where they were.
  show(image) {
    const element = this.#svg.querySelector("image");
    URL.revokeObjectURL(element.getAttribute("href"));
    element.setAttribute("href", image.src);
    const zoom = image.width === this.#size[0] && image.height === this.#size[1] ? this.#zoom : 1;
    this.#size = [image.width, image.height];
    this.#drag = null;
    this.#zoomTo(zoom, this.#corner);
  }

  // Each is { device, box, kind }.
  mark(marks) {
    this.#marks = marks;
    this.#draw();
  }

  toggleZoom() {
    this.#zoomTo(this.#zoom > 1 ? 1 : CLOSE_ZOOM, this.#pointer ?? this.#size.map((side) => side / 2));
  }

  cancelDrag() {
    this.#drag = null;
    this.#draw();
  }

  // `point` stays where it is on the screen.
  #zoomTo(wanted, point) {
    const zoom = clamp(wanted, 1, MAX_ZOOM);
    const corner = this.#corner.map((side, axis) => point[axis] - ((point[axis] - side) * this.#zoom) / zoom);
    this.#zoom = zoom;
    this.#panTo(corner);
  }

  #panTo(corner) {
    const span = this.#size.map((side) => side / this.#zoom);
    this.#corner = corner.map((side, axis) => clamp(side, 0, this.#size[axis] - span[axis]));
    this.#svg.setAttribute("viewBox", [...this.#corner, ...span].join(" "));
    this.#draw();
  }

  #pointAt(event) {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.#svg.getScreenCTM().inverse());
    return [x, y];
  }

  #press(event) {
    this.#pointer = this.#pointAt(event);
    this.#drag = { from: this.#pointer, isPan: event.shiftKey || event.button > 0 };
    this.#svg.setPointerCapture(event.pointerId);
  }

  #move(event) {
    this.#pointer = this.#pointAt(event);
    if (!this.#drag?.isPan) return this.#draw();
    this.#panTo(this.#corner.map((side, axis) => side + this.#drag.from[axis] - this.#pointer[axis]));
  }

  #release() {
    const box = this.#dragged();
    this.cancelDrag();
    if (box) this.onbox(box);
  }

  #dragged() {
    if (!this.#drag || this.#drag.isPan) return null;
    const side = (pick, axis) => clamp(pick(this.#drag.from[axis], this.#pointer[axis]), 0, this.#size[axis]);
    const box = [Math.min, Math.max].flatMap((pick) => [0, 1].map((axis) => Math.round(10 * side(pick, axis)) / 10));
    return Math.min(box[2] - box[0], box[3] - box[1]) >= MIN_SIDE_PX ? box : null;
  }

  #draw() {
    const box = this.#dragged();
    const dragged = box && { device: this.deviceFor(box), box, kind: "" };
    const marks = box ? [...this.#marks.filter((mark) => mark.device !== dragged.device), dragged] : this.#marks;
    const labelSize = LABEL_PX / this.#svg.getScreenCTM().a;
    this.#svg.querySelector("g").replaceChildren(...marks.map((mark) => outline(mark, labelSize)));
  }
}

function outline({ device, kind, box: [x0, y0, x1, y1] }, labelSize) {
  const group = element("g", { class: `${device} ${kind}` });
  const label = element("text", { x: x0, y: y0 - labelSize / 3, "font-size": labelSize });
  label.textContent = device;
  group.append(element("rect", { x: x0, y: y0, width: x1 - x0, height: y1 - y0 }), label);
  return group;
}

function element(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
