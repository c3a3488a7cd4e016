// The PDF. `data` and `formulas` are defined ahead of this file; strings in `data` are never markup.
#let ink = rgb("#1c1c1c")
#let grey = rgb("#5c6370")
#let accent = rgb("#15507a")
#let colours = (pass: rgb("#0b6b4b"), fail: rgb("#a8330a"), warn: rgb("#7d5700"), quiet: grey)
#let tints = (pass: rgb("#e4f3ed"), fail: rgb("#fbdccf"), warn: rgb("#fdefc3"))
#let truncate(title) = if title.clusters().len() > 56 { title.clusters().slice(0, 55).join() + "…" } else { title }

// The keyword is how a later report knows that it may replace this file.
#set document(title: data.title, author: data.author, keywords: "numerics-testbench")
#set text(font: ("Libertinus Serif", ..data.fonts), size: 10pt, fill: ink, lang: "en")
#set par(leading: 0.55em, spacing: 0.75em)
#set page(
  paper: "a4",
  margin: (x: 51pt, top: 51pt, bottom: 46pt),
  // The header names the section that the top of the page belongs to.
  header: context if here().page() > 1 {
    let has-begun(at) = at.page < here().page() or (at.page == here().page() and at.y < 100pt)
    let sections = query(heading.where(outlined: true)).filter(it => has-begun(it.location().position()))
    set text(size: 8pt, fill: grey)
    [#truncate(data.title) #h(1fr) #truncate(sections.last().body.text)]
  },
  footer: context align(center, text(size: 8.5pt, fill: grey, counter(page).display("1 of 1", both: true))),
)
#show heading: set text(fill: accent)
#show heading.where(level: 1): it => block(
  above: 22pt, below: 9pt, width: 100%, sticky: true, inset: (bottom: 4pt), stroke: (bottom: 0.6pt + accent),
  text(size: 14pt, it),
)
#show heading.where(level: 2): set text(size: 11.5pt)
#show heading.where(level: 3): set text(size: 10pt, fill: ink)
#show heading.where(level: 3): set block(above: 11pt, below: 6pt)
#show heading.where(level: 2): set block(above: 13pt, below: 7pt)
// A long path or name may break anywhere, or it would run off the page.
#let (long-word-in-tile, long-word-in-cell) = (regex("[A-Za-z0-9_.]{13,}"), regex("[A-Za-z0-9_.]{24,}"))
#let break-anywhere(it) = it.text.clusters().map(box).join()
#show regex("[\x21-\x7e]{36,}"): break-anywhere

// The font's own superscript digits are too small to read in a table.
#let from-superscript = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹".clusters().zip("−0123456789".clusters()).to-dict()
#show regex("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+"): it => super(
  typographic: false, size: 0.75em, baseline: -0.35em, it.text.clusters().map(each => from-superscript.at(each)).join(),
)

#let target(anchor) = if anchor != "" [#metadata(none)#label(anchor)]
#let svg-image(svg, ..size) = image(bytes(svg), format: "svg", ..size)

#let span(it) = {
  let body = if it.code { text(font: ("DejaVu Sans Mono", ..data.fonts), size: 0.8em, it.text) } else { it.text }
  if it.strong { body = strong(body) }
  if it.tone != "" { body = text(fill: colours.at(it.tone), body) }
  if it.link == "" { body } else { link(label(it.link), text(fill: accent, body)) }
}

#let paragraph(it) = {
  let body = it.anchors.map(target).join() + it.spans.map(span).join()
  if it.is_list_item { block(spacing: 0.6em, text(size: 9.5pt, list(body))) } else { par(body) }
}

#let caption(noun, it) = align(left, text(size: 8.5pt)[*#noun #it.number.* #it.caption])

