package gosampler

import "math"

// A race draws a token as the one with the largest score - ln(clock), where the clocks are
// independent Exp(1) variates. They are built from the top down: the first clock of a block is
// Exp(1)/256 and belongs to a uniformly chosen leader, and each other is that plus its own Exp(1).
// So one random number and the block's top bound all of its tokens, and few blocks are opened.
type race struct {
	noise  noise
	best   float64
	winner int
}

// lead is the noise of one block.
type lead struct {
	uniform float64
	place   int
}

func (n noise) lead(b int) lead {
	bits := n.bits(^b)
	return lead{uniform(bits), int(bits % blockSize)}
}

// luckBound is above the luck, -ln(clock), of every token in the block.
func (l lead) luckBound() float64 { return luckBound(l.uniform * (1. / blockSize)) }

// enter runs one token. Logarithms are taken only if it may be ahead.
func (r *race) enter(id int, score float64, lead lead) {
	own := 0.0
	if id%blockSize != lead.place {
		own = uniform(r.noise.bits(id))
	}
	if score+luckBound(float64(lead.uniform*(1./blockSize))+own) > r.best {
		r.finish(id, score, lead.uniform, own)
	}
}

func (r *race) finish(id int, score, lead, own float64) {
	clock := float64(exponential(lead)/blockSize) + exponential(own)
	if result := score - ln(clock); result > r.best || result == r.best && id < r.winner {
		r.best, r.winner = result, id
	}
}

// runRace returns the winner among the kept tokens.
func (w *Workspace) runRace(noise noise) int {
	r := race{noise: noise, best: math.Inf(-1)}
	// The favourite sets a mark that rules most blocks out.
	r.enter(w.view.argmax, 0, noise.lead(w.view.argmax/blockSize))
	tops, bar := w.logitsOf(&w.topLogs, list(w.view.tops).padded()), r.best
	w.entrants = resize(w.entrants, len(w.view.tops))
	waiting := w.entrants[:0]
	for b := range w.view.blocksAtLeast(w.kept.value) {
		if bound := w.tempering.score(tops[b]) + noise.lead(b).luckBound(); bound > r.best {
			if waiting = append(waiting, entrant{b, bound}); bound > bar {
				bar = bound
			}
		}
	}
	// The blocks run in heats, the most promising first, whose winner usually rules out the rest.
	for ; len(waiting) > 0; bar -= heatWidth {
		later := waiting[:0]
		for _, e := range waiting {
			switch {
			case e.bound <= r.best:
			case e.bound < bar:
				later = append(later, e)
			case !w.kept.misses(e.block, w.view.tops[e.block]):
				w.raceBlock(&r, e.block, noise.lead(e.block))
			}
		}
		waiting = later
	}
	return r.winner
}

const heatWidth = 2

// An entrant is a block that may hold the winner, with a bound on its results.
type entrant struct {
	block int
	bound float64
}

func (w *Workspace) raceBlock(r *race, b int, lead lead) {
	logits, floor := w.keptLogits(b)
	leader := b*blockSize + lead.place
	if logits[lead.place] >= floor && leader != r.winner {
		r.enter(leader, w.tempering.score(logits[lead.place]), lead)
	}
	hopeful := float32(w.tempering.logitAt(r.best - lead.luckBound()))
	for i := range setBits(w.view.atLeast(logits, max(floor, hopeful))[:]) {
		if id := b*blockSize + i; id != r.winner && id != leader {
			r.enter(id, w.tempering.score(logits[i]), lead)
		}
	}
}

// draw picks a token of the filtered row. A winner outside a pending top-p takes all tokens ranked
// below it out too, and the same clocks run again among the rest.
func (w *Workspace) draw(noise noise) int {
	if w.pendingTopP {
		w.approachNucleus()
	}
	for {
		id := w.runRace(noise)
		if !w.pendingTopP {
			return id
		}
		value := w.view.value(id)
		if w.inNucleus(cut{value, id}) {
			return id
		}
		w.kept = cut{value, id - 1}
	}
}
