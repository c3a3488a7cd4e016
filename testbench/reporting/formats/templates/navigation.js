// Finding one's way in the whole page: the contents, links into folded blocks, and Back.
(() => {
  const targetOf = (hash) => document.getElementById(hash.slice(1));

  // The contents fold away on a narrow screen, and mark the section that is in view.
  function connectContents(contents) {
    const narrow = matchMedia("(max-width: 999px)");
    const fold = () => { contents.open = !narrow.matches; };
    narrow.addEventListener("change", fold);
    fold();

    const links = [...contents.querySelectorAll('a[href^="#"]')], here = contents.querySelector(".here");
    for (const link of links) link.addEventListener("click", fold);
    const markCurrentSection = () => {
      const current = links.findLast((link) => targetOf(link.hash).getBoundingClientRect().top < 120) ?? links[0];
      if (current.ariaCurrent) return;
      for (const link of links) link.ariaCurrent = link === current ? "location" : null;
      here.textContent = ` · ${current.lastChild.textContent}`;
    };
    addEventListener("scroll", markCurrentSection, { passive: true });
    markCurrentSection();
  }

  const applyPicks = (box) => box.dispatchEvent(new Event("change", { bubbles: true }));

  // Unfold a link's target. If the picker hides it, its method is picked too, so that the boxes stay true.
  function reveal(target) {
    const fold = target?.closest("main details");
    if (!fold) return;
    if (fold.hidden) {
      const box = [...fold.parentElement.querySelectorAll(".picker input")].find((each) => each.value === fold.dataset.method);
      box.checked = true;
      applyPicks(box);
    }
    fold.open = true;
  }

  // Give an element the keyboard or, if it is folded away, the title of its fold.
  function focus(element) {
    if (!element) return;
    const fold = element.matches("details") ? element : element.closest("details:not([open])");
    const holder = fold?.querySelector("summary") ?? element;
    if (holder.tabIndex < 0) holder.tabIndex = -1;
    holder.focus({ preventScroll: true });
  }

  // Each entry of the history keeps the picks, the open folds and the link by which it was left.
  // They are kept as positions in these lists, which sorting a table does not change.
  const controls = [...document.querySelectorAll("a, button, input, summary, [tabindex]")];
  const boxes = [...document.querySelectorAll(".picker input")];
  const folds = [...document.querySelectorAll("main details")];
  // A report that has been written again at the same address has other lists.
  const edition = [controls.length, folds.length, ...boxes.map((box) => box.value)].join();
  const remembered = () => (history.state?.edition === edition ? history.state : null);

  function remember(control = document.activeElement) {
    const picks = boxes.map((box) => box.checked), open = folds.map((fold) => fold.open);
    history.replaceState({ edition, picks, open, control: controls.indexOf(control) }, "");
  }

  function restorePage({ picks, open }) {
    boxes.forEach((box, i) => { box.checked = picks[i]; });
    boxes.filter((box) => box.checked).forEach(applyPicks);
    folds.forEach((fold, i) => { fold.open = open[i]; });
  }

  // Browsers move the focus themselves on arriving, so this waits until they have.
  function restoreFocus() {
    const control = controls[remembered()?.control], target = targetOf(location.hash);
    if (!control) reveal(target);
    setTimeout(() => focus(control ?? target));
  }

  connectContents(document.querySelector("nav details"));
  if (remembered()) restorePage(remembered());
  restoreFocus();
  addEventListener("popstate", restoreFocus);

  // Browsers limit how often the history is written, and a key that is held moves the focus faster.
  let timer = null;
  for (const kind of ["focusin", "toggle"]) {
    addEventListener(kind, () => { clearTimeout(timer); timer = setTimeout(remember, 250); }, { capture: true });
  }
  addEventListener("change", (event) => event.target.closest(".picker") && remember());
  addEventListener("click", (event) => {
    const link = event.target.closest('a[href^="#"]:not([download])');
    if (!link) return;
    reveal(targetOf(link.hash));
    remember(link);
  });
})();
