package bench

import (
	"bytes"
	"fmt"
	"html"
	"math"
)

// A bar is a CRD's cost over ours through the aggregator. A target of 0 is none.
type bar struct {
	name          string
	ratio, target float64
}

// chart draws the bars as SVG, on a logarithmic scale.
func chart(bars []bar) []byte {
	const width, left, top, row, decade = 840, 330, 56, 22, 180
	at := func(ratio float64) float64 { return left + decade*math.Log10(max(ratio, 1)) }
	bottom := top + row*len(bars)
	var out bytes.Buffer
	draw := func(format string, values ...any) { fmt.Fprintf(&out, format+"\n", values...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">`, width, bottom+30)
	draw(`<rect width="100%%" height="100%%" fill="white"/>`)
	draw(`<text x="12" y="22" font-size="15" font-weight="bold">How many times less than a CRD: CPU and memory, through the aggregator</text>`)
	draw(`<text x="12" y="41" fill="#555">A black mark is a target. An orange bar falls short of it.</text>`)
	for _, tick := range []float64{1, 3, 10, 30, 100, 300} {
		draw(`<path d="M%.0f %dV%d" stroke="#ddd"/><text x="%.0[1]f" y="%[4]d" text-anchor="middle">%gx</text>`, at(tick), top, bottom, bottom+18, tick)
	}
	for index, b := range bars {
		y, colour := top+row*index, "#3b78b4"
		if b.ratio < b.target {
			colour = "#e08a2e"
		}
		draw(`<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y+15, html.EscapeString(b.name))
		draw(`<rect x="%d" y="%d" width="%.0f" height="14" fill="%s"/>`, left, y+4, at(b.ratio)-left, colour)
		if b.target > 0 {
			draw(`<path d="M%.0f %dv20" stroke="black" stroke-width="2"/>`, at(b.target), y+1)
		}
		draw(`<text x="%.0f" y="%d">%.1fx</text>`, at(max(b.ratio, b.target))+6, y+15, b.ratio)
	}
	draw(`</svg>`)
	return out.Bytes()
}
