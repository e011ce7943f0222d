package gosampler

import "fmt"

// A job is one batch call.
type job struct {
	batch Batch
	// serve does row i, which is in w.row. Its error says why the row is invalid.
	serve func(w *Workspace, j *job, i int) error
	// serveRange replaces batch and serve for work that cannot fail.
	serveRange func(w *Workspace, j *job, lo, hi int)
	// check, if it is set, vets the job's other arguments once the vocabulary size is known.
	check func(w *Workspace, j *job, vocab int) error
	// vet, if it is set, replaces the usual validation of a row.
	vet func(row *Row) error

	draws   bool // it needs noise
	writes  bool // values holds a vocabulary for each row
	rereads bool // it reads logits after writing values, so it cannot work in place
	weighs  bool // it sums whole rows

	tokens  []int64
	values  []float32
	write   writer
	details Details

	choice choice
	round  *round

	drafts   DraftBatch
	method   Method
	verdicts Verdicts
}

// onLogits marks a job that edits logits and filters nothing.
func (j job) onLogits() job {
	j.vet = (*Row).validatePenalizing
	return j
}

func (j job) run() error {
	w := borrowWorkspace()
	defer w.giveBack()
	w.job = j
	vocab, clobbers, err := w.job.validate(w)
	if err != nil {
		return err
	}
	if clobbers {
		w.job.values = append([]float32(nil), j.values...)
		defer copy(j.values, w.job.values)
	}
	work := vocab + rowOverhead
	if j.writes || j.weighs {
		work += 2 * vocab
	}
	if invalid := w.job.spread(w, j.batch.Len(), work); invalid != nil {
		return invalid
	}
	return nil
}

// validate checks every row before any is served, and notices output that overlaps input.
func (j *job) validate(w *Workspace) (vocab int, clobbers bool, err error) {
	row, count := &w.row, j.batch.Len()
	for i := range count {
		if j.batch.Row(i, row); i == 0 {
			vocab = row.Logits.Len()
		}
		if err := j.validateRow(row, vocab); err != nil {
			return 0, false, inRow(i, count, err)
		}
		if j.writes && len(j.values) != count*vocab {
			return 0, false, mustBe("the length of dst", fmt.Sprint(count*vocab), len(j.values))
		}
		clobbers = clobbers || j.writes && row.Logits.clobberedBy(j.values, j.values[i*vocab:]) ||
			j.rereads && overlap(j.values, row.Logits.floats)
	}
	if j.check != nil && count > 0 {
		err = j.check(w, j, vocab)
	}
	return vocab, clobbers, err
}

func (j *job) validateRow(row *Row, vocab int) error {
	switch {
	case row.Logits.Len() != vocab:
		return mustBe("the vocabulary size", fmt.Sprint(vocab, " as in row 0"), row.Logits.Len())
	case j.vet != nil:
		return j.vet(row)
	case j.draws:
		return row.validateDraw()
	}
	return row.validate()
}

// serveRows does the rows from lo up to hi, and returns the first invalid one.
func (j *job) serveRows(w *Workspace, lo, hi int) (invalid *InvalidRowError) {
	if j.serveRange != nil {
		j.serveRange(w, j, lo, hi)
		return nil
	}
	for i := lo; i < hi; i++ {
		j.batch.Row(i, &w.row)
		if err := j.serve(w, j, i); err != nil && invalid == nil {
			invalid = &InvalidRowError{i, err}
		}
	}
	return invalid
}
