//go:build pybind

package main

// #include "call.h"
import "C"

import "gosampler/gosampler"

// shardArguments has the words of all rounds so far in heard. Each round holds equally many for each
// of the ranks, and ends gives where it ends. The next message goes to message, after its length.
type shardArguments struct {
	arguments
	start, ranks, heard, ends, message argument
}

func init() {
	registerNumber("opening_words", func() int { return gosampler.OpeningWords })
	register("sample_shard", sampleShard)
}

// sampleShard returns the words that each rank is expected to send, or 0 once the tokens are written.
// A message is cut short if it does not fit.
func sampleShard(args *shardArguments, call *C.gs_call) error {
	var rounds []gosampler.ShardRound
	heard, from, ranks := whole[uint64](&args.heard), 0, int(args.ranks.scalar)
	for _, end := range whole[int](&args.ends) {
		round, each := make(gosampler.ShardRound, ranks), (end-from)/ranks
		for rank := range round {
			round[rank] = heard[from+rank*each:][1:each]
		}
		rounds, from = append(rounds, round), end
	}
	message, err := gosampler.SampleShard(whole[int64](&args.tokens), &args.arguments, int(args.start.scalar), rounds)
	if message != nil {
		dst := whole[uint64](&args.message)
		dst[0], call.number = uint64(len(message.Words)), C.int64_t(message.Expected)
		copy(dst[1:], message.Words)
	}
	return err
}
