//go:build pybind && !cuda

package main

func init() {
	registerNumber("cuda_built", func() int { return 0 })
}
