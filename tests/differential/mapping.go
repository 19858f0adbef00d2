package differential

import (
	"fmt"
	"hash/crc32"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// mapping is the start of a file, mapped. It outlives its descriptor.
type mapping struct {
	memory           []byte
	shared, writable bool
}

func (s *side) mmap(o op) string {
	m := mapping{shared: o.Flags == unix.MAP_SHARED, writable: true}
	memory, err := unix.Mmap(s.fds[o.Slot], 0, mapSize, unix.PROT_READ|unix.PROT_WRITE, o.Flags)
	if err == unix.EACCES {
		m.writable = false
		memory, err = unix.Mmap(s.fds[o.Slot], 0, mapSize, unix.PROT_READ, o.Flags)
	}
	if err != nil {
		return outcome(err)
	}
	m.memory, err = memory, s.maps[o.Map].unmap()
	s.maps[o.Map] = m
	if !m.shared {
		// POSIX leaves open whether a private mapping follows later changes.
		text := m.peek() + s.poke(o) + m.peek()
		return result(text, s.maps[o.Map].unmap())
	}
	return result(m.writable, err)
}

func (m *mapping) unmap() error {
	memory := m.memory
	if *m = (mapping{}); memory == nil {
		return nil
	}
	return unix.Munmap(memory)
}

// eachPage stops at the first page past the end of the file, which faults.
func (m *mapping) eachPage(visit func(offset int, page []byte)) (pages int) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	for ; pages*pageSize < len(m.memory); pages++ {
		visit(pages*pageSize, m.memory[pages*pageSize:][:pageSize])
	}
	return pages
}

func (m *mapping) peek() string {
	var sum uint32
	var buf [pageSize]byte
	pages := m.eachPage(func(_ int, page []byte) {
		copy(buf[:], page)
		sum = crc32.Update(sum, crc32.IEEETable, buf[:])
	})
	return fmt.Sprintf("%d pages %08x", pages, sum)
}

// poke changes only bytes that are not zero, and the first of each page. So it
// stays within the file: what becomes of bytes past the end is unspecified.
func (s *side) poke(o op) string {
	m := &s.maps[o.Map]
	if !m.writable {
		return "not writable"
	}
	s.dirty = s.dirty || m.shared
	data, start := o.data(), int(o.Offset)
	return fmt.Sprint(m.eachPage(func(offset int, page []byte) {
		for i := max(start-offset, 0); i < min(start+len(data)-offset, pageSize); i++ {
			if page[i] != 0 || i == 0 {
				page[i] = data[offset+i-start]
			}
		}
	}), " pages")
}

func (s *side) msync() error {
	if !s.dirty {
		return nil
	}
	s.dirty = false
	for _, m := range s.maps {
		if m.writable {
			if err := unix.Msync(m.memory, unix.MS_SYNC); err != nil {
				return err
			}
		}
	}
	return nil
}
