package mount

import (
	"encoding/binary"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"guardfs/internal/workspace"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"
)

const (
	// spinTime is how long a worker polls for the next request before it
	// sleeps. Waking it costs more than most handlers.
	spinTime = 100 * time.Microsecond
	// putOffTime is how long a release waits for the open that may follow it.
	putOffTime = 10 * time.Microsecond
	// tick is how long requests wait behind a handler that blocks.
	tick = time.Millisecond
	// quietTicks is how long the supervisor outlasts the last request.
	quietTicks = 100
	// bufferSize holds the largest request or reply, with its headers.
	bufferSize = workspace.MaxWrite + 8192
)

// pool is the workers. Usually one reads a request, handles it and reads the
// next. A supervisor adds one when requests wait and every worker is busy; a
// worker leaves when it has nothing to do and another is waiting too.
type pool struct {
	workers, waiting, asleep atomic.Int32
	load                     loadMonitor
	served                   atomic.Uint64
	supervised               atomic.Bool
	spare                    chan *worker
	done                     chan struct{}
	finish                   sync.Once
	running                  sync.WaitGroup // the workers and the supervisor
}

// worker is one reader's buffers. They are mapped, so untouched pages are free.
type worker struct {
	memory  []byte
	in, out [1][]byte
	pipe    pipe
	putOff  []byte // a release that has been read and not yet served
}

func newWorker() (*worker, error) {
	memory, err := unix.Mmap(-1, 0, 2*bufferSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, err
	}
	return &worker{memory: memory, out: [1][]byte{memory[bufferSize:]}}, nil
}

func (w *worker) free() {
	w.pipe.close()
	_ = unix.Munmap(w.memory)
}

// start answers the kernel's INIT, then serves in the background.
func (s *Server) start() error {
	s.spare, s.done = make(chan *worker, 2), make(chan struct{})
	w, err := newWorker()
	if err != nil {
		return err
	}
	n, err := unix.Read(s.fd, w.memory[:bufferSize])
	if err != nil {
		return err
	}
	s.handle(w, w.memory[:n])
	if err := unix.SetNonblock(s.fd, true); err != nil {
		return err
	}
	s.load.open()
	s.spare <- w
	s.addWorker()
	return nil
}

func (s *Server) addWorker() {
	var w *worker
	select {
	case w = <-s.spare:
	default:
		var err error
		if w, err = newWorker(); err != nil {
			logrus.WithError(err).Warn("cannot add a worker")
			return
		}
	}
	s.workers.Add(1)
	s.waiting.Add(1)
	s.running.Go(func() { s.work(w) })
}

func (s *Server) work(w *worker) {
	for {
		n, ok := s.next(w)
		if !ok {
			break
		}
		s.waiting.Add(-1)
		s.served.Add(1)
		if !s.supervised.Load() && !s.supervised.Swap(true) {
			s.running.Go(s.supervise)
		}
		s.take(w, w.memory[:n])
		s.waiting.Add(1)
	}
	s.workers.Add(-1)
	select {
	case s.spare <- w:
	default:
		w.free()
	}
}

// next reads a request. It reports false if the worker should leave.
func (s *Server) next(w *worker) (int, bool) {
	buf := w.memory[:bufferSize]
	var since time.Time
	for {
		n, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(s.fd), uintptr(unsafe.Pointer(&buf[0])), uintptr(len(buf)))
		switch errno {
		case 0:
			return int(n), true
		case unix.EINTR, unix.ENOENT: // the request was interrupted
			continue
		case unix.EAGAIN:
		default:
			if errno != unix.ENODEV {
				logrus.WithError(errno).Error("cannot read from the kernel")
			}
			s.finish.Do(func() { close(s.done) })
			return 0, false
		}
		if since.IsZero() {
			since = time.Now()
		}
		idle, busy := time.Since(since), s.load.full.Load()
		if busy || idle > putOffTime {
			s.handlePutOff(w)
		}
		if busy || idle > spinTime {
			if waiting := s.waiting.Load(); waiting > 1 && s.waiting.CompareAndSwap(waiting, waiting-1) {
				return 0, false
			}
			s.asleep.Add(1)
			pending(s.fd, -1)
			s.asleep.Add(-1)
			since = time.Time{}
		}
	}
}

// pending waits up to timeout milliseconds for a request, and reports if one came.
func pending(fd, timeout int) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, timeout)
	return n > 0
}

func opcode(request []byte) uint32 {
	op := binary.NativeEndian.Uint32(request[4:])
	if int(op) >= len(opNames) || opNames[op] == "" {
		return 0
	}
	return op
}

// take serves a request. A program that reads many files sends each open right
// behind the last one's release, so the release waits until the open is answered.
// An open for writing needs it first: an open file keeps a lease from being taken.
func (s *Server) take(w *worker, request []byte) {
	op := opcode(request)
	if op != opOpen || (*fuse.OpenIn)(unsafe.Pointer(&request[0])).Flags&unix.O_ACCMODE != unix.O_RDONLY {
		s.handlePutOff(w)
	}
	if op == opRelease && (*fuse.ReleaseIn)(unsafe.Pointer(&request[0])).Flags&unix.O_ACCMODE == unix.O_RDONLY {
		w.putOff = append(w.putOff, request...)
		return
	}
	s.handle(w, request)
	s.handlePutOff(w)
}

func (s *Server) handlePutOff(w *worker) {
	if len(w.putOff) > 0 {
		s.handle(w, w.putOff)
		w.putOff = w.putOff[:0]
	}
}

func (s *Server) handle(w *worker, request []byte) {
	op := opcode(request)
	if s.intercept(op, request) {
		s.ws.Replied()
		return
	}
	s.requests[op].Add(1)
	switch op {
	case opRead:
		if s.spliceRead(&w.pipe, request) {
			return
		}
	case opFsync, opFsyncDir, opSetLkW, opFallocate, opCopy:
		if s.waiting.Load() == 0 {
			s.addWorker()
		}
	}
	w.in[0] = request
	if n, _ := s.protocol.HandleRequest(w.in[:], w.out[:]); n > 0 {
		// ENOENT means that the caller has stopped waiting.
		if _, err := unix.Write(s.fd, w.out[0][:n]); err != nil && err != unix.ENOENT && err != unix.ENODEV {
			logrus.WithError(err).WithField("request", opNames[op]).Warn("the kernel rejected a reply")
		}
	}
	s.ws.Replied()
}

// supervise runs while requests come, so an idle daemon uses no CPU.
func (s *Server) supervise() {
	s.ws.Busy()
	defer s.ws.Quiet()
	last := s.served.Load()
	for quiet := 0; ; quiet++ {
		time.Sleep(tick)
		s.ws.Recorder().Stir()
		s.load.sample(1+int(s.workers.Load()-s.asleep.Load()), 0.1)
		served := s.served.Load()
		stuck := served == last
		if last = served; !stuck || s.waiting.Load() == 0 {
			quiet = 0
		}
		select {
		case <-s.done:
			return
		default:
		}
		if s.waiting.Load() == 0 && (stuck || int(s.workers.Load()) < runtime.NumCPU() && pending(s.fd, 0)) {
			s.addWorker()
		}
		if quiet > quietTicks {
			// A worker that took a request meanwhile may have seen the flag set.
			if s.supervised.Store(false); s.waiting.Load() > 0 || s.supervised.Swap(true) {
				return
			}
		}
	}
}