#let table-grid(it, rows) = {
  let tiles = it.is_matrix
  let count = it.columns.len()
  let widths = if tiles { (auto,) + (calc.min(70pt, 420pt / (count - 1)),) * (count - 1) } else {
    let prose-width(x) = if "prose" in it.column_kinds.slice(x + 1) { 90pt } else { 1fr }
    it.column_kinds.enumerate().map(((x, kind)) => if kind == "prose" { prose-width(x) } else { auto })
  }
  let alignments = it.column_kinds.enumerate().map(((x, kind)) => {
    if tiles and x > 0 { center } else if kind == "number" { right } else { left }
  })
  // An invisible last column keeps the first three rows together, and the last three, so that a page
  // break never leaves one row by itself.
  let keep-together(y) = {
    let applies = rows.len() > 5 and rows.all(row => row.cells.all(cell => cell.text.len() < 600))
    if not applies or (y > 2 and y < rows.len() - 3) { ([],) }
    else if y in (0, rows.len() - 3) { (table.cell(rowspan: 3, breakable: false, inset: 0pt)[],) } else { () }
  }
  let cells(y, row) = row.cells.enumerate().map(((x, cell)) => table.cell(
    breakable: cell.text.len() > 1500,
    if x == 0 { target(row.anchor) } + span(cell),
  )) + keep-together(y)
  table(
    columns: widths + (0pt,),
    align: alignments + (left,),
    inset: (x: if tiles { 2pt } else if "prose" in it.column_kinds { 3.5pt } else { 5pt }, y: 2.4pt),
    stroke: if tiles { 1pt + white } else { none },
    fill: (x, y) => if y == 0 or x == count { none } else if tiles {
      tints.at(rows.at(y - 1).cells.at(x).tone, default: none)
    } else if calc.even(y) { rgb("#f4f6f8") },
    table.header(
      table.hline(stroke: 0.7pt), ..it.columns.map(name => align(bottom, strong(name))), [], table.hline(stroke: 0.4pt),
    ),
    ..rows.enumerate().map(((y, row)) => cells(y, row)).flatten(),
    table.hline(stroke: 0.7pt),
  )
}

#let may-break-across-pages(it) = {
  let letters = it.rows.map(row => row.cells.map(cell => cell.text.len())).flatten().sum(default: 0)
  it.rows.len() > 32 or "prose" in it.column_kinds and (it.rows.len() > 5 or letters > 1500)
}

#let table-block(it) = block(above: 11pt, below: 11pt, width: 100%, breakable: may-break-across-pages(it), {
  block(sticky: true, below: 5pt, target(it.anchor) + caption("Table", it))
  set text(size: if it.is_matrix or it.columns.len() > 9 or "prose" in it.column_kinds { 7.8pt } else { 8.3pt }, number-width: "tabular")
  set par(leading: 0.4em)
  show if it.is_matrix { long-word-in-tile } else { long-word-in-cell }: break-anywhere
  if it.rows.len() > 0 and it.columns.len() > 0 {
    if it.in_two_halves {
      let half = calc.ceil(it.rows.len() / 2)
      align(center, grid(columns: 2, gutter: 16pt, table-grid(it, it.rows.slice(0, half)), table-grid(it, it.rows.slice(half))))
    } else { align(center, table-grid(it, it.rows)) }
  }
  set text(size: 8.5pt)
  it.notes.map(paragraph).join()
})

#let legend(entries) = if entries.len() > 0 {
  set text(font: data.fonts, size: 6.2pt)
  set par(leading: 2.5pt)
  entries.map(entry => box[#box(baseline: 1.2pt, svg-image(entry.svg, width: 12pt))#h(1pt)#entry.label#h(2pt)]).join(" ")
}

#let panel(it) = {
  let width = (it.width - it.crop) * 1pt
  // A y axis that repeats its neighbour's is cropped away.
  let picture = box(width: width, height: it.height * 1pt, clip: it.crop > 0, place(
    dx: -it.crop * 1pt, left + top, box(width: it.width * 1pt, svg-image(it.svg, width: it.width * 1pt)),
  ))
  block(width: width, stack(picture, pad(left: calc.max(it.left - it.crop - 2, 0) * 1pt, right: 2pt, align(left, legend(it.legend)))))
}

