// Shows a frame and its boxes, zooms, and lets the user drag a box. Boxes are [x0, y0, x1, y1] in the frame's pixels.

const MIN_SIDE_PX = 2.5; // A smaller drag is taken for a click.
const MAX_ZOOM = 16;
const WHEEL_PER_DOUBLING = 300; // This is about three notches of a mouse wheel.
const LABEL_PX = 14;

export class Picture {
  #svg;
  #size = null; // The frame's width and height, or null while no frame is shown.
  #corner = [0, 0]; // The top left corner of the part that is in view.
  #zoom = 1;
  #drag = null;
  #marks = [];
  #device = "";

  // `onbox` is called with each box that the user has finished dragging.
  constructor(svg, onbox) {
    this.#svg = svg;
    svg.onpointerdown = (event) => {
      if (!this.#size || event.button !== 0) return;
      this.#drag = { from: this.#pointAt(event), to: this.#pointAt(event) };
      svg.setPointerCapture(event.pointerId);
    };
    svg.onpointermove = (event) => {
      if (!this.#drag) return;
      this.#drag.to = this.#pointAt(event);
      this.#draw();
    };
    svg.onpointerup = () => {
      const box = this.#draggedBox();
      this.cancelDrag();
      if (box) onbox(box);
    };
    svg.onpointercancel = () => this.cancelDrag();
    svg.onwheel = (event) => {
      event.preventDefault();
      if (this.#size) this.#zoomTo(this.#zoom * 2 ** (-event.deltaY / WHEEL_PER_DOUBLING), this.#pointAt(event));
    };
    new ResizeObserver(() => this.#draw()).observe(svg);
  }

  get isBlank() {
    return !this.#size;
  }

  // Shows the whole of a decoded image, or nothing if it is null.
  show(image) {
    const element = this.#svg.querySelector("image");
    URL.revokeObjectURL(element.getAttribute("href"));
    element.setAttribute("href", image?.src ?? "");
    element.setAttribute("visibility", image ? "visible" : "hidden");
    this.#size = image && [image.width, image.height];
    this.#drag = null;
    if (image) this.#zoomTo(1, [0, 0]);
  }

  // Each mark is { device, box, isProposed }. A box that is being dragged is shown as that of `device`.
  mark(marks, device) {
    this.#marks = marks;
    this.#device = device;
    this.#draw();
  }

  cancelDrag() {
    this.#drag = null;
    this.#draw();
  }

  // The part of a box that lies inside the frame, to a tenth of a pixel, or null if too little of it does.
  clip(box) {
    if (!this.#size) return null;
    const [x0, y0, x1, y1] = box.map((side, at) => Math.round(10 * clamp(side, 0, this.#size[at % 2])) / 10);
    return Math.min(x1 - x0, y1 - y0) >= MIN_SIDE_PX ? [x0, y0, x1, y1] : null;
  }

  // The frame's `point` stays where it is on the screen.
  #zoomTo(wanted, point) {
    const zoom = clamp(wanted, 1, MAX_ZOOM);
    const span = this.#size.map((side) => side / zoom);
    this.#corner = this.#corner.map((side, axis) => {
      const moved = point[axis] - ((point[axis] - side) * this.#zoom) / zoom;
      return clamp(moved, 0, this.#size[axis] - span[axis]);
    });
    this.#zoom = zoom;
    this.#svg.setAttribute("viewBox", [...this.#corner, ...span].join(" "));
    this.#draw();
  }

  #pointAt(event) {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.#svg.getScreenCTM().inverse());
    return [x, y];
  }

  #draggedBox() {
    if (!this.#drag) return null;
    const [[xa, ya], [xb, yb]] = [this.#drag.from, this.#drag.to];
    return this.clip([Math.min(xa, xb), Math.min(ya, yb), Math.max(xa, xb), Math.max(ya, yb)]);
  }

  #draw() {
    let marks = this.#size ? this.#marks : [];
    const box = this.#draggedBox();
    if (box) marks = [...marks.filter((mark) => mark.device !== this.#device), { device: this.#device, box }];
    const labelSize = LABEL_PX / this.#svg.getScreenCTM().a;
    this.#svg.querySelector("g").replaceChildren(...marks.map((mark) => outline(mark, labelSize)));
  }
}

function outline({ device, isProposed, box: [x0, y0, x1, y1] }, labelSize) {
  const group = element("g", { class: isProposed ? `${device} is-proposed` : device });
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
