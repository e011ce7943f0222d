package gosampler

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"gosampler/kernels/scalar"
)

// Workspace is the scratch memory for one row at a time, linear in the vocabulary size. The zero
// value is ready. Once it has grown, calls allocate nothing. It is not for concurrent use.
type Workspace struct {
	view      view
	tempering tempering
	selection

	kept        cut
	minimum     cut // what MinTokensToKeep protects
	pendingTopP bool
	nucleus     nucleus
	excluded    int     // how many tokens XTC removed
	unadapted   []block // the probabilities before adaptive-p

	entrants            []entrant
	logs, topLogs       []float32
	single              [scalar.ListAlign]float32
	trimmed, outputTail block
	entropy             *rand.ChaCha8
	chooser             *chooser
	ranked, rankedSpare []uint64

	// A batch call keeps these here, so that it need not allocate them.
	job   job
	round round
	row   Row
}

// Sample draws a token. For an invalid row it returns -1 and [ErrNaN], [ErrNoToken] or [ErrNegative].
func (w *Workspace) Sample(row *Row) (int, error) {
	if err := row.validateDraw(); err != nil {
		return -1, err
	}
	return w.sample(row)
}

func (w *Workspace) sample(row *Row) (int, error) { return w.sampleWith(row, w.noiseFor(row)) }

func (w *Workspace) sampleWith(row *Row, noise noise) (int, error) {
	if err := w.view.load(row); err != nil {
		return -1, err
	}
	token := w.view.argmax
	if row.Config.Temperature != 0 {
		w.filter(row)
		token = w.draw(noise)
	}
	w.learn(row, token)
	return token, nil
}

// FilterLogits writes the penalised logits over the temperature, and -Inf outside the kept set, so
// that the softmax of dst is what Sample draws from. To that end the maximum is subtracted where the
// quotient would pass 2^14, and greedy and +Inf rows come out as 0 and -Inf. A row that holds NaN is
// copied as it is, and one with no token left is all -Inf.
//
// Here and in Probs and ApplyPenalties, dst may be the row's logits but must not overlap them otherwise.
func (w *Workspace) FilterLogits(dst []float32, row *Row) error {
	return w.write(dst, row, row.validate(), (*Workspace).writeFiltered)
}

// Probs writes the distribution that Sample draws from. An invalid row is an error, as in Sample.
func (w *Workspace) Probs(dst []float32, row *Row) error {
	return w.write(dst, row, row.validate(), (*Workspace).writeProbs)
}

// ApplyPenalties writes the logits after bias, penalties and bans, with no temperature or filter.
func (w *Workspace) ApplyPenalties(dst []float32, row *Row) error {
	return w.write(dst, row, row.validatePenalizing(), (*Workspace).writePenalized)
}

// A writer fills dst for a validated row.
type writer func(w *Workspace, dst []float32, row *Row) error

func (w *Workspace) write(dst []float32, row *Row, refusal error, write writer) error {
	if refusal != nil {
		return refusal
	}
	if len(dst) != row.Logits.Len() {
		return mustBe("the length of dst", fmt.Sprint(row.Logits.Len()), len(dst))
	}
	if row.Logits.clobberedBy(dst, dst) {
		return errors.New("dst overlaps the logits without being the same slice")
	}
	return write(w, dst, row)
}
