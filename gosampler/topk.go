package gosampler

import (
	"errors"
	"fmt"

	"gosampler/kernels/scalar"
)

// A Matrix is rows of scores. In each, NaN ranks below everything and the lowest index wins a tie.
type Matrix struct {
	Values      Logits
	Rows, Width int
	// Stride is the distance from one row to the next, or 0 for Width.
	Stride int
}

// OneRow returns the matrix with just these values.
func OneRow(values Logits) Matrix { return Matrix{Values: values, Rows: 1, Width: values.Len()} }

func (m *Matrix) rows(lo, hi int) Logits { return m.Values.Slice(lo*m.Stride, (hi-1)*m.Stride+m.Width) }

// Argmax writes the index of each row's largest score.
func (w *Workspace) Argmax(indices []int64, scores Matrix) error {
	return w.TopK(nil, indices, scores, 1)
}

// TopK writes each row's min(k, Width) largest scores in falling order, and their indices.
// values may be nil.
func (w *Workspace) TopK(values []float32, indices []int64, scores Matrix, k int) error {
	return w.chooseAll(choice{scores: scores, k: k, indices: indices, values: values})
}

// TopKBatch is [Workspace.TopK] on several threads, where that pays.
func TopKBatch(values []float32, indices []int64, scores Matrix, k int) error {
	return choice{scores: scores, k: k, indices: indices, values: values}.run()
}

// A choice is the job of picking k entries of each row.
type choice struct {
	scores  Matrix
	k       int
	indices []int64
	values  []float32
	routes  bool
	router  Router
}

func (c *choice) validate() error {
	m := &c.scores
	if m.Stride == 0 {
		m.Stride = m.Width
	}
	switch {
	case c.k < 1:
		return mustBe("k", "at least 1", c.k)
	case m.Width < 1 || m.Width > MaxVocab:
		return mustBe("the width of the scores", fmt.Sprint("between 1 and ", MaxVocab), m.Width)
	case m.Rows < 0 || m.Stride < 0 || m.Rows > 0 && (m.Values.Len() < m.Width || (m.Values.Len()-m.Width)/m.Stride < m.Rows-1):
		return errors.New("the matrix has fewer values than its shape needs")
	}
	m.Values.weights, c.k = false, min(c.k, m.Width)
	if len(c.indices) != m.Rows*c.k || c.values != nil && len(c.values) != len(c.indices) {
		return mustBe("the length of the results", fmt.Sprint(m.Rows*c.k), fmt.Sprint(len(c.values), " and ", len(c.indices)))
	}
	if overlap(c.values, m.Values.floats) {
		return errors.New("the results overlap the scores")
	}
	if c.routes {
		return c.router.validate(m.Width, c.k)
	}
	return nil
}

func (w *Workspace) chooseAll(c choice) error {
	err := c.validate()
	if err == nil {
		w.choose(&c, 0, c.scores.Rows)
	}
	return err
}

func (c choice) run() error {
	if err := c.validate(); err != nil {
		return err
	}
	w := borrowWorkspace()
	defer w.giveBack()
	w.job.choice, w.job.serveRange = c, func(w *Workspace, j *job, lo, hi int) {
		c := &j.choice
		w.choose(c, lo*c.band(), min(hi*c.band(), c.scores.Rows))
	}
	w.job.spread(w, (c.scores.Rows+c.band()-1)/c.band(), c.band()*c.workPerRow())
	return nil
}

// band returns how many rows are best kept together.
func (c *choice) band() int {
	if c.scores.Width <= scalar.MaxColumns {
		return scalar.RowsTogether
	}
	return 1
}

func (c *choice) workPerRow() int {
	work := c.scores.Width + 1000*c.k
	if c.k == 1 {
		work = c.scores.Width + 40
	} else if c.isShort() {
		work = 2*c.scores.Width + 40*c.k
	}
	if c.routes && c.router.scoresAll() {
		work += 4 * c.scores.Width
	}
	return work
}

func (c *choice) isShort() bool { return isShort(c.scores.Width, c.k) }

func isShort(width, k int) bool { return width <= scalar.MaxTopKWidth && k <= scalar.MaxTopK }

// A chooser is the scratch memory of choices.
type chooser struct {
	scratch             scalar.TopKScratch
	raw, scored, chosen []float32
	terms               []float32
	lines               []scalar.Line
	groupScores         []float32
	biases              []float32 // the router's, once for each row of a chunk
	bestTwo             [][2]int32
	fetched             uint32 // keeps the compiler from dropping the reads of fetch
	keptGroups          []int64
}

// chunkSize is how many scores are worked on together, which the first-level cache holds.
const chunkSize = 16 * blockSize

// withRoom resizes s, with capacity for the kernels to run over its end.
func withRoom(s []float32, n int) []float32 { return resize(s, (blockCount(n)+1)*blockSize)[:n] }

// blocksOf returns the blocks that cover a slice made by withRoom.
func blocksOf(s []float32) []block { return reinterpret[block](s[:blockCount(len(s))*blockSize]) }

