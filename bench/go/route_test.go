package bench

import (
	"fmt"
	"math/rand/v2"
	"testing"

	gs "gosampler/gosampler"
)

// BenchmarkRoute times 1,000 tokens on one thread.
func BenchmarkRoute(b *testing.B) {
	const tokens = 1000
	plain, overAll := gs.DefaultRouter(), gs.Router{NumGroups: 1, TopKGroups: 1, Scale: 1}
	grouped := gs.Router{Scoring: gs.Sigmoid, Bias: make([]float32, 256), NumGroups: 8, TopKGroups: 4, Renormalize: true, Scale: 2.5}
	for _, job := range []struct {
		experts, k int
		router     gs.Router
	}{{8, 2, plain}, {64, 50, plain}, {128, 8, plain}, {256, 1, plain}, {512, 10, plain}, {60, 4, overAll}, {256, 8, grouped}} {
		b.Run(fmt.Sprint(job.k, "of", job.experts), func(b *testing.B) {
			scores := make([]float32, tokens*job.experts)
			for i := range scores {
				scores[i] = float32(rand.NormFloat64())
			}
			var workspace gs.Workspace
			matrix := gs.Matrix{Values: gs.Float32(scores), Rows: tokens, Width: job.experts}
			weights, indices := make([]float32, tokens*job.k), make([]int64, tokens*job.k)
			b.ReportAllocs()
			for b.Loop() {
				if err := workspace.Route(weights, indices, matrix, job.k, job.router); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
