package gosampler

import (
	"cmp"
	"slices"
)

// A ladder describes a shard's tokens in a stretch of the ranking: how many come before it, how many
// lie in it, and then those themselves, or if they are many, evenly spaced ones. The
// ladders of all shards narrow the stretch that holds the row's k-th token at least tenfold.
type ladder []uint64

const (
	ladderHead  = 2
	fullRungs   = 128
	spacedRungs = 32
)

func (l ladder) before() int     { return int(l[0]) }
func (l ladder) count() int      { return int(l[1]) }
func (l ladder) rungs() []uint64 { return l[ladderHead:] }

func rungSpacing(count int) int {
	if count <= fullRungs {
		return 1
	}
	return (count + spacedRungs - 1) / spacedRungs
}

// A stretch runs from one ranked token to another, and holds no more than most.
type stretch struct {
	first, last uint64
	most        int
}

var unbounded = stretch{first: pastTies(noFloor), last: pastTies(noFloor)}

func (s *shard) appendLadder(words []uint64, in stretch) []uint64 {
	before, floor := 0, rankedValue(in.last)
	s.ranked = s.ranked[:0]
	for b := range s.view.blocksAtLeast(floor) {
		values := s.view.block(b)
		for i := range setBits(s.view.atLeast(values, floor)[:]) {
			if token := rankToken(values[i], s.start+b*blockSize+i); token < in.first {
				before++
			} else if token <= in.last {
				s.ranked = append(s.ranked, token)
			}
		}
	}
	s.sortRanked()
	count := len(s.ranked)
	words = append(words, uint64(before), uint64(count))
	for through, spacing := 0, rungSpacing(count); through < count; through += spacing {
		words = append(words, s.ranked[min(through+spacing, count)-1])
	}
	return words
}

// narrow returns the part of a stretch that holds the k-th token, or unbounded if there are fewer.
func narrow(in stretch, ladders []ladder, k int) stretch {
	type rung struct {
		token  uint64
		tokens int
	}
	rungs := make([]rung, 0, len(ladders)*spacedRungs)
	// At a rung, this many tokens have surely been passed, and up to unsure more.
	passed, unsure := 0, 0
	for _, l := range ladders {
		spacing := rungSpacing(l.count())
		passed, unsure = passed+l.before(), unsure+spacing-1
		for i, token := range l.rungs() {
			rungs = append(rungs, rung{token, min(spacing, l.count()-i*spacing)})
		}
	}
	slices.SortFunc(rungs, func(a, b rung) int { return cmp.Compare(a.token, b.token) })
	atFirst := passed
	for _, r := range rungs {
		if passed += r.tokens; passed+unsure <= k {
			in.first, atFirst = r.token, passed
		}
		if passed >= k {
			return stretch{in.first, r.token, passed + unsure - atFirst + 1}
		}
	}
	return unbounded
}

// kthValue narrows a stretch, a round at a time, until it holds only the value of the k-th token.
func (s *shard) kthValue(in stretch, k int, infinite bool) (float32, error) {
	for rankedValue(in.first) != rankedValue(in.last) {
		round, err := s.ask(ladderHead+min(in.most, fullRungs), func() []uint64 {
			if !s.reload(infinite) {
				return make(ladder, ladderHead)
			}
			return s.appendLadder(nil, in)
		})
		if err != nil {
			return 0, err
		}
		in = narrow(in, reinterpret[ladder](round), k)
	}
	return rankedValue(in.last), nil
}

// everyRung returns the tokens of the ladders in order, or nil if some were left out.
func everyRung(ladders []ladder) (tokens []uint64) {
	for _, l := range ladders {
		if l.count() > len(l.rungs()) {
			return nil
		}
		tokens = append(tokens, l.rungs()...)
	}
	slices.Sort(tokens)
	return tokens
}