func (w *Workspace) choose(c *choice, lo, hi int) {
	if w.chooser == nil {
		w.chooser = new(chooser)
	}
	width, k := c.scores.Width, c.k
	if m := &c.scores; !c.routes && k == 1 && width >= scalar.MinArgmaxWidth && m.Values.format == formatFloat32 && lo < hi {
		rows := m.rows(lo, hi).floats
		if kernel.Argmax(c.indices[lo:hi], rows, width, m.Stride); c.values != nil {
			pick(c.values[lo:hi], rows, c.indices[lo:hi], m.Stride, 1)
		}
		return
	}
	step := min(max(chunkSize/width/c.band(), 1)*c.band(), hi-lo)
	if c.router.Bias != nil {
		w.chooser.biases = withRoom(w.chooser.biases, step*width)
		for row := range step {
			copy(w.chooser.biases[row*width:], c.router.Bias)
		}
	}
	for start := lo; start < hi; start += step {
		end := min(start+step, hi)
		ids := c.indices[start*k : end*k]
		var values []float32
		if c.values != nil {
			values = c.values[start*k : end*k]
		}
		if !c.routes && !c.isShort() {
			for i := range end - start {
				w.topKOfLongRow(share(values, i, end-start), share(ids, i, end-start), c.scores.rows(start+i, start+i+1))
			}
			continue
		}
		raw := w.readChunk(&c.scores, start, end)
		if c.routes {
			w.route(values, ids, raw, width, k, &c.router)
		} else if w.topK(ids, raw, width, k); values != nil {
			pick(values, raw, ids, width, k)
		}
	}
}

// readChunk returns some rows as float32, one after another, with room after them.
func (w *Workspace) readChunk(m *Matrix, lo, hi int) []float32 {
	size, dense := (hi-lo)*m.Width, m.Stride == m.Width
	if dense && m.Values.format == formatFloat32 && lo*m.Width+size+scalar.ListAlign <= m.Values.Len() {
		raw := m.Values.floats[lo*m.Width:][:size]
		if m.Width <= scalar.MaxColumns {
			w.chooser.fetched = fetch(raw)
		}
		return raw
	}
	raw := withRoom(w.chooser.raw, size)
	w.chooser.raw = raw
	step := 1
	if dense {
		step = hi - lo
	}
	for row := lo; row < hi; row += step {
		part, dst := m.rows(row, row+step), raw[(row-lo)*m.Width:cap(raw)]
		copy(dst, part.floats)
		for w.view.source.format = part.format; len(part.halves) > 0; dst = dst[blockSize:] {
			src := &w.view.halves
			if len(part.halves) >= blockSize {
				src = (*scalar.HalfBlock)(part.halves)
			} else {
				copy(src[:], part.halves)
			}
			w.view.widen((*block)(dst), src)
			part.halves = part.halves[min(blockSize, len(part.halves)):]
		}
	}
	return raw
}

// fetch brings values into the cache in order. The kernels read many rows at once, a pattern that
// the CPU does not foresee.
func fetch(values []float32) (touched uint32) {
	const perLine = 16
	lines := reinterpret[[4][perLine]uint32](values)
	for i := range lines {
		touched |= lines[i][0][0] | lines[i][1][0] | lines[i][2][0] | lines[i][3][0]
	}
	return touched
}

// topK needs room after the rows.
func (w *Workspace) topK(ids []int64, rows []float32, width, k int) {
	if k == 1 && width >= scalar.MinArgmaxWidth {
		kernel.Argmax(ids, rows, width, width)
		return
	}
	if isShort(width, k) {
		kernel.TopK(ids, rows[:len(rows)+scalar.ListAlign], width, k, &w.chooser.scratch)
		return
	}
	for ; len(ids) > 0; ids, rows = ids[k:], rows[width:] {
		w.topKOfLongRow(nil, ids[:k], Float32(rows[:width]))
	}
}

// pick copies the values that ids name, k from each row.
//
//go:noinline
func pick(dst, rows []float32, ids []int64, stride, k int) {
	dst = dst[:len(ids)]
	for i, start := 0, 0; i < len(ids); start += stride {
		for end := min(i+k, len(ids)); i < end; i++ {
			dst[i] = rows[start+int(ids[i])]
		}
	}
}

// topKOfLongRow uses the sampler's selection, to which NaN and -Inf are alike absent.
func (w *Workspace) topKOfLongRow(values []float32, ids []int64, row Logits) {
	v, n := &w.view, 0
	emit := func(id int, value float32) {
		if ids[n] = int64(id); len(values) > 0 {
			values[n] = value
		}
		n++
	}
	v.attach(&Row{Logits: row})
	if v.summarize().NaN {
		for b := range v.tops {
			if *v.atLeast(v.raw(b), scalar.NegInf) != allSet {
				v.lowerNaNs(v.own(b))
				v.settle(b)
			}
		}
	}
	if v.findMax(); v.max > scalar.NegInf && len(ids) == 1 {
		emit(v.argmax, v.max)
	} else if v.max > scalar.NegInf {
		w.selection.reset(len(v.tops))
		for _, token := range w.topTokens(len(ids)) {
			emit(rankedID(token), rankedValue(token))
		}
	}
	for _, key := range [...]int32{scalar.OrderKey(scalar.NegInf), scalar.NaNKey} {
		for start := 0; start < row.Len() && n < len(ids); start += blockSize {
			for i, x := range v.raw(start / blockSize)[:min(blockSize, row.Len()-start)] {
				if n < len(ids) && scalar.OrderKey(x) == key {
					emit(start+i, x)
				}
			}
		}
	}
}
