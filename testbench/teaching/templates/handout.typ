// The handout. `data` and `formulas` are defined ahead of this file; strings in `data` are never markup.
#let accent = rgb("#15507a")
#let grey = rgb("#5c6370")
#set document(title: data.title)
#set page(paper: "a4", margin: (x: 48pt, y: 44pt))
#set text(font: ("Libertinus Serif", ..data.fonts), size: 10.5pt, fill: rgb("#1c1c1c"))
#show heading: set text(fill: accent, size: 12pt)
#show heading: set block(above: 13pt, below: 7pt)
#show raw: set text(font: ("DejaVu Sans Mono", ..data.fonts), size: 7.3pt)

#let sheet = [
  #text(size: 21pt, weight: "bold", fill: accent, data.title)
  #v(-12pt)
  #line(length: 100%, stroke: 0.6pt + accent)
  #data.introduction

  #align(center, formulas.map(box).join(h(2.5em)))
  #align(center, text(fill: grey)[#data.parameters #data.initial])

  = One step
  #grid(
    columns: data.code.map(_ => 1fr), column-gutter: 6pt, inset: 6pt, fill: rgb("#f2f5f8"),
    ..data.code.map(((name, code)) => [#strong(name) #v(-5pt) #raw(code, block: true)]),
  )

  = What happens
  #image(bytes(data.figure), format: "svg", width: 100%)
  #v(-6pt)
  #align(center, text(size: 9pt, fill: grey, if data.hasReference [
    A dashed line is the true solution.
  ] else [
    No true solution could be confirmed.
  ]))
  #table(
    columns: (1fr, ..data.columns.slice(1).map(_ => auto)),
    inset: (x: 8pt, y: 3.6pt),
    stroke: (_, y) => if y == 0 { (bottom: 0.6pt + accent) },
    fill: (_, y) => if calc.even(y) and y > 0 { rgb("#f2f5f8") },
    ..data.columns.map(strong), ..data.rows.flatten(),
  )
  #data.note Each state's error is a fraction of its largest true magnitude.

  = Predict, then try it on the page
  #enum(spacing: 34pt, ..data.questions)
]

// However much a case holds, the handout is shrunk to fit one page.
#layout(size => {
  let content-block = block(width: size.width, align(left, sheet))
  let fit = calc.min(1, size.height / measure(content-block).height) * 100%
  place(top + center, scale(fit, origin: top, reflow: true, content-block))
})
