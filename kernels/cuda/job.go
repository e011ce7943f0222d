//go:build cuda

package cuda

import (
	"slices"
	"sync"
	"unsafe"

	"gorgonia.org/cu"
)

// A Queue says where a job runs, and lends it device memory that must stay its own in stream order.
type Queue struct {
	Device       int
	Stream       uint64
	Scratch      uint64
	ScratchBytes int
}

// A Job is the launches of one call. Its scratch holds the staged host data, then working memory.
type Job struct {
	Call    Call
	Routing Routing
	// InGraph says that the stream is being captured.
	InGraph bool
	// Needed, if it passes the queue's scratch, says that nothing was launched for want of it.
	Needed int

	queue  Queue
	device *device

	staged         []uint64
	lists          map[unsafe.Pointer]list
	settings       []Settings
	edits, penalty bool // whether any row's settings have lists or penalties
	uploading      uploading
	words          []unsafe.Pointer
}

var jobs = sync.Pool{New: func() any { return &Job{lists: map[unsafe.Pointer]list{}} }}

// Do calls work with an empty job, in the context of the queue's device.
func Do(queue Queue, work func(*Job) error) error {
	device, err := deviceAt(queue.Device)
	if err != nil {
		return err
	}
	j := jobs.Get().(*Job)
	defer jobs.Put(j)
	defer clear(j.lists)
	j.Call, j.Routing, j.Needed, j.queue, j.device = Call{}, Routing{}, 0, queue, device
	j.staged, j.settings, j.edits, j.penalty = j.staged[:0], j.settings[:0], false, false
	return device.inContext(func() (err error) {
		if j.InGraph, err = isCapturing(queue.Stream); err != nil {
			return err
		}
		return work(j)
	})
}

// Stage copies host data, and returns the address at which the kernels will find it.
func Stage[T any](j *Job, data []T) uint64 {
	start, size := len(j.staged), len(data)*int(unsafe.Sizeof(*new(T)))
	j.staged = slices.Grow(j.staged, size/8+1)[:start+(size+7)/8]
	copy(unsafe.Slice((*T)(unsafe.Pointer(&j.staged[:start+1][start])), len(data)), data)
	return j.queue.Scratch + uint64(8*start)
}

// AddSettings takes the settings of the next row, or of all if there is no other. Rows may share
// their lists. Bias is laid out as in call.h, and no id may have two amounts.
func AddSettings[Bias any](j *Job, s Settings, suppress []int64, bias []Bias) {
	s.suppress, s.bias = stageOnce(j, suppress), stageOnce(j, bias)
	j.settings = append(j.settings, s)
	j.edits = j.edits || len(suppress)+len(bias) > 0
	j.penalty = j.penalty || s.Repetition != 1 || s.Presence != 0 || s.Frequency != 0
}

// GiveSettings hands a model the settings that have been added.
func (j *Job) GiveSettings(model *Model) {
	if len(j.settings) > 0 {
		model.shared = j.settings[0]
	}
	if slices.ContainsFunc(j.settings, func(s Settings) bool { return s != model.shared }) {
		model.perRow = Stage(j, j.settings)
	}
	j.settings = j.settings[:0]
}

func stageOnce[T any](j *Job, data []T) list {
	if len(data) == 0 {
		return list{}
	}
	key := unsafe.Pointer(&data[0])
	if j.lists[key].count != len(data) {
		j.lists[key] = list{Stage(j, data), len(data)}
	}
	return j.lists[key]
}

func aligned(bytes int) int { return (bytes + 255) &^ 255 }

// reserve returns the address of working memory. Nothing may be staged after it.
func (j *Job) reserve(bytes int) uint64 {
	start := aligned(max(j.Needed, 8*len(j.staged)))
	j.Needed = start + bytes
	return j.queue.Scratch + uint64(start)
}

// start uploads what is staged, and reports whether the kernels can follow.
func (j *Job) start() (bool, error) {
	if j.reserve(0); j.Needed > j.queue.ScratchBytes {
		return false, nil
	}
	u := &j.uploading
	for done := 0; done < len(j.staged); done += u.count {
		u.destination, u.count = j.queue.Scratch+uint64(8*done), copy(u.words[:], j.staged[done:])
		if err := launch(j, upload, 1, u); err != nil {
			return false, err
		}
	}
	return true, nil
}

// launch passes one struct by value. cu.Launch copies 8 bytes for each argument, but lays them out
// one after another, so the driver finds the whole struct at the first.
func launch[T any](j *Job, k kernel, blocks int, argument *T) error {
	j.words = j.words[:0]
	for offset := uintptr(0); offset < unsafe.Sizeof(*argument); offset += 8 {
		j.words = append(j.words, unsafe.Add(unsafe.Pointer(argument), offset))
	}
	stream := *(*cu.Stream)(unsafe.Pointer(&j.queue.Stream)) // it has no constructor for a foreign stream
	if err := j.device.kernels[k].Launch(blocks, 1, 1, threads, 1, 1, 0, stream, j.words); err != nil {
		return failure("to launch "+kernelNames[k], err)
	}
	return nil
}
