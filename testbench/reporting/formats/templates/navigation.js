// The table of contents folds away on a narrow screen, and marks the section that is in view.
(() => {
  const contents = document.querySelector("nav details");
  const narrow = matchMedia("(max-width: 999px)");
  const fold = () => { contents.open = !narrow.matches; };
  narrow.addEventListener("change", fold);
  fold();

  const links = [...contents.querySelectorAll('a[href^="#"]')];
  for (const link of links) link.addEventListener("click", fold);
  const markCurrentSection = () => {
    const above = (link) => document.getElementById(link.hash.slice(1)).getBoundingClientRect().top < 120;
    const current = links.findLast(above) ?? links[0];
    for (const link of links) link.ariaCurrent = link === current ? "location" : null;
  };
  addEventListener("scroll", markCurrentSection, { passive: true });
  markCurrentSection();
})();
