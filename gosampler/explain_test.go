package gosampler

import (
	"slices"
	"testing"
)

func TestExplainShowsSamplersThatItDoesNotKnow(t *testing.T) {
	edits, steps := editStages, filterOrders[OrderHF]
	defer func() { editStages, filterOrders[OrderHF] = edits, steps }()
	editStages = nil
	filterOrders[OrderHF] = append(slices.Clone(steps), &step{
		name: "best_two",
		on:   func(*SamplerConfig) bool { return true },
		run:  func(w *Workspace, _ *Row) { w.tighten(w.cutAt(w.rank(2))) },
	})
	row := Row{Logits: Float32([]float32{0, 0, 0, 0}), Config: DefaultConfig()}
	row.Config.SuppressTokens = []int64{0}
	stages, err := new(Workspace).Explain(&row)
	if err != nil || len(stages) != 3 || stages[1].Name != "other edits" || stages[1].RemovedMass != 0.25 ||
		stages[2].Name != "best_two" || !slices.Equal(stages[2].Probs, []float32{0, 0.5, 0.5, 0}) {
		t.Errorf("got %+v, %v", stages, err)
	}
}
