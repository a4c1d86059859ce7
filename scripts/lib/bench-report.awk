# Turns lines of "work|contender|six figures" into a Markdown table of medians, and into an SVG chart
# of the rates if `chart` names a file.
BEGIN { FS = "|" }

{
  key = $1 "|" $2
  if (!(key in runs)) order[++rows] = key
  split($3, figures, " ")
  run = ++runs[key]
  for (column = 1; column <= 6; column++) value[key, column, run] = figures[column] + 0
}

# Also leaves the extremes in `lowest` and `highest`.
function median(key, column,    n, i, j, sorted) {
  n = runs[key]
  for (i = 1; i <= n; i++) {
    for (j = i; j > 1 && sorted[j - 1] > value[key, column, i]; j--) sorted[j] = sorted[j - 1]
    sorted[j] = value[key, column, i]
  }
  lowest = sorted[1]
  highest = sorted[n]
  return (sorted[int((n + 1) / 2)] + sorted[int(n / 2) + 1]) / 2
}

function draw(    row, names, y, work, share, body) {
  for (row = 1; row <= rows; row++) {
    split(order[row], names, "|")
    if (!((names[1] "|C") in runs)) continue
    if (names[1] != work) {
      y += 26
      body = body sprintf("<text x=\"8\" y=\"%d\" font-weight=\"bold\">%s</text>\n", y, work = names[1])
    }
    y += 16
    share = median(order[row], 1) / median(work "|C", 1)
    body = body sprintf("<text x=\"16\" y=\"%d\">%s</text><rect x=\"130\" y=\"%d\" width=\"%d\" height=\"12\" fill=\"%s\"/><text x=\"%d\" y=\"%d\">%.2f</text>\n",
      y, names[2], y - 11, share * 250 + 1, names[2] == "Endpoint" ? "#d9480f" : "#adb5bd", 136 + share * 250, y, share)
  }
  printf "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"640\" height=\"%d\" font-family=\"sans-serif\" font-size=\"12\">\n", y + 12 > chart
  printf "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n%s</svg>\n", body > chart
}

END {
  print "| Work | Client | Rate (range) | Endpoint's ratio | CPU µs | p50 µs | p99 µs | Peak MB | Growth MB |"
  print "|---|---|--:|--:|--:|--:|--:|--:|--:|"
  for (row = 1; row <= rows; row++) {
    key = order[row]
    split(key, names, "|")
    ours = median(names[1] "|Endpoint", 1)
    rate = median(key, 1)
    printf "| %s | %s | %s | %s ", names[1] == last ? "" : names[1], names[2],
      (rate > 0 ? sprintf("%.0f (%.0f–%.0f)", rate, lowest, highest) : ""), names[2] == "Endpoint" ? "" : sprintf("%.2f", ours / rate)
    printf "| %.1f | %.0f | %.0f | %.0f | %.1f |\n", median(key, 2), median(key, 3), median(key, 4), median(key, 5), median(key, 6)
    last = names[1]
  }
  if (chart != "") draw()
}
