// The report's state, which is the settings and each response's step, and the parts of the page that follow it.

class State {
  constructor({ space, responses, geometry }) {
    this.space = new Space(space);
    this.models = responses.map((response) => new Model(response));
    this.geometry = geometry;
    this.point = this.anchor = space.start;
    this.listeners = [];
  }

  onChange(listener) {
    this.listeners.push(listener);
  }

  changed(dragged = true) {
    for (const listener of this.listeners) listener(dragged);
    this.typing = undefined;
  }

  // The point with one setting changed. While one component moves, the others keep the proportions that they had
  // when it set off, even if it squeezes them to nothing on the way.
  with(column, value) {
    return this.space.moved(column === this.moving ? this.anchor : this.point, [[column, value]]);
  }

  set(column, value, typing) {
    if (value === this.point[column] && !typing) return;
    if (column !== this.moving) [this.moving, this.anchor] = [column, this.point];
    this.point = this.with(column, value);
    this.typing = typing;
    this.changed(!typing); // on the way to 150 one types 1, whose wild prediction must not set the scale for good
  }

  jump(point) {
    [this.point, this.moving] = [point.slice(), undefined];
    this.changed(false);
  }

  setStep(row, place) {
    this.models[row].goTo(place);
    this.changed(false);
  }
}

const given = JSON.parse(document.getElementById("report-data").textContent);
const state = new State(given);
const [maps, tradeoffs] = ["maps", "tradeoffs"].map((id) => document.getElementById(id));
startProfiler(state, document.getElementById("profiler"));
if (maps) startMaps(state, maps);
if (tradeoffs) startTradeoffs(state, tradeoffs, given.front);
document.querySelectorAll(".chapter").forEach((card, row) => {
  startSteps(state, card, row);
  startInteractions(state, card, state.models[row]);
});
state.changed();
