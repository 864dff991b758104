// Lays a page out for the printer, which would shrink all of it to fit whatever is widest.
window.doeplan ??= {};
doeplan.printing ??= (() => {
  let undoing = [];

  // A table that is too wide is printed in parts, each of which starts with its first column.
  function split(holder) {
    const table = holder.querySelector("table");
    if (table.offsetWidth <= holder.clientWidth + 1) return;
    const [first, ...widths] = [...table.rows[0].cells].map((cell) => cell.offsetWidth);
    const groups = [];
    let room = 0;
    widths.forEach((width, at) => {
      if (width > room) {
        groups.push([0]);
        room = holder.clientWidth - first;
      }
      groups[groups.length - 1].push(at + 1);
      room -= width;
    });
    const parts = groups.map((columns) => {
      const part = table.cloneNode(true);
      for (const row of part.rows) row.replaceChildren(...columns.flatMap((column) => row.cells[column] ?? []));
      return part;
    });
    table.replaceWith(...parts);
    undoing.push(() => holder.replaceChildren(table));
  }

  function layOut() {
    document.body.classList.add("printing");
    for (const details of document.querySelectorAll(".doeplan details:not([open])")) {
      details.open = true;
      undoing.push(() => (details.open = false));
    }
    document.querySelectorAll(".doeplan div.table").forEach(split);
  }

  function restore() {
    document.body.classList.remove("printing");
    for (const undo of undoing.splice(0)) undo();
  }

  // Of the whole page as it would be printed. Figures keep their height, so none need be drawn.
  function height() {
    const scrolled = [document.scrollingElement, ...document.querySelectorAll(".table, .scroller")];
    const places = scrolled.map(({ scrollLeft, scrollTop }) => ({ scrollLeft, scrollTop }));
    layOut();
    const whole = document.body.scrollHeight;
    restore();
    scrolled.forEach((part, at) => Object.assign(part, places[at]));
    return whole;
  }

  addEventListener("beforeprint", () => {
    layOut();
    doeplan.figures?.drawAll();
  });
  addEventListener("afterprint", restore);
  return { height };
})();
