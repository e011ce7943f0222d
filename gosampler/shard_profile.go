package gosampler

// A profile is the mass of a shard down to evenly spaced depths below its own maximum, and last its
// whole mass. The profiles of all shards bound the row's mass above any value, which usually shows
// on which side of top-p a contender lies, and spares the round that would sum it exactly.
type profile struct {
	masses [profileSteps + 1]float32
	top    float32
}

const (
	profileSteps = 40
	profileStep  = 0.25
	profileWords = (profileSteps + 2) / 2
	// This share of the mass covers the rounding of weights that were taken from another maximum.
	profileError = 1e-4
)

func profileFloor(t *tempering, step int) float32 {
	return max(ceil32(t.logitAt(-profileStep*float64(step+1))), noFloor)
}

// needsProfile reports whether top-p judges more tokens than a ladder lists.
func needsProfile(c *SamplerConfig) bool {
	k, order := shardTopK(c), shardOrderOf(c)
	listed := k > 0 && k <= fullRungs && order.topKBeforeTopP
	return c.TopP < 1 && !listed && c.MinTokensToKeep == 1 && within(order.temperature(c), coldest, hottest)
}

func (s *shard) appendProfile(words []uint64, temperature float64) []uint64 {
	s.temper(temperature)
	s.kept = s.everything()
	p := []profile{{top: s.view.max}}
	p[0].masses[profileSteps] = float32(s.keptMass())
	for step := profileSteps - 1; step >= 0; step-- {
		p[0].masses[step] = float32(s.weigh(s.gather(profileFloor(&s.tempering, step))).Float64())
	}
	return append(words, reinterpret[uint64](p)...)
}

// massAround returns a mass that the tokens above a value surely have, and one that those which
// reach it surely do not pass, both but for profileError.
func (s *shard) massAround(profiles []profile, value float32) (least, most float64) {
	for i := range profiles {
		p := &profiles[i]
		if p.top < value {
			continue
		}
		t, step := tempering{origin: float64(p.top), temperature: s.tempering.temperature}, 0
		for step < profileSteps && profileFloor(&t, step) > value {
			step++
		}
		scale := exp(max(s.tempering.score(p.top), -2*weightlessDepth))
		if most += float64(scale * float64(p.masses[step])); step > 0 {
			least += float64(scale * float64(p.masses[step-1]))
		} else if p.top > value {
			least += scale
		}
	}
	return least, most
}

// surelyKept returns how many of the first contenders are kept, or 0 if bounds do not tell. Top-k
// and the tokens that top-p judges each end at a value between two floors, the lower one first.
func (s *shard) surelyKept(tokens []uint64, profiles []profile, topK, judged [2]float32) int {
	share := withSlack(s.whole.Config.TopP)
	_, mostJudged := s.massAround(profiles, judged[0])
	leastJudged, _ := s.massAround(profiles, judged[1])
	if judged[1] == noFloor {
		leastJudged = mostJudged
	}
	margin := float64(profileError * mostJudged)
	for i, token := range tokens[1:] {
		value := rankedValue(token)
		least, most := s.massAround(profiles, value)
		if value < topK[0] || profiles != nil && least-margin >= share*mostJudged {
			return i + 1
		}
		if value < topK[1] || s.whole.Config.TopP < 1 && most+margin >= share*leastJudged {
			return 0
		}
	}
	return len(tokens)
}
