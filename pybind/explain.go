//go:build pybind

package main

// #include "call.h"
import "C"

import (
	"strings"

	"gosampler/gosampler"
)

// explainArguments has a row for each stage in out, kept and figures.
type explainArguments struct {
	arguments
	figures argument
}

func init() {
	registerNumber("max_stages", gosampler.MaxStages)
	register("explain", explain)
}

// explain returns the names of the stages, one to a line.
func explain(args *explainArguments, call *C.gs_call) error {
	var row gosampler.Row
	args.Row(0, &row)
	stages, err := new(gosampler.Workspace).Explain(&row)
	names := make([]string, len(stages))
	for i, s := range stages {
		names[i] = s.Name
		copy(rowOf[float32](&args.out, i), s.Probs)
		copy(rowOf[bool](&args.kept, i), s.Allowed)
		copy(rowOf[float64](&args.figures, i),
			[]float64{float64(s.Kept), float64(s.Removed), s.RemovedMass, s.MovedMass, s.Entropy, s.Temperature})
	}
	reply(call, C.GS_TEXT, strings.Join(names, "\n"))
	return err
}
