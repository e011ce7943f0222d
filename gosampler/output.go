package gosampler

import "math"

// Past this size, rounding a tempered logit to float32 would visibly change the softmax.
const largestPlainLogit = 1 << 14

// writeBlocks fills dst one block at a time, so dst may be the memory of the row itself.
func (w *Workspace) writeBlocks(dst []float32, write func(dst *block, b int)) {
	whole := reinterpret[block](dst)
	for b := range whole {
		write(&whole[b], b)
	}
	if rest := dst[len(whole)*blockSize:]; len(rest) > 0 {
		write(&w.outputTail, len(whole))
		copy(rest, w.outputTail[:])
	}
}

func (w *Workspace) writeFiltered(dst []float32, row *Row) error {
	if err := w.view.load(row); err == ErrNoToken {
		w.writeBlocks(dst, func(dst *block, _ int) { *dst = emptyBlock })
		return nil
	} else if err != nil {
		w.writeBlocks(dst, func(dst *block, b int) { *dst = *w.view.raw(b) })
		return nil
	}
	w.filterFully(row)
	t := w.tempering.temperature
	if row.Config.Temperature != 0 && within(t, coldest, hottest) && (t == 1 || math.Abs(w.tempering.origin) <= largestPlainLogit*t) {
		w.tempering = newTempering(0, t)
	}
	w.writeScaled(dst)
	return nil
}

func (w *Workspace) writeScaled(dst []float32) {
	w.writeBlocks(dst, func(dst *block, b int) {
		if w.view.tops[b] < w.kept.value {
			*dst = emptyBlock
			return
		}
		logits, floor := w.keptLogits(b)
		kernel.Scale(dst, logits, floor, &w.tempering.curve)
	})
}

func (w *Workspace) writeLogSoftmax(dst []float32, row *Row) error {
	if w.view.load(row) != nil {
		fill(dst, nan)
		return nil
	}
	w.filterFully(row)
	w.tempering.curve.Offset = float32(-ln(w.keptMass()))
	w.writeScaled(dst)
	return nil
}

func (w *Workspace) writeProbs(dst []float32, row *Row) error {
	if err := w.view.load(row); err != nil {
		return err
	}
	w.filterFully(row)
	w.writeWeights(dst, 1/w.keptMass())
	return nil
}

func (w *Workspace) writeWeights(dst []float32, factor float64) {
	w.writeBlocks(dst, func(dst *block, b int) {
		if w.view.tops[b] < w.kept.value {
			clear(dst[:])
			return
		}
		logits, floor := w.keptLogits(b)
		kernel.Exp(dst, logits, floor, &w.tempering.curve, float32(factor))
	})
}

func (w *Workspace) writeFinite(dst []float32, row *Row) error {
	w.view.attach(row)
	limit := largestFinite[row.Logits.format]
	w.writeBlocks(dst, func(dst *block, b int) { kernel.Clamp(dst, w.view.block(b), limit) })
	return nil
}

func (w *Workspace) writePenalized(dst []float32, row *Row) error {
	w.view.attach(row)
	w.writeBlocks(dst, func(dst *block, b int) { w.view.edits.apply(dst, w.view.raw(b), b) })
	return nil
}
