// The contents: folded away on a narrow screen, and marking the section in view.
(() => {
  const contents = document.querySelector("nav details");
  const narrow = matchMedia("(max-width: 999px)");
  const fold = () => { contents.open = !narrow.matches; };
  narrow.addEventListener("change", fold);
  fold();

  const links = [...contents.querySelectorAll('a[href^="#"]')];
  for (const link of links) link.addEventListener("click", fold);
  const mark = () => {
    const above = (link) => document.getElementById(link.hash.slice(1)).getBoundingClientRect().top < 120;
    const current = links.findLast(above) ?? links[0];
    for (const link of links) link.ariaCurrent = link === current ? "location" : null;
  };
  addEventListener("scroll", mark, { passive: true });
  mark();
})();
