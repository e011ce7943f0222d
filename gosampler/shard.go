package gosampler

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// A ShardMessage is what one rank tells all the others in a round of [SampleShard].
type ShardMessage struct {
	Words []uint64
	// Expected is the same on every rank, and usually no rank has more words: a size for a buffer.
	Expected int
}

// A ShardRound holds the words of every rank's message, this rank's too. Words may be appended.
type ShardRound [][]uint64

// OpeningWords is Expected in the first round, whatever the arguments. One row with top-k 50 fits.
const OpeningWords = 87

// The first message of a rank begins with these words.
const (
	startWord = iota
	widthWord
	fingerprintWord
	headerWords
)

// SampleShard draws the tokens of [SampleBatch] from rows whose vocabulary is split across ranks.
// The logits of batch are this rank's columns, from the id start on. All else in it is of the whole
// row, and the same on every rank. Temperature, top-k, top-p, min-p, bias, penalties and bans are
// supported, and any other setting is refused.
//
// It keeps no state and does no I/O. Call it with no rounds, and while it returns a message,
// exchange that with all ranks, append the round and call it again. An error of the first call may
// be this rank's alone, and the caller must tell the others. Later ones come on every rank.
func SampleShard(dst []int64, batch Batch, start int, rounds []ShardRound) (*ShardMessage, error) {
	rows := batch.Len()
	if len(dst) != rows {
		return nil, mustBe("the length of dst", fmt.Sprint(rows), len(dst))
	}
	w := borrowWorkspace()
	defer w.giveBack()
	header, err := shardHeader(batch, &w.row, start)
	if err != nil {
		return nil, err
	}
	vocab := MaxVocab
	if len(rounds) > 0 && rows > 0 {
		vocab, err = joinShards(rounds[0], &w.row)
	} else if len(rounds) > 0 {
		err = checkFingerprints(rounds[0])
	}
	if err != nil {
		return nil, err
	}
	talks := splitRounds(rounds, rows)
	w.job = job{serveRange: func(w *Workspace, _ *job, lo, hi int) {
		s := shard{Workspace: w, start: start, vocab: vocab}
		for i := lo; i < hi; i++ {
			batch.Row(i, &s.whole)
			s.talk = &talks[i]
			s.talk.token, s.talk.invalid = s.settle()
		}
	}}
	w.job.spread(w, rows, int(header[widthWord])+rowOverhead)

	if len(rounds) == 0 {
		return &ShardMessage{joinTalks(header, talks).Words, OpeningWords}, nil
	}
	if slices.ContainsFunc(talks, func(t talk) bool { return t.invalid == errPending }) {
		return joinTalks(nil, talks), nil
	}
	for i, t := range slices.Backward(talks) {
		if dst[i] = int64(t.token); t.invalid != nil {
			err = &InvalidRowError{i, t.invalid}
		}
	}
	return nil, err
}

// shardHeader validates the rows, and leaves the last in row.
func shardHeader(batch Batch, row *Row, start int) ([]uint64, error) {
	header := make([]uint64, headerWords)
	print := fingerprint(batch.Len())
	reordered, _ := batch.(Reordered)
	for i := range batch.Len() {
		if batch.Row(i, row); i == 0 {
			header[widthWord] = uint64(row.Logits.Len())
		}
		if err := validateShard(row, start, int(header[widthWord])); err != nil {
			return nil, inRow(i, batch.Len(), err)
		}
		if print.addRow(row); reordered != nil {
			print.add(uint64(reordered.Source(i)))
		}
	}
	header[startWord], header[fingerprintWord] = uint64(start), uint64(print)
	return header, nil
}

func checkFingerprints(opening ShardRound) error {
	for rank, words := range opening {
		if words[fingerprintWord] != opening[0][fingerprintWord] {
			return fmt.Errorf("ranks 0 and %d differ in the number of rows, the config, history, "+
				"prompt_length, offset, stream or the width of the mask; these must be the same on all", rank)
		}
	}
	return nil
}

// joinShards checks that the ranks' shards make up one vocabulary, and returns its size.
func joinShards(opening ShardRound, row *Row) (vocab int, err error) {
	if err := checkFingerprints(opening); err != nil {
		return 0, err
	}
	byStart := func(a, b []uint64) int { return cmp.Compare(a[startWord], b[startWord]) }
	for _, words := range slices.SortedFunc(slices.Values(opening), byStart) {
		if int(words[startWord]) != vocab {
			return 0, mustBe("the vocab_start of the next shard", fmt.Sprint(vocab, ", with no gap or overlap"), words[startWord])
		}
		vocab += int(words[widthWord])
	}
	if row.Mask != nil && len(row.Mask) != maskWords(vocab) || row.Allowed != nil && len(row.Allowed) != vocab {
		return 0, mustBe("the width of mask", fmt.Sprintf("that of the whole vocabulary: %d, or %d if packed",
			vocab, maskWords(vocab)), len(row.Mask)+len(row.Allowed))
	}
	return vocab, nil
}

// A talk is one row's part of the rounds. Each call replays it from the start, up to the first
// question that has no answers yet.
type talk struct {
	heard   []ShardRound
	next    ShardMessage
	token   int
	invalid error
}

var errPending = errors.New("the row needs another round")

// ask returns every rank's answer, or else notes this rank's and returns errPending.
func (t *talk) ask(expected int, answer func() []uint64) (ShardRound, error) {
	if len(t.heard) == 0 {
		t.next = ShardMessage{answer(), expected}
		return nil, errPending
	}
	round := t.heard[0]
	t.heard = t.heard[1:]
	return round, nil
}

// joinTalks appends each row's length and words.
func joinTalks(words []uint64, talks []talk) *ShardMessage {
	expected := len(talks)
	for _, t := range talks {
		words = append(append(words, uint64(len(t.next.Words))), t.next.Words...)
		expected += t.next.Expected
	}
	return &ShardMessage{words, expected}
}

// splitRounds inverts joinTalks.
func splitRounds(rounds []ShardRound, rows int) []talk {
	talks := make([]talk, rows)
	for number, round := range rounds {
		parts := make(ShardRound, rows*len(round))
		for rank, words := range round {
			if number == 0 {
				words = words[headerWords:]
			}
			for i := range rows {
				parts[i*len(round)+rank], words = words[1:1+words[0]], words[1+words[0]:]
			}
		}
		for i := range talks {
			talks[i].heard = append(talks[i].heard, share(parts, i, rows))
		}
	}
	return talks
}
