package scalar

// A Line maps x to x*Gain + Shift, rounded twice.
type Line struct{ Gain, Shift float32 }

// MapRows sends each row through its own line. The rows follow each other; both dst and src have
// ListAlign more values after the last, of which those of dst may be overwritten. They do not overlap.
func MapRows(dst, src []float32, width int, lines []Line) {
	for r, line := range lines {
		for i := r * width; i < (r+1)*width; i++ {
			dst[i] = float32(src[i]*line.Gain) + line.Shift
		}
	}
}
