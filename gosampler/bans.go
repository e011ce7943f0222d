package gosampler

import (
	"math"
	"slices"
)

var allSet = bitmap{math.MaxUint64, math.MaxUint64, math.MaxUint64, math.MaxUint64}

// loadBans joins the mask, the suppressed tokens and the n-gram bans in one bitmap.
func (e *edits) loadBans(row *Row) {
	vocab := row.Logits.Len()
	if e.allowed = e.allowed[:0]; len(row.Mask)+len(row.Allowed)+len(row.Config.SuppressTokens) == 0 && row.Config.NoRepeatNgramSize == 0 {
		return
	}
	e.allowed = resize(e.allowed, blockCount(vocab))
	words := reinterpret[uint64](e.allowed)
	switch {
	case row.Mask != nil:
		copy(reinterpret[uint32](e.allowed), row.Mask)
	case row.Allowed != nil:
		whole := reinterpret[[blockSize]uint8](row.Allowed)
		kernel.PackBools(e.allowed, whole)
		clear(e.allowed[len(whole):])
		for id := len(whole) * blockSize; id < vocab; id++ {
			if row.Allowed[id] {
				mark(words, uint64(id))
			}
		}
	default:
		for b := range e.allowed {
			e.allowed[b] = allSet
		}
	}
	for _, id := range row.Config.SuppressTokens {
		if id < int64(vocab) {
			unmark(words, uint64(id))
		}
	}
	if n := row.Config.NoRepeatNgramSize; n > 0 && row.Index.memory != nil {
		row.Index.banRepeats(words, n)
	} else if n > 0 {
		e.banRepeats(words, row.History, vocab, n)
	}
}

func (e *edits) withoutPadding(history []int64, vocab int) []int64 {
	isPadding := func(id int64) bool { return uint64(id) >= uint64(vocab) }
	if !slices.ContainsFunc(history, isPadding) {
		return history
	}
	e.unpadded = slices.DeleteFunc(append(e.unpadded[:0], history...), isPadding)
	return e.unpadded
}

// banRepeats bans each token that has followed the last n-1 ids before. The search is that of
// Knuth, Morris and Pratt, so it is linear however the text repeats itself.
func (e *edits) banRepeats(allowed []uint64, history []int64, vocab, n int) {
	if n > len(history) {
		return
	}
	length := n - 1
	e.unpadded = resize(e.unpadded, 2*length+1)
	// borders[i] is the length of the longest start of suffix[:i] that is also its end.
	suffix, borders := e.unpadded[:length], e.unpadded[length:]
	for i, missing := len(history)-1, length; missing > 0; i-- {
		if i < 0 {
			return
		} else if uint64(history[i]) < uint64(vocab) {
			missing--
			suffix[missing] = history[i]
		}
	}
	extend := func(matched, id int64) int64 {
		for matched >= 0 && (matched == int64(length) || suffix[matched] != id) {
			matched = borders[matched]
		}
		return matched + 1
	}
	borders[0] = -1
	for i, id := range suffix {
		borders[i+1] = extend(borders[i], id)
	}
	for i, matched := 0, int64(0); i < len(history); i++ {
		if matched == 0 && length > 0 {
			i += skipTo(history[i:], suffix[0])
		}
		if i < len(history) && uint64(history[i]) < uint64(vocab) {
			if matched == int64(length) {
				unmark(allowed, uint64(history[i]))
			}
			matched = extend(matched, history[i])
		}
	}
}

// skipTo returns how many ids come before the first that is wanted, or before the end.
func skipTo(ids []int64, wanted int64) (n int) {
	for ; n+4 <= len(ids); n += 4 {
		if four := (*[4]int64)(ids[n:]); four[0] == wanted || four[1] == wanted || four[2] == wanted || four[3] == wanted {
			break
		}
	}
	for n < len(ids) && ids[n] != wanted {
		n++
	}
	return n
}
