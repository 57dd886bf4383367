// Zooming and panning the graph. It pans by the browser's own scrolling, which stays smooth at any size.

const FAR = 0.58; // below this scale, symbols take the place of text
const LARGEST_FIT = 1.1;

const viewport = {
  element: byId("viewport"),
  picture: byId("graph"),
  drawing: { width: 1, height: 1 },
  scale: 1,
  fits: true,

  get room() {
    return { width: Math.max(200, this.element.offsetWidth - 2), height: Math.max(120, this.element.offsetHeight - 2) };
  },

  get fittingScale() {
    return Math.min(LARGEST_FIT, scaleToFit(this.drawing, this.room));
  },

  show(drawing) {
    this.drawing = drawing;
    this.picture.setAttribute("viewBox", `0 0 ${drawing.width} ${drawing.height}`);
    this.picture.style.setProperty("--half", `${drawing.node?.width / 2}px`);
    this.resize(this.fits ? this.fittingScale : this.scale);
  },

  resize(scale) {
    this.scale = scale;
    Object.assign(this.picture.style, { width: `${this.drawing.width * scale}px`, height: `${this.drawing.height * scale}px` });
    this.picture.classList.toggle("far", scale < FAR);
  },

  fit() {
    this.fits = true;
    this.resize(this.fittingScale);
  },

  /** The point under the pointer stays where it is. Without one, it closes in on the chosen task, or the centre. */
  zoom(factor, pointer) {
    const frame = this.element.getBoundingClientRect();
    const { clientX = frame.x + frame.width / 2, clientY = frame.y + frame.height / 2 } = pointer ?? {};
    const before = this.picture.getBoundingClientRect();
    const scale = Math.max(this.fittingScale, Math.min(2, this.scale * factor));
    const growth = scale / this.scale;
    this.fits = scale === this.fittingScale;
    this.resize(scale);
    const after = this.picture.getBoundingClientRect();
    this.element.scrollBy(after.x + (clientX - before.x) * growth - clientX, after.y + (clientY - before.y) * growth - clientY);
    if (!pointer) this.picture.querySelector(".node.chosen")?.scrollIntoView({ block: "center", inline: "center" });
  },
};

function panByDragging({ element }) {
  let travelled = 0;
  element.onpointerdown = () => (travelled = 0);
  element.onpointermove = (event) => {
    if (event.buttons !== 1 || event.pointerType !== "mouse") return;
    travelled += Math.abs(event.movementX) + Math.abs(event.movementY);
    element.scrollBy(-event.movementX, -event.movementY);
  };
  element.addEventListener("click", (event) => travelled > 6 && event.stopPropagation(), { capture: true });
}

function zoomByWheel(event) {
  if (!event.ctrlKey && !event.metaKey) return; // a pinch sets ctrlKey too
  event.preventDefault();
  viewport.zoom(Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 120), event);
}

panByDragging(viewport);
viewport.element.addEventListener("wheel", zoomByWheel, { passive: false });
viewport.element.ondblclick = (event) => viewport.zoom(Math.max(1.5, 1 / viewport.scale), event);
byId("zoom-in").onclick = () => viewport.zoom(1.5);
byId("zoom-out").onclick = () => viewport.zoom(1 / 1.5);
byId("zoom-fit").onclick = () => viewport.fit();
