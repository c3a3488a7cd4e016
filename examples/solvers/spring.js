// The hanging-spring case with the "Euler" of many tutorials. It moves with the new velocity,
// which makes it semi-implicit Euler, and the testbench says so:
//
//   testbench verify hanging-spring --command "node examples/solvers/spring.js {dt}" --order 1

const dt = Number(process.argv[2]);
const until = Number(process.argv[3] ?? 10);
let x = 10;
let v = 10;

const rows = ["t,x,v", `0,${x},${v}`];
for (let n = 1; n <= Math.round(until / dt); n++) {
  v += (9.80665 - 100 * x) * dt;
  x += v * dt;
  rows.push(`${n * dt},${x},${v}`);
}
console.log(rows.join("\n"));
