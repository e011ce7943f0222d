package gosampler

import (
	"math"
	"slices"
)

// A shard's offer is its first answer about a row: these words, its contenders, its profile if that
// is needed, and under top-k the ladder of its own first k tokens.
const (
	stateWord = iota
	contendersWord
	offerHead
)

// The states of a shard. The row's state is the highest, and only the shards in it take part.
const (
	holdsNothing = iota
	holdsFinite
	holdsInfinite
	holdsNaN
)

// offers is what the shards that take part have offered.
type offers struct {
	infinite   bool
	contenders []contender // in order
	profiles   []profile
	ladders    []ladder
}

// shardTopK returns how many tokens top-k keeps before ties, or 0 if it is off.
func shardTopK(c *SamplerConfig) int {
	if c.TopK <= 0 || c.TopK >= MaxVocab {
		return 0
	}
	return max(c.TopK, c.MinTokensToKeep)
}

func (s *shard) offer() []uint64 {
	words := make([]uint64, offerHead, OpeningWords)
	if err := s.load(); err != nil {
		if err == ErrNaN {
			words[stateWord] = holdsNaN
		}
		return words
	}
	if words[stateWord] = holdsFinite; s.view.infinite {
		words[stateWord] = holdsInfinite
	}
	config := &s.local.Config
	if config.Temperature == 0 {
		words[contendersWord] = 1
		return append(words, rankToken(s.view.max, s.start+s.view.argmax), 0)
	}
	// What top-k or min-p removes from a shard, it also removes from the row. Top-p does not.
	config.TopP = 1
	s.filter(&s.local)
	field := s.contenders(s.noiseFor(&s.whole))
	words[contendersWord] = uint64(len(field))
	words = append(words, reinterpret[uint64](field)...)
	if needsProfile(&s.whole.Config) {
		words = s.appendProfile(words, shardOrderOf(config).temperature(config))
	}
	if k := shardTopK(config); k > 0 {
		words = s.appendLadder(words, stretch{last: pastTies(s.rank(k).value)})
	}
	return words
}

func (s *shard) askOffers() (*offers, error) {
	round, err := s.ask(0, s.offer)
	// The first offers were made before V was known, so ids past it were not taken for padding.
	if err == nil && s.reach() > s.vocab {
		round, err = s.ask(OpeningWords, s.offer)
	}
	if err != nil {
		return nil, err
	}
	var state uint64
	for _, words := range round {
		state = max(state, words[stateWord])
	}
	switch state {
	case holdsNothing:
		return nil, ErrNoToken
	case holdsNaN:
		return nil, ErrNaN
	}
	o := &offers{infinite: state == holdsInfinite}
	for _, words := range round {
		if words[stateWord] == state {
			end := offerHead + 2*words[contendersWord]
			o.contenders = append(o.contenders, reinterpret[contender](words[offerHead:end])...)
			if config := &s.whole.Config; config.Temperature > 0 && needsProfile(config) {
				o.profiles, end = append(o.profiles, reinterpret[profile](words[end:])[0]), end+profileWords
			}
			o.ladders = append(o.ladders, words[end:])
		}
	}
	slices.SortFunc(o.contenders, byToken)
	return o, nil
}

// settle returns the row's token. Every rank takes the same path, since that depends only on the
// rounds and on what the fingerprint covers.
func (s *shard) settle() (int, error) {
	o, err := s.askOffers()
	if err != nil {
		return -1, err
	}
	if s.whole.Config.Temperature == 0 {
		return rankedID(o.contenders[0].token), nil
	}
	tokens, err := s.keptContenders(o)
	if err != nil {
		return -1, err
	}
	return rankedID(tokens[len(tokens)-1]), nil
}

// noFloor is reached by every token that can be drawn.
const noFloor float32 = -math.MaxFloat32

// keptContenders asks no more than it must: the first token is always kept, and bounds settle most.
func (s *shard) keptContenders(o *offers) ([]uint64, error) {
	config := &s.whole.Config
	order, tokens := shardOrderOf(config), rowContenders(o.contenders, config.Temperature)
	s.view.weights, s.tempering = false, newTempering(rankedValue(tokens[0]), order.temperature(config))
	minPFloor, k, kth := noFloor, shardTopK(config), unbounded
	if config.MinP > 0 {
		minPFloor = s.cutAtScore(ln(config.MinP)).value
	}
	if k > 0 {
		kth = narrow(stretch{first: tokens[0]}, o.ladders, k)
	}
	if config.MinTokensToKeep == 1 {
		tokens = reaching(tokens, minPFloor)
		low, high := rankedValue(kth.last), rankedValue(kth.first)
		judged := [2]float32{order.topPFloor(low, minPFloor), order.topPFloor(high, minPFloor)}
		if count := s.surelyKept(tokens, o.profiles, [2]float32{low, high}, judged); count > 0 {
			return tokens[:count], nil
		}
	}

	topKFloor, err := s.kthValue(kth, k, o.infinite)
	if err != nil {
		return nil, err
	}
	if tokens = reaching(tokens, topKFloor); len(tokens) == 1 || config.TopP == 1 && config.MinTokensToKeep == 1 {
		return tokens, nil
	}
	var known []uint64
	if k > 0 && (order.topKBeforeTopP || config.TopP == 1) {
		known = everyRung(o.ladders)
	}
	asked := append(slices.Clone(tokens[1:]), pastTies(order.topPFloor(topKFloor, minPFloor)))
	above, err := s.tallies(known, asked, o.infinite)
	if err != nil {
		return nil, err
	}
	target := withSlack(config.TopP) * above[len(above)-1].mass.Float64()
	for i, token := range tokens[1:] {
		inNucleus := config.TopP == 1 || above[i].mass.Float64() < target
		if above[i].count >= config.MinTokensToKeep && !(inNucleus && rankedValue(token) >= minPFloor) {
			return tokens[:i+1], nil
		}
	}
	return tokens, nil
}

func reaching(tokens []uint64, floor float32) []uint64 {
	return slices.DeleteFunc(tokens, func(token uint64) bool { return rankedValue(token) < floor })
}
