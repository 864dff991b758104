// What a report tells the page around its frame, and hears from it.
if (self !== top) {
  const root = document.documentElement;
  root.classList.add("framed", "sliced");
  const printAlone = () => {
    root.classList.remove("sliced");
    print();
  };
  addEventListener("afterprint", () => root.classList.add("sliced"));
  addEventListener("click", ({ target }) => target.matches(".remedy") && parent.postMessage({ ...target.dataset }, "*"));
  addEventListener("message", ({ source, data }) => source === parent && data.print && printAlone());
  addEventListener("keydown", (event) => {
    if (event.key !== "p" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    printAlone();
  });
  let before = 0;
  addEventListener("scroll", () => {
    if (scrollY > before) parent.postMessage({ scrolled: true }, "*");
    before = scrollY;
  });
  const countSheets = () => {
    if (document.body.matches(".printing")) return;
    const sheets = Math.ceil(doeplan.printing.height() / 1200 + 0.25); // with room for lines that break elsewhere
    root.style.setProperty("--sheets", sheets);
    parent.postMessage({ sheets }, "*");
  };
  let counting;
  addEventListener("load", countSheets);
  for (const type of ["change", "click"]) {
    addEventListener(type, () => {
      clearTimeout(counting);
      counting = setTimeout(countSheets, 1000);
    });
  }
}
