package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// blank fills a cell that has no figure.
const blank = "-"

func table(title string, header []string, rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}
	line := func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }
	text := "\n### " + title + "\n\n" + line(header) + "|" + strings.Repeat("---|", len(header)) + "\n"
	for _, row := range rows {
		text += line(row)
	}
	return text
}

func milliseconds(d time.Duration) string {
	ms := d.Seconds() * 1000
	if ms < 100 {
		return fmt.Sprintf("%.1f", ms)
	}
	return fmt.Sprintf("%.0f", ms)
}

func walls(samples []sample) []time.Duration {
	return each(samples, func(s sample) time.Duration { return s.wall })
}

func (r *results) markdown(took time.Duration) string {
	text := fmt.Sprintf("\n## %s\n\nRounds: %d. The suite took %v.\n", r.suite.name, r.suite.rounds, took.Round(time.Second))
	unsettled, all := 0, 0
	for _, samples := range r.samples {
		for _, s := range samples {
			if all++; !s.settled {
				unsettled++
			}
		}
	}
	if unsettled > 0 {
		text += fmt.Sprintf("\n**%d of %d timings began on a busy machine.**\n", unsettled, all)
	}
	title := "Daemon CPU, ms, and peak resident memory since mounting, MiB: medians"
	text += r.grid("Wall time, ms: median (least to most)", []stepKind{work, warmStart, coldStart, setUp}, r.wallCell) +
		r.grid("Time over the disk's", []stepKind{work}, r.ratioTo(disk)) +
		r.grid("Time over bubblewrap's", []stepKind{warmStart, coldStart}, r.ratioTo(bubblewrap)) +
		r.speedups() +
		r.grid(title, []stepKind{work}, r.usageCell) +
		r.grid(fmt.Sprintf("%s, over %v at rest", title, idleTime), []stepKind{idle}, r.usageCell) +
		r.requests() +
		r.comparison()
	if len(r.failures) > 0 {
		text += "\n### Failures\n\n    " + strings.ReplaceAll(strings.Join(r.failures, "\n"), "\n", "\n    ") + "\n"
	}
	return text
}

// axes returns the workloads of the given kinds, and the targets that ran them.
func (r *results) axes(kinds ...stepKind) (workloads []string, targets []target) {
	ran := map[target]bool{}
	for _, sc := range r.suite.scenarios {
		for _, st := range sc.steps {
			if st.name != "" && slices.Contains(kinds, st.kind) {
				workloads = append(workloads, st.name)
				for _, t := range sc.targets {
					ran[t] = true
				}
			}
		}
	}
	columns := append(slices.Insert(slices.Clone(allTargets), 1, bubblewrap), realCaches, twoRepos, worktree, drafted)
	return workloads, slices.DeleteFunc(columns, func(t target) bool { return !ran[t] })
}

func header(targets []target) []string {
	return append([]string{"workload"}, each(targets, target.String)...)
}

// whole reports whether the cell passed in every round. One that did not has no figure.
func (r *results) whole(c cell) bool { return len(r.samples[c]) == r.suite.rounds }

func (r *results) rows(workloads []string, targets []target, format func(cell) string) [][]string {
	var rows [][]string
	for _, workload := range workloads {
		rows = append(rows, append([]string{workload}, each(targets, func(t target) string {
			if !r.whole(cell{workload, t}) {
				return blank
			}
			return format(cell{workload, t})
		})...))
	}
	return rows
}

func (r *results) grid(title string, kinds []stepKind, format func(cell) string) string {
	workloads, targets := r.axes(kinds...)
	return table(title, header(targets), r.rows(workloads, targets, format))
}

func (r *results) wallCell(c cell) string {
	times := walls(r.samples[c])
	if len(times) == 1 {
		return milliseconds(times[0])
	}
	return fmt.Sprintf("%s (%s to %s)", milliseconds(median(times)), milliseconds(slices.Min(times)), milliseconds(slices.Max(times)))
}

func (r *results) usageCell(c cell) string {
	peak := median(each(r.samples[c], func(s sample) int { return s.peakKiB }))
	if peak == 0 {
		return blank
	}
	cpu := median(each(r.samples[c], func(s sample) time.Duration { return s.cpu }))
	return fmt.Sprintf("%s / %.0f", milliseconds(cpu), float64(peak)/1024)
}

// ratio is a cell's median time over that of base on the same workload.
func (r *results) ratio(c cell, base target) (float64, bool) {
	under := cell{c.workload, base}
	if !r.whole(c) || !r.whole(under) {
		return 0, false
	}
	return float64(median(walls(r.samples[c]))) / float64(median(walls(r.samples[under]))), true
}

func (r *results) ratioTo(base target) func(cell) string {
	return func(c cell) string {
		if ratio, ok := r.ratio(c, base); ok {
			return fmt.Sprintf("%.2f", ratio)
		}
		return blank
	}
}

func (r *results) speedups() string {
	workloads, targets := r.axes(work)
	peers := slices.DeleteFunc(slices.Clone(targets), func(t target) bool { return t == disk || t == guardfs })
	if len(peers) == 0 || !slices.Contains(targets, guardfs) {
		return ""
	}
	means := each(peers, func(peer target) string {
		var ratios []float64
		for _, workload := range workloads {
			if ratio, ok := r.ratio(cell{workload, peer}, guardfs); ok {
				ratios = append(ratios, ratio)
			}
		}
		switch len(ratios) {
		case 0:
			return blank
		case len(workloads):
			return fmt.Sprintf("**%.2f**", geometricMean(ratios))
		}
		return fmt.Sprintf("%.2f (%d of %d workloads)", geometricMean(ratios), len(ratios), len(workloads))
	})
	rows := append(r.rows(workloads, peers, r.ratioTo(guardfs)), append([]string{"geometric mean"}, means...))
	return table("Each peer's time over guardfs's (above 1, guardfs is faster)", header(peers), rows)
}

func (r *results) requests() string {
	workloads, _ := r.axes(work)
	var rows [][]string
	for _, workload := range workloads {
		if !r.whole(cell{workload, guardfs}) {
			continue
		}
		samples := r.samples[cell{workload, guardfs}]
		counts := map[string]uint64{}
		for _, some := range samples {
			for opcode := range some.requests {
				counts[opcode] = median(each(samples, func(s sample) uint64 { return s.requests[opcode] }))
			}
		}
		var total uint64
		var parts []string
		for _, opcode := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
			return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
		}) {
			if n := counts[opcode]; n > 0 {
				total += n
				parts = append(parts, fmt.Sprint(opcode, " ", n))
			}
		}
		rows = append(rows, []string{workload, fmt.Sprint(total), strings.Join(parts, ", ")})
	}
	return table("guardfs's FUSE requests: medians", []string{"workload", "total", "by opcode"}, rows)
}
