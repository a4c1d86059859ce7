# Turns the benchmark's results into Markdown tables of medians, and into an SVG chart if `chart` names a file.
#
#   table|HEADING|COMPARISON|FIGURE...   starts a table
#   row|TITLE|CONTENDER|SIX NUMBERS      is one run
#
# A FIGURE is "COLUMN UNIT [DIVISOR]". The COMPARISON is with the `peers`, with the `first` row, in `pairs` of rows,
# or `alone`, where each TITLE ends with "; FIGURE". A ratio is the median of the rounds' own ratios, as the machine's speed drifts.
BEGIN { FS = "|"; client_count = split(contenders, clients, " ") }

$1 == "table" {
  table = $2
  if (!(table in comparison)) tables[++table_count] = table
  comparison[table] = $3
  figure_count[table] = NF - 3
  for (i = 4; i <= NF; i++) figures[table, i - 3] = $i
}

$1 == "row" {
  if (!((table, $2) in seen)) rows[table, ++row_count[table]] = $2
  seen[table, $2]
  key = table "|" $2 "|" $3
  split($4, numbers, " ")
  run = ++runs[key]
  for (i = 1; i <= 6; i++) value[key, i, run] = numbers[i] + 0
}

# Of the figure, or with `other`, of its ratio to that one's.
function median(key, column, other,    n, i, j, x, sorted) {
  n = runs[key]
  for (i = 1; i <= n; i++) {
    x = value[key, column, i] / (other == "" ? 1 : value[other, column, i])
    for (j = i; j > 1 && sorted[j - 1] > x; j--) sorted[j] = sorted[j - 1]
    sorted[j] = x
  }
  return (sorted[int((n + 1) / 2)] + sorted[int(n / 2) + 1]) / 2
}

# Three digits that count.
function rounded(x,    text) {
  if (x < 100) return sprintf(x < 10 ? "%.2f" : "%.1f", x)
  text = sprintf("%.0f", sprintf("%.2e", x))
  while (match(text, /[0-9][0-9][0-9][0-9](,|$)/)) text = substr(text, 1, RSTART) "," substr(text, RSTART + 1)
  return text
}

function shown(key, figure,    parts) {
  return rounded(split(figure, parts, " ") > 2 ? median(key, parts[1]) / parts[3] : median(key, parts[1]))
}

function unit(figure,    parts) {
  split(figure, parts, " ")
  gsub(/-/, " ", parts[2])
  return parts[2]
}

function key_of(row, client) { return table "|" rows[table, row] "|" clients[client] }

function ran_all(client,    row) {
  for (row = 1; row <= row_count[table]; row++) if (!(key_of(row, client) in runs)) return 0
  return 1
}

function print_peers(figure,    row, c, line, rule, ratios, note) {
  line = "| " unit(figure); rule = "|---"
  for (c = 1; c <= client_count; c++) if (ran_all(c)) { line = line " | " clients[c]; rule = rule "|--:" }
  for (c = 2; c <= client_count; c++) if (ran_all(c)) { line = line " | ÷ " clients[c]; rule = rule "|--:" }
  print line " |\n" rule "|"
  for (row = 1; row <= row_count[table]; row++) {
    line = "| " rows[table, row]; ratios = ""
    for (c = 1; c <= client_count; c++) {
      if (!(key_of(row, c) in runs)) continue
      if (!ran_all(c)) {
        note = note " " rows[table, row] ": " clients[c] " does " shown(key_of(row, c), figure) "."
        continue
      }
      line = line " | " shown(key_of(row, c), figure)
      if (c > 1) ratios = ratios " | " rounded(median(key_of(row, 1), figure + 0, key_of(row, c)))
    }
    print line ratios " |"
  }
  print (note == "" ? "" : "\n" substr(note, 2) "\n")
}

function print_first(figure,    row) {
  print "| With | " unit(figure) " | ÷ the first |\n|---|--:|--:|"
  for (row = 1; row <= row_count[table]; row++) {
    print "| " rows[table, row] " | " shown(key_of(row, 1), figure) " | " rounded(median(key_of(row, 1), figure + 0, key_of(1, 1))) " |"
  }
  print ""
}

function print_pairs(figure,    row) {
  print "| " unit(figure) " | From a task | From the actor | Ratio |\n|---|--:|--:|--:|"
  for (row = 1; row < row_count[table]; row += 2) {
    print "| " rows[table, row] " | " shown(key_of(row, 1), figure) " | " shown(key_of(row + 1, 1), figure) " | " \
      rounded(median(key_of(row + 1, 1), figure + 0, key_of(row, 1))) " |"
  }
  print ""
}

function print_alone(    row, parts) {
  print "| Work | Endpoint |\n|---|--:|"
  for (row = 1; row <= row_count[table]; row++) {
    split(rows[table, row], parts, "; ")
    print "| " parts[1] " | " shown(key_of(row, 1), parts[2]) " " unit(parts[2]) " |"
  }
  print ""
}

# The first table's rates, as bars.
function draw(    row, c, y, rate, top, body) {
  table = tables[1]
  for (row = 1; row <= row_count[table]; row++) {
    for (c = 1; c <= client_count; c++) if (ran_all(c) && median(key_of(row, c), 1) > top) top = median(key_of(row, c), 1)
  }
  for (row = 1; row <= row_count[table]; row++) {
    body = body sprintf("<text x=\"8\" y=\"%d\" font-weight=\"bold\">%s</text>\n", y += 26, rows[table, row])
    for (c = 1; c <= client_count; c++) {
      if (!ran_all(c)) continue
      y += 16
      rate = median(key_of(row, c), 1)
      body = body sprintf("<text x=\"16\" y=\"%d\">%s</text><rect x=\"130\" y=\"%d\" width=\"%d\" height=\"12\" fill=\"%s\"/><text x=\"%d\" y=\"%d\">%s</text>\n",
        y, clients[c], y - 11, rate / top * 440, c == 1 ? "#d9480f" : "#adb5bd", 136 + rate / top * 440, y, rounded(rate))
    }
  }
  printf "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"640\" height=\"%d\" font-family=\"sans-serif\" font-size=\"12\">\n", y + 12 > chart
  printf "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n%s</svg>\n", body > chart
}

END {
  for (t = 1; t <= table_count; t++) {
    table = tables[t]
    if (!row_count[table]) continue
    print "### " table "\n"
    if (comparison[table] == "alone") print_alone()
    for (f = 1; f <= figure_count[table]; f++) {
      if (comparison[table] == "first") print_first(figures[table, f])
      else if (comparison[table] == "pairs") print_pairs(figures[table, f])
      else print_peers(figures[table, f])
    }
  }
  if (chart != "") draw()
}
