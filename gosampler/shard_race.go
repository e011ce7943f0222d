package gosampler

import (
	"cmp"
	"math"
	"slices"
)

// A contender is a token that beats all tokens ranked above it. Every filter keeps a first part of
// the ranking, so the winner is the last contender that is kept. A row has at most about ln V.
type contender struct {
	token uint64  // ranked, with its id in the whole vocabulary
	luck  float64 // -ln(clock)
}

func byToken(a, b contender) int { return cmp.Compare(a.token, b.token) }

func (c contender) result(t *tempering) float64 { return t.score(rankedValue(c.token)) + c.luck }

// A shard scores from its own maximum, which rounds otherwise than the row's. It gives a token up
// only if that loses by more than this.
const closeFinish = 1e-9

// contenders returns those among the shard's kept tokens, in order.
func (s *shard) contenders(noise noise) []contender {
	field := s.enter(make([]contender, 0, 16), noise, s.view.max, s.start+s.view.argmax)
	for b := range s.view.blocksAtLeast(s.kept.value) {
		// The noise goes by blocks of the whole row, and one of the shard's overlaps two of them.
		first, top := s.start+b*blockSize, min(s.view.tops[b], s.view.max)
		luck := max(noise.lead(first/blockSize).luckBound(), noise.lead((first+blockSize-1)/blockSize).luckBound())
		_, bar := s.bar(field, max(rankToken(top, first), field[0].token+1))
		if s.tempering.score(top)+luck < bar {
			continue
		}
		logits, floor := s.keptLogits(b)
		for i := range setBits(s.view.atLeast(logits, max(floor, float32(s.tempering.logitAt(bar-luck))))[:]) {
			if b*blockSize+i != s.view.argmax {
				field = s.enter(field, noise, logits[i], first+i)
			}
		}
	}
	return field
}

// bar returns a token's place in the field, and the result that it must pass to be a contender.
func (s *shard) bar(field []contender, token uint64) (place int, bar float64) {
	for bar = math.Inf(-1); place < len(field) && field[place].token < token; place++ {
		bar = max(bar, field[place].result(&s.tempering)-closeFinish)
	}
	return place, bar
}

// enter adds a token to the field if it is a contender, and removes those that then are not.
func (s *shard) enter(field []contender, noise noise, value float32, id int) []contender {
	token := rankToken(value, id)
	place, bar := s.bar(field, token)
	// With a score of 0, the result of a race is the luck itself.
	r := race{noise: noise, best: bar - s.tempering.score(value), winner: -1}
	if r.enter(id, 0, noise.lead(id/blockSize)); r.winner != id {
		return field
	}
	entrant := contender{token, r.best}
	bar = entrant.result(&s.tempering) - closeFinish
	return slices.DeleteFunc(slices.Insert(field, place, entrant), func(c contender) bool {
		return c.token > token && c.result(&s.tempering) < bar
	})
}

// rowContenders picks the contenders of the row from those of its shards, given in order.
func rowContenders(all []contender, temperature float64) (tokens []uint64) {
	t := newTempering(rankedValue(all[0].token), temperature)
	best, winner := math.Inf(-1), 0
	for _, c := range all {
		if result, id := c.result(&t), rankedID(c.token); result > best || result == best && id < winner {
			best, winner, tokens = result, id, append(tokens, c.token)
		}
	}
	return tokens
}
