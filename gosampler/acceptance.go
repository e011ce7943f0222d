package gosampler

import "math"

// A measure is what the verifier keeps of one model's distribution at one position.
type measure struct {
	logMass float64
	logProb float64 // of the drafted token
	err     error
}

// Below this logarithm a probability is 0 as a float32, and no draw can give the token.
const logOfNothing = -150 * math.Ln2

// After this many refused draws, the residual is so light that writing it out is cheaper.
const residualTries = 24

// judgeByRatios is chain or block verification of a draft with a distribution.
func (w *Workspace) judgeByRatios(method Method) (int, error) {
	r := &w.round
	for node, token := range r.draft.Tokens {
		if token < 0 {
			break
		}
		r.follow(node)
	}
	n, reach := len(r.path), 1.0
	measured := w.measureAhead(method)
	proposals, targets := r.measures[:n], r.measures[n:]
	for _, proposal := range proposals {
		if proposal.err != nil {
			return -1, proposal.err
		}
	}
	// The reach of a position is the chance that the drafts before it stand: the paper's p_i for
	// Block, and 1 for Chain.
	r.reaches = r.reaches[:0]
	for depth := 0; depth < n && reach > 0; depth++ {
		if n+depth >= measured {
			r.measure(r.drafter, n+depth)
		}
		if targets[depth].err != nil {
			return -1, targets[depth].err
		}
		r.reaches = append(r.reaches, reach)
		if reach = min(reach*ratio(targets[depth].logProb, proposals[depth].logProb), 1); method == Chain {
			reach = math.Ceil(reach - r.key.uniform(depth, 0)) // 1 or 0
		}
	}
	if reach > r.key.uniform(n, 0) {
		return w.sampleWith(r.target(&r.row, n), r.key.noise(n, forReplacement))
	}
	// The last position that yields a replacement wins. One whose reach is 1 always does.
	for depth := len(r.reaches) - 1; ; depth-- {
		if token, ok := w.replace(depth, targets[depth].logMass, proposals[depth].logMass); ok {
			r.path = r.path[:depth]
			return token, nil
		}
	}
}

// measureAhead takes the first measures, which are the drafter's and then the target's, and returns
// how many. All the drafter's are taken, so that a row's validity does not depend on luck. A batch
// of one row shares them out, with those of the target that are about as sure to be needed.
func (w *Workspace) measureAhead(method Method) (count int) {
	r, n, work := &w.round, len(w.round.path), 0
	if r.drafter == nil {
		r.drafter = new(Workspace)
	}
	r.measures, count = resize(r.measures, 2*n), n
	if r.alone {
		work = 3 * r.base.Logits.Len()
	}
	if r.alone && r.base.Index.memory == nil { // an index serves one position at a time
		if count = min(n+1, 2*n); method == Block {
			count = 2 * n
		}
	}
	r.measuring.round, r.measuring.serveRange = r, func(w *Workspace, j *job, lo, hi int) {
		for i := lo; i < hi; i++ {
			j.round.measure(w, i)
		}
	}
	r.measuring.spread(r.drafter, count, work)
	return count
}

func (r *round) measure(w *Workspace, i int) {
	depth, m, row := i%len(r.path), &r.measures[i], &w.row
	if i < len(r.path) {
		r.proposal(row, depth)
	} else {
		r.target(row, depth)
	}
	if m.err = w.view.load(row); m.err != nil {
		return
	}
	w.filterFully(row)
	token := r.draft.Tokens[depth]
	if m.logMass = ln(w.keptMass()); i < len(r.path) && !w.keeps(token) {
		m.err = ErrImpossibleDraft
	}
	if m.logProb = w.logprob(token, m.logMass); i >= len(r.path) && m.logProb < logOfNothing {
		m.logProb = math.Inf(-1) // or a drafter that finds it less likely still would get it accepted
	}
}

// ratio returns p/q from their logarithms, of which one is finite.
func ratio(logP, logQ float64) float64 {
	if logP > logQ {
		return 1 / exp(logQ-logP)
	}
	return exp(logP - logQ)
}

// replace draws from the residual max(reach*p - q, 0), of mass R, with probability R/(R + 1 - reach).
// It need not know R: each try gives up with probability 1 - reach, and else draws from p and keeps
// the token with probability 1 - q/(reach*p).
func (w *Workspace) replace(depth int, targetLogMass, draftLogMass float64) (token int, ok bool) {
	r, reach := &w.round, w.round.reaches[depth]
	for try := range residualTries {
		if r.key.uniform(depth, 1+2*try) > reach {
			return -1, false
		}
		if try == 0 { // both rows are valid, as they were when they were measured
			w.view.load(r.target(&r.row, depth))
			w.filter(&r.row)
			r.drafter.view.load(r.proposal(&r.row, depth))
			r.drafter.filter(&r.row)
		}
		token := int64(w.draw(r.key.noise(depth, forReplacement+uint64(try))))
		logP, logQ := w.logprob(token, targetLogMass), r.drafter.logprob(token, draftLogMass)
		if r.key.uniform(depth, 2+2*try)*reach*ratio(logP, logQ) > 1 {
			return int(token), true
		}
	}
	return w.replaceExactly(depth, targetLogMass, draftLogMass)
}

func (w *Workspace) replaceExactly(depth int, targetLogMass, draftLogMass float64) (token int, ok bool) {
	r, reach := &w.round, w.round.reaches[depth]
	noise := r.key.noise(depth, forReplacement+residualTries)
	r.residual, r.draftProbs = resize(r.residual, w.view.source.Len()), resize(r.draftProbs, r.drafter.view.source.Len())
	w.resolveTopP()
	w.writeWeights(r.residual, reach*exp(-targetLogMass))
	r.drafter.resolveTopP()
	r.drafter.writeWeights(r.draftProbs, exp(-draftLogMass))
	for id, q := range r.draftProbs[:min(len(r.draftProbs), len(r.residual))] {
		r.residual[id] = max(r.residual[id]-q, 0)
	}
	token, err := r.drafter.sampleWith(&Row{Logits: Float32(r.residual).AsProbs(), Config: DefaultConfig()}, noise)
	if err != nil { // only rounding told the two distributions apart
		return w.draw(noise), reach == 1
	}
	mass := float64(r.drafter.keptMass() * float64(r.drafter.view.max))
	return token, r.key.uniform(depth, 1+2*residualTries)*(mass+1-reach) < mass || reach == 1
}