#let figure-block(it) = block(above: 11pt, below: 11pt, width: 100%, breakable: it.rows.len() > 2, {
  target(it.anchor)
  let colour-bar = if it.colour_bar != none { svg-image(it.colour_bar, width: 190pt) }
  if it.rows.len() == 1 and it.rows.first().len() == 1 {
    let side-column = stack(spacing: 8pt, ..(legend(it.legend), colour-bar, caption("Figure", it)).filter(x => x != none))
    grid(columns: (auto, 1fr), gutter: 6pt, align: horizon, panel(it.rows.first().first()), side-column)
  } else {
    set align(center)
    for (i, row) in it.rows.enumerate() {
      block(spacing: 3pt, breakable: false, sticky: i == it.rows.len() - 1, grid(columns: row.len(), align: top, ..row.map(panel)))
    }
    if it.legend.len() > 0 { block(spacing: 4pt, sticky: true, legend(it.legend)) }
    if colour-bar != none { block(spacing: 2pt, sticky: true, colour-bar) }
    block(above: 7pt, width: 100%, caption("Figure", it))
  }
})

#let card(it) = block(above: 5pt, below: 5pt, breakable: false, grid(
  columns: (auto, 1fr), gutter: 6pt, align: horizon, panel(it.rows.first().first()), text(size: 9.3pt, it.card_text.map(paragraph).join()),
))

#let formula(it) = {
  if it.label != "" [#it.label#h(0.5em)]
  if it.formula == none { text(font: ("DejaVu Sans Mono", ..data.fonts), size: 8pt, it.text) } else {
    set text(top-edge: "bounds", bottom-edge: "bounds")
    box(text(size: 10pt * calc.min(1, 425 / it.width), formulas.at(it.formula)))
  }
  if it.note != "" [#h(0.7em)#text(size: 9pt, fill: grey, it.note)]
}

#let equations(it) = block(above: 9pt, below: 9pt, breakable: it.groups.map(group => group.lines.len()).sum() > 16 or it.groups.any(group => group.lines.any(line => line.formula == none)), grid(
  columns: (52pt, 1fr), row-gutter: 8pt, align: horizon,
  ..it.groups.map(group => (
    text(size: 9pt, fill: grey, group.title),
    par(leading: 7pt, group.lines.enumerate().map(((i, line)) => {
      let needs-own-line = line.formula == none or line.note != ""
      if needs-own-line and i > 0 { linebreak() }
      formula(line)
      if i < group.lines.len() - 1 [#h(2em, weak: true)#sym.zws]
    }).join()),
  )).flatten(),
))

#let is-listed(it) = it.level == 1 or it.is_case
#let contents = block(above: 18pt, breakable: false, {
  show outline.entry: set block(above: 0.5em)
  block(below: 8pt, text(size: 11pt, weight: "bold", fill: accent)[Contents])
  set text(size: 9.5pt)
  outline(title: none, indent: 1.8em)
})

#block(below: 8pt, text(size: 21pt, weight: "bold", data.title))
#text(fill: grey, data.subtitle)

#for (i, it) in data.blocks.enumerate() {
  if it.kind == "heading" {
    let number = if it.number == "" { none } else { (..) => it.number }
    [#heading(level: it.level, numbering: number, outlined: is-listed(it), bookmarked: true, it.text)#label(it.anchor)]
  } else if it.kind == "paragraph" {
    // A section's opening words stay with what they introduce.
    let next = data.blocks.at(i + 1, default: it).kind
    if data.blocks.at(i - 1).kind == "heading" and next in ("equations", "figure", "table") { block(sticky: true, paragraph(it)) } else { paragraph(it) }
  }
  else if it.kind == "table" { table-block(it) }
  else if it.kind == "figure" { if it.card_text.len() > 0 { card(it) } else { figure-block(it) } }
  else if it.kind == "equations" { equations(it) }
  else { contents }
}
