// The clock that all the views share. `draw` is given the fraction of the span that has passed.
class Player {
  static END_PAUSE_SECONDS = 1; // seconds for which the end stays on show

  constructor(seconds) {
    Object.assign(this, { seconds, elapsed: 0, before: null, draw: () => {} });
    byId("play").onclick = () => this.play(!this.playing);
    byId("time").oninput = ({ target }) => {
      this.play(false);
      this.elapsed = target.value * seconds;
      this.show(this.draw);
    };
    requestAnimationFrame((now) => this.tick(now));
  }

  restart() {
    this.elapsed = 0;
    this.play(!matchMedia("(prefers-reduced-motion: reduce)").matches);
  }

  play(playing) {
    this.playing = playing;
    byId("play").textContent = playing ? "Pause" : "Play";
  }

  show(draw) {
    this.draw = draw;
    draw((byId("time").value = Math.min(1, this.elapsed / this.seconds)));
  }

  tick(now) {
    if (this.playing) {
      const passed = Math.min(0.1, (now - (this.before ?? now)) / 1000);
      this.elapsed = (this.elapsed + passed) % (this.seconds + Player.END_PAUSE_SECONDS);
      this.show(this.draw);
    }
    this.before = now;
    requestAnimationFrame((next) => this.tick(next));
  }
}
