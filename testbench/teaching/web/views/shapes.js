// Markers, so that methods differ by more than colour.
const CORNERS = {
  s: [4, 45],
  D: [4, 0],
  d: [4, 0],
  v: [3, 90],
  "^": [3, -90],
  "<": [3, 180],
  ">": [3, 0],
  p: [5, -90],
  P: [6, 0],
};

function polygon(pen, x, y, radius, corners, turn) {
  pen.beginPath();
  for (const i of range(corners)) {
    const angle = turn + (2 * Math.PI * i) / corners;
    pen.lineTo(x + radius * Math.cos(angle), y + radius * Math.sin(angle));
  }
  pen.closePath();
}

function marker(pen, x, y, radius, style) {
  const [corners, degrees] = CORNERS[style.marker] ?? [];
  pen.beginPath();
  if (corners) polygon(pen, x, y, 1.25 * radius, corners, (degrees * Math.PI) / 180);
  else pen.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: style.colour, strokeStyle: style.hollow ? style.colour : "#fff" });
  if (!style.hollow) pen.fill();
  if (style.hollow || radius > 4) Object.assign(pen, { lineWidth: style.hollow ? 1.8 : 1 }).stroke();
}

function arrow(pen, x, y, radius, heading, { colour }) {
  polygon(pen, x, y, radius, 3, heading);
  Object.assign(pen, { fillStyle: colour }).fill();
}

function burst(pen, x, y, radius, { colour }) {
  pen.beginPath();
  for (const i of range(18)) {
    const [length, angle] = [i % 2 ? radius / 2 : radius, (Math.PI * i) / 9];
    pen.lineTo(x + length * Math.cos(angle), y + length * Math.sin(angle));
  }
  pen.closePath();
  Object.assign(pen, { strokeStyle: "#fff", lineWidth: 5 }).stroke();
  Object.assign(pen, { fillStyle: colour }).fill();
  Object.assign(pen, { strokeStyle: INK, lineWidth: 1 }).stroke();
}
